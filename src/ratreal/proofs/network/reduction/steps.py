"""The changes of state that shrink a network. Each takes a subspace that `UpperBounds` has accepted.

Lemma. If x0 + S holds the motion, coordinates on it obey a network of the same kind. If the rows R are closed as
`closures.observed` asks, then R x obeys one too, and gives the outputs. Neither changes the input-output map.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from ratreal.exact.arrays import Exact, Zeros, concatenate, identity, ones
from ratreal.exact.decisions import is_scalar, is_zero, nonzero_entries, nonzero_rows
from ratreal.exact.rings import Array
from ratreal.models.inputs import first_input, input_coordinates
from ratreal.models.network import Network, replaced
from ratreal.proofs.network.subspaces import closures
from ratreal.proofs.network.subspaces.closures import ExactBasis, InvariantSubspace, spanning_rows
from ratreal.proofs.network.subspaces.witnesses import Basis, Generators, Subspace
from ratreal.proofs.reading import Rejected
from ratreal.storable import storable

# Rows made into fractions at once, so that a large matrix never is.
_BLOCK = 64


@storable
@dataclass(frozen=True)
class Affine:
    """The state `matrix` @ s + `offset`."""

    matrix: Exact
    offset: Exact

    def rows(self, parameters: Sequence[str]) -> Iterator[dict[str, Fraction]]:
        """Each state's non-zero coefficients by parameter, with its offset under "1"."""
        offsets = {index: value for (index,), value in nonzero_entries(self.offset)}
        for start in range(0, len(self.offset), _BLOCK):
            block = self.matrix[start : start + _BLOCK]
            rows: list[dict[str, Fraction]] = [{} for _ in range(len(block))]
            for (row, column), value in nonzero_entries(block):
                rows[row][parameters[column]] = value
            for index, terms in enumerate(rows, start):
                yield terms | ({"1": offsets[index]} if index in offsets else {})


def restricted(network: Network, span: Subspace | None) -> tuple[Network, Affine]:
    """The network on x0 + `span`, and the old state in terms of the new."""
    if span is None:
        return network, Affine(identity(network.states), Zeros((network.states,)))
    if network.x0 is None:
        raise Rejected("a network without x0 cannot be restricted to what x0 reaches")
    if isinstance(span, Basis):
        basis = ExactBasis(span, network.states)
        kept, matrix = basis.pivots, basis.rows.T
        offset = network.x0 - matrix @ network.x0[kept]
        if is_zero(offset):  # far cheaper to see here than in each bias that it enters
            offset = Zeros(offset.shape)
        drift = network.d + network.L @ offset
        field = {"L": _leak(network, kept, network.L[kept] @ matrix), "x0": network.x0[kept]}
        field |= {"W": network.W[kept], "E": network.E[kept], "d": drift[kept]}
    else:
        rows, mixing, leak = _generators(closures.reached(network), span)
        matrix, offset, coordinates = rows.T, network.x0, input_coordinates(network)
        # The generators are the input directions, the drift at x0, and the neurons' columns.
        steering = mixing[:, : len(coordinates)] @ coordinates
        field = {"L": leak.T, "x0": Zeros((len(rows),)), "E": steering}
        field |= {
            "W": mixing[:, len(coordinates) + 1 :],
            "d": mixing[:, len(coordinates)] - steering @ first_input(network),
        }
    A, C = network.A, network.C
    readings = {"A": A @ matrix, "b": network.b + A @ offset, "C": C @ matrix, "e": network.e + C @ offset}
    return replaced(network, **field, **readings), Affine(matrix, offset)


