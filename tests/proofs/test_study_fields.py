"""Vector fields of studies: what they prove, and that each condition of their lemma is needed."""

import json
from fractions import Fraction

import pytest
import sympy

import ratreal
from ratreal.expressions.expression import call, number, symbol
from ratreal.proofs.ode.fields import VectorField
from ratreal.proofs.ode.formulas import formula_data
from ratreal.proofs.study.fields import CONTINUES, checked_directions
from ratreal.proofs.study.fields.algebra import RestAlgebra
from ratreal.proofs.study.posed import PosedStudy
from ratreal.proofs.study.sides import Open
from ratreal.search.study.fields import find_fields
from ratreal.watch import Watch
from tests.studies import answer, certified, study_of

DECAY = "x' = -(a*b + c)*x\nx(0) = 1\ny = x\npositive: a, b, c\nat 1: x += 1\n"
TWO_POOLS = "x' = -(a + b)*x + c*z\nz' = b*x - (c + d)*z\nx(0) = 1\nz(0) = 0\ny = x\npositive: a, b, c, d\n"
DIMER = "x' = a + b - (c + u)*x^2\nx(0) = 0\ny = x\npositive: a, b, c\nexperiment A:\n    equilibrate: u = 0\n"
a, b, r, s = map(symbol, "abrs")


def fields_of(text):
    """With no help from a rank, so that only the conditions hold the search back."""
    posed = PosedStudy(study_of(text))
    return find_fields(posed, posed.unknowns, len(posed.unknowns), Watch())


def tied(names, *equations):
    algebra = RestAlgebra("ab", "ab", 1e6, lambda: None)
    algebra.tie(names, equations)
    return algebra


@pytest.mark.parametrize(
    ("text", "data"),
    [
        (DECAY, "a*b + c"),
        (TWO_POOLS + "at 1: x += 1", "a + b, b*c, c + d"),
        (DIMER + "    u = 0", "sqrt((a + b)/c)"),
        (DIMER + "    u = 0\n    at 1: x += 1", "a + b, c"),
        ("x' = a*x*(1 - x)\nx(0) = 1\ny = b*x\nexperiment A:", "b"),
        ("x' = a - exp(b)*x\nx(0) = 0\ny = c + x\nequilibrate:\nat 1: x += 1", "b, c + a*exp(-b)"),
        ("x' = u - (a*b + c)*x*if(t < 1, 1, 2)\nx(0) = 0\ninputs: u\ny = x", "a*b + c"),
        ("x' = -(a + b*c)*x\nx(0) = 0\ny = x\nat tau: x += 1\npositive: tau", "a + b*c, tau"),
        (
            "x' = c*z - (a + b)*x\nz' = (a + b)*x - c*z\nx(0) = d\nz(0) = 0\nsteady outputs: y = x, w = z\n"
            "positive: a, b, c, d",
            "d, (a + b)/c",
        ),
    ],
)
def test_the_fields_are_the_kernel_of_what_the_data_show(text, data):
    posed = PosedStudy(study_of(text))
    shown = sympy.Matrix(sympy.sympify(f"[{data}]")).jacobian(sympy.symbols(posed.unknowns))
    directions = checked_directions(posed, fields_of(text), lambda: None)
    assert directions.upper_bound(posed.unknowns, ()) == shown.rank(simplify=True)
    for field in directions.fields:
        vector = sympy.Matrix([sympy.sympify(repr(field.entries.get(name, 0))) for name in posed.unknowns])
        assert sympy.simplify(shown * vector).is_zero_matrix
    found = answer(text)
    assert (found.verdict, found.rank, found.upper_bound) == ("refuted", *[shown.rank(simplify=True)] * 2)


def test_the_result_tells_them():
    found = answer(DECAY)
    assert (found.proved_unobservable, found.must_fix, found.error_bound) == (("a", "b", "c"), 2, None)
    assert found.vector_fields == ({"a": "-a", "b": "b"}, {"a": "-1", "c": "b"})
    assert "(a, c) moves along (-1, b)" in found.reason
    assert found.assumes == ()


