"""The trajectory from one point modulo a prime, as power series. What is not 0 there is not 0 in general."""

from collections.abc import Iterable, Sequence
from operator import mul
from typing import Any

from flint import fmpq_mpoly, nmod, nmod_poly

from ratreal.expressions.enclosures import raised
from ratreal.expressions.expression import ARITHMETIC, Expression, evaluate, rebuilt, steps, symbol
from ratreal.proofs.ode.program import Program
from ratreal.proofs.ode.trials import ModularStart
from ratreal.watch import Tick


class Trajectory:
    """A pole at the start raises ZeroDivisionError."""

    def __init__(self, program: Program, start: ModularStart, tick: Tick) -> None:
        self._program, self._start, self._tick = program, start, tick
        roots = evaluate([*program.rates, *program.outputs], _without_powers)
        self._rates = dict(zip(program.states, roots, strict=False))
        order = steps([*map(symbol, program.variables + program.inputs), *roots])
        self._terms: dict[Expression, list[Any]] = {step: [] for step in order}
        self._length = 0
        self._extend(1)

    def series(self, name: str, length: int) -> nmod_poly:
        self._extend(length)
        return nmod_poly(self._terms[symbol(name)][:length], self._start.prime)

    def _extend(self, length: int) -> None:
        while self._length < length:
            self._tick()
            for step, terms in self._terms.items():
                terms.append(self._term(step, self._length))
            self._length += 1

    def _term(self, step: Expression, order: int) -> Any:
        if step.operands:
            left, right = (self._terms[operand] for operand in step.operands)
            if step.operation == "*":
                return sum(map(mul, left, reversed(right)))
            if step.operation == "/":
                return (left[order] - sum(map(mul, self._terms[step], reversed(right)))) / right[0]
            return ARITHMETIC[step.operation](left[order], right[order])
        if step.detail in self._program.inputs:
            return self._start.draw(step.detail, order)
        if order == 0:
            return evaluate([self._program.initial.get(step.detail, step)], self._start.rule)[0]
        if step.detail in self._rates:
            return self._terms[self._rates[step.detail]][order - 1] / order
        return nmod(0, self._start.prime)


def _without_powers(step: Expression, operands: list[Expression]) -> Expression:
    return raised(operands[0], step.detail) if step.operation == "^" else rebuilt(step, operands)


def polynomial_series(polynomial: fmpq_mpoly, courses: Iterable[tuple[int, nmod_poly]], length: int, prime: int) -> Any:
    """`courses` has the place and the series of each variable that occurs."""
    factors: Sequence[tuple[int, nmod_poly]] = list(courses)
    total = nmod_poly([], prime)
    for powers, coefficient in polynomial.terms():
        term = nmod_poly([nmod(coefficient.p, prime) / nmod(coefficient.q, prime)], prime)
        for place, series in factors:
            if power := powers[place]:
                term = term.mul_low(series if power == 1 else series.pow_trunc(int(power), length), length)
        total += term
    return total
