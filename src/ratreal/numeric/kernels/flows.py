"""The flow of one tanh neuron: how far x' = c σ(b·x + b0) moves along c in a time τ.

That distance δ solves δ' = σ(z + κ δ) from 0, where κ = b·c is the neuron's gain; μ is κ τ. Then
sinh(z + κ δ) = e^μ sinh(z) (Moreau and Vandewalle), rearranged here so that nothing overflows or cancels.
"""

import math

from ratreal.exact.rings import Array
from ratreal.numeric.kernels.compiling import inlined, inner
from ratreal.numeric.kernels.elementary import ATANH_TERMS, LN2_HIGH, LN2_LOW, ROUNDER, atanh_ratio, exponentials
from ratreal.numeric.kernels.lanes import Lanes, copysign, fma, from_exponent, if_less, load, sqrt, store, to_exponent
from ratreal.numeric.kernels.layout import ARGUMENTS, DURATIONS, NOTES, TABLEAU, WIDTH

VIOLENT = 250.0
_FAINT, _FAINT_TERMS = 0.06, 5


@inlined
def begin_gentle_flow(z: Lanes, excess: Lanes) -> Lanes:
    """For |μ| ≤ `GENTLE`, with `excess` = e^μ - 1: one exponential, one root and one division."""
    w, minus_m = exponentials(-2.0 * abs(z))
    stretched = fma(excess, minus_m, minus_m)
    return copysign(minus_m, z) / (1.0 + w + sqrt(fma(stretched, stretched, 4.0 * w)))


@inlined
def end_gentle_flow(r: Lanes, gain: float, span: Lanes, reach: float) -> Lanes:
    """`span` is τ exprel(μ), and `reach` bounds |μ|."""
    s = span * gain * r
    return (span + span) * r * (atanh_ratio(s, _FAINT_TERMS) if reach <= _FAINT else atanh_ratio(s, ATANH_TERMS))


@inner
def strong_tanh_flow(z: Lanes, gain: float, tau: Lanes) -> Lanes:
    """For |μ| ≤ `VIOLENT`. The move of |z| is log(ratio), which is 2 atanh(s)."""
    w, minus_m = exponentials(-2.0 * abs(z))
    factor, excess = exponentials(gain * tau)
    stretched = factor * abs(minus_m)
    root = sqrt(fma(stretched, stretched, 4.0 * w))
    s = excess * abs(minus_m) / (1.0 + w + root)

    ratio = 0.5 * (stretched + root)
    doublings = from_exponent(ratio * math.sqrt(2.0)) - (2.0**52 + 1023)
    rest = ratio * to_exponent(ROUNDER - doublings)
    doublings = if_less(abs(s), 0.17, 0.0, doublings)
    s = if_less(abs(s), 0.17, s, (rest - 1.0) / (rest + 1.0))
    move = fma(doublings, LN2_HIGH, fma(doublings, LN2_LOW, (s + s) * atanh_ratio(s, ATANH_TERMS)))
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
