"""The built-in encoder families. Their layers are imported on use, since Keras is slow to."""

from typing import Any, ClassVar

import numpy as np

from keras_figlang.neural.pretrained.family import Family, Layer, SpecialTokens, register_family
from keras_figlang.neural.pretrained.weight_files import WeightFiles
from keras_figlang.neural.specs.encoder_config import EncoderConfig, LayerKey

BERT_TOKENS = SpecialTokens("[CLS]", "[SEP]", "[UNK]", "[MASK]", separators=1)
ROBERTA_TOKENS = SpecialTokens("<s>", "</s>", "<unk>", "<mask>", separators=2)
_PARAMETERS = {"kernel": "weight", "embeddings": "weight", "gamma": "weight", "beta": "bias"}


@register_family
class Bert(Family):
    name, title = "bert", "BERT"
    # The multilingual MiniLM is a BERT with XLM-R's tokenizer.
    special_tokens: tuple[SpecialTokens, ...] = (BERT_TOKENS, ROBERTA_TOKENS)
    # The checkpoint's name for each sublayer.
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
        for setting, usual in {"hidden_act": "gelu", "position_embedding_type": "absolute"}.items():
            if raw.get(setting, usual) != usual:
                raise ValueError(
                    f"its {setting} is {raw[setting]!r}, and only {usual!r} is supported"
                )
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
            outer = layer if layer == "embeddings" else f"encoder.layer.{layer}"
            scope = f"{outer}.{self.modules[module]}"
        return f"{scope}.{_PARAMETERS.get(parameter, parameter)}"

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


@register_family
class Roberta(Bert):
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


@register_family
class XLMRoberta(Roberta):
    name, title = "xlm-roberta", "XLM-R"
