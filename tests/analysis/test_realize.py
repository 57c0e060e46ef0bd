"""`reduce`, `compare` and input-output equations, for ODE models and rational systems."""

import re
import time
from dataclasses import replace

import pytest
import sympy

import ratreal
from ratreal import Network, RatrealError
from ratreal.expressions.notation import formula_text
from ratreal.fields import input_output_equations
from ratreal.formats.ode import read_ode
from ratreal.search.ode.realize import input_output, observable
from tests.cli.test_backend import problems

ROTATION = "a' = b; b' = -a; c' = c; y = a^2 + b^2"
NETWORK = Network(A=[[1, 1], [2, 0]], B=[-1, 1], C=[-1, 1], inputs=[0, 1], x0=[0, 0])
# Its equation of 4 states has some 200,000 terms.
WATER = (
    "S' = mu - bi*S*I - bw*S*W - mu*S + a*R; I' = bw*S*W + bi*S*I - (gam + mu)*I; W' = xi*(I - W);"
    "R' = gam*I - (mu + a)*R; y = k*I"
)


def reduced(text):
    return ratreal.reduce(read_ode(text), seed=0)


def compared(first, second):
    return ratreal.compare(*(read_ode(own) if isinstance(own, str) else own for own in (first, second)), seed=0)


def test_the_observable_quotient_of_a_rotation():
    found = reduced(ROTATION)
    a, b, z = sympy.symbols("a b z1")
    assert found.to_sympy() == {
        "map": {z: a**2 + b**2},
        "vanishing": [],
        "equations": [],
        "rates": [{z: 0}],
        "outputs": [[z]],
    }
    assert (found.minimality, found.is_observable, found.model.initial) == ("proved", True, (None,))


@pytest.mark.parametrize(
    ("text", "states", "dimension", "bound"),
    [
        (f"{ROTATION}; a(0) = 1; b(0) = 2; c(0) = 1", 0, 0, 0),
        ("inputs: u; a' = u*b; b' = -u*a; y = a; a(0) = p; b(0) = q", 2, 1, 1),
        ("inputs: u; a' = u - k*a; b' = g*u - k*b; y = a + b; a(0) = 0; b(0) = 0", 1, 1, 1),
        ("inputs: u in {1, 2}; a' = u*a; b' = 2*u*b; y = a + b; a(0) = 2; b(0) = k", 1, 1, 1),
        ("inputs: u; a' = a/(1 + u^2); b' = -b*sin(u); c' = c*sin(u); y = a + u*b*c", 2, 2, 2),
        # Only the time is needed, which is not counted.
        ("a' = 2*t; y = a; a(0) = 1", 0, 0, 0),
        # e^t and e^(-t) and t: the solution has no rational model of one state, but an analytic one.
        ("a' = a; b' = -b; c' = 1; y = a + b + c; a(0) = 1; b(0) = 1; c(0) = 0", 2, 2, 1),
        # The one unknown start and the passing of time reach all states.
        ("a' = b; b' = -a; y = a; a(0) = 0", 2, 2, 2),
        ("a' = a; b' = b; y1 = a/(1 + b); y2 = b/(1 + b); a(0) = 2; b(0) = 3", 1, 1, 1),
    ],
)
def test_sizes_and_bounds(text, states, dimension, bound):
    found = reduced(text)
    assert (found.model.state_count, found.dimension, found.lower_bound) == (states, dimension, bound)
    assert found.minimality == ("proved" if dimension == bound else "undecided")
    assert ("not proved minimal" in repr(found).replace("\n", " ")) == (dimension > bound)
    assert len(found.equations) == states - dimension
    assert read_ode(found.text()).states == found.model.states
    if (model := read_ode(text)).has_x0:
        assert compared(model, read_ode(found.text())).verdict == "proved"


def test_a_finite_quotient_is_taken():
    assert {name: formula_text(own) for name, own in reduced("x' = -k*x; y = x^2").map.items()} == {"z1": "x^2"}


