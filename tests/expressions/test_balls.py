import pickle
from dataclasses import replace
from fractions import Fraction

import mpmath
import pytest
from flint import arb, ctx

from ratreal.expressions.differential import Z, from_closed_forms
from ratreal.expressions.enclosures import enclose
from ratreal.expressions.expression import derivative, steps, substitute, symbol
from ratreal.models.activations import ACTIVATIONS

DEFINITIONS = {
    "tanh": mpmath.tanh,
    "sigmoid": lambda z: 1 / (1 + mpmath.exp(-z)),
    "identity": lambda z: z,
    "softplus": lambda z: mpmath.log(1 + mpmath.exp(z)),
    "arctan": mpmath.atan,
    "sin": mpmath.sin,
    "erf": mpmath.erf,
    "silu": lambda z: z / (1 + mpmath.exp(-z)),
    "gelu": lambda z: z * mpmath.ncdf(z),
    "isru": lambda z: z / mpmath.sqrt(1 + z * z),
}


@pytest.mark.parametrize("name", DEFINITIONS)
def test_closed_forms_and_the_integrated_system_are_the_activation(name):
    activation, z = ACTIVATIONS[name], Fraction(-5, 4)
    integrated = replace(activation.system, closed_forms=None)
    with ctx.workprec(128):
        closed, stepped, opposite, zero = enclose(
            [activation.system.sigma(z), integrated.sigma(z), activation.system.sigma(-z), activation.system.sigma(0)]
        )
        assert closed.overlaps(stepped)
        assert stepped.rad() < 1e-15
        assert (closed + opposite).overlaps(2 * zero) == activation.is_symmetric
    assert float(closed) == pytest.approx(float(DEFINITIONS[name](float(z))), rel=1e-14)


def test_integration_does_not_step_over_a_pole():
    xi = symbol("xi1")
    system = replace(from_closed_forms(xi, (1 / (1 - Z), xi**2)), closed_forms=None)
    before, after = enclose([system.sigma(Fraction(1, 2)), system.sigma(2)])
    assert before.contains(arb(2))
    assert not after.is_finite()


def test_programs_share_subterms_and_never_expand():
    x = program = symbol("x")
    for _ in range(3000):
        program = program * program + 1
    assert len(steps([program])) == 6002
    assert pickle.loads(pickle.dumps(program)) is program
    assert substitute(derivative([(x**3 - 1) / x], {"x": 1}), {"x": 2})[0].rational == Fraction(17, 4)
