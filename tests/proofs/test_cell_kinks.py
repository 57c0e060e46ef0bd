"""Cells in continuous time that start on a kink, or show their rank only beyond one."""

import json
from dataclasses import replace

import numpy as np
import pytest
from flint import arb
from scipy.integrate import solve_ivp

import ratreal
from property_tests.cell_campaign.trajectories import output_gap
from ratreal.exact.conversion import as_exact
from ratreal.formats.equations.rnn import model_of_text
from ratreal.models.wiring import cell_of
from ratreal.numeric.cells import float_cell
from ratreal.precision import working_precision
from ratreal.proofs.cell import later
from ratreal.proofs.cell.bounds import WITNESS, upper_bounds
from ratreal.proofs.cell.continuous import replay
from ratreal.proofs.cell.continuous.leads import STEPS, Lead, end_of
from ratreal.proofs.cell.continuous.trials import FlowTrial
from ratreal.proofs.network.later.flow import PRECISION, ValidatedFlow
from ratreal.proofs.network.trials import Batch
from ratreal.proofs.reading import Rejected

LEAD = Lead("key", 0, 48)
LATE = "a' = relu(b); b' = 1 + 0*u[0]; y = a; a(0) = 0; b(0) = -1"
DEEP = LATE.replace("relu(b)", "relu(relu(b) - relu(-b) - 1)")


def cell(text):
    return cell_of(model_of_text(text.replace("; ", "\n"), {}))


def checked(text):
    report = ratreal.check(model := cell(text), seed=0)
    certificate = json.loads(json.dumps(report.certificate()))
    assert ratreal.verify(model, certificate)
    return report, certificate


def rows_at_x0(text, order, blend=1, lead=None):
    trial = FlowTrial(None, precision=256, rows=(Batch("key", 4, order, blend),), lead=lead)
    return replay(cell(text), [trial]).observability_at_x0


def test_a_lead_takes_a_chain_of_elus_off_their_kinks():
    text = "a' = elu(b) - a; b' = elu(c) - b; c' = elu(u[0]) - c; y = a; a(0) = 0; b(0) = 0; c(0) = 0"
    report, certificate = checked(text)
    assert {report.observability_at_x0.verdict, report.accessibility.verdict, report.minimality.verdict} == {"proved"}
    for trial in certificate["continuous"]:
        trial.pop("lead", None)
    assert not ratreal.verify(cell(text), certificate)


@pytest.mark.parametrize("halvings", [4, 48])
def test_a_lead_encloses_the_solution_through_a_kink(halvings):
    model = cell("a' = relu(b); b' = 1 + relu(b); c' = a; y = a; a(0) = 0; b(0) = 0; c(0) = 0")
    with working_precision(256):
        t = STEPS * arb(2) ** -halvings
        exact = t.expm1() - t, t.expm1(), t.expm1() - t - t * t / 2
        for ball, value in zip(end_of(model, replace(LEAD, halvings=halvings), 256), exact, strict=True):
            assert ball.contains(value)
            assert ball > 0


def test_a_lead_is_rejected_where_it_cannot_be_enclosed_or_does_not_start_at_x0():
    with pytest.raises(Rejected, match="too long to be enclosed"):
        rows_at_x0("x' = 1 + x*relu(x); y = x; x(0) = 0", 0, lead=replace(LEAD, halvings=1))
    with pytest.raises(Rejected, match="starts at x0"):
        replay(cell(LATE), [FlowTrial("key", precision=64, lead=LEAD)])


@pytest.mark.parametrize("lead", [None, LEAD])
def test_on_a_kink_a_row_counts_only_if_both_slopes_give_it(lead):
    text = "a' = {}; b' = -b; y = a; a(0) = 1; b(0) = 0"
    assert rows_at_x0(text.format("relu(b)*a"), 1, lead=lead) == 1
    assert rows_at_x0(text.format("b + relu(b)*a"), 1, lead=lead) == 2
    assert rows_at_x0(text.format("elu(b)*a"), 1, lead=lead) == 2
    # |b| has the slopes 1 and -1, and does not tell b from -b.
    assert rows_at_x0(text.format("(2*relu(b) - b)*a"), 1, lead=lead) == 1


