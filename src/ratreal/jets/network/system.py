"""A network at one point, in the jets' arithmetic."""

from collections.abc import Callable
from functools import cached_property, partial

import numpy as np

from ratreal.exact.arrays import Exact, View
from ratreal.exact.conversion import as_exact
from ratreal.exact.decisions import is_zero
from ratreal.exact.rings import Array, Residues
from ratreal.jets.arithmetic import Arithmetic
from ratreal.jets.field import field_for
from ratreal.jets.network.krylov import ConstantJacobian
from ratreal.jets.network.operators import diagonal, operator
from ratreal.models.activations import Logistic, PiecewiseLinear
from ratreal.models.inputs import input_differences
from ratreal.models.kinks import at_unit_slope
from ratreal.models.network import Network
from ratreal.proofs.network.trials import Batch, ModularPoint

# The t^k term of σ'(z), from k, the series of σ(z) up to t^k, and the flattened series of z' below t^k.
SlopeRule = Callable[[int, Array, Array], Array | float]


class SystemAtPoint:
    """The weights as operators, and the neurons' values at the point for any input."""

    def __init__(self, network: Network, field: Arithmetic, start: Exact) -> None:
        self.network = network
        self.field = field
        self.state = field.view(start)
        self._preactivations = network.A @ start + network.b
        self.A, self.B, self.C = (operator(field, weights) for weights in (network.A, network.B, network.C))
        self.L, self.W, self.E = (operator(field, weights) for weights in (network.L, network.W, network.E))
        self.H = operator(field, network.H)
        self.drift = field.view(network.d)
        self._input_values = None if network.inputs is None else field.view(network.inputs)
        self.inputs_reach_neurons = not is_zero(network.B @ input_differences(network))
        self.is_affine = False
        # Whether jets can differ widely at t = 0 already: by their free inputs, or by kicks.
        self.can_spread = self.can_kick = False

    @property
    def distinct_fields(self) -> int:
        """How many input values a jet must blend so that more would add nothing."""
        network = self.network
        if network.inputs is not None:
            return len(network.inputs)
        return network.states + 1 if self.inputs_reach_neurons else network.input_count + 1

    def inputs(self, batch: Batch) -> Array:
        """The input values that each jet blends: (blend, jets, inputs)."""
        choices = self._choices(batch)
        return self.field.drawn(choices) if self._input_values is None else np.asarray(self._input_values[choices])

    def starts(self, batch: Batch) -> Array:
        """The state of each jet at t = 0."""
        return np.tile(self.state, (batch.count, 1))

    def neurons(self, batch: Batch) -> tuple[Array, SlopeRule]:
        """σ(z) at t = 0 as (blend or 1, jets, neurons), and the rule for the terms of σ'(z)."""
        raise NotImplementedError

    def _choices(self, batch: Batch) -> Array:
        return np.swapaxes(batch.input_choices(self.network, self.field.modulus), 0, 1)

    def _neuron_choices(self, batch: Batch) -> Array:
        """The choices of input, or just one row of them if every choice gives the neurons the same value."""
        choices = self._choices(batch)
        return choices if self.inputs_reach_neurons else choices[:1]


class LogisticSystem(SystemAtPoint):
    """tanh and the sigmoid, whose values come from the exponents z mod q."""

    def __init__(self, network: Network, point: ModularPoint, activation: Logistic) -> None:
        self._residues = field_for(point.prime, max(network.states, network.neurons))
        super().__init__(network, self._residues, point.start(network))
        self._activation = activation
        self._base = pow(point.base, activation.rate, point.prime)
        self._exponents = Residues(point.prime // 2)
        view = View(self._exponents)
        self._offsets = view(self._preactivations)
        if network.inputs is None:
            self._input_weights = view(network.B.T)
        else:
            self._drives = view(network.inputs @ network.B.T)
        kicks = (network.E @ input_differences(network)).T
        self.can_kick = not self.inputs_reach_neurons and not is_zero(kicks)
        self.can_spread = self.can_kick or (self.inputs_reach_neurons and network.inputs is None)
        if self.can_kick:
            self._kicks, self._kick_weights = self.field.view(kicks), view(kicks @ network.A.T)

    def starts(self, batch: Batch) -> Array:
        if not batch.kicked:
            return super().starts(batch)
        field = self.field
        return field.reduce(self.state + field.matmul(field.drawn(self._kick_sizes(batch)), self._kicks))

    def neurons(self, batch: Batch) -> tuple[Array, SlopeRule]:
        return self._rates(batch), partial(logistic_slope, self.field, self._activation.low)

    def _kick_sizes(self, batch: Batch) -> Array:
        return batch.draw("kicks", (len(self._kicks),), self.field.modulus)

    def _rates(self, batch: Batch) -> Array:
        exponents, is_free = self._exponents, self.network.inputs is None
        if self.inputs_reach_neurons and is_free:
            return self._activate(exponents.matmul(exponents.integers(self._choices(batch)), self._input_weights))
        if self.inputs_reach_neurons:
            return np.asarray(self._values[self._choices(batch)])
        drive = np.zeros(1) if is_free else self._drives[0]
        if not batch.kicked:
            return np.tile(self._activate(drive), (1, batch.count, 1))
        return self._activate(
            drive + exponents.matmul(exponents.integers(self._kick_sizes(batch)), self._kick_weights)
        )[None]

    @cached_property
    def _values(self) -> Array:
        """σ(z) for each listed input."""
        return self._activate(self._drives)

    def _activate(self, shifts: Array) -> Array:
        exponents = (self._offsets + shifts).astype(np.int64) % self._exponents.prime
        growth = self._residues.power(self._base, exponents)
        # 1 + growth is never 0: growth is a square, and -1 is not one when p = 3 mod 4.
        return self.field.reduce((growth + self._activation.low) * self._residues.inverse(growth + 1))


def logistic_slope(field: Arithmetic, low: int, order: int, rates: Array, _: Array) -> Array:
    """A term of σ' = (σ - low) (1 - σ)."""
    flat = rates.reshape(len(rates), -1)
    square = field.convolve(flat[:, None], flat, order + 1, 1).reshape(rates.shape[1:])
    return field.reduce((1 + low) * rates[order] - (low if order == 0 else 0) - square)


class PiecewiseLinearSystem(SystemAtPoint):
    """The identity, and relu within the region that each input value selects at x0."""

    def __init__(self, network: Network, point: ModularPoint, activation: PiecewiseLinear) -> None:
        super().__init__(network, field_for(point.prime, max(network.states, network.neurons)), point.start(network))
        active = at_unit_slope(network, point.region_input)
        self._slopes = np.where(active, 1.0, self.field.view(as_exact(activation.leak)))
        self._offsets = self.field.view(self._preactivations)
        self.is_affine = bool((active == active[0]).all())

    @cached_property
    def jacobian(self) -> ConstantJacobian:
        """If the system is affine."""
        return ConstantJacobian(self.L, self.W.then(diagonal(self.field, self._slopes[0])).then(self.A))

    def neurons(self, batch: Batch) -> tuple[Array, SlopeRule]:
        choices = self._neuron_choices(batch)
        slopes = self._slopes[np.zeros(choices.shape[:2], dtype=int) if self.is_affine else choices]
        preactivations = self._offsets + self.B.T(self.inputs(batch)[: len(choices)])
        return self.field.reduce(slopes * preactivations), lambda order, *_: slopes if order == 0 else 0.0
