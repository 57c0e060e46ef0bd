"""ODE models: the jets against symbolic Lie derivatives and brackets, and the text format against itself."""

import random
from contextlib import suppress
from fractions import Fraction

from flint import fmpq, fmpq_mat
from hypothesis import assume, given, reject, settings
from hypothesis import strategies as st

import ratreal
from ratreal import OdeModel, RatrealError
from ratreal.expressions.expression import ARITHMETIC, FUNCTIONS, PI, call, derivative, number, substitute, symbol
from ratreal.formats.ode import read_ode
from ratreal.formats.writers.ode_writer import write_ode
from ratreal.models.ode import Mode

NUMBERS = st.builds(Fraction, st.integers(-3, 3), st.integers(1, 2))
NAMES = st.sampled_from(["x", "y", "w1", "in", "when", "t", "pi", "exp", "μ₁", "x²", "x[0]", "a b", "a.T", "#;", "é"])
MANY = settings(max_examples=5 * settings().max_examples)


@st.composite
def expressions(draw, names, *, functions=(), size=3):
    """Each step may use any earlier one, so subterms are shared."""
    made = [*map(symbol, names), number(draw(NUMBERS)), *([PI] if functions else [])]
    last = draw(st.sampled_from(made))
    for _ in range(draw(st.integers(0, size))):
        operation, other = draw(st.sampled_from(["*", "+", "-", "/", "^", *functions])), draw(st.sampled_from(made))
        if operation in ARITHMETIC:
            with suppress(RatrealError):
                last = ARITHMETIC[operation](*draw(st.permutations([last, other])))
        elif operation == "^" or last.rational is None:
            last = last**2 if operation == "^" else call(operation, last)
        made.append(last)
    return last


@st.composite
def rational_models(draw):
    states, parameters = ("x1", "x2", "x3")[: draw(st.integers(1, 3))], ("a", "b")
    parameters = parameters[: draw(st.integers(0, min(2, 4 - len(states))))]
    terms, count = expressions(states + parameters), draw(st.integers(1, 2))
    outputs = tuple(draw(terms) for _ in range(draw(st.integers(1, 2))))
    return OdeModel(
        states=states,
        parameters=parameters,
        inputs=("u",),
        finite_inputs=("u",),
        outputs=("y1", "y2")[: len(outputs)],
        modes=tuple(Mode((Fraction(k),), tuple(draw(terms) for _ in states), outputs) for k in range(count)),
        initial=tuple(draw(st.none() | st.builds(number, st.integers(0, 2))) for _ in states),
    )


def rank_at(rows, point, width):
    values = [entry.rational for entry in substitute([entry for row in rows for entry in row], point)]
    return fmpq_mat(len(rows), width, [fmpq(*value.as_integer_ratio()) for value in values]).rank()


def symbolic_ranks(model):
    """From every Lie derivative and bracket up to the depth that a generic point can need, in exact rationals."""
    variables, rng = model.states + model.parameters, random.Random(0)
    point = {name: Fraction(rng.randrange(1, 10**6), 997) for name in variables}
    point |= {name: value for name, value in zip(model.states, model.initial, strict=True) if value}
    unknowns = [name for name in variables if isinstance(point[name], Fraction)]
    fields = [dict(zip(model.states, mode.rates, strict=True)) for mode in model.modes]
    functions = level = list(model.modes[0].outputs)
    for _ in variables[1:]:
        level = [lie for field in fields for lie in derivative(level, field)]
        functions = functions + level
    brackets = level = fields
    for _ in model.states[1:]:
        level = [bracket(f, g) for f in fields for g in level]
        brackets = brackets + level
    rank_at([[*mode.rates, *mode.outputs] for mode in model.modes], point, len(model.states + model.outputs))

    def observed(names):
        return rank_at([derivative(functions, {name: 1}) for name in names], point, len(functions))

    hidden = {name for name in unknowns if observed([n for n in unknowns if n != name]) == observed(unknowns)}
    steered = rank_at([list(field.values()) for field in brackets], point, len(model.states))
    return observed(unknowns), hidden, observed(variables), steered


