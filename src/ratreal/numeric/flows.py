"""The flow of one neuron: how far x' = c σ(b·x + b0) moves along c in a time τ.

That distance δ solves δ' = σ(z + κ δ) from 0, where κ = b·c is the neuron's gain; μ is κ τ. For tanh,
sinh(z + κ δ) = e^μ sinh(z) (Moreau and Vandewalle), rearranged here so that nothing overflows or cancels.
"""

import math

from numpy.polynomial import Chebyshev, Polynomial

from ratreal.models.rings import Array
from ratreal.numeric.compiling import inlined, inner
from ratreal.numeric.lanes import Lanes, copysign, fma, from_exponent, if_less, load, splat, sqrt, store, to_exponent
from ratreal.numeric.layout import ARGUMENTS, DURATIONS, LEFT_TABLE, NOTES, TABLEAU, WIDTH

GENTLE = 0.35
VIOLENT = 250.0
TANH_RANGE = 340.0

_LN2_HIGH, _LN2_LOW = 0.6931471803691238, 1.9082149292705877e-10
# Adding this rounds to an integer, and leaves that integer's biased exponent in the lowest bits.
_ROUNDER = 1.5 * 2.0**52 + 1023
# The Taylor series of (exprel(x) - 1) / x, highest power first, economised to ten terms over |x| ≤ 0.35.
_TAYLOR = Polynomial([1 / math.factorial(power + 2) for power in range(14)])
_EXPREL_SERIES = tuple(_TAYLOR.convert([-GENTLE, GENTLE], Chebyshev).cutdeg(9).convert(kind=Polynomial).coef[::-1])
_ATANH_TERMS, _FAINT_TERMS, _FAINT = 10, 5, 0.06
_ATANH_SERIES = tuple(1 / (2 * power + 1) for power in range(_ATANH_TERMS))
_SCALAR_LEVELS = 7
_SCALAR_ATTEMPTS = 500


@inlined
def _exprel_tail(x: Lanes) -> Lanes:
    """(exprel(x) - 1) / x for |x| ≤ 0.35."""
    total = splat(_EXPREL_SERIES[0])
    for power in range(1, len(_EXPREL_SERIES)):
        total = fma(total, x, _EXPREL_SERIES[power])
    return total


@inlined
def _atanh_ratio(s: Lanes, terms: int) -> Lanes:
    """atanh(s) / s. All the terms are enough for |s| ≤ tanh(0.175)."""
    square, total = s * s, splat(_ATANH_SERIES[terms - 1])
    for power in range(terms - 2, -1, -1):
        total = fma(total, square, _ATANH_SERIES[power])
    return total


@inlined
def _exponentials(x: Lanes) -> tuple[Lanes, Lanes]:
    """e^x and e^x - 1, for x ≤ 709."""
    x = if_less(x, -700.0, -700.0, x)
    shifted = fma(x, 1 / math.log(2.0), _ROUNDER)
    halvings = _ROUNDER - shifted
    rest = fma(halvings, _LN2_LOW, fma(halvings, _LN2_HIGH, x))
    scale, small = to_exponent(shifted), fma(_exprel_tail(rest), rest * rest, rest)
    return fma(scale, small, scale), fma(scale, small, scale - 1.0)


@inner
def exprel(x: Lanes) -> Lanes:
    """(e^x - 1) / x"""
    return if_less(abs(x), 1e-17, 1.0, if_less(709.0, x, math.inf, _exponentials(x)[1] / x))


@inlined
def gentle_exprel(x: Lanes) -> Lanes:
    return fma(_exprel_tail(x), x, 1.0)


@inlined
def tanh(z: Lanes) -> Lanes:
    """For |z| ≤ `TANH_RANGE`. Lambert's fraction takes what multiples of ln(2) / 2 leave, and shares its division."""
    shifted = fma(z, 2 / math.log(2.0), _ROUNDER - 1)
    rest = fma(_ROUNDER - 1 - shifted, math.log(2.0) / 2, z)
    square = rest * rest
    odd, even = rest * fma(square + 105.0, square, 945.0), fma(fma(square, 15.0, 420.0), square, 945.0)
    half_excess, both = to_exponent(shifted) - 0.5, even + odd
    return fma(half_excess, both, odd) / fma(half_excess, both, even)


@inlined
def begin_gentle_flow(z: Lanes, excess: Lanes) -> Lanes:
    """For |μ| ≤ `GENTLE`, with `excess` = e^μ - 1: one exponential, one root and one division."""
    w, minus_m = _exponentials(-2.0 * abs(z))
    stretched = fma(excess, minus_m, minus_m)
    return copysign(minus_m, z) / (1.0 + w + sqrt(fma(stretched, stretched, 4.0 * w)))


@inlined
def end_gentle_flow(r: Lanes, gain: float, span: Lanes, reach: float) -> Lanes:
    """`span` is τ exprel(μ), and `reach` bounds |μ|."""
    s = span * gain * r
    return (span + span) * r * (_atanh_ratio(s, _FAINT_TERMS) if reach <= _FAINT else _atanh_ratio(s, _ATANH_TERMS))


