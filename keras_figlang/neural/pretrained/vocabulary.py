"""A tokenizer's data, in one form for WordPiece, BPE and SentencePiece."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ValidationError, model_validator

from keras_figlang.errors import InputError
from keras_figlang.neural.pretrained.bpe_forms import (
    WORD_END,
    WORD_START,
    BPEKind,
    Normalizer,
    UnreadableForm,
    bpe_kind,
    from_fast_bpe,
    normalizers,
)
from keras_figlang.neural.pretrained.family import SpecialTokens
from keras_figlang.neural.pretrained.model_files import ModelFiles
from keras_figlang.runs.atomic import write_text
from keras_figlang.runs.stage import damaged, read_json

_VOCABULARY_FILE = "vocabulary.json"


class Vocabulary(BaseModel, frozen=True):
    kind: Literal["WordPiece", "Unigram", "Words"] | BPEKind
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
    normalizers: list[Normalizer] = []
    # Tokens that are found whole, wherever they stand, with their ids.
    added_before_normalizing: dict[str, int] = {}
    added_after_normalizing: dict[str, int] = {}
    # Whether a character that is no token is left out, and not given the unknown token.
    drops_unknown: bool = False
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

    def whole_words(self) -> Iterator[str]:
        """The tokens that are words, in the order of their ids: roughly that of their frequency."""
        opening = {"BPE": "Ġ", "MetaspaceBPE": WORD_START, "Unigram": WORD_START}.get(self.kind, "")
        closing = WORD_END if self.kind == "SuffixBPE" else ""
        for token in self.tokens:
            word = token.removeprefix(opening).removesuffix(closing)
            # Byte-level BPE spells other letters with stand-ins.
            readable = word.isascii() or self.kind != "BPE"
            if token == opening + word + closing and word.isalpha() and readable:
                yield word


def save_vocabulary(folder: Path, vocabulary: Vocabulary) -> None:
    write_text(folder / _VOCABULARY_FILE, vocabulary.model_dump_json())


def load_vocabulary(base: Path) -> Vocabulary:
    try:
        return Vocabulary.model_validate(read_json(base / _VOCABULARY_FILE))
    except ValidationError as error:
        raise damaged(base / _VOCABULARY_FILE) from error


def read_vocabulary(files: ModelFiles, special: Sequence[SpecialTokens], size: int) -> Vocabulary:
    """Refuses a form of tokenizer whose ids we would get wrong. The encoder embeds `size` ids."""
    settings = files.json("tokenizer_config.json")
    try:
        tokenizer = tokenizer_json(files) or _from_separate_files(files, settings)
        if "merges" in tokenizer["model"]:
            return _bpe_vocabulary(tokenizer, settings, special, size)
        return _vocabulary(tokenizer["model"], tokenizer.get("normalizer") or {}, settings, special)
    except UnreadableForm as error:
        raise unreadable(files.name, str(error)) from error
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise unreadable(files.name, f"its files are not as expected ({error})") from error


def tokenizer_json(files: ModelFiles) -> dict[str, Any]:
    """Nothing if there is none, or if it stands beside the bpe.codes that transformers reads."""
    stored = files.json("tokenizer.json")
    has_suffix = stored.get("model", {}).get("end_of_word_suffix")
    return {} if has_suffix and files.find("bpe.codes") else stored


def unreadable(name: str, cause: str) -> InputError:
    return InputError(
        f"The tokenizer of {name} is not supported: {cause}. The encoder would get the wrong "
        "token ids, so use another one."
    )


def is_control_token(token: str) -> bool:
    """Such as [CLS] or <mask>. A text that spells one is read as text."""
    return bool(re.fullmatch(r"<.+>|\[.+\]", token))


def _from_separate_files(files: ModelFiles, settings: dict[str, Any]) -> dict[str, Any]:
    """Older models' files, in the layout of tokenizer.json."""
    declared = (each["content"] for each in settings.get("added_tokens_decoder", {}).values())
    for token in (*declared, *files.json("added_tokens.json")):
        if not is_control_token(token):
            raise unreadable(files.name, f"it has added tokens, such as {token!r}")
    if path := files.find("vocab.txt"):
        if codes := files.find("bpe.codes"):
            return from_fast_bpe(_lines(path), _lines(codes), settings)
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
    ordered = _in_order(model["vocab"])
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


def _bpe_vocabulary(
    tokenizer: dict[str, Any], settings: dict[str, Any], special: Sequence[SpecialTokens], size: int
) -> Vocabulary:
    model, kind = tokenizer["model"], bpe_kind(tokenizer, settings)
    ids, before, after = dict(model["vocab"]), dict[str, int](), dict[str, int]()
    for token in tokenizer.get("added_tokens", []):
        content, number = token["content"], token["id"]
        # ModernBERT's special tokens are nowhere else.
        if number < size:
            ids[content] = number
        if token["special"] and is_control_token(content):
            continue
        # Cleaning leaves no runs of white space.
        if content.isspace() and content != " ":
            continue
        if number >= size:
            raise UnreadableForm(f"its added token {content!r} has no embedding")
        if options := [name for name in ("single_word", "lstrip", "rstrip") if token[name]]:
            raise UnreadableForm(f"its added token {content!r} has {options[0]}")
        (after if token["normalized"] else before)[content] = number
    merges = [pair if isinstance(pair, str) else " ".join(pair) for pair in model["merges"]]
    if odd := [merge for merge in merges if merge.count(" ") != 1]:
        raise ValueError(f"the merge {odd[0]!r} is no pair")
    tokens = _in_order(ids)
    return Vocabulary(
        kind=kind,
        tokens=tokens,
        merges=merges,
        normalizers=list(normalizers(tokenizer.get("normalizer") or {}, kind)),
        added_before_normalizing=before,
        added_after_normalizing=after,
        drops_unknown=kind != "BPE" and model.get("unk_token") is None,
        **_special_ids(tokens, special),
    )


def _in_order(ids: dict[str, int]) -> list[str]:
    by_id = {index: token for token, index in ids.items()}
    return [by_id.get(index, f"[gap{index}]") for index in range(max(by_id) + 1)]


def _special_ids(tokens: Sequence[str], choices: Sequence[SpecialTokens]) -> dict[str, Any]:
    for special in choices:
        named = {"start_id": special.start, "end_id": special.end, "unknown_id": special.unknown}
        if all(token in tokens for token in named.values()):
            return {field: tokens.index(token) for field, token in named.items()} | {
                "mask_id": tokens.index(special.mask) if special.mask in tokens else None,
                "separators": special.separators,
            }
    raise ValueError(f"it lacks one of {', '.join(choices[0][:3])}")
