"""Which of a file's columns hold what."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from pydantic import BaseModel, Field

from keras_figlang.data.files.records import name_key
from keras_figlang.errors import InputError

# As a flag's value: the file has no such column, whatever its names suggest.
NO_COLUMN = "none"
# As a column to keep.
ALL_COLUMNS = "all"
# Marks the rows that `figlang suggest` wrote.
SUGGESTED = "figlang_suggested"
# The two parts of a Reddit submission, as the name of one column.
SUBMISSION = "title+selftext"
# For each role, groups of names. An earlier group wins; two names of one group are ambiguous.
_USUAL_NAMES = {
    "text": [
        "response",
        "full_text",
        "text",
        "texto body comment comment_text comment_body content tweet tweet_text tuit "
        "post post_text message reply utterance sentence headline review comentario mensaje "
        "contenido respuesta",
        SUBMISSION,
        "selftext",
    ],
    "label": [
        "label",
        "labels etiqueta etiquetas",
        "class clase category categoria target tags sarcastic is_sarcastic sarcasm is_sarcasm "
        "sarcasmo sarcastico ironic irony ironia humor humour is_humor is_humour funny",
        "rating humor_rating",
    ],
    "context": [
        "context",
        "contexto",
        "parent parent_text parent_comment parent_body previous_turns",
        "reply_to in_reply_to",
    ],
    "parent": [
        "parent_id",
        "in_reply_to_status_id_str",
        "in_reply_to_status_id in_reply_to_tweet_id in_reply_to_id reply_to_id parent_comment_id",
        "referenced_tweets",
    ],
    "id": ["id_str", "id", "comment_id", "tweet_id", "message_id", "post_id"],
    "split": ["split"],
}
ROLES = tuple(_USUAL_NAMES)
_USUAL_KEYS = {
    role: [set(map(name_key, group.split())) for group in groups]
    for role, groups in _USUAL_NAMES.items()
}
ID_KEYS = set.union(*_USUAL_KEYS["id"])
# Columns that hold either the parent's text or its id.
TEXT_OR_ID_KEYS = {"parent", "replyto", "inreplyto"}
_SHOWN_NAMES = 40


class Columns(BaseModel, frozen=True):
    """The name of each role's column. `parent` holds the id of the post that a row replies to."""

    text: str | None = None
    label: str | None = None
    context: str | None = None
    parent: str | None = None
    id: str | None = None
    # Says of each row whether it is for training, dev or test.
    split: str | None = None
    # Unless they are set, these three are not stored, so older runs keep their digests.
    # In place of `label`: a column for each head, or of 0 and 1 for each label of a label set.
    label_set: tuple[str, ...] = Field(default=(), exclude_if=lambda names: not names)
    # Values in the label column that mean that a row has no label.
    unlabelled_values: tuple[str, ...] = Field(default=(), exclude_if=lambda values: not values)
    # How many columns the file had, if it had no header.
    headerless_width: int = Field(default=0, exclude_if=lambda width: not width)
    # Columns whose cells go along with each row. Never stored.
    kept: tuple[str, ...] = Field(default=(), exclude=True)

    @property
    def are_given(self) -> bool:
        return self != Columns(kept=self.kept)

    @property
    def by_role(self) -> dict[str, Any]:
        """A label set's columns are a tuple."""
        names = {role: getattr(self, role) for role in ROLES} | {
            "label": self.label_set or self.label
        }
        return {role: name for role, name in names.items() if name is not None}

    def with_roles(self, **names: Any) -> "Columns":
        """The reverse of `by_role`."""
        if "label" in names:
            label, is_set = names["label"], isinstance(names["label"], tuple)
            names |= {"label": None, "label_set": label} if is_set else {"label_set": ()}
        return self.model_copy(update=names)

    @property
    def in_use(self) -> dict[str, Any]:
        return {role: name for role, name in self.by_role.items() if name != NO_COLUMN}

    @property
    def ignored(self) -> dict[str, str]:
        return {role: name for role, name in self.by_role.items() if name == NO_COLUMN}


