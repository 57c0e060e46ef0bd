"""The domain of an ODE model, what results assume, and that neither `check` nor `verify` passes a false proof."""

import json
import random

import pytest
from flint import arb

import ratreal
from ratreal.expressions.enclosures import enclose
from ratreal.expressions.expression import number
from ratreal.formats.ode import read_ode
from ratreal.jets.ode.span import Span
from ratreal.proofs.ode.exponents import _leading_term
from ratreal.proofs.ode.kinks import find_borders, proved_ranges
from ratreal.proofs.ode.problems import Problems
from ratreal.search.ode.ranks import OdeRankSearch
from ratreal.watch import TimeUp
from tests.analysis.test_ode_check import checked, forged, summary
from tests.support import DATA

RELEASED = json.loads((DATA / "released" / "ode_certificates.json").read_text())


def text(name, *lines):
    return "\n".join([(DATA / "verdicts" / f"{name}.ode").read_text(), *lines])


def formula(source):
    return read_ode(f"y = {source}").modes[0].outputs[0]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("start", ["(q/k)^2", "q^2/k^2"])
def test_a_tank_at_its_steady_state_rests(start, seed):
    report = checked(f"h' = q - k*sqrt(h); h(0) = {start}; y = h", seed=seed)
    results = report.observability, report.observability_at_x0, report.accessibility
    assert [(each.verdict, each.rank, each.upper_bound) for each in results] == [("refuted", r, r) for r in (1, 2, 0)]
    assert (report.minimality.verdict, report.minimality.upper_bound) == ("refuted", 0)
    assert {each.assumes for each in (*results, report.minimality)} == {("k and q are positive.",)}


def test_a_stated_domain_is_no_assumption():
    result = checked(text("tank_steady", "positive: q, k")).observability
    assert (summary(result), result.assumes) == (("refuted", 1, "k q"), ())
    result = checked(text("relu_obs", "positive: b")).observability
    assert (result.verdict, result.assumes) == ("proved", ())


@pytest.mark.parametrize(
    ("name", "line", "assumes"),
    [
        ("log_start", "", ["a is positive."]),
        ("log_start", "real: a", ["At the start, a > 0."]),
        ("relu_obs", "", ["b(0) is positive."]),
        ("relu_obs", "real: b", ["At the start, b > 0."]),
        ("three_roots", "", ["x(0) is positive.", "The start lies in the connected region around x = "]),
        ("three_roots", "real: x", ["The start lies in the connected region around x = "]),
        ("cosh_proved", "real: x", ["The start lies in the connected region around x = "]),
        ("tank_steady", "real: q, k", ["The start lies in the connected region around "]),
        ("proved_only_for_negative_margin", "real: margin", ["At the start, -margin > 0."]),
    ],
)
def test_a_proof_for_part_of_the_domain_names_that_part(name, line, assumes):
    model = read_ode(text(name, line))
    report = ratreal.check(model, seed=1, only="observability")
    result = report.observability
    assert result.verdict == "proved"
    assert [sentence[: len(start)] for sentence, start in zip(result.assumes, assumes, strict=True)] == assumes
    assert report.to_json()["observability"]["assumes"] == list(result.assumes)
    verification = ratreal.verify(model, report.certificate())
    assert verification.claims["observability"]["assumes"] == list(result.assumes)
    assert str(report).count("Assumes:") == str(verification).count("Assumes:") == len(assumes)
    assert "states no assumption" in ratreal.verify(model, report.certificate() | {"assumes": {}}).reason


