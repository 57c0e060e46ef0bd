import numpy as np
import pytest

import ratreal
from ratreal import Network
from ratreal.formats.ode import read_ode
from tests.support import dense_network


def test_observe_replaces_the_outputs_and_its_certificate_says_so(run, tmp_path):
    proof = tmp_path / "proof.json"
    outcome = run("check", "duffing_pruned", "--observe", "3, 7", "--certificate", proof)
    assert "y = x[[3, 7]]" in outcome.out
    assert "with the outputs x[[3, 7]]" in run("verify", "duffing_pruned", proof).out
    assert [run("check", "twins", "--observe", states).status for states in ("3", "-1", "a", "")] == [2] * 4


@pytest.mark.parametrize(
    ("network", "size"),
    [
        (dense_network(10), 1),
        (Network(A=np.diag([1, 2, 3])), 3),
        (Network(A=np.ones((4, 4)), B=[1, 2, 3, 4]), 3),
        (Network(A=[[0, 1, 1], [1, 0, 1], [1, 1, 0]], activation="identity"), 2),
    ],
)
def test_the_smallest_set_is_found_with_its_proof(network, size):
    result = ratreal.sensors(network, seed=0)
    assert ratreal.verify(network, result.report.certificate()).claims["observability"]["verdict"] == "proved"
    assert (len(result.states), result.is_smallest) == (size, True)


def test_on_a_kink_a_proof_needs_every_region():
    assert len(ratreal.sensors(Network(A=np.ones((4, 4)), x0=[0, 0, 0, 0], activation="relu")).states) == 4
    with pytest.raises(ratreal.RatrealError, match="kink"):
        ratreal.sensors(Network(A=np.eye(12), x0=np.zeros(12), activation="relu"))


def test_the_command(run):
    report = run("sensors", "duffing_pruned", "--json").json
    assert report["observability"]["verdict"] == "proved"
    assert report["lower_bound"] <= len(report["states"]) < 14
    assert "Record x[" in run("sensors", "twins").out


def test_one_further_state_cures_an_ode_model():
    found = ratreal.sensors(ratreal.load("predator_prey"), seed=1)
    assert (found.states, found.is_smallest, found.rank_before) == (("hunters",), True, 5)
    assert found.report.observability.verdict == "proved"
    assert ratreal.verify(found.model, found.report.certificate())


def test_a_smallest_set_of_several_states_is_proved_smallest():
    model = read_ode("a' = -p*a; b' = -q*b; c' = a + b - c; d' = -r*d; e' = -s*e; y = c")
    found = ratreal.sensors(model, seed=1)
    assert (found.states, found.is_smallest) == (("d", "e"), True)
    assert "Measure d and e as well" in str(found)


def test_what_no_candidate_can_cure_is_named():
    found = ratreal.sensors(read_ode("x' = -(a + b)*x; z' = -k*z; y = c*x"), among=["x"], seed=1)
    assert (found.states, found.report.observability.unobservable) == (("x",), ("z", "a", "b", "k"))
    assert ratreal.sensors(ratreal.load("chemostat"), seed=1).states == ()
    with pytest.raises(ratreal.RatrealError, match="not a state"):
        ratreal.sensors(ratreal.load("sir"), among=["beta"])


def test_the_time_limit_leaves_the_best_set_so_far():
    found = ratreal.sensors(ratreal.load("sir"), seed=1, time_limit=1e-9)
    assert (found.timed_out, found.states) == (True, ())


def test_the_command_writes_the_model_that_its_certificate_is_of(run, tmp_path):
    model, proof = tmp_path / "measured.ode", tmp_path / "proof.json"
    assert run("sensors", "predator_prey", "--certificate", proof).status == 2
    assert run("sensors", "predator_prey", "-o", model, "--certificate", proof, "--json").json["states"] == ["hunters"]
    assert run("verify", model, proof).status == 0


@pytest.mark.parametrize("doses", ["", "; at 1: x += 1"])
def test_what_is_proved_undetermined_is_not_called_open(doses):
    text = " ".join(repr(ratreal.sensors(read_ode(f"x' = -a*b*x; x(0) = 1; y = x{doses}"), seed=1)).split())
    assert text.endswith("Proved to stay undetermined: a and b.")


@pytest.mark.parametrize("count", [None, 1])
@pytest.mark.parametrize(
    ("options", "start"),
    [
        ({"time_limit": 5}, "the time limit is"),
        ({"among": ["x"]}, "among is"),
        ({"among": ["x"], "time_limit": 5}, "among and the time limit are"),
    ],
)
def test_only_the_options_that_were_given_are_refused(options, start, count):
    with pytest.raises(ratreal.RatrealError, match=f"^{start} for an ODE model"):
        ratreal.sensors(dense_network(2), count=count, **options)
