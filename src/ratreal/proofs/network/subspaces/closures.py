"""The invariant subspaces that bound the ranks, each stated as a closure, and their exact check.

Lemma. The Jacobian is L + Σ σ'(z_j) W_j A_j, and neurons that are tied share σ'. A space of rows that L keeps, and the
sum of the W_j A_j over each group, is therefore kept by the Jacobian and by all its derivatives. If it holds the
differentials of the outputs, it holds those of all their Lie derivatives. Transposed, the same goes for the fields and
their brackets. `accept` tests these conditions over the rationals.
"""

from collections import Counter
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

import numpy as np

from ratreal.exact.arrays import Exact, Stored, Zeros, concatenate, identity, ones
from ratreal.exact.conversion import as_exact
from ratreal.exact.decisions import all_zero, is_scalar, nonzero_entries, nonzero_pattern, nonzero_rows
from ratreal.exact.rings import Array
from ratreal.models.inputs import first_input, input_differences
from ratreal.models.network import Network, replaced
from ratreal.proofs.network.subspaces.covers import most_krylov_rank
from ratreal.proofs.network.subspaces.merging import leaders_and_signs
from ratreal.proofs.network.subspaces.witnesses import Basis, Generators, Subspace, Ties
from ratreal.proofs.reading import Rejected
from ratreal.watch import Tick


@dataclass(frozen=True)
class InvariantSubspace:
    """Asks for a space of rows that holds `seeds` and is kept by `linear` and by every neuron.

    A row v sends the signal v @ gate into the neurons, as do the rows of `signals`. A signal s
    brings in s[j] · rows[j] for each neuron j alone, and the sum of those terms for each of `groups`.
    """

    seeds: Exact
    linear: Exact
    gate: Exact
    signals: Exact
    rows: Exact
    groups: tuple[Array, ...] = ()

    @property
    def width(self) -> int:
        return len(self.linear)

    @property
    def single(self) -> Array:
        """Which neurons are in no group."""
        single = np.ones(len(self.rows), dtype=bool)
        for group in self.groups:
            single[group] = False
        return single

    @property
    def linear_is_scalar(self) -> bool:
        return is_scalar(self.linear)

    @cached_property
    def relaxed(self) -> "InvariantSubspace":
        """With a scalar for `linear`, and a further neuron for each row of the rest. What it keeps, this one keeps."""
        if self.linear_is_scalar:
            return self
        places, unit = np.arange(self.width), identity(self.width)
        diagonal = Counter(value for _, value in nonzero_entries(self.linear[places, places]))
        diagonal[Fraction(0)] = self.width - diagonal.total()
        scalar = unit * as_exact(diagonal.most_common(1)[0][0])
        gate = concatenate([self.gate.T, unit]).T
        signals = concatenate([self.signals.T, Zeros((self.width, len(self.signals)))]).T
        return InvariantSubspace(
            self.seeds, scalar, gate, signals, concatenate([self.rows, self.linear - scalar]), self.groups
        )

    def generated_by(self, neurons: Array) -> Exact:
        return concatenate([self.seeds, self.rows if len(neurons) == len(self.rows) else self.rows[neurons]])


def observed(network: Network) -> InvariantSubspace:
    """Holds the differentials of the outputs and of all their Lie derivatives, at every state."""
    return InvariantSubspace(network.C, network.L, network.W, network.H, network.A)


def observed_from_x0(network: Network, ties: Ties) -> InvariantSubspace:
    """The same wherever `ties` hold: tied neurons share σ', and one tied to zero has the constant σ'(0)."""
    leaders, signs = leaders_and_signs(network, ties)
    slope = network.activation.slope_at_zero
    if slope is None:  # irrational, so the neurons at rest are one more group
        leaders, signs = np.where(signs == 0, -1, leaders), np.ones_like(signs)
    resting = as_exact(signs == 0) * as_exact(slope or 0)
    moving = np.flatnonzero(signs)
    names, sizes = np.unique(leaders[moving], return_counts=True)
    return InvariantSubspace(
        network.C + (network.H * resting) @ network.A,
        network.L + (network.W * resting) @ network.A,
        network.W[:, moving],
        network.H[:, moving],
        network.A[moving],
        tuple(np.flatnonzero(leaders[moving] == name) for name in names[sizes > 1]),
    )


def reached(network: Network) -> InvariantSubspace:
    """A space S that holds the velocity everywhere on x0 + S; without x0, everywhere."""
    drift = network.d + network.E @ first_input(network)
    seeds = [(network.E @ input_differences(network)).T]
    if network.x0 is None:
        seeds += [drift[None], network.L.T]
    else:
        seeds += [(drift + network.L @ network.x0)[None]]
    gate = Zeros((network.states, network.neurons))
    return InvariantSubspace(concatenate(seeds), network.L.T, gate, ones(1, network.neurons), network.W.T)


def forced(network: Network) -> InvariantSubspace:
    """Holds x(t) - e^(Lt) x(0), from every start."""
    return reached(replaced(network, x0=Zeros((network.states,))))


def steered(network: Network) -> InvariantSubspace:
    """Holds the differences between the fields and all their brackets: the Lie algebra but for one field."""
    differences = input_differences(network)
    seeds, signals = (network.E @ differences).T, (network.B @ differences).T
    return InvariantSubspace(seeds, network.L.T, network.A.T, signals, network.W.T)