@pytest.mark.parametrize(
    "source",
    [
        "x' = v*x^n/(K^n + x^n) - d*x; y = x",
        "x' = r*x*log(K/x); y = x",
        "inputs: u; a' = u - k*sqrt(a - b); b' = k*sqrt(a - b) - m*sqrt(b); y = b",
        "inputs: u; x' = k*sqrt(u - x); y = x",
        "inputs: u; x' = a*relu(u) - k*x; y = x",
        "x' = -k*softplus(x) + a*isru(x) + b*atan(x); y = x",
        "c' = -k*c^2; c(0) = 1; y = log(c/V)",
        "c' = -k*c; c(0) = 1000; y = a*relu(c - 200)",
    ],
)
def test_real_formulas_chosen_inputs_and_known_sides_are_no_assumption(source):
    result = checked(source).observability
    assert (result.verdict, result.assumes) == ("proved", ())


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("three_roots_input", ("proved", 2, "")),
        ("jump_forged", ("undecided", 0, "")),
        ("jump_refuted", ("undecided", 0, "")),
        ("blend_power", ("undecided", 0, "")),
        ("proved_only_for_negative_margin", ("undecided", 1, "")),
        ("vacuous", ("refuted", 1, "b")),
        ("partial_list", ("refuted", 2, "K k n v")),
    ],
)
def test_verdicts_that_are_easy_to_get_wrong(name, expected, seed):
    assert summary(checked(text(name), seed=seed, only="observability").observability) == expected


def test_a_scaling_that_moves_a_hidden_jump_is_rejected():
    certificate = json.loads((DATA / "verdicts" / "jump_forged.cert.json").read_text())
    assert "is none" in ratreal.verify(read_ode(text("jump_forged")), certificate).reason


def test_verify_checks_that_the_point_lies_in_the_domain():
    name = "proved_only_for_negative_margin"
    certificate = checked(text(name, "real: margin"), only="observability").certificate()
    for line in ("", "positive: margin"):
        assert "outside the domain" in ratreal.verify(read_ode(text(name, line)), certificate).reason


@pytest.mark.parametrize(("other", "reason"), [({"a": 2.0}, "differ in more"), ({"u": -1.0}, "outside the domain")])
def test_joined_jets_may_differ_only_in_allowed_inputs(other, reason):
    source = "inputs: u; positive: u; y = a*u + b*abs(u - 1) + c"
    certificate = checked(source).certificate()
    assert certificate["claims"]["observability"]["verdict"] == "proved"
    forged(certificate, "trials.observability.other_inputs", [other])
    assert reason in ratreal.verify(read_ode(source), certificate).reason


def test_an_input_that_is_positive_stays_on_its_side():
    assert summary(checked("inputs: u; positive: u; y = a*u + b*abs(u)").observability)[1] == 1


def test_a_likely_shortfall_says_that_the_tank_must_not_run_empty():
    """sqrt(h) + t is constant until then, and afterwards shows a."""
    result = checked("h' = -2*sqrt(h); y1 = h; y2 = (a^20 + a + b)*sqrt(h)").observability
    assert (result.verdict, result.assumes) == ("likely_false", ("h stays above 0 throughout an experiment.",))


def test_every_unknown_is_in_one_list():
    report = checked("x' = -a*relu(x - 1) - b*x; z' = c; y = d*x; x(0) = 1/2")
    result = report.observability
    assert (result.unobservable, result.observable, result.undecided) == (("z", "c"), (), ("a", "b", "d"))
    assert "Left open: a, b and d." in result.reason
    assert report.to_json()["parameter_names"] == ["a", "b", "c", "d"]
    assert "Unknown parameters: a, b, c, d" in str(report)
    assert "Determined: gamma." in checked("sir").observability.reason


def test_the_time_is_never_an_unknown():
    report = checked("x' = -k*x + a*sin(t) + b*cos(t); y = x; x(0) = 0", experiments=2)
    at_x0 = report.observability_at_x0
    assert (report.states, report.observability.verdict, at_x0.verdict, at_x0.unknowns) == (1, "proved", "proved", 5)
    assert checked("x' = a*t; y = x").observability_at_x0 is None


def test_the_derivatives_of_an_input_count_in_a_leading_term():
    """x is -u' t³/6 at first, and t⁴/4 only under a constant input."""
    model = read_ode("inputs: u; w' = u; x' = w - t*u + t^3; y = x; w(0) = 0; x(0) = 0")
    order, _ = _leading_term(Problems(model, 1).whole, formula("x"), lambda: None)
    assert order == 3


