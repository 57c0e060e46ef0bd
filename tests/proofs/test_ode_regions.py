"""ODE models with kinks, and with domains that a random point misses."""

import json

import pytest

import ratreal
from ratreal.formats.ode import read_ode
from tests.analysis.test_ode_check import checked, forged, summary


def tanks(count):
    flows = [f"q{i} = k{i}*sqrt(h{i} - h{i + 1}); h{i}' = q{i - 1} - q{i}" for i in range(1, count + 1)]
    return "\n".join(["inputs: q0", *flows, f"h{count + 1} = 0; y1 = h1; y2 = h{count}"])


@pytest.mark.parametrize(
    ("smooth", "kinked"),
    [
        ("u", "sqrt(4*u^2)"),
        ("u", "sqrt(u*3*u)"),
        ("u - 1", "sqrt(u^2 - 2*u + 1)"),
        ("u", "exp(log(u^2)/2)"),
        ("sin(u)", "sqrt(1 - cos(u)^2)"),
        ("cos(u/2)", "sqrt(2 + 2*cos(u))"),
    ],
)
def test_a_hidden_absolute_value_is_a_kink(smooth, kinked):
    """The two terms are proportional on either side, but an input that visits both tells them apart."""
    report = checked(f"inputs: u; p' = {smooth}; q' = {kinked}; y = a*({smooth}) + b*{kinked}")
    assert (report.accessibility.verdict, report.accessibility.assumes) == ("proved", ())
    assert (summary(report.observability), report.observability.observable) == (("refuted", 2, "p q"), ("a", "b"))


@pytest.mark.parametrize("root", ["sqrt(1 + (x/2)^2)", "sqrt(4 - sin(x)^2)", "sqrt(x)", "(1 + x)^(1/3)"])
def test_a_smooth_root_is_no_kink(root):
    result = checked(f"x' = (a^20 + a + b)*{root}; y = x").observability
    assert (summary(result), result.scope) == (("likely_false", 2, "a b"), None)


def test_a_kink_that_no_experiment_crosses_leaves_the_error_bound():
    result = checked("x' = -abs(a^20 + a + b)*x; y = x").observability
    assert (summary(result), result.scope) == (("likely_false", 2, "a b"), "smooth region")


@pytest.mark.parametrize("size", ["abs(t - onset)", "exp(log((t - onset)^2)/2)"])
def test_the_time_of_a_jump_is_not_refuted(size):
    text = f"t' = 1; y1 = t; y2 = {size}/(t - onset)"
    report = checked(text)
    assert summary(report.observability) == ("undecided", 1, "")
    certificate = forged(report.certificate(), "witnesses.observability", [{"onset": 1}])
    assert "is none" in ratreal.verify(read_ode(text), certificate).reason


@pytest.mark.parametrize(
    "text", ["x' = -a*relu(x - b); y = c*x", "x' = -a*x*abs(log(x) - log(b)); y = c*x"], ids=["scaled", "fixed"]
)
def test_a_scaling_that_keeps_the_kink_in_place_still_refutes(text):
    assert checked(text).observability.proved_unobservable == ("x", "b", "c")


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("text", "experiments"),
    [
        (tanks(8), 1),
        (tanks(3), 4),
        ("x' = -k*(x - 37)^n; y = x", 6),
        ("x' = k*sqrt(x - 300)*sqrt(310 - x); y = x", 1),
        ("; ".join(f"x{i}' = a{i}*relu(x{i} - b{i}) - 1; y{i} = x{i}" for i in range(8)), 1),
    ],
    ids=["long chain", "repeated chain", "threshold", "window", "many kinks"],
)
def test_a_small_region_is_found_for_any_seed(text, experiments, seed):
    assert checked(text, seed=seed, experiments=experiments).observability.verdict == "proved"


@pytest.mark.parametrize(
    ("moves", "reason"), [({"x": 1.5}, "not defined"), ({"x": float("nan")}, "malformed"), ([], "malformed")]
)
def test_verify_checks_the_moved_point(moves, reason):
    text = "x' = k*sqrt(x - 300); y = x"
    certificate = forged(checked(text).certificate(), "trials.observability.moves", moves)
    assert reason in ratreal.verify(read_ode(text), certificate).reason


