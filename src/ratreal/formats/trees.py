"""Weights in nested dictionaries, as JSON and PyTorch files hold them. Their keys are joined by dots."""

from argparse import Namespace
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

from ratreal.errors import RatrealError
from ratreal.formats.files import unique_keys
from ratreal.limits import MAX_AXES, MAX_KEYS, MAX_NESTING
from ratreal.models.exact import Shape

# The shape of each key, and a function that reads one.
Contents = tuple[dict[str, Shape], Callable[[str], Any]]


def nested(outline: Any, load: Callable[[], Any], wanted: str) -> Contents:
    """`outline` has the keys and shapes of the tree that `load` gives, which waits until a key is read."""
    if not isinstance(outline, Mapping):
        raise RatrealError(f"it holds a {type(outline).__name__:.60}, which has no keys. Save {wanted}.")
    leaves = cache(lambda: _leaves(load()))
    return {key: _shape_of(value) for key, value in _leaves(outline).items()}, lambda key: leaves()[key]


def _leaves(tree: Mapping[Any, Any]) -> dict[str, Any]:
    pairs, count = [], 0
    pending: list[tuple[str, Any, int]] = [("", tree, 0)]
    while pending:
        key, value, depth = pending.pop()
        value = vars(value) if isinstance(value, Namespace) else value
        if isinstance(value, Mapping):
            count += len(value)
            if count > MAX_KEYS or (value and depth == MAX_NESTING):
                raise RatrealError(f"it is past the limits of {MAX_KEYS:,} keys and {MAX_NESTING} levels. Save less.")
            prefix = f"{key}." if depth else ""
            pending += [(f"{prefix}{name}", item, depth + 1) for name, item in reversed(list(value.items()))]
        elif value is not None:
            pairs.append((key, value))
    return unique_keys(pairs)


def _shape_of(value: Any) -> Shape:
    shape: list[int] = []
    while isinstance(value, list | tuple) and len(shape) <= MAX_AXES:
        shape.append(len(value))
        value = value[0] if value else None
    return (*shape, *getattr(value, "shape", ()))