@pytest.mark.parametrize(
    ("rate", "verdict", "assumes"),
    [
        ("u", "proved", ("n is above 1.",)),
        ("b*u", "proved", ("b is positive.", "n is above 1.")),
        (
            "(b - 1)*u",
            "proved",
            ("b is positive.", "n is above 1.", "b - 1 > 0, so that the base of each power rises from 0."),
        ),
        ("-b*u", "undecided", ()),
        ("-u", "undecided", ()),
    ],
)
def test_a_power_of_zero_needs_an_allowed_input_that_raises_its_base(rate, verdict, assumes):
    result = checked(f"inputs: u in {{0, 1}}; x' = {rate}; x(0) = 0; y1 = a*x^n; y2 = x").observability
    assert (result.verdict, result.assumes) == (verdict, assumes)


def test_a_root_of_a_state_that_may_leave_zero_does_not_rest():
    assert checked("x' = a*sqrt(x); x(0) = 0; y = x").observability.verdict == "undecided"


def test_require_fails_on_an_assumption_unless_it_is_allowed(run):
    words = "check", DATA / "verdicts" / "relu_obs.ode", "--require", "observability"
    strict = run(*words)
    assert (strict.status, run(*words, "--allow-assumptions").status) == (1, 0)
    assert "b(0) is positive" in strict.err


def test_the_generic_rank_of_a_relu_network_names_its_region():
    network = ratreal.Network(L=[[-1, 0], [0, -1]], W=[[1], [0]], A=[[0, 1]], C=[1, 0], x0=[1, 1], activation="relu")
    report = ratreal.check(network, seed=1)
    assert report.observability.assumes == ("The state lies in the linear region that holds x0.",)
    assert (report.observability_at_x0.verdict, report.observability_at_x0.assumes) == ("proved", ())


def test_a_broken_elimination_in_the_search_does_not_get_past_verify(monkeypatch):
    monkeypatch.setattr(Span, "_reduced", lambda self, vector, pivots: vector.left_shift(len(list(pivots))))
    monkeypatch.setattr(Span, "kernel", lambda self, tick=None: {})
    model = read_ode("x' = -(a + b)*x; y = x")
    report = ratreal.check(model, seed=1, only="observability")
    assert (report.observability.verdict, report.observability.rank) == ("proved", 3)
    assert "show a rank of 2" in ratreal.verify(model, report.certificate()).reason


@pytest.mark.parametrize(
    ("source", "question"),
    [
        ("y1 = b*relu(u - 1); y2 = log(a - u); positive: a, b", "observability"),
        ("x' = b*relu(u - 1); x(0) = 0; y1 = x; y2 = sqrt(a - u); positive: a, b", "accessibility"),
        ("z' = sqrt(1 - u); z(0) = 0; y = b*relu(u - 1)", "observability"),
    ],
)
def test_the_side_of_an_input_is_an_assumption_where_the_model_limits_the_input(source, question):
    result = getattr(checked(f"inputs: u; {source}"), question)
    assert (result.verdict, result.assumes) == ("proved", ("At the start, u - 1 > 0.",))


@pytest.mark.parametrize("rate", ["-x*log(x)", "-sqrt(x)"])
@pytest.mark.parametrize("output", ["abs(x + a) + b", "atan(x + a) + atan(1/(x + a)) + b"])
def test_a_root_under_one_input_value_does_not_keep_the_state_positive_under_another(rate, output):
    source = f"inputs: v in {{0, 1}}; x' = {rate} when v = 0; x' = -1 when v = 1; x(0) = 2; y1 = x; y2 = {output}"
    # Only the kink is followed, and not the jump.
    expected = ("proved", 2, "") if "abs" in output else ("undecided", 1, "")
    assert summary(checked(f"{source}; positive: a, b", only="observability").observability) == expected


@pytest.mark.parametrize("seed", range(4))
def test_what_is_not_determined_is_so_in_the_region_that_is_named(seed):
    result = checked("positive: a, b, x; x' = -(a + b + abs(a - b))/2*x; y = x", seed=seed).observability
    assert (result.assumes, result.unobservable) in [
        (("At the start, a - b > 0.",), ("b",)),
        (("At the start, a - b < 0.",), ("a",)),
    ]


