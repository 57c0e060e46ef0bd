"""A random true point modulo a prime: its data, and the directions in which it can move unseen."""

import random
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from math import factorial
from typing import Any

from flint import nmod, nmod_poly

from ratreal.expressions.expression import Expression, derivative, evaluate, symbol
from ratreal.jets.ode.jet import Jet
from ratreal.jets.ode.measures import all_rows, unknown_rows
from ratreal.jets.ode.span import Span
from ratreal.proofs.ode.observed import RationalProgram
from ratreal.proofs.ode.trials import longest_jet, modular_point
from ratreal.search.ode.solutions.taylor import Motion, TaylorSeries
from ratreal.watch import Tick

# Terms. A comparison takes time with their square.
_MOST_DELAY = 100


class Sample:
    """`signals` are the variables of the rational program, then its outputs, then `extra` ones.

    The jets reach their rank at `order` terms. `kernel` is None if more might shrink it, as at a known start they may.
    """

    def __init__(self, rational: RationalProgram, extra: Sequence[Expression], rng: random.Random, tick: Tick) -> None:
        self.rational, self.tick = rational, tick
        program = rational.program
        self.start = modular_point(rng, at_x0=bool(program.initial))
        self.prime = self.start.prime
        self._measure()
        rates = {
            name: rate for name, rate in zip(program.states, program.rates, strict=True) if name in rational.moving
        }
        self.motion = Motion(rates, program.inputs, [*map(symbol, rational.names), *program.outputs, *extra])
        self.point = [int(self.value(program.initial.get(name, symbol(name)))) for name in rational.names]
        self.truth = self.series_from(self.point)

    def _measure(self) -> None:
        program = self.rational.program
        jet = Jet(program, replace(self.start, at_x0=False), self.tick)
        while not (generic := all_rows(jet, len(program.variables))).is_closed:
            jet.extend(jet.length + max(2, jet.length // 2))
        own, self.order = generic, jet.length
        if program.initial:
            jet = Jet(program, self.start, self.tick)
            jet.extend(self.order)
            while (own := unknown_rows(jet, len(program.unknowns))).whole < generic.whole:
                # With the full rank on the unknowns, regularity alone is not worth a jet of the longest kind.
                is_full = own.span.rank == len(program.unknowns)
                longest = min(longest_jet(program), 4 * len(program.variables) + 8) if is_full else longest_jet(program)
                if jet.length >= longest:
                    break
                jet.extend(min(2 * jet.length, longest))
            self.order = jet.length
        self.kernel: list[dict[str, int]] | None = None
        if own.whole == generic.whole or own.span.rank == len(program.unknowns):
            vectors = own.span.kernel(self.tick).values()
            self.kernel = [{name: int(entry) for name, entry in vector.items()} for vector in vectors]

    @cached_property
    def gauge(self) -> list[str]:
        """Unknowns that fix the kernel's directions: constants where that is possible."""
        names = sorted(self.rational.program.unknowns, key=lambda name: name not in self.rational.moving)[::-1]
        span = Span(self.start, names)
        for vector in self.kernel or ():
            span.add(vector)
        others = span.kernel(self.tick)
        return [name for name in names if name not in others]

    def is_locally_identifiable(self, function: Expression) -> bool | None:
        if self.kernel is None:
            return None
        return all(self.value(derivative([function], vector)[0]) == 0 for vector in self.kernel)

    def value(self, function: Expression) -> Any:
        return evaluate([function], self.start.rule)[0]

    def drive(self, name: str, order: int) -> int:
        return int(self.start.draw(name, order))

    def series_over(self, values: Sequence[Any], scalar: Callable[[int], Any]) -> TaylorSeries:
        start: Mapping[str, Any] = dict(zip(self.rational.names, values, strict=False))
        return TaylorSeries(self.motion, start, self.drive, scalar, self.tick)

    def series_from(self, point: Sequence[int]) -> TaylorSeries:
        return self.series_over([self.residue(value) for value in point], self.residue)

    def residue(self, value: int) -> nmod:
        return nmod(value, self.prime)

    def course(self, signal: int, length: int) -> nmod_poly:
        return nmod_poly(self.truth.terms(signal, length), self.prime)

    @property
    def outputs(self) -> range:
        """The signals that are the program's own outputs."""
        return range(len(self.rational.names), len(self.rational.names) + len(self.rational.program.outputs))

    @cached_property
    def telling_length(self) -> int | None:
        """So many terms of the outputs are taken to tell two points apart. None if no number is trusted.

        From a generic start one more than `order` does. From a known one no small bound holds, as y = a² t + a t^40
        shows. There each product of the model must have shown a term, and each step may delay a difference by one more.
        """
        if not self.start.at_x0:
            return self.order + 2
        length = 2 * self.order
        while self.truth.hides_a_product(length):
            if (length := 2 * length) > longest_jet(self.rational.program):
                return None
        return None if self.kernel is None else 2 * length + min(len(self.motion.varying), _MOST_DELAY)

    def fits(self, values: Sequence[Any], scalar: Callable[[int], Any]) -> bool:
        """Whether another point has the same outputs, as far as they are compared."""
        try:
            other = self.series_over(values, scalar)
            return all(
                other.terms(signal, length)[-1] == scalar(int(self.truth.terms(signal, length)[-1]))
                for length in range(1, (self.telling_length or 2 * self.order) + 1)
                for signal in self.outputs
            )
        except ZeroDivisionError:
            return False


def derivatives_of(series: TaylorSeries) -> Callable[[tuple[int, int]], int]:
    return lambda wanted: int(series.terms(wanted[0], wanted[1] + 1)[-1] * factorial(wanted[1]))
