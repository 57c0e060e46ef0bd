"""The lower bound on a network's size that a certificate shows beside the Lie rank.

The lemmas are in the other modules of this package. Here their hypotheses are tested.
"""

from collections.abc import Callable

from ratreal.exact.primes import word_primes
from ratreal.models.kinks import fits_as_region_input
from ratreal.models.network import Network
from ratreal.proofs.network.certificate import NetworkEvidence
from ratreal.proofs.network.input_values import check_allowed, steered_by
from ratreal.proofs.network.ranks.modular import ModularJets
from ratreal.proofs.network.ranks.replay import check_ball_point, check_state, rejecting_bad_points
from ratreal.proofs.network.sizes import (
    hankel,
    integrals,
    monomials,
    neurons,
    one_axis,
    one_neuron,
    one_state,
    poles,
    rigidity,
)
from ratreal.proofs.network.sizes.draws import SizeDraw
from ratreal.proofs.network.sizes.monomials import MonomialCount
from ratreal.proofs.network.sizes.start import needs_a_state
from ratreal.proofs.network.subspaces.bounds import UpperBounds
from ratreal.proofs.network.trials import BallPoint, ModularPoint
from ratreal.proofs.reading import Rejected


def replay_size(bounds: UpperBounds, evidence: NetworkEvidence) -> int:
    network = bounds.original
    sizes = [int(needs_a_state(network))]
    with rejecting_bad_points():
        if draw := evidence.hankel:
            steered = steered_by(network, evidence.input_values)
            _check_draw(steered, draw, hankel.applies_to, "identity and relu networks")
            sizes.append(hankel.hankel_rank(network, draw, evidence.input_values))
        if draw := evidence.distinct:
            _check_draw(network, draw, neurons.applies_to, "some activations, in paper form with free inputs")
            sizes.append(neurons.size_from_neurons(bounds.network_from_x0, draw))
        if draw := evidence.poles:
            _check_draw(network, draw, poles.applies_to, "tanh networks in paper form")
            sizes.append(poles.root_dimension(poles.pole_polynomial(network, draw)))
        if jet := evidence.one_state:
            _check_point(network, jet.point, one_state.applies_to, "small tanh and sigmoid networks")
            sizes.append(2 * one_state.needs_two_states(bounds.network_from_x0, jet))
        if jet := evidence.one_neuron:
            _check_point(network, jet.point, one_neuron.applies_to, "some activations, in small paper-form networks")
            sizes.append(2 * one_neuron.needs_two_neurons(network, jet))
        if proof := evidence.rigidity:
            _check_rigidity(network, proof)
            sizes.append(rigidity.size_from_rigidity(network, bounds.network_from_x0, proof))
        if proof := evidence.one_axis:
            _check_rigidity(network, proof)
            sizes.append(3 * one_axis.needs_three_states(bounds.network_from_x0, proof))
        if proof := evidence.integrals:
            _check_point(
                network, proof.point, integrals.applies_to, "leaky tanh and sigmoid networks of a limited size"
            )
            check_allowed(network, proof.values, 1)
            sizes.append(integrals.size_from_integrals(bounds.network_from_x0, proof))
    return max(*sizes, 0 if evidence.count is None else _replay_count(network, evidence.count))


def _check_draw(network: Network, draw: SizeDraw, applies_to: Callable[[Network], bool], kinds: str) -> None:
    if not applies_to(network):
        raise Rejected(f"its bound on the size holds only for {kinds}, of a limited size")
    if draw.prime not in word_primes():
        raise Rejected(f"{draw.prime} is not a prime of 20 bits")
    if not fits_as_region_input(network, draw.region_input):
        raise Rejected("the input that selects a region does not fit the model")


def _check_point(
    network: Network, point: ModularPoint | BallPoint, applies_to: Callable[[Network], bool], kinds: str
) -> None:
    if not applies_to(network):
        raise Rejected(f"its bound on the size holds only for {kinds}")
    check_state(network, point.state)
    if isinstance(point, BallPoint):
        check_ball_point(point)
    if point.state is not None and network.x0 is not None:
        raise Rejected("its bound on the size does not start at x0")


def _check_rigidity(network: Network, proof: rigidity.Rigidity) -> None:
    _check_point(network, proof.point, rigidity.applies_to, "small tanh and sigmoid networks in paper form")
    check_allowed(network, proof.values, rigidity.MOST_VALUES)
    if proof.poles is not None:
        _check_draw(network, proof.poles, poles.applies_to, "tanh networks in paper form")


def _replay_count(network: Network, count: MonomialCount) -> int:
    if not monomials.applies_to(network):
        raise Rejected("a monomial count holds only for tanh and sigmoid networks in paper form")
    check_state(network, count.point.state)
    if count.point.state is not None and network.x0 is not None:
        raise Rejected("a monomial count does not start at x0")
    is_sized = 0 <= count.neurons < network.states and 0 < count.weight <= monomials.HIGHEST_WEIGHT
    if not is_sized or count.dimensions > monomials.MOST_DIMENSIONS:
        raise Rejected("a monomial count is out of range")
    with rejecting_bad_points():
        jets = ModularJets(network, count.point)
        rates = jets.trajectory(count.batch)[2]
    rank = jets.rank(monomials.monomial_series(jets.times(rates[:, 0, 0], "C.T"), count))
    if rank <= count.dimensions:
        raise Rejected(f"the monomials have rank {rank}, which {count.neurons} neurons allow")
    return count.neurons + 1
