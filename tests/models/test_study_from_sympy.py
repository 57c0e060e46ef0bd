"""Python states the same studies as text does."""

import math

import pytest
import sympy
from sympy import Eq, Heaviside, Max, Piecewise, Rational, Symbol, oo, symbols

import ratreal
from ratreal import RatrealError, Study
from ratreal.formats.ode import read_ode

x, z, k, d, s, F, tau, t, u = symbols("x z k d s F tau t u")


def test_every_argument_has_its_statement():
    text = """
    inputs: u in {0, 1}
    x' = u + d*k
    z' = if(t < 1, x, z)
    x(0) = 1
    d = 2
    outputs: y1 = s*x
    end: 9
    event reset when x > 3:
        x = 0
        priority: 1
        options: lapses
    experiment A:
        d = 1
        z(0) = F
        at 1, 2: x = F + x
        at tau: d = 0
    experiment B:
        start: 1
        equilibrate: d = 0
        steady outputs: z
    per experiment: s
    noise parameters: sigma
    positive: F
    real: k
    bounds: s > 1
    nominal: k = 1/3
    measurements: experiment, output, time, value
        B, z, inf, 1.5
    """
    study = Study.from_sympy(
        {x: d * k + u, z: Piecewise((x, t < 1), (z, True))},
        [s * x],
        inputs=[u],
        input_values=[0, 1],
        initial={x: 1},
        definitions={d: 2},
        end=9,
        events=[{"name": "reset", "when": x > 3, "set": {x: 0}, "priority": 1, "options": ["lapses"]}],
        experiments={
            "A": {"set": {"d": 1}, "initial": {z: F}, "at": {(1, 2): {x: x + F}, tau: {d: 0}}},
            "B": {"start": 1, "equilibrate": {d: 0}, "steady_outputs": {z: z}},
        },
        per_experiment=[s],
        noise_parameters=["sigma"],
        positive=[F],
        real=[k],
        bounds={s: (1, oo)},
        nominal={k: Rational(1, 3)},
        measurements=[("B", z, math.inf, 1.5)],
        columns=["value"],
    )
    assert study == read_ode(text)


@pytest.mark.parametrize(
    "formula",
    [
        Piecewise((1, (t > 1) & (t <= 2)), (2, Eq(t, 0) | ~(t < 3)), (3, True)),
        Heaviside(t - 1) + Heaviside(t - 2, 1) + Heaviside(t - 3, 0),
        Max(t, 2) + sympy.Min(t, 1) + abs(t - 2) + sympy.sign(t - 1),
        sympy.floor(t / 2) + sympy.ceiling(t / 2) + sympy.cosh(t) + 2**t,
    ],
)
def test_conditions_have_sympys_values(formula):
    times = [0, Rational(1, 2), 1, Rational(3, 2), 2, 3, 4]
    run = ratreal.simulate(Study.from_sympy({x: 0}, [formula], initial={x: 0}), times=list(map(float, times)))
    assert run.outputs[:, 0].tolist() == pytest.approx([float(formula.subs(t, time)) for time in times])


def test_assumptions_give_the_domain_of_unknowns_only():
    gain, dose, rate = symbols("gain dose rate", positive=True)
    arms = {"A": {"set": {dose: 0}}, "B": {"set": {dose: 1}}}
    shift = Symbol("shift", real=True)
    study = Study.from_sympy({x: dose - rate * x}, [gain * x + shift], experiments=arms, per_experiment=[gain])
    assert (study.model.positive, study.model.real) == (("gain_A", "gain_B", "rate"), ("shift",))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"experiments": [{}]}, "Give a dictionary"),
        ({"experiments": {"A": {k: 1}}}, "Its keys are among"),
        ({"experiments": {"A": {"set": {d: 1}}}}, r"experiment A: set\[d\]: d is set but never used"),
        ({"experiments": {"A": {"set": {Symbol("k", real=True): 1}}}}, "two different symbols"),
        ({"experiments": {"A": {"set": {k: 1, "k": 2}}}}, "given twice"),
        ({"experiments": {"A": {"set": {k: "2*d"}}}}, r"set\[k\]"),
        ({"experiments": {"A": {"set": {x: 1}}}}, "is a state"),
        ({"outputs": [Piecewise((x, t < 1))]}, "no piece"),
        ({"outputs": [sympy.Function("Max")(x, k)]}, "not supported"),
        ({"outputs": [Symbol("n", integer=True)]}, "integer"),
        ({"outputs": [Symbol("pi") * x]}, "could be the number"),
        ({"outputs": [Symbol("e") ** x]}, "Euler"),
        ({"outputs": None}, "no output"),
        ({"events": [{"when": x == 1, "set": {x: 0}}]}, "sympy.Eq"),
        ({"events": [{"set": {x: 0}}]}, "needs the key when"),
        ({"outputs": [(p := Symbol("p", positive=True)) * x], "at": {1: {p: -1}}}, "assumed positive"),
        ({"bounds": {k: (oo, 1)}}, "no bounds"),
        ({"bounds": {k: (0, d)}}, "not a rational number"),
        ({"parameters": [d]}, "k is not a state, an input or a listed parameter"),
        ({"measurements": [("default", "y2", 1)]}, "not among the outputs"),
    ],
)
def test_faults_are_named(arguments, message):
    with pytest.raises(RatrealError, match=message):
        Study.from_sympy({x: -k * x}, **({"outputs": [x]} | arguments))
