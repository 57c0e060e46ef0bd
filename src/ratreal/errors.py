"""The one exception that input can cause."""

import errno
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

_SIGNS_OF_NO_MEMORY = ("allocate memory", "failed to map segment", "bad_alloc", "can't start new thread")
_WARNING_FILTERS = threading.RLock()


class RatrealError(Exception):
    """A model, file or option cannot be used. The message gives the place, the cause and a remedy."""


class PastLimit(RatrealError):
    """Input is past a stated limit."""


class TooLarge(RatrealError):
    """A computation would pass a budget or a limit. A caller that has another way catches this."""


def is_past_limit(error: BaseException | None) -> bool:
    """Whether `error` is a `PastLimit`, or one that has been given a place since."""
    return isinstance(error, PastLimit) or (isinstance(error, RatrealError) and is_past_limit(error.__context__))


@contextmanager
def limits_only() -> Iterator[None]:
    """For a quick look at input. Any fault but a limit is left for the full reading to explain."""
    try:
        yield
    except RatrealError as error:
        if is_past_limit(error):
            raise


def is_out_of_memory(error: BaseException) -> bool:
    """PyTorch, memory maps, threads and the loader of shared libraries each report it in their own way."""
    if not isinstance(error, OSError | ImportError | RuntimeError | SystemError):
        return isinstance(error, MemoryError)
    is_reworded = error.__context__ is not None and is_out_of_memory(error.__context__)
    return is_reworded or any(sign in str(error) for sign in _SIGNS_OF_NO_MEMORY)


def is_out_of_room(error: BaseException) -> bool:
    """A full disk, a quota, or a limit on the size of files."""
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


@contextmanager
def without_warnings(message: str = "") -> Iterator[None]:
    """Those of libraries. The filters are global, so threads take turns, or one would restore another's."""
    with _WARNING_FILTERS, warnings.catch_warnings():
        warnings.filterwarnings("ignore", message)
        yield


@contextmanager
def located(place: object) -> Iterator[None]:
    """Put `place` (a file, a key) in front of any error raised inside."""
    try:
        yield
    except RatrealError as error:
        raise RatrealError(f"{place}: {error}") from None
