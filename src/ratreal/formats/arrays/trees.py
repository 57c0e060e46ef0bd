"""Weights in nested dictionaries, as JSON and PyTorch files hold them. Their keys are joined by dots."""

from argparse import Namespace
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from ratreal.errors import PastLimit, RatrealError
from ratreal.formats.files import unique_keys
from ratreal.limits import MAX_AXES, MAX_KEYS, MAX_NESTING
from ratreal.models.exact import Shape


class Contents(NamedTuple):
    """The shape of each key of a weight file. `check` may refuse one at less cost than it takes to `read` it."""

    shapes: dict[str, Shape]
    read: Callable[[str], Any]
    check: Callable[[str], None] = lambda key: None


def leaves(tree: Any, wanted: str) -> dict[str, Any]:
    """`wanted` says what to save in place of a `tree` that is no dictionary."""
    if not isinstance(tree, Mapping):
        raise RatrealError(f"it holds a {type(tree).__name__:.60}, which has no keys. Save {wanted}.")
    pairs, count = [], 0
    pending: list[tuple[str, Any, int]] = [("", tree, 0)]
    while pending:
        key, value, depth = pending.pop()
        value = vars(value) if isinstance(value, Namespace) else value
        if isinstance(value, Mapping):
            check_keys(count := count + len(value), depth + bool(value))
            prefix = f"{key}." if depth else ""
            pending += [(f"{prefix}{name}", item, depth + 1) for name, item in reversed(list(value.items()))]
        elif value is not None:
            pairs.append((key, value))
    return unique_keys(pairs)


def check_keys(count: int, levels: int = 0) -> None:
    if count > MAX_KEYS or levels > MAX_NESTING:
        raise PastLimit(f"it is past the limits of {MAX_KEYS:,} keys and {MAX_NESTING} levels. Save less.")


def shapes_of(values: Mapping[str, Any]) -> dict[str, Shape]:
    return {key: _shape_of(value) for key, value in values.items()}


def _shape_of(value: Any) -> Shape:
    shape: list[int] = []
    while isinstance(value, list | tuple) and len(shape) <= MAX_AXES:
        shape.append(len(value))
        value = value[0] if value else None
    return (*shape, *(() if isinstance(value, type) else getattr(value, "shape", ())))