def test_on_a_kink_higher_orders_and_blends_do_not_count():
    text = "a' = b + relu(b)*a; b' = -b; y = {}; a(0) = 1; b(0) = 0"
    assert rows_at_x0(text.format("a"), 2) == 0
    assert rows_at_x0("inputs: u in {0, 1}; " + text.format("a + u[0]"), 1, blend=2) == 0
    assert [rows_at_x0(text.format("a + relu(b)"), order) for order in (0, 1)] == [1, 0]


def test_a_neuron_that_a_diagonal_zero_cuts_off_is_on_no_kink():
    report, _ = checked("x' = elu([1, 0]*(x + u[0])) - x; y = x[0] + x[1]")
    assert report.observability.verdict == "proved"


@pytest.mark.parametrize("text", [LATE, DEEP])
def test_relus_are_followed_into_later_regions(text):
    report, certificate = checked(text)
    assert report.observability_at_x0.verdict == "proved"
    certificate["later"] = [course | {"legs": [[0, 0]]} for course in certificate["later"]]
    assert not ratreal.verify(cell(text), certificate)


def test_a_second_layer_that_never_wakes_shows_nothing():
    report, _ = checked(DEEP.replace("relu(b) - relu(-b)", "relu(b) - relu(2*b) - relu(-b)"))
    assert report.observability_at_x0.rank == 1


@pytest.mark.parametrize("activation", ["relu", "leaky_relu"])
def test_the_balls_hold_the_motion_of_a_deep_cell_and_its_derivative(activation):
    rng, crossings = np.random.default_rng(2), 0
    for _ in range(6):
        weights = {key: as_exact(rng.integers(-8, 9, (3, 3)) / 8) for key in "WMV"}
        weights |= {key: as_exact(rng.integers(-4, 5, 3) / 4 + 0.125) for key in ("b", "c", "start")}
        text = f"h' = V @ {activation}(M @ {activation}(W @ h + b)) + c\ny = h\nh(0) = start"
        model = model_of_text(text, weights)
        network, nested = later.as_network(model)
        with working_precision(PRECISION):
            flow = ValidatedFlow(network, ((),), nested)
            flow.hold(0, 20)
        state, sensitivity = (np.array(each.tolist())[:3].astype(float) for each in (flow.state, flow.sensitivity))
        W, M, V, b, x0 = (weights[key].floats() for key in ("W", "M", "V", "b", "start"))
        duration = 10 / (abs(V) @ abs(M) @ abs(W)).sum(axis=1).max()

        def end(start, model=model, duration=duration):
            def field(_, x):
                return float_cell(model).field(x, x[:0])

            return solve_ivp(field, (0, duration), start, method="DOP853", rtol=1e-13, atol=1e-13).y[:, -1]

        np.testing.assert_allclose(state[:, 0], end(x0), rtol=1e-7, atol=1e-8)
        slopes = [(end(x0 + nudge) - end(x0 - nudge)) / 2e-5 for nudge in 1e-5 * np.eye(3)]
        np.testing.assert_allclose(sensitivity[:, :3], np.transpose(slopes), rtol=1e-4, atol=1e-4)
        first, last = (M @ np.maximum(W @ state + b, 0) > 0 for state in (x0, end(x0)))
        crossings += (first != last).sum()
    assert crossings > 0


@pytest.mark.parametrize("side", ["'", "(t+1)"])
def test_a_small_region_with_a_full_rank_is_found(side):
    text = "a{0} = relu(relu(b - 6) - 9*relu(c + 6) + c/9); b{0} = 0.99*b; c{0} = 0.98*c; y = a"
    assert checked(text.format(side))[0].observability.verdict == "proved"


