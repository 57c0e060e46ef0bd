"""Filling `UpperBounds`: propose each part of a witness mod p, and offer it until it is accepted."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

import numpy as np

from ratreal.exact.arrays import Exact
from ratreal.exact.rings import Array
from ratreal.proofs.network.subspaces import closures
from ratreal.proofs.network.subspaces.bounds import UpperBounds
from ratreal.proofs.network.subspaces.closures import InvariantSubspace
from ratreal.proofs.network.subspaces.merging import allowed_signs, merged
from ratreal.proofs.network.subspaces.silence import muted, silent_neurons
from ratreal.proofs.network.subspaces.witnesses import Basis, Generators, Subspace, Ties
from ratreal.proofs.reading import Rejected
from ratreal.search.network import modular_closures as modular
from ratreal.search.network.lifter import SubspaceLifter
from ratreal.search.network.modular_closures import ModularClosure
from ratreal.watch import Watch

# Two primes lift an echelon form of small fractions. Dense float weights need far more, so generators are tried next.
_QUICK_PRIMES = 2
# Relations that a user built in have short coefficients. Seven primes lift about 64 bits, so a ratio of two floats.
_RELATION_PRIMES = 7
# Up to this many states an echelon form is short, and keeps the names of the states.
_ALWAYS_LIFTED = 64


class SubspaceFinder:
    """A bound needs only a count of generators. With `coordinates`, they must be independent too."""

    def __init__(
        self, bounds: UpperBounds, rng: np.random.Generator, watch: Watch, *, coordinates: bool = False
    ) -> None:
        self._bounds, self._rng, self._tick, self._coordinates = bounds, rng, watch.tick, coordinates
        self._lifter = SubspaceLifter(max(bounds.network.states, bounds.network.neurons), rng, watch.tick)

    def find(self, *, outputs: bool, x0: bool) -> None:
        """Bound what the outputs see, what happens from x0, or both."""
        bounds = self._bounds
        self.find_ties()
        if outputs:
            self.find_observed()
        if not x0:
            return
        self.find_reached()
        if outputs and bounds.witness.ties_from_x0.links:
            self._find(bounds.observed_from_x0_closure(), bounds.accept_observed_from_x0, bounds.observability)
        self._find(closures.steered(bounds.network_from_x0), bounds.accept_steered, bounds.reached.rank_bound)
        if (driven := bounds.driven_closure()) is not None:
            self._find(driven, bounds.accept_driven, bounds.accessibility - bounds.constant_directions())
        if outputs and bounds.accessibility < bounds.network.states and (forced := bounds.forced_closure()):
            self._find(forced, bounds.accept_forced)
        if outputs:
            self._lifter.attempt(lambda: self._offer_pairing(bounds.reached, bounds.accept_reached_pairing))
            self._lifter.attempt(lambda: self._offer_pairing(bounds.steered, bounds.accept_steered_pairing))

    def find_ties(self) -> None:
        bounds, lifter = self._bounds, self._lifter
        lifter.attempt(lambda: bounds.accept_ties(modular.ties_everywhere(bounds.network, lifter.field, self._rng)))

    def find_observed(self) -> None:
        self._find(closures.observed(self._bounds.network), self._bounds.accept_observed)

    def find_reached(self, signs: tuple[int, ...] | None = None) -> None:
        """`signs` narrows the kinds of tie that are looked for."""
        network = self._bounds.network
        silent = silent_neurons(network, self._tick)
        quiet = muted(network, silent)
        if silent.any():  # these go even if x0 reaches the whole space
            self._bounds.accept_reached(Ties(tuple((j, j, 0) for j in np.flatnonzero(silent).tolist())), None)

        def offer() -> None:
            ties = Ties()
            if network.x0 is not None:
                allowed = signs or allowed_signs(network)
                ties = modular.ties_from_x0(quiet, allowed, self._lifter.field, self._rng, self._tick)
            self._offer(closures.reached(merged(network, ties)), partial(self._bounds.accept_reached, ties))

        self._lifter.attempt(offer)

    def _find(self, closure: InvariantSubspace, accept: Callable[[Subspace], None], below: int | None = None) -> None:
        self._lifter.attempt(lambda: self._offer(closure, accept, below))

    def _offer(self, closure: InvariantSubspace, accept: Callable[[Subspace], None], below: int | None = None) -> None:
        """Offer the least closed subspace in its shortest form, if it has fewer dimensions than `below`."""
        lifter = self._lifter
        closed = ModularClosure(closure, lifter.field, self._tick)
        if closed.span.rank >= (closure.width if below is None else below):
            return
        offer_basis = partial(
            lifter.offer, closed.span, lambda field: ModularClosure(closure, field, self._tick).span, accept
        )
        if not closure.linear_is_scalar:
            if not offer_basis():
                self._offer(closure.relaxed, accept)
        elif not offer_basis(_QUICK_PRIMES):
            self._offer_generators(closure, closed, accept, offer_basis)

    def _offer_generators(
        self,
        closure: InvariantSubspace,
        closed: ModularClosure,
        accept: Callable[[Subspace], None],
        offer_basis: Callable[[], bool],
    ) -> None:
        """The live neurons' weights, less those that their zeros or their relations show to be dependent."""
        lifter, live, rank = self._lifter, np.flatnonzero(closed.live), closed.span.rank
        generators, neurons = closure.generated_by(live), tuple(live.tolist())
        count = len(generators) if self._coordinates else generators.rank_bound
        is_offered = False
        if count > rank and closure.width > _ALWAYS_LIFTED:
            axes, most = crowded_columns(lifter.field.view(generators) != 0)
            if most < min(count, closure.width):
                # Axes that hold more than the least subspace may not be invariant, and a lift may yet do better.
                with suppress(Rejected):
                    accept(Generators(neurons, axes=tuple(axes.tolist())))
                    count, is_offered = most, True
        related = partial(lifter.offer_row_space, generators.T, lambda b: accept(Generators(neurons, b)))
        if count > rank and (related(None if self._coordinates else _RELATION_PRIMES) or offer_basis()):
            return
        if count < closure.width and not is_offered:
            accept(Generators(neurons))

    def _offer_pairing(self, directions: Exact, accept: Callable[[Basis], None]) -> None:
        bounds = self._bounds
        ranks = directions.rank_bound, bounds.observability_at_x0
        pairing = bounds.pairing(directions)
        if bounds.network.states not in ranks and self._lifter.echelon(pairing).rank < min(ranks):
            self._lifter.offer_row_space(pairing, accept)


def crowded_columns(pattern: Array) -> tuple[Array, int]:
    """Columns that hold many rows whole, and their number plus that of the other rows, which bounds the rank.

    They are the columns that alternating paths reach from the rows that a largest matching leaves
    out. No choice gives a lower bound than the size of that matching (König, 1931).
    """
    from scipy.sparse import csgraph, csr_array

    row_of = csgraph.maximum_bipartite_matching(csr_array(pattern), perm_type="row")
    crowded = np.zeros(pattern.shape[1], dtype=bool)
    rows = np.setdiff1d(np.arange(len(pattern)), row_of)
    while (reached := pattern[rows].any(axis=0) & ~crowded).any():
        crowded |= reached
        rows = row_of[reached]
    return np.flatnonzero(crowded), int((row_of >= 0).sum())
