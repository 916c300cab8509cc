"""Tiny random checkpoints of each family, laid out as Hugging Face does."""

import json

import numpy as np
from safetensors.numpy import load_file, save_file

from tests.support.tiny_tokenizers import build_tokenizer, write_fast_bpe

FAMILIES = ("bert", "roberta", "xlm-roberta", "distilbert", "modernbert")
# RoBERTas with tokenizers of their own.
OTHER_FORMS = ("robertuito", "bertweet")
LAYERS, WIDTH, POSITIONS = 3, 16, 130


def write_encoder(folder, family, seed=0, dropout=0.1):
    """`family` is one of `FAMILIES` or `OTHER_FORMS`."""
    folder.mkdir(parents=True)
    tokenizer = build_tokenizer(family)
    if family == "bertweet":
        write_fast_bpe(folder, tokenizer)
    else:
        tokenizer.save(str(folder / "tokenizer.json"))
    layout = {"distilbert": _distilbert, "modernbert": _modernbert}.get(family, _bert)
    config, weights = layout(family, tokenizer.get_vocab_size(), seed, dropout)
    (folder / "config.json").write_text(json.dumps(config))
    save_file(weights, folder / "model.safetensors")
    return folder


def write_classifier(folder, family, labels, **config):
    """A sequence classifier, with the head that `transformers` gives its family."""
    write_encoder(folder, family)
    hidden, output = {
        "bert": ("bert.pooler.dense", "classifier"),
        "distilbert": ("pre_classifier", "classifier"),
        "modernbert": ("head.dense", "classifier"),
    }.get(family, ("classifier.dense", "classifier.out_proj"))
    shapes = {hidden: (WIDTH, WIDTH), output: (len(labels), WIDTH)}
    biases = {output: len(labels)} | ({} if family == "modernbert" else {hidden: WIDTH})
    weights = load_file(folder / "model.safetensors") | _random(shapes, biases, seed=1)
    save_file(weights, folder / "model.safetensors")
    config |= {
        "architectures": ["TinyForSequenceClassification"],
        "id2label": dict(enumerate(labels)),
    }
    path = folder / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | config))
    return folder


def _bert(family, words, seed, dropout):
    config = {
        "model_type": "roberta" if family in OTHER_FORMS else family,
        "vocab_size": words,
        "num_hidden_layers": LAYERS,
        "hidden_size": WIDTH,
        "num_attention_heads": 2,
        "intermediate_size": 2 * WIDTH,
        "max_position_embeddings": POSITIONS,
        "type_vocab_size": 2 if family == "bert" else 1,
        "layer_norm_eps": 1e-5,
        "pad_token_id": 0 if family == "bert" else 1,
        "hidden_dropout_prob": dropout,
        "attention_probs_dropout_prob": dropout,
    }
    return config, _weights(config, seed)


def _distilbert(family, words, seed, dropout):
    config = {
        "model_type": family,
        "vocab_size": words,
        "n_layers": LAYERS,
        "dim": WIDTH,
        "n_heads": 2,
        "hidden_dim": 2 * WIDTH,
        "max_position_embeddings": POSITIONS,
        "dropout": dropout,
        "attention_dropout": dropout,
    }
    layer = {f"attention.{part}_lin": (WIDTH, WIDTH) for part in ("q", "k", "v", "out")}
    layer |= {"ffn.lin1": (2 * WIDTH, WIDTH), "ffn.lin2": (WIDTH, 2 * WIDTH)}
    layer |= {"sa_layer_norm": (WIDTH,), "output_layer_norm": (WIDTH,)}
    modules = {
        f"distilbert.transformer.layer.{depth}.{name}": shape
        for depth in range(LAYERS)
        for name, shape in layer.items()
    }
    modules |= {"distilbert.embeddings.LayerNorm": (WIDTH,), "vocab_layer_norm": (WIDTH,)}
    modules["vocab_transform"] = (WIDTH, WIDTH)
    biases = {name: shape[0] for name, shape in modules.items()} | {"vocab_projector": words}
    modules["distilbert.embeddings.word_embeddings"] = (words, WIDTH)
    modules["distilbert.embeddings.position_embeddings"] = (POSITIONS, WIDTH)
    return config, _random(modules, biases, seed)


