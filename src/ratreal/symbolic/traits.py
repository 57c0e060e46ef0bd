"""What can be proved about an activation from its differential system. No test here is complete."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from flint import arb, fmpq_poly

from ratreal.errors import RatrealError, TooLarge
from ratreal.expressions.differential import DifferentialSystem, Z, xi_name
from ratreal.expressions.enclosures import enclose, taylor_terms
from ratreal.expressions.expansion import expand
from ratreal.expressions.expression import (
    Expression,
    derivative,
    evaluate,
    first_irrational,
    steps,
    substitute,
    symbol,
    symbols_in,
)
from ratreal.expressions.ranges import LINE, POSITIVE, End, MayBeSingular, Range, between, ranges
from ratreal.expressions.rational import RationalFunction, from_polynomial
from ratreal.precision import working_precision
from ratreal.symbolic.equations import expanded

PRECISION = 256  # bits; too few leave a trait unproved, never wrong
_COMPARED_TERMS = 10  # only to suggest a symmetry, which is then checked exactly
_FIRST_TERMS = 40  # a σ that is flat to this order is tried at z = 1 instead
_MOST_ROOTS = 64  # isolating the roots of a higher degree is slow, and cannot be interrupted


@working_precision(PRECISION)
def formula_range(formula: Expression) -> Range:
    """Bounds on a formula in z over the real line. Raises `MayBeSingular` unless it is proved analytic there."""
    signs = {}
    for step in steps([formula]):
        if step.operation in "+-" and first_irrational([step]) is None and symbols_in([step]):
            with suppress(TooLarge):
                function = expand([step], ["z"])[0]
                if function.is_polynomial and function.degree <= _MOST_ROOTS and not _may_vanish(function):
                    signs[step] = POSITIVE if function.at({"z": 0}) > 0 else POSITIVE.negated
    return ranges([formula], {"z": LINE}, signs)[0]


def _may_vanish(polynomial: RationalFunction) -> bool:
    return not polynomial or bool(_real_roots(polynomial))


def _real_roots(polynomial: RationalFunction) -> list[arb]:
    """Of a polynomial in which one variable occurs."""
    coefficients = {sum(powers): value for powers, value in polynomial.numerator.terms()}
    dense = fmpq_poly([coefficients.get(power, 0) for power in range(polynomial.degree + 1)])
    roots: Any = dense.numer().complex_roots()
    return [root.real for root, _ in roots if root.imag.is_zero()]


def xi_ranges(system: DifferentialSystem) -> dict[str, Range]:
    """No solution crosses a hyperplane ξ_i = r on which ξ_i' vanishes."""
    found = {}
    for index, (rate, start) in enumerate(zip(expanded(system)[1], enclose(system.at_zero), strict=True)):
        name = xi_name(index)
        factors = [from_polynomial(rate.variables, factor) for factor, _ in rate.numerator.factor()[1]]
        own = [factor for factor in factors if factor.support == (name,) and factor.degree <= _MOST_ROOTS]
        roots = [root for factor in own for root in _real_roots(factor)]
        low = max((root.lower() for root in roots if root < start), default=LINE.low.value)
        high = min((root.upper() for root in roots if root > start), default=LINE.high.value)
        found[name] = between(End(low, True), End(high, True)) if rate else between(*[End(start, False)] * 2)
    return found


def exists_on_the_line(system: DifferentialSystem) -> bool:
    """Whether no denominator nears zero, and each ξ is bounded or grows linearly in those not yet settled."""
    box, roots = xi_ranges(system), [system.value, *system.derivatives]
    try:
        divisors = ranges([step.operands[1] for step in steps(roots) if step.operation == "/"], box)
    except MayBeSingular:
        return False
    if not all(divisor.is_away_from_zero for divisor in divisors):
        return False
    rates = {name: rate for name, rate in system.named(system.derivatives).items() if not box[name].is_bounded}
    while rates:
        blocks = (_needed(name, rates) for name in rates)
        block = next((each for each in blocks if all(_degree(rates[name], each) <= 1 for name in each)), None)
        if block is None:
            return False
        rates = {name: rate for name, rate in rates.items() if name not in block}
    return True


