"""Known initial values on a kink, a root or a pole."""

import json
import random

import pytest

import ratreal
from ratreal.expressions.expression import substitute
from ratreal.formats.ode import read_ode
from ratreal.proofs.ode.leaving import HeldInput, model_past_kinks
from ratreal.proofs.ode.minimality import minimality_assumes
from ratreal.proofs.ode.problems import Problems
from ratreal.proofs.ode.tangent import tangent_model
from ratreal.proofs.study.crossing.models import as_study
from tests.support import DATA

AT_X0 = ("observability_at_x0", "accessibility", "minimality")
DRAG = "inputs: u; x' = v; v' = u - k*v*abs(v); x(0) = 0; v(0) = 0; y = x"
RATIO = "inputs: u; x' = u - a*x; z' = x; x(0) = 0; z(0) = 0; y = z/(x + z)"
STORED = json.loads((DATA / "ode_certificates.json").read_text())


def no_tick():
    pass


def certified(text, **options):
    model = read_ode(text)
    report = ratreal.check(model, seed=1, **options)
    certificate = json.loads(json.dumps(report.certificate()))
    verification = ratreal.verify(model, certificate)
    assert verification, verification.reason
    for question, claim in verification.claims.items():
        assert claim["verdict"] == "undecided" or tuple(claim.get("assumes", ())) == getattr(report, question).assumes
    return report, certificate


def prepared(text):
    problems = Problems(read_ode(text), 1)
    problems.prepare(no_tick)
    return problems


def verdicts(report):
    return tuple(getattr(report, question).verdict for question in AT_X0)


@pytest.mark.parametrize(
    ("rate", "start", "assumes"),
    [
        ("a*x + abs(x)", "0", ()),
        ("relu(x - a)", "a", ()),
        ("a*x^(3/2)", "0", ()),
        ("x^2.3 + sqrt(x^2 + x^4)", "0", ()),
        ("x^(1/4) - 1/2", "1/16", ()),
        ("sqrt(x) - a", "a*a", ("a is positive.",)),
        ("exp(x) - a", "log(a^2)/2", ("a is positive.",)),
        ("x^n/(1 + x^n) - x", "0", ("n is above 1.",)),
        ("erf(x + a) + erf(-x - a)", "1", ()),
        ("n*x^n", "0", ("n is above 1.",)),
        ("x*sqrt(x + relu(a))", "0", ()),
    ],
)
def test_a_state_rests_where_its_rate_is_zero_and_lipschitz(rate, start, assumes):
    found = certified(f"x' = {rate}; x(0) = {start}; y = x")[0].accessibility
    assert (found.verdict, found.upper_bound, found.assumes) == ("refuted", 0, assumes)


@pytest.mark.parametrize(
    "text",
    [
        # Each has a second solution that leaves.
        "x' = sqrt(x); x(0) = 0",
        "x' = sqrt(abs(x)); x(0) = 0",
        "x' = abs(x)^(2/3); x(0) = 0",
        "x' = x^n; x(0) = 0; y2 = log(1 - n)",
        "x' = abs(x)/v; v' = 1; x(0) = 0; v(0) = 0",
        "x' = sqrt(abs(x) + relu(1 - t)) - sqrt(relu(1 - t)); x(0) = 0",
        "x' = sqrt(x + relu(a)) - sqrt(relu(a)); x(0) = 0; real: a",
        "x' = (x + v)^(1/3) - v^(1/3); v' = -sqrt(v); x(0) = 0; v(0) = 1",
        # Each is not at rest.
        "x' = sqrt(x) - a; x(0) = a*a; real: a",
        "x' = x^(1/4) - 1/2; x(0) = 1/17",
        "x' = x^(1/3) - a; x(0) = -a^3",
        "x' = erf(x + a) + erf(x - a); x(0) = 1",
    ],
)
def test_a_state_that_may_move_is_not_said_to_rest(text):
    assert certified(f"{text}; y = x")[0].minimality.upper_bound > 0


