"""A probabilistic upper bound on the generic observability rank, where no subspace gives an exact one.

Each neuron's value becomes a variable of its own, which can only raise the generic rank. The minors
are then polynomials of small degree, so the lemma of Schwartz and Zippel applies, with the prime
drawn at random (Sedoglavic, 2002). If the true rank exceeds r, jets of order r already show it.
"""

import math
from contextlib import suppress
from functools import partial

import numpy as np

from ratreal.exact.conversion import as_exact
from ratreal.exact.decisions import nonzero_rows
from ratreal.exact.primes import PRIME_LIMIT, word_primes
from ratreal.exact.rings import EXACT_TERMS, Array, UnusablePrime
from ratreal.jets.field import PrimeField
from ratreal.jets.network.sensitivities import ObservabilityRows
from ratreal.jets.network.system import SlopeRule, SystemAtPoint, logistic_slope
from ratreal.jets.network.trajectory import BatchOfJets
from ratreal.models.activations import Logistic
from ratreal.models.inputs import input_differences
from ratreal.models.network import Network
from ratreal.proofs.network.trials import Batch
from ratreal.search.network.lifter import random_word_prime
from ratreal.seeds import ERROR_BOUND
from ratreal.watch import Watch

# The bound on one draw's chance of missing. Nearer to 1, the draws that `ERROR_BOUND` takes grow without limit.
_WORST_TRIAL = 0.7


class _FreshNeurons(SystemAtPoint):
    """A point at which each neuron's value is drawn by itself."""

    def __init__(self, network: Network, rng: np.random.Generator) -> None:
        prime = random_word_prime(rng)
        super().__init__(network, PrimeField(prime), as_exact(rng.integers(prime, size=network.states)))
        self._rng = rng

    def neurons(self, batch: Batch) -> tuple[Array, SlopeRule]:
        network, prime = self.network, self.field.modulus
        channels = batch.blend if self.inputs_reach_neurons else 1
        jets = batch.count if network.inputs is None else 1
        by_input = self._rng.integers(prime, size=(channels, jets, network.neurons))
        shared = self._rng.integers(prime, size=network.neurons)
        values = np.where(nonzero_rows(network.B @ input_differences(network)), by_input, shared)
        assert isinstance(network.activation, Logistic)
        rates = self.field.drawn(np.broadcast_to(values, (channels, batch.count, network.neurons)))
        return rates, partial(logistic_slope, self.field, network.activation.low)


def chance_of_higher_rank(network: Network, rank: int, rng: np.random.Generator, watch: Watch) -> float | None:
    """A bound of at most `ERROR_BOUND` on wrongly concluding that the rank is `rank`, or None."""
    blend = rank + 1 if network.inputs is None else len(network.inputs)
    per_trial = _chance_of_missing(network, rank, blend)
    if per_trial > _WORST_TRIAL or blend * (rank + 1) > EXACT_TERMS:
        return None
    watch.begin("observability with independent neurons")
    chance, count = 1.0, max(1, min(network.output_count, rank + 1))
    while chance > ERROR_BOUND:
        with suppress(UnusablePrime):
            system = _FreshNeurons(network, rng)
            rows = ObservabilityRows(BatchOfJets(system, Batch(rng.bytes(16).hex(), count, rank, blend)))
            terms = rows.terms(range(rank + 1), slice(0, count), watch.tick)
            if system.field.row_space(network.states).add(terms.reshape(-1, network.states)) > rank:
                return None
            chance *= per_trial
    return chance


def _chance_of_missing(network: Network, rank: int, blend: int) -> float:
    """That a non-zero minor of size rank + 1 vanishes in one trial: by its prime, or at its point."""
    arrays = [network.A, network.L, network.W, network.E, network.d, network.C, network.H]
    heights = [array.height for array in ([*arrays, network.inputs] if network.inputs is not None else arrays)]
    denominator_bits = math.lcm(*(height.denominator for height in heights)).bit_length()
    weight_bits = denominator_bits + max(0, *(height.magnitude for height in heights))
    sizes = network.states + network.neurons + network.input_count + network.output_count + 2
    # With denominators cleared, a velocity has 1-norm below 2^field_bits. Each time derivative adds 3 to
    # an entry's degree, and multiplies its norm by at most that degree and the square of this.
    field_bits = 2 * weight_bits + math.log2(2 * blend * sizes)
    degree = 3 * rank + 4
    minor_bits = (rank + 1) * ((rank + 2) * (2 * field_bits + math.log2(degree)) + math.log2(rank + 1))
    least_prime = PRIME_LIMIT // 2
    bad_primes, unusable = (bits / math.log2(least_prime) for bits in (minor_bits, denominator_bits))
    usable = max(len(word_primes()) - unusable, 1)
    # The factor 2 covers the slight bias of draws that are reduced mod p.
    return bad_primes / usable + 2 * (rank + 1) * degree / least_prime
