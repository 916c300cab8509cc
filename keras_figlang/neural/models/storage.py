"""Networks in a run's files. An ensemble stores each trunk and vocabulary once."""

import hashlib
import shutil
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import keras

from keras_figlang.errors import InputError
from keras_figlang.neural.models.network import Network
from keras_figlang.neural.pretrained.checkpoint import Pretrained
from keras_figlang.neural.pretrained.conversion import SAVED_MODEL
from keras_figlang.neural.pretrained.vocabulary import Vocabulary, save_vocabulary
from keras_figlang.neural.runtime.devices import computing_in
from keras_figlang.neural.specs.records import BASE_PREFIX, NetworkRecord
from keras_figlang.neural.specs.settings import NetworkSettings, TextSettings
from keras_figlang.neural.text.tokenizers import checked_tokenizer
from keras_figlang.runs.arrays import open_arrays, write_arrays
from keras_figlang.runs.atomic import atomic_folder
from keras_figlang.runs.stage import WEIGHTS_FILE, Stage


def save_network(
    stage: Stage,
    network: Network,
    vocabulary: Vocabulary,
    text: TextSettings,
    record: dict[str, Any],
) -> None:
    """Finish the stage with all that `NetworkRecord` needs."""
    manifest = record | {"network": network.settings.model_dump(), "text": text.model_dump()}
    if stage.path or network.saved_model:
        manifest["base"] = _save_base(stage.root.folder, network, vocabulary)
        save_weights(stage.folder / WEIGHTS_FILE, network.top.weights)
    else:
        save_vocabulary(stage.folder, vocabulary)
        save_weights(stage.folder / WEIGHTS_FILE, network.whole.weights)
    stage.finish(manifest)


def save_classifier(
    stage: Stage,
    pretrained: Pretrained,
    settings: NetworkSettings,
    text: TextSettings,
    order: Sequence[int],
) -> None:
    """Store a sequence classifier. `order` has the checkpoint's number for each output."""
    checked_tokenizer(pretrained)
    with computing_in("float32"):
        network = Network(settings)
    network.load_pretrained(pretrained)
    for weight in network.top.weights:
        if (
            weight.path.startswith("head")
            and (array := pretrained.head_weight(weight.path)) is not None
        ):
            if array.shape != tuple(weight.shape):
                raise InputError(f"The head of {pretrained.name} does not fit its config.json.")
            weight.assign(array[..., order] if weight.path.startswith("head/") else array)
    save_network(stage, network, pretrained.vocabulary, text, pretrained.provenance)


def load_networks(members: Sequence[NetworkRecord]) -> list[Network]:
    """Members that have one base, built on one trunk."""
    networks: list[Network] = []
    for member in members:
        first = networks[0] if networks else None
        network = Network(member.settings, trunk_of=first, folder=member.base)
        if network.trunk and not (first or network.saved_model):
            load_weights(member.base / WEIGHTS_FILE, network.trunk.weights)
        load_weights(member.folder / WEIGHTS_FILE, network.top.weights)
        networks.append(network)
    return networks


def save_weights(path: Path, weights: Iterable[keras.Variable]) -> None:
    write_arrays(path, ((weight.path, weight.numpy()) for weight in weights))


def load_weights(path: Path, weights: Iterable[keras.Variable]) -> None:
    with open_arrays(path) as arrays:
        for weight in weights:
            weight.assign(arrays[weight.path])


def weights_digest(weights: Iterable[keras.Variable], settings: NetworkSettings) -> str:
    """A digest of encoder weights, and of the settings that their shapes do not show."""
    unseen = settings.encoder.model_dump_json(
        include={"family", "heads", "norm_epsilon", "options"}
    )
    digest = hashlib.sha256(f"{unseen} {settings.state_width}".encode())
    for weight in weights:
        digest.update(weight.numpy().tobytes())
    return digest.hexdigest()


def _save_base(parent: Path, network: Network, vocabulary: Vocabulary) -> str:
    trunk = network.trunk.weights if network.trunk else []
    content = weights_digest(trunk, network.settings) + vocabulary.model_dump_json()
    if network.saved_model:
        content += network.saved_model.parent.name
    digest = hashlib.sha256(content.encode())
    base = parent / f"{BASE_PREFIX}{digest.hexdigest()[:16]}"
    if not base.exists():
        with atomic_folder(base) as partial:
            save_vocabulary(partial, vocabulary)
            if network.saved_model:
                shutil.copytree(network.saved_model, partial / SAVED_MODEL)
            else:
                save_weights(partial / WEIGHTS_FILE, trunk)
    return base.name
