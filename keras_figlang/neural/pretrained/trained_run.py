"""The network of a finished run, as an encoder to start from."""

from collections.abc import Mapping
from functools import cached_property
from pathlib import Path

import numpy as np

from keras_figlang.data.targets import Target, corresponding_outputs, output_spans
from keras_figlang.errors import InputError
from keras_figlang.neural.pretrained.checkpoint import Pretrained
from keras_figlang.neural.pretrained.family import FAMILIES, Family
from keras_figlang.neural.pretrained.vocabulary import Vocabulary, load_vocabulary
from keras_figlang.neural.specs.encoder_config import EncoderConfig, LayerKey
from keras_figlang.neural.specs.records import NetworkRecord
from keras_figlang.neural.specs.settings import NetworkSettings
from keras_figlang.runs.arrays import open_arrays
from keras_figlang.runs.run import RECORD_FILE, Run
from keras_figlang.runs.stage import WEIGHTS_FILE, damaged

# The settings that give the weights above the encoder their meaning.
ABOVE_ENCODER = ("arch", "pooling", "lstm_units", "head_units", "head_activation")


def is_run(name: str) -> bool:
    return (Path(name).expanduser() / RECORD_FILE).is_file()


def open_encoder(name: str) -> Pretrained:
    return TrainedRun(name) if is_run(name) else Pretrained(name)


def networks_of(run: Run) -> list[NetworkRecord]:
    """Those that it predicts with. A teacher's weights have been deleted."""
    return [
        NetworkRecord.open(stage)
        for stage in run.stages
        if "network" in stage.manifest() and (stage.folder / WEIGHTS_FILE).exists()
    ]


class TrainedRun(Pretrained):
    """Of an ensemble, the first network."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.run = Run.open(Path(name).expanduser())
        if not (networks := networks_of(self.run)):
            raise InputError(
                f"{self.run.name} holds no encoder to start from. Give a fine-tuned run, such as "
                "a fast student's teacher."
            )
        self.network = networks[0]

    @property
    def folder(self) -> Path:
        return self.network.base

    @property
    def provenance(self) -> dict[str, str]:
        return {"started_from": self.run.digest()}

    @cached_property
    def family(self) -> Family:
        return FAMILIES.named(self.config.family)

    @cached_property
    def config(self) -> EncoderConfig:
        return self.network.settings.encoder

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return load_vocabulary(self.network.base)

    @cached_property
    def reference_ids(self) -> dict[str, list[int]]:
        """Its tokenizer is the one that it was trained with."""
        return {}

    @property
    def encoders(self) -> int:
        """How many it has trained."""
        names = {path.partition("_layer_")[0] for path in self._weight_files if "_layer_" in path}
        return len(names - {"trunk"})

    def weight(self, layer: LayerKey, module: str, parameter: str) -> np.ndarray:
        name = f"_layer_{layer}" if isinstance(layer, int) else f"_{layer}"
        array = self.stored("/".join(filter(None, [name, module, parameter])))
        if array is None:
            raise damaged(self.network.folder / WEIGHTS_FILE)
        return array

    def require_mlm_head(self, *, download: bool = True) -> None:
        raise InputError(f"{self.run.name} is a run, which has no MLM head to adapt with.")

    def stored(self, path: str) -> np.ndarray | None:
        """The weight at `path`, or else one whose path ends so: of two encoders, the response's."""
        ending = [name for name in self._weight_files if name.endswith(path)]
        if not ending:
            return None
        name = min(ending, key=lambda name: (name != path, name.startswith("context")))
        with open_arrays(self._weight_files[name]) as arrays:
            return arrays[name]

    @property
    def targets(self) -> dict[str, Target]:
        """Of its network's heads, by label column."""
        heads = self.run.whole.heads.items()
        owner = self.network.folder
        own = {name: head for name, head in heads if owner.is_relative_to(head.model.folder)}
        return {name: head.settings.target for name, head in own.items() or heads}

    def kept_outputs(
        self, network: NetworkSettings, targets: Mapping[str, Target]
    ) -> dict[int, int]:
        """For each output whose head is kept, the run's output that it comes from.

        Several heads go by their columns. A lone one follows the only head that its labels fit.
        """
        own = self.network.settings
        compared = set(ABOVE_ENCODER) - set(own.architecture.ignores)
        is_alike = all(getattr(network, name) == getattr(own, name) for name in compared)
        if not is_alike or network.encoder.layers != own.encoder.layers:
            return {}
        old_spans = dict(zip(self.targets, output_spans(self.targets.values()), strict=True))
        kept: dict[int, int] = {}
        for (name, target), span in zip(
            targets.items(), output_spans(targets.values()), strict=True
        ):
            column = name or self.run.record.head
            fitting = {
                old: pairs
                for old, its in self.targets.items()
                if (not column or old == column) and (pairs := corresponding_outputs(its, target))
            }
            if len(fitting) == 1:
                ((old, pairs),) = fitting.items()
                kept |= {span.start + new: old_spans[old].start + at for new, at in pairs.items()}
        return kept

    @cached_property
    def _weight_files(self) -> dict[str, Path]:
        found: dict[str, Path] = {}
        for path in {self.network.base / WEIGHTS_FILE, self.network.folder / WEIGHTS_FILE}:
            # A TensorFlow Hub encoder's base has a SavedModel instead.
            if path.exists():
                with open_arrays(path) as arrays:
                    found |= dict.fromkeys(arrays, path)
        return found
