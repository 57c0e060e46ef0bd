"""Filling a ledger: propose each part of a witness mod p, and offer it until it is accepted."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

import numpy as np

from ratreal.exact.arrays import Exact
from ratreal.proofs.network.subspaces import closures
from ratreal.proofs.network.subspaces.bounds import UpperBounds
from ratreal.proofs.network.subspaces.closures import InvariantSubspace
from ratreal.proofs.network.subspaces.covers import crowded_columns
from ratreal.proofs.network.subspaces.merging import allowed_signs, merged
from ratreal.proofs.network.subspaces.silence import muted, silent_neurons
from ratreal.proofs.network.subspaces.witnesses import Basis, Generators, Span, Ties
from ratreal.proofs.reading import Rejected
from ratreal.search.network import modular_closures as modular
from ratreal.search.network.lifter import Lifter
from ratreal.search.network.modular_closures import Closed
from ratreal.watch import Watch

_QUICK_PRIMES = 2
_RELATION_PRIMES = 7
# Up to this many states an echelon form is short, and keeps the names of the states.
_ALWAYS_LIFTED = 64


class Finder:
    """A bound needs only a count of generators. With `coordinates`, they must be independent too."""

    def __init__(
        self, ledger: UpperBounds, rng: np.random.Generator, watch: Watch, *, coordinates: bool = False
    ) -> None:
        self._ledger, self._rng, self._tick, self._coordinates = ledger, rng, watch.tick, coordinates
        self._lifter = Lifter(max(ledger.network.states, ledger.network.neurons), rng, watch.tick)

    def find(self, *, outputs: bool, x0: bool) -> None:
        """Bound what the outputs see, what happens from x0, or both."""
        ledger = self._ledger
        self.find_ties()
        if outputs:
            self.find_observed()
        if not x0:
            return
        self.find_reached()
        if outputs and ledger.witness.ties_from_x0.links:
            self._find(ledger.observed_from_x0_closure(), ledger.accept_observed_from_x0, ledger.observability)
        self._find(closures.steered(ledger.network_from_x0), ledger.accept_steered, ledger.reached.rank_bound)
        if (driven := ledger.driven_closure()) is not None:
            self._find(driven, ledger.accept_driven, ledger.accessibility - ledger.constant_directions())
        if outputs and ledger.accessibility < ledger.network.states and (forced := ledger.forced_closure()):
            self._find(forced, ledger.accept_forced)
        if outputs:
            self._lifter.attempt(lambda: self._offer_pairing(ledger.reached, ledger.accept_reached_pairing))
            self._lifter.attempt(lambda: self._offer_pairing(ledger.steered, ledger.accept_steered_pairing))

    def find_ties(self) -> None:
        ledger, lifter = self._ledger, self._lifter
        lifter.attempt(lambda: ledger.accept_ties(modular.ties_everywhere(ledger.network, lifter.field, self._rng)))

    def find_observed(self) -> None:
        self._find(closures.observed(self._ledger.network), self._ledger.accept_observed)

    def find_reached(self, signs: tuple[int, ...] | None = None) -> None:
        """`signs` narrows the kinds of tie that are looked for."""
        network = self._ledger.network
        silent = silent_neurons(network, self._tick)
        quiet = muted(network, silent)
        if silent.any():  # these go even if x0 reaches the whole space
            self._ledger.accept_reached(Ties(tuple((j, j, 0) for j in np.flatnonzero(silent).tolist())), None)

        def offer() -> None:
            ties = Ties()
            if network.x0 is not None:
                allowed = signs or allowed_signs(network)
                ties = modular.ties_from_x0(quiet, allowed, self._lifter.field, self._rng, self._tick)
            self._offer(closures.reached(merged(network, ties)), partial(self._ledger.accept_reached, ties))

        self._lifter.attempt(offer)

    def _find(self, closure: InvariantSubspace, accept: Callable[[Span], None], below: int | None = None) -> None:
        self._lifter.attempt(lambda: self._offer(closure, accept, below))

    def _offer(self, closure: InvariantSubspace, accept: Callable[[Span], None], below: int | None = None) -> None:
        """Offer the least closed subspace in its shortest form, if it has fewer dimensions than `below`."""
        lifter = self._lifter
        closed = Closed(closure, lifter.field, self._tick)
        if closed.span.rank >= (closure.width if below is None else below):
            return
        offer_basis = partial(lifter.offer, closed.span, lambda field: Closed(closure, field, self._tick).span, accept)
        if not closure.linear_is_scalar:
            if not offer_basis():
                self._offer(closure.relaxed, accept)
        elif not offer_basis(_QUICK_PRIMES):
            self._offer_generators(closure, closed, accept, offer_basis)

    def _offer_generators(
        self,
        closure: InvariantSubspace,
        closed: Closed,
        accept: Callable[[Span], None],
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
        ledger = self._ledger
        ranks = directions.rank_bound, ledger.observability_at_x0
        pairing = ledger.pairing(directions)
        if ledger.network.states not in ranks and self._lifter.echelon(pairing).rank < min(ranks):
            self._lifter.offer_row_space(pairing, accept)