def bracket(f, g):
    pairs = zip(derivative(list(g.values()), f), derivative(list(f.values()), g), strict=True)
    return dict(zip(f, (left - right for left, right in pairs), strict=True))


@MANY
@given(rational_models(), st.integers(0, 2**32))
def test_jets_agree_with_the_symbolic_closure(model, seed):
    try:
        rank, hidden, whole_rank, steered = symbolic_ranks(model)
        report = ratreal.check(model, seed=seed)
    except RatrealError:
        reject()
    assume("not analytic" not in report.observability.reason + report.accessibility.reason)
    assert ratreal.verify(model, report.certificate())
    found = report.observability
    if not any(model.initial):
        assert (found.rank, set(found.unobservable), report.accessibility.rank) == (rank, hidden, steered)
        assert "undecided" not in (found.verdict, report.accessibility.verdict)
        return
    # At a special point the closure above may be cut short, and so is only a lower bound.
    for least, result in ((rank, found), (whole_rank, report.observability_at_x0), (steered, report.accessibility)):
        assert least <= result.rank <= min(result.upper_bound, result.likely_rank or result.upper_bound)
    assert set(found.unobservable) <= hidden


@given(st.data())
def test_certificates_of_models_with_functions_verify(data):
    terms = expressions(("x", "z", "a", "u"), functions=FUNCTIONS, size=4)
    mode = Mode((), (data.draw(terms), data.draw(terms)), (data.draw(terms),))
    initial = tuple(data.draw(st.none() | expressions(("a",), functions=("exp",), size=1)) for _ in "xz")
    model = OdeModel(
        states=("x", "z"), parameters=("a",), inputs=("u",), outputs=("y",), modes=(mode,), initial=initial
    )
    try:
        report = ratreal.check(model, seed=0)
    except RatrealError:
        reject()
    assert ratreal.verify(model, report.certificate())


@st.composite
def any_models(draw):
    names = draw(st.lists(NAMES, min_size=6, max_size=6, unique=True))
    states, parameters = tuple(names[: draw(st.integers(0, 2))]), tuple(names[2 : 2 + draw(st.integers(0, 1))])
    free, finite = (tuple(names[k : k + draw(st.integers(0, 1))]) for k in (3, 4))
    terms = expressions(states + parameters + free, functions=FUNCTIONS[: draw(st.integers(0, 8))], size=8)
    values = draw(st.lists(st.tuples(NUMBERS), min_size=1, max_size=3, unique=True)) if finite else [()]
    return OdeModel(
        states=states,
        parameters=parameters,
        inputs=free + finite,
        finite_inputs=finite,
        outputs=(names[5],),
        modes=tuple(Mode(row, tuple(draw(terms) for _ in states), (draw(terms),)) for row in values),
        initial=tuple(draw(st.none() | expressions(parameters, functions=("tanh",))) for _ in states),
    )


@MANY
@given(any_models())
def test_printing_and_parsing_round_trip(model):
    assert read_ode(write_ode(model)) == model


TOKENS = st.sampled_from(
    [
        *"xyau01'=+-*/^()[]{},;:@\"#\\\n .",
        *["inputs:", "outputs:", "weights:", " in ", " when ", " and ", "x(0)", "x' = ", "y = ", "1e999", "**", ".T"],
        *["log(", "relu(", "leaky_relu(", "pi()", "²", "\x00", "\u0301", "0.5", '""', "{0, 1}"],
    ]
)


@settings(max_examples=20 * settings().max_examples)
@given(st.lists(st.tuples(st.integers(0, 120), st.integers(0, 3), TOKENS | st.text(max_size=3)), max_size=4))
def test_the_parser_raises_only_its_own_error(edits):
    text = "inputs: u in {0, 1}, v\nh = a*x^2\nx' = exp(h)/2 when u = 0\nx' = v when u = 1\ny = x - u\nx(0) = 1/2\n"
    for place, removed, inserted in edits:
        text = text[:place] + inserted + text[place + removed :]
    with suppress(RatrealError):
        assert read_ode(text).outputs


@MANY
@given(st.lists(TOKENS, max_size=25).map("".join) | st.text())
def test_any_text_is_a_model_or_an_error(text):
    with suppress(RatrealError):
        assert read_ode(f"y = {text}").outputs