@pytest.mark.parametrize(
    "text",
    [
        # These are real only for n < 1.
        "v' = 0; v(0) = 2 - 2^n; y = x + log(v)",
        "v' = 2 - 2^n; v(0) = 0; y = x + sqrt(v)",
        # These hide b for n > 1.
        "v' = -v; v(0) = n; y = x + v + b*relu(1 - v)",
        "v' = n - 1; v(0) = 1; y = v + b*relu(-v)",
        "v' = 2^n - 2; v(0) = 1; y = v + b*relu(-v)",
        "y = x + b*(atan(1/(2^n - 2)) + atan(2^n - 2) - pi/2) + t*2^n",
    ],
)
def test_no_rank_is_proved_for_exponents_above_1_from_one_below(text):
    found = certified(f"x' = x^n; x(0) = 0; {text}")[0].observability
    assert found.verdict != "proved" or "n is above 1." not in found.assumes


def test_a_second_solution_below_1_does_not_count_against_an_exponent_above():
    found = ratreal.identify(read_ode("x' = x^n; x(0) = 0; y = x + n + 1/n"), seed=1)
    assert "n is above 1." not in found.assumes


@pytest.mark.parametrize("other", ["z' = z^n/(2^n + z^n) + x; z(0) = 1", "z' = t^n/(2^n + t^n) + x; z(0) = 0"])
def test_a_resting_term_may_share_its_exponent_with_one_that_moves(other):
    found = certified(f"x' = x^n; x(0) = 0; {other}; y = z")[0].observability
    assert (found.verdict, found.assumes) == ("proved", ("n is above 1.",))


def test_a_kink_is_crossed_only_where_the_upper_bound_holds():
    text = "x' = sqrt(x) - a; x(0) = a^2; v' = a*exp(v); v(0) = 1; y = v + b*relu(1/2 - v)"
    assert as_study(prepared(text), "observability", 0).posed.study.bounds == {"a": (0, None)}
    assert certified(text)[0].observability.verdict != "proved"  # v rises for a > 0


@pytest.mark.parametrize("text", STORED)
def test_a_stored_certificate_need_not_leave_out_resting_states(text):
    verification = ratreal.verify(read_ode(text), STORED[text])
    assert verification, verification.reason
    assert "n is above 1." not in verification.claims["observability"].get("assumes", ())


def test_the_side_taken_at_the_start_does_not_count_at_a_later_kink():
    text = "x' = v; v' = -1; x(0) = 0; v(0) = 1; y = x + b*relu(x)*relu(-v - 2)"  # x < 0 long before v = -2
    report, certificate = certified(text, only="observability_at_x0")
    assert report.observability_at_x0.verdict != "proved"
    entered = model_past_kinks(read_ode(text), HeldInput(0, ()), no_tick)
    inner = ratreal.check(entered, only="observability_at_x0", seed=1).certificate()
    forged = certificate | {key: inner[key] for key in ("claims", "assumes")}
    forged |= {"past_kinks": inner, "lead": {"mode": 0, "inputs": []}}
    assert "only near the start" in ratreal.verify(read_ode(text), json.loads(json.dumps(forged))).reason


def test_a_start_on_a_kink_that_an_input_leaves_has_the_ranks_beyond():
    report = certified(DRAG)[0]
    assert verdicts(report) == ("proved",) * 3
    assert "under u = 1" in report.minimality.reason


def test_the_side_that_shows_most_is_taken_if_it_is_allowed():
    text = "inputs: u; x' = x + u; y = relu(-x); x(0) = 0"
    report, certificate = certified(text)
    assert (verdicts(report), certificate["lead"]["inputs"]) == (("proved",) * 3, [-1])
    assert certified(f"{text}; positive: u")[0].minimality.verdict == "undecided"
    assert "lead off" in ratreal.verify(read_ode(f"{text}; positive: u"), certificate).reason
    assert "another model" in ratreal.verify(read_ode(text), certificate | {"lead": {"mode": 0, "inputs": [1]}}).reason