def driven(network: Network, varies: Array) -> InvariantSubspace | None:
    """What the inputs and the neurons that are marked as varying with the state add to the velocity.

    With a diagonal leak, the other neurons add only `constant_directions`, however many
    they are. Those directions are not rational, so no closure can hold them more tightly.
    """
    if (~varies).sum() <= 1:
        return None
    seeds, gate = (network.E @ input_differences(network)).T, Zeros((network.states, network.neurons))
    return InvariantSubspace(seeds, network.L.T, gate, as_exact(varies)[None], network.W.T)


class ExactBasis:
    """A `Basis` as exact arrays."""

    def __init__(self, basis: Basis, width: int) -> None:
        pivots = set(basis.pivots)
        if len(pivots) != len(basis.pivots) or not pivots <= set(range(width)):
            raise Rejected("a subspace has pivots that repeat or are out of range")
        if not all(0 <= row < len(pivots) and 0 <= at < width and at not in pivots for row, at, _ in basis.entries):
            raise Rejected("a subspace has an entry that is out of range or on a pivot")
        if len({(row, at) for row, at, _ in basis.entries}) != len(basis.entries):
            raise Rejected("a subspace gives an entry twice")
        self.pivots = np.array(basis.pivots, dtype=np.int64)
        self.free = np.delete(np.arange(width), self.pivots)
        units = np.zeros((len(pivots), width), dtype=np.int8)
        units[np.arange(len(pivots)), self.pivots] = 1
        rest = _sparse(units.shape, basis)
        self.rows = as_exact(units) + rest
        self._tail = rest[:, self.free]

    def remainder(self, rows: Exact) -> Exact:
        """Zero in exactly those rows that lie in the subspace."""
        return rows[:, self.free] - rows[:, self.pivots] @ self._tail


def _sparse(shape: tuple[int, ...], basis: Basis) -> Exact:
    if not basis.entries:
        return Zeros(shape)
    rows, columns, values = zip(*basis.entries, strict=True)
    places = np.zeros(shape, dtype=np.int32)
    places[rows, columns] = np.arange(1, len(values) + 1)
    ratios = np.array([(0, 1), *(value.as_integer_ratio() for value in values)], dtype=object)
    return Stored(ratios[:, 0], ratios[:, 1])[places]


def accept(closure: InvariantSubspace, span: Subspace | None, tick: Tick) -> Exact:
    """Rows whose span is closed, with `rank_bound` at least its dimension. Raises `Rejected` otherwise."""
    if span is None:
        return identity(closure.width)
    if isinstance(span, Generators):
        rows, must_vanish = _generator_conditions(closure.relaxed, span)
    else:
        rows, must_vanish = _basis_conditions(closure, span, tick)
    if not all_zero(must_vanish, tick):
        raise Rejected("a subspace is not invariant")
    return rows


def dimension_bound(closure: InvariantSubspace, span: Subspace | None, rows: Exact) -> int:
    """Of the least closed space, which the accepted `rows` hold. In a linear network, the zeros may allow less."""
    if len(closure.rows) or closure.linear_is_scalar or not isinstance(span, Generators):
        return rows.rank_bound
    return min(rows.rank_bound, most_krylov_rank(*map(nonzero_pattern, (closure.seeds, closure.relaxed.rows))))


def _generator_conditions(closure: InvariantSubspace, span: Generators) -> tuple[Exact, list[Exact]]:
    if not set(span.neurons) <= set(range(len(closure.rows))):
        raise Rejected("a subspace names neurons that do not exist")
    inside = np.unique(np.array(span.neurons, dtype=np.int64))
    outside = np.delete(np.arange(len(closure.rows)), inside)
    generators = closure.generated_by(inside)
    rows, _ = spanning_rows(generators, span)
    sent = (generators if span.axes is None else rows) @ closure.gate[:, outside]
    must_vanish = [closure.signals[:, outside], sent]
    if span.relations is not None:
        must_vanish.append(ExactBasis(span.relations, len(generators)).remainder(generators.T))
    return rows, must_vanish


def spanning_rows(generators: Exact, span: Generators) -> tuple[Exact, Exact]:
    """Rows that span the `generators`, and the columns that give each generator in terms of those."""
    count, width = generators.shape
    if span.axes is None:
        if span.relations is None:
            return generators, identity(count)
        relations = ExactBasis(span.relations, count)
        return generators[relations.pivots], relations.rows
    if span.relations is not None or not set(span.axes) <= set(range(width)):
        raise Rejected("a subspace names axes that do not exist, or has both axes and relations")
    is_axis = np.isin(np.arange(width), span.axes)
    axes, beyond = np.flatnonzero(is_axis), generators * as_exact(~is_axis)
    kept = np.flatnonzero(nonzero_rows(beyond))
    return concatenate([identity(width)[axes], beyond[kept]]), concatenate([generators.T[axes], identity(count)[kept]])


def _basis_conditions(closure: InvariantSubspace, span: Basis, tick: Tick) -> tuple[Exact, list[Exact]]:
    basis = ExactBasis(span, closure.width)
    signals = concatenate([closure.signals, basis.rows @ closure.gate])
    outside = basis.remainder(closure.rows)
    must_vanish = [basis.remainder(closure.seeds)]
    if not closure.linear_is_scalar:
        must_vanish.append(basis.remainder(basis.rows @ closure.linear))
    must_vanish += [signals[:, group] @ outside[group] for group in closure.groups]
    must_vanish.append(outside[np.flatnonzero(closure.single & nonzero_rows(signals.T, tick))])
    return basis.rows, must_vanish
