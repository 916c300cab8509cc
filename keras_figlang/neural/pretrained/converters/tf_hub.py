"""A TensorFlow Hub text encoder: fetched or copied whole, and described."""

import json
import shutil
import sys
import tarfile
from pathlib import Path
from typing import Any

import requests
import tensorflow as tf

from keras_figlang.neural.pretrained.conversion import SAVED_MODEL

_LENGTHS = (512, 256, 128, 64)


def convert(source: str, folder: Path) -> None:
    copy = folder / SAVED_MODEL
    if Path(source).is_dir():
        shutil.copytree(source, copy)
    else:
        _download(source, copy)
    encoder = tf.saved_model.load(str(copy))
    length, outputs = _longest_run(encoder)
    if not (hasattr(encoder, "variables") and hasattr(encoder, "trainable_variables")):
        sys.exit("it does not list its variables and trainable_variables, as Hub's models do.")
    vocabulary = next(iter(sorted(copy.glob("assets/*vocab*.txt"))), None)
    if vocabulary is None:
        sys.exit("it has no WordPiece vocabulary, such as assets/vocab.txt.")
    shutil.copy(vocabulary, folder / "vocab.txt")
    if hasattr(encoder, "do_lower_case"):
        settings = {"do_lower_case": bool(encoder.do_lower_case.numpy())}
        (folder / "tokenizer_config.json").write_text(json.dumps(settings))
    width = outputs["sequence_output"].shape[-1]
    # The heads and the feed-forward width serve only the estimate of time.
    config = {
        "model_type": "bert",
        "vocab_size": vocabulary.read_bytes().count(b"\n"),
        "num_hidden_layers": len(outputs.get("encoder_outputs", [None])),
        "hidden_size": width,
        "num_attention_heads": 1,
        "intermediate_size": 4 * width,
        "max_position_embeddings": length,
        "sealed": True,
    }
    (folder / "config.json").write_text(json.dumps(config))


def _download(handle: str, folder: Path) -> None:
    try:
        options: dict[str, Any] = {"params": {"tf-hub-format": "compressed"}, "timeout": 60}
        with requests.get(handle, stream=True, **options) as response:
            response.raise_for_status()
            with tarfile.open(fileobj=response.raw, mode="r|*") as archive:
                archive.extractall(folder, filter="data")
    except (requests.RequestException, tarfile.TarError) as error:
        sys.exit(f"the download failed ({type(error).__name__}). Check the handle and the network.")


def _longest_run(encoder: Any) -> tuple[int, dict[str, Any]]:
    """The most tokens that it reads, and its outputs for them."""
    for length in _LENGTHS:
        ones = tf.ones([1, length], tf.int32)
        inputs = {"input_word_ids": ones, "input_mask": ones, "input_type_ids": ones}
        try:
            outputs = encoder(inputs, training=False)
        except tf.errors.OpError:
            continue
        except (TypeError, ValueError):
            break
        if "sequence_output" in outputs:
            return length, outputs
    sys.exit(
        "it is not a text encoder that takes a dict of input_word_ids, input_mask and "
        "input_type_ids of any length, and gives sequence_output. If it takes a list, as the "
        "first versions of Hub's BERT models do, use a later version."
    )


if __name__ == "__main__":
    convert(sys.argv[1], Path(sys.argv[2]))
