"""Relus that keep one side of their kink on a polytope, though on no box of states."""

import json

import numpy as np
import pytest

import ratreal
from property_tests.cell_campaign.trajectories import output_gap
from ratreal.exact.conversion import as_exact
from ratreal.formats.equations.rnn import model_of_text
from ratreal.models.wiring import cell_of
from ratreal.numeric.cells import float_cell
from ratreal.proofs.cell.bounds import WITNESS, upper_bounds
from ratreal.proofs.cell.bounds.polytopes import one_sided
from ratreal.proofs.reading import Rejected
from ratreal.search.cell.bounds.polytopes import invariant_polytope
from ratreal.watch import TimeUp, Watch

REST = "; y = a + 2*b + 3*c; a(0) = 0; b(0) = 0; c(0) = 0"
# In each, b stays above a, so that c never fires.
ORDERED = [
    "r = relu(u[0] - b); a' = r - a; b' = r + relu(a - 1) - b; c' = relu(a - b - {}) - c" + REST,
    "r = relu(u[0] - b); a(t+1) = r + a/2; b(t+1) = r + relu(a - 1) + b/2; c(t+1) = relu(a - b - {}) + c/2" + REST,
]


def cell(text):
    return cell_of(model_of_text(text.replace("; ", "\n"), {}))


def checked(model):
    report = ratreal.check(model, seed=0)
    certificate = json.loads(json.dumps(report.certificate()))
    assert ratreal.verify(model, certificate)
    return report, certificate["bounds"]


@pytest.mark.parametrize("text", ORDERED)
def test_a_unit_that_another_holds_down_is_dead(text):
    report, parts = checked(model := cell(text.format(0)))
    assert (report.accessibility.upper_bound, report.minimality.upper_bound) == (2, 2)
    assert "1 relu unit never crosses the kink" in report.accessibility.reason
    smaller = report.minimality.witness
    assert output_gap(model, smaller, (model.x0.fractions(), smaller.x0.fractions()), [[9], [-2], [30], [1]]) < 1e-100
    with pytest.raises(Rejected, match="said to hold it"):
        upper_bounds(cell(text.format("(-1e-30)")), WITNESS.read(parts, "it"))


def test_a_unit_that_always_fires_is_linear_and_may_be_a_clock():
    text = "a(t+1) = relu(2*a + 1) + a/2; b(t+1) = relu(u[0] + a - b); y = a + b; a(0) = {}; b(0) = 0"
    report, parts = checked(cell(text.format(0)))
    assert report.minimality.verdict == "refuted"
    with pytest.raises(Rejected, match="may leave a polytope"):
        upper_bounds(cell(text.format(-1)), WITNESS.read(parts, "it"))


def test_a_polytope_is_left_out_where_a_cut_needs_its_neurons():
    text = "r = relu(relu(u[0] - a - b) + 1); a(t+1) = r; b(t+1) = relu(2*r - 3); y = a*1 + 2*b; a(0) = 5; b(0) = 1"
    report, parts = checked(cell(text))
    assert (report.minimality.upper_bound, "polytope" in parts, "marked" in parts) == (1, False, True)


@pytest.mark.parametrize("steps", ["a' = {} - a; b' = {} - b", "a(t+1) = {}; b(t+1) = {} + b/2"])
def test_a_weight_too_small_for_floats_still_lets_a_free_input_wake_a_unit(steps):
    model = cell(steps.format("relu(1e-400*u[0])", "relu(a - 1)") + "; y = a + b; a(0) = 0; b(0) = 0")
    assert ratreal.reduce(model, keep_form=False, seed=0).network.states == 2


def test_a_leak_too_small_for_floats_leaves_a_neuron_unbounded():
    model = cell("a(t+1) = leaky_relu(-leaky_relu(u[0], 1e-400) - 1, 1e-400); y = a; a(0) = 0")
    assert one_sided(model, ((None, None),) * 3).neurons == 0
    with pytest.raises(Rejected, match="may leave"):
        one_sided(model, ((None, 0), (None, None), (None, None)))


