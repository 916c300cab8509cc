"""A pretrained checkpoint of any supported kind, in this package's terms."""

import re
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import ValidationError

from keras_figlang.errors import InputError
from keras_figlang.neural.pretrained.conversion import converted
from keras_figlang.neural.pretrained.family import (
    FAMILIES,
    PARAMETERS,
    ClassifierHead,
    Family,
    family_titles,
)
from keras_figlang.neural.pretrained.model_files import ModelFiles
from keras_figlang.neural.pretrained.reference_ids import reference_ids
from keras_figlang.neural.pretrained.vocabulary import Vocabulary, read_vocabulary
from keras_figlang.neural.pretrained.weight_files import WeightFiles
from keras_figlang.neural.specs.encoder_config import EncoderConfig, LayerKey, encoder_config

# As in "bert_base_en". Hugging Face's names have a slash or hyphens.
_PRESET_NAME = re.compile(r"(kaggle|gs)://.+|[a-z0-9]+(_[a-z0-9.]+)+")


class Pretrained:
    """Reads each file only when it is needed, so that planning downloads no weights.

    `files`, if given, are read as they are: no converter is run on them.
    """

    def __init__(self, name: str, files: ModelFiles | None = None) -> None:
        self.name = name
        if files:
            self._files = files

    @cached_property
    def _files(self) -> ModelFiles:
        """The encoder's own files or, if they are not in Hugging Face's layout, converted ones."""
        folder = Path(self.name).expanduser()
        if re.match("https?://", self.name) or (folder / "saved_model.pb").is_file():
            return ModelFiles(str(converted("tf_hub", self.name)))
        if not folder.is_dir() and _PRESET_NAME.fullmatch(self.name):
            return ModelFiles(str(converted("keras_preset", self.name)))
        files = ModelFiles(self.name.removeprefix("hf://"))
        if "class_name" not in files.json("config.json"):
            return files
        if files.pinned:
            raise InputError(f"{files.name} is a KerasHub preset, whose revision cannot be pinned.")
        preset = self.name if folder.is_dir() else f"hf://{files.name}"
        return ModelFiles(str(converted("keras_preset", preset)))

    @property
    def folder(self) -> Path | None:
        """Where its files are, unless they come from the Hugging Face Hub."""
        return self._files.folder

    @property
    def provenance(self) -> dict[str, str]:
        """For a stage's manifest: the commit on the Hub that its files are from."""
        return {"encoder_revision": self._files.commit} if self._files.commit else {}

    @cached_property
    def family(self) -> Family:
        name = str(self._raw_config.get("model_type", "bert"))
        if name not in FAMILIES:
            raise InputError(
                f"{self.name} has model_type {name!r}, which is not supported. Use an encoder of "
                f"these families: {family_titles()}, or first import a module that adds it."
            )
        return FAMILIES[name]

    @cached_property
    def config(self) -> EncoderConfig:
        raw, family = self._raw_config, self.family
        try:
            common = {"family": family.name, "tf_hub": raw.get("sealed", False)}
            return encoder_config(family.read_config(raw) | common)
        except (KeyError, TypeError, ValidationError) as error:
            raise InputError(f"The config.json of {self.name} is incomplete: {error}.") from error
        except ValueError as error:
            raise InputError(f"{self.name} cannot be used: {error}.") from error

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return read_vocabulary(self._files, self.family.special_tokens, self.config.vocabulary_size)

    @cached_property
    def reference_ids(self) -> dict[str, list[int]]:
        """Probe texts, and the ids that the checkpoint's own tokenizer gives them."""
        return reference_ids(self._files)

    def weight(self, layer: LayerKey, module: str, parameter: str) -> np.ndarray:
        return self.family.weight(self._weights, self._raw_config, layer, module, parameter)

    @property
    def classifier_head(self) -> ClassifierHead:
        head = None if self.config.tf_hub else self.family.classifier_head(self._raw_config)
        if head is None:
            raise InputError(f"The head of {self.name}, a {self.family.title}, cannot be read.")
        return head

    def head_weight(self, path: str) -> np.ndarray | None:
        """Of a sequence classifier, by our layer's name. None for a bias that it does without."""
        layer, _, parameter = path.partition("/")
        name = f"{self.classifier_head.modules[layer]}.{PARAMETERS.get(parameter, parameter)}"
        if name.endswith(".bias") and name not in self._weights:
            return None
        return self._weights.tensor(name).T

    def require_mlm_head(self, *, download: bool = True) -> None:
        """Without `download`, a configuration that promises the head is believed."""
        classes = " ".join(self._raw_config.get("architectures") or [])
        if not download and not self.folder and re.search("MaskedLM|PreTraining", classes):
            return
        if not self.family.has_mlm_head(self._weights):
            raise InputError(
                f"{self.name} was published without its MLM head, so it cannot be adapted. "
                "Use an encoder that has one, such as FacebookAI/xlm-roberta-base."
            )

    @cached_property
    def _raw_config(self) -> dict[str, Any]:
        raw = self._files.json("config.json")
        if not raw:
            raise InputError(f"{self.name} has no config.json, so it is not a Hugging Face model.")
        return raw

    @cached_property
    def _weights(self) -> WeightFiles:
        self.config.require_weights(self.name)
        return WeightFiles(self._files, self.family.usual_spelling)
