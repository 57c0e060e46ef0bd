"""Lemmas 3 and 5 to 9, and the symbolic closure against the jets. Each test checks that its premise occurred."""

import functools
import json
from fractions import Fraction
from itertools import combinations

import numpy as np
import pytest
from flint import arb
from hypothesis import example, given
from hypothesis import strategies as st

import ratreal
from ratreal import maps
from ratreal.analysis.criteria.weights import has_trivial_kernel
from ratreal.expressions.enclosures import enclose
from ratreal.expressions.expression import derivative, substitute
from ratreal.jets.network.balls import BallSpan
from ratreal.models.activations import ACTIVATIONS
from ratreal.models.network import replaced
from ratreal.models.paths import coordinate_subspace
from ratreal.strategies import networks
from ratreal.symbolic.traits import is_injective

LOGISTIC = st.sampled_from(["tanh", "sigmoid"])


def paper_networks(**options):
    return networks(
        **{"form": "paper", "inputs": "finite", "x0": True, "max_input_values": 2, "max_inputs": 1} | options
    )


# Only one neuron under one input value can be proved to meet the hypotheses of Lemmas 5 to 8a.
MOVING = ratreal.Network(A=[[-1]], B=[1], C=[2], inputs=[0], x0=[1])
TINY = paper_networks(max_states=2, max_input_values=1, max_outputs=1, activation=LOGISTIC | st.just("identity"))


def implication(strategy, *examples):
    """The test returns whether its premise held. It must do so, and fail to, at least once each."""

    def decorate(test):
        def run():
            outcomes = set()

            def recorded(network):
                outcomes.add(bool(test(network)))

            checked = given(strategy)(recorded)
            for network in examples:
                checked = example(network)(checked)
            checked()
            assert outcomes == {True, False}

        return run

    return decorate


@functools.cache
def _criteria(text):
    return ratreal.criteria(ratreal.Network(**json.loads(text)), seed=0)


def criteria_of(network):
    """Several tests draw the same networks."""
    arrays = {name: getattr(network, name).fractions().astype(str).tolist() for name in ("A", "B", "C", "x0", "inputs")}
    return _criteria(json.dumps({**arrays, "activation": network.activation.name}))


def is_semi_algebraically_observable(network):
    size = ratreal.embed(network, kind="aux").system.dimension
    return ratreal.algebra(network, kind="aux", budget=500, seed=0).transcendence_degree == size


@given(paper_networks(max_states=5))
def test_the_graph_search_finds_the_largest_coordinate_subspace(network):
    A, C, states = network.A.fractions(), network.C.fractions(), range(network.states)
    invariant = [
        list(inside)
        for size in range(network.states + 1)
        for inside in combinations(states, size)
        if not any(C[:, j].any() or any(A[i, j] for i in states if i not in inside) for j in inside)
    ]
    assert coordinate_subspace(network) == invariant[-1]


@implication(paper_networks(max_states=3))
def test_lemma_9(network):
    if coordinate_subspace(network):
        assert not is_semi_algebraically_observable(network)
    return coordinate_subspace(network)


@implication(paper_networks(max_states=3, max_input_values=1))
def test_lemma_8c_as_corrected(network):
    """With one input value, the rank condition holds on an open dense set."""
    injective = is_injective(network.activation.system) and has_trivial_kernel(network.A)
    if holds := injective and is_semi_algebraically_observable(network):
        assert ratreal.check(network, only="observability", seed=0).observability.verdict == "proved"
    return holds


def test_lemma_8c_as_printed_is_false():
    arrays = {"A": [[0, 1, 1], [0, 1, 0], [1, 0, 1]], "B": [0, 0, 0], "C": [1, 0, 0], "inputs": [0]}
    assert ratreal.criteria(ratreal.Network(**arrays), seed=0).lemmas.lemma_8c.verdict == "proved"
    # Every state on a line has the output 0, so none of them can be told from its neighbours.
    for r in (0, Fraction(1, 1000), 1):
        on_the_line = ratreal.Network(**arrays, x0=[0, r, -r])
        assert not any(value for outputs in maps.from_model(on_the_line).coefficients(4).values() for value in outputs)
        assert ratreal.check(on_the_line, seed=0).observability_at_x0.verdict == "refuted"


