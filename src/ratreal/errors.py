"""The one exception that input can cause."""

from collections.abc import Iterator
from contextlib import contextmanager


class RatrealError(Exception):
    """A model, file or option cannot be used. The message gives the place, the cause and a remedy."""


class TooLarge(RatrealError):
    """A computation would pass a budget or a limit. A caller that has another way catches this."""


@contextmanager
def located(place: object) -> Iterator[None]:
    """Put `place` (a file, a key) in front of any error raised inside."""
    try:
        yield
    except RatrealError as error:
        raise RatrealError(f"{place}: {error}") from None
