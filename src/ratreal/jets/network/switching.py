"""The output after a word of inputs, as a power series in the time scale t.

Input i is held for `durations[i]` · t. Within a segment, the t^k term of the state is a polynomial
of degree k in the fraction of the segment that has passed, so it is kept as its values at a few
nodes. The nodes then stand side by side like jets, and integration is a small matrix.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache

import numpy as np

from ratreal.exact.arrays import Exact, Stored
from ratreal.exact.conversion import as_exact
from ratreal.exact.rings import Array
from ratreal.jets.network.system import SystemAtPoint
from ratreal.models.network import Network
from ratreal.proofs.network.trials import Batch
from ratreal.watch import Tick


@dataclass(frozen=True)
class _Segments(Batch):
    letters: tuple[int, ...]

    def input_choices(self, network: Network, modulus: int) -> Array:
        return np.repeat(self.letters, self.count // len(self.letters))[:, None]


def output_series(
    system: SystemAtPoint, letters: Sequence[int], durations: Sequence[int], order: int, tick: Tick
) -> Array:
    """The terms up to t^`order` of y at the word's end, a row each. `letters` are rows of `inputs`."""
    field, network, nodes = system.field, system.network, order + 1
    batch = _Segments("", len(letters) * nodes, order, 1, tuple(letters))
    inputs, (first_rates, slope_term) = system.inputs(batch)[0], system.neurons(batch)
    rates, slopes = field.empty(nodes, *first_rates.shape), field.empty(nodes, 1, first_rates.size)
    speeds = field.empty(nodes, first_rates.size)
    integrate = field.view(_integration(nodes))
    lengths = field.view(as_exact(np.array(durations)))[:, None, None]
    constants = field.view(network.D @ _letter(network, letters[-1]) + network.e)
    state, rates[0], outputs = np.tile(system.state, (batch.count, 1)), first_rates, []
    for power in range(nodes):
        output = system.C.T(state[-1:]) + system.H.T(rates[power, 0, -1:])
        outputs.append(field.reduce(output[0] + (constants if power == 0 else 0)))
        if power == order:
            break
        slopes[power] = np.broadcast_to(slope_term(power, rates, speeds), first_rates.shape).reshape(1, -1)
        velocity = system.L.T(state) + system.W.T(rates[power, 0])
        velocity = field.reduce(velocity + system.E.T(inputs) + system.drift if power == 0 else velocity)
        by_segment = velocity.reshape(len(letters), nodes, network.states)
        gained = field.reduce(field.stacked_product(integrate, by_segment) * lengths)
        before = np.cumsum(gained[:, -1:], axis=0) - gained[:, -1:]
        state = field.reduce(gained + before).reshape(batch.count, network.states)
        speeds[power] = field.reduce(system.A.T(state) * (power + 1)).reshape(-1)
        step = field.reciprocals(range(power + 1, power + 2))
        rates[power + 1] = field.reduce(field.convolve(slopes, speeds, power + 1, 1) * step).reshape(first_rates.shape)
        tick()
    return np.array(outputs)


def _letter(network: Network, index: int) -> Exact:
    assert network.inputs is not None
    return network.inputs[index]


@lru_cache(maxsize=16)
def _integration(nodes: int) -> Exact:
    """From a polynomial's values at 0, 1/m, ..., 1 to its integrals from 0 to each of those, m = nodes - 1."""
    from flint import fmpq_mat

    last = max(nodes - 1, 1)
    powers = fmpq_mat([[node**power for power in range(nodes)] for node in range(nodes)])
    scale = math.lcm(*range(1, nodes + 1))
    areas = fmpq_mat([[node ** (power + 1) * scale // (power + 1) for power in range(nodes)] for node in range(nodes)])
    numerators, denominator = (areas * powers.inv()).numer_denom()
    whole = Stored(np.array(list(map(int, numerators.entries())), dtype=object).reshape(nodes, nodes))
    return whole * as_exact(Fraction(1, int(denominator) * scale * last))