def test_a_trial_need_not_list_moves():
    certificate = checked("goodwin").certificate()
    assert certificate["trials"]["observability"].pop("moves") == {}
    assert ratreal.verify(ratreal.load("goodwin"), certificate).valid


def test_a_moved_point_survives_the_certificate_file(run, tmp_path):
    model, proof = tmp_path / "threshold.ode", tmp_path / "proof.json"
    model.write_text("x' = k*sqrt(x - 300); y = x")
    run("check", model, "--certificate", proof, "--seed", 1)
    assert json.loads(proof.read_text())["trials"]["observability"]["moves"]
    assert run("verify", model, proof).status == 0


# Each is constant for z far above 0, and another constant far below.
JUMPS = [
    "atan(z) + atan(1/z)",
    "z*sqrt(1/z^2)",
    "z*sqrt(1 + 1/z^2)/sqrt(1 + z^2)",
    "sqrt(sqrt(1 + z^2)^2 - 1)/z",
    "sqrt(z^2 - 1)*sqrt((z + 1)/(z - 1))/(z + 1)",
    "atan(z + sqrt(z^2 - 1)) + atan(z - sqrt(z^2 - 1))",
    "sin(atan(1/z))*sqrt(1 + z^2)",
    "(2/(1 - tanh(log(z^2)/4)) - 1)/z",
]


@pytest.mark.parametrize("jump", JUMPS)
def test_a_jump_across_a_pole_or_gap_settles_nothing_falsely(jump):
    by_input = checked(f"inputs: z; y = a*({jump}) + b").observability
    assert (by_input.verdict, by_input.assumes) == ("proved", ())
    text = f"t' = 1; z = t - onset; y1 = t; y2 = {jump}"
    report = checked(text)
    assert summary(report.observability) == ("undecided", 1, "")
    certificate = forged(report.certificate(), "witnesses.observability", [{"onset": 1}])
    assert "is none" in ratreal.verify(read_ode(text), certificate).reason


@pytest.mark.parametrize("jump", [*JUMPS, "sqrt(4*z^2)/z"])
def test_a_rank_that_depends_on_the_side_of_a_parameter_says_so(jump):
    assert checked(f"x' = a*({jump}); y1 = x; y2 = z").observability.assumes[0] == "z is positive."
    assert checked(f"x' = a*({jump}); y1 = x; y2 = z; real: z").observability.assumes


@pytest.mark.parametrize("rate", ["atan(x/2)", "sqrt(x/pi())", "sqrt(2*x) + sqrt(x)^3", "abs(1 + x^2)"])
def test_what_has_one_formula_has_no_scope(rate):
    result = checked(f"x' = (a^20 + a + b)*({rate}); y = x").observability
    assert (summary(result), result.scope) == (("likely_false", 2, "a b"), None)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("x' = x^n + 1; y = x", ("proved", 1, "")),
        ("x' = 1; y = a*x^n + b*x^m + c*x^5", ("proved", 5, "")),
        ("x' = 1; y = a*x^n + b*x^m + c*x^2", ("proved", 5, "")),
        ("inputs: u; x' = u - k*x; y = v*x^n/(K^n + x^n)", ("proved", 4, "")),
        ("inputs: u; x' = b*u - k*x; y = v*x^n/(K^n + x^n)", ("refuted", 4, "K b")),
        ("x' = 1; y = a*(x/K)^n", ("refuted", 2, "K a")),
        # With v = x^2/2, the two terms are proportional, or equal.
        ("x' = 1; v' = x; v(0) = 0; y = a*x^n*x^n - b*v^n", ("undecided", 2, "")),
        ("x' = 1; v' = x; v(0) = 0; y = x^n*x^n - (2*v)^n", ("undecided", 0, "")),
        ("x' = 1; v' = x; v(0) = 0; y = x^n*x^n - v^n", ("proved", 1, "")),
    ],
)
def test_an_unknown_power_of_a_state_that_starts_at_zero(text, expected):
    assert summary(checked(f"{text}; x(0) = 0").observability) == expected


def test_the_goodwin_oscillator_from_rest():
    source = ratreal.load("goodwin").source
    result = checked(f"{source}\nmRNA(0) = 0; enzyme(0) = 0; product(0) = 0").observability
    assert summary(result) == ("refuted", 6, "K alpha gamma")
    assert result.must_fix == 2