def test_a_choice_of_steady_states_is_an_assumption():
    study, report, certificate = certified(DIMER.replace("a + b", "a + b*c") + "    u = 0\n    at 1: x += 1")
    assert CONTINUES in report.observability.assumes
    assert CONTINUES in ratreal.verify(study, certificate).claims["observability"]["assumes"]


@pytest.mark.parametrize(
    "text",
    [
        pytest.param("x' = -(a + b)*x\nx(0) = 1\ny = x\nat 1: x += a", id="a dose"),
        pytest.param("x' = -(a + b)*x\nx(0) = a\ny = x\nexperiment A:", id="a start"),
        pytest.param("x' = -(a + b)*x\nx(0) = 1\ny = x\nat a: x += 1\npositive: a", id="the time of a dose"),
        pytest.param("x' = -(a + b)*x*if(t < a, 1, 2)\nx(0) = 1\ny = x", id="the time of a switch"),
        pytest.param("x' = -(a + b)*x\nx(0) = 1\ny = x + if(x < a, 1, 0)", id="a threshold"),
        pytest.param("x' = -(a + b)*x\nx(0) = 1\ny = x\nat 1: x += if(x < a, 1, 0)", id="a threshold in a dose"),
        pytest.param("x' = -(a + b)*x\nx(0) = 1\ny = x + floor(a*t)", id="a floor"),
        pytest.param("x' = -(a + b)*x\nx(0) = 1\ny = x\nevent e when x < a:\n    x = 1", id="an event"),
        pytest.param("x' = 1\nx(0) = 0\ny = atan(1/(x - a)) + atan(x - a)\nexperiment A:", id="a pole"),
        pytest.param("x' = a*sqrt(x)\nx(0) = 0\ny = x\nexperiment A:", id="a root at rest"),
        pytest.param("x' = a*x/t\nx(0) = 0\ny = x\nexperiment A:", id="a divisor at rest"),
        pytest.param("x' = a*x*(1 - x)\nx(0) = 1\ny = x\nat 1: x += 1", id="a rest that ends"),
        pytest.param("x' = a*x*(1 - x) + z\nz' = 1\nx(0) = 1\nz(0) = 0\ny = x\nexperiment A:", id="a rest that seems"),
        pytest.param("x' = u*a - (1 + b)*x\nx(0) = 0\ny = x\nequilibrate: u = 1\nu = 0", id="a steady state"),
        pytest.param("x' = a - x\nx(0) = 0\nsteady outputs: y = x", id="a steady output"),
        pytest.param("x' = z - x\nz' = x - z\nx(0) = a\nz(0) = 0\nsteady outputs: y = x", id="a total"),
        pytest.param(
            "x' = -x\nz' = -z - x*z\nr' = a*x/(x + z) - r\nx(0) = 1\nz(0) = 1\nr(0) = 0\nsteady outputs: y = r",
            id="a share of two states that decay",
        ),
        pytest.param(
            "x' = -x\nz' = -z - z^3\nr' = a*x/(x + z) - r\nx(0) = 1\nz(0) = 1\nr(0) = 0\nsteady outputs: y = r",
            id="a share of a state that may decay",
        ),
        pytest.param(
            "x' = z - 2*x\nz' = x - (2 + a)*z\nx(0) = 1\nz(0) = 1\nsteady outputs: y = x/(x + z)",
            id="a steady share of nothing",
        ),
        pytest.param(TWO_POOLS + "at 1: z += 1", id="a dose into a mixed state"),
    ],
)
def test_no_field_holds_where_this_shows_every_unknown(text):
    assert fields_of(text) == []


def test_the_algebra_speaks_of_every_steady_state():
    algebra = tied("rs", a - b * r**2, r - s * r)
    assert algebra.is_zero(s * r**4 - a**2 / b**2)
    assert not algebra.is_zero(r - a / b)
    assert algebra.is_nonzero(algebra.numerator(r + 1))
    assert not algebra.is_nonzero(algebra.numerator(s - 1))
    assert not algebra.is_zero((b * r**2 - a) / (s - 1))
    either = tied("r", r**2 - a**2)
    assert not either.is_zero(r - a)
    assert not either.is_nonzero(either.numerator(r - a))


