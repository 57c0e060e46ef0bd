"""Equal maps: side by side, the difference of the outputs vanishes on an invariant x0 + S."""

import numpy as np

from ratreal.exact.arrays import Diagonal, Exact, Zeros, concatenate, identity, ones
from ratreal.exact.conversion import as_exact
from ratreal.exact.decisions import all_zero
from ratreal.models.activations import ACTIVATIONS, TANH
from ratreal.models.inputs import first_input, input_differences
from ratreal.models.network import Network, replaced
from ratreal.proofs.network.reduction.correspondence import Affine, Correspondence
from ratreal.proofs.network.subspaces.bounds import UpperBounds
from ratreal.proofs.network.subspaces.merging import folded
from ratreal.proofs.network.subspaces.witnesses import Basis, Generators, Span
from ratreal.search.network.reduction import shrink
from ratreal.search.network.subspaces import Finder
from ratreal.watch import Watch


def prove_equal(first: Network, second: Network, rng: np.random.Generator, watch: Watch) -> Correspondence | None:
    """Where only what is left after reducing both corresponds, the result relates no two states."""
    watch.begin("looking for a correspondence")
    if correspondence := _corresponding(first, second, rng, watch):
        return correspondence
    smaller = [shrink(network, rng, watch, paper_form=False)[0].network for network in (first, second)]
    if smaller == [first, second] or _corresponding(smaller[0], smaller[1], rng, watch) is None:
        return None
    states = first.states + second.states
    return _relating(first.states, identity(states), Zeros((states,)), None)


def _corresponding(first: Network, second: Network, rng: np.random.Generator, watch: Watch) -> Correspondence | None:
    pair = _side_by_side(_plain(first), _plain(second))
    if pair is None:
        return None
    ledger = UpperBounds(pair, watch.tick)
    finder = Finder(ledger, rng, watch, coordinates=True)
    finder.find_ties()
    finder.find_reached()
    joint, directions, x0 = ledger.network_from_x0, ledger.reached.T, pair.x0
    assert x0 is not None
    at_start = joint.C @ x0 + joint.D @ first_input(joint) + joint.e
    if not all_zero([at_start, joint.H, joint.C @ directions, joint.D @ input_differences(joint)], watch.tick):
        return None
    return _relating(first.states, directions, x0, ledger.witness.reached)


def _relating(split: int, directions: Exact, x0: Exact, span: Span | None) -> Correspondence:
    """x0 plus the `directions`, whose first `split` rows are the first network's."""
    if isinstance(span, Generators):
        offset, names = x0, [f"s[{index}]" for index in range(directions.shape[1])]
    else:
        pivots = np.array(span.pivots if isinstance(span, Basis) else range(len(x0)), dtype=np.int64)
        offset = x0 - directions @ x0[pivots]
        names = [f"x[{pivot}]" if pivot < split else f"z[{pivot - split}]" for pivot in pivots]
    sides = (Affine(directions[part], offset[part]) for part in (slice(split), slice(split, None)))
    return Correspondence(tuple(names), *sides)


def _plain(network: Network) -> Network:
    """Linear neurons folded away, and the sigmoid written as (1 + tanh(z / 2)) / 2."""
    if network.activation != ACTIVATIONS["sigmoid"]:
        return folded(network)
    half = as_exact("1/2")
    halved = {name: getattr(network, name) * half for name in "ABbWH"}
    d, e = (bias + halved[name] @ ones(network.neurons) for bias, name in ((network.d, "W"), (network.e, "H")))
    return replaced(network, **halved, d=d, e=e, activation=TANH)


def _side_by_side(first: Network, second: Network) -> Network | None:
    """Both as one network with the output y1 - y2, if one activation serves."""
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
