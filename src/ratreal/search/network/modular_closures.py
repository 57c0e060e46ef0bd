"""Ties and closures modulo a prime. These only propose: a prime can make unequal weights look equal."""

from collections.abc import Iterator

import numpy as np

from ratreal.exact.arrays import Zeros, ones
from ratreal.exact.conversion import as_exact
from ratreal.exact.rings import Array
from ratreal.jets.echelon import Echelon
from ratreal.jets.field import PrimeField
from ratreal.jets.network.operators import Operator, operator
from ratreal.models.inputs import first_input, input_differences
from ratreal.models.network import Network, replaced
from ratreal.proofs.network.subspaces import closures
from ratreal.proofs.network.subspaces.closures import InvariantSubspace
from ratreal.proofs.network.subspaces.merging import allowed_signs
from ratreal.proofs.network.subspaces.witnesses import Ties
from ratreal.watch import Tick

# Random states at which neurons are compared. Two that differ agree at all four about once in p^4 = 2^76.
_PROBES = 4
# Powers taken ahead of the elimination, and at most a quarter of the rank so far: they are wasted once it stops.
_BLOCK_ROWS = 64


class ModularClosure:
    """The least subspace mod p that satisfies a closure. `live` marks the neurons that get a signal."""

    def __init__(self, closure: InvariantSubspace, field: PrimeField, tick: Tick) -> None:
        self._closure, self._field, self._tick = closure, field, tick
        self._gate = operator(field, closure.gate)
        self._linear = None if closure.linear_is_scalar else operator(field, closure.linear)
        self._single = closure.single
        self._group_signals = [Echelon(field, len(group)) for group in closure.groups]
        self.span = Echelon(field, closure.width)
        self.live = np.zeros(len(closure.rows), dtype=bool)
        self.extend(np.concatenate([field.view(closure.seeds), self._brought_in(field.view(closure.signals))]))

    def extend(self, rows: Array) -> None:
        while self.span.rank < self.span.width and len(rows):
            self._tick()
            known = self.span.rank
            self.span.add(rows)
            if self.span.is_full:
                return
            fresh = self.span.basis(known)
            rows = self._brought_in(self._gate(fresh))
            if self._linear is not None:
                rows = np.concatenate([rows, *self._images(self._linear, fresh)])

    def _images(self, linear: Operator, fresh: Array) -> Iterator[Array]:
        """The rows' images, and then powers on the last of them: elimination is slow for a few rows at a time."""
        yield (images := linear(fresh))
        for _ in range(min(self.span.rank // 4, _BLOCK_ROWS, self.span.width - self.span.rank) - len(fresh)):
            yield (images := linear(images[-1:]))

    def _brought_in(self, signals: Array) -> Array:
        woken = signals.any(axis=0) & ~self.live
        self.live |= woken
        if not (woken.any() or self._closure.groups):
            return np.zeros((0, self.span.width))
        weights = self._field.view(self._closure.rows)
        self._tick()
        rows = [weights[woken & self._single]]
        for group, seen in zip(self._closure.groups, self._group_signals, strict=True):
            self._tick()
            if growth := seen.add(signals[:, group]):
                rows.append(self._field.matmul(seen.basis(seen.rank - growth), weights[group]))
        return np.concatenate(rows)


def ties_at(
    network: Network, allowed: tuple[int, ...], states: Array, field: PrimeField, rng: np.random.Generator
) -> Ties:
    """The neurons whose pre-activations agree, up to sign if allowed, at each of a few states."""
    differences = input_differences(network)
    inputs = field.view(first_input(network)) + field.matmul(
        _random(rng, field, differences.shape[1]), field.view(differences).T
    )
    values = operator(field, network.A).T(states) + operator(field, network.B).T(field.reduce(inputs))
    signatures = (values + field.view(network.b)).T.astype(np.int64)
    first_seen: dict[tuple[int, ...], int] = {}
    links = []
    both_signs = zip((signatures % field.prime).tolist(), (-signatures % field.prime).tolist(), strict=True)
    for neuron, (plus, minus) in enumerate(both_signs):
        if 0 in allowed and not any(plus):
            links.append((neuron, neuron, 0))
        elif -1 in allowed and tuple(minus) in first_seen:
            links.append((neuron, first_seen[tuple(minus)], -1))
        elif first_seen.setdefault(tuple(plus), neuron) != neuron:
            links.append((neuron, first_seen[tuple(plus)], 1))
    return Ties(tuple(links))


def ties_everywhere(network: Network, field: PrimeField, rng: np.random.Generator) -> Ties:
    return ties_at(network, allowed_signs(network), _random(rng, field, network.states), field, rng)


def ties_from_x0(
    network: Network, allowed: tuple[int, ...], field: PrimeField, rng: np.random.Generator, tick: Tick
) -> Ties:
    """The ties that hold on the least invariant x0 + S: grow S from nothing, splitting groups as it grows."""
    assert network.x0 is not None
    # Where signs are tied, every neuron adds σ(0) W_j to the drift besides its group's direction.
    rest = as_exact(network.activation.value_at_zero if len(allowed) > 1 else 0)
    at_rest = network.d + network.W @ (ones(network.neurons) * rest)
    silenced = replaced(network, W=Zeros(network.W.shape), d=at_rest)
    reached = ModularClosure(closures.reached(silenced), field, tick)
    columns, origin = operator(field, network.W).T, field.view(network.x0)
    added: set[tuple[tuple[int, int], ...]] = set()
    while not reached.span.is_full:
        moves = field.matmul(_random(rng, field, reached.span.rank), reached.span.basis())
        ties = ties_at(network, allowed, field.reduce(origin + moves), field, rng)
        groups = [group for group in _groups(network, ties) if group not in added]
        if not groups:
            return ties
        added.update(groups)
        members = np.zeros((len(groups), network.neurons))
        for row, group in zip(members, groups, strict=True):
            neurons, signs = zip(*group, strict=True)
            row[list(neurons)] = signs
        if len(groups) == network.neurons:
            break
        reached.extend(columns(members))
    return Ties()


def _groups(network: Network, ties: Ties) -> list[tuple[tuple[int, int], ...]]:
    groups = {neuron: [(neuron, 1)] for neuron in range(network.neurons)}
    for neuron, leader, sign in ties.links:
        del groups[neuron]
        if sign:
            groups[leader].append((neuron, sign))
    return [tuple(group) for group in groups.values()]


def _random(rng: np.random.Generator, field: PrimeField, width: int) -> Array:
    return field.integers(rng.integers(field.prime, size=(_PROBES, width)))
