"""Definitions 7 and 12, Lemmas 2 and 4 and Theorem 1, and proof that these tests notice a wrong embedding."""

from dataclasses import replace
from itertools import product
from types import SimpleNamespace

import pytest
from flint import arb
from hypothesis import Phase, find, given, settings
from hypothesis import strategies as st

import ratreal
from property_tests.exactly import abstract_activations, are_identical
from ratreal import maps
from ratreal.expressions.enclosures import enclose
from ratreal.expressions.expression import derivative, number, substitute, symbol
from ratreal.models.dynamics import dynamics_of
from ratreal.models.inputs import inputs_of
from ratreal.models.network import replaced
from ratreal.models.ode import Formulas
from ratreal.strategies import networks

ABSTRACT = networks(activation=abstract_activations, inputs="finite", x0=True, max_states=3)
PAPER = networks(activation=abstract_activations, inputs="finite", x0=True, max_states=3, form="paper")
WORDS = st.lists(st.integers(0, 2), max_size=2)


def values_of(network):
    return [tuple(row) for row in network.inputs.fractions().tolist()]


def word_of(network, indices):
    values = values_of(network)
    return tuple(values[index % len(values)] for index in indices)


def has_the_papers_indexing(network, embedding):
    """F's entry φ(i, j, α_r) = N K (j - 1) + N (r - 1) + i is ξ_i(A_j x + B_j α_r)."""
    system, values = network.activation.system, values_of(network)
    x = [symbol(f"x{index + 1}") for index in range(network.states)]
    A, B, b = network.A.fractions(), network.B.fractions(), network.b.fractions()
    expected = {}
    for i, j, r in product(range(system.size), range(network.neurons), range(len(values))):
        argument = sum(weight * entry for weight, entry in zip(A[j], x, strict=True)) + B[j] @ values[r] + b[j]
        expected[system.size * len(values) * j + system.size * r + i] = system.at(argument)[i]
    return are_identical([embedding.map[place] for place in expected], expected.values())


def carries_solutions(network, embedding):
    """Lemma 2: F'(x) f_α(x) is the system's field at F(x), and F(x0) is its initial state."""
    own, system = dynamics_of(network), embedding.system
    lift = dict(zip(system.states, embedding.map, strict=True))
    for value in values_of(network):
        moved = derivative(embedding.map, dict(zip(own.states, own.at(value).field, strict=True)))
        if not are_identical(moved, substitute(system.programs(value).field, lift)):
            return False
    return are_identical(substitute(embedding.map, own.start), system.initial)


def has_the_same_map(network, embedding, indices):
    """Theorem 1: the outputs agree as functions of x, and so does each coefficient."""
    own, system, word = dynamics_of(network), embedding.system, word_of(network, indices)
    lift = dict(zip(system.states, embedding.map, strict=True))
    p, q = maps.from_model(network), maps.from_model(system)
    return all(
        are_identical(own.at(value).outputs, substitute(system.programs(value).outputs, lift))
        and are_identical(p._coefficient(word, value), q._coefficient(word, value))
        for value in values_of(network)
    )


def has_the_derivatives_map(network, embedding, indices):
    """Lemma 4: R_aux realizes (D_α1 p, ..., D_αK p)."""
    p, word, values = maps.from_model(network), word_of(network, indices), values_of(network)
    expected = [entry for value in values for entry in p.derivative(value)._coefficient(word, value)]
    return are_identical(maps.from_model(embedding.system)._coefficient(word, values[0]), expected)


@given(ABSTRACT, st.sampled_from(["full", "aux"]))
def test_definition_7_indexing(network, kind):
    assert has_the_papers_indexing(network, ratreal.embed(network, kind=kind))


@given(ABSTRACT, st.sampled_from(["full", "aux"]))
def test_lemma_2(network, kind):
    assert carries_solutions(network, ratreal.embed(network, kind=kind))


@given(ABSTRACT, WORDS)
def test_theorem_1(network, indices):
    assert has_the_same_map(network, ratreal.embed(network, kind="full"), indices)


@given(ABSTRACT, WORDS)
def test_lemma_4(network, indices):
    assert has_the_derivatives_map(network, ratreal.embed(network, kind="aux"), indices[:1])


@given(networks(activation=st.sampled_from(["tanh", "sigmoid", "identity", "sin", "silu"]), x0=True), st.data())
def test_the_reduced_embedding_has_the_same_map(network, data):
    free = st.tuples(*[st.integers(-3, 3)] * network.input_count)
    word = data.draw(st.lists(free if network.inputs is None else st.sampled_from(values_of(network)), max_size=3))
    final, *word = map(inputs_of(network).checked, word or inputs_of(network).samples[:1])
    both = (maps.from_model(model) for model in (network, ratreal.embed(network, kind="reduced").system))
    for one, other in zip(*(enclose(p._coefficient(tuple(word), final)) for p in both), strict=True):
        assert one.overlaps(other)
        assert one.is_finite()


