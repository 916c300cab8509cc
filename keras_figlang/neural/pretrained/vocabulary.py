"""A tokenizer's data, in one form for WordPiece, byte-level BPE and SentencePiece."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, model_validator

from keras_figlang.errors import InputError
from keras_figlang.neural.pretrained.family import SpecialTokens
from keras_figlang.neural.pretrained.model_files import ModelFiles


class Vocabulary(BaseModel, frozen=True):
    kind: Literal["WordPiece", "BPE", "Unigram", "Words"]
    # In id order.
    tokens: list[str]
    start_id: int
    end_id: int
    unknown_id: int
    mask_id: int | None = None
    # How many end tokens stand between the context and the response.
    separators: Literal[1, 2] = 1
    # WordPiece
    lowercase: bool = False
    strip_accents: bool = False
    # BPE: pairs joined by a space, in order of rank.
    merges: list[str] = []
    # Unigram: each token's log probability, and SentencePiece's normaliser in base 64.
    scores: list[float] = []
    character_map: str = ""

    @model_validator(mode="before")
    @classmethod
    def _as_in_old_runs(cls, fields: Any) -> Any:
        """Runs of formats 1 and 2 took the number of separators from the algorithm."""
        if isinstance(fields, dict):
            return {"separators": 2 if fields.get("kind") in ("BPE", "Unigram") else 1} | fields
        return fields


def read_vocabulary(files: ModelFiles, special: Sequence[SpecialTokens]) -> Vocabulary:
    """Refuses a form of tokenizer whose ids we would get wrong."""
    settings = files.json("tokenizer_config.json")
    try:
        tokenizer = files.json("tokenizer.json") or _from_separate_files(files, settings)
        if form := _unreadable_form(tokenizer, settings):
            raise unreadable(files.name, form)
        return _vocabulary(tokenizer["model"], tokenizer.get("normalizer") or {}, settings, special)
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise unreadable(files.name, f"its files are not as expected ({error})") from error


def unreadable(name: str, cause: str) -> InputError:
    return InputError(
        f"The tokenizer of {name} is not supported: {cause}. The encoder would get the wrong "
        "token ids, so use another one."
    )


def is_control_token(token: str) -> bool:
    """Such as [CLS] or <mask>. A text that spells one is read as text."""
    return bool(re.fullmatch(r"<.+>|\[.+\]", token))


def _unreadable_form(tokenizer: dict[str, Any], settings: dict[str, Any]) -> str | None:
    model, first = tokenizer["model"], tokenizer.get("pre_tokenizer") or {}
    if "merges" not in model:
        return None
    steps = first.get("pretokenizers", [first])
    if model.get("end_of_word_suffix") or any(token.endswith("</w>") for token in model["vocab"]):
        return "its BPE marks the end of each word with a suffix"
    if any(step.get("type") == "Metaspace" for step in steps) or "Ġ" not in model["vocab"]:
        return "its BPE works on characters (Metaspace), not on bytes"
    if any(each.get("add_prefix_space") for each in (settings, *steps)):
        return "it puts a space before each text (add_prefix_space)"
    return None


def _from_separate_files(files: ModelFiles, settings: dict[str, Any]) -> dict[str, Any]:
    """Older models' files, in the layout of tokenizer.json."""
    if files.find("bpe.codes"):
        raise unreadable(files.name, "it has fastBPE's bpe.codes")
    declared = (each["content"] for each in settings.get("added_tokens_decoder", {}).values())
    for token in (*declared, *files.json("added_tokens.json")):
        if not is_control_token(token):
            raise unreadable(files.name, f"it has added tokens, such as {token!r}")
    if path := files.find("vocab.txt"):
        return {"model": {"vocab": {token: i for i, token in enumerate(_lines(path))}}}
    if path := files.find("merges.txt"):
        merges = [line for line in _lines(path) if not line.startswith("#version")]
        return {"model": {"vocab": files.json("vocab.json"), "merges": merges}}
    raise files.lacks("tokenizer.json, vocab.txt or merges.txt")


def _lines(path: Path) -> list[str]:
    return path.read_text("utf-8").removesuffix("\n").split("\n")


def _vocabulary(
    model: dict[str, Any],
    normalizer: dict[str, Any],
    settings: dict[str, Any],
    special: Sequence[SpecialTokens],
) -> Vocabulary:
    if isinstance(model["vocab"], list):
        tokens, scores = zip(*model["vocab"], strict=True)
        steps = normalizer.get("normalizers", [normalizer])
        return Vocabulary(
            kind="Unigram",
            tokens=list(tokens),
            scores=list(scores),
            character_map="".join(step.get("precompiled_charsmap") or "" for step in steps),
            **_special_ids(tokens, special),
        )
    by_id = {index: token for token, index in model["vocab"].items()}
    ordered = [by_id.get(index, f"[gap{index}]") for index in range(max(by_id) + 1)]
    if "merges" in model:
        return Vocabulary(
            kind="BPE",
            tokens=ordered,
            merges=[pair if isinstance(pair, str) else " ".join(pair) for pair in model["merges"]],
            **_special_ids(ordered, special),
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
        **_special_ids(ordered, special),
    )


def _special_ids(tokens: Sequence[str], choices: Sequence[SpecialTokens]) -> dict[str, Any]:
    for special in choices:
        named = {"start_id": special.start, "end_id": special.end, "unknown_id": special.unknown}
        if all(token in tokens for token in named.values()):
            return {field: tokens.index(token) for field, token in named.items()} | {
                "mask_id": tokens.index(special.mask) if special.mask in tokens else None,
                "separators": special.separators,
            }
    raise ValueError(f"it lacks one of {', '.join(choices[0][:3])}")
