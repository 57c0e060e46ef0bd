"""Kinks that no solution reaches, since states keep their signs."""

import json

import pytest

import ratreal
from ratreal.analysis.check.ode.kinks import check_around_kinks
from ratreal.formats.ode import read_ode
from ratreal.proofs.ode.domain import crossings
from ratreal.proofs.ode.problems import Problems
from ratreal.proofs.ode.signs import signed_model
from ratreal.watch import TimeUp, Watch

DECAY = "x' = -k*x; y = x + b*relu(-x); x(0) = 1"


def certified(text):
    model = read_ode(text)
    report = ratreal.check(model, seed=1)
    certificate = json.loads(json.dumps(report.certificate()))
    verification = ratreal.verify(model, certificate)
    assert verification, verification.reason
    assert tuple(verification.claims["observability"].get("assumes", ())) == report.observability.assumes
    return report, certificate


@pytest.mark.parametrize(
    ("text", "signs"),
    [
        (DECAY, {"x": 1}),
        (DECAY.replace("= 1", "= -1"), {"x": -1}),
        ("x' = v - x; v' = x*(1 - v); y = a*abs(x); x(0) = 1; v(0) = 2", {"x": 1, "v": 1}),
        ("inputs: u; positive: u; x' = u - a*x; y = abs(x); x(0) = 1", {"x": 1}),
        ("inputs: u; x' = u - a*x; y = abs(x); x(0) = 1", None),
        ("inputs: u in {1, -1}; x' = u - a*x; y = abs(x); x(0) = 1", None),
        ("x' = v - x; v' = -1; y = a*abs(x); x(0) = 1; v(0) = 2", None),
        ("x' = -a*x; y = abs(x); x(0) = 0", None),
        ("x' = -a*x; y = abs(x - 1); x(0) = 2", None),
        ("real: x; x' = -a*x; y = abs(x)", None),
        ("x' = sqrt(x) + 1/x; y = a*abs(x); x(0) = 1", {"x": 1}),
        # These reach 0 in a finite time.
        ("x' = -sqrt(x); y = a*abs(x); x(0) = 1", None),
        ("x' = -x/abs(x); y = a*x; x(0) = 1", None),
    ],
)
def test_which_signs_are_kept(text, signs):
    signed = signed_model(read_ode(text), lambda: None)
    assert (signed and signed.signs) == signs


def test_what_acts_only_beyond_such_a_kink_is_refuted():
    found = certified(DECAY)[0].observability
    assert (found.verdict, found.rank, found.proved_unobservable, found.assumes) == ("refuted", 1, ("b",), ())


def test_with_nothing_unknown_the_signs_serve_only_the_questions_about_x0():
    text = "x' = -x; y = relu(-x); x(0) = 1"
    report, certificate = certified(text)
    assert (report.observability_at_x0.verdict, report.observability.verdict) == ("refuted", "proved")
    plain = ratreal.check(signed_model(read_ode(text), lambda: None).model, seed=1).certificate()
    forged = certificate | {"claims": plain["claims"], "signed": plain}
    assert "count for observability" in ratreal.verify(read_ode(text), json.loads(json.dumps(forged))).reason


@pytest.mark.parametrize(
    ("rates", "is_kept"),
    [
        ("x' = x*(1 - x)", True),
        ("x' = x/(2 + x)", True),
        ("x' = x/(k + x) + abs(x); v' = 1", True),
        ("inputs: u in {0, 1}; x' = u*x", True),
        ("inputs: u in {0, 1}; x' = u - x", False),
        ("x' = 1 - x", False),
        ("x' = -x/abs(x)", False),
        ("x' = -x/sqrt(abs(x))", False),
    ],
)
def test_a_jump_hides_nothing_only_if_a_state_of_either_sign_never_reaches_it(rates, is_kept):
    text = f"{rates}; y = a + x/abs(x); real: x, a"
    assert ("x" in Problems(read_ode(text), 1).whole.never_zero) == is_kept
    assert ("x" in certified(text)[0].observability.proved_unobservable) == is_kept


