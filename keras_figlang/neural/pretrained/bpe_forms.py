"""Which form of BPE a checkpoint has, from its tokenizer.json or from fastBPE's files."""

from collections.abc import Iterator, Sequence
from typing import Any, Literal, get_args

BPEKind = Literal["BPE", "MetaspaceBPE", "SuffixBPE"]
# The steps of the `tokenizers` library. Its BertNormalizer is up to three of them.
Normalizer = Literal["NFC", "NFD", "NFKC", "NFKD", "Lowercase", "NoAccents", "SpacedChinese"]
WORD_START, WORD_END = "▁", "</w>"
_FAIRSEQ_SPECIAL = ("<s>", "<pad>", "</s>", "<unk>")


class UnreadableForm(Exception):
    """Says why we would get a tokenizer's ids wrong."""


def bpe_kind(tokenizer: dict[str, Any], settings: dict[str, Any]) -> BPEKind:
    model, first = tokenizer["model"], tokenizer.get("pre_tokenizer") or {}
    steps = first.get("pretokenizers", [first])
    names = [step.get("type") for step in steps]
    if model.get("end_of_word_suffix") or any(token.endswith(WORD_END) for token in model["vocab"]):
        if model.get("end_of_word_suffix") != WORD_END or names != ["WhitespaceSplit"]:
            raise UnreadableForm("its BPE has an end-of-word suffix, and words of its own kind")
        kind: BPEKind = "SuffixBPE"
    elif names == ["Metaspace"]:
        usual = {"replacement": WORD_START, "prepend_scheme": "always", "add_prefix_space": True}
        _require(steps[0], usual | {"split": True})
        kind = "MetaspaceBPE"
    elif "Metaspace" in names or "Ġ" not in model["vocab"]:
        raise UnreadableForm("its BPE works on characters, and not by Metaspace alone")
    elif any(each.get("add_prefix_space") for each in (settings, *steps)):
        raise UnreadableForm("it puts a space before each text (add_prefix_space)")
    else:
        return "BPE"
    for option in ("continuing_subword_prefix", "fuse_unk", "byte_fallback", "ignore_merges"):
        if model.get(option):
            raise UnreadableForm(f"its BPE has {option}")
    return kind


def normalizers(normalizer: dict[str, Any], kind: BPEKind) -> Iterator[Normalizer]:
    for step in normalizer.get("normalizers", [normalizer] if normalizer else []):
        if step["type"] == "BertNormalizer":
            # Our cleaning has done the work of its `clean_text`.
            accents = step["lowercase"] if step["strip_accents"] is None else step["strip_accents"]
            wanted: dict[Normalizer, bool] = {
                "SpacedChinese": step["handle_chinese_chars"],
                "NoAccents": accents,
                "Lowercase": step["lowercase"],
            }
            yield from (name for name in wanted if wanted[name])
        elif step["type"] in get_args(Normalizer):
            yield step["type"]
        # On bytes, another one is let through if it changes none of the probe texts.
        elif kind != "BPE":
            raise UnreadableForm(f"its normalizer has a {step['type']} step")


def from_fast_bpe(
    dictionary: Sequence[str], codes: Sequence[str], settings: dict[str, Any]
) -> dict[str, Any]:
    """The lines of fairseq's vocab.txt and of bpe.codes, in the layout of tokenizer.json."""
    _require(settings, {"normalization": False})
    pieces = (line.strip().rsplit(" ", 1) for line in dictionary)
    # There a piece is marked if its word goes on, and in the codes if its word ends.
    tokens = [
        piece[:-2] if piece.endswith("@@") and piece != "@@" else piece + WORD_END
        for piece, _count in pieces
    ]
    ordered = dict.fromkeys([*_FAIRSEQ_SPECIAL, *tokens, "<mask>"])
    return {
        "pre_tokenizer": {"type": "WhitespaceSplit"},
        "model": {
            "vocab": {token: number for number, token in enumerate(ordered)},
            "merges": [line.split(" ")[:2] for line in codes],
            "end_of_word_suffix": WORD_END,
            "unk_token": "<unk>",
        },
    }


def _require(options: dict[str, Any], usual: dict[str, Any]) -> None:
    for name, value in usual.items():
        if options.get(name, value) != value:
            raise UnreadableForm(f"its {name} is {options[name]!r}")
