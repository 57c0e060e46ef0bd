"""Assumptions A1 and A2 describe the same functions. SymPy's derivatives of the closed forms are the reference."""

import pytest
import sympy
from flint import arb, ctx
from hypothesis import assume, given
from hypothesis import strategies as st

import ratreal
from ratreal import activations
from ratreal.expressions.differential import Z
from ratreal.expressions.enclosures import enclose
from ratreal.expressions.expression import derivative
from ratreal.expressions.sympy_bridge import from_sympy, to_sympy

z, xi = sympy.symbols("z xi")
ANALYTIC = [name for name, each in activations.shipped().items() if each.system is not None]
POINTS = st.integers(-12, 12).map(lambda quarters: sympy.Rational(quarters, 4))
SMALL = st.integers(-2, 2)
FORMULAS = st.recursive(
    st.builds(lambda slope, shift: slope * z + shift, st.sampled_from([1, -1, 2]), SMALL),
    lambda inner: st.one_of(
        st.builds(lambda f, e: f(e), st.sampled_from([sympy.tanh, sympy.sin, sympy.atan, sympy.erf]), inner),
        inner.map(lambda e: sympy.log(1 + sympy.exp(e)) / sympy.sqrt(1 + e**2)),
        st.builds(sympy.Add, inner, inner),
        st.builds(sympy.Mul, inner, inner),
    ),
    max_leaves=3,
).filter(lambda formula: formula.has(z) and sympy.count_ops(formula) < 40)


def is_zero_at(expression, point):
    with ctx.workprec(128):
        (value,) = enclose(from_sympy([expression]), {"z": enclose(from_sympy([point]))[0]})
    return value.contains(0) and value.rad() < 1e-15


def satisfies_a1(activation, formula, point):
    system = activations.to_system(activation)
    forms = to_sympy(activation.system.closed_forms)
    sides = [formula, *(form.diff(z) for form in forms)]
    at_forms = dict(zip(system["xi"], forms, strict=True))
    return all(
        is_zero_at(side * V.xreplace(at_forms) - U.xreplace(at_forms), point)
        for side, U, V in zip(sides, system["U"], system["V"], strict=True)
    )


def has_the_same_series(one, other):
    functions = [one.system.sigma(Z), other.system.sigma(Z)]
    for _ in range(6):
        if not arb.overlaps(*enclose(functions, {"z": arb(0)})):
            return False
        functions = derivative(functions, {"z": 1})
    return True


@pytest.mark.parametrize("name", ANALYTIC)
def test_a_shipped_activation_goes_from_a1_to_a2_and_back(name):
    activation, equation = activations.shipped()[name], activations.to_equation(name)
    (sigma,) = to_sympy([activation.system.sigma(Z)])
    residual = equation.polynomial.xreplace({s: sigma.diff(z, k) for k, s in enumerate(equation.variables)})
    assert equation.polynomial != 0
    for point in map(sympy.Rational, ("-7/3", "0", "1/5")):
        assert satisfies_a1(activation, sigma, point)
        assert is_zero_at(residual, point)
    again = activations.from_equation(equation.polynomial, equation.variables, initial=equation.initial)
    assert has_the_same_series(activation, again)


@given(FORMULAS, POINTS)
def test_a_formula_satisfies_the_system_found_for_it(formula, point):
    activation = activations.from_expression(formula)
    assert satisfies_a1(activation, formula, point)
    if activation.is_symmetric:
        assert is_zero_at(formula + formula.subs(z, -z) - 2 * formula.subs(z, 0), point)


@given(st.lists(SMALL, min_size=6, max_size=6), SMALL)
def test_a_random_system_goes_to_a2_and_back(coefficients, start):
    a, b, c, d, e, f = coefficients
    U, V = [a + xi + b * xi**2, c + d * xi + e * xi**2], [1, 1 + abs(f) * xi**2]
    assume(U[1].subs(xi, start) != 0)
    activation = activations.from_system([xi], U, V, initial=[start])
    equation = activations.to_equation(activation)
    if equation.is_regular:
        again = activations.from_equation(equation.polynomial, equation.variables, initial=equation.initial)
        assert has_the_same_series(activation, again)
    else:
        with pytest.raises(ratreal.RatrealError, match="do not determine"):
            activations.from_equation(equation.polynomial, equation.variables, initial=equation.initial)


def test_the_comparison_tells_activations_apart():
    tanh, arctan = (activations.shipped()[name] for name in ("tanh", "arctan"))
    assert not has_the_same_series(tanh, arctan)
    assert not satisfies_a1(tanh, sympy.atan(z), sympy.Rational(1, 2))
