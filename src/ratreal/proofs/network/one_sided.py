"""A relu network just after its start under one input value, where it is linear even from a kink.

Lemma. For small t > 0 a neuron is on the side of its first Taylor term that is not 0. Before that term either slope
gives 0, so the sides can be read off one power at a time.
"""

from fractions import Fraction

import numpy as np

from ratreal.exact.conversion import as_exact
from ratreal.exact.decisions import signs
from ratreal.models.activations import IDENTITY, PiecewiseLinear
from ratreal.models.network import Network, has_kinks, replaced
from ratreal.watch import Tick


def held_at(network: Network, value: tuple[Fraction, ...], order: int, tick: Tick) -> Network:
    """An analytic network with `value` as its only input, and the same output up to t^`order` for t > 0."""
    network = replaced(network, inputs=as_exact(list(value))[None])
    if not has_kinks(network):
        return network
    assert isinstance(network.activation, PiecewiseLinear)
    assert network.x0 is not None
    leak, u = as_exact(network.activation.leak), as_exact(list(value))
    sides, state = np.zeros(network.neurons, dtype=np.int64), network.x0
    for power in range(order + 1):
        argument = network.A @ state if power else network.A @ state + network.B @ u + network.b
        sides = np.where(sides == 0, signs(argument), sides)
        slopes = as_exact(sides > 0) + as_exact(sides <= 0) * leak
        if sides.all():
            break
        state = network.L @ state + network.W @ (slopes * argument)
        state = state if power else state + network.E @ u + network.d
        tick()
    return replaced(network, W=network.W * slopes, H=network.H * slopes, activation=IDENTITY)
