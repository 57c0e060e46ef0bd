import pickle

import numpy as np
import pytest
from flint import arb

import ratreal
from ratreal.expressions.enclosures import enclose
from ratreal.expressions.expression import derivative, number, substitute, symbol
from ratreal.expressions.sums import total
from ratreal.models.activations import ACTIVATIONS

ANALYTIC = [name for name, activation in ACTIVATIONS.items() if activation.system is not None]
ADDITIVE = ["tanh", "sigmoid", "identity", "sin", "silu"]
SHAPES = {"A": "hn", "B": "hm", "C": "pn", "L": "nn", "W": "nh", "E": "nm", "H": "ph", "D": "pm"}
SHAPES |= {"b": "h", "d": "n", "e": "p", "x0": "n"}
POINT = {"x1": arb("0.3"), "x2": arb("-0.2")}
CASES = [(name, kind) for name in ANALYTIC for kind in ("full", "aux")] + [(name, "reduced") for name in ADDITIVE]


def general_network(activation, **changes):
    rng, sizes = np.random.default_rng(1), {"n": 2, "h": 3, "m": 2, "p": 2}
    arrays = {name: rng.integers(-6, 7, [sizes[axis] for axis in axes]) / 8 for name, axes in SHAPES.items()}
    return ratreal.Network(**{**arrays, "inputs": [[0, 1], [1, -1], [2, 0]], **changes}, activation=activation)


def network_programs(network, u):
    """The velocity of each of x1, x2, and the outputs, written directly from the general form."""

    def affine(bias, **vectors):
        rows = {name: getattr(network, name).fractions() for name in vectors}
        return [
            total([number(own), *(v * w for n in vectors for v, w in zip(vectors[n], rows[n][i], strict=True))])
            for i, own in enumerate(bias.fractions())
        ]

    x, u = [symbol(name) for name in POINT], [number(entry) for entry in u]
    rates = [network.activation.system.sigma(z) for z in affine(network.b, A=x, B=u)]
    return dict(zip(POINT, affine(network.d, L=x, W=rates, E=u), strict=True)), affine(network.e, C=x, H=rates, D=u)


def assert_same(left, right, point=POINT):
    for one, other in zip(enclose(left, point), enclose(right, point), strict=True):
        assert abs(one - other) < 1e-9


def on_image(embedding, roots):
    return substitute(roots, dict(zip(embedding.states, embedding.map, strict=True)))


@pytest.mark.parametrize(("activation", "kind"), CASES)
@pytest.mark.parametrize("changes", [{}, {"L": None}])
def test_the_map_carries_the_network_to_the_system(activation, kind, changes):
    network = general_network(activation, **changes)
    embedding = ratreal.embed(network, kind=kind)
    system = embedding.system
    direct = [network_programs(network, value) for value in system.input_values]
    rates = [rate for velocity, outputs in direct for rate in derivative(outputs, velocity)]
    for value, (velocity, outputs) in zip(system.input_values, direct, strict=True):
        mode = system.programs(value)
        assert_same(on_image(embedding, mode.field), derivative(embedding.map, velocity))
        assert_same(on_image(embedding, mode.outputs), rates if kind == "aux" else outputs)
    assert_same(system.initial, substitute(embedding.map, dict(zip(POINT, network.x0.fractions(), strict=True))))
    assert ("x1" in system.states) == (kind != "aux" or not changes)


@pytest.mark.parametrize(("activation", "kind"), CASES)
def test_first_integrals_are_conserved_everywhere_and_have_their_values(activation, kind):
    embedding = ratreal.embed(general_network(activation), kind=kind)
    functions = [integral.function for integral in embedding.first_integrals]
    assert len(functions) >= len(embedding.states) - 2
    assert_same(on_image(embedding, functions), [integral.value for integral in embedding.first_integrals])
    elsewhere = {name: arb(index + 1) / 50 for index, name in enumerate(embedding.states)}
    field = dict(zip(embedding.states, embedding.system.programs([1, -1]).field, strict=True))
    assert_same(derivative(functions, field), [number(0)] * len(functions), elsewhere)


@pytest.mark.parametrize("activation", ADDITIVE)
def test_the_reduced_embedding_takes_free_inputs(activation):
    network = general_network(activation, inputs=None)
    embedding = ratreal.embed(network)
    velocity, _ = network_programs(network, [3, -2])
    field = substitute(embedding.system.programs().field, {"u1": 3, "u2": -2})
    assert embedding.kind == "reduced"
    assert_same(on_image(embedding, field), derivative(embedding.map, velocity))


def test_embeddings_and_systems_pickle():
    embedding = ratreal.embed(general_network("tanh"), kind="reduced")
    assert pickle.loads(pickle.dumps(embedding)).system == embedding.system
    assert pickle.loads(pickle.dumps(embedding.system)) == embedding.system