def test_tied_initial_values_become_parameters():
    found = reduced("positive: a, k; a' = b; b' = k*b + 1; c' = c^2; y1 = a + c; y2 = a - c; y3 = b; b(0) = 0")
    assert (found.model.states, found.model.positive) == (("a", "b", "c"), ("a", "k"))
    found = reduced("a' = 0; b' = b; c' = -c; d' = 1; y1 = a*b; y2 = a*c; b(0) = 1; c(0) = 2")
    assert (found.model.state_count, found.model.parameters, found.model.has_x0) == (2, ("a_0",), True)


def test_a_field_too_long_to_close_is_divided_by_its_invariants():
    found = reduced(WATER.replace("W' = xi*(I - W)", "W = V + Z^2; Z' = Z*S; V' = xi*(I - W) - 2*Z^2*S"))
    assert (found.dimension, found.minimality, formula_text(found.map["z1"])) == (4, "proved", "Z^2 + V")


def test_long_derivatives_are_shortened_by_the_generators_so_far(monkeypatch):
    monkeypatch.delattr("ratreal.search.ode.realize.UnseenDirections")
    lines = ["y = r0"]
    for i in range(4):
        gain = f"({i} - r{i} + r{(i + 1) % 4})"
        lines += [f"r{i} = p{i}^2 + q{i}^2", f"p{i}' = {gain}*p{i} - q{i}", f"q{i}' = {gain}*q{i} + p{i}"]
    found = reduced("; ".join(lines))
    assert sorted(map(formula_text, found.map.values())) == [f"p{i}^2 + q{i}^2" for i in range(4)]
    assert (found.minimality, found.is_observable) == ("proved", True)


def test_the_embeddings_of_a_network():
    full, aux = (ratreal.reduce(ratreal.embed(NETWORK, kind=kind).system, seed=0) for kind in ("full", "aux"))
    assert (full.original_states, full.dimension, full.minimality) == (6, 3, "undecided")
    assert (aux.original_states, aux.dimension, aux.minimality) == (4, 2, "proved")
    assert compared(NETWORK, full.model).verdict == "proved"


def test_the_callers_symbols_come_back():
    x, w, k = sympy.Dummy("x"), sympy.Dummy("w"), sympy.Symbol("k", positive=True)
    model = ratreal.OdeModel.from_sympy({x: k * x, w: -w}, [x * w])
    assert list(ratreal.reduce(model).to_sympy()["map"].values()) == [x * w]
    (equation,) = input_output_equations(model).to_sympy()
    y = sympy.Function("y1")(t := sympy.Symbol("t"))
    assert sympy.expand(equation.lhs - (y.diff(t) - (k - 1) * y)) == 0


def test_a_difference_that_only_switching_shows():
    common = "inputs: u in {0, 1}; a' = u; b' = 1 - u; a(0) = 0; b(0) = 0; "
    found = compared(common + "y = a*b", common + "y = 0")
    assert (found.verdict, found.order, len(set(found.word))) == ("refuted", 2, 2)


@pytest.mark.parametrize(
    ("first", "second", "verdict"),
    [
        ("x' = x; y = x; x(0) = 1", "y = exp(t)", "proved"),
        ("a' = b; b' = -a; y = a; a(0) = 0; b(0) = 1", "z' = 1; y = sin(z); z(0) = 0", "proved"),
        ("x' = -k*x; y = x^2; x(0) = c", "x' = -2*k*x; y = x; x(0) = c^2", "proved"),
        ("x' = -k*x; w' = x; y = x; w(0) = 0", "x' = -k*x; y = x", "proved"),
        (
            "inputs: u; x' = u; y = x^15; x(0) = 1",
            "inputs: v; z' = v; w' = 15*z^14*v; y = w; z(0) = 1; w(0) = 1",
            "proved",
        ),
        ("x' = -k*x; y = x; x(0) = 1", "x' = -g*x; y = x; x(0) = 1", "refuted"),
        ("x' = 1; y = x + x^20/10^40; x(0) = 0", "x' = 1; y = x; x(0) = 0", "refuted"),
        ("y = tanh(2)", "y = 2*tanh(1)/(1 + tanh(1)^2)", "proved"),
        # Names for these numbers would differ, and the numbers do not.
        ("y = log(4)", "y = 2*log(2)", "undecided"),
        ("x' = 1; y = x^300; x(0) = 0", "y = 0", "undecided"),
    ],
)
def test_comparisons(first, second, verdict):
    assert compared(first, second).verdict == verdict


