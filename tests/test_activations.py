import json
import pickle

import pytest
import sympy
from flint import arb, ctx
from sympy import Rational, asinh, cos, erf, exp, log, pi, sin, sqrt, tanh

import ratreal
from ratreal import activations
from ratreal.expressions.enclosures import enclose
from ratreal.expressions.sympy_bridge import from_sympy, to_sympy
from ratreal.models.activations import find_activation
from ratreal.symbolic import traits

z, a, b, s, ds, dds = sympy.symbols("z a b s ds dds")
MISH = z * tanh(log(1 + exp(z)))
# A formula, and whether σ(z) + σ(-z) is constant.
FORMULAS = [
    (MISH, False),
    (1 / (1 + exp(-z)), True),
    (tanh(z) + z / 10, True),
    ((exp(z) - exp(-z)) / (exp(z) + exp(-z)), True),
    (tanh(z + 1), False),
    (tanh(z) + z**12 / 10**30, False),
    (z**3, True),
    (exp(-(z**2)), False),
    (asinh(2 * z), True),
    (z + sin(z) ** 2, False),
    (1 / (z**2 + z + 1), False),
    (1 / (2 + cos(z)), False),
    ((1 + erf(z / sqrt(2))) / 2, True),
    (z * (1 + tanh(sqrt(2 / pi) * (z + Rational("0.044715") * z**3))) / 2, False),
]


def network_with(activation):
    arrays = {"A": [[1, 2], [-1, "1/2"]], "B": [1, -1], "C": [1, 1], "inputs": [0, 1], "x0": ["1/3", 0]}
    return ratreal.Network(**arrays, activation=activation)


@pytest.mark.parametrize(("formula", "is_symmetric"), FORMULAS, ids=str)
def test_the_system_found_for_a_formula_integrates_to_it(formula, is_symmetric):
    activation = activations.from_expression(formula)
    rebuilt = activations.from_system(**activations.to_system(activation))
    assert activation.is_symmetric == rebuilt.is_symmetric == is_symmetric
    assert rebuilt.system.closed_forms is None
    point = Rational(-3, 4)
    with ctx.workprec(80):
        integrated, direct = enclose(
            [rebuilt.system.sigma(from_sympy([point])[0]), *from_sympy([formula.subs(z, point)])]
        )
    assert integrated.overlaps(direct)
    assert integrated.rad() < 1e-8


@pytest.mark.parametrize(
    "formula",
    [
        sympy.tan(z),
        sin(z) / z,
        log(1 + z),
        sqrt(z**2 - 2 * z + 1),
        1 / (1 + sin(z)),
        1 / (z**2 - 3 * z + 1),
        1 / (exp(z) - 2),
        log(1 - tanh(z) * 2),
        sympy.atan(1 / (z - 1)),
        1 / (z - sqrt(z**2 + 1) + 1),
        1 / (1 - exp(-(z**2))),
    ],
    ids=str,
)
def test_a_formula_with_a_singularity_is_refused(formula):
    with pytest.raises(ratreal.RatrealError, match="not proved analytic"):
        activations.from_expression(formula)


def test_an_assumption_stays_visible():
    activation = activations.from_expression(1 / (exp(z) - z), assume_analytic=True)
    assert "not proved analytic" in repr(activation)
    assert activation.is_lipschitz is None


@pytest.mark.parametrize(
    ("xi", "U", "V", "initial", "is_proved"),
    [
        ([a], [a, 1 - a**2], None, [0], True),
        ([a], [a, 2 - a**2], None, [1], True),
        ([a], [1, -a], [1 + a, 1], [1], True),
        ([a, b], [a, b, -a], None, [0, 1], True),
        ([a], [a, 1 - a**2], None, [2], False),
        ([a], [a, 1 + a**2], None, [0], False),
        ([a], [1, -a], [1 + a, 1], [-2], False),
        ([a], [a, 1], [1, a], [1], False),
        ([a], [a, 1 - a], [1, 2 - a], [3], False),
        ([a, b], [a, a * b, a * b], None, [1, 1], False),
    ],
)
def test_only_a_solution_on_the_whole_line_is_called_analytic(xi, U, V, initial, is_proved):
    assert ("not proved" not in repr(activations.from_system(xi, U, V, initial=initial))) == is_proved


@pytest.mark.parametrize("formula", [z**3, exp(z), z * sin(z), MISH * z], ids=str)
def test_an_unbounded_slope_is_not_called_lipschitz(formula):
    assert activations.from_expression(formula).is_lipschitz is None
    assert activations.from_expression(tanh(z) + z / 10).is_lipschitz


def test_which_shipped_activations_are_injective():
    systems = {name: each.system for name, each in activations.shipped().items() if each.system}
    verdicts = {name: traits.is_injective(system) for name, system in systems.items()}
    assert verdicts == {name: name not in ("sin", "silu", "gelu") for name in systems}