@pytest.mark.parametrize(
    ("names", "equations"),
    [("r", [(r - a) ** 2]), ("rs", [r - s, 2 * s - 2 * r]), ("rs", [r * (r - a), r * s - r * b]), ("r", [number(0)])],
)
def test_steady_states_that_may_not_be_isolated_are_refused(names, equations):
    with pytest.raises(Open):
        tied(names, *equations)


@pytest.mark.parametrize(
    "fields",
    [
        [VectorField("c", {"a": number(1), "c": b})],
        [VectorField("c", {"a": number(-1), "c": b})] * 2,
        [VectorField("c", {"c": a - a * b / b})],
        [VectorField("c", {"a": -symbol("x"), "c": b * symbol("x")})],
        [VectorField("c", {})],
        [VectorField("x", {"x": number(1)})],
        [VectorField("c", {"a": number(-1), "c": ((a * b / b - a + Fraction(3, 2)) ** 100_000) ** 100_000})],
    ],
)
def test_verify_rejects_what_is_no_family_of_fields(fields):
    study, _, certificate = certified(DECAY)
    assert ratreal.verify(study, certificate)
    forged = [{"pivot": f.pivot, "entries": {n: formula_data(e) for n, e in f.entries.items()}} for f in fields]
    assert "vector field" in ratreal.verify(study, certificate | {"fields": forged}).reason


def test_a_power_of_zero_moves_nothing():
    """The data show b, which this field would seem to move."""
    posed = PosedStudy(study_of("x' = -(b + a*d^s)*x\nx(0) = 1\ny = x\nexperiment A:\n    d = 0"))
    field = VectorField("a", {"a": number(1), "b": -call("exp", s * call("log", 0))})
    assert checked_directions(posed, [field], lambda: None) is None


def test_convergence_is_assumed_even_if_the_lower_bound_does_without():
    """For a > 0 the state grows, and the output tends to b."""
    text = "x' = a*x\nx(0) = 1\nreal: a\nsteady outputs: y = b*x/(1 + x)"
    directions = checked_directions(PosedStudy(study_of(text)), fields_of(text), lambda: None)
    assert directions.assume == ("The run with steady outputs converges to a steady state.",)
    study, report, certificate = certified(text.replace("real", "positive"))
    assert (report.observability.upper_bound, report.observability.assumes) == (0, directions.assume)
    assert "states no assumption" in ratreal.verify(study, certificate | {"assumes": []}).reason


@pytest.mark.parametrize(
    ("experiments", "names"),
    [
        ("experiment A:\n    equilibrate:\n    at 0: z = 1\n    outputs: z", ["x at rest"]),
        (
            "experiment A:\n    equilibrate:\n    at 0: z = 1\n    outputs: z\n"
            "experiment B:\n    u = 1\n    steady outputs: x, w = 2*x",
            ["x at rest before A", "x at rest after B"],
        ),
    ],
)
def test_states_at_rest_have_names_that_explain_themselves(experiments, names):
    text = f"x' = a + u - b*x - c*x^2\nz' = -x*z\nx(0) = 0\nz(0) = 0\nu = 0\npositive: a, b, c\n{experiments}"
    found = answer(text)
    assert len([own for own in found.assumes if "equilibration converges" in own]) == 1
    for fields in (found.vector_fields, ratreal.identify(study_of(text), seed=1).vector_fields):
        assert all(f'"{name}"' in str(fields) for name in names)


def test_the_bound_needs_every_field():
    study, _, certificate = certified(DECAY)
    assert not ratreal.verify(study, certificate | {"fields": certificate["fields"][:1]})


@pytest.mark.parametrize(
    ("text", "combinations"),
    [
        (DECAY, {"a*b + c"}),
        ("x' = -(a + b)*x\nx(0) = c\ny = x\nat 1: x += 1", {"a + b", "c"}),
        ("x' = -(a*b + c)*x\nx(0) = a\ny = x\nat 1: x += 1", {"a", "a*b + c"}),
    ],
)
def test_identify_gives_the_invariants_of_shifts_and_fields(text, combinations):
    found = ratreal.identify(study := study_of(text), seed=1)
    assert set(found.combinations) == combinations
    assert ratreal.verify(study, json.loads(json.dumps(found.certificate())))