def test_a_network_against_its_equations():
    text = "inputs: u in {0, 1}; a' = tanh(a + b - u); b' = tanh(2*a + u); y = b - a; a(0) = 0; b(0) = 0"
    assert compared(text, NETWORK).verdict == "proved"
    assert compared(NETWORK, text.replace("2*a", "2.001*a")).verdict == "refuted"
    free = Network(A=[[2]], B=[1], C=[1], x0=[0])
    assert compared(free, ratreal.reduce(ratreal.embed(free).system).model).verdict == "proved"


def test_input_output_equations():
    (found,) = input_output_equations(ratreal.load("predator_prey"))
    assert (found.output, found.order, found.polynomial.size) == ("prey", 2, 6)
    texts = [str(own.polynomial) for own in input_output_equations(read_ode("inputs: u; x' = t*u; y1 = x^2; y2 = x*u"))]
    assert texts == ["-4*t^2*y1*u^2 + y1'^2", "-y1*u^2 + y2^2"]
    listed = input_output_equations(read_ode("inputs: u in {0, 2}; x' = u*x; y = x"))
    assert [(own.input_values, str(own.polynomial)) for own in listed] == [
        ((("u", 0),), "y'"),
        ((("u", 2),), "-2*y + y'"),
    ]


def test_the_time_limit_is_kept():
    start = time.monotonic()
    found = input_output_equations(read_ode(WATER.replace("y = k*I", "y1 = mu; y2 = k*I + S^2*R")), time_limit=1)
    assert time.monotonic() - start < 10
    assert (found.is_complete, found.timed_out, "time limit" in found.reason) == (False, True, True)
    assert ratreal.reduce(read_ode(ROTATION), time_limit=1e-9).timed_out
    assert ratreal.compare(NETWORK, ratreal.embed(NETWORK).system, time_limit=1e-9).verdict == "undecided"


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: ratreal.reduce(ratreal.load("unicycle")), "not rational"),
        (lambda: reduced("x' = 1/x; y = x; x(0) = 0"), "not defined at its start"),
        (lambda: ratreal.reduce(ratreal.load("washout")), "only if it is one experiment"),
        (lambda: ratreal.reduce(ratreal.load("sir"), error=0.1), "an ODE model has none"),
        (lambda: compared("x' = x; y = x", "z' = z; y = z"), "no initial value for x"),
        (lambda: compared("x' = -1; y = abs(x); x(0) = 1", "y = 1 - t"), "no root or kink"),
        (lambda: compared("x' = 1/x; y = x; x(0) = 0", "y = 0"), "not analytic"),
        (lambda: compared("y = t", NETWORK), "inputs do not match"),
        (lambda: compared("inputs: u in {0, 2}; y = u", NETWORK), "different values"),
        (lambda: input_output_equations(NETWORK), "embedding"),
        (lambda: input_output_equations(ratreal.load("unicycle")), "not rational"),
    ],
)
def test_refusals(call, cause):
    with pytest.raises(RatrealError, match=cause):
        call()


def test_a_plain_study_is_taken_as_its_model():
    study = read_ode(f"{ROTATION}; a(0) = 1; b(0) = k; c(0) = 1\nexperiment only:\n")
    found = ratreal.reduce(study)
    assert (study.kind, found.dimension, compared(study, found.model).verdict) == ("study", 0, "proved")
    assert str(input_output_equations(study)[0].polynomial) == "y'"


