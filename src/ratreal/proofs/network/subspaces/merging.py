"""Networks with the same vector field and output, and fewer neurons.

Lemma. Where z_j = s z_k for every input, σ(z_j) = s σ(z_k) + (1 - s) σ(0): for s = 1 or 0 always, and for s = -1 if
σ(z) + σ(-z) is constant. So neuron k and the biases can carry the outgoing weights of j. The z are affine in x and u,
so a tie holds on an affine space if it holds at one point and along each direction.
"""

import numpy as np

from ratreal.exact.arrays import Exact, Zeros
from ratreal.exact.conversion import as_exact
from ratreal.exact.decisions import all_zero
from ratreal.exact.rings import Array
from ratreal.models.activations import PiecewiseLinear
from ratreal.models.inputs import first_input, input_differences
from ratreal.models.network import Network, has_kinks, replaced
from ratreal.proofs.network.subspaces.witnesses import Ties
from ratreal.proofs.reading import Rejected
from ratreal.watch import Tick


def folded(network: Network) -> Network:
    """A network with the identity activation, as the linear system that it is. Others are unchanged."""
    if not isinstance(network.activation, PiecewiseLinear) or has_kinks(network):
        return network
    W, H, A, B, b = network.W, network.H, network.A, network.B, network.b
    return Network(
        L=network.L + W @ A,
        E=network.E + W @ B,
        d=network.d + W @ b,
        C=network.C + H @ A,
        D=network.D + H @ B,
        e=network.e + H @ b,
        W=Zeros((network.states, 0)),
        x0=network.x0,
        inputs=network.inputs,
        activation=network.activation,
    )


def allowed_signs(network: Network) -> tuple[int, ...]:
    """A neuron tied to zero becomes the constant σ(0), which must be rational to join a bias."""
    if network.activation.value_at_zero is None:
        return (1,)
    return (-1, 0, 1) if network.activation.is_symmetric else (0, 1)


def leaders_and_signs(network: Network, ties: Ties) -> tuple[Array, Array]:
    """For each neuron, the one that it is tied to, or itself, and the sign of that tie."""
    leaders, signs = np.arange(network.neurons), np.ones(network.neurons, dtype=np.int8)
    allowed = allowed_signs(network)
    for neuron, leader, sign in ties.links:
        if not (0 <= neuron < network.neurons and 0 <= leader < network.neurons and sign in allowed):
            raise Rejected("a tie names no neuron, or a sign that the activation does not allow")
        leaders[neuron], signs[neuron] = leader, sign
    followed = leaders[signs != 0]
    if (leaders[followed] != followed).any() or (signs[followed] != 1).any():
        raise Rejected("a neuron is tied to one that is itself tied")
    return leaders, signs


def check_ties(network: Network, ties: Ties, origin: Exact, directions: Exact, tick: Tick) -> None:
    """Require the ties to hold for every input, wherever x is `origin` plus a combination of rows."""
    leaders, signs = leaders_and_signs(network, ties)
    tied = np.flatnonzero((leaders != np.arange(network.neurons)) | (signs != 1))
    if len(tied) == 0:
        return
    weights = network.A, network.B, network.b[:, None]
    A, B, b = (rows[tied] - as_exact(signs[tied, None]) * rows[leaders[tied]] for rows in weights)
    gaps = [A @ origin + B @ first_input(network) + b[:, 0], B @ input_differences(network), A @ directions.T]
    if not all_zero(gaps, tick):
        raise Rejected("neurons that are tied have different pre-activations")


def merged(network: Network, ties: Ties) -> Network:
    """One neuron for each group. The caller checks the ties."""
    if not ties.links:
        return network
    leaders, signs = leaders_and_signs(network, ties)
    kept = np.unique(leaders[signs != 0])
    gather = as_exact(signs[:, None] * (leaders[:, None] == kept))
    constants = as_exact(1 - signs) * as_exact(network.activation.value_at_zero or 0)
    return replaced(
        network,
        A=network.A[kept],
        B=network.B[kept],
        b=network.b[kept],
        W=network.W @ gather,
        H=network.H @ gather,
        d=network.d + network.W @ constants,
        e=network.e + network.H @ constants,
    )
