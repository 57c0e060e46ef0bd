"""The search for a monomial count that raises the lower bound on a network's size."""

import math
from collections.abc import Iterator

import numpy as np

from ratreal.jets.field import field_for
from ratreal.jets.network.points import PointSampler
from ratreal.jets.network.system import SystemAtPoint
from ratreal.jets.network.trajectory import BatchOfJets
from ratreal.models.network import Network
from ratreal.proofs.network.sizes.monomials import HIGHEST_WEIGHT, MOST_DIMENSIONS, MonomialCount, monomial_series
from ratreal.proofs.network.trials import ModularPoint
from ratreal.watch import Watch

# Relations among the monomials can spoil the least weight, and a special input the jet. Each retry is an elimination.
_WEIGHTS_TRIED = 4
_INPUTS_TRIED = 4
# Past the first weight, and for sizes that would not settle the question, only small matrices are worth it.
_CHEAP_DIMENSIONS = 400


def best_count(network: Network, least: int, most: int, rng: np.random.Generator, watch: Watch) -> MonomialCount | None:
    """A count that rules out as many neurons as it can, from `least` to `most` - 1."""
    points = PointSampler(network, rng)
    # Inputs are drawn with repeats, so two values get four draws, and a single value one.
    inputs = _INPUTS_TRIED if network.inputs is None else min(_INPUTS_TRIED, 3 * len(network.inputs) - 2)
    # The weight needed grows fast with the neurons beyond the outputs: 16 more is far past `MOST_DIMENSIONS`.
    for neurons in range(min(most - 1, network.output_count + 16), least - 1, -1):
        for attempt, weight in enumerate(_promising_weights(network.output_count, neurons)):
            dimensions = math.comb(neurons + weight, neurons)
            is_decisive = attempt == 0 and neurons == most - 1
            for _ in range(inputs if dimensions <= _CHEAP_DIMENSIONS else int(is_decisive)):
                with points.system(0, at_x0=network.x0 is not None) as (point, system):
                    assert isinstance(point, ModularPoint)
                    count = MonomialCount(point, rng.bytes(8).hex(), neurons, weight)
                    if _rank(system, count, watch) > dimensions:
                        return count
    return None


def _promising_weights(outputs: int, neurons: int) -> Iterator[int]:
    """The least weights at which there are more monomials than that many neurons leave room for."""
    found = 0
    for weight in range(1, HIGHEST_WEIGHT):
        dimensions = math.comb(neurons + weight, neurons)
        if dimensions > MOST_DIMENSIONS or found == _WEIGHTS_TRIED:
            return
        if monomial_count(outputs, weight) > dimensions:
            found += 1
            yield weight


def monomial_count(outputs: int, weight: int) -> int:
    """Of weight at most `weight`, in one factor of each odd weight for each output."""
    ways = [1] + [0] * weight
    for part in range(1, weight + 1, 2):
        for _ in range(outputs):
            for total in range(part, weight + 1):
                ways[total] += ways[total - part]
    return sum(ways)


def _rank(system: SystemAtPoint, count: MonomialCount, watch: Watch) -> int:
    jets = BatchOfJets(system, count.batch)
    while jets.order < count.batch.order:
        jets.extend()
        watch.tick()
    # NumPy's elimination keeps up with numba's until the matrix is several times larger than a network's.
    field = field_for(count.point.prime, count.terms // 4)
    rows = monomial_series(system.C.T(jets.rates[:, 0, 0]), count)
    return field.row_space(count.terms).add(field.integers(rows))
