"""Frozen, checked settings that a user may write by hand."""

from collections.abc import Callable
from typing import Any, Self

from pydantic import BaseModel, ValidationError

from keras_figlang.errors import InputError


class SettingError(InputError):
    """Its message can be worded again for a flag, or for a place in a file."""

    def __init__(self, owner: str, setting: str | None, problem: str) -> None:
        super().__init__(owner, setting, problem)
        self.owner, self.setting, self.problem = owner, setting, problem

    def __str__(self) -> str:
        return self.about(lambda setting: f"{self.owner}: {setting!r}")

    def about(self, subject: Callable[[str], str]) -> str:
        return f"{subject(self.setting)} {self.problem}" if self.setting else self.problem


class SettingsModel(BaseModel, frozen=True, extra="forbid", allow_inf_nan=False):
    """A field that is declared with `Field(kw_only=False)` may be given without its name."""

    def __init__(self, /, *values: Any, **settings: Any) -> None:
        owner = type(self)
        names = [name for name, field in owner.model_fields.items() if field.kw_only is False]
        if len(values) > len(names) or settings.keys() & names[: len(values)]:
            raise TypeError(f"{owner.__name__} takes {names} by position, and the rest by name.")
        try:
            super().__init__(**dict(zip(names, values, strict=False)), **settings)
        except ValidationError as error:
            raise SettingError(owner.__name__, *_problem(error, owner)) from error

    def replace(self, **changes: Any) -> Self:
        """A copy with other settings, which are checked.

        Args:
            **changes: The new values, by the settings' names.

        Returns:
            An object of the same class.

        Example:
            >>> from keras_figlang import FineTune
            >>> FineTune(epochs=3).replace(arch="lstm").epochs
            3
        """
        given = {name: getattr(self, name) for name in self.model_fields_set}
        return type(self)(**given | changes)


def _problem(error: ValidationError, owner: type[BaseModel]) -> tuple[str | None, str]:
    problems = error.errors()
    first = problems[0]
    if not first["loc"]:
        return None, first["msg"].removeprefix("Value error, ") + "."
    name, kind = str(first["loc"][0]), owner.model_fields["kind"].default
    if first["type"] == "extra_forbidden":
        return name, f"does not apply to a recipe of the kind {kind}."
    if first["type"] == "missing":
        return name, f"is missing. A recipe of the kind {kind} needs it."
    wanted = ", or ".join(
        problem["msg"].removeprefix("Input should be ").removeprefix("Value error, ")
        for problem in problems
        if problem["loc"][:1] == (name,)
    )
    return name, f"cannot be {first['input']!r}. Expected: {wanted}."
