"""The validated walk through switches, against closed forms; and its checker, against forgeries."""

import math
from itertools import islice

import pytest
from flint import arb, arb_poly

from ratreal.expressions.enclosures import enclose
from ratreal.expressions.expression import derivative, symbol
from ratreal.formats.ode import read_ode
from ratreal.precision import working_precision
from ratreal.proofs.reading import Rejected
from ratreal.proofs.study.crossing import CrossingPlan, checked_crossed_rank, eliminated
from ratreal.proofs.study.crossing.flow import Flow, Stuck, TaylorStep
from ratreal.proofs.study.crossing.walk import ExperimentWalk
from ratreal.proofs.study.posed import PosedStudy

LENGTH = 12
TANK = "h' = q - k*relu(h - H); h(0) = 0; y = h"


def posed(text):
    return PosedStudy(read_ode(text.replace("; ", "\n") + "\nexperiment run:\n"))


def formula(text):
    """With the symbol T for the time."""
    return read_ode(f"unused' = 1\ny = {text}").modes[0].outputs[0]


def sightings(study, values, count):
    point = CrossingPlan("key", values, LENGTH).point(study)
    with point.arithmetic():
        walk = ExperimentWalk(study, point, study.experiments["run"], None, lambda _: None)
        return list(islice(walk.sightings(LENGTH), count))


def evidence(values, count=2, **changes):
    return {
        "key": "key",
        "moves": values,
        "length": LENGTH,
        "legs": [{"experiment": "run", "sightings": count}],
    } | changes


# The study, its point, the borders crossed, the time of the last, and the output after it.
CLOSED_FORMS = {
    "given time": (
        "x' = if(t < 3/2, a*x, -b*x^2); x(0) = 1; y = x",
        {"a": 0.75, "b": 0.5},
        (1, "3/2", "1/(exp(-3*a/2) + b*(T - 3/2))"),
    ),
    "unknown time": (
        "x' = if(t < tau, a*x, -b*x); x(0) = s; y = x^3",
        {"a": 0.75, "b": 0.5, "s": 2.0, "tau": 1.25},
        (1, "tau", "(s*exp(a*tau - b*(T - tau)))^3"),
    ),
    "doses": (
        "c' = -k*c; c(0) = 1; y = log(c); at 1, tau: c += F*c + t",
        {"k": 0.5, "F": 0.25, "tau": 2.5},
        (2, "tau", "log(((1 + F)*exp(-k) + 1)*exp(-k*(tau - 1))*(1 + F) + tau) - k*(T - tau)"),
    ),
    "kink on a line": (TANK, {"q": 0.75, "k": 0.5, "H": 2.0}, (1, "H/q", "H + q/k*(1 - exp(-k*(T - H/q)))")),
    "kink on a curve": (
        "x' = a*x - k*relu(x - H); x(0) = 1; y = x",
        {"a": 0.5, "k": 1.25, "H": 3.0},
        (1, "log(H)/a", "k*H/(k - a) + (H - k*H/(k - a))*exp((a - k)*(T - log(H)/a))"),
    ),
    "jump of a rate at a known level": (
        "x' = if(x > 1/2, -a*x, -b*sqrt(x)); x(0) = s; y = sqrt(x)",
        {"a": 0.5, "b": 0.25, "s": 1.5},
        (1, "log(2*s)/a", "sqrt(1/2) - b/2*(T - log(2*s)/a)"),
    ),
    "resets": (
        "x' = -k*x; x(0) = 1; y = sin(x); when x < L: x = R",
        {"k": 0.75, "L": 0.5, "R": 2.0},
        (2, "log(R/L^2)/k", "sin(R*exp(-k*T)*R/L^2)"),
    ),
    "bounce": (
        "h' = v; v' = -g; h(0) = s; v(0) = 0; y = v; when h < 0: v = -r*v",
        {"g": 1.5, "s": 1.25, "r": 0.5},
        (2, "(1 + 2*r)*sqrt(2*s/g)", "r^2*sqrt(2*s*g) - g*(T - (1 + 2*r)*sqrt(2*s/g))"),
    ),
    "floor": (
        "x' = a*floor(t/P)*x; x(0) = 1; y = x",
        {"a": 0.25, "P": 0.75},
        (3, "3*P", "exp(3*a*P + 3*a*(T - 3*P))"),
    ),
    "wave": (
        "x' = if(cos(w*t) > 0, 0, b); x(0) = 0; y = x*tanh(t)",
        {"w": 1.25, "b": 0.5},
        (3, "5*pi/(2*w)", "b*(T - 3*pi/(2*w))*tanh(T)"),
    ),
    "start on the border": (
        "x' = v; v' = if(x < 0, -b*x, -a*x); x(0) = 0; v(0) = s; y = x",
        {"a": 1.5, "b": 0.5, "s": 0.75},
        (1, "pi/sqrt(a)", "-s/sqrt(b)*sin(sqrt(b)*(T - pi/sqrt(a)))"),
    ),
    "saturation": (
        "x' = if(x < H, a*x, 0); z' = x; x(0) = 1; z(0) = 0; y = z",
        {"a": 0.5, "H": 2.0},
        (1, "log(H)/a", "(H - 1)/a + H*(T - log(H)/a)"),
    ),
}


