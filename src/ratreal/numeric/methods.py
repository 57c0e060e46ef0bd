"""Laying a scheme out over the lanes, with the weights that give a step and its error."""

import math
from functools import lru_cache
from itertools import product

import numpy as np

from ratreal.exact.rings import Array
from ratreal.numeric.kernels.layout import LEVELS, MOST_SEQUENCES, PACKED_WIDTH, WIDTH, Method
from ratreal.numeric.networks import FloatNetwork
from ratreal.numeric.schemes import Scheme

_OVERHEAD, _SERIES_OVERHEAD = 1.5, 3.0  # of a step, in leapfrogs
_FIRST_SEQUENCES = 6
_MOST_SKIPPED = 5
_USUAL_SKIPPED = 2
_TOLERANCES_TO_ADD = (1e-4, 1e-7, 7e-10)  # a fourth, a fifth and a sixth sequence
# Skipping multiplies rounding errors by some hundreds, which a tighter tolerance would feel.
_LEAST_TOLERANCE_TO_SKIP = 1e-11
# On long steps, the last two orders of an extrapolation from one substep can be nearer to each other than to the
# solution, so their gap counts this many times. With the usual sequences skipped, it counts once.
CAUTION = 3


def _richardson(skipped: int, count: int) -> Array:
    """The weights that cancel even error terms among `count` sequences, of `skipped` + 1 substeps and up."""
    squares, weights = [(skipped + 1 + place) ** 2 for place in range(count)], np.zeros(MOST_SEQUENCES)
    for place, square in enumerate(squares):
        weights[place] = square ** (count - 1) / math.prod(square - other for other in squares if other != square)
    return weights


def _error_weights(skipped: int, count: int) -> Array:
    """The move, less what it would be without the first sequence."""
    return np.asarray(_richardson(skipped, count) * ((skipped + 1) / (skipped + 1 + np.arange(MOST_SEQUENCES))) ** 2)


def method_for(scheme: Scheme, network: FloatNetwork, tolerance: float, is_packed: bool) -> Method:
    if scheme.sequences or not tolerance:
        level = max(scheme.sequences, 2) if tolerance else scheme.sequences or scheme.order // 2
        return _method(scheme, tolerance > 0, is_packed, level, level)
    has_series = not is_packed and network.has_mild_gains
    if not has_series or tolerance < _LEAST_TOLERANCE_TO_SKIP:
        method = _method(scheme, True, is_packed, 2, MOST_SEQUENCES)
        return method._replace(has_series=True) if has_series else method
    # Sequences that run one after another are cheapest with nearly equal numbers of substeps: 4 to 8, not 1 to 7.
    # More of them than this would take steps so long that the error is underestimated.
    planned = 3 + sum(tolerance < each for each in _TOLERANCES_TO_ADD)
    method = _method(scheme, True, is_packed, 2, planned + 1, _MOST_SKIPPED)
    return method._replace(first_level=LEVELS * _USUAL_SKIPPED + planned, most_planned=planned, has_series=True)


@lru_cache(maxsize=64)
def _method(scheme: Scheme, is_adaptive: bool, is_packed: bool, least: int, most: int, most_skipped: int = 0) -> Method:
    """With from `least` to `most` sequences."""
    size = LEVELS * (1 + most_skipped)
    weights, counts = np.zeros((size, 3, MOST_SEQUENCES)), np.zeros((size, MOST_SEQUENCES))
    orders, scales, costs = np.ones(size), np.ones(size), np.full(size, math.inf)
    for skipped, last in product(range(1 + most_skipped), range(1, most + 1)):
        level, substeps = LEVELS * skipped + last, range(skipped + 1, skipped + last + 1)
        trust = CAUTION if skipped >= _USUAL_SKIPPED else 1
        counts[level, :last], scales[level] = substeps, 1 / (trust * math.prod(substeps[1:]) ** 2)
        weights[level, 0], orders[level] = _richardson(skipped, last), 2 * last - 1
        if is_adaptive:
            weights[level, 1:] = _error_weights(skipped, last) / trust, _error_weights(skipped, last - 1) / trust
        if last >= least:
            costs[level] = (_SERIES_OVERHEAD if most_skipped else _OVERHEAD) + (last if is_packed else sum(substeps))
    if scheme.sequences == 1 and is_adaptive:  # two half steps, checked by a whole one
        error = np.array([1, -1]) / (2**scheme.order - 1)
        weights[2, :, :2], orders[2] = [[0, 1], error, [0, 0]], scheme.order + 1

    def in_lanes(table: Array) -> Array:
        return table[:, None].repeat(PACKED_WIDTH, axis=2) if is_packed else table[..., None].repeat(WIDTH, axis=2)

    first = max(least, min(most, _FIRST_SEQUENCES))
    stages, recipes = np.array(scheme.sweeps), in_lanes(weights.reshape(-1, MOST_SEQUENCES))
    return Method(stages, in_lanes(counts), recipes, orders, costs, scales, first, MOST_SEQUENCES, is_packed, False)
