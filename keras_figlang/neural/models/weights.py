"""Weights in files, by their path in the model."""

import hashlib
from collections.abc import Iterable
from pathlib import Path

import keras

from keras_figlang.neural.specs.settings import NetworkSettings
from keras_figlang.runs.arrays import open_arrays, write_arrays


def save_weights(path: Path, weights: Iterable[keras.Variable]) -> None:
    write_arrays(path, ((weight.path, weight.numpy()) for weight in weights))


def load_weights(path: Path, weights: Iterable[keras.Variable]) -> None:
    with open_arrays(path) as arrays:
        for weight in weights:
            weight.assign(arrays[weight.path])


def weights_digest(weights: Iterable[keras.Variable], settings: NetworkSettings) -> str:
    """A digest of encoder weights, and of the settings that their shapes do not show."""
    digest = hashlib.sha256(f"{settings.encoder.heads} {settings.encoder.norm_epsilon}".encode())
    for weight in weights:
        digest.update(weight.numpy().tobytes())
    return digest.hexdigest()