def test_the_check_of_a_polytope_keeps_the_time_limit():
    model = cell(ORDERED[0].format(0))
    with pytest.raises(TimeUp), Watch(1).ending_sooner(2).running():
        one_sided(model, ((0, None),) * 6)


def test_each_listed_input_counts_by_itself():
    text = "inputs: u in {}; a' = relu(u[0] - a) - a; b' = relu(u[0] - u[1] - a) - b; y = a + b; a(0) = 0; b(0) = 0"
    report, parts = checked(cell(text.format("{[1, 1], [3, 3]}")))
    assert report.accessibility.verdict == "refuted"
    with pytest.raises(Rejected, match="said to hold it"):
        upper_bounds(cell(text.format("{[1, 1], [3, 2]}")), WITNESS.read(parts, "it"))


@pytest.mark.parametrize(
    ("text", "polytope", "words"),
    [
        ("a' = relu(a - 1) + 1; y = a; a(0) = 0", [[0, 1]] * 2, "may leave"),
        ("a' = relu(1 - a) - 2; y = a; a(0) = 0", [[0, 1]] * 2, "may leave"),
        ("a(t+1) = relu(a - 1) + 2; y = a; a(0) = 0", [[0, 1]] * 2, "may leave"),
        ("a' = relu(a - 1) - a + u[0]; y = a; a(0) = 0", [[0, 1]] * 2, "may leave"),
        ("a' = relu(a - 1) - a; y = a; a(0) = 2", [[0, 1]] * 2, "may leave"),
        ("a' = relu(a - 1) - a; y = a; a(0) = 0", [[0, 1]], "two ends"),
        ("a' = relu(a - 1) - a + 0*relu(a*a); y = a", [[0, 1]] * 2, "needs x0|multiplies"),
        ("a' = abs(a - 1); y = a; a(0) = 0", [[0, 1]] * 2, "never fall"),
        ("a' = relu(1e-400*u[0]) - a; y = a; a(0) = 0", [[0, 0]] * 2, "may leave"),
        ("a(t+1) = relu(1e-200*(1e-200*u[0])); y = a; a(0) = 0", [[0, 0]] * 2, "may leave"),
        ("a' = 1e400*relu(a) + 1e400 + u[0]; y = a; a(0) = 0", [[0, 1]] * 2, "too large"),
    ],
)
def test_a_false_polytope_is_rejected(text, polytope, words):
    with pytest.raises(Rejected, match=words):
        upper_bounds(cell(text), WITNESS.read({"polytope": polytope}, "it"))


@pytest.mark.parametrize("left", ["h' = -h +", "h(t+1) = h/4 +"])
@pytest.mark.parametrize("activation", ["relu", "leaky_relu"])
def test_the_motion_of_deep_cells_stays_in_their_polytopes(left, activation):
    rng, found = np.random.default_rng(0), 0
    text = f"inputs: u in {{-1, 1}}\n{left} {activation}(M @ {activation}(W @ h + U @ u + b) + c)\ny = h\nh(0) = 0"
    for _ in range(12):
        shapes = {"M": (3, 3), "W": (3, 3), "U": (3, 1), "b": 3, "c": 3}
        model = model_of_text(text, {key: as_exact(rng.integers(-4, 5, shape) / 8) for key, shape in shapes.items()})
        if (polytope := invariant_polytope(model, 0)) is None:
            continue
        found += 1
        linear, x = float_cell(one_sided(model, polytope).from_x0), np.zeros((32, 3))
        low, high = np.array(polytope[:3], dtype=float).T
        for u in rng.choice([-1.0, 1.0], (20, 32, 1)).repeat(1 if model.is_discrete else 20, axis=0):
            update = float_cell(model).field(x, u)
            np.testing.assert_allclose(linear.field(x, u), update, atol=1e-12)
            x = update if model.is_discrete else x + update / 20
            assert not ((x < low - 1e-12) | (x > high + 1e-12)).any()
    assert found > 3
