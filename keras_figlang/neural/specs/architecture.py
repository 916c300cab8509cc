"""What an architecture is. `models/architectures.py` has the built-in ones."""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any, Literal, TypeVar, get_args

from keras_figlang.data.targets import Target
from keras_figlang.errors import InputError
from keras_figlang.neural.specs.registry import Registry

View = Literal["response", "context", "conversation"]
_CONVERSATION: tuple[View, ...] = ("conversation",)
# From a `Graph` to logits [rows, outputs].
Build = TypeVar("Build", bound=Callable[[Any], Any])


@dataclass(frozen=True)
class Architecture:
    """`register_architecture` explains the fields."""

    name: str
    build: Callable[[Any], Any]
    views: tuple[View, ...]
    layers: int
    pools_only: bool
    ignores: Collection[str]
    refuses: Callable[[Target], str | None]

    @property
    def needs_context(self) -> bool:
        return len(self.views) > 1 or "context" in self.views


ARCHITECTURES: Registry[Architecture] = Registry("architecture")


def register_architecture(
    name: str,
    *,
    views: Collection[View] = _CONVERSATION,
    layers: int = 1,
    pools_only: bool = False,
    ignores: Collection[str] = (),
    refuses: Callable[[Target], str | None] = lambda target: None,
) -> Callable[[Build], Build]:
    """Make a function from a `Graph` to logits the architecture `name`.

    Args:
        name: What `arch` is set to, and what a run stores. In lower case.
        views: The texts that it encodes.
        layers: How many of the encoder's last layers it reads.
        pools_only: A promise that it reads the last layer through `Graph.pool` alone, which
            saves that layer's work on the other tokens.
        ignores: The settings that mean nothing to it, such as `lstm_units`. They are refused.
        refuses: Given a target that it cannot learn, returns why, such as "needs two classes."

    Returns:
        A decorator, which leaves the function as it is.

    Example:
        @register_architecture("first-token")
        def first_token(graph):
            (states,), roles = graph.encode("conversation")
            return graph.head(states[:, 0])
    """
    if not re.fullmatch("[a-z0-9][a-z0-9_-]*", name):
        raise InputError(f"Name an architecture in lower-case letters, digits, - and _: {name!r}.")
    if not views or not set(views) <= set(get_args(View)) or layers < 1:
        raise InputError(
            f"{name} needs layers of 1 or more, and a list of views from {get_args(View)}."
        )

    def register(build: Build) -> Build:
        read = tuple(sorted(set(views)))
        architecture = Architecture(name, build, read, layers, pools_only, ignores, refuses)
        ARCHITECTURES.add(name, architecture, build.__module__)
        return build

    return register
