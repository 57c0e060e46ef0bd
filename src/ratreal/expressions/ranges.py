"""Proved ranges of expressions over unbounded intervals, which balls cannot hold."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from flint import arb

from ratreal.expressions.enclosures import enclose
from ratreal.expressions.expression import Expression, call, evaluate


class End(NamedTuple):
    """An exact or infinite bound. If `is_strict`, it is never attained."""

    value: arb
    is_strict: bool


class Range(NamedTuple):
    low: End
    high: End

    @property
    def is_positive(self) -> bool:
        return bool(self.low.value > 0 or (self.low.value.is_zero() and self.low.is_strict))

    @property
    def is_nonzero(self) -> bool:
        return self.is_positive or self.negated.is_positive

    @property
    def is_away_from_zero(self) -> bool:
        return bool(self.low.value > 0 or self.high.value < 0)

    @property
    def is_bounded(self) -> bool:
        return self.low.value.is_finite() and self.high.value.is_finite()

    @property
    def negated(self) -> "Range":
        return Range(End(-self.high.value, self.high.is_strict), End(-self.low.value, self.low.is_strict))


LINE = Range(End(arb.neg_inf(), True), End(arb.pos_inf(), True))
POSITIVE = Range(End(arb(0), True), LINE.high)


class MayBeSingular(Exception):
    """`step` may divide by zero, or take the logarithm or root of a number that is not positive."""

    def __init__(self, step: Expression) -> None:
        self.step = step


def between(low: End, high: End) -> Range:
    """The range with these ends, each a ball, rounded outwards."""
    return Range(
        End(low.value.lower(), low.is_strict) if low.value.is_finite() else LINE.low,
        End(high.value.upper(), high.is_strict) if high.value.is_finite() else LINE.high,
    )


def ranges(
    roots: Sequence[Expression], symbols: Mapping[str, Range], known: Mapping[Expression, Range] | None = None
) -> list[Range]:
    """Bounds on the roots while each symbol stays in its range. If this returns, they are analytic there."""

    def rule(step: Expression, operands: list[Range]) -> Range:
        if step.operation == "symbol":
            return symbols[step.detail]
        found = range_of(step, operands)
        return found if found.is_nonzero or not operands else (known or {}).get(step, found)

    return evaluate(roots, rule)


def range_of(step: Expression, operands: Sequence[Range]) -> Range:
    """Of a step that is no symbol."""
    if not operands:
        point = End(enclose([step])[0], False)
        return between(point, point)
    return _arithmetic(step, *operands) if len(operands) == 2 else _function(step, operands[0])


def _arithmetic(step: Expression, left: Range, right: Range) -> Range:
    if step.operation == "*":
        return _power(left, 2) if step.operands[0] is step.operands[1] else _product(left, right)
    if step.operation == "/":
        if not right.is_nonzero:
            raise MayBeSingular(step)
        return _product(left, _reciprocal(right))
    if step.operation == "+" and any(_is_hypotenuse(*pair) for pair in (step.operands, step.operands[::-1])):
        return POSITIVE
    ends = zip(left, right if step.operation == "+" else right.negated, strict=True)
    return between(*(End(one.value + other.value, one.is_strict or other.is_strict) for one, other in ends))


def _is_hypotenuse(side: Expression, root: Expression) -> bool:
    """a + sqrt(1 + a²), the argument of asinh's logarithm, is positive."""
    return root.operation == "sqrt" and root in (call("sqrt", 1 + side**2), call("sqrt", side**2 + 1))


def _product(left: Range, right: Range) -> Range:
    corners = [_corner(one, other) for one in left for other in right]
    low = min((End(_below(end.value), end.is_strict) for end in corners), key=_leftmost)
    high = min((End(_below(-end.value), end.is_strict) for end in corners), key=_leftmost)
    return Range(low, End(-high.value, high.is_strict))


def _corner(one: End, other: End) -> End:
    zeros = [end for end in (one, other) if end.value.is_zero()]
    if zeros:
        return End(arb(0), all(end.is_strict for end in zeros))
    if not (one.value.is_finite() and other.value.is_finite()):
        return LINE.high if (one.value > 0) == (other.value > 0) else LINE.low
    return End(one.value * other.value, one.is_strict or other.is_strict)


def _below(value: arb) -> arb:
    return value.lower() if value.is_finite() else value


def _leftmost(end: End) -> tuple[arb, bool]:
    return end.value, end.is_strict


def _reciprocal(divisor: Range) -> Range:
    if not divisor.is_positive:
        return _reciprocal(divisor.negated).negated
    low, high = divisor
    return between(End(1 / high.value, high.is_strict), End(1 / low.value, low.is_strict))


def _power(base: Range, exponent: int) -> Range:
    if exponent % 2 == 0 and base.high.value <= 0:
        base = base.negated
    elif exponent % 2 == 0 and base.low.value < 0:
        largest = End(max(-base.low.value, base.high.value), base.low.is_strict and base.high.is_strict)
        base = Range(End(arb(0), False), largest)
    return between(*(End(end.value**exponent, end.is_strict) for end in base))


def _function(step: Expression, argument: Range) -> Range:
    name = step.operation
    if name == "^":
        return _power(argument, step.detail)
    if name in ("sin", "cos"):
        value = getattr(argument.low.value.union(argument.high.value), name)() if argument.is_bounded else arb(0, 1)
        return between(End(max(value.lower(), arb(-1)), False), End(min(value.upper(), arb(1)), False))
    if name == "xi" or (name in ("log", "sqrt") and not argument.is_positive):
        raise MayBeSingular(step)
    # The others increase strictly.
    limits: dict[str, tuple[int | arb, int | arb]] = {
        "tanh": (-1, 1),
        "erf": (-1, 1),
        "atan": (-arb.pi() / 2, arb.pi() / 2),
        "exp": (0, LINE.high.value),
    }
    ends = zip(argument, limits.get(name, (LINE.low.value, LINE.high.value)), strict=True)
    return between(
        *(
            End(getattr(end.value, name)() if end.value.is_finite() else arb(limit), end.is_strict)
            for end, limit in ends
        )
    )
