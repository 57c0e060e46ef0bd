"""Power series in t with fractional and unknown exponents, whose coefficients are formulas.

A term is c · t^(α + Σ m_j n_j) · log(t)^l, where the n_j are positive products of parameters. For almost all n_j,
different (α, m, l) give independent functions, so the terms can be told apart. They are ordered as if each n_j were 1.
Every series says how far it is known, and every operation passes on no more than follows. Nothing here is approximate.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from fractions import Fraction

from ratreal.expressions.expression import Expression, call, derivative, number, substitute, symbol
from ratreal.expressions.sums import total
from ratreal.proofs.ode.roots import absolute_by_factors, plain_root
from ratreal.proofs.ode.zero import is_proved_zero
from ratreal.watch import Tick

# (l, α, m_1, m_2, ...)
Power = tuple[Fraction, ...]


class NoSeries(Exception):
    """The result has no such series, or too little is known of the operands to say."""


class OverBudget(Exception):
    pass


@dataclass(frozen=True)
class Puiseux:
    """All terms of an order below `known` are listed. No entry of any term's power, listed or not, is below `floor`'s.

    It `is_plain` if no term, listed or not, has an n_j or a logarithm, and `has_log` if one may have a logarithm.
    """

    terms: dict[Power, Expression]
    floor: Power
    known: Fraction
    is_plain: bool = True
    has_log: bool = False
    has_integrable_parts: bool = False

    @property
    def is_bounded(self) -> bool:
        return min(self.floor) >= 0 and not self.has_log

    @property
    def is_integrable(self) -> bool:
        """Whether every exponent is above -1, whatever the n_j are. The floor of a sum may not show it."""
        raised = (self.floor[1] + 1, *self.floor[2:])
        return self.has_integrable_parts or (min(raised) >= 0 and any(raised) and not self.has_log)


def order_of(power: Power) -> Fraction:
    return sum(power[1:], Fraction(0))


def _plus(left: Power, right: Power, times: Fraction | int = 1) -> Power:
    return tuple(a + times * b for a, b in zip(left, right, strict=True))


class PuiseuxRing:
    """Its series keep at most `depth` orders above their floor.

    `leads` collects what must be positive for them to be real, and `divisors` what must not be 0.
    """

    def __init__(self, exponents: list[Expression], depth: int, budget: int, tick: Tick) -> None:
        self._exponents, self._depth, self._left, self._tick = exponents, depth, budget, tick
        self.one: Power = (Fraction(0),) * (2 + len(exponents))
        self._log, self.time = (self._unit(place) for place in (0, 1))
        self.leads: list[Expression] = []
        self.divisors: list[Expression] = []

    def _unit(self, place: int) -> Power:
        return tuple(Fraction(place == other) for other in range(len(self.one)))

    def exponent(self, power: Power) -> Expression:
        return total([number(power[1]), *(m * n for m, n in zip(power[2:], self._exponents, strict=True))])

    def polynomial(self, coefficients: Iterable[Expression]) -> Puiseux:
        terms = [(_plus(self.one, self.time, degree), value) for degree, value in enumerate(coefficients)]
        return self._collected(terms, Puiseux({}, self.one, Fraction(self._depth)))

    def near(self, value: Expression) -> Puiseux:
        """A state of which only the start is known. Any positive order serves for the rest."""
        return self._collected([(self.one, value)], Puiseux({}, self.one, Fraction(1, 64)))

    def _collected(self, terms: Iterable[tuple[Power, Expression]], shape: Puiseux) -> Puiseux:
        parts: dict[Power, list[Expression]] = {}
        known = min(shape.known, order_of(shape.floor) + self._depth)
        for power, value in terms:
            if order_of(power) < known:
                parts.setdefault(power, []).append(value)
        sums = {power: value for power in sorted(parts) if (value := total(parts[power])).rational != 0}
        floor = shape.floor
        if shape.is_plain:  # powers of t alone are ordered, so the first that is left is the least
            floor = min(sums, default=_plus(self.one, self.time, known))
        return replace(shape, terms=sums, floor=floor, known=known)

    def _spend(self, operations: int) -> None:
        self._tick()
        self._left -= operations
        if self._left < 0:
            raise OverBudget

    def add(self, left: Puiseux, right: Puiseux, sign: int = 1) -> Puiseux:
        self._spend(1 + len(right.terms))
        shape = self._joint(left, right, tuple(map(min, left.floor, right.floor)), min(left.known, right.known))
        shape = replace(shape, has_integrable_parts=left.is_integrable and right.is_integrable)
        return self._collected([*left.terms.items(), *((p, sign * c) for p, c in right.terms.items())], shape)

    def multiply(self, left: Puiseux, right: Puiseux) -> Puiseux:
        self._spend(1 + len(left.terms) * len(right.terms))
        known = min(left.known + order_of(right.floor), right.known + order_of(left.floor))
        pairs = ((_plus(p, q), a, b) for p, a in left.terms.items() for q, b in right.terms.items())
        products = ((power, a * b) for power, a, b in pairs if order_of(power) < known)
        shape = self._joint(left, right, _plus(left.floor, right.floor), known)
        is_integrable = (left.is_integrable and right.is_bounded) or (right.is_integrable and left.is_bounded)
        return self._collected(products, replace(shape, has_integrable_parts=is_integrable))

    @staticmethod
    def _joint(left: Puiseux, right: Puiseux, floor: Power, known: Fraction) -> Puiseux:
        return Puiseux({}, floor, known, left.is_plain and right.is_plain, left.has_log or right.has_log)

    def integral(self, rate: Puiseux) -> Puiseux:
        floor = _plus(rate.floor, self.time)
        if not rate.is_integrable:
            raise NoSeries
        raised = ((_plus(power, self.time), value) for power, value in rate.terms.items())
        terms = ((power, value / self.exponent(power)) for power, value in raised)
        return self._collected(terms, replace(rate, floor=floor, known=rate.known + 1))

    def _factored(self, series: Puiseux) -> tuple[Expression, Power, Puiseux]:
        """As c · t^floor · (1 + rest), where the rest tends to 0."""
        while series.floor in series.terms and is_proved_zero(series.terms[series.floor], self._tick):
            series = self._collected(((p, c) for p, c in series.terms.items() if p != series.floor), series)
        if series.has_log or series.floor not in series.terms:
            raise NoSeries
        lead, floor = series.terms[series.floor], series.floor
        terms = ((_plus(p, floor, -1), c / lead) for p, c in series.terms.items() if p != floor)
        return (
            lead,
            floor,
            self._collected(terms, replace(series, floor=self.one, known=series.known - order_of(floor))),
        )

    def _composed(self, coefficient: Callable[[int], Expression], rest: Puiseux) -> Puiseux:
        """Σ coefficient(k) rest^k, where every term of the rest tends to 0."""
        least = min([*map(order_of, rest.terms), rest.known])
        result, power = self.polynomial([coefficient(0)]), self.polynomial([number(1)])
        for k in range(1, 1 + math.ceil(rest.known / least)):
            power = self.multiply(power, rest)
            power = self._collected(power.terms.items(), replace(power, known=min(power.known, rest.known)))
            result = self.add(result, self.multiply(self.polynomial([coefficient(k)]), power))
        return self.add(result, replace(rest, terms={}, floor=self.one))  # the terms of the sum that are left out

    def power(self, base: Puiseux, exponent: Expression, formal: Power | None) -> Puiseux:
        """`formal` is the exponent as a power of t, if it is a rational combination of the n_j."""
        lead, floor, rest = self._factored(base)
        if exponent.rational is not None:
            floor = _plus(self.one, floor, exponent.rational)
        elif any(floor):
            if formal is None or any(floor[2:]):
                raise NoSeries
            floor = _plus(self.one, formal, floor[1])
        binomials = [self._raised(lead, exponent)]

        def binomial(k: int) -> Expression:
            while len(binomials) <= k:
                binomials.append(binomials[-1] * (exponent - (len(binomials) - 1)) / len(binomials))
            return binomials[k]

        monomial = Puiseux({floor: number(1)}, floor, order_of(floor) + self._depth, not any(floor[2:]))
        return self.multiply(monomial, self._composed(binomial, rest))

    def _raised(self, lead: Expression, exponent: Expression) -> Expression:
        if exponent.rational is not None and exponent.rational.denominator == 1:
            self.divisors += [lead] * (exponent.rational < 0)
            return lead**exponent.rational.numerator
        if exponent.rational == Fraction(1, 2) and (root := plain_root(lead, 2)) is not None:
            return absolute_by_factors(root)
        self._require_positive(lead)
        return call("sqrt", lead) if exponent.rational == Fraction(1, 2) else call("exp", exponent * call("log", lead))

    def _require_positive(self, lead: Expression) -> None:
        if lead.rational is not None and lead.rational < 0:
            raise NoSeries
        self.leads.append(lead)

    def small_power(self, base: Puiseux, formal: Power | None) -> Puiseux:
        """A bound on a positive power of a base whose first term is not known yet."""
        if formal is None or min(formal) < 0 or not base.is_bounded or not any(formal):
            raise NoSeries
        floor = _plus(self.one, formal, base.floor[1])
        return Puiseux({}, floor, order_of(floor), is_plain=base.is_plain and not any(formal[2:]))

    def logarithm(self, argument: Puiseux) -> Puiseux:
        lead, floor, rest = self._factored(argument)
        self._require_positive(lead)
        result = self._composed(lambda k: number(Fraction((-1) ** (k + 1), k)) if k else call("log", lead), rest)
        if not any(floor):
            return result
        singular = Puiseux({self._log: self.exponent(floor)}, self.one, Fraction(self._depth), False, True)
        return self.add(result, singular)

    def analytic(self, function: str, argument: Puiseux) -> Puiseux:
        """By Taylor's formula, for a function with no branch or pole on the real line."""
        if not argument.is_bounded or argument.known <= 0:
            raise NoSeries
        start, slopes = argument.terms.get(self.one, number(0)), [call(function, symbol("z"))]

        def coefficient(k: int) -> Expression:
            while len(slopes) <= k:
                slopes.append(derivative(slopes[-1:], {"z": 1})[0])
            return substitute([slopes[k]], {"z": start})[0] / math.factorial(k)

        rest = self._collected(((p, c) for p, c in argument.terms.items() if p != self.one), argument)
        return self._composed(coefficient, rest)
