"""A pretrained checkpoint of any supported kind, in this package's terms."""

import importlib.util
import re
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open

from keras_figlang.errors import InputError
from keras_figlang.neural.pretrained.converters import conversion, converted
from keras_figlang.neural.pretrained.model_files import ModelFiles
from keras_figlang.neural.pretrained.vocabulary import Vocabulary, read_vocabulary
from keras_figlang.neural.specs.settings import EncoderConfig

FAMILIES = {"bert": "BERT", "roberta": "RoBERTa", "xlm-roberta": "XLM-R"}
# A TensorFlow Hub encoder's folder, in the cache and in a run.
SAVED_MODEL = "hub_encoder"
# As in "bert_base_en". Hugging Face's names have a slash or hyphens.
_PRESET_NAME = re.compile(r"(kaggle|gs)://.+|[a-z0-9]+(_[a-z0-9.]+)+")

_MODULES = {
    "tokens": "word_embeddings",
    "positions": "position_embeddings",
    "types": "token_type_embeddings",
    "norm": "LayerNorm",
    "query": "attention.self.query",
    "key": "attention.self.key",
    "value": "attention.self.value",
    "attention_output": "attention.output.dense",
    "attention_norm": "attention.output.LayerNorm",
    "expand": "intermediate.dense",
    "contract": "output.dense",
    "output_norm": "output.LayerNorm",
}
_PARAMETERS = {"kernel": "weight", "embeddings": "weight", "gamma": "weight", "beta": "bias"}
_MLM_HEADS = [
    ("transform.dense", "transform.LayerNorm", "cls.predictions"),
    ("dense", "layer_norm", "lm_head"),
]


class Pretrained:
    """Reads each file only when it is needed, so that planning downloads no weights."""

    def __init__(self, name: str) -> None:
        self.name = name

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
        preset = self.name if folder.is_dir() else f"hf://{files.name}"
        return ModelFiles(str(converted("keras_preset", preset)))

    @property
    def saved_model(self) -> Path | None:
        """The folder of a TensorFlow Hub encoder."""
        return Path(self._files.name, SAVED_MODEL) if self.config.sealed else None

    @cached_property
    def config(self) -> EncoderConfig:
        raw = self._raw_config
        try:
            return EncoderConfig(
                vocabulary_size=raw["vocab_size"],
                layers=raw["num_hidden_layers"],
                width=raw["hidden_size"],
                heads=raw["num_attention_heads"],
                feedforward_width=raw["intermediate_size"],
                max_length=raw["max_position_embeddings"] - self._first_position,
                token_types=raw.get("type_vocab_size", 2),
                norm_epsilon=raw.get("layer_norm_eps", 1e-12),
                dropout=raw.get("hidden_dropout_prob", 0.1),
                attention_dropout=raw.get("attention_probs_dropout_prob", 0.1),
                sealed=raw.get("sealed", False),
            )
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(f"The config.json of {self.name} is incomplete: {error}.") from error

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return read_vocabulary(self._files)

    def weight(self, layer: int | None, module: str, parameter: str) -> np.ndarray:
        """One weight of a Transformer layer, or with `layer=None` of the embeddings."""
        array = self._tensor(stored_name(layer, module, parameter))
        if module == "positions":
            return array[self._first_position :]
        return array.T if parameter == "kernel" else array

    def require_mlm_head(self) -> None:
        """Fetches the weights for this only if the configuration does not promise one."""
        classes = " ".join(self._raw_config.get("architectures") or [])
        if Path(self._files.name).is_dir() or not re.search("MaskedLM|PreTraining", classes):
            self.mlm_head()

    def mlm_head(self) -> list[np.ndarray]:
        """The MLM head: its kernel, bias, norm scale and shift, and each word's bias."""
        for dense, norm, scope in _MLM_HEADS:
            if f"{scope}.bias" in self._weights[1]:
                parts = [f"{part}.{end}" for part in (dense, norm) for end in ("weight", "bias")]
                return [self._tensor(f"{scope}.{name}").T for name in (*parts, "bias")]
        raise InputError(
            f"{self.name} was published without its MLM head, so it cannot be adapted. "
            "Use an encoder that has one, such as FacebookAI/xlm-roberta-base."
        )

    def _tensor(self, name: str) -> np.ndarray:
        path, stored_names = self._weights
        if name not in stored_names:
            raise InputError(f"{path} has no weight named {name}.")
        # Opened for each weight, so that the mapped file does not add to peak memory.
        with safe_open(path, "np") as file:
            return file.get_tensor(stored_names[name]).astype(np.float32, copy=False)

    @cached_property
    def _raw_config(self) -> dict[str, Any]:
        raw = self._files.json("config.json")
        if not raw:
            raise InputError(f"{self.name} has no config.json, so it is not a Hugging Face model.")
        for setting, supported in {
            "model_type": list(FAMILIES),
            "hidden_act": ["gelu"],
            "position_embedding_type": ["absolute"],
        }.items():
            if raw.get(setting, supported[0]) not in supported:
                raise InputError(
                    f"{self.name} has {setting} {raw[setting]!r}, which is not supported. "
                    f"Use a standard encoder of these families: {', '.join(FAMILIES.values())}."
                )
        return raw

    @property
    def _first_position(self) -> int:
        """RoBERTa and XLM-R number positions from one past the padding id."""
        raw = self._raw_config
        return 0 if raw.get("model_type", "bert") == "bert" else raw.get("pad_token_id", 1) + 1

    @cached_property
    def _weights(self) -> tuple[Path, dict[str, str]]:
        """The weights file, and its tensors' names by their usual spelling."""
        path = self._files.find("model.safetensors") or self._converted_weights()
        try:
            with safe_open(path, "np") as file:
                return path, {_usual_spelling(name): name for name in file.keys()}  # noqa: SIM118
        except SafetensorError as error:
            raise InputError(
                f"{path} is damaged ({error}). Delete it and fetch it again."
            ) from error

    def _converted_weights(self) -> Path:
        if self.config.sealed:
            raise InputError(
                f"{self.name} is a TensorFlow Hub encoder, which cannot be taken apart."
            )
        if (pickled := self._files.find("pytorch_model.bin")) is None:
            raise InputError(f"{self.name} has no model.safetensors or pytorch_model.bin.")
        if not (conversion("pytorch", str(pickled)).exists() or importlib.util.find_spec("torch")):
            raise InputError(
                f"{self.name} has only pytorch_model.bin, which needs PyTorch to convert it once. "
                "Run pip install torch, or install this package's torch extra."
            )
        return converted("pytorch", str(pickled)) / "model.safetensors"


def stored_name(layer: int | None, module: str, parameter: str) -> str:
    scope = "embeddings" if layer is None else f"encoder.layer.{layer}"
    return f"{scope}.{_MODULES[module]}.{_PARAMETERS.get(parameter, parameter)}"


def _usual_spelling(name: str) -> str:
    name = name.removeprefix("bert.").removeprefix("roberta.")
    return name.replace(".gamma", ".weight").replace(".beta", ".bias")
