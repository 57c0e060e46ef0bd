"""Standard output and error that never raise, so that a command always reaches its own exit status."""

import errno
import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from typing import Any, TextIO


class Outlet:
    """A text stream that keeps its first `failure`, and discards what comes after."""

    def __init__(self, stream: TextIO | None) -> None:
        self.failure: OSError | None = None
        self._stream: Any = stream
        if isinstance(stream, io.TextIOWrapper):
            if isinstance(stream.buffer, io.FileIO):
                # Under python -u, the rest of a write that the disk took only in part would be dropped unnoticed.
                self._stream = open(stream.fileno(), "w", encoding=stream.encoding, closefd=False)  # noqa: SIM115
            self._stream.reconfigure(errors="backslashreplace")

    def write(self, text: str) -> int:
        if self.failure is None:
            try:
                if self._stream is None:
                    raise OSError(errno.EBADF, "it is closed")
                self._stream.write(text)
                self._stream.flush()
            except OSError as error:
                self.failure = error
                # Python flushes once more as it exits, and would make a failure there the status.
                with suppress(OSError, AttributeError):
                    _to_nowhere(self._stream.fileno())
        return len(text)

    def flush(self) -> None:
        """Every write is flushed."""

    def isatty(self) -> bool:
        return self._stream is not None and bool(self._stream.isatty())

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


@contextmanager
def outlets() -> Iterator[Outlet]:
    """Stand in for both streams, and give the one for standard output."""
    for descriptor, stream in enumerate((sys.stdout, sys.stderr), 1):
        if stream is None:  # or else the next file to be opened would get its number, and its messages
            _to_nowhere(descriptor)
    with redirect_stdout(Outlet(sys.stdout)) as output, redirect_stderr(Outlet(sys.stderr)):
        yield output


def _to_nowhere(descriptor: int) -> None:
    if (nowhere := os.open(os.devnull, os.O_WRONLY)) != descriptor:
        os.dup2(nowhere, descriptor)
        os.close(nowhere)
    os.set_inheritable(descriptor, True)
