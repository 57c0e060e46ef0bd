"""An embedding in floating point, and what the network says that its outputs should be."""

from collections.abc import Sequence

import numpy as np

from ratreal.exact.rings import Array
from ratreal.expressions.expression import Expression, derivative, symbol
from ratreal.models.systems import RationalSystem
from ratreal.numeric.functions import FloatProgram, constants, joined, slope_of
from ratreal.numeric.networks import FloatNetwork


class FloatEmbedding:
    """`integrals` are pairs of a function of the states and its constant value."""

    def __init__(
        self,
        system: RationalSystem,
        lift: Sequence[Expression],
        integrals: Sequence[tuple[Expression, Expression]],
        network_states: int,
    ) -> None:
        names = (*system.states, *system.inputs)
        modes = system.modes if len(system.modes) > 1 else (system.programs(),)
        self._modes = [(FloatProgram(mode.field, names), FloatProgram(mode.outputs, names)) for mode in modes]
        self._values = np.array(system.input_values, dtype=np.float64) if len(modes) > 1 else None
        velocities = {f"x{index + 1}": symbol(f"dx{index + 1}") for index in range(network_states)}
        self.lift = FloatProgram(lift, list(velocities))
        self._pushed = FloatProgram(derivative(lift, velocities), [*velocities, *(f"d{name}" for name in velocities)])
        self.initial = None if system.initial is None else constants(system.initial)
        self.integrals = FloatProgram([function for function, _ in integrals], system.states)
        self.levels = constants([value for _, value in integrals])

    def _mode(self, u: Array) -> tuple[FloatProgram, FloatProgram]:
        return self._modes[0 if self._values is None else int(np.abs(self._values - u).sum(axis=1).argmin())]

    def field(self, v: Array, u: Array) -> Array:
        return self._mode(u)[0](joined(v, u))

    def pushed(self, x: Array, velocity: Array) -> Array:
        """How fast F(x) changes."""
        return self._pushed(np.concatenate([x, velocity], axis=-1))

    def outputs(self, v: Array, u: Array) -> Array:
        return self._mode(u)[1](joined(v, u))


def output_derivatives(network: FloatNetwork, x: Array) -> Array:
    """y' under each input value in turn."""
    slope, derivatives = slope_of(network.activation), []
    for u in network.first_input[None] if network.inputs is None else network.inputs:
        velocity = network.field(x, u)
        changes = slope(network.preactivations(x, u)) * (velocity @ network.A.T)
        derivatives.append(velocity @ network.C.T + changes @ network.H.T)
    return np.concatenate(derivatives, axis=-1)