@pytest.mark.parametrize("name", CLOSED_FORMS)
def test_the_rows_after_the_last_border_enclose_those_of_the_closed_form(name):
    text, values, (borders, time, output) = CLOSED_FORMS[name]
    study = posed(text)
    last = sightings(study, values, borders + 1)[-1]
    assert len(last.borders) == borders
    assert len(last.rows) == LENGTH
    with working_precision(400):
        point, term = {unknown: arb(value) for unknown, value in values.items()}, formula(output)
        point["T"] = enclose([formula(time)], point)[0]
        for order, row in enumerate(last.rows[:4]):
            truths = enclose([derivative([term], {unknown: 1})[0] for unknown in study.unknowns], point)
            for entry, truth in zip(row, truths, strict=True):
                assert entry.overlaps(truth / math.factorial(order))
                assert entry.rad() < 1e-8
            (term,) = derivative([term], {"T": 1})


@pytest.mark.parametrize("caution", [1, 1000])
def test_a_step_encloses_the_solution_however_long_it_is_asked_to_be(caution):
    """x' = p x² from 1 is 1/(1 - p t), with the derivative t x² by p."""
    with working_precision(128):
        flow = Flow({"x": symbol("p") * symbol("x") ** 2}, (), lambda _: (arb(1), arb_poly([1])), lambda _: None)
        step = TaylorStep(flow, flow.series([(arb(1), arb_poly([]))], 8)[0], arb(5), arb(caution))
        ((value, gradient),) = step.at(step.length)
        assert 0 < step.length < 1
        assert value.contains(1 / (1 - step.length))
        assert gradient[0].contains(step.length / (1 - step.length) ** 2)
        assert 1e-20 < value.rad() < 1e-8


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("x' = if(t < 2, a*x^2, -x); x(0) = 1; y = x", "step"),
        ("x' = if(t < 2, -a*sqrt(x) - 1, -x); x(0) = 1; y = x", "step"),
        ("x' = if(x < 2, a*x, -x); x(0) = 1; y = x", "slides"),
        ("x' = if(x > 0, a, -a); x(0) = 0; y = x", "several ways"),
        ("x' = v; v' = -a*x; x(0) = 0; v(0) = 1; y = if(x < 1, 0, x)", "touches"),
        ("x' = a*x; z' = a*z; x(0) = 1; z(0) = 1; y = relu(x - 2) + relu(z - 2)", "two cross at once"),
        ("x' = a; x(0) = 1; y = x; when t > 1: x = 2*x; when t > 1: x = x + 1", "order of simultaneous"),
        ("x' = -a*x; x(0) = 1; y = x; when t > 1: x = 5; when x > 3: x = 0", "sets off"),
        ("x' = -a*x; x(0) = 1; y = x; when t >= 1: x = 2*x; at 1: x += 1", "as a period begins"),
        ("x' = -x; x(0) = 1; y = x; at 2: x += 1; at a: x += 2", "out of order"),
        ("x' = if(t < a, x, 1) + if(t < 1, 0, x); x(0) = 1; y = x", "sign could not be decided"),
    ],
)
def test_what_is_not_a_plain_crossing_is_refused(text, reason):
    with pytest.raises(Stuck, match=reason):
        sightings(posed(text), {"a": 1.0}, 3)
    with pytest.raises(Rejected, match=reason):
        checked_crossed_rank(posed(text), evidence({"a": 1.0}, 3), lambda: None)