@implication(TINY, MOVING)
def test_the_conclusions_of_the_lemmas_that_apply(network):
    found = criteria_of(network)
    lemmas = found.lemmas
    if any(lemma.holds for lemma in (lemmas.lemma_3, lemmas.lemma_5, lemmas.lemma_6, lemmas.lemma_7)):
        assert found.network.minimality.verdict == "proved"
    if lemmas.lemma_9.holds:
        assert found.network.coordinate_subspace_trivial.holds
    return lemmas.lemma_6.holds


@implication(TINY, MOVING)
def test_lemma_8a(network):
    found = criteria_of(network)
    if found.lemmas.lemma_8a.holds:
        assert found.network.span_reachability.holds
    if found.network.span_reachability.fails:
        assert found.system.algebraic_reachability.fails
    return found.lemmas.lemma_8a.holds


@implication(TINY, MOVING)
def test_lemma_8b(network):
    """An observable Σ gives different outputs from different states."""
    holds = criteria_of(network).lemmas.lemma_8b.holds
    x0, value = network.x0.fractions(), tuple(network.inputs.fractions()[0])
    for other in (-x0, x0[::-1], x0 + 1) if holds else ():
        if (other != x0).any():
            p, q = (maps.from_model(replaced(network, x0=start)) for start in (x0, other))
            pairs = (
                pair
                for k in range(4)
                for pair in zip(*(m._coefficient((value,) * k, value) for m in (p, q)), strict=True)
            )
            assert any(enclose([one - another])[0] != 0 for one, another in pairs)
    return holds


@pytest.mark.parametrize("name", [name for name, each in ACTIVATIONS.items() if each.system is not None])
def test_the_papers_minimality_tests_cannot_fire_with_two_input_values(name):
    network = ratreal.Network(A=[[0]], B=[1], C=[1], inputs=[0, 1], x0=[0], activation=name)
    lemmas = ratreal.criteria(network, seed=0).lemmas
    for lemma in (lemmas.lemma_3, lemmas.lemma_5, lemmas.lemma_6, lemmas.lemma_7):
        assert lemma.verdict == "refuted"
        assert lemma.witness


@implication(networks(inputs="finite", x0=True, max_states=3, max_input_values=2, activation=LOGISTIC))
def test_the_closure_agrees_with_the_jets(network):
    """R(Σ)'s generators, pulled back by F, are Σ's: so the closure bounds the ranks of `check` on both sides."""
    embedding = ratreal.embed(network, kind="full")
    closure, report = ratreal.algebra(embedding.system, seed=0), ratreal.check(network, seed=0)
    lift = dict(zip(embedding.states, embedding.map, strict=True))
    pulled_back = substitute([generator.function.expression() for generator in closure.basis], lift)
    x = {f"x{index + 1}": arb(1) / (3 + 4 * index) for index in range(network.states)}
    columns = [enclose(derivative(pulled_back, {name: 1}), x) for name in x]
    rank = BallSpan(network.states).add(np.array(columns, dtype=object).T)
    assert rank <= report.observability.rank <= closure.transcendence_degree
    assert report.minimality.lie_rank <= closure.transcendence_degree
    return rank == network.states


@implication(networks(inputs="finite", x0=True, max_states=3, max_input_values=2))
def test_the_lie_rank_of_the_coefficients_agrees_with_the_jets(network):
    p = maps.from_model(network)
    by_words, by_jets = p.lie_rank(order=3, seed=0).rank, p.lie_rank(seed=0).rank
    assert by_words <= by_jets
    return by_words == by_jets > 0
