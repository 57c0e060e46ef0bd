"""`.ode` models in discrete time."""

import copy
from fractions import Fraction

import pytest

import ratreal
from ratreal import DifferenceModel, RatrealError
from ratreal.expressions.expression import number, symbol
from ratreal.formats.ode import read_ode
from ratreal.proofs.difference.fields import family_holds
from ratreal.proofs.difference.problems import StepProblem
from ratreal.proofs.difference.symmetries import is_symmetry
from ratreal.proofs.ode.fields import FieldWitness, VectorField
from ratreal.proofs.verdicts import QUESTIONS
from tests.support import DATA

EPIDEMIC = (DATA / "cells" / "weekly_epidemic.ode").read_text()


def checked(text, **options):
    model = read_ode(text)
    report = ratreal.check(model, seed=1, **options)
    verification = ratreal.verify(model, report.certificate())
    assert verification, verification.reason
    for question, claim in verification.claims.items():
        assert tuple(claim.get("assumes", ())) == getattr(report, question).assumes
    return report


def test_the_weekly_epidemic_hides_one_scaling():
    found = checked(EPIDEMIC).observability
    assert (found.verdict, found.rank, found.upper_bound, found.unknowns) == ("refuted", 4, 4, 5)
    assert (found.observable, found.unobservable, found.must_fix) == (("g",), ("S", "I", "b", "r"), 1)
    assert checked(EPIDEMIC.replace("r*I", "I")).observability.verdict == "proved"


@pytest.mark.parametrize(
    ("text", "verdict", "rank", "hidden"),
    [
        ("x[k+1] = a*x[k]*(1 - x[k]); y[k] = x[k]", "proved", 2, ""),
        ("x(t+1) = (a + b)*x; y = x", "refuted", 2, "a b"),
        ("x(t+1) = a*b*x + c; y = x; x(0) = 1", "refuted", 2, "a b"),
        ("x(t+1) = a*x; y = c*x; x(0) = d", "refuted", 2, "c d"),
        ("x(t+1) = a*x; y = c*x; x(0) = 1", "proved", 2, ""),
        ("x(t+1) = a*x; y = x; x(0) = 0", "refuted", 0, "a"),
        ("x(t+1) = a*x*z; z(t+1) = b*z + c*x; y = z; x(0) = 0", "refuted", 2, "a c"),
        ("x(t+1) = a*x + z; z(t+1) = z + 1; y = x; x(0) = 0; z(0) = 0", "proved", 1, ""),
        # A factor of 0 hides no pole, and no logarithm of 0.
        ("x(t+1) = a*x/(x + b - b); y = x; x(0) = 0", "undecided", 0, ""),
        ("x(t+1) = a*x*log(x); y = x; x(0) = 0", "undecided", 0, ""),
        ("x(t+1) = (a + b^3)*x + c; y = x", "refuted", 3, "a b"),
        ("x(t+1) = a*x + b*tanh(z); z(t+1) = z; y = x", "refuted", 3, "z b"),
        ("x(t+1) = a*x; z(t+1) = z*x + b; y = c*x", "refuted", 2, "x z b c"),
        # The step takes this field to 0.
        ("x(t+1) = x*z + a; z(t+1) = x*z; y = x*z", "refuted", 2, "x z"),
        ("x(t+1) = x*exp(r*(1 - x/K)); y = q*x", "refuted", 3, "x K q"),
        ("x(t+1) = x*exp(r*(1 - x/K)); y = x", "proved", 3, ""),
        ("x(t+1) = a*x + b*t; y = x", "proved", 3, ""),
        ("x(t+1) = a*x; z(t+1) = z + x(t+1); y = z", "proved", 3, ""),
        ("x(t+1) = a*x; z(t+1) = b*z + x; y = x", "refuted", 2, "z b"),
        ("inputs: u in {0, 1}; x(t+1) = a*x when u = 0; x(t+1) = b when u = 1; y = x", "proved", 3, ""),
        # In continuous time the state would be seen through its rate. A step forgets it.
        ("x(t+1) = a; y = x(t+1)", "refuted", 1, "x"),
        # The derivative in c is 0 almost everywhere, yet the jump shows it.
        ("x(t+1) = x + 1; y = x + (x - c)/abs(x - c)", "undecided", 1, ""),
        ("x(t+1) = x + 1; y = x + (x - c)/exp(log((x - c)^2)/2)", "undecided", 1, ""),
        ("x(t+1) = x + 1; y = x + (x - c)/(((x - c)^2)^0.25)^2", "undecided", 1, ""),
        # A scaling keeps the zeros of a power's base in place.
        ("x(t+1) = r*x/(1 + (x/K)^n); y = q*x", "refuted", 4, "x K q"),
    ],
)
def test_identifiability(text, verdict, rank, hidden):
    found = checked(text).observability
    assert (found.verdict, found.rank, " ".join(found.unobservable)) == (verdict, rank, hidden)


