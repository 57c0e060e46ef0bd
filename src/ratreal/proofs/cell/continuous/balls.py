"""Jets in ball arithmetic, at FLINT's current precision. They ask nothing of the program but a regular point.

Every ball holds the true value. So if elimination finds r pivots that exclude 0, a minor of size r is not 0.

On a kink the slope's ball holds both slopes, and a jet under one input value counts up to the first order. Its field
and its output are Lipschitz, and so is the output's derivative in time unless the kink lies on the way to the output.
The balls hold their generalised gradients, so the inverse function theorem applies (Clarke, 1976). The bracket of the
one field with itself is a ball around 0, which gives no pivot.
"""

import math
from fractions import Fraction
from typing import Any

import numpy as np
from flint import arb, arb_poly, ctx

from ratreal.exact.arrays import Exact, View
from ratreal.exact.pieces import entrywise
from ratreal.exact.rings import Array
from ratreal.expressions.differential import Z
from ratreal.expressions.enclosures import Balls, ball, enclose_all, excludes_zero
from ratreal.models.activations import EXP, Activation, Elu, PiecewiseLinear
from ratreal.models.cell import STATE, Cell
from ratreal.proofs.cell.bounds.paths import all_entries, downstream
from ratreal.proofs.cell.chains import drawn_integers
from ratreal.proofs.cell.conditions import has_kink
from ratreal.proofs.cell.continuous.leads import Lead, end_of
from ratreal.proofs.cell.continuous.series import PlainFlow, Terms, stacked
from ratreal.proofs.cell.continuous.trials import chosen_values
from ratreal.proofs.network.trials import BALL_DRAWS, Batch, ball_draw
from ratreal.proofs.reading import Rejected
from ratreal.watch import checkpoint

# Where there are kinks, states and inputs are up to 2^6 times larger, to wake the neurons that small ones leave dead.
_OCTAVES = 7
# From this many terms, FLINT's product of polynomials repays the conversion.
_LONG_SERIES = 12


def state_dependence(cell: Cell) -> dict[int, Array]:
    """For each step, the entries that may depend on x."""
    return downstream(cell, all_entries(cell, [STATE]))


def _each(test: Any, values: Array) -> Array:
    return np.asarray(entrywise(np.frompyfunc(test, 1, 1), values), dtype=bool)


def drawn_settings(cell: Cell, key: str, label: str, rows: int, size: int) -> Array:
    """States or values of a free input, one a row, as exact floats."""
    octaves = _OCTAVES if any(map(has_kink, cell.activations)) else 1
    scales = 2.0 ** drawn_integers(key, f"{label}'s scale", (rows, 1), octaves)
    return np.asarray(ball_draw(drawn_integers(key, label, (rows, size), BALL_DRAWS)) * scales)


class BallPlace:
    """What the batches of one trial share: the state, and the weights as balls."""

    def __init__(self, cell: Cell, state_key: str | None, lead: Lead | None = None) -> None:
        self.cell, self.view, self.dependence = cell, View(Balls()), state_dependence(cell)
        if state_key is not None:
            self.x = self.settings(state_key, "state", 1, cell.states)[0]
        else:
            assert cell.x0 is not None
            self.x = self.numbers(cell.x0) if lead is None else end_of(cell, lead, ctx.prec)

    def numbers(self, array: Exact) -> Array:
        """Exact zeros arrive as Python integers, which must not meet Python's division."""
        return entrywise(lambda part: part + arb(0), self.view(array))

    def settings(self, key: str, label: str, rows: int, size: int) -> Array:
        return Balls().stored(drawn_settings(self.cell, key, label, rows, size), None)


