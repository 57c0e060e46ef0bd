"""Input values and start values at which a system can be evaluated."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction

from flint import arb

from ratreal.errors import RatrealError
from ratreal.expressions.differential import DifferentialSystem
from ratreal.expressions.enclosures import enclose
from ratreal.expressions.expression import Expression, evaluate, symbol
from ratreal.models.input_values import Inputs
from ratreal.models.ode import OdeModel
from ratreal.precision import working_precision

# None first, and then odd fractions, at which a model is unlikely to have a pole.
_SHIFTS = (Fraction(0), Fraction(2, 7), Fraction(31, 101), Fraction(3571, 10007))
_TRIAL_PRECISION = 48  # bits, just enough to tell whether ξ exists there


def clear_of_poles(model: Callable[[], OdeModel], usual: Inputs) -> Inputs:
    """With the free inputs sampled where the field and outputs are defined at the start, if such values are found."""
    for shift in _SHIFTS if usual.free else ():
        inputs = replace(usual, shift=shift)
        with suppress(RatrealError):
            for formulas in map(model().at, inputs.samples):
                formulas.substituted(model().start)
            return inputs
    return usual


class Enclosures:
    """Balls for expressions in the `unknowns`. A ξ with no closed form is integrated once for each argument."""

    def __init__(self, unknowns: dict[str, arb]) -> None:
        self._unknowns = unknowns
        self._names: dict[Expression, str] = {}
        self._solved: dict[str, arb] = {}

    def __call__(self, roots: Sequence[Expression]) -> list[arb]:
        named = evaluate(roots, self._named)
        return enclose(named, self._unknowns | self._solved)

    def _named(self, step: Expression, operands: list[Expression]) -> Expression:
        step = Expression(step.operation, tuple(operands), step.detail) if operands else step
        if step.operation != "xi":
            return step
        if step not in self._names:
            self._solve(step.detail[0], step.operands)
        return symbol(self._names[step])

    def _solve(self, system: DifferentialSystem, argument: tuple[Expression, ...]) -> None:
        """Roughly first: to run into the end of ξ's interval at full precision takes minutes."""
        own = [Expression("xi", argument, (system, index)) for index in range(system.size)]
        values = self._unknowns | self._solved
        with working_precision(_TRIAL_PRECISION):
            balls = enclose(own, values)
        if all(ball.is_finite() for ball in balls):
            balls = enclose(own, values)
        for step, ball in zip(own, balls, strict=True):
            self._names[step] = f'"xi{len(self._names)}'
            self._solved[self._names[step]] = ball
