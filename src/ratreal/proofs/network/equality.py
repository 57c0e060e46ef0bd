"""When two networks have the same input-output map.

Lemma. Put them side by side, with the output y1 - y2. Let x0 + S be invariant, and merge the neurons that are tied on
it. If no neuron then feeds the output, and its affine part is 0 on x0 + S for every input, the maps are equal.
"""

from ratreal.exact.arrays import Diagonal, Exact, Zeros, concatenate, ones
from ratreal.exact.conversion import as_exact
from ratreal.exact.decisions import all_zero
from ratreal.models.activations import ACTIVATIONS, TANH
from ratreal.models.inputs import first_input, input_differences
from ratreal.models.network import Network, replaced
from ratreal.proofs.network.subspaces.bounds import UpperBounds
from ratreal.proofs.network.subspaces.merging import folded
from ratreal.watch import Tick


def output_vanishes(bounds: UpperBounds, tick: Tick) -> bool:
    """On the x0 + S that `bounds` has accepted."""
    joint = bounds.network_from_x0
    assert joint.x0 is not None
    at_start = joint.C @ joint.x0 + joint.D @ first_input(joint) + joint.e
    return all_zero([at_start, joint.H, joint.C @ bounds.reached.T, joint.D @ input_differences(joint)], tick)


def _plain(network: Network) -> Network:
    """Linear neurons folded away, and the sigmoid written as (1 + tanh(z / 2)) / 2."""
    if network.activation != ACTIVATIONS["sigmoid"]:
        return folded(network)
    half = as_exact("1/2")
    halved = {name: getattr(network, name) * half for name in "ABbWH"}
    d, e = (bias + halved[name] @ ones(network.neurons) for bias, name in ((network.d, "W"), (network.e, "H")))
    return replaced(network, **halved, d=d, e=e, activation=TANH)


def side_by_side(first: Network, second: Network) -> Network | None:
    """Both as one network with the output y1 - y2, if one activation serves."""
    first, second = _plain(first), _plain(second)
    if first.neurons and second.neurons and first.activation != second.activation:
        return None
    return Network(
        **{name: _block_diagonal(getattr(first, name), getattr(second, name)) for name in "ALW"},
        **{name: concatenate([getattr(first, name), getattr(second, name)]) for name in ("B", "E", "b", "d", "x0")},
        **{name: concatenate([getattr(first, name).T, -getattr(second, name).T]).T for name in "CH"},
        D=first.D - second.D,
        e=first.e - second.e,
        inputs=first.inputs,
        activation=(first if first.neurons else second).activation,
    )


def _block_diagonal(upper: Exact, lower: Exact) -> Exact:
    if isinstance(upper, Diagonal) and isinstance(lower, Diagonal):
        return Diagonal(concatenate([upper.vector, lower.vector]))
    left = concatenate([upper, Zeros((len(lower), upper.shape[1]))])
    right = concatenate([Zeros((len(upper), lower.shape[1])), lower])
    return concatenate([left.T, right.T]).T
