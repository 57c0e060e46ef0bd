"""The error of a run, from a second run beside it, in a measure that no change of units alters.

A state's error is relative to the largest size that it has had so far, and an output's to its largest in the run.
"""

import math
from typing import NamedTuple, Protocol

import numpy as np

from ratreal.exact.rings import Array

ROUNDING = float(np.finfo(np.float64).eps)
SMALLEST = 1e-300  # a size that errors can still be divided by
# A state that starts at 0 has no size yet, and counts as at least this share of its largest in the run.
_YOUNG = 1e-3
# One that stays below this share of the terms that cancel in it is their rounding error, and has their size.
_DUST = 1e-14
_NO_DIGIT = 10  # a value below this many times its error
# Two runs that have been this far apart may have met again by chance, as when chaos ends at one of several attractors.
_PARTED = 1e-2
_CHECKPOINT_RATIO = 1.25  # runs that part stay apart for longer than a quarter of the time that it took
_MOST_CHECKPOINTS = 60


class Estimate(NamedTuple):
    """`vanishing` marks the outputs that could not be told from 0 in some trajectory."""

    states: Array
    steps: int
    error: float
    vanishing: Array


class Readout(Protocol):
    def outputs(self, x: Array, u: Array) -> Array: ...

    def output_terms(self, x: Array, u: Array) -> Array: ...


class Grid(NamedTuple):
    """The times at which two runs are compared, the input at each, and the places of those that were asked for."""

    times: Array
    inputs: Array
    asked: Array


def with_checkpoints(times: Array, earliest: float) -> Array:
    """`times`, 0, and from `earliest` on as many more as keep each within a fixed ratio of the next."""
    extra = times[-1] / _CHECKPOINT_RATIO ** np.arange(1, _MOST_CHECKPOINTS)
    extra = extra[(extra >= earliest) & (times[times.searchsorted(extra)] > extra * math.sqrt(_CHECKPOINT_RATIO))]
    return np.unique(np.concatenate([[0.0], extra, times]))


def state_scales(peaks: Array, gaps: Array, terms: Array) -> Array:
    """At (trajectory, time, state), from the largest sizes so far, the gaps to a second run, and the summed terms."""
    largest = peaks[:, -1]
    least = np.where(
        (peaks[:, 0] == 0) & (largest < _DUST * terms) & (largest < _NO_DIGIT * _largest(gaps)),
        terms,
        np.where(peaks[:, 0] == 0, _YOUNG * largest, 0),
    )
    return np.asarray(np.maximum(peaks, np.maximum(least, SMALLEST)[:, None]))


def compared(
    model: Readout, grid: Grid, states: Array, others: Array, scales: Array, aim: float
) -> tuple[Array, Array]:
    """The error of each trajectory, and which of its outputs cannot be told from 0."""
    with np.errstate(all="ignore"):
        gaps = (np.abs(states - others) / np.maximum(scales, np.abs(others))).max(axis=2, initial=0)
        errors = np.maximum(gaps[:, grid.asked].max(axis=1), np.where(gaps > _PARTED, gaps, 0).max(axis=1))
        outputs = model.outputs(states, grid.inputs)
        sizes = _largest(outputs)
        misses = _largest((outputs - model.outputs(others, grid.inputs))[:, grid.asked])
        # Where terms cancel to less than the tolerance and no digit is left, all that can be said is that it is 0.
        terms = _largest(model.output_terms(states, grid.inputs))
        misses = np.maximum(misses, np.where(sizes > 0, ROUNDING * terms, 0))
        if (is_dust := _largest(states)[:, None] < _DUST * scales[:, :1]).any():
            terms = np.maximum(terms, _largest(model.output_terms(np.where(is_dust, scales, states), grid.inputs)))
        is_vanishing = (sizes < _NO_DIGIT * misses) & (misses <= aim * terms)
        misses /= np.maximum(np.where(is_vanishing, terms, np.maximum(sizes, misses)), SMALLEST)
        errors = np.maximum(errors, misses.max(axis=1, initial=0))
    return np.nan_to_num(errors, nan=1, posinf=1), is_vanishing


def _largest(values: Array) -> Array:
    """Over time, where they are defined."""
    return np.asarray(np.abs(values).max(axis=1, initial=0, where=np.isfinite(values)))
