"""Tiny tokenizers in the form of each family's, and of RoBERTuito's and BERTweet's."""

import json
import re
from collections import Counter

from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, trainers

from keras_figlang.data.tasks.built_in import TASKS

SPECIAL = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]


def build_tokenizer(form, texts=None, size=400):
    """`texts` and `size` are what BPE is trained on, and how many tokens it gets."""
    texts = texts or [
        *(row.response for row in TASKS["demo"].read("train")),
        *["aaaaaaa !!!!! niño café"] * 20,
    ]
    if form in ("bert", "distilbert", "xlm-roberta"):
        return _from_common_words(form, texts)
    tokenizer, options = Tokenizer(models.BPE()), {"special_tokens": SPECIAL}
    if form == "robertuito":
        lower = normalizers.BertNormalizer(strip_accents=False, lowercase=True)
        tokenizer.normalizer = normalizers.Sequence([normalizers.NFKC(), lower])
        tokenizer.pre_tokenizer = pre_tokenizers.Metaspace()
    elif form == "bertweet":
        tokenizer = Tokenizer(models.BPE(unk_token="<unk>"))
        tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
        options["end_of_word_suffix"] = "</w>"
    else:
        tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
        options["initial_alphabet"] = pre_tokenizers.ByteLevel.alphabet()
    if form == "modernbert":
        tokenizer.normalizer = normalizers.NFC()
        options["special_tokens"] = []
    trainer = trainers.BpeTrainer(vocab_size=size, show_progress=False, **options)
    tokenizer.train_from_iterator(texts, trainer)
    if form == "modernbert":
        tokenizer.add_tokens(["|||IP_ADDRESS|||", "   ", "  "])
        tokenizer.add_special_tokens(["[UNK]", "[CLS]", "[SEP]", "[PAD]", "[MASK]"])
        tokenizer.add_tokens(["[unused0]"])
    if form == "robertuito":
        tokenizer.add_tokens(["@usuario", "url", "hashtag", "emoji"])
    return tokenizer


def write_fast_bpe(folder, tokenizer, *, without=()):
    """A "bertweet" tokenizer as bpe.codes and fairseq's vocab.txt, which lacks some pieces."""
    model = json.loads(tokenizer.to_str())["model"]
    pieces = [
        token.removesuffix("</w>") if token.endswith("</w>") else f"{token}@@"
        for token in sorted(model["vocab"], key=model["vocab"].get)
        if token not in (*SPECIAL, *without)
    ]
    (folder / "vocab.txt").write_text("".join(f"{piece} 7\n" for piece in pieces), "utf-8")
    codes = "".join(f"{left} {right} 7\n" for left, right in model["merges"])
    (folder / "bpe.codes").write_text(codes, "utf-8")


def _from_common_words(form, texts):
    """The trainers of WordPiece and Unigram give a different vocabulary each time."""
    characters = sorted(set("".join(texts).lower()) - {" "})
    counts = Counter(re.findall(r"\w\w+", " ".join(texts).lower()))
    words = [word for word, _ in counts.most_common(200)]
    if form != "xlm-roberta":
        # [PAD] is not first, as in BETO.
        tokens = ["[UNK]", "[PAD]", "[SEP]", "[CLS]", "[MASK]", *words, *characters]
        tokens += [f"##{character}" for character in characters]
        tokenizer = Tokenizer(models.WordPiece({token: n for n, token in enumerate(tokens)}))
        tokenizer.normalizer = normalizers.BertNormalizer(lowercase=True)
        tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
        return tokenizer
    pieces = [*SPECIAL, *(f"▁{word}" for word in words), "▁", *characters]
    scored = [(piece, -5 - n / 97) for n, piece in enumerate(pieces)]
    tokenizer = Tokenizer(models.Unigram(scored, unk_id=3))
    tokenizer.pre_tokenizer = pre_tokenizers.Metaspace()
    return tokenizer
