"""The checker of vector fields: what it must accept, and above all what it must reject."""

import json

import pytest

import ratreal
from ratreal.expressions.expression import call, symbol
from ratreal.formats.functions import read_function
from ratreal.formats.ode import read_ode
from ratreal.proofs.ode.fields import FieldWitness, VectorField, witness_holds
from ratreal.proofs.ode.formulas import formula_data, read_formula
from ratreal.proofs.ode.problems import Problems
from ratreal.proofs.ode.zero import is_proved_nonzero
from ratreal.proofs.reading import Rejected

NAMES = {name: symbol(name) for name in ["a", "b", "c", "k", "u", "t", "x", "z"]}


def family(fields):
    """Each field's first variable is its pivot."""
    return tuple(
        VectorField(next(iter(own)), {name: read_function(text, NAMES) for name, text in own.items()}) for own in fields
    )


def holds(text, fields, directions=None, question="observability", ties=None):
    problems = Problems(read_ode(text), 1)
    problems.prepare(lambda: None)
    witness = FieldWitness(family(fields), family(fields if directions is None else directions), ties or {})
    return witness_holds(question, problems, witness, lambda: None)


SUM, SHIFT = "x' = -(a + b)*x; y = x", {"a": "1", "b": "-1"}


@pytest.mark.parametrize(
    ("text", "fields", "directions"),
    [
        (SUM, [SHIFT], None),
        (SUM, [{"a": "x", "b": "-x"}], None),  # its bracket is a multiple of it
        ("x' = -x; z' = -z; y = x + z", [{"x": "1", "z": "-1"}], None),
        ("x' = -(a + exp(b))*x; y = x", [{"b": "1", "a": "-exp(b)"}], None),
        ("x' = a; y = x + b*t", [{"b": "1", "a": "-1", "x": "-t"}], [{"b": "1", "a": "-1"}]),
        ("x' = 1; x(0) = a; y = x + b", [{"b": "1", "x": "-1"}, {"a": "1"}], [{"b": "1", "a": "-1"}]),
        ("x' = -1; y = (a + b)*relu(x - c)", [SHIFT, {"c": "1", "x": "1"}], None),
    ],
)
def test_true_witnesses_hold(text, fields, directions):
    assert holds(text, fields, directions)


@pytest.mark.parametrize(
    ("text", "fields", "directions"),
    [
        pytest.param(SUM, [{"a": "1", "b": "1"}], None, id="changes a rate"),
        pytest.param("x' = -a*x; y = x", [{"x": "x"}], None, id="changes the output"),
        pytest.param(SUM, [SHIFT, SHIFT], None, id="given twice"),
        pytest.param(SUM, [SHIFT], [SHIFT, {"b": "1", "a": "-1"}], id="dependent directions"),
        pytest.param(SUM, [SHIFT], [{"a": "1"}], id="a direction outside the span"),
        pytest.param(SUM, [], [SHIFT], id="no field"),
        pytest.param("x' = -a*x; y = x", [{"a": "x - x"}], None, id="zero"),
        pytest.param("x' = -a*x; y = x", [{"a": "(a + 1)^2 - a^2 - 2*a - 1"}], None, id="zero in disguise"),
        pytest.param(SUM, [{"c": "1"}], None, id="a foreign name"),
        pytest.param("inputs: u; y = a*u + b", [{"a": "1", "b": "-u"}], None, id="depends on an input"),
        pytest.param("y = a*t + b", [{"a": "1", "b": "-t"}], [{"a": "1"}], id="changes with time"),
        pytest.param("inputs: u in {0, 1, 2}; x' = a*u + b*u^2; y = x", [SHIFT], None, id="one input value shows it"),
        pytest.param("x' = -a*x; x(0) = 1; y = b*x", [{"b": "b", "x": "-x"}], [{"b": "b"}], id="moves a known start"),
        pytest.param("x' = 1; x(0) = a; y = x + b", [{"b": "1", "x": "-1"}], [{"b": "1"}], id="leaves a behind"),
        pytest.param("x' = 1; x(0) = 0; y = (a + b)*x", [{"a": "x", "b": "-x"}], [SHIFT], id="vanishes at the start"),
        pytest.param(SUM, [{"a": "1/x", "b": "-1/x"}], None, id="has a pole"),
        pytest.param(SUM, [{"a": "log(x)", "b": "-log(x)"}], None, id="calls a function that the model does not"),
        pytest.param("x' = 1; y1 = x; y2 = abs(x - a)/(x - a)", [{"a": "1"}], None, id="moves a jump"),
        pytest.param(
            "x' = 1; y1 = x; y2 = a*x + b*abs(x)", [{"b": "x", "a": "-abs(x)"}], None, id="turns round at a kink"
        ),
        pytest.param(
            "y = a*(abs(c) + c) + b", [{"b": "abs(c) + c", "a": "-1"}], None, id="its pivot is 0 on an open set"
        ),
    ],
)
def test_false_or_unshown_witnesses_do_not(text, fields, directions):
    assert not holds(text, fields, directions)


