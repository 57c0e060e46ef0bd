"""Finding the recipe that shrinks a network most."""

from copy import copy
from dataclasses import replace
from fractions import Fraction

import numpy as np

from ratreal.exact.arrays import Exact, concatenate, ones
from ratreal.exact.conversion import as_exact
from ratreal.exact.decisions import is_zero
from ratreal.models.network import Network
from ratreal.models.paths import coordinate_subspace
from ratreal.proofs.network.reduction.recipe import NetworkReducer, Recipe, Vector, apply
from ratreal.proofs.network.subspaces.bounds import UpperBounds
from ratreal.proofs.network.subspaces.merging import folded
from ratreal.proofs.network.subspaces.witnesses import NO_TIES, Basis, Generators, Subspace
from ratreal.proofs.reading import Rejected
from ratreal.search.network.lifter import SubspaceLifter
from ratreal.search.network.subspaces import SubspaceFinder
from ratreal.watch import Watch


def shrink(
    network: Network, rng: np.random.Generator, watch: Watch, *, paper_form: bool, bounds: UpperBounds | None = None
) -> tuple[NetworkReducer, Recipe]:
    """With `paper_form`, only steps that leave each state its own neuron are taken. A bias may remain.

    `bounds` holds the subspaces of a check, which are not looked for again where they will serve.
    """
    watch.begin("reducing")
    # A linear network has one neuron a state in any basis.
    is_neuronwise = paper_form and folded(network) is network
    reach = _reach(network, rng, watch, is_neuronwise, bounds)
    reducer = NetworkReducer(network)
    reducer.restrict(reach)
    if is_neuronwise:
        sight = _upstream_of_outputs(reducer.network, watch)
    elif bounds is not None and reducer.network is bounds.network and _has_coordinates(bounds.witness.observed):
        sight = bounds
    else:
        sight = UpperBounds(reducer.network, watch.tick)
        SubspaceFinder(sight, rng, watch, coordinates=True).find_observed()
    reducer.divide(sight)

    found = reach.witness
    recipe = Recipe(found.ties, found.ties_from_x0, found.reached, sight.witness.observed)
    if paper_form and not reducer.network.is_paper_form:
        recipe = _absorbing(reducer.network, recipe, rng, watch)
    reducer.finish(recipe)
    return reducer, recipe


def _reach(
    network: Network, rng: np.random.Generator, watch: Watch, is_neuronwise: bool, bounds: UpperBounds | None
) -> UpperBounds:
    """The ties, and the subspace that x0 reaches."""
    if bounds is None or (is_neuronwise and bounds.network_from_x0 is not network):
        reach = UpperBounds(network, watch.tick)
        if not is_neuronwise:
            SubspaceFinder(reach, rng, watch).find_ties()
    elif network.x0 is not None and _has_coordinates(bounds.witness.reached):
        return bounds
    else:
        reach = copy(bounds)
        reach.accept_reached(NO_TIES, None)
    if network.x0 is not None:
        # Unless σ(0) = 0, opposite or resting neurons drift apart at a constant rate.
        signs = (1,) if is_neuronwise and network.activation.value_at_zero != 0 else None
        SubspaceFinder(reach, rng, watch, coordinates=True).find_reached(signs)
    return reach


def _has_coordinates(span: Subspace | None) -> bool:
    """Generators that come without relations or axes may be too many."""
    return not isinstance(span, Generators) or (span.relations, span.axes) != (None, None)


def smallest_of_its_form(bounds: UpperBounds, rng: np.random.Generator, watch: Watch) -> tuple[NetworkReducer, Recipe]:
    """The witness against minimality. A bias that a paper-form network cannot absorb costs it one neuron."""
    network = bounds.original
    reducer, recipe = shrink(network, rng, watch, paper_form=network.is_paper_form, bounds=bounds)
    if reducer.network.is_paper_form or not network.is_paper_form:
        return reducer, recipe
    if network.activation.value_at_zero != 0:  # no neuron rests, but dropping neurons never makes a bias
        recipe = Recipe(observed=_upstream_of_outputs(network, watch).witness.observed)
        return apply(network, recipe), recipe
    recipe = replace(recipe, carrier=True)
    reducer.finish(recipe)
    return reducer, recipe


def _upstream_of_outputs(network: Network, watch: Watch) -> UpperBounds:
    sight, unseen = UpperBounds(network, watch.tick), coordinate_subspace(network)
    if unseen:
        sight.accept_observed(Basis(tuple(np.delete(np.arange(network.states), unseen).tolist()), ()))
    return sight


def _absorbing(network: Network, recipe: Recipe, rng: np.random.Generator, watch: Watch) -> Recipe:
    """Add a shift of the state that removes b and e, if there is one."""
    lifter = SubspaceLifter(network.states, rng, watch.tick)
    values = network.inputs
    gain = None if values is None else _solution(values, ones(len(values)), lifter)
    if gain is None:
        shift = _solution(concatenate([network.A, network.C]), concatenate([network.b, network.e]), lifter)
    else:
        shift = _solution(network.C, network.e, lifter)
    return recipe if shift is None else replace(recipe, shift=shift, unit_gain=gain)


def _solution(matrix: Exact, right: Exact, lifter: SubspaceLifter) -> Vector | None:
    """Some v with `matrix` @ v = `right`."""
    width = matrix.shape[1]
    found: list[Vector] = []

    def attempt() -> None:
        used = np.sort(lifter.echelon(matrix).pivots)

        def accept(basis: Basis) -> None:
            vector = [Fraction(0)] * width
            for row, column, value in basis.entries:
                if column == len(used):
                    vector[used[basis.pivots[row]]] = value
            if not is_zero(matrix @ as_exact(vector) - right):
                raise Rejected("not a solution")
            found.append(tuple(vector))

        lifter.offer_row_space(concatenate([matrix[:, used].T, right[None]]).T, accept)

    lifter.attempt(attempt)
    return found[0] if found else None
