"""FLINT's working precision, which is one value for the whole process, the host program included."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from flint import ctx

_IN_USE = threading.RLock()


@contextmanager
def working_precision(bits: int) -> Iterator[None]:
    """Threads take turns. Otherwise one would take another's precision for the host's, and restore that."""
    with _IN_USE, ctx.workprec(bits):
        yield
