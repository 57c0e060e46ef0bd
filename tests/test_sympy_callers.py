"""SymPy symbols, dictionaries, sets and assumptions work or are refused."""

import pickle
from fractions import Fraction
from itertools import permutations

import numpy as np
import pytest
import sympy

import ratreal
from ratreal import activations, maps
from ratreal.interop import flint_ring, from_flint
from ratreal.symbolic import RationalFunction, RationalSystem, lie_bracket, lie_derivative

x, y, a, b, u = sympy.symbols("x y a b u")
positive, plain = sympy.Symbol("p", positive=True), sympy.Symbol("p")
function = RationalFunction.from_sympy
NETWORK = ratreal.Network(A=[[2]], B=[1], C=[1], inputs=[0, 1], x0=[0])


def test_a_symbol_stands_wherever_a_name_does():
    f = function(x**2 / y)
    assert f.derivative(x) == f.derivative("x") == 2 * x / y
    assert f.derivative(a) == 0
    assert f.at({x: 3, "y": sympy.Float(0.5)}) == 18
    assert f.over([y, a, x]).variables == ("y", "a", "x")
    assert RationalFunction.generators(sympy.Matrix([x, y]))[1] == y
    assert function(x * y, (x * y).free_symbols).variables == ("x", "y")
    assert (y * f - x) ** np.int64(2) == (x**2 - x) ** 2


@pytest.mark.parametrize("size", [2, 3, 4])
def test_the_order_of_the_variables_changes_no_function(size):
    expression = x**2 / (2 * x + 3 * y)
    for start in ([x, y], [y, a, x]):
        given = function(expression, start)
        for order in filter({x, y}.issubset, permutations([x, y, a, b], size)):
            moved = given.over(order)
            assert (moved.to_sympy() - expression).cancel() == 0
            assert (moved, hash(moved)) == (given, hash(given))
    assert function(x, [x, y]) != function(y, [y, x])


@pytest.mark.parametrize("states", list(permutations([x, y, b])), ids=str)
def test_lie_derivatives_and_brackets_agree_with_sympy_in_any_order_of_the_states(states):
    h, f, g = x**2 * b / y + a, {x: a * y, y: -x * b, b: x + 1}, {x: b**2, y: x, b: y * a}

    def along(field, expression):
        return sum(rate * expression.diff(state) for state, rate in field.items())

    assert (lie_derivative(h, f, states).to_sympy() - along(f, h)).cancel() == 0
    brackets = [entry.to_sympy().expand() for entry in lie_bracket(f, g, states)]
    assert brackets == [(along(f, g[state]) - along(g, f[state])).expand() for state in states]


def test_equality_knows_sympy_and_floats():
    assert function(x / 2).derivative(x) == 0.5 == Fraction(1, 2)
    assert function(x) != y
    assert function(x) != sympy.sin(x)
    assert function(positive) != function(plain)


def test_a_dictionary_labels_functions():
    result = ratreal.algebra({a: x + y, b: 2 * x + 2 * y}, seed=1)
    assert (result.transcendence_degree, result.generator(b).circuit) == (1, ("a",))
    assert str(result.relation(b).polynomial) == "g - 2*b1"


def test_a_field_may_be_a_dictionary_in_any_order():
    assert lie_derivative(x, {y: -x, x: y}, [x, y]) == y
    assert lie_derivative(x, sympy.Dict({y: -x, x: y}), ["x", "y"]) == y
    assert lie_derivative(x, (rate for rate in (y, -x)), sympy.Matrix([x, y])) == y
    assert lie_bracket({"y": 0, "x": 1}, {y: x**2, x: 0}, [x, y]) == (0, 2 * x)
    listed = RationalSystem.from_sympy([x, y], [y, -x], [x], initial=[1, 2])
    assert RationalSystem.from_sympy([x, y], {y: -x, x: y}, [x], initial={y: 2, x: 1}) == listed
    switched = RationalSystem.from_sympy([x, y], {0: [y, -x], 1: [1, 2]}, [x])
    assert RationalSystem.from_sympy([x, y], {0: {y: -x, x: y}, 1: {y: 2, x: 1}}, [x]) == switched