@given(networks(inputs="finite"))
def test_dimensions(network):
    lifted = network.neurons * len(network.inputs) * network.activation.system.size
    full, aux = (ratreal.embed(network, kind=kind).system for kind in ("full", "aux"))
    assert (full.dimension, len(full.output_names)) == (lifted + network.states, network.output_count)
    assert aux.dimension == lifted + (network.states if network.L.fractions().any() else 0)
    assert len(aux.output_names) == network.output_count * len(network.inputs)
    if network.activation.name != "arctan":
        assert full.is_polynomial
        assert aux.is_polynomial
    if network.activation.name in ("tanh", "sigmoid"):
        assert ratreal.embed(network, kind="reduced").system.dimension == network.neurons + network.states


@given(networks(inputs="finite", max_states=3), st.sampled_from(["full", "aux"]))
def test_first_integrals(network, kind):
    embedding = ratreal.embed(network, kind=kind)
    system, integrals = embedding.system, embedding.first_integrals
    assert any(integral.is_rational for integral in integrals) or len(network.inputs) == 1
    x = {f"x{index + 1}": arb(index + 1) / 16 for index in range(network.states)}
    point = dict(zip(system.states, enclose(embedding.map, x), strict=True))
    for integral in integrals:
        assert enclose([integral.function - integral.value], point)[0].contains(0)
        fields = (dict(zip(system.states, system.programs(value).field, strict=True)) for value in values_of(network))
        rates = [derivative([integral.function], field)[0] for field in fields]
        if integral.is_rational:
            assert are_identical(rates, [number(0)] * len(rates))
        else:
            assert all(rate.contains(0) for rate in enclose(rates, point))


def _fields_of(network, kind, **changes):
    """The true embedding, with the fields that other weights would give."""
    right, wrong = (ratreal.embed(each, kind=kind).system for each in (network, replaced(network, **changes)))
    return replace(
        right, modes=tuple(Formulas(w.field, r.outputs) for r, w in zip(right.modes, wrong.modes, strict=True))
    )


def _changed(network, kind, change):
    system = ratreal.embed(network, kind=kind).system
    return replace(system, modes=tuple(map(change, system.modes)))


def _reordered(network, kind, part):
    system = ratreal.embed(network, kind=kind).system
    return replace(system, **{part: getattr(system, part)[::-1]})


MUTANTS = {
    "a_lj for a_jl": lambda net, kind: _fields_of(net, kind, A=net.A.T),
    "the sign of A": lambda net, kind: _fields_of(net, kind, A=-net.A),
    "the sign of one rate": lambda net, kind: _changed(
        net, kind, lambda m: Formulas((-m.field[0], *m.field[1:]), m.outputs)
    ),
    "rates one place on": lambda net, kind: _changed(
        net, kind, lambda m: Formulas((*m.field[1:], m.field[0]), m.outputs)
    ),
    "the field of another input value": lambda net, kind: _reordered(net, kind, "modes"),
    "initial values backwards": lambda net, kind: _reordered(net, kind, "initial"),
    "the sign of B": lambda net, kind: ratreal.embed(replaced(net, B=-net.B), kind=kind).system,
}
OUTPUT_MUTANTS = {
    "the sign of C": lambda net, kind: ratreal.embed(replaced(net, C=-net.C), kind=kind).system,
    "outputs backwards": lambda net, kind: _changed(net, kind, lambda m: Formulas(m.field, m.outputs[::-1])),
}
LEMMAS = {
    "lemma 2": ("full", carries_solutions),
    "theorem 1": ("full", lambda network, embedding: has_the_same_map(network, embedding, [0, 1])),
    "lemma 4": ("aux", lambda network, embedding: has_the_derivatives_map(network, embedding, [1])),
}
UNTIL_CAUGHT = settings(max_examples=200, derandomize=True, database=None, phases=[Phase.generate])


@pytest.mark.parametrize(("lemma", "mutant"), [*product(LEMMAS, MUTANTS), *product(list(LEMMAS)[1:], OUTPUT_MUTANTS)])
def test_a_wrong_embedding_is_caught(lemma, mutant):
    kind, holds = LEMMAS[lemma]

    def is_caught(network):
        system = (MUTANTS | OUTPUT_MUTANTS)[mutant](network, kind)
        return not holds(network, SimpleNamespace(system=system, map=ratreal.embed(network, kind=kind).map))

    witness = find(PAPER, is_caught, settings=UNTIL_CAUGHT)
    assert holds(witness, ratreal.embed(witness, kind=kind))


def test_another_indexing_is_caught():
    def is_caught(network):
        """With α running fastest, in place of i."""
        lift, size, values = ratreal.embed(network).map, network.activation.system.size, len(network.inputs)
        places = product(range(network.neurons), range(size), range(values))
        wrong = [lift[size * values * j + size * r + i] for j, i, r in places]
        return not has_the_papers_indexing(network, SimpleNamespace(map=wrong))

    assert find(PAPER, is_caught, settings=UNTIL_CAUGHT).activation.system.size > 1
