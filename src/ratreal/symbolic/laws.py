"""What an activation's differential system conserves, and how its ξ's behave under a shift of z."""

import math
from dataclasses import dataclass, field
from fractions import Fraction
from functools import lru_cache

from ratreal.exact.scalars import rational_root
from ratreal.expressions.differential import DifferentialSystem, xi_name
from ratreal.expressions.expansion import expand
from ratreal.expressions.expression import PI, Expression, call, symbol
from ratreal.expressions.rational import RationalFunction
from ratreal.models.activations import ACTIVATIONS


def shift_name(index: int) -> str:
    return f"shift{index + 1}"


@dataclass
class Laws:
    """Expressions in xi1, xi2, ... whose stated derivatives hold for every solution of the system.

    A clock has derivative 1, and an invariant 0. A growth (G, λ) has G' = λ G. A rotation (s, c)
    has s' = c and c' = -s. `additions[i]` is ξ_i(a + b) in xi = ξ(a) and shift = ξ(b).
    """

    clocks: list[Expression] = field(default_factory=list)
    growths: list[tuple[Expression, Fraction]] = field(default_factory=list)
    rotations: list[tuple[Expression, Expression]] = field(default_factory=list)
    invariants: list[Expression] = field(default_factory=list)
    additions: dict[int, Expression] = field(default_factory=dict)


_A, _B, _C = (symbol(xi_name(index)) for index in range(3))
_GAUSSIAN_AREA = call("sqrt", PI / 2) * call("erf", _A / call("sqrt", 2))
# Clocks and invariants that the shape of one equation does not show.
_FURTHER: dict[DifferentialSystem | None, tuple[list[Expression], list[Expression]]] = {
    ACTIVATIONS["softplus"].system: ([], [(1 - _B) * call("exp", _A)]),
    ACTIVATIONS["arctan"].system: ([], [_A - call("atan", _B)]),
    ACTIVATIONS["isru"].system: ([_A / (_B * (_A**2 + _B**2))], [_A**2 + _B**2]),
    ACTIVATIONS["erf"].system: (
        [],
        [_B * call("exp", _C**2), _A - _B * call("exp", _C**2) * call("sqrt", PI) * call("erf", _C) / 2],
    ),
    ACTIVATIONS["gelu"].system: (
        [],
        [_C * call("exp", _A**2 / 2), _B - _C * call("exp", _A**2 / 2) * _GAUSSIAN_AREA],
    ),
}


@lru_cache(maxsize=64)
def laws_of(system: DifferentialSystem) -> Laws:
    clocks, invariants = _FURTHER.get(system, ([], []))
    laws = Laws(clocks=list(clocks), invariants=list(invariants))
    names = system.names
    rates, generators = expand(system.derivatives, names), RationalFunction.generators(names)
    for index, rate in enumerate(rates):
        if rate.is_polynomial and rate.degree <= 2 and set(rate.support) <= {names[index]}:
            coefficients = {sum(powers.values()): value for powers, value in rate.terms(rate.numerator)}
            _add_scalar(laws, index, system.at_zero[index], *(coefficients.get(k, Fraction(0)) for k in range(3)))
        for other, generator in enumerate(generators):
            if rate == generator and rates[other] == -generators[index]:
                _add_rotation(laws, system, index, other)
    return laws


def _add_scalar(
    laws: Laws, index: int, start: Expression, constant: Fraction, linear: Fraction, square: Fraction
) -> None:
    """The laws of ξ' = constant + linear ξ + square ξ²."""
    xi, shift = symbol(xi_name(index)), symbol(shift_name(index))
    if not square and not linear:
        (laws.clocks if constant else laws.invariants).append(xi / (constant or 1))
        if start.rational is not None or not constant:
            laws.additions[index] = xi + shift - start if constant else xi
    elif not square:
        offset = constant / linear
        laws.growths.append((xi + offset, linear))
        if start.rational not in (None, -offset):
            laws.additions[index] = (xi + offset) * (shift + offset) / (start + offset) - offset
    elif gap := rational_root(linear**2 - 4 * square * constant):
        low, high = sorted((sign * gap - linear) / (2 * square) for sign in (-1, 1))
        if start.rational in (low, high):
            return
        laws.growths.append(((xi - low) / (high - xi), square * (low - high)))
        if start.rational is not None:
            growth = (xi - low) / (high - xi) * (shift - low) / (high - shift) * (high - start) / (start - low)
            formula = expand([(low + high * growth) / (1 + growth)], [xi.detail, shift.detail])[0]
            laws.additions[index] = _with_whole_coefficients(formula)


def _with_whole_coefficients(formula: RationalFunction) -> Expression:
    parts = (formula.numerator, formula.denominator)
    scale = math.lcm(*(int(coefficient.q) for part in parts for coefficient in part.coeffs()))
    return RationalFunction(formula.variables, parts[0] * scale, parts[1] * scale).expression()


def _add_rotation(laws: Laws, system: DifferentialSystem, first: int, second: int) -> None:
    sine, cosine = symbol(xi_name(first)), symbol(xi_name(second))
    laws.rotations.append((sine, cosine))
    laws.invariants.append(sine**2 + cosine**2)
    if system.at_zero[first].rational == 0 and system.at_zero[second].rational == 1:
        shift_sine, shift_cosine = symbol(shift_name(first)), symbol(shift_name(second))
        laws.additions[first] = sine * shift_cosine + cosine * shift_sine
        laws.additions[second] = cosine * shift_cosine - sine * shift_sine
