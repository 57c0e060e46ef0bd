"""exp, tanh and their relatives in every lane at once, to a few ulps and without branches."""

import math

from numpy.polynomial import Chebyshev, Polynomial

from ratreal.numeric.kernels.compiling import inlined, inner
from ratreal.numeric.kernels.lanes import Lanes, fma, if_less, splat, to_exponent

GENTLE = 0.35
TANH_RANGE = 340.0

LN2_HIGH, LN2_LOW = 0.6931471803691238, 1.9082149292705877e-10
# Adding this rounds to an integer, and leaves that integer's biased exponent in the lowest bits.
ROUNDER = 1.5 * 2.0**52 + 1023
# The Taylor series of (exprel(x) - 1) / x, highest power first, economised to ten terms over |x| ≤ 0.35.
_TAYLOR = Polynomial([1 / math.factorial(power + 2) for power in range(14)])
_EXPREL_SERIES = tuple(_TAYLOR.convert([-GENTLE, GENTLE], Chebyshev).cutdeg(9).convert(kind=Polynomial).coef[::-1])
ATANH_TERMS = 10
_ATANH_SERIES = tuple(1 / (2 * power + 1) for power in range(ATANH_TERMS))


@inlined
def _exprel_tail(x: Lanes) -> Lanes:
    """(exprel(x) - 1) / x for |x| ≤ 0.35."""
    total = splat(_EXPREL_SERIES[0])
    for power in range(1, len(_EXPREL_SERIES)):
        total = fma(total, x, _EXPREL_SERIES[power])
    return total


@inlined
def atanh_ratio(s: Lanes, terms: int) -> Lanes:
    """atanh(s) / s. All the terms are enough for |s| ≤ tanh(0.175)."""
    square, total = s * s, splat(_ATANH_SERIES[terms - 1])
    for power in range(terms - 2, -1, -1):
        total = fma(total, square, _ATANH_SERIES[power])
    return total


@inlined
def exponentials(x: Lanes) -> tuple[Lanes, Lanes]:
    """e^x and e^x - 1, for x ≤ 709."""
    x = if_less(x, -700.0, -700.0, x)
    shifted = fma(x, 1 / math.log(2.0), ROUNDER)
    halvings = ROUNDER - shifted
    rest = fma(halvings, LN2_LOW, fma(halvings, LN2_HIGH, x))
    scale, small = to_exponent(shifted), fma(_exprel_tail(rest), rest * rest, rest)
    return fma(scale, small, scale), fma(scale, small, scale - 1.0)


@inner
def exprel(x: Lanes) -> Lanes:
    """(e^x - 1) / x"""
    return if_less(abs(x), 1e-17, 1.0, if_less(709.0, x, math.inf, exponentials(x)[1] / x))


@inlined
def gentle_exprel(x: Lanes) -> Lanes:
    return fma(_exprel_tail(x), x, 1.0)


@inlined
def tanh(z: Lanes) -> Lanes:
    """For |z| ≤ `TANH_RANGE`. Lambert's fraction takes what multiples of ln(2) / 2 leave, and shares its division."""
    shifted = fma(z, 2 / math.log(2.0), ROUNDER - 1)
    rest = fma(ROUNDER - 1 - shifted, math.log(2.0) / 2, z)
    square = rest * rest
    odd, even = rest * fma(square + 105.0, square, 945.0), fma(fma(square, 15.0, 420.0), square, 945.0)
    half_excess, both = to_exponent(shifted) - 0.5, even + odd
    return fma(half_excess, both, odd) / fma(half_excess, both, even)
