"""Points drawn from a key, with the arithmetic in which jets are taken there."""

import hashlib
import math
import random
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import Any, Self

from flint import arb, arb_poly, fmpz, nmod, nmod_poly

from ratreal.errors import RatrealError
from ratreal.expressions.enclosures import ball, enclose, excludes_zero, raised
from ratreal.expressions.expression import ARITHMETIC, Expression, evaluate, symbols_in
from ratreal.precision import working_precision
from ratreal.proofs.ode.program import Program

PRIME_BITS = 62
SPREADS = 5
MAX_PRECISION = 8192
# Steps × order², which the time of a long jet follows.
_EFFORT = 4_000_000


class Singular(ArithmeticError):
    """The model is not analytic at this point, or the prime or precision cannot show that it is."""


@dataclass(frozen=True)
class Start:
    """Every value is expanded from `key`, except the known initial values if `at_x0`."""

    key: str
    at_x0: bool

    def draw(self, name: str, order: int = 0) -> Any:
        """The coefficient of t^order in the symbol `name`."""
        raise NotImplementedError

    def number(self, value: Fraction) -> Any:
        raise NotImplementedError

    def series(self, coefficients: Sequence[Any]) -> Any:
        raise NotImplementedError

    def multiply(self, left: Any, right: Any, length: int) -> Any:
        raise NotImplementedError

    def invert(self, series: Any, length: int) -> Any:
        raise NotImplementedError

    def is_finite(self, value: Any) -> bool:
        return True

    def arithmetic(self) -> AbstractContextManager[Any]:
        """The context that all work at this point needs."""
        return nullcontext()

    def seeds(self, program: Program) -> dict[Expression, Any]:
        """The value at time 0 of each symbol and function."""
        try:
            return dict(zip(program.seeds, self._seed_values(program), strict=True))
        except (RatrealError, ZeroDivisionError):
            raise Singular from None

    def is_regular(self, program: Program) -> bool:
        """Whether every step has a value at time 0. The slopes are among them, so the program is analytic there."""
        with self.arithmetic(), suppress(Singular, ZeroDivisionError):
            values = self.seeds(program)
            for step in (step for step in program.steps if step not in values):
                operands = [values[operand] for operand in step.operands]
                if step.operation in ARITHMETIC:
                    values[step] = ARITHMETIC[step.operation](*operands)
                else:
                    values[step] = raised(operands[0], step.detail) if operands else self.number(step.detail)
            return all(map(self.is_finite, values.values()))
        return False

    def under_each_input(self) -> list[Self]:
        return [self]

    def _seed_values(self, program: Program) -> list[Any]:
        raise NotImplementedError

    def _bits(self, name: str, order: int) -> int:
        return int.from_bytes(hashlib.shake_128(f"{self.key}:{order}:{name}".encode()).digest(16), "little")


@dataclass(frozen=True)
class ModularStart(Start):
    """Functions take the values of their stand-ins."""

    prime: int

    def draw(self, name: str, order: int = 0) -> Any:
        return nmod(self._bits(name, order), self.prime)

    def number(self, value: Fraction) -> Any:
        if value.denominator % self.prime == 0:
            raise Singular
        return nmod(value.numerator, self.prime) / value.denominator

    def series(self, coefficients: Sequence[Any]) -> Any:
        return nmod_poly(list(coefficients), self.prime)

    def multiply(self, left: Any, right: Any, length: int) -> Any:
        return left.mul_low(right, length)

    def invert(self, series: Any, length: int) -> Any:
        if series[0] == 0:
            raise Singular
        return series.inverse_series_trunc(length)

    def _seed_values(self, program: Program) -> list[Any]:
        return evaluate(program.seeds_at(self.at_x0).rational, self.rule)

    def rule(self, step: Expression, operands: list[Any]) -> Any:
        """One step of a rational program."""
        if step.operation in ARITHMETIC:
            return ARITHMETIC[step.operation](*operands)
        if step.operation == "^":
            return operands[0] ** step.detail
        return self.number(step.detail) if step.operation == "number" else self.draw(step.detail)


@dataclass(frozen=True)
class BallStart(Start):
    """A rational point. `spread` chooses where it lies, and `moves` overrides single values at time 0.

    Each of `other_inputs` moves some inputs to another side of their kinks, for a further jet from the same unknowns.
    """

    precision: int
    spread: int
    moves: Mapping[str, float] = field(default_factory=dict)
    other_inputs: tuple[Mapping[str, float], ...] = ()

    def under_each_input(self) -> list[Self]:
        return [replace(self, moves={**self.moves, **other}, other_inputs=()) for other in ({}, *self.other_inputs)]

    def draw(self, name: str, order: int = 0) -> Any:
        if order == 0 and name in self.moves:
            return arb(self.moves[name])
        scale, fraction = divmod(self._bits(name, order), 2**40)
        unit = Fraction(2 * fraction + 1, 2**41)
        wide = (1 + unit) * Fraction(2) ** (scale % 25 - 12)
        return ball((unit + Fraction(1, 2), 4 * unit - 2, unit, wide, -wide if scale & 1 else wide)[self.spread])

    def number(self, value: Fraction) -> Any:
        return ball(value)

    def series(self, coefficients: Sequence[Any]) -> Any:
        return arb_poly(list(coefficients))

    def multiply(self, left: Any, right: Any, length: int) -> Any:
        return (left.truncate(length) * right.truncate(length)).truncate(length)

    def invert(self, series: Any, length: int) -> Any:
        if not excludes_zero(series[0]):
            raise Singular
        inverse, known = self.series([1 / series[0]]), 1
        while known < length and series.length() > 1:
            excess = self.multiply(series, inverse, 2 * known).right_shift(known)
            inverse -= self.multiply(inverse, excess, known).left_shift(known)
            known *= 2
        return inverse.truncate(length)

    def is_finite(self, value: arb) -> bool:
        return bool(value.is_finite())

    def arithmetic(self) -> AbstractContextManager[Any]:
        return working_precision(self.precision)

    def _seed_values(self, program: Program) -> list[Any]:
        exact = program.seeds_at(self.at_x0).exact
        return enclose(exact, {name: self.draw(name) for name in symbols_in(exact)})


@dataclass(frozen=True)
class OdeTrial:
    """A jet of `length` terms: all that a certificate needs in order to repeat a lower bound."""

    point: Start
    length: int


def longest_jet(program: Program) -> int:
    """The most terms that a trial has. Only from known initial values can more than one a variable help."""
    enough = len(program.variables) + 1
    if not program.initial:
        return enough
    affordable = max(2 * enough + 6, math.isqrt(_EFFORT // (len(program.steps) + 1)))
    return affordable if program.seeds_at(True).are_independent else max(2 * enough, affordable // 4)


def random_key(rng: random.Random) -> str:
    return f"{rng.getrandbits(96):024x}"


def modular_point(rng: random.Random, *, at_x0: bool = False) -> ModularStart:
    """Its prime is uniform among those of 62 bits: any fixed one divides some model's coefficient."""
    while not fmpz(prime := rng.getrandbits(PRIME_BITS) | 1 << PRIME_BITS - 1 | 1).is_prime():
        pass
    return ModularStart(random_key(rng), at_x0, prime)
