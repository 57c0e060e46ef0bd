"""The syntax tree of model text. Nodes that read the same are equal, wherever they stand."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property, lru_cache

from ratreal.errors import RatrealError
from ratreal.exact.scalars import parse_number
from ratreal.limits import MAX_NESTING

QUOTES = "\"'“”„‘’«»"
TOO_DEEP = f"the nesting is past the limit of {MAX_NESTING} operations, one inside another. Name some of the parts."
# Unicode counts these primes as letters, so they end up inside a name.
LETTER_PRIMES = ("ʹ", "ʼ", "ˊ")


def with_plain_breaks(text: str) -> str:
    """Word processors have line breaks of their own, which must end a comment too. Every offset stays."""
    return re.sub(r"[\r\v\x85\u2028\u2029](?<!\r(?=\n))", "\n", text)


class TextError(RatrealError):
    """A fault at `offset` characters into model text. `pointed` adds the line and a caret."""

    def __init__(self, offset: int, message: str) -> None:
        super().__init__(message)
        self.offset = offset

    def pointed(self, text: str) -> RatrealError:
        text = with_plain_breaks(text)
        start = text.rfind("\n", 0, self.offset) + 1
        line, column = text[start:].partition("\n")[0].replace("\t", " "), self.offset - start
        first = max(0, column - 50)
        shown = "".join(char if char.isprintable() else " " for char in line[first : first + 75]).rstrip()
        number = text.count("\n", 0, start) + 1
        return RatrealError(f"line {number}: {self}\n    {shown}\n    {' ' * (column - first)}^")


@contextmanager
def pointing_at(offset: int) -> Iterator[None]:
    try:
        yield
    except TextError:
        raise
    except RatrealError as error:
        raise TextError(offset, str(error)) from None


@dataclass(frozen=True)
class Node:
    offset: int = field(compare=False)
    parts: tuple[Node, ...]
    depth: int = field(init=False, compare=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "depth", 1 + max([part.depth for part in self.parts]) if self.parts else 1)
        if self.depth > MAX_NESTING:
            raise TextError(self.offset, TOO_DEEP)

    def walk(self) -> Iterator[Node]:
        pending = [self]
        while pending:
            yield (node := pending.pop())
            pending.extend(reversed(node.parts))


@dataclass(frozen=True)
class Number(Node):
    value: Fraction


@dataclass(frozen=True)
class Name(Node):
    text: str


@dataclass(frozen=True)
class Quoted(Node):
    text: str


@dataclass(frozen=True)
class Chain(Node):
    """Operands joined from left to right: all by + and -, or all by *, / and @."""

    operators: tuple[str, ...]
    operator_offsets: tuple[int, ...] = field(compare=False)


@dataclass(frozen=True)
class Call(Node):
    function: str


@dataclass(frozen=True)
class Slice(Node):
    """`parts` holds those of start, stop and step that `given` marks."""

    given: tuple[bool, ...]


class Negation(Node):
    pass


class Power(Node):
    pass


class Transpose(Node):
    pass


class Derivative(Node):
    pass


class Subscript(Node):
    """The array, then an index or slice for each axis."""


class ArrayLiteral(Node):
    pass


@dataclass(frozen=True, eq=False)
class Row(ArrayLiteral):
    """A list of plain numbers. They have no nodes, and those that are still text are read when first needed."""

    entries: Sequence[str | Fraction]

    def __post_init__(self) -> None:
        object.__setattr__(self, "depth", 2)

    @cached_property
    def values(self) -> list[Fraction]:
        return list(map(_value, self.entries))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Row) and (self.entries == other.entries or self.values == other.values)

    def __hash__(self) -> int:
        return hash((len(self.entries), *map(_value, self.entries[:: 1 + len(self.entries) // 4])))


@lru_cache(maxsize=4_096)
def _value(entry: str | Fraction) -> Fraction:
    return parse_number(entry) if isinstance(entry, str) else entry


class SetLiteral(Node):
    pass


class Equation(Node):
    """The left side and the right side, then the two sides of each condition after `when`."""


class Increment(Equation):
    """x += a, whose right side is x + a."""


@dataclass(frozen=True)
class Condition(Node):
    """Operands with a comparison between each two, or all joined by one of "and" and "or", or one after "not"."""

    operators: tuple[str, ...]


@dataclass(frozen=True)
class Header(Node):
    """It opens a block: "experiment", "equilibrate", "at" with its times, or "when" with its trigger."""

    keyword: str
    title: str = ""


class Membership(Node):
    """A name and the values that it takes."""


@dataclass(frozen=True)
class Directive(Node):
    """A declaration such as `inputs:` with its items as parts, or `weights:` with its path as `argument`."""

    keyword: str
    argument: str = ""


def names_in(node: Node) -> set[str]:
    return {part.text for part in node.walk() if isinstance(part, Name)}


def as_written(text: str) -> str:
    """The statements that say what the model is, one a line, without comments."""
    text = with_plain_breaks(text)
    uncommented = re.sub(r'("[^"\n]*")|#.*|(;)', lambda match: match[1] or ("\n" if match[2] else ""), text)
    lines = (" ".join(line.split()).removesuffix(",") for line in uncommented.splitlines())
    return "\n".join(line for line in lines if line and not re.match(r"weights ?:", line))
