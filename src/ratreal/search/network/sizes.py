"""Trying each bound on the size that suits a network, cheapest first, until one meets the upper bound."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from typing import Any

import numpy as np

from ratreal.exact.decisions import nonzero_rows
from ratreal.exact.rings import UnusablePrime
from ratreal.jets.network.points import PointSampler
from ratreal.models.network import has_kinks
from ratreal.proofs.network.input_values import Values
from ratreal.proofs.network.regions import TooManyRegions
from ratreal.proofs.network.sizes import (
    hankel,
    integrals,
    monomials,
    neurons,
    one_axis,
    one_neuron,
    one_state,
    poles,
    rigidity,
)
from ratreal.proofs.network.sizes.draws import SizeDraw
from ratreal.proofs.network.sizes.start import needs_a_state
from ratreal.proofs.network.subspaces.bounds import UpperBounds
from ratreal.proofs.network.trials import BALL_DRAWS, BallPoint, ModularPoint
from ratreal.search.network.counting import best_count
from ratreal.search.network.lifter import random_word_prime
from ratreal.search.network.ranks import LowerBounds
from ratreal.watch import Watch

# A prime is rarely unlucky. Further ones mostly repeat a true shortfall, so past `_SMALL` states one is tried.
_PRIMES_TRIED = 3
_SMALL = 64
# About one prime in n leaves a polynomial of degree n irreducible, and only those show every pole.
# Among 6n primes there is none about once in e^6 = 400.
_POLE_PRIMES_A_STATE = 6
# An irreducible polynomial almost never seems to have a factor of one degree for so many primes.
_PATIENCE = 16
# A second point has another prime, and may hold another input value.
_POINTS_TRIED = 2
# Bits. Each attempt draws its own input value, and the last ones resolve neurons that are nearly saturated or tied.
_PRECISIONS = (256, 256, 1024, 4096)

SizeProof = SizeDraw | monomials.MonomialCount | one_state.HeldJet | rigidity.Rigidity


@dataclass
class SizeBound:
    """`least` states are needed, by the `method` whose `proof` goes into the certificate."""

    least: int = 0
    method: str = "start"
    proof: SizeProof | None = None

    @property
    def evidence(self) -> dict[str, Any]:
        return {} if self.proof is None else {self.method: self.proof}


class SizeFinder:
    """Fills `found`, which stays valid when the time limit cuts a search short."""

    def __init__(self, bounds: UpperBounds, found: SizeBound, rng: np.random.Generator, watch: Watch) -> None:
        self._network, self._merged = bounds.original, bounds.network_from_x0
        self._found, self._rng, self._watch = found, rng, watch
        self._is_large = self._network.states > _SMALL

    def find(self, ranks: LowerBounds, most: int) -> None:
        """`most` states are known to suffice."""
        network, found, watch = self._network, self._found, self._watch
        found.least = ranks.lie_rank or int(needs_a_state(network))
        if found.least < most and hankel.applies_to(network) and ranks.trials and ranks.kink is None:
            self._try_hankel(ranks, most)
        if found.least < most and neurons.applies_to(network):
            watch.begin("telling neurons apart")
            self._try("distinct", lambda draw: neurons.size_from_neurons(self._merged, draw), most)
        if found.least < 3 <= most and rigidity.applies_to(network) and one_axis.multiples(self._merged):
            self._try_one_axis()
        # Poles and monomials hold against networks with biases too, of which the one with merged neurons is one.
        biased = min(most, self._merged.neurons)
        if found.least < biased and poles.applies_to(network):
            watch.begin("poles")
            self._try_poles(biased)
        dimension = found.proof if found.method == "poles" and isinstance(found.proof, SizeDraw) else None
        if found.least < biased and monomials.applies_to(network):
            watch.begin("counting monomials")
            if count := best_count(network, found.least, biased, self._rng, watch):
                self._offer(count.neurons + 1, "count", count)
        if found.least < most and rigidity.applies_to(network):
            self._try_rigidity(most, dimension)
        if found.least < 2 <= most and one_state.applies_to(network):
            self._try_one_state()
        if found.least < most and integrals.applies_to(network):
            self._try_integrals(most)
        if found.least < 2 <= most and one_neuron.applies_to(network):
            self._try_one_neuron()

    def _try(
        self, method: str, size_from: Callable[[SizeDraw], int], most: int, region_input: tuple[int, ...] | None = None
    ) -> None:
        for draw in self._draws(1 if self._is_large else _PRIMES_TRIED, most, region_input):
            with suppress(UnusablePrime, TooManyRegions):
                self._offer(size_from(draw), method, draw)

    def _try_hankel(self, ranks: LowerBounds, most: int) -> None:
        # The Hankel matrix has no more rows than the region shows, and a steered network's Lie rank often has them all.
        if self._is_large and has_kinks(self._network) and ranks.lie_rank == ranks.observability > 1:
            return
        self._watch.begin("the Hankel matrix")
        network, values, point = self._network, ranks.input_values, ranks.trials[0].point
        assert isinstance(point, ModularPoint)
        rank = partial(hankel.hankel_rank, network, values=values, tick=self._watch.tick)
        self._try("hankel", rank, most, point.region_input)

    def _try_integrals(self, most: int) -> None:
        self._watch.begin("independent integrals")
        for attempt, point in enumerate(self._points(most)):
            proof = rigidity.Rigidity(point, self._rng.bytes(8).hex(), self._held_values(attempt + 1))
            with suppress(UnusablePrime):
                self._offer(integrals.size_from_integrals(self._merged, proof), "integrals", proof)

    def _try_one_state(self) -> None:
        self._watch.begin("rivals with one state")
        for point in self._points(2):
            jet = one_state.HeldJet(point, self._rng.bytes(8).hex())
            with suppress(UnusablePrime):
                self._offer(2 * one_state.needs_two_states(self._merged, jet), "one_state", jet)

    def _try_one_neuron(self) -> None:
        network, rng = self._network, self._rng
        self._watch.begin("rivals with one neuron")
        for precision in _PRECISIONS:
            state = tuple(rng.integers(BALL_DRAWS, size=network.states).tolist()) if network.x0 is None else None
            jet = one_state.HeldJet(BallPoint(precision, state), rng.bytes(8).hex())
            self._watch.tick()
            if one_neuron.needs_two_neurons(network, jet):
                self._offer(2, "one_neuron", jet)
                return

    def _try_one_axis(self) -> None:
        network = self._network
        for point in self._points(3):
            drawn = self._rng.integers(-99, 100, (2, network.input_count)).astype(object) * Fraction(1)
            if network.inputs is not None:
                drawn = network.inputs[self._rng.permutation(len(network.inputs))[:2]].fractions()
            proof = rigidity.Rigidity(point, self._rng.bytes(8).hex(), tuple(dict.fromkeys(map(tuple, drawn))))
            with suppress(UnusablePrime):
                self._offer(3 * one_axis.needs_three_states(self._merged, proof), "one_axis", proof)

    def _try_rigidity(self, most: int, draw: SizeDraw | None) -> None:
        self._watch.begin("rates of a rival")
        network = self._network
        for attempt, point in enumerate(self._points(most)):
            proof = rigidity.Rigidity(point, self._rng.bytes(8).hex(), self._held_values(attempt), draw)
            with suppress(UnusablePrime):
                self._offer(rigidity.size_from_rigidity(network, self._merged, proof), "rigidity", proof)

    def _held_values(self, attempt: int) -> Values:
        """0 alone shows an offset of the output. Without it a few values must blend to 0, and any shows the rest."""
        network = self._network
        zero = (Fraction(0),) * network.input_count
        if network.inputs is None:
            return (tuple(Fraction(int(entry)) for entry in attempt * self._rng.integers(-9, 10, len(zero))),)
        listed = list(dict.fromkeys(map(tuple, network.inputs[: rigidity.MOST_VALUES].fractions())))
        if attempt:
            return (listed[-attempt % len(listed)],)
        return (zero,) if not nonzero_rows(network.inputs).all() else tuple(listed[: len(zero) + 1])

    def _points(self, most: int) -> Iterator[ModularPoint]:
        points = PointSampler(self._network, self._rng)
        for _ in range(_POINTS_TRIED):
            if self._found.least >= most:
                return
            self._watch.tick()
            with points.system(0, at_x0=self._network.x0 is not None) as (point, _):
                assert isinstance(point, ModularPoint)
            yield point

    def _try_poles(self, most: int) -> None:
        """Many primes, but only for as long as one of them could yet prove the network minimal."""
        states = self._network.states
        count = _PATIENCE + _POLE_PRIMES_A_STATE * states if most == states else _PRIMES_TRIED
        common = set(range(states))
        for tried, draw in enumerate(self._draws(count, most), 1):
            with suppress(UnusablePrime):
                polynomial = poles.pole_polynomial(self._network, draw)
                degrees = [factor.degree() for factor, _ in polynomial.factor()[1]]
                # The roots of each irreducible factor sum to an element of F_p, so all but one lose a dimension.
                if 1 + sum(degrees) - len(degrees) > self._found.least:
                    self._offer(poles.root_dimension(polynomial), "poles", draw)
                common &= _subset_sums(degrees)
                if degrees == [states] or (tried >= _PATIENCE and any(common)):
                    return

    def _draws(self, count: int, most: int, region_input: tuple[int, ...] | None = None) -> Iterator[SizeDraw]:
        for _ in range(count):
            if self._found.least >= most:
                return
            self._watch.tick()
            yield SizeDraw(random_word_prime(self._rng), self._rng.bytes(8).hex(), region_input)

    def _offer(self, size: int, method: str, proof: SizeProof) -> None:
        if size > self._found.least:
            self._found.least, self._found.method, self._found.proof = size, method, proof


def _subset_sums(degrees: list[int]) -> set[int]:
    """The degrees that a factor over Q can have."""
    sums = {0}
    for degree in degrees:
        sums |= {total + degree for total in sums}
    return sums
