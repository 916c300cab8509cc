"""A tokenizer's data, in one form for WordPiece, byte-level BPE and SentencePiece."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel

from keras_figlang.errors import InputError
from keras_figlang.neural.pretrained.model_files import ModelFiles


class Vocabulary(BaseModel, frozen=True):
    kind: Literal["WordPiece", "BPE", "Unigram", "Words"]
    # In id order.
    tokens: list[str]
    start_id: int
    end_id: int
    unknown_id: int
    # WordPiece
    lowercase: bool = False
    strip_accents: bool = False
    # BPE: pairs joined by a space, in order of rank.
    merges: list[str] = []
    # Unigram: each token's log probability, and SentencePiece's normaliser in base 64.
    scores: list[float] = []
    character_map: str = ""


def read_vocabulary(files: ModelFiles) -> Vocabulary:
    tokenizer = files.json("tokenizer.json") or _from_separate_files(files)
    settings = files.json("tokenizer_config.json")
    try:
        return _vocabulary(tokenizer["model"], tokenizer.get("normalizer") or {}, settings)
    except (LookupError, TypeError, ValueError) as error:
        raise InputError(
            f"The tokenizer of {files.name} is not BERT's, RoBERTa's or XLM-R's ({error})."
        ) from error


def _from_separate_files(files: ModelFiles) -> dict[str, Any]:
    """Older models' files, in the layout of tokenizer.json."""
    if path := files.find("vocab.txt"):
        return {"model": {"vocab": {token: i for i, token in enumerate(_lines(path))}}}
    if path := files.find("merges.txt"):
        merges = [line for line in _lines(path) if not line.startswith("#version")]
        return {"model": {"vocab": files.json("vocab.json"), "merges": merges}}
    raise InputError(f"{files.name} has no tokenizer.json, vocab.txt or merges.txt.")


def _lines(path: Path) -> list[str]:
    return path.read_text("utf-8").removesuffix("\n").split("\n")


def _vocabulary(
    model: dict[str, Any], normalizer: dict[str, Any], settings: dict[str, Any]
) -> Vocabulary:
    if isinstance(model["vocab"], list):
        tokens, scores = zip(*model["vocab"], strict=True)
        steps = normalizer.get("normalizers", [normalizer])
        return Vocabulary(
            kind="Unigram",
            tokens=list(tokens),
            scores=list(scores),
            character_map="".join(step.get("precompiled_charsmap") or "" for step in steps),
            **_special_ids(tokens, "<s>", "</s>", "<unk>"),
        )
    by_id = {index: token for token, index in model["vocab"].items()}
    ordered = [by_id.get(index, f"[gap{index}]") for index in range(max(by_id) + 1)]
    if "merges" in model:
        return Vocabulary(
            kind="BPE",
            tokens=ordered,
            merges=[pair if isinstance(pair, str) else " ".join(pair) for pair in model["merges"]],
            **_special_ids(ordered, "<s>", "</s>", "<unk>"),
        )
    lowercase = settings.get("do_lower_case", normalizer.get("lowercase"))
    strip_accents = settings.get("strip_accents", normalizer.get("strip_accents"))
    # Old repositories state neither. A vocabulary shows what its model was trained on.
    if lowercase is None:
        lowercase = not any(re.fullmatch("[A-Z][a-z]*", token) for token in ordered)
        if strip_accents is None and any(re.fullmatch("[a-z]+[áéíóúñ][a-z]*", t) for t in ordered):
            strip_accents = False
    return Vocabulary(
        kind="WordPiece",
        tokens=ordered,
        lowercase=lowercase,
        strip_accents=lowercase if strip_accents is None else strip_accents,
        **_special_ids(ordered, "[CLS]", "[SEP]", "[UNK]"),
    )


def _special_ids(tokens: Sequence[str], *names: str) -> dict[str, Any]:
    fields = ("start_id", "end_id", "unknown_id")
    return {field: tokens.index(name) for field, name in zip(fields, names, strict=True)}
