"""Arguments for lower bounds, tried where `check` has no need of them and an upper bound can expose them."""

from contextlib import suppress
from fractions import Fraction

from ratreal.exact.rings import UnusablePrime
from ratreal.jets.network.points import PointSampler
from ratreal.proofs.network.later import ranks as later
from ratreal.proofs.network.later.courses import Itinerary
from ratreal.proofs.network.sizes import integrals, one_axis, one_neuron, one_state, rigidity
from ratreal.proofs.network.subspaces.bounds import UpperBounds
from ratreal.proofs.network.trials import BALL_DRAWS, BallPoint
from ratreal.proofs.reading import Rejected
from ratreal.proofs.verdicts import QUESTIONS
from ratreal.search.network.subspaces import SubspaceFinder
from ratreal.watch import Watch

# Four moving neurons take half a second.
_MOST_RIGID_NEURONS = 3


def unasked_bounds(network, rng):
    """Triples of an argument, a question and its lower bound."""
    if later.applies_to(network):
        values = _values(network, rng)
        legs = tuple((int(rng.integers(len(values))), duration) for duration in (1, 4, 12))
        with suppress(Rejected):
            ranks, hankel = later.replay_courses(network, [Itinerary(values, legs)])
            yield from (("later regions", question, ranks.of(question)) for question in QUESTIONS)
            yield "later regions", "minimality", hankel
    if one_neuron.applies_to(network):
        state = tuple(rng.integers(BALL_DRAWS, size=network.states).tolist()) if network.x0 is None else None
        jet = one_state.HeldJet(BallPoint(256, state), rng.bytes(8).hex())
        yield "one neuron", "minimality", 2 * one_neuron.needs_two_neurons(network, jet)
    if not one_state.applies_to(network):
        return
    bounds, key = UpperBounds(network), rng.bytes(8).hex()
    SubspaceFinder(bounds, rng, Watch()).find(outputs=False, x0=True)
    merged = bounds.network_from_x0
    with PointSampler(network, rng).system(0, at_x0=network.x0 is not None) as (point, _), suppress(UnusablePrime):
        yield "one state", "minimality", 2 * one_state.needs_two_states(merged, one_state.HeldJet(point, key))
        if integrals.applies_to(network):
            proof = rigidity.Rigidity(point, key, _values(network, rng)[:1])
            yield "integrals", "minimality", integrals.size_from_integrals(merged, proof)
        if rigidity.applies_to(network) and merged.neurons <= _MOST_RIGID_NEURONS:
            proof = rigidity.Rigidity(point, key, _values(network, rng))
            yield "rigidity", "minimality", rigidity.size_from_rigidity(network, merged, proof)
        if rigidity.applies_to(network):
            proof = rigidity.Rigidity(point, key, _values(network, rng)[:2])
            yield "one axis", "minimality", 3 * one_axis.needs_three_states(merged, proof)


def _values(network, rng):
    if network.inputs is not None:
        return tuple(map(tuple, network.inputs.fractions()))
    drawn = rng.integers(-9, 10, (3, network.input_count)).tolist()
    return tuple(dict.fromkeys(tuple(map(Fraction, value)) for value in drawn))