@pytest.mark.parametrize("start", ["", "; a(0) = 1; b(0) = 2; c(0) = 1"])
def test_generators_that_stay_dependent_give_a_variety(start, monkeypatch):
    monkeypatch.setattr(observable, "_MOST_SHORTENED", 0)
    monkeypatch.setattr(observable.ObservationField, "_lowered", lambda _, function: function)
    text = "inputs: u, v, w; s = a + c^2; a' = u*s - 2*c*w; b' = v*b; c' = w; y1 = s^2; y2 = (s*b)^3; y3 = b^2" + start
    found = reduced(text)
    assert (found.dimension, found.minimality, found.model.has_x0) == (2, "proved", True)
    assert (found.model.state_count, len(found.equations)) == (3, 1)


def test_new_poles_are_named():
    found = reduced("a' = b; b' = -a; y = a^2")
    assert (list(map(formula_text, found.divisors)), "is not 0" in repr(found)) == (["z1"], True)
    assert reduced("a' = a/(1 + a); b' = a; y = a").divisors == ()


def test_the_commands(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "own.ode").write_text(text := f"{ROTATION}; a(0) = p; b(0) = 1; c(0) = 1")
    answer = run("reduce", "own.ode", "-o", "small.ode", "--json").json
    assert (answer["model"], problems(answer, "realization")) == ((tmp_path / "small.ode").read_text(), [])
    assert run("reduce", "own.ode", "-o", "small.ode").status == 0
    answer = run("compare", "own.ode", "small.ode", "--json").json
    assert (answer["verdict"], answer["equations"], problems(answer, "compare")) == (
        "proved",
        ["a^2 + b^2 - p^2 - 1"],
        [],
    )
    (tmp_path / "unnamed.rnn").write_text(text)
    assert run("compare", "small.ode", "unnamed.rnn", "--other-format", "ode", "--json").json["verdict"] == "proved"
    answer = run("algebra", "own.ode", "--input-output", "--json").json
    assert (answer["input_output_equations"][0]["polynomial"], problems(answer, "input_output")) == ("y'", [])
    for words in (
        ("reduce", "sir", "-o", "own.ode"),
        ("reduce", "sir", "-o", "small.json"),
        ("reduce", "sir", "--floats"),
        ("compare", "own.ode", "missing", "--other-format", "ode"),
        ("algebra", "sir", "--input-output", "--degree", "2"),
    ):
        assert run(*words).status == 2
    assert (tmp_path / "own.ode").read_text() == text


def test_attempts_share_the_steps_of_an_elimination(monkeypatch):
    model, sizes = read_ode("a' = (a + b + 1)^4; b' = (a - 2*b + 3)^4; y = a"), []
    expand = input_output._Elimination._larger_minors

    def counted(self, minors, row):
        larger = expand(self, minors, row)
        sizes.append(len(larger))
        return larger

    (plain,) = input_output.input_output_equations(model, model.modes[0], lambda: None)
    monkeypatch.setattr(input_output._Elimination, "_larger_minors", counted)
    monkeypatch.setattr(input_output, "_ATTEMPTS", ((plain[2].size - 1, 4), (30_000, 1)))
    assert list(input_output.input_output_equations(model, model.modes[0], lambda: None)) == [plain]
    assert sizes == [4, 6, 4, 1]


@pytest.mark.parametrize(
    "term",
    ["abs(x)", "x^n", "2^x", "x^1.5", "(x/a)^(1/3)", "max(x - a, 0)", "relu(-x)", "tan(a - (x + 1))", "log10(x)"],
)
def test_a_refusal_quotes_the_term_as_it_was_written(term):
    with pytest.raises(ratreal.RatrealError, match=f"^{re.escape(term)} is not rational"):
        ratreal.reduce(read_ode(f"x' = exp(a) - w; w = sin(1 + {term}); y = x"))


@pytest.mark.parametrize("term", ["abs(x)", "x^n", "(x + 1)^(1/3)", "log(x)"])
def test_a_model_without_text_has_its_absolute_values_and_powers_quoted(term):
    with pytest.raises(ratreal.RatrealError, match=f"^{re.escape(term)} is not rational"):
        ratreal.reduce(replace(read_ode(f"x' = 1 - {term}; y = x"), source=None))
