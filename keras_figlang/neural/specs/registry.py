"""Extensions by name. A run stores the name alone, and never says what to import."""

from typing import Generic, TypeVar

from keras_figlang.errors import InputError

T = TypeVar("T")


class Registry(dict[str, T], Generic[T]):
    def __init__(self, noun: str) -> None:
        super().__init__()
        self._noun = noun
        self._modules: dict[str, str] = {}

    def add(self, name: str, item: T, module: str) -> None:
        """A module may define a name again, as a notebook does, but may not take another's."""
        if self._modules.setdefault(name, module) != module:
            raise InputError(
                f"{self._modules[name]} has registered the {self._noun} {name!r}. "
                "Choose another name."
            )
        self[name] = item

    def named(self, name: str) -> T:
        if name not in self:
            raise InputError(f"The {self._noun} cannot be {name!r}. Expected: {self.choices}.")
        return self[name]

    @property
    def choices(self) -> str:
        return f"{', '.join(self)}, or for another, first import the module that registers it"