def test_a_rank_beside_a_kink_states_its_assumption():
    assert checked("x(t+1) = relu(x - a) + b*x; y = x").observability.assumes
    assert not checked("x(t+1) = tanh(x - a) + b*x; y = x").observability.assumes


def test_experiments_share_the_parameters():
    text = "x(t+1) = x; y1 = x; y2 = a*x + b"
    assert [checked(text, experiments=count).observability.rank for count in (1, 2)] == [2, 4]
    found = checked("x(t+1) = x; z(t+1) = z; y = a + x + z", experiments=2).observability
    assert (found.rank, found.upper_bound, found.unknowns) == (2, 2, 5)


def test_all_four_questions():
    text = "inputs: u; x(t+1) = z*u; z(t+1) = w + u; w(t+1) = a*x + 1; x(0) = 0; z(0) = 0; w(0) = 0; y = x"
    assert [getattr(checked(text), question).verdict for question in QUESTIONS] == ["proved"] * 4
    report = checked(text + "; v(t+1) = 2*v; v(0) = 1")
    assert (report.accessibility.verdict, report.minimality.verdict) == ("refuted", "refuted")
    assert (report.minimality.lower_bound, report.minimality.upper_bound) == (3, 3)


def test_states_at_rest_bound_every_question():
    report = checked("inputs: u; x(t+1) = a*x*u + z*x; z(t+1) = b*z + u; y = z + x^2; x(0) = 0; z(0) = 0")
    results = [getattr(report, question) for question in QUESTIONS]
    assert [(own.verdict, own.upper_bound) for own in results] == [("refuted", most) for most in (1, 2, 1, 1)]
    assert (report.observability.rank, report.observability_at_x0.rank, report.accessibility.rank) == (1, 2, 1)


def test_a_field_that_depends_on_a_start_serves_one_experiment():
    text = "x(t+1) = x; y1 = x; y2 = a*x^2 + b"
    assert [checked(text, experiments=count).observability.verdict for count in (1, 2)] == ["refuted", "proved"]


def holds(text, *fields, question="observability"):
    family = tuple(VectorField(next(iter(own)), own) for own in fields)
    return family_holds(StepProblem(read_ode(text), question), FieldWitness(family, family))


def test_a_symmetry_may_not_move_the_zeros_of_a_logarithm():
    problem = StepProblem(read_ode("x(t+1) = x + 1; y = x + (x - c)/exp(log((x - c)^2)/2)"), "observability")
    assert not is_symmetry(problem, {"c": {"": Fraction(1)}})


def test_a_false_family_of_fields_is_rejected():
    a, b, x, z, one = *map(symbol, "abxz"), number(1)
    assert holds("x(t+1) = (a + b^3)*x; y = x", {"b": one, "a": -3 * b**2})
    assert not holds("x(t+1) = (a + b^3)*x; y = x", {"b": one, "a": -2 * b**2})
    assert not holds("x(t+1) = (a + b^3)*x; y = x + b", {"b": one, "a": -3 * b**2})
    assert not holds("x(t+1) = (a + b^3)*x; y = x; x(0) = a", {"b": one, "a": -3 * b**2})
    assert not holds("x(t+1) = x + 1; y = x + (x - a)/abs(x - a)", {"a": one})
    assert not holds("x(t+1) = x + a*b; y = x", {"a": a, "b": -b}, {"a": a, "b": -b})
    # The coefficient z/(z + 1) has a pole that a run may meet.
    assert holds("x(t+1) = x; z(t+1) = z + 1; y = z + x - x", {"x": one})
    assert not holds("x(t+1) = x; z(t+1) = z + 1; y = z + x - x", {"x": z})
    assert holds("x(t+1) = a*x; y = x^2; x(0) = 0", {"x": one}, question="observability_at_x0")
    assert not holds("x(t+1) = a*x; y = x^2; x(0) = 1", {"x": one}, question="observability_at_x0")
    assert not holds("x(t+1) = a*x; y = x^2", {"x": x})


def test_a_certificate_needs_its_family_of_fields():
    model = read_ode(text := "x(t+1) = (a + b^3)*x; y = x")
    certificate = copy.deepcopy(checked(text).certificate())
    certificate["families"]["observability"]["fields"][0]["entries"]["x"] = [["number", "1"]]
    assert "not shown to keep the outputs" in ratreal.verify(model, certificate).reason
    del certificate["families"]
    assert not ratreal.verify(model, certificate)


def test_next_states_that_are_tied_reach_no_open_set():
    text = "inputs: u; x(t+1) = tanh(z + u); z(t+1) = a*(z + u)^2; y = x"
    report = checked(text)
    assert (report.accessibility.verdict, report.accessibility.rank, report.accessibility.upper_bound) == (
        "refuted",
        1,
        1,
    )
    certificate = copy.deepcopy(report.certificate())
    (row,) = certificate["families"]["accessibility"]["fields"]
    row["entries"]["x"] = [["number", "1"]]
    assert "among the next states" in ratreal.verify(read_ode(text), certificate).reason
    assert checked(text.replace("a*(z + u)^2", "a*(x + u)^2")).accessibility.verdict == "proved"


