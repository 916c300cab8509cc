"""A Hugging Face sequence classifier as a run: all its layers, its own head and its labels."""

import logging
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel, ValidationError

from keras_figlang.data.reading.columns import Columns
from keras_figlang.data.spelling import label_key, saying_yes
from keras_figlang.data.targets import Classes, LabelSet, Score, Target
from keras_figlang.errors import InputError
from keras_figlang.neural.pretrained.checkpoint import Pretrained
from keras_figlang.neural.pretrained.model_files import ModelFiles
from keras_figlang.neural.recipes.fine_tune import FineTune
from keras_figlang.neural.runtime.startup import start_tensorflow
from keras_figlang.runs.atomic import write_text
from keras_figlang.runs.run import RECORD_FILE, Record, Run, RunSettings
from keras_figlang.version import __version__

log = logging.getLogger(__name__)

_MOST_TOKENS = 512
_ANY_SCORE = float(np.finfo(np.float32).max)


class _Config(BaseModel):
    """What config.json says of the task, with the defaults of `transformers`."""

    architectures: list[str] | None = None
    id2label: dict[int, str | int] = {0: "LABEL_0", 1: "LABEL_1"}
    problem_type: str | None = None


def convert_classifier(files: ModelFiles, folder: Path) -> None:
    target, order = _target(files)
    pretrained = Pretrained(files.name, files)
    head = pretrained.classifier_head
    if not (files.find("model.safetensors") or files.find("model.safetensors.index.json")):
        raise InputError(
            f"{files.lacks('safetensors weights')} A pytorch_model.bin is a pickle, which is not "
            "opened here. The Hub often has a converted one in a pull request: add @refs/pr/NUMBER."
        )
    log.info("Converting %s, once.", files.name)
    recipe = FineTune(
        encoder=files.name,
        cleaning="none",
        turns=0,
        max_length=min(_MOST_TOKENS, pretrained.config.max_length),
        pooling=head.pooling,
        head_units=pretrained.config.width,
        head_activation=head.activation,
        none_label=False,
    )
    settings = RunSettings(
        task=Path(files.name).name,
        target=target,
        data="",
        limit=None,
        seed=0,
        recipe=recipe.model_dump(mode="json"),
        columns=Columns(),
        calibrate=False,
    )
    record = Record(
        package_version=__version__, settings=settings, validation_rows=(), origin=files.name
    )
    write_text(folder / RECORD_FILE, record.model_dump_json(indent=2) + "\n")
    network = recipe.network(pretrained.config, target)
    start_tensorflow()
    from keras_figlang.neural.models.storage import save_classifier

    save_classifier(Run(folder, record).model, pretrained, network, recipe.text, order)


def _target(files: ModelFiles) -> tuple[Target, list[int]]:
    """And the checkpoint's number for each output."""
    raw: Any = files.json("config.json")
    try:
        config = _Config.model_validate(raw)
        names = [str(config.id2label[number]) for number in range(len(config.id2label))]
    except (ValidationError, KeyError) as error:
        raise InputError(f"The config.json of {files.name} does not name its labels.") from error
    if not any(name.endswith("ForSequenceClassification") for name in config.architectures or ()):
        raise InputError(
            f"{files.name} is neither an uploaded run nor a sequence classifier. To train on it, "
            "give it as --encoder."
        )
    if config.problem_type == "multi_label_classification":
        kind: type[Classes | LabelSet] = LabelSet
    elif len(names) == 1:
        return Score(low=-_ANY_SCORE, high=_ANY_SCORE), [0]
    elif config.problem_type == "regression":
        raise InputError(f"{files.name} predicts several scores, and only one can be read.")
    else:
        kind = Classes
    if not names or len(set(map(label_key, names))) < len(names):
        raise InputError(f"The config.json of {files.name} does not tell its labels apart.")
    # Of two classes, the second is the positive one.
    swapped = kind is Classes and len(names) == 2 and saying_yes(*names) == 0
    order = [1, 0] if swapped else list(range(len(names)))
    return kind(names=tuple(names[number] for number in order)), order