class BallFlow(PlainFlow):
    """A jet is `kept` if at t = 0 every value is finite, and no kink that depends on x is too near for its order."""

    dtype = object

    def __init__(self, place: BallPlace, batch: Batch) -> None:
        if batch.kicked:
            raise Rejected("jets in balls cannot be kicked")
        self._place, cell = place, place.cell
        self.kept = np.ones(batch.count, dtype=bool)
        if cell.inputs is None or not cell.input_count:
            u = place.settings(batch.key, "inputs", batch.count * batch.blend, cell.input_count)
        else:
            u = place.numbers(cell.inputs)[chosen_values(cell, batch)]
        super().__init__(cell, batch, place.x[None, None], u.reshape(batch.count, batch.blend, cell.input_count))

    def _require(self, holds: Array) -> None:
        self.kept &= holds.all(axis=(1, 2))

    def numbers(self, array: Exact) -> Array:
        return self._place.numbers(array)

    def rational(self, value: Fraction) -> Any:
        return ball(value)

    def draws(self, label: str, *shape: int) -> Array:
        return Balls().stored(
            ball_draw(drawn_integers(self.batch.key, label, (self.batch.count, *shape), BALL_DRAWS)), None
        )

    def inverse(self, values: Array) -> Array:
        values = values + arb(0)
        self._require(_each(excludes_zero, values))
        return np.asarray(1 / values)

    def product(self, rows: Array, matrix: Exact, *, turned: bool) -> Array:
        weights = self._place.view(matrix)
        return Balls().matmul(rows, weights.T if turned else weights)

    def series_product(self, factor: Terms, series: Array) -> Array:
        length = len(series)
        if min(len(factor), length) < _LONG_SERIES:
            return super().series_product(factor, series)
        left, right = np.broadcast_arrays(stacked(factor, length), series)
        products = np.full((math.prod(left.shape[1:]), length), arb(0), dtype=object)
        for row, one, other in zip(products, left.reshape(length, -1).T, right.reshape(length, -1).T, strict=True):
            checkpoint()
            terms = (arb_poly(one.tolist()) * arb_poly(other.tolist())).coeffs()[:length]
            row[: len(terms)] = terms
        return products.T.reshape(left.shape)

    def neurons(self, activation: Activation, z: Terms, place: int) -> tuple[Terms, Terms]:
        if isinstance(activation, PiecewiseLinear | Elu):
            return self._two_sided(activation, z, place)
        assert activation.system is not None
        starts = enclose_all(activation.system.at(Z), z[0])
        for start in starts:
            self._require(_each(arb.is_finite, start))
        return self.smooth(activation.system, starts, z)

    def _two_sided(self, activation: PiecewiseLinear | Elu, z: Terms, place: int) -> tuple[Terms, Terms]:
        """`above` is 1 above the kink and 0 below it, or a ball around both. `down` is the part of z below it."""
        argument = z[0] + arb(0)
        is_known = _each(excludes_zero, argument)
        if self.batch.blend > 1 or self.batch.order > (place not in self.cell.needed_for(self.cell.output)):
            self._require(is_known | ~self._place.dependence[place])
        shares = np.array([arb(0), arb(1), arb(0).union(arb(1))], dtype=object)
        above = Terms([shares[np.where(is_known, _each(lambda entry: entry > 0, argument), 2)]])
        below = self.subtract(self.number(1), above)
        down = self.multiply(below, z)
        if isinstance(activation, PiecewiseLinear):
            scale = slope = self.number(activation.leak)
        else:
            power, _ = self.neurons(EXP, down, place)
            scale, down = self.number(activation.alpha), self.subtract(power, self.number(1))
            slope = self.multiply(scale, power)
        value = self.add(self.multiply(above, z), self.multiply(scale, down))
        return value, self.add(slope, self.multiply(above, self.subtract(self.number(1), slope)))


def independent_balls(rows: Array) -> Array:
    """Some of the rows that are certainly independent. In each the entry that is certainly largest is the pivot."""
    chosen: list[int] = []
    units: list[tuple[int, Array]] = []
    for index, original in enumerate(rows):
        if len(units) == rows.shape[1]:
            break
        row = original + arb(0)
        for column, unit in units:
            checkpoint()
            row = row - unit * row[column]
            row[column] = arb(0)
        if pivots := [column for column, entry in enumerate(row) if excludes_zero(entry)]:
            pivot = max(pivots, key=lambda column: row[column].abs_lower())
            chosen.append(index)
            units.append((pivot, row / row[pivot]))
    return rows[chosen]