def test_a_side_that_depends_on_the_unknowns_is_named():
    found = certified("x' = a - 1; y = relu(-x); x(0) = 0; real: a")[0].minimality
    assert (found.verdict, found.assumes) == ("proved", ("At the start, -(a - 1) > 0.",))


def test_a_shortfall_on_one_side_refutes_nothing():
    text, lead = "inputs: u; x' = u; y = relu(-x); x(0) = 0", HeldInput(0, (1,))
    inner = ratreal.check(model_past_kinks(read_ode(text), lead, no_tick), only="minimality", seed=1).certificate()
    forged = certified(text)[1] | {"claims": inner["claims"], "past_kinks": inner, "lead": vars(lead)}
    assert "one side" in ratreal.verify(read_ode(text), json.loads(json.dumps(forged))).reason


@pytest.mark.parametrize(
    "text",
    [
        "x' = x; y = abs(x); x(0) = 0",
        "inputs: u; x' = 1; y = abs(x*u); x(0) = 0",
        "inputs: u; x' = sqrt(-u) + abs(x); y = x; x(0) = 0",
        "x' = 1 + sqrt(x - abs(x)); y = x; x(0) = 0",
        "x' = 1 + x/abs(x); y = x; x(0) = 0",
        "x' = 1; y = abs(x); x(0) = 1",
    ],
)
def test_no_side_is_chosen_outside_the_lemma(text):
    model = read_ode(text)
    assert model_past_kinks(model, HeldInput(0, (1,) * len(model.inputs)), no_tick) is None


@pytest.mark.parametrize("seed", range(30))
def test_the_sides_are_those_that_small_steps_take(seed):
    rng, states = random.Random(seed), "xvw"

    def blend(depth):
        terms = [*states, *(f"{rng.choice(['abs', 'relu'])}({blend(depth - 1)})" for _ in range(depth))]
        return " + ".join(f"{rng.choice([-7, -3, 2, 5, 11])}*{term}" for term in rng.sample(terms, 2))

    lines = [f"x' = {rng.choice([1, -1])} + {blend(2)}", f"v' = x + {blend(1)}", f"w' = v + abs(v)/3 + {blend(1)}"]
    model = read_ode("; ".join([*lines, f"y = abs(w) + {blend(2)}", *(f"{state}(0) = 0" for state in states)]))
    point = dict.fromkeys(states, 0)
    for _ in range(12):
        rates = substitute(model.modes[0].rates, point)
        point = {state: point[state] + rate.rational / 10**9 for state, rate in zip(states, rates, strict=True)}
    entered = model_past_kinks(model, HeldInput(0, ()), no_tick)
    assert substitute(entered.roots, point) == substitute(model.roots, point)


@pytest.mark.parametrize("output", ["z/(x + z)", "z + sqrt(x^2 + x^4)", "log(z^2)"])
def test_an_output_that_is_singular_at_the_start_may_still_tell_it(output):
    assert verdicts(certified(RATIO.replace("z/(x + z)", output))[0]) == ("proved",) * 3


@pytest.mark.parametrize(
    "text",
    [
        # A difference, or a product, is not seen.
        "x' = 1 + x; z' = 1 + z; x(0) = 0; z(0) = 0; y = 1/(x + z)",
        "x' = 1; x(0) = 0; y = a*b/x",
        # These are not real after the start.
        "x' = -1; x(0) = 0; y = x + sqrt(x)",
        "x' = 1; x(0) = 0; y = 1/x + sqrt(t - 1)",
    ],
)
def test_a_singular_output_proves_no_more_than_it_shows(text):
    assert certified(text)[0].observability_at_x0.verdict != "proved"


def test_at_rest_on_a_kink_only_the_first_values_of_the_outputs_count():
    assert certified("x' = abs(x); x(0) = 0; y = x")[0].observability_at_x0.verdict == "proved"
    hidden = "x' = relu(v); v' = 0; x(0) = 0; v(0) = 0; y = x"
    assert certified(hidden)[0].observability_at_x0.verdict == "undecided"
    assert tangent_model(read_ode("x' = sqrt(x); x(0) = 0; y = x"), no_tick) is None


