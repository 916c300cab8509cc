"""A KerasHub preset of BERT, RoBERTa or XLM-R."""

import base64
import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import keras_hub
import numpy as np
from safetensors.numpy import save_file
from sentencepiece import sentencepiece_model_pb2

from keras_figlang.neural.pretrained.family import FAMILIES

_BACKBONES = {
    keras_hub.models.BertBackbone: "bert",
    keras_hub.models.RobertaBackbone: "roberta",
    keras_hub.models.XLMRobertaBackbone: "xlm-roberta",
}
# In the order of a TransformerEncoder's weights. Each has two.
_LAYER_MODULES = (
    *("query", "key", "value", "attention_output", "attention_norm"),
    *("output_norm", "expand", "contract"),
)
# RoBERTa's positions start after this many rows, which KerasHub leaves out.
_UNUSED_POSITIONS = 2


def convert(preset: str, folder: Path) -> None:
    try:
        backbone = keras_hub.models.Backbone.from_preset(preset, dtype="float32")
        family = _BACKBONES.get(type(backbone))
        if family is None:
            supported = ", ".join(FAMILIES[name].title for name in _BACKBONES.values())
            sys.exit(
                f"it is a {type(backbone).__name__}. Presets can be of these families: {supported}."
            )
        tokenizer = keras_hub.tokenizers.Tokenizer.from_preset(preset)
    except (ValueError, OSError) as error:
        sys.exit(f"KerasHub says: {str(error).strip().splitlines()[0].split(' A preset must')[0]}")
    weights, stored_name = dict(_weights(backbone, family)), FAMILIES[family].weight_name
    config = {
        "model_type": family,
        "vocab_size": backbone.vocabulary_size,
        "num_hidden_layers": backbone.num_layers,
        "hidden_size": backbone.hidden_dim,
        "num_attention_heads": backbone.num_heads,
        "intermediate_size": backbone.intermediate_dim,
        "max_position_embeddings": len(
            weights[stored_name("embeddings", "positions", "embeddings")]
        ),
        "type_vocab_size": len(weights[stored_name("embeddings", "types", "embeddings")]),
        "layer_norm_eps": backbone.embeddings_layer_norm.epsilon,
        "hidden_dropout_prob": backbone.dropout,
        "attention_probs_dropout_prob": backbone.dropout,
    }
    (folder / "config.json").write_text(json.dumps(config))
    (folder / "tokenizer.json").write_text(json.dumps(_tokenizer(tokenizer, family)))
    arrays = {name: np.ascontiguousarray(array) for name, array in weights.items()}
    save_file(arrays, folder / "model.safetensors")


def _weights(backbone: Any, family: str) -> Iterator[tuple[str, np.ndarray]]:
    stored_name = FAMILIES[family].weight_name
    if family == "bert":
        (positions,) = backbone.position_embedding.get_weights()
        (types,) = backbone.segment_embedding.get_weights()
    else:
        (positions,) = backbone.embeddings.position_embedding.get_weights()
        positions = np.pad(positions, [(_UNUSED_POSITIONS, 0), (0, 0)])
        types = np.zeros_like(positions[:1])
    tokens = backbone.token_embedding.embeddings.numpy()
    for module, table in {"tokens": tokens, "positions": positions, "types": types}.items():
        yield stored_name("embeddings", module, "embeddings"), table
    for name, array in zip(
        ("gamma", "beta"), backbone.embeddings_layer_norm.get_weights(), strict=True
    ):
        yield stored_name("embeddings", "norm", name), array
    for depth, layer in enumerate(backbone.transformer_layers):
        arrays = layer.get_weights()
        for module, first, second in zip(_LAYER_MODULES, arrays[::2], arrays[1::2], strict=True):
            # Attention's kernels have an axis for the heads.
            weight = first if first.ndim == 1 else first.reshape(-1, second.size).T
            yield stored_name(depth, module, "weight"), weight
            yield stored_name(depth, module, "bias"), second.ravel()


def _tokenizer(tokenizer: Any, family: str) -> dict[str, Any]:
    if family == "roberta":
        # KerasHub takes every line of merges.txt for a merge, its "#version" header too.
        vocabulary = tokenizer.vocabulary
        merges = [pair for pair in tokenizer.merges if pair.replace(" ", "") in vocabulary]
        return {"model": {"vocab": vocabulary, "merges": merges}}
    if family == "bert":
        # Google's uncased models were trained without accents, which KerasHub leaves in.
        vocabulary = {token: number for number, token in enumerate(tokenizer.get_vocabulary())}
        return {"model": {"vocab": vocabulary}, "normalizer": {"lowercase": tokenizer.lowercase}}
    model = sentencepiece_model_pb2.ModelProto.FromString(tokenizer.proto)  # type: ignore[attr-defined]
    scores = {piece.piece: piece.score for piece in model.pieces}
    # In fairseq's order. KerasHub 0.26 fails to list them.
    tokens = ["<s>", "<pad>", "</s>", "<unk>", *list(scores)[3:], "<mask>"]
    character_map = base64.b64encode(model.normalizer_spec.precompiled_charsmap).decode()
    return {
        "model": {"vocab": [[token, scores.get(token, 0.0)] for token in tokens]},
        "normalizer": {"precompiled_charsmap": character_map},
    }


if __name__ == "__main__":
    convert(sys.argv[1], Path(sys.argv[2]))
