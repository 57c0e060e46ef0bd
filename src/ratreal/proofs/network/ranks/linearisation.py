"""A linear network whose ranks bound those of a tanh network from below, wherever x0 lies.

At x0, a minor of the rows or columns is a polynomial in the values tanh(z), and so a rational function
of one transcendental e^(1/D). It vanishes only if it does with e^(ε/D) in that place for every ε, that
is, with tanh(εz) for tanh(z). If the linear terms rest at x0, every velocity is then of order ε, and
the minor's leading term in ε is the same minor of the network with the identity for tanh.
"""

from ratreal.exact.arrays import Zeros
from ratreal.exact.decisions import is_zero
from ratreal.models.activations import IDENTITY, Logistic
from ratreal.models.network import Network, replaced


def linearised(network: Network) -> Network | None:
    """None unless σ is tanh and L x0 + E u + d = 0: for every listed u, or a free u of 0. An absent x0 is 0."""
    if not isinstance(network.activation, Logistic) or network.activation.low != -1:
        return None
    start = Zeros((network.states,)) if network.x0 is None else network.x0
    drift = network.L @ start + network.d
    if not is_zero(drift if network.inputs is None else network.inputs @ network.E.T + drift):
        return None
    return replaced(network, x0=start, activation=IDENTITY)