def test_fields_are_found_whichever_listed_input_comes_first():
    model = read_ode("inputs: u in {0, 1}; x(t+1) = a; z(t+1) = a; y = a*z + (a + b)*x/(a + u)")
    assert {ratreal.check(model, seed=seed).observability.upper_bound for seed in range(8)} == {4}


def test_columns_of_different_runs_are_not_pooled():
    report = checked("inputs: u; x(t+1) = u; z(t+1) = u^2; x(0) = 0; z(0) = 0; y1 = x; y2 = z")
    assert (report.accessibility.rank, report.minimality.lower_bound) == (1, 1)


@pytest.mark.parametrize(
    "edit",
    [
        lambda c: c["claims"]["observability"].update(verdict="proved", rank=5, upper_bound=5, unobservable=[]),
        lambda c: c["claims"]["observability"].update(rank=3, upper_bound=3),
        lambda c: c["claims"]["observability"]["unobservable"].append("g"),
        lambda c: c["fields"]["observability"][0].update(g={"g": "1"}),
        lambda c: c["fields"]["observability"][0].update(g={"S": "0"}),
        lambda c: c["fields"].clear(),
        lambda c: c["trials"]["observability"].update(length=2),
        lambda c: c["trials"]["observability"].update(length=10**9),
        lambda c: c["claims"].update(observability_at_x0=c["claims"]["accessibility"]),
    ],
)
def test_a_false_certificate_is_rejected(edit):
    edit(certificate := copy.deepcopy(checked(EPIDEMIC).certificate()))
    assert not ratreal.verify(read_ode(EPIDEMIC), certificate)


def test_a_certificate_holds_in_its_own_time_base_only():
    steps, flow = read_ode("x(t+1) = a*x; y = x"), read_ode("x' = a*x; y = x")
    assert not ratreal.verify(flow, ratreal.check(steps, seed=0).certificate())
    assert not ratreal.verify(steps, ratreal.check(flow, seed=0).certificate())


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("x(t+1) = x; z' = x; y = z", "derivatives and steps are mixed"),
        ("x(t+1) = x; x'(0) = 0; y = x", "derivatives and steps are mixed"),
        ("x[k+1] = k*x[k]; y = x", "k counts the steps"),
        ("x(t+1) = x(t-1); y = x", "delay a state of its own"),
        ("x(t+1) = x(t+1); y = x", "in terms of itself"),
        ("x(t+1) = a*x; y = x\nat 3: x = 0", "continuous time only"),
    ],
)
def test_a_slip_is_named(text, cause):
    with pytest.raises(RatrealError, match=cause):
        read_ode(text)


def test_it_is_saved_in_discrete_time(tmp_path):
    model = read_ode("inputs: u; x(t+1) = a*x + u*t; z(t+1) = x(t+1); z(0) = b; y = z")
    ratreal.save(model, tmp_path / "steps.ode")
    again = ratreal.load(tmp_path / "steps.ode")
    assert isinstance(again, DifferenceModel)
    assert again == model


def test_the_commands_for_continuous_time_refuse_it(run):
    for command in ("embed", "algebra", "criteria"):
        assert run(command, DATA / "cells" / "weekly_epidemic.ode").status == 2


@pytest.mark.parametrize(
    ("text", "verdict"),
    [
        ("x(t+1) = r*x*(1 - x); y = x; x(0) = 1/3", "proved"),
        ("x(t+1) = -x; y = tanh(x); x(0) = a", "proved"),
        ("inputs: u in {0, 1}; x(t+1) = a*x + u; y = u*x; x(0) = 0", "proved"),
        ("x(t+1) = -x; y = x^2; x(0) = a", "undecided"),
        # The outputs differ from step to step, but only as the inputs do.
        ("inputs: u in {0, 1}; x(t+1) = -x; y = x^2 + u; x(0) = 1", "undecided"),
        ("inputs: u; x(t+1) = -x; y = u*x^2; x(0) = 1", "undecided"),
    ],
)
def test_one_state_is_minimal_if_one_input_gives_two_outputs(text, verdict):
    report = checked(text)
    assert (report.minimality.verdict, report.minimality.lie_rank) == (verdict, 0)
    if verdict != "proved":
        forged = report.certificate()
        forged["claims"]["minimality"] |= {"verdict": "proved", "lower_bound": 1}
        forged["trials"]["minimality"] |= {"key": "any", "length": 8}
        assert "a rank of 0" in ratreal.verify(read_ode(text), forged).reason


@pytest.mark.parametrize(("inputs", "is_limited"), [("u in {0, 1}", True), ("u", False)])
def test_verify_names_the_rivals_that_a_memory_rules_out(inputs, is_limited):
    model = read_ode(f"inputs: {inputs}; x(t+1) = a*x + u; y = x; x(0) = 0")
    verification = ratreal.verify(model, ratreal.check(model, seed=1).certificate())
    assert verification.claims["minimality"]["verdict"] == "proved"
    assert ("time-invariant" in verification.reason) == is_limited