def test_a_tangent_of_short_rank_is_rejected():
    text = "x' = 1 + x; z' = 1 + z; x(0) = 0; z(0) = 0; y = 1/(x + z)"
    inner = ratreal.check(tangent_model(read_ode(text), no_tick), only="observability", seed=1).certificate()
    forged = certified(text)[1] | {"tangent": json.loads(json.dumps(inner))}
    forged["claims"]["observability_at_x0"].update(verdict="proved", rank=2)
    assert "full rank" in ratreal.verify(read_ode(text), forged).reason


def test_minimality_follows_from_both_other_ranks_in_one_region():
    model, certificate = read_ode(RATIO), certified(RATIO)[1]
    del certificate["claims"]["accessibility"]
    assert "minimality" in ratreal.verify(model, certificate).reason
    assert minimality_assumes(model, {"accessibility": ["a > 0"], "observability_at_x0": []}) == ("a > 0",)
    assert minimality_assumes(model, {"accessibility": ["a > 0"], "observability_at_x0": ["a < 0"]}) is None
    timed = read_ode(RATIO.replace("u - a*x", "u*t"))
    assert minimality_assumes(timed, {"accessibility": [], "observability_at_x0": []}) is None


def test_a_hill_term_that_rises_from_zero_passes_the_input_on():
    text = "inputs: u; x' = u - x; z' = x^n/(1 + x^n) - z; x(0) = 0; z(0) = 0; y = z"
    report = certified(text)[0]
    assert verdicts(report) == ("undecided", "proved", "proved")
    assert report.minimality.assumes == ("n is above 1.",)
    assert certified(text.replace("u - x", "-u^2 - x"))[0].accessibility.verdict == "undecided"


def test_a_base_that_rises_for_some_exponents_only_names_them():
    found = certified("inputs: u in {0, 1}; x' = (n - 3)*u; z' = x^n; x(0) = 0; z(0) = 0; y = z")[0].accessibility
    assert found.assumes == ("n is above 1.", "n - 3 > 0, so that the base of each power rises from 0.")


def test_a_tank_that_fills_from_empty_moves_and_needs_its_state():
    report = certified("inputs: q; positive: q; h' = q - k*sqrt(h); h(0) = 0; y = h")[0]
    assert (report.accessibility.verdict, report.minimality.verdict) == ("proved", "proved")


@pytest.mark.parametrize(
    ("text", "question"),
    [
        ("x' = sqrt(x); y = x", "accessibility"),
        ("x' = -1 + sqrt(x); y = x", "accessibility"),
        ("inputs: u; x' = 1 + sqrt(x); y = u^2 + sin(x)^2 + cos(x)^2", "minimality"),
        ("inputs: u; x' = u; y = x^(3/2) + sqrt(-u)", "minimality"),
    ],
)
def test_a_series_that_is_constant_or_not_real_shows_no_motion(text, question):
    assert getattr(certified(f"{text}; x(0) = 0")[0], question).verdict != "proved"


def test_the_logarithm_of_a_state_at_rest_is_named_as_the_cause():
    text = "x' = a*x\ny = a + log(x)\nx(0) = 0"
    for ask in (ratreal.check, ratreal.identify):
        with pytest.raises(ratreal.RatrealError, match=r"(?s)line 2.*x stays 0, so its log is never defined"):
            ask(read_ode(text))
    assert certified(f"{text}\ny2 = a")[0].observability.verdict == "proved"
    assert certified(f"{text}\ny2 = b")[0].observability.undecided


def test_a_start_at_rest_is_named_as_the_cause():
    reason = certified("x' = a*x^2/(K^2 + x^2) - d*x; y = x; x(0) = 0")[0].observability.reason
    assert ("nothing ever moves x" in reason, "Fixing" in reason) == (True, False)


@pytest.mark.parametrize(
    ("text", "assumes"),
    [
        ("inputs: u; v' = (u - c*v*abs(v))/m; positive: m, c", ()),
        ("v' = g - c*v*abs(v); real: g, c", ("At the start, g > 0.",)),
    ],
)
def test_a_series_off_a_kink_names_only_the_sides_of_unknowns(text, assumes):
    found = certified(f"{text}; y = v; v(0) = 0")[0].observability
    assert (found.verdict, found.assumes) == ("proved", assumes)


