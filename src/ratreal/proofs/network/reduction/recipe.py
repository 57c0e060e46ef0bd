"""A reduction as plain data, and the smaller network that it makes. A false recipe is rejected.

Lemma. Merging tied neurons and each of the `steps` keep the input-output map from x0, once `UpperBounds` has accepted
their ties and subspaces. So the size of the result bounds the least size from above.
"""

from dataclasses import dataclass
from fractions import Fraction

from ratreal.exact.arrays import Exact, Zeros
from ratreal.exact.conversion import as_exact
from ratreal.exact.decisions import is_zero
from ratreal.exact.rings import Array
from ratreal.models.network import Network, replaced
from ratreal.proofs.network.reduction import steps
from ratreal.proofs.network.reduction.steps import Affine
from ratreal.proofs.network.subspaces.bounds import UpperBounds
from ratreal.proofs.network.subspaces.witnesses import NO_TIES, Subspace, Ties

Vector = tuple[Fraction, ...]


@dataclass(frozen=True)
class Recipe:
    """Merge neurons, restrict to what x0 reaches, divide by what is unseen, then perhaps undo the biases.

    Dropping what no output sees changes no tie among the neurons that stay, so it takes one pass.
    """

    ties: Ties = NO_TIES
    ties_from_x0: Ties = NO_TIES
    reached: Subspace | None = None
    observed: Subspace | None = None
    shift: Vector | None = None
    unit_gain: Vector | None = None
    carrier: bool = False


class NetworkReducer:
    """Applies the parts of a recipe in order. `network` is the result so far."""

    def __init__(self, original: Network) -> None:
        self.original = self.network = original

    def restrict(self, bounds: UpperBounds) -> None:
        self.merged = bounds.network
        self.network, self.old_state = steps.restricted(bounds.network_from_x0, bounds.witness.reached)

    def divide(self, bounds: UpperBounds) -> None:
        self.restricted = self.network
        self.live_neurons: Array
        self.network, projection, self.live_neurons = steps.divided(bounds.network, bounds.witness.observed)
        self.new_state = Affine(projection, Zeros((len(projection),)))
        if self.original.is_paper_form:
            self.network = steps.with_own_neurons(self.network)

    def finish(self, recipe: Recipe) -> None:
        if recipe.shift is not None:
            shift = _exact(recipe.shift)
            gain = None if recipe.unit_gain is None else _exact(recipe.unit_gain)
            self.network = steps.shifted(self.network, shift, gain)
            self.new_state = Affine(self.new_state.matrix, shift)
        if recipe.carrier:
            self.network = steps.with_carrier(self.network)
        vanishing = {name: array for name in "BCDEHLbde" if is_zero(array := getattr(self.network, name))}
        self.network = replaced(self.network, **{name: Zeros(array.shape) for name, array in vanishing.items()})
        if (self.network.states, self.network.neurons) == (self.original.states, self.original.neurons):
            self.network = self.original

    @property
    def minimal_size(self) -> int:
        """The upper bound that this proves: a paper-form network is measured against paper-form ones."""
        counts = self.network.is_paper_form or not self.original.is_paper_form
        return min(self.network.states, self.original.states) if counts else self.original.states


def _exact(vector: Vector) -> Exact:
    return as_exact(list(vector))


def apply(network: Network, recipe: Recipe) -> NetworkReducer:
    """Check each part of the recipe, and carry it out."""
    reducer, reach = NetworkReducer(network), UpperBounds(network)
    reach.accept_ties(recipe.ties)
    reach.accept_reached(recipe.ties_from_x0, recipe.reached)
    reducer.restrict(reach)
    sight = UpperBounds(reducer.network)
    sight.accept_observed(recipe.observed)
    reducer.divide(sight)
    reducer.finish(recipe)
    return reducer
