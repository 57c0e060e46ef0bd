"""Standard error: messages and progress, fitted to a terminal and a line each in a log."""

import os
import re
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from ratreal.text import WIDTH

_QUIET_SECONDS = 1.5
_ERASE_LINE = "\r\x1b[K"
# What a user may want to copy: JSON, and quoted commands or names.
_UNBROKEN = r"""\{.*?\}+|"[^"]{1,70}"|(?<!\w)'[^']{1,70}'"""


def complain(message: str, typed: Sequence[str] = ()) -> None:
    """`typed` holds the words of the command line, so that a path with spaces stays whole."""
    text = f"ratreal: {message}"
    print(fitted(text, _width(), typed) if sys.stderr.isatty() else text, file=sys.stderr)


def fitted(text: str, width: int, typed: Sequence[str] = ()) -> str:
    """Indented lines are laid out already, and stay as they are."""
    whole = "".join(f"{re.escape(word)}|" for word in typed if " " in word and len(word) < 1000)
    words, lines = re.compile(rf"(?:{whole}{_UNBROKEN}|[^ ])+"), []
    for line in text.split("\n"):
        first, *others = [line] if line.startswith(" ") or not line else words.findall(line)
        lines.append(first)
        for word in others:
            if len(lines[-1]) + 1 + len(word) <= width:
                lines[-1] += f" {word}"
            else:
                lines.append(f"  {word}")
    return "\n".join(lines)


def _width() -> int:
    try:
        return os.get_terminal_size(sys.stderr.fileno()).columns or WIDTH
    except OSError:
        return WIDTH


@contextmanager
def progress_line() -> Iterator[Callable[[str], None]]:
    """One line that is redrawn on a terminal, and a line every few seconds in a log."""
    is_terminal = sys.stderr.isatty()
    started = time.monotonic()
    due = started + _QUIET_SECONDS

    def show(status: str) -> None:
        nonlocal due
        if (now := time.monotonic()) >= due:
            due = now + (0.2 if is_terminal else 5)
            line = f"[{now - started:.0f} s] {status}"
            # A line that wraps could not be erased.
            line = _ERASE_LINE + line[: _width() - 1] if is_terminal else line + "\n"
            print(line, end="", file=sys.stderr, flush=True)

    try:
        yield show
    finally:
        if is_terminal and due > started + _QUIET_SECONDS:
            print(_ERASE_LINE, end="", file=sys.stderr, flush=True)
