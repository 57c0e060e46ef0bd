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


def outputs(model, inputs):
    x, seen = model.x0.floats(), []
    for u in inputs:
        point = float_cell(model).at(x, u)
        x = point.update
        seen.append(point.output)
    return np.array(seen)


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
    reduction = ratreal.reduce(model := cell(text), keep_form=False, seed=0)
    assert reduction.output_difference < 1e-7
    ratreal.save(reduction.network, tmp_path / "smaller.npz")
    smaller = ratreal.load(tmp_path / "smaller.npz")
    assert smaller.states == model.states - 1
    assert_alike(model, smaller)
    assert ratreal.compare(model, smaller, measure=False, seed=0).verdict == "proved"


def drifting_gru(folder, pruned):
    """The `pruned` of its four units have biases, and no incoming weights."""
    rng = np.random.default_rng(0)
    shapes = {"weight_ih_l0": (12, 1), "weight_hh_l0": (12, 4), "bias_ih_l0": 12, "bias_hh_l0": 12}
    weights = {f"gru.{key}": rng.uniform(-1, 1, shape) for key, shape in shapes.items()}
    for unit in pruned:
        weights["gru.weight_ih_l0"][unit::4] = weights["gru.weight_hh_l0"][unit::4] = 0
    np.savez(folder / "gru.npz", **weights, **{"fc.weight": rng.uniform(-1, 1, (1, 4)), "fc.bias": np.ones(1)})
    return ratreal.load(folder / "gru.npz", cell="gru")


@pytest.mark.parametrize("pruned", [[1], [1, 2]])
def test_a_gru_gives_way_to_a_cell_with_the_time_only_on_request(pruned, tmp_path):
    reduction = ratreal.reduce(model := drifting_gru(tmp_path, pruned), seed=0)
    assert reduction.network is model
    assert "3 states would do: add --any-form" in repr(reduction)

    ratreal.save(ratreal.reduce(model, keep_form=False, seed=0).network, tmp_path / "smaller.rnn")
    smaller, inputs = ratreal.load(tmp_path / "smaller.rnn"), np.random.default_rng(0).uniform(-1, 1, (1000, 1))
    assert smaller.states == 3
    np.testing.assert_allclose(outputs(smaller, inputs), outputs(model, inputs), atol=1e-9)


@pytest.mark.parametrize("start", ["; a(0) = 3; b(0) = -2", ""])
def test_the_reason_promises_no_smaller_cell_of_the_same_kind(start):
    reason = refuted(cell("a(t+1) = a/2 + 1; b(t+1) = b/3 + tanh(a*b + u[0]); y = a + b" + start)).reason
    for words in ("The time alone determines a[0]", "has poles", "no cheaper to run", "--error 0.05 --whole-units"):
        assert words in reason


def test_a_dead_unit_goes_although_the_time_could_replace_more():
    text = (
        "r = relu(u[0] - b + p + q + s); a(t+1) = r + a/2; b(t+1) = r + relu(a - 1) + b/2; c(t+1) = relu(a - b) + c/2; "
        "p(t+1) = p/2 + 1; q(t+1) = q/3 + 1; s(t+1) = s/5 + 1; y = a + 2*b + 3*c"
    )
    reduction = ratreal.reduce(cell(text + "".join(f"; {name}(0) = 0" for name in "abcpqs")), seed=0)
    assert [(removal.reason, removal.states) for removal in reduction.removals] == [("unreachable", 1)]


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