@pytest.mark.parametrize(
    ("text", "rank"),
    [
        ("x' = if(t < 1, a*(1 - t), -b*x); x(0) = 0; y = x", 2),
        ("x' = if(t < 2, a*(1 - t), -b*x); x(0) = 0; y = x", 1),
        ("x' = if(t < 1, a + b*t, 0); x(0) = 0; y = if(t < 1, 0, x)", 1),
        ("x' = if(t < 1, a, -b*x); x(0) = 0; y = x; end: 1", 1),
        ("x' = if(x < 2, a*x, -b*x + 9); x(0) = 1; y = x; end: 1/2", 1),
        ("x' = if(t < b, a, a); x(0) = 0; y = x", 1),
        ("x' = a*x; x(0) = 1; y = x; at b: x += 0", 1),
        ("x' = -a*x; x(0) = 1; y = if(t == 1, b, x)", 1),
        ("x' = a*x; x(0) = 1; y = x; when t == 1: x = b", 2),
    ],
)
def test_the_rank_is_that_of_the_given_times_and_of_the_data_before_the_end(text, rank):
    assert checked_crossed_rank(posed(text), evidence({"a": 0.75, "b": 1.25}, 5), lambda: None).rank == rank


def test_a_jump_shows_its_time_and_the_result_says_so():
    study = posed("c' = -k*c; c(0) = 0; y = c; at tau: c += F")
    found = checked_crossed_rank(study, evidence({}), lambda: None)
    assert found.rank == 3
    assert found.assumes[-1].startswith("An output's jump shows its time")


def test_the_result_names_the_crossing_only_if_it_was_used():
    before, after = (checked_crossed_rank(posed(TANK), evidence({}, count), lambda: None) for count in (1, 2))
    assert (before.rank, before.moved, after.rank, after.moved) == (1, {"k", "H"}, 3, set())
    assert "h rises to H" not in " ".join(before.assumes)
    assert after.assumes[:2] == ("At the start, h < H.", "In time, h rises to H.")


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"moves": {"H": -1.0}}, "outside the domain of H"),
        ({"moves": {"H": float("nan")}}, "malformed"),
        ({"legs": [{"experiment": "other", "sightings": 1}]}, "does not have"),
        ({"legs": [{"experiment": "run", "sightings": 1, "outputs": ["h"]}]}, "does not have"),
        ({"length": 10**6}, "malformed"),
        ({"rank": 3}, "exactly the fields"),
    ],
)
def test_forged_evidence_is_rejected(changes, reason):
    with pytest.raises(Rejected, match=reason):
        checked_crossed_rank(posed(TANK), evidence({}) | changes, lambda: None)


def test_an_equilibration_cannot_be_skipped():
    study = posed("x' = u - k*x; x(0) = 5; y = x; u = 0; equilibrate: u = 1")
    with pytest.raises(Rejected, match="steady state is missing"):
        checked_crossed_rank(study, evidence({}), lambda: None)


def test_a_ball_around_zero_is_no_pivot():
    with working_precision(64):
        third = arb(1) / 3
        rows = [[arb(0, 1), arb.nan(), arb(0)], [third, arb(1), arb(0)], [arb(1), 1 / third, arb(0)]]
        places, moved = eliminated(rows)
    assert (len(places), moved) == (1, {0, 1, 2})
