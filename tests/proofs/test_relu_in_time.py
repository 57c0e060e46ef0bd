"""relu networks beyond their first regions: open sets where neurons never fire, and regions that are entered later."""

import json
from fractions import Fraction

import numpy as np
import pytest
from scipy.integrate import solve_ivp

import ratreal
from property_tests.campaign.cases import Case
from property_tests.campaign.judge import judge
from ratreal import Network
from ratreal.precision import working_precision
from ratreal.proofs.network import traps
from ratreal.proofs.network.fingerprint import fingerprint
from ratreal.proofs.network.later import ranks
from ratreal.proofs.network.later.flow import PRECISION, ValidatedFlow
from ratreal.proofs.verdicts import QUESTIONS

# Both neurons are off wherever A x + B u < 0, and there the state rests.
DEAD = {"A": [[1, 2], [3, 1]], "B": [1, 2], "C": [1, 3], "inputs": [-1, 0], "activation": "relu"}
# x[0]' = relu(x[1]) and x[1]' = 1, so the output shows x[1] only after one time unit.
LATE = {"A": [[0, 1]], "W": [[1], [0]], "d": [0, 1], "C": [1, 0], "x0": [0, -1], "activation": "relu"}
STEERED = {"A": np.eye(2), "L": -np.eye(2), "W": [[-2, -3], [1, -1]], "E": [1, 0], "d": [3, 1], "C": [1, 0]}
STEERED |= {"x0": [-20, -20], "inputs": [0, 1], "activation": "relu"}


def checked(arguments):
    network = Network(**arguments)
    report = ratreal.check(network, seed=0)
    certificate = json.loads(json.dumps(report.certificate()))
    assert ratreal.verify(network, certificate)
    return {question: claim["verdict"] for question, claim in certificate["claims"].items()}, certificate


def disagreements(arguments):
    return judge(Case(0, "sparse", arguments, seed=0, is_compiled=False, takes_shortcuts=True)).disagreements


def test_an_open_set_where_no_neuron_fires_refutes_what_should_hold_almost_everywhere():
    verdicts, certificate = checked(DEAD)
    assert set(verdicts.values()) == {"refuted"}
    assert "From an open set of states, 2 neurons never fire" in ratreal.check(Network(**DEAD)).minimality.reason
    assert not disagreements(DEAD)
    del certificate["trap"]
    assert not ratreal.verify(Network(**DEAD), certificate)


@pytest.mark.parametrize("x0", [None, [0, 0]])
def test_a_bound_from_a_trap_is_not_stated_for_other_starts(x0):
    network = Network(**DEAD, x0=x0)
    report = ratreal.check(network, seed=0)
    assert ratreal.check(Network(**DEAD, x0=[3, 4]), seed=0).observability.rank == 2
    assert "rank 1 of 2 on an open set" in repr(report)
    assert "every linear region" not in repr(report)
    local = {name for name in QUESTIONS if (result := getattr(report, name)) and result.scope == "open set"}
    assert local == {"observability"} | ({"observability_at_x0"} if x0 else {"accessibility", "minimality"})
    assert ("states on an open set" in repr(report)) == (x0 is None)
    assert "only on an open set" in ratreal.verify(network, report.certificate()).reason


def test_sensors_that_are_proved_only_near_x0_say_so():
    assert "The state lies near x0." in repr(ratreal.sensors(Network(**LATE), seed=0))


def test_a_trap_counts_for_x0_only_if_it_touches_x0():
    verdicts, certificate = checked(DEAD | {"x0": [0, 0]})
    assert verdicts["observability"] == verdicts["observability_at_x0"] == "refuted"
    assert not disagreements(DEAD | {"x0": [0, 0]})
    assert "trap" not in checked(DEAD | {"x0": ["1e-300", 0]})[1]
    beside = Network(**DEAD | {"x0": ["1e-300", 0]})
    forged = checked(DEAD | {"x0": ["1e-300", 0]})[1] | {"trap": certificate["trap"]}
    assert "stay silent" in ratreal.verify(beside, forged).reason


@pytest.mark.parametrize(
    ("changes", "start"),
    [({}, ["0", "0"]), ({}, ["-9"]), ({"inputs": None}, None), ({"activation": "leaky_relu"}, None)],
)
def test_a_trap_from_which_a_neuron_may_fire_is_rejected(changes, start):
    trap = checked(DEAD)[1]["trap"]
    forged = checked(DEAD | changes)[1] | {"trap": trap | {"start": start or trap["start"]}}
    assert "stay silent" in ratreal.verify(Network(**DEAD | changes), forged).reason


