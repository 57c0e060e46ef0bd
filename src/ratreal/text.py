"""The words and line breaks that reports and messages share."""

import textwrap
from collections.abc import Iterable, Sequence
from fractions import Fraction

WIDTH = 80


def wrapped(text: str, indent: int = 0, *, hanging: int = 0, most: int | None = None) -> list[str]:
    """At `most` so many lines for the screen. Those after the first are indented by `hanging` more.

    >>> wrapped("far " * 50, 2, hanging=2, most=2)[1][-9:]
    'far far …'
    """
    first, later = " " * indent, " " * (indent + hanging)
    return textwrap.wrap(text, WIDTH, initial_indent=first, subsequent_indent=later, max_lines=most, placeholder=" …")


def aside(text: str) -> list[str]:
    """The line in brackets under a report's title."""
    return wrapped(f"({text})", 2, hanging=1)


def assumption_lines(assumes: Iterable[str], indent: int) -> list[str]:
    return [line for sentence in assumes for line in wrapped(f"Assumes: {sentence}", indent, hanging=2)]


def filled(*paragraphs: str) -> str:
    return "\n".join(line for paragraph in paragraphs for line in wrapped(paragraph))


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def listed(names: Sequence[str], most: int = 14, joint: str = "or") -> str:
    if len(names) > most:
        return f"{', '.join(names[:most])} {joint} {len(names) - most} more"
    return names[0] if len(names) == 1 else f"{', '.join(names[:-1])} {joint} {names[-1]}"


def bounds_text(least: int, most: int) -> str:
    return f"{least}" if least == most else f"{least} to {most}"


def spaced(name: str) -> str:
    """An attribute or a verdict as words."""
    return name.replace("_", " ")


def linear_text(terms: Iterable[tuple[str, Fraction | int]], times: str = " ") -> str:
    """A sum of names with coefficients.

    >>> linear_text([("S", 1), ("I", -2)], "*")
    'S - 2*I'
    """
    parts = [f"{'-' if w < 0 else '+'} {'' if abs(w) == 1 else f'{abs(w)}{times}'}{name}" for name, w in terms]
    return " ".join(parts).removeprefix("+ ")


def cause_of(error: Exception) -> str:
    """An error's first sentence, without the remedy that follows it, and without its full stop."""
    return str(error).partition(". ")[0].rstrip(".")