@dataclass(frozen=True)
class ColumnChoice:
    """Columns are taken as `given`, or else as a run `remembered` them, or else by usual names."""

    given: Columns = field(default_factory=Columns)
    remembered: Columns = field(default_factory=Columns)

    def giving(self, **columns: Any) -> "ColumnChoice":
        return ColumnChoice(self.given.with_roles(**columns), self.remembered)

    def without(self, role: str) -> "ColumnChoice":
        return self.giving(**{role: NO_COLUMN})

    def match(self, names: Sequence[str], source: str) -> Columns:
        candidates = self._candidates(names)
        for role, found in candidates.items():
            if len(found) > 1:
                raise InputError(
                    f"{source}: either of the columns {_listed(found)} could be the {role}. "
                    f"Choose with --{role}-column, or rename one."
                )
        return Columns().with_roles(**{role: found[0] for role, found in candidates.items()})

    def used(self, names: Sequence[str]) -> list[str]:
        """The names that the roles draw on, if the text is among them."""
        candidates = self._candidates(names)
        if "text" not in candidates:
            return []
        chosen = [name for found in candidates.values() for name in _each(found[0])]
        sources = [name if name in names else name.partition(".")[0] for name in chosen]
        if SUBMISSION in _with_submission(names):
            sources = [name for name in sources if name != SUBMISSION] + SUBMISSION.split("+")
        return sources

    def lacks(self, roles: Sequence[str], names: Sequence[str]) -> str | None:
        """The first of the roles that were given a column, or of `roles`, that has none."""
        candidates = self._candidates(names)
        return next((role for role in (*self.given.in_use, *roles) if role not in candidates), None)

    def kept(self, names: Sequence[str], source: str) -> list[str]:
        """The columns to keep, as the file spells them."""
        kept = []
        for wish in self.given.kept:
            if wish.casefold() == ALL_COLUMNS and wish not in names:
                # A spreadsheet may add any number of columns that have no name and no content.
                found = [name for name in names if name or names.count("") == 1]
            else:
                found = _matching(wish, names, names)
            if not found:
                raise InputError(f"{source} has no column {wish!r}. Its columns: {_listed(names)}.")
            if len(set(found)) < len(found):
                raise InputError(f"{source} has two columns of one name. Rename one.")
            kept += found
        return list(dict.fromkeys(kept))

    def no_column(self, role: str, names: Sequence[str], source: str, hint: str = "") -> InputError:
        keys = set(map(name_key, names))
        given = _each(self.given.in_use.get(role, ()))
        absent = next((name for name in given if name_key(name) not in keys), None)
        problem = f"no column {absent!r}" if absent else f"no {role} column"
        return InputError(
            f"{source} has {problem}. Its columns: {_listed(names)}. "
            f"Name one with --{role}-column.{hint}"
        )

    def _candidates(self, names: Sequence[str]) -> dict[str, list[Any]]:
        given = self.remembered.ignored | self.given.by_role
        # Context comes one way or the other.
        for role, other in (("context", "parent"), ("parent", "context")):
            if given.get(role, NO_COLUMN) != NO_COLUMN:
                given.setdefault(other, NO_COLUMN)
        stated = given | self.remembered.by_role | given
        free = [(name, name_key(name)) for name in _with_submission(names) if name]
        candidates: dict[str, list[Any]] = {}

        def having(keys: set[str]) -> list[str]:
            return [name for name, key in free if key in keys]

        def matching(wish: str) -> list[str]:
            return _matching(wish, [name for name, _ in free], names)

        def assign(role: str, found: list[Any]) -> None:
            if found and role not in candidates:
                candidates[role] = found
                taken = [name for each in found for name in _each(each)]
                free[:] = [(name, key) for name, key in free if name not in taken]

        for role, wish in stated.items():
            if isinstance(wish, tuple) and all(several := list(map(matching, wish))):
                assign(role, [tuple(found[0] for found in several)])
            elif isinstance(wish, str) and wish != NO_COLUMN:
                assign(role, matching(wish))
        for role in (role for role in ROLES if role not in given):
            for keys in _USUAL_KEYS[role]:
                assign(role, having(keys))
        if list(names) == ["1"] and "text" not in given:
            assign("text", having({"1"}))
        if "context" in candidates and "parent" in candidates:
            by_id = name_key(candidates["context"][0]) in TEXT_OR_ID_KEYS - {"parent"}
            del candidates["context" if by_id or "parent" in self.remembered.in_use else "parent"]
        return candidates


def one_or_several(names: Sequence[str]) -> str | tuple[str, ...] | None:
    """As `Columns.with_roles` takes a flag that may be repeated."""
    if len({name_key(name) for name in names}) < len(names):
        raise InputError("--label-column names one column twice.")
    return tuple(names) if len(names) > 1 else next(iter(names), None)


def _matching(wish: str, free: Sequence[str], names: Sequence[str]) -> list[str]:
    """The `free` names that `wish` spells, or else itself as a path into one of `names`."""
    found = [name for name in free if name_key(name) == name_key(wish)]
    is_path = "." in wish and wish.partition(".")[0] in (name.partition(".")[0] for name in names)
    return [name for name in found if name == wish] or found or [wish] * is_path


def _each(names: str | tuple[str, ...]) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else names


def _with_submission(names: Sequence[str]) -> Sequence[str]:
    return [*names, SUBMISSION] if {"title", "selftext"} <= set(map(name_key, names)) else names


def _listed(names: Sequence[str]) -> str:
    shown = [repr(name[:60]) for name in names if name]
    return ", ".join(shown[:_SHOWN_NAMES] + ["..."] * (len(shown) > _SHOWN_NAMES)) or "none"
