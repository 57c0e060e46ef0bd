"""How large the steps of a program would be if they were expanded."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ratreal.expressions.expression import Expression, is_atom


class Size(NamedTuple):
    """For an integer numerator and denominator, bounds on both the degree and log2 of the 1-norm."""

    top: float
    bottom: float

    def plus(self, other: Size) -> Size:
        return Size(max(self.top + other.bottom, other.top + self.bottom) + 1, self.bottom + other.bottom)

    def times(self, other: Size) -> Size:
        return Size(self.top + other.top, self.bottom + other.bottom)

    def over(self, other: Size) -> Size:
        return Size(self.top + other.bottom, self.bottom + other.top)


def sizes(program: Sequence[Expression]) -> dict[Expression, Size]:
    """Of each step as if it were expanded, with the functions as variables."""
    found: dict[Expression, Size] = {}
    for step in program:
        operands = [found[operand] for operand in step.operands]
        if step.operation == "number":
            found[step] = Size(float(step.detail.numerator.bit_length()), float(step.detail.denominator.bit_length()))
        elif step.operation == "symbol" or is_atom(step):
            found[step] = Size(1.0, 0.0)
        elif step.operation == "^":
            found[step] = Size(operands[0].top * step.detail, operands[0].bottom * step.detail)
        else:
            found[step] = {"*": Size.times, "/": Size.over}.get(step.operation, Size.plus)(*operands)
    return found
