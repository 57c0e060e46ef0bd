"""The lower bound on a network's size that a certificate shows beside the Lie rank."""

from ratreal.analysis import monomials
from ratreal.analysis.bounds.witnesses import Rejected
from ratreal.analysis.certificate import Evidence
from ratreal.analysis.monomials import Count
from ratreal.analysis.replay.modular import ModularJets
from ratreal.analysis.replay.trials import check_state, rejecting_bad_points
from ratreal.analysis.sizes import hankel, poles
from ratreal.analysis.sizes.draws import Draw
from ratreal.analysis.sizes.start import needs_a_state
from ratreal.models.network import Network, has_kinks
from ratreal.primes import word_primes


def replay_size(network: Network, evidence: Evidence) -> int:
    return max(
        int(needs_a_state(network)),
        0 if evidence.hankel is None else _replay_hankel(network, evidence.hankel),
        0 if evidence.poles is None else _replay_poles(network, evidence.poles),
        0 if evidence.count is None else _replay_count(network, evidence.count),
    )


def _replay_hankel(network: Network, draw: Draw) -> int:
    if not hankel.applies_to(network):
        raise Rejected("a Hankel rank holds only for identity networks, and for relu networks with x0")
    _check_draw(network, draw)
    with rejecting_bad_points():
        return hankel.hankel_rank(network, draw)


def _replay_poles(network: Network, draw: Draw) -> int:
    if not poles.applies_to(network):
        raise Rejected("a bound from poles holds only for tanh networks in paper form")
    _check_draw(network, draw)
    with rejecting_bad_points():
        return poles.root_dimension(poles.pole_polynomial(network, draw))


def _check_draw(network: Network, draw: Draw) -> None:
    if draw.prime not in word_primes():
        raise Rejected(f"{draw.prime} is not a prime of 20 bits")
    width = network.input_count if has_kinks(network) and network.inputs is None else None
    if width != (None if draw.region_input is None else len(draw.region_input)):
        raise Rejected("the input that selects a region does not fit the model")


def _replay_count(network: Network, count: Count) -> int:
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