@inner
def strong_tanh_flow(z: Lanes, gain: float, tau: Lanes) -> Lanes:
    """For |μ| ≤ `VIOLENT`. The move of |z| is log(ratio), which is 2 atanh(s)."""
    w, minus_m = _exponentials(-2.0 * abs(z))
    factor, excess = _exponentials(gain * tau)
    stretched = factor * abs(minus_m)
    root = sqrt(fma(stretched, stretched, 4.0 * w))
    s = excess * abs(minus_m) / (1.0 + w + root)

    ratio = 0.5 * (stretched + root)
    doublings = from_exponent(ratio * math.sqrt(2.0)) - (2.0**52 + 1023)
    rest = ratio * to_exponent(_ROUNDER - doublings)
    doublings = if_less(abs(s), 0.17, 0.0, doublings)
    s = if_less(abs(s), 0.17, s, (rest - 1.0) / (rest + 1.0))
    move = fma(doublings, _LN2_HIGH, fma(doublings, _LN2_LOW, (s + s) * _atanh_ratio(s, _ATANH_TERMS)))
    return copysign(1.0, z) * move / gain


@inner
def _violent_tanh_flow(z: float, gain: float, tau: float) -> float:
    """For |μ| > `VIOLENT`, in logarithms."""
    move = gain * tau + math.log(-math.expm1(-2 * abs(z)))
    if move + abs(z) < 20:
        move = math.asinh(math.exp(move + abs(z)) / 2) - abs(z)
    return math.copysign(1.0, z) * move / gain


@inner
def any_tanh_flow(z: Lanes, gain: float, tau: Lanes, work: Array) -> Lanes:
    store(work, NOTES, ARGUMENTS, z)
    store(work, NOTES, DURATIONS, tau)
    store(work, NOTES, TABLEAU, strong_tanh_flow(z, gain, tau))
    for lane in range(WIDTH):
        duration = work[NOTES, DURATIONS, lane]
        if abs(gain * duration) > VIOLENT:
            work[NOTES, TABLEAU, lane] = _violent_tanh_flow(work[NOTES, ARGUMENTS, lane], gain, duration)
    return load(work, NOTES, TABLEAU)


@inner
def _tabulated(table: Array, z: float, piece: int) -> tuple[float, int]:
    """σ(z), and the piece that holds z, which is looked for in `piece` first. The outermost pieces are NaN."""
    if not table[piece, 0] <= z < table[piece, 1]:
        piece, beyond = 0, len(table)
        while beyond - piece > 1:
            middle = (piece + beyond) // 2
            piece, beyond = (middle, beyond) if table[middle, 0] <= z else (piece, middle)
    offset, value = (z - table[piece, 2]) * table[piece, 3], 0.0
    for column in range(4, table.shape[1]):
        value = value * offset + table[piece, column]
    return value, piece


@inner
def _midpoint_rule(table: Array, z: float, gain: float, tau: float, work: Array) -> float:
    """Gragg's rule, extrapolated until it settles to rounding error; NaN if it does not."""
    slope, piece = _tabulated(table, z, len(table) // 2)
    for level in range(1, _SCALAR_LEVELS + 1):
        substep = tau / (2 * level)
        before, move = 0.0, substep * slope
        for _ in range(2 * level - 1 if gain else 0):
            value, piece = _tabulated(table, z + gain * move, piece)
            before, move = move, before + 2 * substep * value
        if piece == 0 or piece == len(table) - 1:
            work[NOTES, LEFT_TABLE, 0] = 1.0
            break
        if gain == 0:
            return tau * slope
        change = math.inf
        for column in range(level - 1):
            change = (move - work[NOTES, TABLEAU, column]) / ((level / (level - 1 - column)) ** 2 - 1)
            work[NOTES, TABLEAU, column] = move
            move += change
        work[NOTES, TABLEAU, level - 1] = move
        if abs(change) <= 1e-14 * abs(move) + 4e-16 * abs(tau * z) < math.inf:
            return move
    return math.nan


@inner
def tabulated_flow(z: Lanes, gain: float, tau: Lanes, table: Array, work: Array) -> Lanes:
    """For any smooth σ, a lane at a time."""
    store(work, NOTES, ARGUMENTS, z)
    store(work, NOTES, DURATIONS, tau)
    for lane in range(WIDTH):
        start, duration = work[NOTES, ARGUMENTS, lane], work[NOTES, DURATIONS, lane]
        moved, left, share = 0.0, 1.0 if duration else 0.0, 1.0
        for _ in range(_SCALAR_ATTEMPTS):
            if left == 0 or share < 1e-9:
                break
            move = _midpoint_rule(table, start + gain * moved, gain, share * duration, work)
            if math.isnan(move):
                share /= 4
            else:
                moved, left = moved + move, left - share
                share = min(left, 2 * share)
        if left:  # the whole step is lost
            return splat(math.nan)
        work[NOTES, ARGUMENTS, lane] = moved
    return load(work, NOTES, ARGUMENTS)
