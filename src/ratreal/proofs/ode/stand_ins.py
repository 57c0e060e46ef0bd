"""Rational stand-ins for the values of exp, log and the other functions.

The true values always lie on the variety that the stand-ins sweep out, so a generic rank over the
stand-ins is an upper bound. It is the true rank when their variables are algebraically independent.
"""

import math
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from fractions import Fraction

from ratreal.expressions.expression import ARITHMETIC, Expression, evaluate, is_atom, number, steps, symbol

Monomial = frozenset[tuple[Expression, int]]
Form = dict[Monomial, Fraction]

# For tests whose every error is on the safe side, so that the prime need not be drawn.
SCREENING_PRIME = 2**62 - 57

# Each is a rational function of exp(multiple × argument), or for a wave of tan(argument / 2).
_FAMILIES = {"exp": ("growth", 1), "tanh": ("growth", 2), "sin": ("wave", 1), "cos": ("wave", 1)}
_ODD = ("atan", "erf")
_HIGHEST_POWER = 256
_LONGEST_COEFFICIENT = 4096


@dataclass(frozen=True)
class StandIns:
    """For each `exact` expression a `rational` one, in the same symbols and some fresh ones."""

    exact: Sequence[Expression]
    rational: Sequence[Expression]
    are_independent: bool


def stand_ins(exact: Sequence[Expression]) -> StandIns:
    atoms = [step for step in steps(exact) if is_atom(step)]
    if not atoms:
        return StandIns(exact, exact, True)
    chooser = _Chooser(atoms)

    def rule(step: Expression, operands: list[Expression]) -> Expression:
        return chooser.stand_in(step) if is_atom(step) else Expression(step.operation, tuple(operands), step.detail)

    rational = evaluate(exact, rule)
    return StandIns(exact, rational, chooser.are_independent)


class _Chooser:
    """One fresh symbol for each exp(unit × m), tan(unit × m / 2) and log|factor|, where m is a monomial.

    While each m is a monomial in symbols, and each factor a symbol, these are independent: by the
    theorem of Ax (1971), and for m = 1 by that of Lindemann and Weierstrass.
    """

    def __init__(self, atoms: list[Expression]) -> None:
        calls = [atom for atom in atoms if atom.operation in ("log", *_ODD, *_FAMILIES)]
        self._forms = dict(zip(calls, evaluate([atom.operands[0] for atom in calls], _form), strict=True))
        self._fresh: dict[Hashable, Expression] = {}
        self._units: dict[tuple[str, Monomial], Fraction] = defaultdict(Fraction)
        self.are_independent = True
        for atom in calls:
            if atom.operation in _FAMILIES:
                family, multiple = _FAMILIES[atom.operation]
                for monomial, coefficient in self._forms[atom].items():
                    self._units[family, monomial] = _gcd(self._units[family, monomial], multiple * coefficient)

    def stand_in(self, atom: Expression) -> Expression:
        if atom.operation == "log" and len(self._forms[atom]) == 1:
            return self._logarithm(*next(iter(self._forms[atom].items())))
        if atom.operation in _ODD:
            form = self._forms[atom]
            opposite = atom.operation, frozenset((monomial, -coefficient) for monomial, coefficient in form.items())
            if opposite in self._fresh:
                return -self._fresh[opposite]
            return self._symbol((atom.operation, frozenset(form.items())), is_plain=False)
        if atom.operation not in _FAMILIES:
            return self._symbol(atom, is_plain=False)
        family, multiple = _FAMILIES[atom.operation]
        powers = {m: int(multiple * c / self._units[family, m]) for m, c in self._forms[atom].items()}
        if sum(map(abs, powers.values())) > _HIGHEST_POWER:
            bases = [(self._symbol((family, multiple, atom.operands[0]), is_plain=False), 1)]
        else:
            bases = [(self._symbol((family, m), is_plain=_is_plain(m)), power) for m, power in powers.items()]
        if family == "wave":
            return _cosine_and_sine(bases)[atom.operation == "sin"]
        growth = math.prod((base**power for base, power in bases), start=number(1))
        return growth if atom.operation == "exp" else (growth - 1) / (growth + 1)

    def _logarithm(self, monomial: Monomial, coefficient: Fraction) -> Expression:
        total = number(0) if coefficient == 1 else self._symbol(("log", coefficient), is_plain=False)
        # In an order that does not depend on addresses, so that a certificate can be replayed.
        for factor, power in sorted(monomial, key=lambda pair: repr(pair[0])):
            total += power * self._symbol(("log", factor), is_plain=factor.operation == "symbol")
        return total

    def _symbol(self, key: Hashable, *, is_plain: bool) -> Expression:
        self.are_independent &= is_plain
        return self._fresh.setdefault(key, symbol(f'"atom {len(self._fresh)}'))  # no model's name has a quote


def _is_plain(monomial: Monomial) -> bool:
    return all(factor.operation == "symbol" for factor, _ in monomial)


def _gcd(left: Fraction, right: Fraction) -> Fraction:
    return Fraction(math.gcd(left.numerator, right.numerator), math.lcm(left.denominator, right.denominator))


def _cosine_and_sine(half_tangents: list[tuple[Expression, int]]) -> tuple[Expression, Expression]:
    """Of a sum of multiples of angles, each given by the tangent of its half."""
    real, imaginary, norm = number(1), number(0), number(1)
    for tangent, multiple in half_tangents:
        a, b = number(1), tangent if multiple > 0 else -tangent
        for bit in bin(2 * abs(multiple))[:1:-1]:
            if bit == "1":
                real, imaginary = real * a - imaginary * b, real * b + imaginary * a
            a, b = a**2 - b**2, 2 * a * b
        norm *= (1 + tangent**2) ** abs(multiple)
    return real / norm, imaginary / norm


def linear_form(expression: Expression) -> Form:
    return evaluate([expression], _form)[0]


def _form(step: Expression, operands: list[Form]) -> Form:
    """A step as a rational combination of monomials. A product of sums stays a product."""
    if step.operation == "number":
        return {frozenset(): step.detail} if step.detail else {}
    if step.operation in ("+", "-"):
        total = dict(operands[0])
        for monomial, coefficient in operands[1].items():
            total[monomial] = ARITHMETIC[step.operation](total.get(monomial, 0), coefficient)
        return {monomial: coefficient for monomial, coefficient in total.items() if coefficient}
    if step.operation in ("*", "/"):
        left, right = operands
        if step.operation == "/" and len(right) == 1:
            right = _raised(right, -1)
        elif step.operation == "/":
            right = {frozenset({(step.operands[1], -1)}): Fraction(1)}
        if min(len(left), len(right)) <= 1:
            product = {_times(m, n): c * d for m, c in left.items() for n, d in right.items()}
            if all(_length(coefficient) < _LONGEST_COEFFICIENT for coefficient in product.values()):
                return product
    if step.operation == "^" and len(operands[0]) == 1:
        (coefficient,) = operands[0].values()
        if _length(coefficient) * step.detail < _LONGEST_COEFFICIENT:
            return _raised(operands[0], step.detail)
    return {frozenset({(step, 1)}): Fraction(1)}


def _length(value: Fraction) -> int:
    return (value.numerator * value.denominator).bit_length()


def _raised(term: Form, exponent: int) -> Form:
    return {frozenset((factor, power * exponent) for factor, power in m): c**exponent for m, c in term.items()}


def _times(left: Monomial, right: Monomial) -> Monomial:
    powers = dict(left)
    for factor, power in right:
        powers[factor] = powers.get(factor, 0) + power
    return frozenset(pair for pair in powers.items() if pair[1])