def test_the_judge_exposes_a_false_trap(monkeypatch):
    for module in (traps, ratreal.search.network.traps):
        monkeypatch.setattr(module, "silent_near", lambda *_: np.ones(2, dtype=bool))
    monkeypatch.setattr("ratreal.search.network.traps._starts", lambda *_: [(Fraction(9), Fraction(9))])
    assert "in a trap" in disagreements(DEAD)[0]


@pytest.mark.parametrize("arguments", [LATE, STEERED])
def test_a_region_that_is_entered_later_makes_up_for_the_first(arguments):
    verdicts, certificate = checked(arguments)
    assert {verdicts[name] for name in ("observability", "observability_at_x0", "minimality")} == {"proved"}
    assert ratreal.check(Network(**arguments)).observability.assumes == ("The state lies near x0.",)
    assert not disagreements(arguments)
    for course in certificate["later"]:
        course["legs"] = [[0, 1]]
    assert "the jets show a rank of 1" in ratreal.verify(Network(**arguments), certificate).reason


@pytest.mark.parametrize(
    ("course", "cause"),
    [
        ({"values": [["2"]], "legs": []}, "does not allow"),
        ({"values": [["0"]], "legs": [[1, 1]]}, "out of range"),
        ({"values": [["0"]], "legs": [[0, -1]]}, "out of range"),
        ({"values": [["0"]], "legs": [[0, 2**60]]}, "too long"),
    ],
)
def test_a_course_that_the_model_cannot_take_is_rejected(course, cause):
    assert cause in ratreal.verify(Network(**STEERED), checked(STEERED)[1] | {"later": [course]}).reason


def test_a_course_shows_nothing_of_a_region_that_is_never_entered():
    falling = Network(**LATE | {"d": [0, -1]})
    assert not ratreal.verify(falling, checked(LATE)[1] | {"model": fingerprint(falling)})


def test_the_judge_exposes_a_false_course(monkeypatch):
    honest = ranks.ValidatedFlow
    monkeypatch.setattr(ranks, "ValidatedFlow", lambda _, values, nested: honest(Network(**LATE), values))
    falling = LATE | {"d": [0, -1], "L": [[0, 0], [0, -2]], "b": ["1/3"]}
    assert any("in later regions" in text for text in disagreements(falling))


@pytest.mark.parametrize("leak", [0, 0.25, -2])
def test_the_balls_hold_the_motion_and_its_derivative(leak):
    rng, crossings = np.random.default_rng(1), 0
    for _ in range(6):
        A, W, L = rng.integers(-3, 4, (3, 3, 3))
        b, d, x0 = rng.integers(-9, 10, (3, 3)) / 4 + 0.125

        def end(start, A=A, W=W, L=L, b=b, d=d):
            def field(_, x):
                return L @ x + W @ np.where((z := A @ x + b) > 0, z, leak * z) + d

            duration = 20 / (abs(L) + max(1, abs(leak)) * abs(W) @ abs(A)).sum(axis=1).max()
            return solve_ivp(field, (0, duration), start, method="DOP853", rtol=1e-13, atol=1e-13).y[:, -1]

        with working_precision(PRECISION):
            flow = ValidatedFlow(Network(A=A, W=W, L=L, b=b, d=d, x0=x0, activation=f"leaky_relu({leak})"), ((),))
            flow.hold(0, 40)
        state, sensitivity = (np.array(each.tolist())[:3] for each in (flow.state, flow.sensitivity))
        assert max(float(ball.rad()) for ball in (*state.flat, *sensitivity[:, :3].flat)) < 1e-8
        np.testing.assert_allclose(state[:, 0].astype(float), end(x0), rtol=1e-7, atol=1e-8)
        slopes = [(end(x0 + nudge) - end(x0 - nudge)) / 2e-5 for nudge in 1e-5 * np.eye(3)]
        np.testing.assert_allclose(sensitivity[:, :3].astype(float), np.transpose(slopes), rtol=1e-4, atol=1e-4)
        crossings += ((A @ x0 + b > 0) != (A @ end(x0) + b > 0)).sum()
    assert crossings > 0


def test_a_spectrum_quotes_no_bound_that_holds_only_in_a_trap():
    ranks = ratreal.spectrum(Network(**DEAD), horizon=1, seed=0).to_json()["exact_ranks"]
    assert {each["upper_bound"] for each in ranks.values()} == {2}
