"""What a key of a weight file stands for, whatever the format."""

from collections.abc import Callable
from typing import Any, Literal

from ratreal.errors import RatrealError
from ratreal.exact.arrays import Shape

# "parts" is a struct, or a list that is not one array. "nothing" is JSON's null or Python's None.
Holding = Literal["numbers", "parts", "nothing", "other"]


class Entry:
    """A value whose shape is known before it is read."""

    def __init__(self, shape: Shape, read: Callable[[], Any], holds: Holding = "numbers") -> None:
        self.shape, self._read, self._holds = shape, read, holds

    def read(self) -> Any:
        return self._read()

    def holds(self) -> Holding:
        return self._holds

    def check(self) -> None:
        """Refuse what is past a limit, where that costs less than to read it."""

    @property
    def part_count(self) -> int:
        return self.shape[0] if self.shape else 0

    def parts(self) -> dict[str, "Entry"]:
        """The items or fields, by what follows the dot in their keys."""
        return {}


def unreadable(reason: str) -> Entry:
    """One that does no harm until it is named."""

    def refuse() -> Any:
        raise RatrealError(reason)

    return Entry((), refuse, "other")