def test_an_equation_that_is_not_linear_in_its_last_derivative():
    activation = activations.from_equation(ds**2 + s**2 - 1, [s, ds], initial=[sqrt(2) / 2, sqrt(2) / 2])
    assert enclose([activation.system.sigma(1)])[0].overlaps((1 + arb.pi() / 4).sin())


def test_an_equation_in_a_function():
    f = sympy.Function("f")(z)
    activation = activations.from_equation(sympy.Eq(f.diff(z, 2), -f), [f, f.diff(z), f.diff(z, 2)], initial=[0, 1])
    assert activation == activations.from_equation(dds + s, [s, ds, dds], initial=[0, 1, 0])
    assert activation.is_symmetric


def test_the_equation_of_mish_holds():
    equation = activations.to_equation(activations.from_expression(MISH))
    values = {variable: MISH.diff(z, k).subs(z, 1).evalf(60) for k, variable in enumerate(equation.variables)}
    assert equation.polynomial != 0
    assert abs(equation.polynomial.xreplace(values)) < 1e-40
    assert pickle.loads(pickle.dumps(equation)) == equation
    assert json.loads(json.dumps(equation.to_json()))["variables"] == ["s0", "s1", "s2", "s3"]


def test_a_name_cannot_pass_for_a_shipped_activation():
    impostors = [activations.from_expression(formula, name="tanh") for formula in (sin(z), 2 * sin(z))]
    assert len({each.name for each in impostors}) == 2
    assert not any(find_activation(each.name) for each in impostors)
    certificate = ratreal.check(network_with("tanh"), seed=1).certificate()
    assert ratreal.verify(network_with("tanh"), certificate)
    assert not ratreal.verify(network_with(impostors[0]), certificate)


@pytest.mark.parametrize(
    "make",
    [
        lambda: activations.from_expression(MISH),
        lambda: activations.from_system([a], [a, 2 - a**2], initial=[1]),
        lambda: activations.from_equation(dds + s, [s, ds, dds], initial=[0, 1]),
    ],
)
def test_check_and_embed_take_a_users_activation(make):
    network = pickle.loads(pickle.dumps(network_with(make())))
    assert network.activation == make()
    assert ratreal.check(network, seed=1).minimality.verdict == "proved"
    assert len(to_sympy(ratreal.embed(network).map)) == 2 + 4 * network.activation.system.size


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: activations.from_expression("tanh(z)"), "not a SymPy expression"),
        (lambda: activations.from_expression(tanh(a * z)), "has a, z"),
        (lambda: activations.from_expression(sympy.Integer(1)), "has none"),
        (lambda: activations.from_expression(sin(z) ** 2 + cos(z) ** 2), "constant"),
        (lambda: activations.from_expression(sympy.Max(z, 0)), "not supported"),
        (lambda: activations.from_expression(sympy.I * z), "not supported"),
        (lambda: activations.from_expression(sin(z) / z, assume_analytic=True), "zero|denominator"),
        (lambda: activations.from_expression(sin(z), name="my(1)"), "name"),
        (lambda: activations.from_expression(sum(sin(k * z) for k in range(1, 40))), "limit"),
        (lambda: activations.from_system([a], [a], initial=[0]), "needs 2"),
        (lambda: activations.from_system(a, [a, 1], initial=[0]), "list"),
        (lambda: activations.from_system([a, a], [a, 1, 1], initial=[0, 0]), "same name"),
        (lambda: activations.from_system([a], [a, pi * a], initial=[1]), "not a rational"),
        (lambda: activations.from_system([a], [a, b], initial=[1]), "b occurs"),
        (lambda: activations.from_system([a], [a, 1], [1, a], initial=[0]), "denominator"),
        (lambda: activations.from_system([a], [a, 1], [1, a**2 - 2], initial=[sqrt(2)]), "denominator"),
        (lambda: activations.from_system([a], [a, 1], initial=[z]), "not a number"),
        (lambda: activations.from_system([a], [a, 1 - a**2], initial=[1]), "constant"),
        (lambda: activations.from_equation(ds - s, [s, ds], initial=[1, 2]), "satisfy"),
        (lambda: activations.from_equation(ds**2 - s, [s, ds], initial=[1]), "needs 2"),
        (lambda: activations.from_equation(ds**2 - s, [s, ds], initial=[0, 0]), "do not determine"),
        (lambda: activations.from_equation(ds - 1 / s, [s, ds], initial=[1]), "polynomial"),
        (lambda: activations.from_equation(ds - s, [s, ds, dds], initial=[1, 1]), "must be a derivative"),
        (lambda: activations.to_equation("relu"), "kink"),
    ],
)
def test_bad_definitions_are_refused(make, cause):
    with pytest.raises(ratreal.RatrealError, match=cause):
        make()
