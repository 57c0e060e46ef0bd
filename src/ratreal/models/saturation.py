"""The differentials that one constant input reveals in a tanh or sigmoid network with a uniform leak.

With L = -λ I, the output H σ(z), or y' + λ y for y = C x and H = C W, has the sensitivities M(t) A, and
column j of M is a multiple of σ'(z_j) at x0. Divide that out. A minor of M is then a rational function
of one transcendental e^(1/D), and is not zero if its limit at infinity is not. There every neuron is
saturated, the motion is linear, and column j is H_j exp(-λ t - r s_j (1 - e^(-λ t)) / λ), where r is
σ's rate and s_j the speed at which |z_j| grows. Distinct speeds make those functions independent.
"""

import numpy as np

from ratreal.models.activations import Logistic
from ratreal.models.conversion import as_exact
from ratreal.models.decisions import is_scalar, is_zero, nonzero_entries, nonzero_rows, signs
from ratreal.models.exact import Exact, concatenate
from ratreal.models.inputs import first_input
from ratreal.models.network import Network

_LONGEST_BITS = 4096


def saturated_rows(network: Network, start: Exact) -> Exact | None:
    """Rows in the span of the observation space's differentials at `start`. None if the limit does not show them."""
    activation, reads_states = network.activation, is_zero(network.H)
    if not isinstance(activation, Logistic) or not is_scalar(network.L) or not (reads_states or is_zero(network.C)):
        return None
    if not nonzero_rows((network.C @ network.W if reads_states else network.H).T).all():
        return None
    u = first_input(network)
    z = network.A @ start + network.B @ u + network.b
    if z.height.numerator_bits > _LONGEST_BITS or not (sides := signs(z)).all():
        return None
    limits = as_exact(np.where(sides > 0, 1, activation.low))
    velocity = network.L @ start + network.W @ limits + network.E @ u + network.d
    speeds = as_exact(sides) * (network.A @ velocity)
    if speeds.height.numerator_bits > _LONGEST_BITS:
        return None
    moving = [speed for _, speed in nonzero_entries(speeds)]
    are_distinct = len(set(moving)) == len(moving) >= network.neurons - 1
    return concatenate([network.C, network.A]) if are_distinct else None
