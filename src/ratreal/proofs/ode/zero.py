"""Proving that an expression is zero, or is not. Only a witness is ever expanded, and only while it stays small.

Lemma. Replace each function by its rational stand-in. If the numerator then expands to the zero polynomial, the
expression is 0 wherever it is defined, since the true values are among those of the stand-ins.
"""

import random
from collections.abc import Collection
from contextlib import suppress
from typing import Any

from flint import fmpz_mpoly_ctx

from ratreal.expressions.enclosures import enclose, excludes_zero, raised
from ratreal.expressions.expression import Expression, evaluate, steps, symbols_in
from ratreal.proofs.ode.heights import sizes
from ratreal.proofs.ode.kinks import find_borders
from ratreal.proofs.ode.placement import outside, true_points
from ratreal.proofs.ode.program import Program
from ratreal.proofs.ode.stand_ins import SCREENING_PRIME, stand_ins
from ratreal.proofs.ode.trials import ModularStart, Singular
from ratreal.watch import Tick

# A value other than 0 here spares the expansion. Nothing is concluded from a 0.
_SCREEN = ModularStart("screen", False, SCREENING_PRIME)
_MOST_WORK = 2_000_000
_LARGEST_SIZE = 100_000

Quotient = tuple[Any, Any]


class _TooLarge(Exception):
    pass


def is_proved_zero(expression: Expression, tick: Tick = lambda: None) -> bool:
    """True only if it is zero wherever it is defined."""
    if expression.rational is not None:
        return expression.rational == 0
    tick()
    (rational,) = stand_ins([expression]).rational
    try:
        if evaluate([rational], _SCREEN.rule)[0] != 0:
            return False
        size = sizes(steps([rational]))[rational]
        return sum(size) < _LARGEST_SIZE and bool(_Numerator(rational, tick).numerator.is_zero())
    except (_TooLarge, Singular, ZeroDivisionError):
        return False


def is_proved_nonzero(expression: Expression, positive: Collection[str] = ()) -> bool:
    """True only if it is zero on no open set in which the names in `positive` are so."""
    factors = {expression}
    for factor in filter(factors.__contains__, reversed(steps([expression]))):
        if factor.operation in ("*", "/", "^", "sqrt"):
            factors.update(factor.operands)
        elif factor.operation == "-" and factor.operands[0].rational == 0:
            factors.add(factor.operands[1])
        elif not (factor.operation in ("exp", "pi", "symbol") or factor.rational or _has_a_value(factor, positive)):
            return False
    return True


def _has_a_value(expression: Expression, positive: Collection[str]) -> bool:
    """One other than 0 is enough: independent stand-ins satisfy no relation, and otherwise see `kinks`."""
    found = stand_ins([expression])
    if found.are_independent:
        with suppress(Singular, ZeroDivisionError):
            return bool(evaluate(found.rational, _SCREEN.rule)[0] != 0)
    elif not find_borders([expression], positive).kinks:
        program = Program((), tuple(symbols_in([expression])), (), (), (expression,), {})
        for point in true_points(program, positive, random.Random(0), lambda: None):
            with point.arithmetic():
                if point.is_regular(program) and not outside(program, point, positive):
                    return excludes_zero(enclose([expression], {n: point.draw(n) for n in program.parameters})[0])
    return False


class _Numerator:
    def __init__(self, root: Expression, tick: Tick) -> None:
        names = symbols_in([root])
        self._ring = fmpz_mpoly_ctx.get(("v", len(names) + 1), "lex")
        self._variables = dict(zip(names, self._ring.gens(), strict=False))
        self._work, self._tick = 0, tick
        self.numerator = evaluate([root], self._rule)[0][0]

    def _rule(self, step: Expression, operands: list[Quotient]) -> Quotient:
        if step.operation == "symbol":
            return self._variables[step.detail], self._ring.constant(1)
        if step.operation == "number":
            return self._ring.constant(step.detail.numerator), self._ring.constant(step.detail.denominator)
        if step.operation == "^":
            top, bottom = (raised(part, step.detail, self._product) for part in operands[0])
            return top, bottom
        (a, b), (c, d) = operands
        if step.operation in "*/":
            c, d = (c, d) if step.operation == "*" else (d, c)
            return self._product(a, c), self._product(b, d)
        common = b.gcd(d)
        left, right = self._product(a, d / common), self._product(c, b / common)
        return left + right if step.operation == "+" else left - right, self._product(b, d / common)

    def _product(self, left: Any, right: Any) -> Any:
        self._tick()
        self._work += len(left) * len(right)
        if self._work > _MOST_WORK:
            raise _TooLarge
        return left * right
