"""States that are known functions of the time, and the smaller cells that keep the time instead."""

import json
import math

import numpy as np
import pytest

import ratreal
from property_tests.cell_campaign.trajectories import give_the_same_outputs
from ratreal.formats.equations.rnn import model_of_text
from ratreal.numeric.cells import float_cell
from ratreal.proofs.cell.bounds import WITNESS, upper_bounds
from ratreal.proofs.reading import Rejected

STEPS = "a(t+1) = {}; b(t+1) = a/2 + b/3 + tanh(b + u[0]); y = a*b + b; a(0) = 3; b(0) = -2"
FIELD = "a' = {}; b' = {}; c' = tanh(a*c + b + u[0]) - c; y = c + a*b; a(0) = 3; b(0) = -2; c(0) = 1"
GATE = "sigmoid(1 + 0*a)"
PRUNED = f"{GATE}*a + tanh(2 + 0*a)"
INPUTS = [[-3], [0.5], [-1.3], [2], [0], [1]]


def cell(text):
    return model_of_text(text.replace("; ", "\n"), {})


def refuted(model):
    report = ratreal.check(model, only="minimality", seed=0)
    assert report.minimality.verdict == "refuted"
    assert ratreal.verify(model, json.loads(json.dumps(report.certificate())))
    return report.minimality


def assert_alike(model, smaller):
    assert give_the_same_outputs(model, smaller, (model.x0.fractions(), smaller.x0.fractions()), INPUTS)


def states(*pivots):
    return {"pivots": list(pivots), "entries": []}


@pytest.mark.parametrize("clock", [PRUNED, f"1 - {GATE}*a", "2*a + 1", "a + 1/3", "1 - a", f"a - a + {GATE}"])
def test_another_state_counts_the_steps_of_one_clock(clock):
    result = refuted(model := cell(STEPS.format(clock)))
    assert result.upper_bound == 1
    assert_alike(model, result.witness)


@pytest.mark.parametrize("clocks", [(f"1 - {GATE}*a", "b/2"), (GATE, "1 - b"), (GATE, "1")])
def test_one_state_keeps_the_time_of_two_clocks(clocks):
    result = refuted(model := cell(FIELD.format(*clocks)))
    assert result.upper_bound == 2
    assert_alike(model, result.witness)


def test_the_difference_of_clones_that_start_apart_is_a_clock():
    text = "r = tanh(a*b + u[0]); a(t+1) = a/2 + r; b(t+1) = b/2 + r; y = a + 2*b"
    result = refuted(model := cell(text + "; a(0) = 1; b(0) = 0"))
    assert "The time alone determines b[0] - a[0]" in result.reason
    assert_alike(model, result.witness)
    assert "Each start has its own cell of 1 state" in refuted(cell(text)).reason


def test_a_clock_that_another_drives_is_left_as_a_state():
    text = (
        "a(t+1) = a/2 + 1; b(t+1) = b/3 + a; c(t+1) = c/5 + tanh(b*c + u[0]); y = a + c; a(0) = 0; b(0) = 0; c(0) = 0"
    )
    result = refuted(model := cell(text))
    assert result.upper_bound == 2
    assert_alike(model, result.witness)


@pytest.mark.parametrize("text", [STEPS.format(PRUNED), FIELD.format(f"1 - {GATE}*a", "b/2")])
def test_the_smaller_cell_is_saved_and_read_back(text, tmp_path):
    reduction = ratreal.reduce(model := cell(text), seed=0)
    assert reduction.output_difference < 1e-7
    ratreal.save(reduction.network, tmp_path / "smaller.npz")
    smaller = ratreal.load(tmp_path / "smaller.npz")
    assert smaller.states == model.states - 1
    assert_alike(model, smaller)
    assert ratreal.compare(model, smaller, measure=False, seed=0).verdict == "proved"


@pytest.mark.parametrize(
    ("text", "witness", "words"),
    [
        (STEPS.format("a/2 + 1e-30*u[0]"), {"wound": states(0)}, "not updated to"),
        (STEPS.format("a/2 + 1e-30*b"), {"wound": states(0)}, "not updated to"),
        (STEPS.format("a/2 + 1e-30*a*a*(a - 1)"), {"wound": states(0)}, "not updated to"),
        (STEPS.format("a*sigmoid(900 + 0*a)"), {"wound": states(0)}, "too near"),
        (STEPS.format("a/2"), {"timed": states(0)}, "no smaller"),
        (STEPS.format("a/2"), {"wound": states()}, "no state"),
        ("a(t+1) = a/2 + 1; y = a; a(0) = 0", {"wound": states(0)}, "only with another state"),
        (FIELD.format("-a", "tanh(b + u[0])"), {"wound": states(0)}, "only a count of steps"),
        (FIELD.format("b", "-a"), {"timed": states(0, 1)}, "not updated to"),
    ],
)
def test_a_false_clock_is_rejected(text, witness, words):
    with pytest.raises(Rejected, match=words):
        upper_bounds(cell(text), WITNESS.read(witness, "it"))


def test_arcsinh_is_an_activation_of_cells():
    model = cell("a(t+1) = arcsinh(a + u[0]); y = a; a(0) = 0")
    assert ratreal.check(model, seed=0).minimality.verdict == "proved"
    assert float_cell(model).field(np.array([-2.0]), np.array([0.5])) == pytest.approx([math.asinh(-1.5)])