def test_a_rare_past_with_a_full_rank_is_found():
    text = (
        "z = 2*u[0] - b + 1; a(t+1) = a + 4*relu(relu(z) - relu(-z)) + 2; b(t+1) = b + relu(2*relu(-z) + relu(z)) - 1"
    )
    assert checked(text + "; y = a*b; a(0) = 0; b(0) = 0")[0].accessibility.verdict == "proved"


@pytest.mark.parametrize("side", ["'", "(t+1)"])
@pytest.mark.parametrize("start", ["", "; a(0) = 1; b(0) = 1"])
@pytest.mark.parametrize("weight", ["1e200", "1e400"])
def test_weights_beyond_floats_leave_a_rank_undecided(side, start, weight):
    text = f"a{side} = relu({weight}*relu(a + u[0]) - {weight}*relu(a + u[0] + 1) + relu(-b*b)); b{side} = 2*b; y = a"
    assert ratreal.check(cell(text + start), only="observability", seed=0).observability.verdict == "undecided"


# With the side of b(0) on which the relus stay dead.
ONE_SIDED = {
    "a' = relu(u[0] - a*a) - a; b' = relu(-b) - b; c' = relu(-b) - c; y = a + c; a(0) = 1; b(0) = 0; c(0) = 0": 1,
    "a(t+1) = relu(u[0] - a); b(t+1) = relu(b); c(t+1) = relu(b); y = a + c; a(0) = 1; b(0) = 0; c(0) = 0": -1,
}


@pytest.mark.parametrize("text", ONE_SIDED)
def test_a_relu_that_rests_on_its_kink_hides_a_state_on_one_side(text):
    report, certificate = checked(text)
    assert (report.observability.verdict, report.observability_at_x0.verdict) == ("proved", "refuted")
    assert "next to x0. There no output depends on b[0]" in report.observability_at_x0.reason
    side = ONE_SIDED[text]
    inputs = [[2], [-1], [0.5]]
    assert output_gap(cell(text), cell(text), ([1, 0, 0], [1, side / 64, 0]), inputs) == 0
    assert output_gap(cell(text), cell(text), ([1, 0, 0], [1, -side / 64, 0]), inputs) > 0
    for ends, words in (([0, 0], "is flat"), ([-1, 1], "said to be hidden|may leave"), ([0, "1/3"], "too fine")):
        certificate["bounds"]["open_box"][1] = ends
        with pytest.raises(Rejected, match=words):
            upper_bounds(cell(text), WITNESS.read(certificate["bounds"], "it"))


def test_a_small_cell_gets_a_box_with_fractions_for_ends():
    text = "a(t+1) = relu(1/5 - a - relu(u[0])); b(t+1) = relu(a + b/2 - 3/10); y = a + b; a(0) = 0; b(0) = 0"
    report, certificate = checked(text)
    assert (report.accessibility.verdict, certificate["bounds"]["box"][0]) == ("refuted", [0, "1/4"])
    with pytest.raises(Rejected, match="may leave"):
        upper_bounds(cell(text.replace("1/5", "1/3")), WITNESS.read(certificate["bounds"], "it"))


def test_a_cell_becomes_the_network_that_it_came_from():
    arrays = {name: [[2 * i + j + len(name) + ord(name) for j in range(2)] for i in range(2)] for name in "ABCLWEHD"}
    network = ratreal.Network(**arrays, b=[1, 2], d=[3, 4], e=[5, 6], x0=[7, 8], activation="leaky_relu")
    again, nested = later.as_network(cell_of(network))
    assert nested is None
    for name in (*"ABCLWEHDbde", "x0"):
        assert getattr(again, name).fractions().tolist() == getattr(network, name).fractions().tolist()


@pytest.mark.parametrize("field", ["elu(b)", "relu(b)*a", "relu(b) + leaky_relu(b)"])
def test_no_other_cell_is_taken_for_a_relu_network(field):
    with pytest.raises(Rejected, match=r"as a network|multiplies"):
        later.as_network(cell(LATE.replace("relu(b)", field)))
