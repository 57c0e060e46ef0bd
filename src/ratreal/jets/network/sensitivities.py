"""Rows of the observability codistribution and columns of the Lie algebra, from jets.

With Φ' = J Φ and Φ(0) = I, row k is the t^k term of (∂y/∂x) Φ, and column k that of Φ⁻¹ m, where m
is a difference of fields. Up to k!, these are N_k(0) and M_k(0) of N' + N J and M' - J M. Φ⁻¹
transposed solves Φ's equation with -Jᵀ for J, so one backward sweep serves both. It costs k
products for term k alone, which lets the search skip the terms that it does not need.
"""

import numpy as np

from ratreal.exact.rings import Array
from ratreal.jets.field import CompiledField
from ratreal.jets.network.operators import Operator
from ratreal.jets.network.recurrence import SeriesRecurrence, SignedJacobian
from ratreal.jets.network.trajectory import BatchOfJets
from ratreal.watch import Tick


class Sensitivities:
    """Terms of v(t) Φ(t) for v = start + forcing(t) back, and Φ' = sign (linear + gate diag(gain) back) Φ."""

    sign: int
    start: Array
    is_forced: bool

    def __init__(self, jets: BatchOfJets, linear: Operator, gate: Operator, back: Operator) -> None:
        self.jets = jets
        self._field = jets.system.field
        self._linear, self._gate, self._back = linear, gate, back
        self._recurrence: SeriesRecurrence | None = None

    def forcing(self, order: int, chosen: slice) -> Array:
        raise NotImplementedError

    def terms(self, orders: range, chosen: slice, tick: Tick) -> Array:
        """The terms of these orders for the chosen jets, as (orders, jets, states)."""
        if self._recurrence is not None:
            return self._recurrence.terms(orders, tick)[:, chosen]
        # Term k needs the gain only below t^k, but the forcing up to it.
        self._extend(orders[-1] - (not self.is_forced), tick)
        return self._sweep(orders[::-1], chosen, tick)[::-1]

    def expect_every_term(self, tick: Tick) -> None:
        """Get ready for most terms of all jets, up to the batch's order."""
        field = self._field
        if self._recurrence is not None or not isinstance(field, CompiledField):
            return
        self._extend(self.jets.batch.order, tick)
        forcing = np.zeros(self.jets.gain.shape)
        if self.is_forced:
            forcing = field.reduce(np.array([self.forcing(order, slice(None)) for order in range(len(forcing))]))
        motion = SignedJacobian(self.sign, self._linear, self._gate, self._back)
        self._recurrence = SeriesRecurrence(field, motion, self.jets.gain, self.start, forcing)

    def _extend(self, order: int, tick: Tick) -> None:
        while self.jets.order < order:
            self.jets.extend()
            tick()

    def _sweep(self, descending: range, chosen: slice, tick: Tick) -> Array:
        """The terms of these orders, from one pass that carries each order's vector down to order 0."""
        field, gain = self._field, self.jets.gain
        first = self.first(chosen)
        count, neurons = len(first), gain.shape[2]
        adjoint = np.tile(first, (len(descending), 1, 1))
        history = field.empty(descending[0], len(descending), count * neurons)
        steps = self.sign * field.reciprocals(range(1, descending[0] + 1))
        orders = np.array(descending)
        for depth in range(1, descending[0] + 1):
            live = min(len(orders), descending[0] - depth + 1)
            scaled = field.reduce(adjoint[:live] * steps[orders[:live] - depth, None, None])
            history[depth - 1, :live] = self._gate(scaled).reshape(live, -1)
            signal = field.convolve(history, gain.reshape(len(gain), -1), depth, live, chosen.start * neurons)
            signal = signal.reshape(live, count, neurons)
            if self.is_forced:
                signal = field.reduce(signal + self.forcing(depth, chosen))
            adjoint[:live] = self._onward(scaled, signal)
            tick()
        return adjoint

    def first(self, chosen: slice) -> Array:
        """The terms of order 0."""
        if not self.is_forced:
            return self.start[chosen]
        return self._field.reduce(self.start[chosen] + self._back(self._field.reduce(self.forcing(0, chosen))))

    def _onward(self, vectors: Array, signal: Array) -> Array:
        """The vectors times J, given the `signal` that they send through the neurons."""
        if self._linear.is_zero:
            return self._back(signal)
        return self._field.reduce(self._back(signal) + self._linear(vectors))


class ObservabilityRows(Sensitivities):
    """Each jet watches its own combination of the outputs."""

    sign = 1

    def __init__(self, jets: BatchOfJets) -> None:
        system, field = jets.system, jets.system.field
        super().__init__(jets, system.L, system.W, system.A)
        outputs = field.drawn(jets.batch.draw("outputs", (system.network.output_count,), field.modulus))
        self.start = system.C(outputs)
        self.is_forced = not system.H.is_zero
        self._readout = system.H(outputs)

    def forcing(self, order: int, chosen: slice) -> Array:
        return np.asarray(self._readout[chosen] * self.jets.gain[order, chosen])


class AccessibilityColumns(Sensitivities):
    """Each jet carries its own combination of the fields, with weights that sum to zero."""

    sign = -1

    def __init__(self, jets: BatchOfJets) -> None:
        system, field = jets.system, jets.system.field
        super().__init__(jets, system.L.T, system.A.T, system.W.T)
        self._contrast = field.weights(jets.batch, "contrast", 0)
        self.start = system.E.T(field.reduce(np.einsum("aj,ajm->jm", self._contrast, jets.inputs)))
        self.is_forced = system.inputs_reach_neurons

    def forcing(self, order: int, chosen: slice) -> Array:
        rates = self.jets.rates[order, :, chosen]
        return np.asarray(np.einsum("aj,ajh->jh", self._contrast[:, chosen], rates))