@pytest.mark.parametrize("p", [positive, sympy.Dummy("p"), sympy.Symbol("p", integer=True), sympy.Symbol("duration1")])
def test_results_come_back_in_the_callers_symbols(p):
    f = function(p**2 * x)
    assert pickle.loads(pickle.dumps(f)).to_sympy() == p**2 * x
    assert (1 / f + f).derivative(x).to_sympy().free_symbols == {p, x}
    named = RationalFunction.generators(list(f.variables))[f.variables.index("x")]
    assert [(named * f).to_sympy(), (named + f).to_sympy()] == [p**2 * x**2, x + p**2 * x]
    assert lie_derivative(x, [p], [x]).to_sympy() == lie_bracket([1], [p * x], [x])[0].to_sympy() == p
    assert ratreal.algebra([p * x, p], seed=1).basis[0].function.to_sympy() == p * x
    assert from_flint(flint_ring(1).gens()[0], variables=[p]).to_sympy() == p

    system = pickle.loads(pickle.dumps(RationalSystem.from_sympy([x, p], [p * x + u, 0], [x], inputs=[u])))
    assert system.to_sympy()["states"] == [x, p]
    assert system.to_sympy()["field"][0] == system.fields[0][0].to_sympy() == p * x + u
    assert ratreal.algebra(system, seed=1).generator("L0^2 y1").function.to_sympy() == p**2 * x
    assert maps.from_model(system).coefficient([0]) == [p * x]
    closed = maps.from_closed_form(lambda pieces: p * sum(value * time for value, time in pieces), inputs=[0, 2])
    assert closed.coefficient([2]) == [2 * p]


def test_an_ode_model_keeps_the_callers_symbols():
    model = ratreal.OdeModel.from_sympy({x: -positive * x}, [x], initial={x: 1})
    assert maps.from_model(model).coefficient([()]) == [-positive]
    assert ratreal.algebra(model, seed=1).generator("L1 y1").function.to_sympy() == -positive * x


def test_input_values_may_be_a_set():
    assert ratreal.Network(A=[[1]], B=[1], C=[1], inputs={1, 0}).inputs.floats().tolist() == [[0], [1]]


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: function(x).derivative("X"), "not among the variables"),
        (lambda: function(x).derivative(0), "not a variable"),
        (lambda: function(positive).derivative(plain), "two different symbols"),
        (lambda: function(positive).at({plain: 1}), "two different symbols"),
        (lambda: function(positive) + function(plain), "two different symbols"),
        (lambda: function(positive, [plain]), "two different symbols"),
        (lambda: function(sympy.Dummy("p") - sympy.Dummy("p")), "two different symbols"),
        (lambda: function(sympy.Symbol("A", commutative=False)), "commute"),
        (lambda: function(x, [x, x]), "same name"),
        (lambda: function(x).at([1]), "not a dictionary"),
        (lambda: RationalFunction.generators("x1"), "not a list"),
        (lambda: RationalFunction.generators({x, y}), "a set"),
        (lambda: from_flint(flint_ring(2).gens()[0], variables={x, y}), "a set"),
        (lambda: ratreal.algebra({x: y, y: -x}), "labels a function and is a variable"),
        (lambda: ratreal.algebra([function(positive), plain]), "two different symbols"),
        (lambda: ratreal.algebra([x], seed=True), "seed"),
        (lambda: ratreal.algebra([x], time_limit=True), "time limit"),
        (lambda: lie_derivative(positive, [1], [plain]), "two different symbols"),
        (lambda: lie_derivative(x, {x: y}, [x, y]), "y has no entry"),
        (lambda: lie_derivative(x, {x: y, a: 1}, [x]), "a is not a state"),
        (lambda: lie_derivative(x, {y, -x}, [x, y]), "a set"),
        (lambda: lie_derivative(x, [y, -x], {x, y}), "a set"),
        (lambda: lie_derivative(x, [y, -x], "xy"), "not a list"),
        (lambda: lie_derivative(x, sympy.eye(2), [x, y, a, b]), "one expression"),
        (lambda: RationalSystem.from_sympy([plain], [positive], [1]), "two different symbols"),
        (lambda: RationalSystem.from_sympy([x], [u], [x], inputs=[u], input_values="01"), "not a list"),
        (lambda: RationalSystem.from_sympy([x, y], [y, x], [x], initial={1, 0}), "a set"),
        (lambda: maps.from_model(NETWORK).coefficient({1, 0}), "a set"),
        (lambda: maps.from_model(NETWORK).coefficient({1: 0.5}), "not a word"),
        (lambda: maps.from_closed_form(lambda pieces: 0, inputs="01"), "inputs"),
        (lambda: activations.from_system([x], {x, 1 - x**2}, initial=[0]), "a set"),
        (lambda: activations.from_system([plain], [positive, 1], initial=[0]), "two different symbols"),
        (lambda: activations.from_expression(abs(positive)), "assumptions"),
        (lambda: activations.from_expression(1 / (x - 1), assume_analytic="no"), "True or False"),
        (lambda: ratreal.Network(A=np.eye(2), C=[1, 1], x0={3, 1}), "a set"),
        (lambda: ratreal.check(NETWORK, observe={0: False}), "list"),
        (lambda: ratreal.check(NETWORK, only={"minimality": False}), "question"),
        (lambda: ratreal.Network(A=[[1]], C=[1], x0=False), "not a number"),
    ],
)
def test_what_could_be_misread_is_refused(call, cause):
    with pytest.raises(ratreal.RatrealError, match=cause):
        call()
