import json

import pytest

import ratreal
from tests.support import known_networks

RANKS = ("observability", "observability_at_x0", "accessibility")


@pytest.mark.parametrize(("name", "path", "expected"), known_networks(), ids=[name for name, *_ in known_networks()])
def test_every_rank_is_reproduced_and_certified(name, path, expected):
    network = ratreal.load(path)
    assert (network.states, network.neurons) == (
        expected.get("states", network.states),
        expected.get("neurons", network.neurons),
    )
    for seed in range(2 if network.states > 100 else 4):
        report = ratreal.check(network, seed=seed)
        for question in RANKS:
            result, rank = getattr(report, question), expected[question]
            assert (result.rank, result.upper_bound) == (rank, rank)
            assert result.verdict == ("proved" if rank == network.states else "refuted")
        minimality = report.minimality
        assert minimality.lie_rank == expected["lie_rank"]
        if "minimal" in expected:
            assert minimality.lower_bound <= expected["minimal_size"] <= minimality.upper_bound
            assert minimality.verdict != ("refuted" if expected["minimal"] else "proved")
        if "minimal" in expected and not expected.get("may_be_undecided"):
            assert minimality.verdict == ("proved" if expected["minimal"] else "refuted")
            assert minimality.lower_bound == minimality.upper_bound == expected["minimal_size"]
    assert ratreal.verify(network, json.loads(json.dumps(report.certificate())))


def test_pruned_states_are_named():
    report = ratreal.check(ratreal.load("duffing_pruned"), seed=0)
    pruned = (0, 3, 4, 6, 11, 14, 15, 16, 18, 19, 21, 28, 31)
    assert report.observability.unobservable == tuple(f"x[{state}]" for state in pruned)