def _modernbert(family, words, seed, dropout):
    config = {
        "model_type": family,
        "vocab_size": words,
        "num_hidden_layers": LAYERS,
        "hidden_size": WIDTH,
        "num_attention_heads": 2,
        "intermediate_size": 24,
        "max_position_embeddings": POSITIONS,
        "pad_token_id": 0,
        "global_attn_every_n_layers": 2,
        "local_attention": 16,
        "global_rope_theta": 500.0,
        "local_rope_theta": 10.0,
    } | dict.fromkeys(("embedding_dropout", "mlp_dropout", "attention_dropout"), dropout)
    layer = {"attn_norm": (WIDTH,), "attn.Wqkv": (3 * WIDTH, WIDTH), "attn.Wo": (WIDTH, WIDTH)}
    layer |= {"mlp_norm": (WIDTH,), "mlp.Wi": (48, WIDTH), "mlp.Wo": (WIDTH, 24)}
    modules = {
        f"model.layers.{depth}.{name}": shape
        for depth in range(LAYERS)
        for name, shape in layer.items()
        if depth or name != "attn_norm"
    }
    modules |= dict.fromkeys(("model.embeddings.norm", "model.final_norm", "head.norm"), (WIDTH,))
    modules |= {"model.embeddings.tok_embeddings": (words, WIDTH), "head.dense": (WIDTH, WIDTH)}
    return config, _random(modules, {"decoder": words}, seed)


def _random(shapes, biases, seed):
    """By module. One whose weight is a vector is a layer norm."""
    random = np.random.default_rng(seed)
    arrays = {
        f"{name}.weight": random.normal(len(shape) == 1, 0.2, shape)
        for name, shape in shapes.items()
    } | {f"{name}.bias": random.normal(0, 0.2, size) for name, size in biases.items()}
    return {name: array.astype(np.float32) for name, array in arrays.items()}


def _weights(config, seed):
    random = np.random.default_rng(seed)
    prefix = "bert" if config["model_type"] == "bert" else "roberta"
    # The original BERT checkpoints spell a layer norm's weights the old way.
    scale, shift = ("gamma", "beta") if prefix == "bert" else ("weight", "bias")
    weights = {}

    def add(name, *shape, mean=0.0):
        weights[f"{prefix}.{name}"] = random.normal(mean, 0.2, shape).astype(np.float32)

    def add_norm(scope):
        add(f"{scope}.LayerNorm.{scale}", WIDTH, mean=1.0)
        add(f"{scope}.LayerNorm.{shift}", WIDTH)

    add("embeddings.word_embeddings.weight", config["vocab_size"], WIDTH)
    add("embeddings.position_embeddings.weight", POSITIONS, WIDTH)
    add("embeddings.token_type_embeddings.weight", config["type_vocab_size"], WIDTH)
    add_norm("embeddings")
    shapes = {f"attention.self.{part}": (WIDTH, WIDTH) for part in ("query", "key", "value")} | {
        "attention.output.dense": (WIDTH, WIDTH),
        "intermediate.dense": (2 * WIDTH, WIDTH),
        "output.dense": (WIDTH, 2 * WIDTH),
    }
    for layer in (f"encoder.layer.{index}" for index in range(LAYERS)):
        for name, shape in shapes.items():
            add(f"{layer}.{name}.weight", *shape)
            add(f"{layer}.{name}.bias", shape[0])
        add_norm(f"{layer}.attention.output")
        add_norm(f"{layer}.output")
    scope, dense, norm = (
        ("cls.predictions", "transform.dense", "transform.LayerNorm")
        if prefix == "bert"
        else ("lm_head", "dense", "layer_norm")
    )
    head = {
        f"{dense}.weight": random.normal(0, 0.2, (WIDTH, WIDTH)),
        f"{dense}.bias": np.zeros(WIDTH),
        f"{norm}.{scale}": np.ones(WIDTH),
        f"{norm}.{shift}": np.zeros(WIDTH),
        "bias": np.zeros(config["vocab_size"]),
    }
    return weights | {f"{scope}.{name}": array.astype(np.float32) for name, array in head.items()}