def _needed(name: str, rates: dict[str, Expression]) -> set[str]:
    """The variable, and those among `rates` that its rate depends on at any depth."""
    block = {name}
    while more := (set(symbols_in(rates[each] for each in block)) & set(rates)) - block:
        block |= more
    return block


def _degree(rate: Expression, names: set[str]) -> int:
    """How fast `rate` can grow with these variables, given that its divisors stay away from zero."""

    def rule(step: Expression, degrees: list[int]) -> int:
        if step.operation in ("/", "^"):
            return degrees[0] * int(step.detail or 1)
        return sum(degrees) if step.operation == "*" else max(degrees, default=int(step.detail in names))

    return evaluate([rate], rule)[0]


def slope_range(system: DifferentialSystem) -> Range:
    """Bounds on σ' wherever σ is defined."""
    try:
        if system.closed_forms is not None:
            box = system.named([formula_range(form) for form in system.closed_forms])
        else:
            box = xi_ranges(system)
        return ranges([system.slope], box)[0]
    except MayBeSingular:
        return LINE


@working_precision(PRECISION)
def is_injective(system: DifferentialSystem) -> bool | None:
    """True if σ' is never zero, False if it is seen with both signs."""
    if slope_range(system).is_nonzero:
        return True
    slope = derivative([system.sigma(Z)], {"z": 1})
    samples = [enclose(slope, {"z": arb(z)})[0] for z in (-4, -2, -1, 0, 1, 2, 4)]
    return False if any(value > 0 for value in samples) and any(value < 0 for value in samples) else None


def varies(system: DifferentialSystem) -> bool:
    """Whether one of σ's first Taylor coefficients, or σ(1), proves that it is not constant."""
    with_sigma = DifferentialSystem(system.value, (*system.derivatives, system.slope), system.at_zero)
    terms = taylor_terms(with_sigma, [*enclose(system.at_zero), arb(0)], _FIRST_TERMS)
    return any(term[-1] != 0 for term in terms) or enclose([system.sigma(1) - system.sigma(0)])[0] != 0


def is_symmetric(system: DifferentialSystem) -> bool:
    """Whether σ(z) + σ(-z) = 2σ(0), which is rational.

    Series suggest a map φ with ξ(-z) = φ(ξ(z)). Both sides solve the reversed system from ξ(0),
    if φ fixes ξ(0) and turns the field round, which is checked exactly.
    """
    middle = system.sigma(0)
    mirror = [next(_images(system, index), None) for index in range(system.size)]
    images = [image for image in mirror if image is not None]
    if middle.rational is None or len(images) < system.size:
        return False
    *rates, value = substitute([*system.derivatives, system.value], system.named(images))
    turned = derivative(images, system.named(system.derivatives))
    differences = [system.value + value - 2 * middle, *(one + other for one, other in zip(turned, rates, strict=True))]
    try:
        return not any(expand(differences, system.names))
    except RatrealError:
        return False


def _images(system: DifferentialSystem, index: int) -> Iterator[Expression]:
    """The candidates for ξ_i(-z) that have its value at 0 exactly, and seem to have its series."""
    own, start = symbol(xi_name(index)), system.at_zero[index]
    series = list(zip(*taylor_terms(system, enclose(system.at_zero), _COMPARED_TERMS), strict=True))
    wanted = [term * (-1) ** power for power, term in enumerate(series[index])]
    for other, terms in enumerate(series):
        if system.at_zero[other] is start and all(map(arb.overlaps, map(arb, terms), map(arb, wanted))):
            yield symbol(xi_name(other))
    if start.rational is not None:
        if all(arb(term).contains(0) for term in wanted[2::2]):
            yield 2 * start - own
        if start.rational:
            yield start**2 / own
