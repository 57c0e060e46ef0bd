"""Input values and start values at which a system can be evaluated."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from fractions import Fraction

from flint import arb

from ratreal.errors import RatrealError
from ratreal.expressions.differential import DifferentialSystem
from ratreal.expressions.enclosures import enclose
from ratreal.expressions.expression import Expression, evaluate, substitute, symbol
from ratreal.models.dynamics import Dynamics, Inputs
from ratreal.models.input_values import Value
from ratreal.precision import working_precision

_SHIFTS = (Fraction(0), Fraction(2, 7), Fraction(31, 101), Fraction(3571, 10007))
_TRIAL_PRECISION = 48


@dataclass(frozen=True, kw_only=True)
class _Shifted(Inputs):
    """Each free input is sampled a different distance from its usual values."""

    shift: Fraction

    @property
    def samples(self) -> list[Value]:
        shifts = [0 if place in self.listed else self.shift ** (place + 1) for place in range(self.width)]
        return [tuple(entry + shift for entry, shift in zip(value, shifts, strict=True)) for value in super().samples]


def clear_of_poles(dynamics: Dynamics) -> Dynamics:
    """With its free inputs sampled where the field and outputs are defined at the start, if such values are found."""
    usual, start = dynamics.inputs, dict(zip(dynamics.states, dynamics.start, strict=True))
    for shift in _SHIFTS if len(usual.listed) < usual.width else ():
        inputs = _Shifted(width=usual.width, listed=usual.listed, rows=usual.rows, shift=shift)
        with suppress(RatrealError):
            for mode in map(dynamics.at, inputs.samples):
                substitute([*mode.field, *mode.outputs], start)
            return replace(dynamics, inputs=inputs)
    return dynamics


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
