"""Starts with no Taylor series: 0/0, log 0, fractional and unknown powers of 0."""

import math

import pytest
from flint import arb
from scipy.integrate import solve_ivp

import ratreal
from ratreal.expressions.enclosures import enclose
from ratreal.formats.ode import read_ode
from ratreal.proofs.ode.problems import Problems
from ratreal.proofs.ode.singular_starts import Detour, regular_start
from tests.analysis.test_ode_check import checked, forged

DOSE = "d' = -ka*d; c' = ka*d/V - ke*c; d(0) = 100; c(0) = 0"
CHAIN = "a' = -k1*a; b' = k1*a - k2*b; c' = k2*b; a(0) = 1; b(0) = 0; c(0) = 0"


@pytest.mark.parametrize(
    ("text", "rank", "assumes"),
    [
        (f"{CHAIN}; y1 = b; y2 = c/(b + c)", 2, ()),
        (f"{CHAIN}; y = c/(b + c)", 2, ()),
        (f"{DOSE}; y = log(c)/log(10)", 3, ()),
        (f"{DOSE}; y1 = c; y2 = E*c^1.5/(K^1.5 + c^1.5)", 5, ("V and ka are positive.",)),
        (f"{DOSE}; R' = r*(1 + c^1.5/(K + c^1.5)) - R; R(0) = r; y1 = s*log(c); y2 = R; positive: V, ka", 6, ()),
        ("c' = k*(1 - c); c(0) = 0; y = E0 + E*c^1.5/(K^1.5 + c^1.5)", 4, ()),
        ("a' = p; b' = q*a; a(0) = 0; b(0) = 0; y1 = b/a; y2 = log(a)", 2, ()),
        ("x' = -(b/a)*(t/a)^(b - 1)*x; x(0) = 1; y = x", 2, ("a and b are positive.",)),
        ("d' = -b*t^(b - 1)*k*d; c' = b*t^(b - 1)*k*d/V - ke*c; d(0) = 9; c(0) = 0; y = c; positive: b", 4, ()),
        ("c' = k*b*t^(b - 1)*exp(-k*t^b)/V - ke*c; c(0) = 0; y = c; positive: b", 4, ()),
        ("inputs: u; h' = u - k*sqrt(h); h(0) = 0; y = s*h", 2, ()),
        ("x' = a - b*relu(x); x(0) = 0; y = x", 2, ("a is positive.",)),
    ],
)
def test_the_full_rank_is_found(text, rank, assumes):
    result = checked(text, only="observability").observability
    assert (result.verdict, result.rank, result.assumes) == ("proved", rank, assumes)


@pytest.mark.parametrize(
    ("text", "rank"),
    [
        ("x' = a*b; x(0) = 0; y = sqrt(x) + x", 1),
        ("x' = 1; x(0) = 0; y = a*x^0.5*x^0.5 + b*x", 1),
        ("x' = a; x(0) = 0; y = (1 - cos(x))/x^2*b + (sin(x/2)/x)^2*c", 2),
        ("x' = a*sqrt(x); x(0) = 0; y = x", 0),
        ("x' = a*x/t; x(0) = 0; y = x", 0),
    ],
)
def test_no_more_is_found_than_there_is(text, rank):
    assert checked(text, only="observability").observability.rank == rank


@pytest.mark.parametrize("further", ["log(-c)", "1/(c - c^2)", "exp(1/c)", "c*log(c)^2/log(log(1/c))"])
def test_a_further_output_never_destroys_a_proof(further):
    assert checked(f"{DOSE}; y1 = c; y2 = {further}", only="observability").observability.verdict == "proved"


@pytest.mark.parametrize("rounds", [3, 6])
def test_the_terms_are_those_of_the_solution(rounds):
    """With s = √t the coefficients are those of 1, s, s², ..., and a further round changes none of them."""
    model = read_ode("h' = a*cos(h) - sqrt(h)*exp(h); h(0) = 0; y = a*(1 + h + sqrt(h))")
    program = Problems(model, 1).whole
    fewer, more = (regular_start(program, Detour((0,), count), lambda: None).program for count in (rounds, 12))
    short, long = ([float(term) for term in enclose(each.outputs, {"a": arb(2)})] for each in (fewer, more))
    assert short == pytest.approx(long[: len(short)], rel=1e-12)
    field = lambda s, h: 2 * s * (2 * math.cos(h[0]) - math.sqrt(abs(h[0])) * math.exp(h[0]))  # noqa: E731
    h = solve_ivp(field, (0, 0.1), [0], rtol=1e-12, atol=1e-16).y[0, -1]
    assert sum(term * 0.1**k for k, term in enumerate(long)) == pytest.approx(2 * (1 + h + math.sqrt(h)), rel=1e-9)


def test_the_message_names_the_term_and_its_line():
    reason = checked("y = x\nx(0) = 0\nx' = a*sqrt(x)").observability.reason
    assert "x under a root on line 3 is 0" in reason


@pytest.mark.parametrize(
    ("detour", "reason"),
    [
        ({"outputs": [0], "rounds": 0}, "show a rank of 3"),
        ({"outputs": [0, 2], "rounds": 3}, "do not exist"),
        ({"outputs": [0, 1], "rounds": 1000}, "malformed"),
    ],
)
def test_verify_takes_the_detour_itself(detour, reason):
    text = f"{DOSE}; y1 = c; y2 = E*c^1.5/(K^1.5 + c^1.5)"
    certificate = forged(checked(text, only="observability").certificate(), "detour", detour)
    certificate["trials"]["observability"]["at_x0"] = detour["rounds"] == 0
    certificate["trials"]["observability"]["length"] *= 4 if detour["rounds"] == 0 else 1
    verification = ratreal.verify(read_ode(text), certificate)
    assert not verification.valid
    assert reason in verification.reason
