"""The Taylor series of a rational program, one term at a time, over any field."""

from collections.abc import Callable, Mapping, Sequence
from fractions import Fraction
from operator import mul
from typing import Any

from flint import nmod, nmod_poly

from ratreal.expressions.enclosures import raised
from ratreal.expressions.expression import ARITHMETIC, Expression, depending_on, evaluate, rebuilt, steps, symbol
from ratreal.watch import Tick

# Modulo a prime, FLINT multiplies all terms but the last block of this many. Only that block costs Python's time.
_BLOCK = 64


class Motion:
    """The rates and the `watched` expressions, as steps with powers written out."""

    def __init__(self, rates: Mapping[str, Expression], inputs: Sequence[str], watched: Sequence[Expression]) -> None:
        roots = evaluate([*rates.values(), *watched], _without_powers)
        self.rates, self.inputs = dict(zip(rates, roots, strict=False)), inputs
        self.watched = roots[len(rates) :]
        self.steps = steps([*map(symbol, [*rates, *inputs]), *roots])
        self.varying = depending_on([*rates, *inputs], self.steps)


def _without_powers(step: Expression, operands: list[Expression]) -> Expression:
    return raised(operands[0], step.detail, mul) if step.operation == "^" else rebuilt(step, operands)


class TaylorSeries:
    """`scalar` puts an integer into the field, and `drive` gives an input's terms. A pole raises ZeroDivisionError."""

    def __init__(
        self,
        motion: Motion,
        start: Mapping[str, Any],
        drive: Callable[[str, int], int],
        scalar: Callable[[int], Any],
        tick: Tick,
    ) -> None:
        self._motion, self._drive, self._scalar, self._tick = motion, drive, scalar, tick
        self._zero, self._length = scalar(0), 1
        self._terms: dict[Expression, list[Any]] = {}
        self._carried: dict[Expression, list[Any]] = {}
        for step in motion.steps:
            if step.operands:
                value = ARITHMETIC[step.operation](*(self._terms[operand][0] for operand in step.operands))
            elif isinstance(step.detail, Fraction):
                value = scalar(step.detail.numerator) / scalar(step.detail.denominator)
            else:
                value = scalar(drive(step.detail, 0)) if step.detail in motion.inputs else start[step.detail]
            self._terms[step] = [value]
        self._moving = [step for step in motion.steps if step in motion.varying]

    def terms(self, place: int, length: int) -> list[Any]:
        """Of a watched expression."""
        while self._length < length:
            self._tick()
            for step in self._moving:
                self._terms[step].append(self._next(step, self._length))
            self._length += 1
        found = self._terms[self._motion.watched[place]][:length]
        return found + [self._zero] * (length - len(found))

    def hides_a_product(self, length: int) -> bool:
        """Whether two factors have a term other than 0 among so many, and their product has none yet."""
        self.terms(0, length)
        shown = {step for step, terms in self._terms.items() if any(terms)}
        return any(step.operation == "*" and step not in shown and shown >= set(step.operands) for step in self._moving)

    def _term(self, step: Expression, order: int) -> Any:
        terms = self._terms[step]
        return terms[order] if order < len(terms) else self._zero

    def _next(self, step: Expression, order: int) -> Any:
        if not step.operands:
            if step.detail in self._motion.rates:
                return self._term(self._motion.rates[step.detail], order - 1) / self._scalar(order)
            return self._scalar(self._drive(step.detail, order))
        left, right = step.operands
        if step.operation in "+-":
            return ARITHMETIC[step.operation](self._term(left, order), self._term(right, order))
        first, second = self._terms[left], self._terms[right]
        if len(second) == 1:
            return ARITHMETIC[step.operation](first[order], second[0])
        if step.operation == "/":
            own = self._convolved(step, [*self._terms[step], self._zero], second, order)
            return (self._term(left, order) - own) / second[0]
        return first[0] * second[order] if len(first) == 1 else self._convolved(step, first, second, order)

    def _convolved(self, step: Expression, left: list[Any], right: list[Any], order: int) -> Any:
        if is_slow := not isinstance(self._zero, nmod):
            self._tick()
        if is_slow or order < 2 * _BLOCK:
            return sum(map(mul, left, reversed(right)), self._zero)
        recent = order % _BLOCK
        if recent == 0:
            earlier = (nmod_poly(terms[:order], self._zero.modulus()) for terms in (left, right))
            product = next(earlier).mul_low(next(earlier), order + _BLOCK)
            self._carried[step] = [product[order + place] for place in range(_BLOCK)]
        total = sum(map(mul, left[order - recent :], right[recent::-1]), self._carried[step][recent])
        return sum(map(mul, right[order - recent :], left[recent::-1]), total)


def value_of(function: Expression, values: Mapping[str, Any], scalar: Callable[[int], Any]) -> Any:
    """Of a rational expression, in the same fields."""

    def rule(step: Expression, operands: list[Any]) -> Any:
        if step.operation == "^":
            return raised(operands[0], step.detail)
        if step.operands:
            return ARITHMETIC[step.operation](*operands)
        return (
            values[step.detail]
            if step.rational is None
            else scalar(step.detail.numerator) / scalar(step.detail.denominator)
        )

    return evaluate([function], rule)[0]
