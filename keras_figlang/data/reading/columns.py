"""Which of a file's columns hold what."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from pydantic import BaseModel

from keras_figlang.data.files.records import name_key
from keras_figlang.errors import InputError

# As a flag's value: the file has no such column, whatever its names suggest.
NO_COLUMN = "none"
# For each role, groups of names. An earlier group wins; two names of one group are ambiguous.
_USUAL_NAMES = {
    "text": [
        "response",
        "full_text",
        "text",
        "texto body comment comment_text comment_body content tweet tweet_text tuit "
        "post post_text message reply utterance sentence headline review comentario mensaje "
        "contenido respuesta",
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
    ],
    "parent": [
        "parent_id",
        "in_reply_to_status_id_str",
        "in_reply_to_status_id in_reply_to_tweet_id in_reply_to_id reply_to_id parent_comment_id",
    ],
    "id": ["id_str", "id", "comment_id", "tweet_id", "message_id", "post_id"],
    "split": ["split"],
}
ROLES = tuple(_USUAL_NAMES)
_USUAL_KEYS = {
    role: [set(map(name_key, group.split())) for group in groups]
    for role, groups in _USUAL_NAMES.items()
}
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

    @property
    def by_role(self) -> dict[str, str]:
        return self.model_dump(exclude_none=True)

    @property
    def in_use(self) -> dict[str, str]:
        return {role: name for role, name in self.by_role.items() if name != NO_COLUMN}

    @property
    def ignored(self) -> dict[str, str]:
        return {role: name for role, name in self.by_role.items() if name == NO_COLUMN}


@dataclass(frozen=True)
class ColumnChoice:
    """Columns are taken as `given`, or else as a run `remembered` them, or else by usual names."""

    given: Columns = field(default_factory=Columns)
    remembered: Columns = field(default_factory=Columns)

    def giving(self, **columns: str) -> "ColumnChoice":
        return ColumnChoice(self.given.model_copy(update=columns), self.remembered)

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
        return Columns(**{role: found[0] for role, found in candidates.items()})

    def used(self, names: Sequence[str]) -> list[str]:
        """The names that have a role, if the text is among them."""
        candidates = self._candidates(names)
        return [found[0] for found in candidates.values()] if "text" in candidates else []

    def require(
        self, roles: Sequence[str], names: Sequence[str], source: str, hint: str = ""
    ) -> None:
        """Refuse `names` if they lack one of the `roles`, or any column that was given."""
        candidates = self._candidates(names)
        given = self.given.in_use
        for role in (role for role in (*given, *roles) if role not in candidates):
            problem = f"no column {given[role]!r}" if role in given else f"no {role} column"
            raise InputError(
                f"{source} has {problem}. Its columns: {_listed(names)}. "
                f"Name one with --{role}-column.{hint}"
            )

    def _candidates(self, names: Sequence[str]) -> dict[str, list[str]]:
        given = self.remembered.ignored | self.given.by_role
        # Context comes one way or the other.
        for role, other in (("context", "parent"), ("parent", "context")):
            if given.get(role, NO_COLUMN) != NO_COLUMN:
                given.setdefault(other, NO_COLUMN)
        stated = (given | self.remembered.by_role | given).items()
        wishes = [(role, {name_key(name)}) for role, name in stated if name != NO_COLUMN]
        for role in (role for role in _USUAL_KEYS if role not in given):
            wishes += [(role, keys) for keys in _USUAL_KEYS[role]]

        free = [(name, name_key(name)) for name in names if name]
        candidates: dict[str, list[str]] = {}
        for role, keys in wishes:
            if role not in candidates and (found := [name for name, key in free if key in keys]):
                exact = [name for name in found if (role, name) in stated]
                candidates[role] = exact or found
                free = [(name, key) for name, key in free if name not in candidates[role]]
        if "context" in candidates and "parent" in candidates:
            del candidates["context" if "parent" in self.remembered.in_use else "parent"]
        return candidates


def _listed(names: Sequence[str]) -> str:
    shown = [repr(name[:60]) for name in names if name]
    return ", ".join(shown[:_SHOWN_NAMES] + ["..."] * (len(shown) > _SHOWN_NAMES)) or "none"
