"""Tiny random checkpoints of each family, laid out as Hugging Face does."""

import json
import re
from collections import Counter

import numpy as np
from safetensors.numpy import save_file
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, trainers

from keras_figlang.data.tasks.built_in import TASKS

FAMILIES = ("bert", "roberta", "xlm-roberta")
LAYERS, WIDTH, POSITIONS = 3, 16, 130


def write_encoder(folder, family, seed=0, dropout=0.1):
    folder.mkdir(parents=True)
    tokenizer = _build_tokenizer(family)
    tokenizer.save(str(folder / "tokenizer.json"))
    config = {
        "model_type": family,
        "vocab_size": tokenizer.get_vocab_size(),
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
    (folder / "config.json").write_text(json.dumps(config))
    save_file(_weights(config, seed), folder / "model.safetensors")
    return folder


def _build_tokenizer(family):
    texts = [row.response for row in TASKS["demo"].read("train")] + ["aaaaaaa !!!!! niño café"] * 20
    special = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
    if family == "roberta":
        tokenizer = Tokenizer(models.BPE())
        tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
        alphabet = pre_tokenizers.ByteLevel.alphabet()
        options = {"special_tokens": special, "initial_alphabet": alphabet, "show_progress": False}
        tokenizer.train_from_iterator(texts, trainers.BpeTrainer(vocab_size=400, **options))
        return tokenizer
    # The other families' trainers give a different vocabulary each time.
    characters = sorted(set("".join(texts).lower()) - {" "})
    counts = Counter(re.findall(r"\w\w+", " ".join(texts).lower()))
    words = [word for word, _ in counts.most_common(200)]
    if family == "bert":
        # [PAD] is not first, as in BETO.
        tokens = ["[UNK]", "[PAD]", "[SEP]", "[CLS]", "[MASK]", *words, *characters]
        tokens += [f"##{character}" for character in characters]
        tokenizer = Tokenizer(models.WordPiece({token: n for n, token in enumerate(tokens)}))
        tokenizer.normalizer = normalizers.BertNormalizer(lowercase=True)
        tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
        return tokenizer
    pieces = [*special, *(f"▁{word}" for word in words), "▁", *characters]
    scored = [(piece, -5 - n / 97) for n, piece in enumerate(pieces)]
    tokenizer = Tokenizer(models.Unigram(scored, unk_id=3))
    tokenizer.pre_tokenizer = pre_tokenizers.Metaspace()
    return tokenizer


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
