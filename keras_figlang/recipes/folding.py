"""What `--folds` does to a recipe's settings."""

from typing import Any

from keras_figlang.runs.interfaces import Fields


def with_folds(settings: Fields, folds: int) -> Fields:
    """`--folds` sets every k-fold of a recipe, or adds one. One fold takes them away."""
    changed, found = _set_folds(settings, folds)
    if found or folds == 1:
        return changed
    # Inside a threshold, which is then chosen on the out-of-fold predictions.
    if settings.get("kind") == "threshold" and isinstance(settings.get("recipe"), dict):
        return settings | {"recipe": with_folds(settings["recipe"], folds)}
    return {"kind": "k-fold", "folds": folds, "recipe": settings}


def _set_folds(value: Any, folds: int) -> tuple[Any, bool]:
    if isinstance(value, list):
        items = [_set_folds(item, folds) for item in value]
        return [item for item, _ in items], any(found for _, found in items)
    if not isinstance(value, dict):
        return value, False
    values, found = _set_folds(list(value.values()), folds)
    settings = dict(zip(value, values, strict=True))
    if settings.get("kind") != "k-fold" or "recipe" not in settings:
        return settings, found
    return settings["recipe"] if folds == 1 else settings | {"folds": folds}, True
