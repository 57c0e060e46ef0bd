"""Power-series solutions of x' = Σ w_a(t) f(x, u_a), many side by side, extended one order at a time."""

import numpy as np

from ratreal.exact.rings import Array
from ratreal.jets.network.system import SystemAtPoint
from ratreal.proofs.network.trials import Batch


class BatchOfJets:
    """The Jacobian along jet j is L + W diag(gain[:, j](t)) A; `rates[k]` holds the t^k terms of σ(z)."""

    def __init__(self, system: SystemAtPoint, batch: Batch) -> None:
        self.system = system
        self.batch = batch
        self.inputs = system.inputs(batch)
        rates, self._slope_term = system.neurons(batch)
        self._channels = len(rates)
        length = 1 if system.is_affine else batch.order + 1
        self.rates = system.field.empty(length, *rates.shape)
        self.gain = system.field.empty(length, *rates.shape[1:])
        self._slopes = np.empty_like(self.rates)
        self._speeds = system.field.empty(length, rates[0].size)
        self._weights = system.field.empty(length, batch.blend, batch.count)
        self._state = system.starts(batch)
        self.order = 0
        self._record(rates)

    def extend(self) -> None:
        field, known, velocity = self.system.field, self.order + 1, self.velocity()
        self._speeds[self.order] = self.system.A.T(velocity).reshape(-1)
        slopes = self._slopes.reshape(len(self.gain), self._channels, self._speeds.shape[1])
        step = field.reciprocals(range(known, known + 1))
        rates = field.reduce(field.convolve(slopes, self._speeds, known, self._channels) * step)
        self._state = field.reduce(velocity * step)
        self.order = known
        self._record(rates.reshape(self.rates.shape[1:]))

    def _record(self, rates: Array) -> None:
        """Complete the current order, given its term of σ(z)."""
        field, order = self.system.field, self.order
        self.rates[order] = rates
        self._slopes[order] = self._slope_term(order, self.rates, self._speeds)
        self._weights[order] = field.weights(self.batch, f"blend {order}", int(order == 0))
        self.gain[order] = self._blended(self._slopes)

    def velocity(self) -> Array:
        """The current term of x'."""
        system, field, order = self.system, self.system.field, self.order
        inputs = field.reduce(np.einsum("aj,ajm->jm", self._weights[order], self.inputs))
        velocity = system.W.T(self._blended(self.rates)) + system.E.T(inputs)
        if not system.L.is_zero:
            velocity += system.L.T(self._state)
        return field.reduce(velocity + system.drift if order == 0 else velocity)

    def _blended(self, series: Array) -> Array:
        """The current term of Σ w_a(t) series_a(t)."""
        if self._channels == 1:
            return np.asarray(series[self.order, 0])
        terms = (self.order + 1) * self._channels
        weights = self._weights[self.order :: -1].reshape(terms, self.batch.count).T
        stacked = series[: self.order + 1].reshape(terms, *series.shape[2:]).swapaxes(0, 1)
        return self.system.field.stacked_product(np.ascontiguousarray(weights)[:, None], stacked)[:, 0]