def divided(network: Network, span: Subspace | None) -> tuple[Network, Exact, Array]:
    """The network of the states `span` @ x, that matrix, and the neurons that still feed something."""
    A, C, L, rows = network.A, network.C, network.L, identity(network.states)
    live = np.arange(network.neurons)
    if isinstance(span, Basis):
        basis = ExactBasis(span, network.states)
        rows, kept = basis.rows, basis.pivots
        A, C, L = A[:, kept], C[:, kept], _leak(network, kept, rows @ L[:, kept])
    elif span is not None:
        rows, mixing, L = _generators(closures.observed(network), span)
        live = live[np.isin(live, span.neurons)]
        A, C = mixing.T[len(C) :], mixing.T[: len(C)]
    W = rows @ network.W
    feeds = nonzero_rows(W.T)[live] | nonzero_rows(network.H.T)[live]
    neurons = live[feeds]
    if span is None and feeds.all():
        return network, rows, neurons
    smaller = replaced(
        network,
        **{"A": A[np.flatnonzero(feeds)], "B": network.B[neurons], "b": network.b[neurons], "C": C, "L": L},
        **{"W": W[:, neurons], "H": network.H[:, neurons], "E": rows @ network.E, "d": rows @ network.d},
        x0=None if network.x0 is None else rows @ network.x0,
    )
    return smaller, rows, neurons


def _generators(closure: InvariantSubspace, span: Generators) -> tuple[Exact, Exact, Exact]:
    """Rows for the span, the columns that give the seeds and the neurons in terms of those, and what `linear` does."""
    relaxed, named = closure.relaxed, np.unique(np.array(span.neurons, dtype=np.int64))
    rows, mixing = spanning_rows(relaxed.generated_by(named), span)
    leak = _scalar(relaxed.linear, len(rows))
    states = named[named >= len(closure.rows)] - len(closure.rows)
    if len(states) == 0:
        return rows, mixing, leak
    return rows, mixing[:, : -len(states)], leak + rows[:, states] @ mixing.T[-len(states) :]


def _leak(network: Network, kept: Array, general: Exact) -> Exact:
    return _scalar(network.L, len(kept)) if is_scalar(network.L) else general


def _scalar(matrix: Exact, size: int) -> Exact:
    return identity(size) * (matrix[0, 0] if len(matrix) else Zeros(()))


def with_own_neurons(network: Network) -> Network:
    """A linear network as x' = identity(A x + B u + b), and any other with a W that is plainly the identity."""
    unit, outputs = identity(network.states), network.output_count
    if network.neurons == 0 and network.activation.name == "identity":
        zeros = {"L": None, "E": None, "d": None, "H": Zeros((outputs, network.states))}
        return replaced(network, A=network.L, B=network.E, b=network.d, W=unit, **zeros)
    is_unit = network.W.shape == unit.shape and is_zero(network.W - unit)
    return replaced(network, W=unit) if is_unit else network


def shifted(network: Network, shift: Exact, unit_gain: Exact | None) -> Network:
    """The network of x + `shift`. With `unit_gain` @ u = 1 for every input value, B absorbs the bias."""
    if network.x0 is None or shift.shape != (network.states,):
        raise Rejected("a shift does not fit the network")
    B, b = network.B, network.b - network.A @ shift
    if unit_gain is not None:
        values = network.inputs
        if values is None or len(unit_gain) != values.shape[1] or not is_zero(values @ unit_gain - ones(len(values))):
            raise Rejected("the inputs do not hold a constant that could absorb a bias")
        B, b = B + b[:, None] * unit_gain[None], Zeros(b.shape)
    d, e = network.d - network.L @ shift, network.e - network.C @ shift
    return replaced(network, B=B, b=b, d=d, e=e, x0=network.x0 + shift)


def with_carrier(network: Network) -> Network:
    """One more neuron, at rest at 1, whose outgoing weights are the biases of x' = σ(A x + B u + b), y = C x + e."""
    unbiased = replaced(network, b=None, e=None)
    if network.x0 is None or not unbiased.is_paper_form or network.activation.value_at_zero != 0:
        raise Rejected("no resting neuron can carry this network's biases")
    rest = Zeros((1, network.states + 1))
    return Network(
        A=concatenate([concatenate([network.A.T, network.b[None]]).T, rest]),
        B=concatenate([network.B, Zeros((1, network.input_count))]),
        C=concatenate([network.C.T, network.e[None]]).T,
        x0=concatenate([network.x0, ones(1)]),
        inputs=network.inputs,
        activation=network.activation,
    )