@pytest.mark.parametrize(
    ("spill", "is_flat"),
    [
        ("max(h - 2, 0)^1.5", True),
        ("max(h - H, 0)^n; positive: H, n", True),
        ("max(h - H, 0)^n; positive: H", False),
        ("max(h - H, 0)^1.5; real: H", False),
        ("max(h - u, 0)^1.5", False),
        ("max(h, 0)^0.5", False),
        ("max(h - 2, 0)^-0.5", False),
        ("max(h - 2, 0)^1.5/max(h - 2, 0)", False),
    ],
)
def test_a_weir_below_its_crest_is_no_singular_start(spill, is_flat):
    report = certified(f"inputs: u; z' = h; y = z; h(0) = 0; z(0) = 0; h' = u - h - {spill}", only="minimality")[0]
    assert (report.minimality.verdict == "proved" and not report.minimality.assumes) == is_flat


def test_an_unknown_is_not_taken_to_be_positive_where_the_model_is_then_not_real():
    found = certified("v' = -a*v + relu(v + 1); y = sqrt(-v)")[0].observability
    assert found.verdict == "proved"
    assert not any("positive" in assumption for assumption in found.assumes)


@pytest.mark.parametrize(
    "text",
    [
        "x' = -a + x^(41/2); positive: a",
        "x' = 1 + sqrt(x) + a*x^30*sqrt(1 - pi)",
        "x' = a + sqrt(x) + x^30*log(-a); positive: a",
        "x' = a + sqrt(x) + x^30/relu(-a); positive: a",
        "x' = 1 + x^n + sqrt(-n); real: n",
        # Only a positive input moves it, and only a negative one is allowed.
        "inputs: u; x' = a*relu(u) + x^(3/2) + x^30*log(-u)",
        "inputs: u in {0, 1}; x' = -a*(1 + u) + x^(41/2); positive: a",
    ],
)
def test_a_series_proves_nothing_if_the_terms_that_are_cut_off_are_not_real(text):
    report = certified(f"{text}; y = x; x(0) = 0")[0]
    assert "proved" not in (report.observability.verdict, *verdicts(report))


def test_a_series_is_taken_where_the_terms_that_are_cut_off_are_real():
    text = "x' = -a + x^(41/2); y = x; x(0) = 0"
    report, certificate = certified(text)
    for found in (report.observability, report.accessibility, report.minimality):
        assert (found.verdict, found.assumes) == ("proved", ())
    assert not ratreal.verify(read_ode(f"{text}; positive: a"), certificate)


def test_a_divisor_that_is_cut_off_names_its_region():
    found = certified("x' = 1 + sqrt(x); y = x + x^30/(relu(a)*x); x(0) = 0; real: a")[0].minimality
    assert (found.verdict, found.assumes) == ("proved", ("At the start, a > 0.",))


def test_one_output_that_is_never_defined_does_not_refuse_the_others():
    found = certified("x' = -a*x; x(0) = 0; y1 = log(x); y2 = b/x; y3 = c")[0].observability
    assert "c" in found.observable


@pytest.mark.parametrize(
    ("rest", "question"), [("y = 1 + sqrt(-v)", "accessibility"), ("y = v; z' = log(-v)", "observability")]
)
@pytest.mark.parametrize("experiments", [1, 2])
def test_no_sign_is_assumed_at_which_a_part_that_is_left_out_is_not_real(rest, question, experiments):
    report = certified(f"v' = -a*v + relu(v + 1); {rest}", experiments=experiments)[0]
    assert not any("positive" in assumption for assumption in getattr(report, question).assumes)


def test_no_exponent_is_assumed_positive_where_an_output_is_then_not_real():
    assert certified("x' = 1 + x^(n/2); y = x + sqrt(-n); x(0) = 0")[0].accessibility.verdict == "undecided"
