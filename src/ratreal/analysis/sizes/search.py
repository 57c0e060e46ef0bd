"""Trying each bound on the size that suits a network, cheapest first, until one meets the upper bound."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from ratreal.analysis import monomials
from ratreal.analysis.ranks import LowerBounds
from ratreal.analysis.sizes import hankel, poles
from ratreal.analysis.sizes.counting import best_count
from ratreal.analysis.sizes.draws import Draw
from ratreal.analysis.sizes.start import needs_a_state
from ratreal.models.network import Network
from ratreal.models.rings import UnusablePrime
from ratreal.primes import word_primes
from ratreal.trials import Point
from ratreal.watch import Watch

_HANKEL_PRIMES = 2
# About one prime in n leaves a polynomial of degree n irreducible, and only those show every pole.
_POLE_PRIMES_A_STATE = 12
_POLE_WORK = 2**32


@dataclass
class SizeBound:
    """`least` states are needed, by the `method` whose `proof` goes into the certificate."""

    least: int = 0
    method: str = "start"
    proof: Draw | monomials.Count | None = None

    @property
    def evidence(self) -> dict[str, Any]:
        return {} if self.proof is None else {self.method: self.proof}


class SizeFinder:
    """Fills `found`, which stays valid when the time limit cuts a search short."""

    def __init__(self, network: Network, found: SizeBound, rng: np.random.Generator, watch: Watch) -> None:
        self._network, self._found, self._rng, self._watch = network, found, rng, watch

    def find(self, ranks: LowerBounds, most: int, neurons: int) -> None:
        """`most` states are known to suffice, and from x0 only `neurons` neurons differ from each other."""
        network, found = self._network, self._found
        found.least = ranks.lie_rank or int(needs_a_state(network))
        if found.least < most and hankel.applies_to(network) and ranks.trials:
            point = ranks.trials[0].point
            assert isinstance(point, Point)
            self._try_hankel(point.region_input, most)
        # The other two hold against networks with biases too, of which the one with merged neurons is one.
        most = min(most, neurons)
        if found.least < most and poles.applies_to(network):
            self._try_poles(most)
        if found.least < most and monomials.applies_to(network):
            count = best_count(network, found.least, most, self._rng, self._watch)
            self._offer(0 if count is None else count.neurons + 1, "count", count)

    def _try_hankel(self, region_input: tuple[int, ...] | None, most: int) -> None:
        self._watch.begin("the Hankel matrix")
        for _ in range(_HANKEL_PRIMES):
            draw = self._draw(region_input)
            with suppress(UnusablePrime):
                self._offer(hankel.hankel_rank(self._network, draw, self._watch.tick), "hankel", draw)
            if self._found.least == most:
                return

    def _try_poles(self, most: int) -> None:
        self._watch.begin("poles")
        states = self._network.states
        for _ in range(min(_POLE_PRIMES_A_STATE * most, _POLE_WORK // states**3)):
            self._watch.tick()
            draw = self._draw(None)
            with suppress(UnusablePrime):
                polynomial = poles.pole_polynomial(self._network, draw)
                # The roots of each irreducible factor sum to an element of F_p, so all but one factor lose a dimension.
                if 1 + sum(factor.degree() - 1 for factor, _ in polynomial.factor()[1]) > self._found.least:
                    self._offer(poles.root_dimension(polynomial), "poles", draw)
            if self._found.least == most:
                return

    def _draw(self, region_input: tuple[int, ...] | None) -> Draw:
        return Draw(word_primes()[self._rng.integers(len(word_primes()))], self._rng.bytes(8).hex(), region_input)

    def _offer(self, size: int, method: str, proof: Draw | monomials.Count | None) -> None:
        if size > self._found.least:
            self._found.least, self._found.method, self._found.proof = size, method, proof
