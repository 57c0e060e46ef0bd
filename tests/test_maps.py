import json
import math
import pickle

import pytest
import sympy
from sympy import exp, sin

import ratreal
from ratreal import maps
from ratreal.symbolic import RationalSystem
from tests.support import DATA, dense_network, known_networks

SMALL = [(name, path, expected) for name, path, expected in known_networks() if path.parent.name == "small"]
a, b, u = sympy.symbols("a b u")


def rotation(pieces):
    """a' = u b + 1, b' = -u a from 0, for u of 0 or 1, with the output a + u."""
    first = second = 0
    for value, time in pieces:
        if value == 0:
            first += time
        else:
            cosine, sine = sympy.cos(time), sin(time)
            first, second = first * cosine + (second + 1) * sine, (second + 1) * cosine - first * sine - 1
    return first + pieces[-1][0]


ROTATION = RationalSystem.from_sympy(
    [a, b], [u * b + 1, -u * a], [a + u], inputs=[u], input_values=[0, 1], initial=[0, 0]
)


@pytest.mark.parametrize(("name", "path", "expected"), SMALL, ids=[name for name, _, _ in SMALL])
def test_coefficients_and_jets_give_the_known_lie_rank(name, path, expected):
    p = maps.from_model(ratreal.load(path))
    order = 6 if name.startswith("linear") else 4
    assert p.lie_rank(seed=0).rank == p.lie_rank(order=order, seed=0).rank == expected["lie_rank"]


def test_a_closed_form_and_its_system_have_one_map():
    p, q = maps.from_closed_form(rotation, inputs=[0, 1]), maps.from_model(ROTATION)
    assert p.coefficients(3) == q.coefficients(3)
    assert p.derivative(1).derivative(0).coefficients(2) == q.derivative(1).derivative(0).coefficients(2)
    assert p.coefficient([], final=1) == q.coefficient([], final=1) == [1]
    assert (p.lie_rank(order=4).rank, p.lie_rank(order=1).upper_bound, q.lie_rank().upper_bound) == (2, None, 2)


def test_a_derivative_appends_its_value_to_the_word():
    p = maps.from_model(ratreal.load(DATA / "small" / "generic_tanh_k2.json"))
    first, second = (word[0] for word in p.coefficients(1) if word)
    assert p.derivative(first).derivative(second).coefficient([second]) == p.coefficient([second, second, first])
    assert p.coefficient([first, second]) != p.coefficient([second, first])


def test_an_embedding_has_the_networks_lie_rank():
    system = ratreal.embed(ratreal.load(DATA / "small" / "generic_tanh_k2.json")).system
    result = maps.from_model(system).lie_rank(order=4)
    assert (result.rank, result.upper_bound) == (3, 9)


def test_a_systems_transcendence_degree_is_not_its_maps():
    at_rest = RationalSystem.from_sympy([a, b], [b * u, a], [a], inputs=[u], initial=[0, 0])
    anywhere = RationalSystem.from_sympy([a, b], [b * u, a], [a], inputs=[u])
    assert maps.from_model(at_rest).lie_rank().rank == 0
    assert maps.from_model(anywhere).lie_rank().rank == 2
    assert maps.from_model(anywhere).coefficient([5, "1/2"]) == [a / 2]


def test_the_rank_grows_with_the_order():
    def moments(pieces):
        """(1 + t) times the integral of (e^t + 3 t^2) u."""
        total, now = 0, 0
        for value, time in pieces:
            total, now = total + value * (exp(now + time) - exp(now) + (now + time) ** 3 - now**3), now + time
        return total * (1 + now)

    p = maps.from_closed_form(moments, inputs=[0, 1])
    assert [p.lie_rank(order=order).rank for order in (1, 3)] == [1, 2]


def test_an_ode_model_keeps_its_parameters(tmp_path):
    (tmp_path / "decay.ode").write_text("inputs: u\nx' = -k*x + u\ny = x\nx(0) = 1\n")
    p = maps.from_model(ratreal.load(tmp_path / "decay.ode"))
    k = sympy.Symbol("k")
    assert sympy.expand(p.coefficient([3, 0])[0]) == k**2 - 3 * k
    assert (p.lie_rank().rank, p.lie_rank().upper_bound) == (1, 1)


def test_a_large_network_has_a_lie_rank_and_refuses_coefficients():
    p = maps.from_model(dense_network(120))
    assert p.lie_rank(seed=0).rank == 120
    with pytest.raises(ratreal.RatrealError, match="weights"):
        p.coefficient([0])


def test_results_print_pickle_and_turn_into_json():
    p = pickle.loads(pickle.dumps(maps.from_model(ROTATION).derivative(1)))
    result = p.lie_rank(seed=3)
    assert "D_1" in repr(p)
    assert pickle.loads(pickle.dumps(result)) == result
    assert json.loads(json.dumps(result.to_json()))["rank"] == 2
    assert max(map(len, repr(result).splitlines())) <= 80


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: maps.from_model("flipflop"), "not str"),
        (lambda: maps.from_model(dense_network(2, activation="relu")), "kink"),
        (lambda: maps.from_model(ROTATION).coefficient([2]), "not a value"),
        (lambda: maps.from_model(ROTATION).derivative([0, 1]), "needs 1"),
        (lambda: maps.from_model(ROTATION).coefficient(1), "not a word"),
        (lambda: maps.from_model(ROTATION).coefficients(30), "limit"),
        (lambda: maps.from_model(ROTATION).lie_rank(order=0), "order"),
        (lambda: maps.from_model(dense_network(2, inputs=None)).coefficients(1), "free"),
        (lambda: maps.from_model(dense_network(2)).coefficient([0, 1] * 30), "limit"),
        (lambda: maps.from_closed_form(a, inputs=[0]), "not a function"),
        (lambda: maps.from_closed_form(rotation, inputs=[]), "inputs"),
        (lambda: maps.from_closed_form(lambda ps: math.exp(ps[0][1]), inputs=[0]).coefficient([0]), "SymPy's"),
        (lambda: maps.from_closed_form(lambda u, t: u * t, inputs=[0]).lie_rank(), "one list"),
        (lambda: maps.from_closed_form(lambda ps: sum(t**2 for _, t in ps), inputs=[0, 1]).lie_rank(), "split"),
        (lambda: maps.from_closed_form(lambda ps: ps[0][0], inputs=[0, 1]).coefficient([]), "duration 0"),
        (lambda: maps.from_closed_form(lambda ps: sympy.log(ps[0][1]), inputs=[0]).coefficient([]), "not analytic"),
    ],
)
def test_bad_calls_are_refused(call, cause):
    with pytest.raises(ratreal.RatrealError, match=cause):
        call()


def test_free_inputs_are_sampled_away_from_poles():
    x, z, u, v = sympy.symbols("x z u v")
    system = RationalSystem.from_sympy([x, z], [x / (1 - u) + 1 / (u - v), x], [z], inputs=[u, v], initial=[1, 0])
    assert maps.from_model(system).lie_rank(order=3, seed=0).rank == 2