def test_a_state_may_pass_through_zero_at_a_pole_of_its_rate():
    assert not Problems(read_ode("x' = x/v; v' = -1; y = abs(x)"), 1).whole.never_zero


@pytest.mark.parametrize("border", ["x - 1", "2*v", "x*v", "x*u", "1/v"])
def test_a_kink_in_anything_else_may_still_be_crossed(border):
    text = f"inputs: u; x' = -x; v' = 1; y = a + b*sqrt(({border})^2)/({border}) + c*x/abs(x); real: x, v"
    assert certified(text)[0].observability.likely_rank is None
    assert len(crossings(Problems(read_ode(text), 1).whole, frozenset()).kinks) == 1


def test_a_default_sign_is_stated():
    text = "x' = a - x; y = x + b*relu(-x)"
    report, certificate = certified(text)
    assert (report.observability.verdict, report.observability.assumes) == ("refuted", ("x(0) and a are positive.",))
    assert "states no assumption" in ratreal.verify(read_ode(text), certificate | {"assumes": {}}).reason
    assert not ratreal.verify(read_ode(f"{text}; real: a"), certificate)


@pytest.mark.parametrize(
    "text",
    [
        "x' = -k*x; y1 = log(s*x); y2 = b*relu(-x)",
        "x' = a - x; x(0) = 1; y1 = x + b*relu(-x); y2 = log(s*a)",
        "x' = a - x; x(0) = 1; y = x + b*relu(-x) + sqrt(s*(a + c))",
        # Here the default sign would keep x at rest.
        "inputs: u; x' = relu(-a)*u; x(0) = 0; y1 = b*x; y2 = log(s*a)",
        "inputs: u; x' = relu(-a)*u; z' = -z; x(0) = 0; z(0) = 0; y1 = b*x; y2 = log(s*a - z^n)",
    ],
)
def test_no_sign_is_assumed_at_which_the_model_is_not_real(text):
    assert "b" in certified(text.replace("s*", ""))[0].observability.proved_unobservable
    assert "b" not in certified(text.replace("s*", "-"))[0].observability.unobservable


def test_a_certificate_may_not_assume_such_a_sign():
    text = "x' = -k*x; y1 = log(-x); y2 = b*relu(-x)"
    vacuous = certified("x' = -k*x; y1 = log(-x); y2 = b*(-x + x); positive: x, k")[1]
    forged = certified(text)[1] | {"claims": vacuous["claims"], "signed": vacuous}
    assert "out of reach" in ratreal.verify(read_ode(text), forged).reason


def test_a_time_limit_that_cuts_the_second_attempt_short_is_reported():
    stages = set()

    def progress(stage):
        if stage == "the start" and len(stages) > 1:
            raise TimeUp
        stages.add(stage)

    report = check_around_kinks(read_ode(DECAY), questions=["observability"], seed=1, watch=Watch(None, progress))
    assert (report.observability.verdict, report.timed_out) == ("undecided", True)


def test_a_false_claim_is_rejected():
    certificate = certified(DECAY)[1]
    falling = DECAY.replace("-k*x", "-k")
    forged = certified(falling)[1] | {key: certificate[key] for key in ("claims", "signed")}
    assert "out of reach" in ratreal.verify(read_ode(falling), forged).reason
    certificate["claims"]["observability"]["unobservable"].append("k")
    assert "without the kinks" in ratreal.verify(read_ode(DECAY), certificate).reason


def test_a_singular_output_leaves_accessibility_alone():
    assert certified("inputs: u; x' = u - a*x; y = abs(x); x(0) = 0")[0].accessibility.verdict == "proved"
    assert certified("inputs: u; x' = u - a*log(x); y = x; x(0) = 0")[0].accessibility.verdict == "undecided"


@pytest.mark.parametrize("term", ["abs(relu(-x))/relu(-x)", "abs(relu(-x))*sqrt(-x)"])
def test_a_kink_that_stays_at_zero_hides_no_factor_that_is_not_defined(term):
    assert certified(f"x' = -x; x(0) = 1; y = a*x + {term}")[0].minimality.verdict == "undecided"
