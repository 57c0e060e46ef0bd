"""The time, the domain, assumptions and time limits, as `algebra` and `criteria` meet them."""

import sys
from dataclasses import replace

import numpy as np
import pytest
import sympy

import ratreal
from ratreal.symbolic.embeddings import Builder
from ratreal.watch import TimeUp

x, a, b, t = sympy.symbols("x a b t")


def test_the_time_is_known_to_the_observer():
    model = ratreal.OdeModel.from_sympy({x: a * t + b}, [x])
    result = ratreal.algebra(model, seed=1)
    assert result.transcendence_degree == len(result.states) == 4
    assert ratreal.criteria(model, seed=1).system.rational_observability.holds


def test_the_time_is_no_direction_to_reach():
    model = ratreal.OdeModel.from_sympy({x: 1}, [x * t], initial={x: 0})
    found = ratreal.criteria(model, seed=1).system
    assert found.accessibility.verdict == ratreal.check(model, seed=1).accessibility.verdict
    assert found.algebraic_reachability.verdict == found.span_reachability.verdict == "not_applicable"


def test_equilibria_outside_the_domain_do_not_refute_observability():
    anywhere, positive = (
        ratreal.criteria(ratreal.OdeModel.from_sympy({x: x**3 - x}, [x**2], positive=names), seed=1).system
        for names in ([], [x])
    )
    assert (anywhere.observability.verdict, positive.observability.verdict) == ("refuted", "undecided")
    assert positive.algebraic_observability.verdict == "refuted"


def test_nothing_follows_from_a_result_with_assumptions(monkeypatch):
    network = ratreal.Network(A=[[1, 1], [2, 0]], B=[-1, 1], C=[-1, 1], inputs=[0, 1], x0=[0, 0])
    report = ratreal.check(network, seed=1)
    assumed = {name: replace(getattr(report, name), assumes=("It rains.",)) for name in ("accessibility", "minimality")}
    assert ratreal.criteria(network, seed=1).network.algebraic_reachability.holds
    monkeypatch.setattr(
        sys.modules["ratreal.analysis.criteria"], "check_network", lambda *_, **__: replace(report, **assumed)
    )
    found = ratreal.criteria(network, seed=1).network
    assert {each.verdict for each in (found.accessibility, found.minimality, found.algebraic_reachability)} == {
        "undecided"
    }
    assert "It rains." in found.minimality.reason


@pytest.mark.parametrize("inputs", [None, [0, 1]])
def test_the_time_limit_comes_before_a_large_embedding(monkeypatch, inputs):
    monkeypatch.setattr(Builder, "_mode", None)
    weights = np.random.default_rng(0).standard_normal((402, 400))
    network = ratreal.Network(A=weights[2:], B=weights[0], C=weights[1], inputs=inputs)
    result = ratreal.algebra(network, seed=1, time_limit=1e-6)
    assert (result.timed_out, result.transcendence_degree, len(result.states)) == (True, 0, 800)


def test_writing_an_embedding_can_be_interrupted_at_each_row():
    ticks = []

    def tick():
        ticks.append(1)
        if len(ticks) == 60:
            raise TimeUp

    with pytest.raises(TimeUp):
        Builder(ratreal.Network(A=np.ones((30, 30)), C=np.ones(30)), "aux", tick).system()
