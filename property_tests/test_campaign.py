import math
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import ratreal
from property_tests.campaign import closure
from property_tests.campaign.__main__ import main
from property_tests.campaign.cases import Case, generate
from property_tests.campaign.judge import judge
from property_tests.reference import reference_ranks
from ratreal.models.network import replaced
from ratreal.proofs.network.reduction import steps
from ratreal.proofs.network.subspaces.bounds import UpperBounds


def test_the_engines_agree_on_the_first_models(capsys):
    assert main(["--models", "203", "--seed", "1"]) == 0
    assert "203 models from index 0, seed 1" in capsys.readouterr().out


def test_two_processes_give_the_tables_of_one(capsys):
    command = [sys.executable, "-m", "property_tests.campaign", "--models", "7", "--jobs", "2"]
    run = subprocess.run(command, cwd=Path(__file__).parents[1], capture_output=True, text=True, timeout=120)
    assert run.returncode == main(["--models", "7"]) == 0
    assert run.stdout.splitlines()[:-1] == capsys.readouterr().out.splitlines()[:-1]


@pytest.mark.parametrize("activation", ["relu", "sigmoid"])
def test_no_weight_is_a_multiple_of_every_prime_that_a_seed_draws(activation):
    arguments = {"A": [[1, 0], [0, 2]], "B": [1, 1], "x0": [1, 2], "inputs": [1], "activation": activation}
    weight = 1
    for _ in range(6):
        case = Case(0, "primes", arguments | {"C": [1, weight]}, seed=0, is_compiled=False, takes_shortcuts=False)
        with case.engine() as primes:
            assert ratreal.check(case.network(), only="observability_at_x0", seed=0).observability_at_x0.rank == 2
        weight = math.lcm(weight, *primes)


def test_a_model_depends_on_its_seed_and_index_alone():
    first = [str(generate(3, index)) for index in range(14)]
    assert [str(generate(3, index)) for index in reversed(range(14))] == first[::-1]
    assert len({*first, str(generate(4, 0))}) == 15


def test_a_rank_that_is_too_high_is_caught_by_the_closure(monkeypatch, capsys):
    honest = ratreal.check

    def boastful(network, seed):
        report = honest(network, seed=seed)
        full = replace(report.accessibility, rank=network.states, upper_bound=network.states, verdict="proved")
        return replace(report, accessibility=full)

    monkeypatch.setattr(ratreal, "check", boastful)
    assert main(["--models", "14"]) == 1
    assert "(fast) and at most" in capsys.readouterr().out


def test_a_bound_that_fools_check_and_verify_alike_is_caught_by_both_other_engines(monkeypatch):
    monkeypatch.setattr(UpperBounds, "accessibility", property(lambda bounds: min(bounds.network.states, 1)))
    found = " ".join(text for index in range(14) for text in judge(generate(0, index)).disagreements)
    assert "(closure) and at most 1 (fast)" in found
    assert "(balls) and at most 1 (fast)" in found


def test_a_wrong_reduction_is_caught(monkeypatch):
    honest = steps.restricted

    def careless(network, span):
        smaller, old_state = honest(network, span)
        return replaced(smaller, b=None), old_state

    monkeypatch.setattr(steps, "restricted", careless)
    found = " ".join(text for index in range(2, 100, 7) for text in judge(generate(0, index)).disagreements)
    assert "another input-output map" in found


@pytest.mark.parametrize("index", range(0, 70, 7))
def test_the_closure_brackets_the_ranks_in_floating_point(index):
    network = replaced(generate(2, index).network(), activation="tanh")
    network = replaced(network, inputs=np.eye(2, network.input_count), x0=np.arange(network.states) / 4)
    bounds = closure.symbolic_bounds(network, None, np.random.default_rng(0))
    slow = reference_ranks(network, network.x0.fractions(), network.states)
    for name, rank in zip(("observability_at_x0", "accessibility", "lie_rank"), slow, strict=True):
        assert bounds[name][0] <= rank <= bounds[name][1]


def test_the_subspaces_of_large_networks_agree_on_small_ones(monkeypatch):
    monkeypatch.setattr("ratreal.search.network.subspaces._ALWAYS_LIFTED", 0)
    monkeypatch.setattr("ratreal.search.network.lifter.SubspaceLifter.offer", lambda *_: False)
    outcomes = [judge(generate(1, index)) for index in range(0, 700, 7)]
    assert not [fault for outcome in outcomes for fault in outcome.disagreements]