@pytest.mark.parametrize(
    ("text", "ties", "question", "expected"),
    [
        ("z' = -z^2; z(0) = 1", {"z": {"z": 1, "x": -1}}, "observability", True),
        ("z' = -z^2; z(0) = 1", {}, "observability", False),
        ("z' = -z^2; z(0) = 2", {"z": {"z": 1, "x": -1}}, "observability", False),
        ("z' = -z^3; z(0) = 1", {"z": {"z": 1, "x": -1}}, "observability", False),
        ("z' = -z^2", {"z": {"z": 1, "x": -1}}, "observability", False),
        ("z' = -z^2; z(0) = 1", {"z": {"z": 0, "x": -1}}, "observability", False),
        ("z' = -z^2; z(0) = 1", {"z": {"z": 1, "x": -1}, "x": {"z": 1, "x": -1}}, "observability", False),
        ("z' = -z^2; z(0) = 1", {"z": {"z": 1, "x": -1}}, "observability_at_x0", False),
        ("z' = -z^2 + sqrt(z - x); z(0) = 1", {"z": {"z": 1, "x": -1}}, "observability", False),
    ],
)
def test_ties_hold_only_where_the_start_keeps_them(text, ties, question, expected):
    assert holds(f"x' = -x^2; x(0) = 1; y = a*x + b*z; {text}", [SHIFT], None, question, ties) == expected


def test_a_known_start_may_move_where_it_counts_as_unknown():
    text, fields = "x' = -a*x; x(0) = 1; y = b*x", [{"b": "b", "x": "-x"}]
    assert holds(text, fields, [{"b": "b", "x": "-1"}], "observability_at_x0")
    assert not holds("y = a*exp(t); z' = 0; z(0) = 1", [{"a": "a", "t": "-1"}], [{"a": "a"}], "observability_at_x0")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a - b", True),
        ("-exp(a*log(b))*sqrt(a)", True),
        ("sqrt(a) + 2*a", True),
        ("sqrt(a)^2 - a", False),
        ("sin(a)^2 + cos(a)^2 - 1", False),
        ("relu(a)", False),
        ("b*(exp(log(a)) - a)", False),
    ],
)
def test_what_is_nowhere_zero(text, expected):
    assert is_proved_nonzero(read_function(text, NAMES)) == expected


@pytest.mark.parametrize(
    ("text", "hidden"),
    [
        ("x' = 1; y1 = x; y2 = (a + b)*relu(x - c)", "a b"),
        ("x' = 1; y1 = x; y2 = relu(x - a - b)", "a b"),
        ("x' = 1; y1 = x; y2 = c*relu(x - a) + b", ""),
        ("x' = -(a + b)*x; z' = c*z; z(0) = 0; y = x + z", "a b c"),
        ("x' = -0.123456789012345*a*x - 7.00000000000001*b*x; y = x", "a b"),
        ("x' = -k*x*z; z' = -k*x*z; x(0) = 1; z(0) = 1; y = a*x + b*z", "a b"),
        ("y = a*sin(t) + b*sin(t + c)", "a b c"),
    ],
)
def test_check_proves_just_what_is_hidden(text, hidden):
    report = ratreal.check(model := read_ode(text), seed=3)
    assert report.observability.proved_unobservable == tuple(hidden.split())
    assert ratreal.verify(model, json.loads(json.dumps(report.certificate())))


def test_the_rank_at_x0_is_refuted_too():
    report = ratreal.check(model := read_ode("x' = -x; z' = -z; x(0) = 1; y = x + z + a*x^0 - a"), seed=1)
    assert (report.observability_at_x0.verdict, report.observability_at_x0.upper_bound) == ("refuted", 1)
    assert ratreal.verify(model, report.certificate())


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: data.pop("vector_fields"),
        lambda data: data["vector_fields"].update(accessibility=data["vector_fields"]["observability"]),
        lambda data: data["vector_fields"]["observability"].update(fields=[]),
        lambda data: data["vector_fields"]["observability"]["fields"][0].update(pivot=["a"]),
        lambda data: data["vector_fields"]["observability"]["fields"][0]["entries"].update(a=[["number", "2"]]),
        lambda data: data["claims"]["observability"]["unobservable"].append("x"),
    ],
)
def test_verify_rejects_a_damaged_witness(damage):
    certificate = ratreal.check(model := read_ode(SUM), seed=1).certificate()
    assert ratreal.verify(model, certificate)
    damage(certificate)
    assert not ratreal.verify(model, certificate)


def test_a_formula_reads_back():
    formula = call("exp", symbol("a") ** 2 / 3) - symbol("x[1]")
    assert read_formula(json.loads(json.dumps(formula_data(formula)))) is formula


@pytest.mark.parametrize(
    "data",
    [
        [],
        "a",
        [["+", 0, 0]],
        [["symbol", '"atom 0']],
        [["number", "1"], ["number", "0"], ["/", 0, 1]],
        [["symbol", "a"], ["^", 0, 10**9]],
        [["symbol", "a"], ["exp", -1]],
        [["symbol", "a"], ["xi", 0]],
        [["eval"]],
    ],
)
def test_a_malformed_formula_is_rejected(data):
    with pytest.raises(Rejected):
        read_formula(data)
