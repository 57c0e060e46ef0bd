"""The jets in ball arithmetic, for activations whose values no prime can stand for."""

from functools import partial

import numpy as np
from flint import arb

from ratreal.exact.arrays import View
from ratreal.exact.pieces import along_last_axis
from ratreal.exact.rings import Array
from ratreal.expressions.differential import Z
from ratreal.expressions.enclosures import Balls, OnlineSeries, enclose_all, excludes_zero
from ratreal.jets.arithmetic import Arithmetic
from ratreal.jets.network.system import SlopeRule, SystemAtPoint
from ratreal.models.network import Network
from ratreal.proofs.network.trials import BALL_DRAWS, BallPoint, Batch, ball_draw
from ratreal.watch import checkpoint


class BallSpan:
    """A row counts once elimination leaves it an entry whose ball excludes zero: that is a non-zero minor."""

    def __init__(self, width: int) -> None:
        self.width = width
        self._originals: list[Array] = []
        self._eliminated: list[tuple[int, Array]] = []

    @property
    def rank(self) -> int:
        return len(self._originals)

    @property
    def is_full(self) -> bool:
        return self.rank == self.width

    def add(self, rows: Array) -> int:
        """If time runs out, none of the rows is taken in."""
        originals, eliminated = [], list(self._eliminated)
        for original in rows:
            if len(eliminated) == self.width:
                break
            row = _remainder(original, eliminated)
            sizes = [entry.abs_lower() if entry.is_finite() else 0 for entry in row]
            pivot = max(range(self.width), key=sizes.__getitem__)
            if sizes[pivot] > 0:
                originals.append(original)
                eliminated.append((pivot, row / row[pivot]))
        self._originals, self._eliminated = self._originals + originals, eliminated
        return len(originals)

    def basis(self) -> Array:
        return np.array(self._originals, dtype=object).reshape(self.rank, self.width)

    def missing_axes(self) -> list[int]:
        """The coordinates whose unit vector is certainly not in the span of the rows that counted."""
        axes = np.eye(0 if self.is_full else self.width, dtype=object)
        return [i for i, axis in enumerate(axes) if any(map(excludes_zero, _remainder(axis, self._eliminated)))]


def _remainder(row: Array, eliminated: list[tuple[int, Array]]) -> Array:
    row = row + arb(0)
    for pivot, unit in eliminated:
        checkpoint()
        row = row - unit * row[pivot]
        row[pivot] = arb(0)
    return np.asarray(row)


class BallArithmetic(Balls, Arithmetic):
    modulus = BALL_DRAWS

    def __init__(self) -> None:
        self.view = View(self)

    def drawn(self, integers: Array) -> Array:
        return self.stored(ball_draw(integers), None)

    def reciprocals(self, integers: range) -> Array:
        return np.array([1 / arb(integer) for integer in integers], dtype=object)

    def row_space(self, width: int) -> BallSpan:
        return BallSpan(width)

    def convolve(self, left: Array, right: Array, terms: int, rows: int, offset: int = 0) -> Array:
        window = right[:terms, offset : offset + left.shape[2]]
        return along_last_axis(partial(np.einsum, "irw,iw->rw"), left[:terms, :rows], window[::-1])

    def stacked_product(self, left: Array, right: Array) -> Array:
        return along_last_axis(partial(np.matmul, left), right)


class BallSystem(SystemAtPoint):
    """Any activation with a differential system. FLINT's precision must be the point's throughout."""

    def __init__(self, network: Network, point: BallPoint) -> None:
        super().__init__(network, BallArithmetic(), point.start(network))
        assert network.activation.system is not None
        self._system = network.activation.system
        self._offsets = self.field.view(self._preactivations)

    def neurons(self, batch: Batch) -> tuple[Array, SlopeRule]:
        system, field = self._system, self.field
        inputs = self.inputs(batch)[: batch.blend if self.inputs_reach_neurons else 1]
        rates, *start = enclose_all([system.sigma(Z), *system.at(Z)], self._offsets + self.B.T(inputs))
        series = OnlineSeries([system.slope, *system.derivatives])
        xi_slopes = field.empty(batch.order + 1, system.size * len(rates), rates[0].size)

        def slope_term(order: int, _: Array, speeds: Array) -> Array:
            xi = np.array(start)
            if order:
                xi = field.convolve(xi_slopes, speeds, order, xi_slopes.shape[1]).reshape(xi.shape) / order
            slope, *others = (np.broadcast_to(term, rates.shape) for term in series.advance(system.named(list(xi))))
            xi_slopes[order] = np.array(others).reshape(xi_slopes.shape[1:])
            return slope

        return rates, slope_term
