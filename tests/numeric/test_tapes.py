"""The compiled loops against NumPy and against exact derivatives."""

import numpy as np
import pytest

from ratreal.expressions.expression import FUNCTIONS, call, derivative, symbol
from ratreal.numeric.enclosures import Enclosure
from ratreal.numeric.tapes import FloatTape

X, Y = symbol("x"), symbol("y")
Z, NAMES = X * Y + X / Y, ("x", "y")
ABSOLUTE = call("sqrt", (X - Y) ** 2)
ROOTS = [call(name, Z) for name in FUNCTIONS]
ROOTS += [X, Z**3, Z**11, ABSOLUTE, X - Y + ABSOLUTE, 1 + call("erf", -Z), call("log", 1 + call("exp", Z))]
POINTS = np.random.default_rng(0).uniform(0.2, 1.5, (20, 2))


def test_values_and_terms():
    tape, plain = FloatTape(ROOTS, NAMES), Enclosure(ROOTS, NAMES)
    assert tape(POINTS) == pytest.approx(plain(POINTS), rel=1e-13)
    assert tape.terms(POINTS) == pytest.approx(plain.terms(POINTS), rel=0.05)


def test_the_jacobian():
    field = FloatTape(ROOTS, NAMES).with_others(np.empty(0))
    exact = np.stack([Enclosure(derivative(ROOTS, {name: 1}), NAMES)(POINTS) for name in NAMES], axis=-1)
    assert np.array([field.jacobian(point) for point in POINTS]) == pytest.approx(exact, rel=1e-9)


@pytest.mark.parametrize("root", ROOTS, ids=repr)
def test_no_doubt_is_lost(root):
    tape, plain = FloatTape([root], NAMES), Enclosure([root], NAMES)
    for start, length in zip(POINTS, np.geomspace(0.01, 30, len(POINTS)), strict=True):
        samples = np.linspace(start, start + np.array([length, 0]), 9)
        assert tape.doubt(samples, is_grainy=False) == plain.doubt(samples, is_grainy=False)
