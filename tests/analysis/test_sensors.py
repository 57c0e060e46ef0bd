import numpy as np
import pytest

import ratreal
from ratreal import Network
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
