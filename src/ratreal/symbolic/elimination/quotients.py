"""Rational functions modulo a prime."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from flint import fmpq_mpoly, nmod_mpoly, nmod_mpoly_ctx

from ratreal.expressions.rational import RationalFunction
from ratreal.symbolic.elimination.polynomials import check_pairs, degree_in, substituted, variables_of

# Terms. The gcd that follows a product of this size takes about a second.
_LIMIT = 20_000


@dataclass(frozen=True, eq=False)
class Quotient:
    """In lowest terms. Arithmetic raises `TooLarge` before a long product."""

    top: nmod_mpoly
    bottom: nmod_mpoly

    @staticmethod
    def of(top: nmod_mpoly, bottom: nmod_mpoly | None = None) -> Quotient:
        if bottom is None or bottom.is_one():
            return Quotient(top, top.context().constant(1))
        if bottom.is_zero():
            raise ZeroDivisionError
        common = top.gcd(bottom) * bottom.leading_coefficient()
        return Quotient(top / common, bottom / common)

    @staticmethod
    def from_rational(function: RationalFunction, ring: nmod_mpoly_ctx) -> Quotient:
        prime = ring.modulus()

        def residues(polynomial: fmpq_mpoly) -> nmod_mpoly:
            terms = polynomial.terms()
            return ring.from_dict({powers: int(c.p) * pow(int(c.q), -1, prime) % prime for powers, c in terms})

        return Quotient.of(residues(function.numerator), residues(function.denominator))

    @property
    def size(self) -> int:
        return len(self.top) + len(self.bottom)

    @cached_property
    def variables(self) -> set[int]:
        return {*variables_of(self.top), *variables_of(self.bottom)}

    def at(self, point: Sequence[int]) -> int:
        prime = self.top.context().modulus()
        return int(self.top(*point)) * pow(int(self.bottom(*point)), -1, prime) % prime

    def equal_to(self, value: int) -> nmod_mpoly:
        return self.top - self.bottom * value

    def where(self, variable: int, value: Quotient) -> Quotient:
        if variable not in self.variables:
            return self
        above, below = (max(0, degree_in(part, variable)) for part in (self.top, self.bottom))
        top, bottom = (substituted(part, variable, value.top, value.bottom, _LIMIT) for part in (self.top, self.bottom))
        return Quotient.of(top * value.bottom ** max(below - above, 0), bottom * value.bottom ** max(above - below, 0))

    def __add__(self, other: Quotient) -> Quotient:
        if self.bottom == other.bottom:
            return Quotient.of(self.top + other.top, self.bottom)
        common = self.bottom.gcd(other.bottom)
        own, others = self.bottom / common, other.bottom / common
        check_pairs(self.size * len(others) + len(other.top) * len(own), _LIMIT)
        return Quotient.of(self.top * others + other.top * own, self.bottom * others)

    def __sub__(self, other: Quotient) -> Quotient:
        return self + Quotient(-other.top, other.bottom)

    def __mul__(self, other: Quotient) -> Quotient:
        check_pairs(self.size * other.size, _LIMIT)
        return Quotient.of(self.top * other.top, self.bottom * other.bottom)

    def __truediv__(self, other: Quotient) -> Quotient:
        return self * Quotient(other.bottom, other.top)
