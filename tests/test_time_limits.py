"""Time may run out at any checkpoint. The clock here counts its readings, so that nothing is timed."""

import itertools
import json
import operator
from fractions import Fraction
from types import SimpleNamespace

import numpy as np
import pytest

import ratreal
from ratreal import watch
from ratreal.exact import pieces
from ratreal.exact.arrays import View
from ratreal.exact.rings import Rationals, Residues
from ratreal.expressions.enclosures import Balls
from tests.support import dense_network, known_networks

NETWORKS = {name: path for name, path, _ in known_networks() if "small" in path.parts}
STOPS = 8


@pytest.fixture
def clock(monkeypatch):
    """Each reading is a second after the last."""
    readings = itertools.count()
    monkeypatch.setattr(watch, "time", SimpleNamespace(monotonic=lambda: next(readings)))
    return lambda: next(readings)


@pytest.mark.parametrize("name", [*NETWORKS, "sin"])
def test_a_check_that_is_stopped_anywhere_claims_only_what_it_can_show(clock, name):
    network = dense_network(4, activation="sin") if name == "sin" else ratreal.load(NETWORKS[name])
    start = clock()
    ratreal.check(network, seed=1)
    for limit in np.linspace(0.5, clock() - start, STOPS):
        report = ratreal.check(network, seed=1, time_limit=limit)
        assert ratreal.verify(network, report.certificate()), limit
        assert report.timed_out or limit > 1


@pytest.mark.parametrize(("model", "limit"), [("twins", 2.5), ("sir", 0.5)])
def test_a_verification_that_runs_out_of_time_decides_nothing(clock, run, tmp_path, model, limit):
    proof, seen = tmp_path / "proof.json", []
    run("check", model, "--certificate", proof)
    assert ratreal.verify(ratreal.load(model), json.loads(proof.read_text()), time_limit=1e9, progress=seen.append)
    assert seen[0] == "reading the certificate"
    outcome = run("verify", model, proof, "--time-limit", limit, "--json")
    assert (outcome.status, outcome.json["valid"], outcome.json["timed_out"]) == (1, False, True)
    assert (outcome.json["claims"], "neither accepted nor rejected" in outcome.json["reason"]) == ({}, True)


def test_pieces_give_the_whole_and_stop_in_between(clock, monkeypatch):
    for name, size in (("_BLAS_TERMS", 50), ("_LEAST_ROWS", 2), ("OBJECT_TERMS", 5)):
        monkeypatch.setattr(pieces, name, size)
    left, right = np.random.default_rng(0).integers(-9, 9, (2, 7, 7)).astype(float)
    thirds = left.astype(int).astype(object) * Fraction(1, 3)
    for compute, whole in (
        (lambda: pieces.product(left.T, right), left.T @ right),
        (lambda: pieces.entrywise(operator.sub, thirds.T, thirds[:, :1]), thirds.T - thirds[:, :1]),
        (lambda: pieces.along_last_axis(lambda a, b: (a * b).sum(0), thirds, thirds[:, :1]), thirds[:, 0] @ thirds),
    ):
        assert np.array_equal(compute(), whole)
        with pytest.raises(watch.TimeUp), watch.Watch(3).running():
            compute()


def test_large_exact_arrays_are_the_same_in_pieces(monkeypatch):
    network = dense_network(5, activation="sin")
    whole = ratreal.check(network, seed=1), (network.A @ network.A * network.x0 + network.A @ network.x0).fractions()
    monkeypatch.setattr(pieces, "OBJECT_TERMS", 7)
    monkeypatch.setattr("ratreal.expressions.enclosures._BLOCK_BITS", 2**13)
    report = ratreal.check(network, seed=1)
    assert report == whole[0]
    assert ratreal.verify(network, report.certificate())
    assert np.array_equal((network.A @ network.A * network.x0 + network.A @ network.x0).fractions(), whole[1])


@pytest.mark.parametrize("activation", ["tanh", "sin"])
def test_time_runs_out_inside_arithmetic_that_never_ticks(clock, monkeypatch, activation):
    def only_checkpoints(self, grace=0, tick=watch.Watch.tick):
        if grace:
            tick(self, grace)

    monkeypatch.setattr(watch.Watch, "tick", only_checkpoints)
    network = dense_network(5, activation=activation)
    assert ratreal.check(network, seed=1, time_limit=5).timed_out
    for ring in (Residues(101), Rationals(), Balls()):
        with pytest.raises(watch.TimeUp), watch.Watch(3).running():
            View(ring)(network.A @ network.A @ network.A)
