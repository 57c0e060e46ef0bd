"""FLINT's working precision, which is one value for the whole process, the host program included.

Threads take turns at it, in the order in which they asked. Otherwise one would take another's precision for the host's,
and restore that.
"""

import threading
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager


class _Turns:
    """The first thread in the queue has the precision. `bits` is what it set, and `_hosts` what it found."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._queue: deque[int] = deque()
        self._own = threading.local()
        self._hosts = 0

    @property
    def bits(self) -> int | None:
        return getattr(self._own, "bits", None)

    def switch(self, bits: int | None) -> None:
        """None ends this thread's turn. A number begins one, or goes on with it at another precision."""
        from flint import ctx

        if self.bits is None and bits is not None:
            self._wait()
        # Any other value than our own was set by the host, perhaps meanwhile from another thread.
        if self.bits is not None or bits is not None:
            self._hosts = self._hosts if ctx.prec == self.bits else ctx.prec
            ctx.prec = self._hosts if bits is None else bits
        self._own.bits = bits
        if bits is None:
            self._leave()

    def _wait(self) -> None:
        with self._changed:
            if threading.get_ident() not in self._queue:
                self._queue.append(threading.get_ident())
            self._changed.wait_for(lambda: self._queue[0] == threading.get_ident())

    def _leave(self) -> None:
        """Also after an interrupted wait."""
        with self._changed:
            if threading.get_ident() in self._queue:
                self._queue.remove(threading.get_ident())
                self._changed.notify_all()


_TURNS = _Turns()


@contextmanager
def working_precision(bits: int) -> Iterator[None]:
    before = _TURNS.bits
    try:
        _TURNS.switch(bits)
        yield
    finally:
        _TURNS.switch(before)


@contextmanager
def hosts_precision() -> Iterator[None]:
    """For the host's own code, such as a callback. Waiting threads get their turn meanwhile."""
    if (before := _TURNS.bits) is None:
        yield
        return
    try:
        _TURNS.switch(None)
        yield
    finally:
        _TURNS.switch(before)
