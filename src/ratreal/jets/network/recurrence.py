"""Every term of a long jet in turn, from N_(k+1) = N_k' + sign · N_k J on whole series.

Backward sweeps would take as many products. Here each is one wide matrix product, each convolution stays in
the cache, and the memory is that of one series.
"""

from typing import NamedTuple

import numpy as np

from ratreal.exact.rings import Array
from ratreal.jets.field import CompiledField
from ratreal.jets.network.operators import Operator, diagonal
from ratreal.watch import Tick


class SignedJacobian(NamedTuple):
    """sign · J, for J = linear + gate diag(gain) back."""

    sign: int
    linear: Operator
    gate: Operator
    back: Operator


class SeriesRecurrence:
    """N_0 = start + forcing back. Series come as (powers, jets, width), and are kept transposed."""

    def __init__(self, field: CompiledField, motion: SignedJacobian, gain: Array, start: Array, forcing: Array) -> None:
        self._field, self._motion = field, motion
        self._to_states = diagonal(field, np.ones(start.shape[1]))
        leaks, width = motion.linear.diagonal, len(start) + gain.shape[2]
        # Folding costs a product of its own, so it must save a third of each step.
        if leaks is not None and (leaks == leaks[0]).all() and 1.5 * width**2 < motion.gate.cost + motion.back.cost:
            start, forcing, gain = self._fold(leaks[0], start, forcing, gain)
        series = self._motion.back(forcing)
        series[0] = field.reduce(series[0] + start)
        self._series, self._gain = np.ascontiguousarray(series.T), np.ascontiguousarray(gain.T)
        self._found, self._scale = [series[0].copy()], np.ones(1)

    def _fold(self, leak: float, start: Array, forcing: Array, gain: Array) -> tuple[Array, Array, Array]:
        """A uniform leak keeps N in the span of `back` and `start`. In those coordinates two products become one."""
        field, (sign, _, gate, back), jets = self._field, self._motion, len(start)
        basis = np.concatenate([start, back.matrix()])
        self._to_states = Operator(field, basis.shape, (basis,))
        both, ones = np.pad(gate(basis), ((0, 0), (jets, 0))), np.ones(len(basis))
        gate = Operator(field, both.shape, (both,))
        self._motion = SignedJacobian(sign, diagonal(field, leak * ones), gate, diagonal(field, ones))
        margins = (0, 0), (0, 0), (jets, 0)
        return np.eye(jets, len(basis)), np.pad(forcing, margins), np.pad(gain, margins)

    def terms(self, orders: range, tick: Tick) -> Array:
        """N_k(0) / k! for these orders k, as (orders, jets, states)."""
        field = self._field
        while (order := len(self._found)) < orders.stop:
            self._advance()
            self._scale = field.reduce(self._scale * field.reciprocals(range(order, order + 1)))
            self._found.append(field.reduce(self._series[..., 0].T * self._scale))
            tick()
        return self._to_states(np.array(self._found[orders.start : orders.stop]))

    def _advance(self) -> None:
        """The series loses its last power."""
        series, (sign, linear, gate, back) = self._series, self._motion
        through = back.of_columns(self._field.series_product(gate.of_columns(series), self._gain))
        if (leaks := linear.diagonal) is None:
            through, leaks = through + linear.of_columns(series), np.zeros(len(series))
        self._series = self._field.derivative_plus(series, sign, leaks, through)