@pytest.mark.parametrize(
    "source",
    [
        "x' = b*(sqrt(x + relu(-a)) - sqrt(relu(-a))); y = x; positive: a",
        "x' = -k*x; y = (a^20 + a)*x/x^n",
        "x' = -k*x; y = (a^20 + a)*x*x^(-n)",
    ],
)
def test_a_start_at_zero_with_no_one_answer_is_undecided(source):
    assert checked(f"{source}; x(0) = 0").observability.verdict == "undecided"


def test_a_kink_in_the_exponent_of_a_power_of_zero_is_named():
    result = checked("inputs: u; x' = u - k*x; x(0) = 0; y = V*x^n + a*relu(n - 2)*u").observability
    assert (result.verdict, result.assumes) == ("proved", ("n is positive.", "At the start, n - 2 > 0."))


def test_verify_names_the_side_that_it_replayed():
    source = "real: x, a; x' = 0; y1 = x; y2 = a*relu(x - 1/3)"
    certificate = checked(source, only="observability").certificate()
    certificate["trials"]["observability"] |= {"precision": 30, "moves": {"x": 1 / 3 + 1e-12}}
    claim = ratreal.verify(read_ode(source), certificate).claims["observability"]
    assert claim["assumes"] == ["At the start, x - 1/3 > 0."]


def test_a_likely_rank_keeps_its_assumption_when_the_time_runs_out(monkeypatch):
    def stop(*_):
        raise TimeUp

    monkeypatch.setattr(OdeRankSearch, "_prove", stop)
    result = checked("x' = -x; y1 = x; y2 = abs(x^2 + b) + d", only="observability").observability
    assert (result.verdict, result.assumes) == ("likely_false", ("x(0) and b are positive.",))


def test_no_sign_is_assumed_for_a_state_whose_start_is_given():
    result = checked("x' = -x + relu(z); z' = -z; x(0) = 2; z(0) = -3; y = x").observability
    assert result.assumes == ("At the start, z > 0.",)


FALSE = ("blend_power", "jump_refuted", "proved_only_for_negative_margin", "tank_steady", "vacuous", "negative_side")


@pytest.mark.parametrize("name", RELEASED)
def test_released_certificates_hold_if_they_are_true_on_the_domain(name):
    model, certificate = read_ode(RELEASED[name]["model"]), RELEASED[name]["certificate"]
    verification = ratreal.verify(model, certificate)
    assert verification.valid == (name not in FALSE), verification.reason
    if name in ("cosh_proved", "log_start", "relu_obs", "three_roots"):
        assert verification.claims["observability"]["assumes"]


def test_a_released_certificate_for_the_negative_side_holds_once_that_is_allowed():
    stored = RELEASED["negative_side"]
    verification = ratreal.verify(read_ode(stored["model"] + "; real: x"), stored["certificate"])
    assert verification.claims["observability"]["assumes"] == ["At the start, -x > 0."]


def random_formula(rng, depth):
    if depth == 0:
        return rng.choice(["p", "q", "r", "r", "2", "(1/3)"])
    left, right = random_formula(rng, depth - 1), random_formula(rng, rng.randrange(depth))
    calls = [f"{name}({left})" for name in ("sqrt", "log", "exp", "tanh", "atan", "sin", "cos", "erf")]
    return rng.choice([*calls, *(f"({left} {sign} {right})" for sign in "++-**/"), f"({left})^2", f"({left})^3"])


def test_intervals_hold_every_sampled_value():
    rng, shown = random.Random(0), 0
    for _ in range(600):
        try:
            root = formula(random_formula(rng, 3))
        except ratreal.RatrealError:
            continue
        if (found := proved_ranges([root], {"p", "q"}).get(root)) is None:
            continue
        shown += 1
        assert find_borders([root], {"p", "q"}) == ([], [])
        for _ in range(8):
            p, q, r = (arb(rng.lognormvariate(0, 1)) for _ in range(3))
            (value,) = enclose([root], {"p": p, "q": q, "r": r * rng.choice([1, -1])})
            assert not value < found.low.value, root
            assert not value > found.high.value, root
    assert shown > 200
    assert proved_ranges([number(1) / formula("r")], ()).keys() == {number(1), formula("r")}
