"""Expressions in ball arithmetic, at FLINT's current precision. Every result encloses the true value."""

import math
import operator
from collections.abc import Callable, Mapping, Sequence
from fractions import Fraction
from typing import Any

import numpy as np
from flint import arb, arb_mat, ctx, fmpq

from ratreal.exact.pieces import OBJECT_TERMS, entrywise
from ratreal.exact.rings import Array, Ring
from ratreal.expressions.differential import DifferentialSystem
from ratreal.expressions.expression import ARITHMETIC, Expression, evaluate, steps
from ratreal.watch import checkpoint

_MOST_STEPS = 4000
# FLINT multiplies blocks of about this many terms, times bits of precision, in a quarter of a second.
_BLOCK_BITS = 2**28


def ball(value: Fraction) -> arb:
    return arb(fmpq(value.numerator, value.denominator))


def excludes_zero(value: arb) -> bool:
    return value.is_finite() and not value.contains(0)


class Balls(Ring):
    """Object arrays of balls."""

    dtype = object

    def stored(self, values: Array, denominators: Array | None) -> Array:
        balls = entrywise(lambda part: np.frompyfunc(arb, 1, 1)(part.astype(object)), values)
        return balls if denominators is None else entrywise(operator.truediv, balls, denominators)

    def matmul(self, left: Array, right: Array) -> Array:
        if left.ndim == 2 and right.ndim == 1 and left.size > OBJECT_TERMS:
            return self.matmul(left, right[:, None])[:, 0]
        if right.ndim != 2 or 0 in (left.size, right.size):
            return super().matmul(left, right)
        rows = left.reshape(-1, len(right))
        area = max(1, _BLOCK_BITS // (len(right) * ctx.prec))
        height = min(len(rows), math.isqrt(area))
        width = max(1, min(area // height, 4 * OBJECT_TERMS // len(right)))
        bands = [_matrix(rows[start : start + height]) for start in range(0, len(rows), height)]
        result = np.empty((len(rows), right.shape[1]), dtype=object)
        for start in range(0, right.shape[1], width):
            columns = _matrix(right[:, start : start + width])
            for number, band in enumerate(bands):
                checkpoint()
                block = result[number * height : (number + 1) * height, start : start + width]
                block[:] = np.array((band * columns).entries(), dtype=object).reshape(block.shape)
        return result.reshape(*left.shape[:-1], right.shape[1])


def _matrix(values: Array) -> arb_mat:
    checkpoint()
    return arb_mat(values.shape[0], values.shape[1], values.reshape(-1).tolist())


def enclose_all(roots: Sequence[Expression], arguments: Array) -> list[Array]:
    """Expressions in z at each of an array of balls, of which many may be the same."""
    known: dict[Any, list[arb]] = {}
    table = np.empty((arguments.size, len(roots)), dtype=object)
    for row, argument in zip(table, map(arb, arguments.flat), strict=True):
        checkpoint()
        key = (argument.mid().man_exp(), argument.rad().man_exp()) if argument.is_finite() else None
        if key not in known:
            known[key] = enclose(roots, {"z": argument})
        row[:] = known[key]
    return [column.reshape(arguments.shape) for column in table.T]


def enclose(roots: Sequence[Expression], values: Mapping[str, arb] | None = None) -> list[arb]:
    """Balls around the roots. One that is undefined, or cannot be enclosed, is not finite."""
    solutions: dict[tuple[DifferentialSystem, Expression], list[arb]] = {}

    def rule(step: Expression, operands: list[arb]) -> Any:
        if step.operation == "number":
            return ball(step.detail)
        if step.operation == "symbol":
            return (values or {})[step.detail]
        if step.operation == "pi":
            return arb.pi()
        if step.operation in ARITHMETIC:
            return ARITHMETIC[step.operation](*operands)
        if step.operation == "^":
            # arb's own power is not finite on a ball around zero.
            return raised(operands[0], step.detail)
        if step.operation == "xi":
            system, index = step.detail
            if (key := (system, step.operands[0])) not in solutions:
                solutions[key] = _integrate(system, operands[0])
            return solutions[key][index]
        return getattr(operands[0], step.operation)()

    return evaluate(roots, rule)


def raised(base: Any, exponent: int, multiply: Callable[[Any, Any], Any] = operator.mul) -> Any:
    """A positive power, by squaring."""
    result = base
    for bit in bin(exponent)[3:]:
        result = multiply(result, result)
        result = multiply(result, base) if bit == "1" else result
    return result


class OnlineSeries:
    """Power series of rational expressions, a term at a time as their symbols' terms become known.

    A term may be a ball, or an object array of balls.
    """

    def __init__(self, roots: Sequence[Expression]) -> None:
        self._roots = evaluate(roots, _without_powers)
        self._terms: dict[Expression, list[Any]] = {step: [] for step in steps(self._roots)}

    def advance(self, symbols: Mapping[str, Any]) -> list[Any]:
        """Given the next term of each symbol, the next term of each root."""
        for step, own in self._terms.items():
            checkpoint()
            own.append(self._next_term(step, own, symbols))
        return [self._terms[root][-1] for root in self._roots]

    def _next_term(self, step: Expression, own: list[Any], symbols: Mapping[str, Any]) -> Any:
        order = len(own)
        if step.operation == "symbol":
            return symbols[step.detail]
        if step.operation == "number":
            return ball(step.detail) if order == 0 else arb(0)
        left, right = (self._terms[operand] for operand in step.operands)
        if step.operation in "+-":
            return ARITHMETIC[step.operation](left[-1], right[-1])
        if step.operands[1].rational is not None:
            return ARITHMETIC[step.operation](left[-1], right[0])
        if step.operation == "/":
            return (left[-1] - _sum_of_products(own[:order], right, order)) / right[0]
        known = 1 if step.operands[0].rational is not None else order + 1
        return _sum_of_products(left[:known], right, order)


def _sum_of_products(left: list[Any], right: list[Any], order: int) -> Any:
    total: Any = 0
    for power, term in enumerate(left):
        if isinstance(term, np.ndarray):
            checkpoint()
        total = total + term * right[order - power]
    return total


def _without_powers(step: Expression, operands: list[Expression]) -> Expression:
    if step.operation != "^":
        return Expression(step.operation, tuple(operands), step.detail)
    product: Expression = raised(operands[0], step.detail)
    return product


def taylor_terms(system: DifferentialSystem, start: Sequence[Any], order: int) -> list[list[Any]]:
    """The Taylor coefficients of ξ, up to `order`, about a point where it is `start`."""
    rates, terms = OnlineSeries(system.derivatives), [list(start)]
    for power in range(1, order + 1):
        terms.append([rate / power for rate in rates.advance(system.named(terms[-1]))])
    return terms


def _integrate(system: DifferentialSystem, target: arb) -> list[arb]:
    """ξ(`target`) by Taylor steps from 0. Picard's theorem encloses each step, and so its remainder."""
    failed = [arb.nan()] * system.size
    if not target.is_finite():
        return failed
    order, tolerance = max(8, ctx.prec // 4), arb(2) ** -(ctx.prec // 2)
    state, position, length = enclose(system.at_zero), arb(0), 1.0
    for _ in range(_MOST_STEPS):
        remaining = target - position
        is_last = not abs(remaining.mid()) > length
        step = remaining if is_last else arb(math.copysign(length, float(remaining.mid())))
        region = _picard_region(system, state, step)
        errors = (
            [] if region is None else [term * raised(step, order) for term in taylor_terms(system, region, order)[-1]]
        )
        if region is None or not all(
            abs(e) < tolerance * (1 + abs(x.mid())) for e, x in zip(errors, state, strict=True)
        ):
            length /= 2
            if length < 2**-40:
                return failed
            continue
        total = [arb(0)] * system.size
        for terms in reversed(taylor_terms(system, state, order - 1)):
            total = [value * step + term for value, term in zip(total, terms, strict=True)]
        state = [value + error for value, error in zip(total, errors, strict=True)]
        if is_last:
            return state
        position, length = position + step, 1.25 * length
    return failed


def _picard_region(system: DifferentialSystem, state: list[arb], step: arb) -> list[arb] | None:
    """A box that holds the solution throughout the step, if a few widenings find one."""
    times, region = step.union(arb(0)), state
    for _ in range(3 + system.size):
        widened = [value + arb(0, value.rad() / 4 + arb(2) ** -ctx.prec) for value in region]
        rates = enclose(system.derivatives, system.named(widened))
        region = [value + times * rate for value, rate in zip(state, rates, strict=True)]
        if all(inner.is_finite() and outer.contains(inner) for outer, inner in zip(widened, region, strict=True)):
            return region
    return None
