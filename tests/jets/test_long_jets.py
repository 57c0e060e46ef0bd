"""The recurrence on whole series, which stands in for backward sweeps in long jets."""

import numpy as np
import pytest
from flint import nmod_poly

from ratreal import Network
from ratreal.exact.conversion import as_exact
from ratreal.jets.field import CompiledField
from ratreal.jets.network.points import system_at
from ratreal.jets.network.sensitivities import AccessibilityColumns, ObservabilityRows
from ratreal.jets.network.trajectory import BatchOfJets
from ratreal.proofs.network.trials import Batch
from ratreal.proofs.residues import long_product
from tests.proofs.test_shortcuts import POINT, PRIME, certified, leaky


def forms(size=24):
    rng, unit = np.random.default_rng(0), np.eye(size)

    def draw(*shape):
        return rng.standard_normal(shape).astype(np.float32)

    general = {name: draw(size, size) for name in "AW"} | {name: draw(size) for name in ["x0", *"BEHC"]}
    return {
        "no leak": general,
        "one leak": general | {"L": -unit},
        "a leak for each state": general | {"L": np.diag(draw(size))},
        "a dense leak": general | {"L": draw(size, size)},
        "diagonal weights": general | {"L": -unit, "A": unit, "W": np.diag(draw(size)), "B": None, "H": None},
        "few neurons": general | {"A": draw(3, size), "W": draw(size, 3), "B": draw(3), "H": draw(3), "L": unit},
        "thin factors": general | {"W": as_exact(draw(size, 2)) @ as_exact(draw(2, size)), "L": np.diag(draw(size))},
        "no neurons": {"L": draw(size, size), "E": draw(size), "C": draw(size), "x0": draw(size)},
        "relu": general | {"activation": "relu"},
    }


@pytest.mark.parametrize("side", [ObservabilityRows, AccessibilityColumns])
@pytest.mark.parametrize("form", forms())
def test_the_recurrence_gives_the_terms_of_the_sweeps(monkeypatch, form, side):
    monkeypatch.setattr("ratreal.jets.field.COMPILE_FROM", 0)
    system = system_at(Network(**forms()[form], inputs=[0, 1]), POINT)
    swept, recurred = (side(BatchOfJets(system, Batch("key", 3, 37, 2))) for _ in range(2))
    recurred.expect_every_term(lambda: None)
    for orders, chosen in [(range(5), slice(0, 3)), (range(20, 38), slice(1, 3))]:
        first, second = (each.terms(orders, chosen, lambda: None) for each in (swept, recurred))
        assert first.any()
        assert not ((first - second) % PRIME).any()


@pytest.mark.parametrize("length", [1, 7, 8, 16, 17, 2**14])
def test_a_product_of_series_is_exact_for_the_largest_residues(length):
    series = np.full((2, 1, length), float(PRIME // 2))
    exact = np.arange(1, length + 1) * (PRIME // 2) ** 2 % PRIME
    assert (CompiledField(PRIME).series_product(series, series) % PRIME == exact).all()
    assert (exact == long_product(*[series.T.astype(np.int64)] * 2, PRIME).T).all()


def test_the_verifiers_product_of_long_series_agrees_with_flint():
    left, right = np.random.default_rng(0).integers(PRIME, size=(2, 150, 2, 3))
    exact = nmod_poly(left[:, 1, 2].tolist(), PRIME) * nmod_poly(right[:, 1, 2].tolist(), PRIME)
    assert long_product(left, right, PRIME)[:, 1, 2].tolist() == list(map(int, exact.coeffs()[:150]))


def test_neurons_that_all_start_at_zero_take_one_long_jet():
    report, certificate = certified(leaky(170, inputs=[1], x0=0))
    assert report.observability_at_x0.verdict == "proved"
    assert max(batch["order"] for trial in certificate["trials"] for batch in trial["rows"]) == 169
