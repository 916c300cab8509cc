"""The built-in encoder families. Their layers are imported on use, since Keras is slow to."""

from typing import Any, ClassVar

import numpy as np

from keras_figlang.neural.pretrained.family import (
    PARAMETERS,
    ClassifierHead,
    Family,
    Layer,
    SpecialTokens,
    register_family,
)
from keras_figlang.neural.pretrained.weight_files import WeightFiles
from keras_figlang.neural.specs.encoder_config import EncoderConfig, LayerKey
from keras_figlang.neural.specs.settings import Pooling

BERT_TOKENS = SpecialTokens("[CLS]", "[SEP]", "[UNK]", "[MASK]", separators=1)
ROBERTA_TOKENS = SpecialTokens("<s>", "</s>", "<unk>", "<mask>", separators=2)


@register_family
class Bert(Family):
    """Post-norm layers with learnt positions and token types.

    Example:
        class Mine(Bert):
            name, title = "mine", "Mine"
    """

    name, title = "bert", "BERT"
    # The multilingual MiniLM is a BERT with XLM-R's tokenizer.
    special_tokens: tuple[SpecialTokens, ...] = (BERT_TOKENS, ROBERTA_TOKENS)
    # The checkpoint's name for its list of layers, and for each sublayer.
    stack = "encoder.layer"
    modules: ClassVar[dict[str, str]] = {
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
    mlm_modules: ClassVar[dict[str, str]] = {
        "": "cls.predictions",
        "dense": "cls.predictions.transform.dense",
        "norm": "cls.predictions.transform.LayerNorm",
    }

    def read_config(self, raw: dict[str, Any]) -> dict[str, Any]:
        _require(raw, hidden_act="gelu", position_embedding_type="absolute")
        return {
            "vocabulary_size": raw["vocab_size"],
            "layers": raw["num_hidden_layers"],
            "width": raw["hidden_size"],
            "heads": raw["num_attention_heads"],
            "feedforward_width": raw["intermediate_size"],
            "max_length": raw["max_position_embeddings"] - self.first_position(raw),
            "token_types": raw.get("type_vocab_size", 2),
            "norm_epsilon": raw.get("layer_norm_eps", 1e-12),
            "dropout": raw.get("hidden_dropout_prob", 0.1),
            "attention_dropout": raw.get("attention_probs_dropout_prob", 0.1),
        }

    def first_position(self, raw: dict[str, Any]) -> int:
        return 0

    def weight_name(self, layer: LayerKey, module: str, parameter: str) -> str:
        if layer == "mlm_head":
            scope = self.mlm_modules[module]
        elif layer == "final_norm":
            scope = self.modules[layer]
        else:
            outer = layer if layer == "embeddings" else f"{self.stack}.{layer}"
            scope = f"{outer}.{self.modules[module]}"
        return f"{scope}.{PARAMETERS.get(parameter, parameter)}"

    def usual_spelling(self, name: str) -> str:
        name = name.removeprefix("bert.").removeprefix("roberta.")
        return name.replace(".gamma", ".weight").replace(".beta", ".bias")

    def weight(
        self, files: WeightFiles, raw: dict[str, Any], layer: LayerKey, module: str, parameter: str
    ) -> np.ndarray:
        array = super().weight(files, raw, layer, module, parameter)
        return array[self.first_position(raw) :] if module == "positions" else array

    def embeddings(self, config: EncoderConfig, name: str) -> Layer:
        from keras_figlang.neural.encoders.bert import BertEmbeddings

        return BertEmbeddings(config, name=name)

    def layer(self, config: EncoderConfig, depth: int, name: str) -> Layer:
        from keras_figlang.neural.encoders.bert import BertLayer

        return BertLayer(config, depth, name=name)

    def has_mlm_head(self, files: WeightFiles) -> bool:
        return self.weight_name("mlm_head", "", "bias") in files

    def mlm_head(self, config: EncoderConfig, name: str) -> Layer:
        from keras_figlang.neural.encoders.bert import BertMLMHead

        return BertMLMHead(config, name=name)

    def classifier_head(self, raw: dict[str, Any]) -> ClassifierHead | None:
        return ClassifierHead({"head_hidden": "pooler.dense", "head": "classifier"}, "tanh")


@register_family
class Roberta(Bert):
    """BERT's layers, with other special tokens, heads and position numbers.

    Example:
        class Mine(Roberta):
            name, title = "mine", "Mine"
    """

    name, title = "roberta", "RoBERTa"
    special_tokens = (ROBERTA_TOKENS, BERT_TOKENS)
    mlm_modules: ClassVar[dict[str, str]] = {
        "": "lm_head",
        "dense": "lm_head.dense",
        "norm": "lm_head.layer_norm",
    }

    def first_position(self, raw: dict[str, Any]) -> int:
        """Positions are numbered from one past the padding id."""
        return raw.get("pad_token_id", 1) + 1

    def classifier_head(self, raw: dict[str, Any]) -> ClassifierHead:
        modules = {"head_hidden": "classifier.dense", "head": "classifier.out_proj"}
        return ClassifierHead(modules, "tanh")


@register_family
class XLMRoberta(Roberta):
    """RoBERTa's layers and weight names.

    Example:
        class Camembert(XLMRoberta):
            name, title = "camembert", "Camembert"
    """

    name, title = "xlm-roberta", "XLM-R"


@register_family
class DistilBert(Bert):
    """BERT's layers under other weight names, without token types.

    Example:
        class Mine(DistilBert):
            name, title = "mine", "Mine"
    """

    name, title = "distilbert", "DistilBERT"
    stack = "transformer.layer"
    modules: ClassVar[dict[str, str]] = Bert.modules | {
        "query": "attention.q_lin",
        "key": "attention.k_lin",
        "value": "attention.v_lin",
        "attention_output": "attention.out_lin",
        "attention_norm": "sa_layer_norm",
        "expand": "ffn.lin1",
        "contract": "ffn.lin2",
        "output_norm": "output_layer_norm",
    }
    mlm_modules: ClassVar[dict[str, str]] = {
        "": "vocab_projector",
        "dense": "vocab_transform",
        "norm": "vocab_layer_norm",
    }

    def read_config(self, raw: dict[str, Any]) -> dict[str, Any]:
        _require(raw, activation="gelu")
        return {
            "vocabulary_size": raw["vocab_size"],
            "layers": raw["n_layers"],
            "width": raw["dim"],
            "heads": raw["n_heads"],
            "feedforward_width": raw["hidden_dim"],
            "max_length": raw["max_position_embeddings"],
            "token_types": 0,
            "norm_epsilon": 1e-12,
            "dropout": raw.get("dropout", 0.1),
            "attention_dropout": raw.get("attention_dropout", 0.1),
        }

    def usual_spelling(self, name: str) -> str:
        return name.removeprefix("distilbert.")

    def layer(self, config: EncoderConfig, depth: int, name: str) -> Layer:
        from keras_figlang.neural.encoders.distilbert import DistilBertLayer

        return DistilBertLayer(config, depth, name=name)

    def classifier_head(self, raw: dict[str, Any]) -> ClassifierHead:
        return ClassifierHead({"head_hidden": "pre_classifier", "head": "classifier"}, "relu")


@register_family
class ModernBert(Bert):
    """Pre-norm layers with rotary positions, local attention and GeGLU.

    Example:
        class Mine(ModernBert):
            name, title = "mine", "Mine"
    """

    name, title = "modernbert", "ModernBERT"
    special_tokens = (BERT_TOKENS,)
    stack = "layers"
    modules: ClassVar[dict[str, str]] = {
        "tokens": "tok_embeddings",
        "norm": "norm",
        "attention_norm": "attn_norm",
        **dict.fromkeys(("query", "key", "value"), "attn.Wqkv"),
        "attention_output": "attn.Wo",
        "feedforward_norm": "mlp_norm",
        **dict.fromkeys(("expand", "gate"), "mlp.Wi"),
        "contract": "mlp.Wo",
        "final_norm": "final_norm",
    }
    mlm_modules: ClassVar[dict[str, str]] = {
        "": "decoder",
        "dense": "head.dense",
        "norm": "head.norm",
    }

    def read_config(self, raw: dict[str, Any]) -> dict[str, Any]:
        _require(raw, hidden_activation="gelu", rope_scaling=None)
        _require(raw, attention_bias=False, mlp_bias=False, norm_bias=False)
        # transformers 5 writes `layer_types` and `rope_parameters` in place of the older settings.
        depths, period = range(raw["num_hidden_layers"]), raw.get("global_attn_every_n_layers", 3)
        kinds, ropes = raw.get("layer_types"), raw.get("rope_parameters") or {}
        local = [d for d in depths if (kinds[d] == "sliding_attention" if kinds else d % period)]

        def wavelength(kind: str, older: str, usual: float) -> float:
            rope = ropes.get(kind) or {}
            _require(rope, rope_type="default")
            return float(rope.get("rope_theta", raw.get(older, usual)))

        return {
            "vocabulary_size": raw["vocab_size"],
            "layers": len(depths),
            "width": raw["hidden_size"],
            "heads": raw["num_attention_heads"],
            "feedforward_width": raw["intermediate_size"],
            "gated": True,
            "max_length": raw["max_position_embeddings"],
            "token_types": 0,
            "norm_epsilon": raw.get("norm_eps", 1e-5),
            "dropout": raw.get("mlp_dropout", 0.0),
            "attention_dropout": raw.get("attention_dropout", 0.0),
            "options": {
                "embedding_dropout": raw.get("embedding_dropout", 0.0),
                "local_layers": local,
                "reach": raw.get("local_attention", 128) // 2,
                "global_wavelength": wavelength("full_attention", "global_rope_theta", 160_000),
                "local_wavelength": wavelength("sliding_attention", "local_rope_theta", 10_000),
            },
        }

    def usual_spelling(self, name: str) -> str:
        return name.removeprefix("model.")

    def weight(
        self, files: WeightFiles, raw: dict[str, Any], layer: LayerKey, module: str, parameter: str
    ) -> np.ndarray:
        array = super().weight(files, raw, layer, module, parameter)
        # The checkpoint keeps these side by side in one matrix.
        for fused in (("query", "key", "value"), ("expand", "gate")):
            if module in fused:
                return np.array_split(array, len(fused), axis=1)[fused.index(module)]
        return array

    def embeddings(self, config: EncoderConfig, name: str) -> Layer:
        from keras_figlang.neural.encoders.modernbert import ModernBertEmbeddings

        return ModernBertEmbeddings(config, name=name)

    def layer(self, config: EncoderConfig, depth: int, name: str) -> Layer:
        from keras_figlang.neural.encoders.modernbert import ModernBertLayer

        return ModernBertLayer(config, depth, name=name)

    def final_norm(self, config: EncoderConfig, name: str) -> Layer:
        from keras.layers import LayerNormalization

        return LayerNormalization(epsilon=config.norm_epsilon, center=False, name=name)

    def mlm_head(self, config: EncoderConfig, name: str) -> Layer:
        from keras_figlang.neural.encoders.modernbert import ModernBertMLMHead

        return ModernBertMLMHead(config, name=name)

    def classifier_head(self, raw: dict[str, Any]) -> ClassifierHead | None:
        if raw.get("classifier_activation", "gelu") != "gelu":
            return None
        modules = {"head_hidden": "head.dense", "head_norm": "head.norm", "head": "classifier"}
        pooling: Pooling = "response" if raw.get("classifier_pooling") == "mean" else "cls"
        return ClassifierHead(modules, "gelu-norm", pooling)


def _require(raw: dict[str, Any], **usual: Any) -> None:
    for setting, value in usual.items():
        if raw.get(setting, value) != value:
            raise ValueError(f"its {setting} is {raw[setting]!r}, and only {value!r} is supported")
