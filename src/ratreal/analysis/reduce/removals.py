"""Why each part of a network went, in the original's numbering."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from ratreal.exact.decisions import nonzero_rows
from ratreal.exact.rings import Array
from ratreal.models.network import Network
from ratreal.proofs.network.reduction.recipe import NetworkReducer, Recipe
from ratreal.proofs.network.subspaces.merging import leaders_and_signs
from ratreal.proofs.network.subspaces.witnesses import Basis, Subspace, Ties
from ratreal.storable import storable

REASONS = {
    "linear": "Linear, so folded into the weights",
    "clone": "Clones",
    "sign flip": "Sign flips",
    "synchronised": "In step from x0",
    "frozen": "At rest from x0",
    "unreachable": "Never reached from x0",
    "no path": "No path to the output",
    "unobservable": "Never seen by the output",
}


@storable
@dataclass(frozen=True)
class Removal:
    """`states` counts the dimensions that went for this `reason`; `follows` gives each neuron's stand-in."""

    reason: str
    states: int = 0
    neurons: tuple[int, ...] = ()
    follows: tuple[int, ...] = ()


def removals(reducer: NetworkReducer, recipe: Recipe) -> tuple[Removal, ...]:
    original, result = reducer.original, reducer.network
    if result is original:
        return ()
    names, found = np.arange(original.neurons), []
    if reducer.merged.neurons == 0 and original.activation.name == "identity":
        found.append(Removal("linear", neurons=tuple(names.tolist()) if result.neurons == 0 else ()))
        names = names[:0]
    else:
        for network, ties in ((original, recipe.ties), (reducer.merged, recipe.ties_from_x0)):
            merges, names = _merges(network, ties, names)
            found += merges
    unreached, unseen = original.states - reducer.restricted.states, reducer.restricted.states - result.states
    found.append(Removal("unreachable", states=unreached))
    dead = tuple(np.delete(names, reducer.live_neurons).tolist())
    if _drops_whole_states(recipe.observed):
        found.append(Removal("no path", states=unseen, neurons=dead))
    else:
        found.append(Removal("unobservable", states=unseen, neurons=dead))
    return tuple(removal for removal in found if removal.states or removal.neurons)


def _drops_whole_states(span: Subspace | None) -> bool:
    return span is None or (isinstance(span, Basis) and not span.entries)


def _merges(network: Network, ties: Ties, names: Array) -> tuple[list[Removal], Array]:
    """The removals that `ties` make, and the names of the neurons that stay."""
    leaders, signs = leaders_and_signs(network, ties)
    tied = np.flatnonzero((leaders != np.arange(len(names))) | (signs == 0))
    rows, leading = network.A[tied], network.A[leaders[tied]]
    differs = np.where(signs[tied] < 0, nonzero_rows(rows + leading), nonzero_rows(rows - leading))
    kinds = defaultdict(list)
    for neuron, is_unlike in zip(tied, differs, strict=True):
        sign = signs[neuron]
        kinds["frozen" if sign == 0 else "synchronised" if is_unlike else "clone" if sign > 0 else "sign flip"].append(
            neuron
        )
    merges = [
        Removal(kind, 0, tuple(names[gone].tolist()), () if kind == "frozen" else tuple(names[leaders[gone]].tolist()))
        for kind, gone in kinds.items()
    ]
    return merges, np.delete(names, tied)
