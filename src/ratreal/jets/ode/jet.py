"""A trajectory as truncated power series, and the Jacobians along it (after Sedoglavic, 2002)."""

from typing import Any

from ratreal.expressions.enclosures import raised
from ratreal.expressions.expression import Expression, steps, symbol
from ratreal.proofs.ode.program import Program
from ratreal.proofs.ode.trials import Singular, Start
from ratreal.watch import Tick

Gradient = dict[str, Any]

# A step takes between a microsecond and some milliseconds.
_STEPS_A_TICK = 64


class Jet:
    """The series of every step, right in their first `length` terms. Raises `Singular` where there are none."""

    def __init__(self, program: Program, point: Start, tick: Tick = lambda: None) -> None:
        self.program, self.point, self.tick = program, point, tick
        self.length = 1
        self._seeds = point.seeds(program)
        self.values = {step: point.series([value]) for step, value in self._seeds.items()}
        self._inverses: dict[Expression, Any] = {}
        self._gradients: dict[Expression, Gradient] = {}
        self._run([step for step in program.steps if step not in self._seeds])
        if not all(point.is_finite(series[0]) for series in self.values.values()):
            raise Singular

    def extend(self, length: int) -> None:
        """Picard's iteration: each round gains a term."""
        program, values = self.program, self.values
        inner = [step for step in program.steps if step in program.varying and step.operands]
        for name in program.inputs:
            values[symbol(name)] = self.point.series([self.point.draw(name, order) for order in range(length)])
        motions = list(zip(map(symbol, program.states), program.rates, strict=True))
        while self.length < length:
            self.tick()
            known = self.length
            values.update(
                [(state, values[rate].truncate(known).integral() + self._seeds[state]) for state, rate in motions]
            )
            self.length += 1
            self._inverses = {step: value for step, value in self._inverses.items() if step not in program.varying}
            self._gradients.clear()
            self._run(inner)

    def _run(self, program: list[Expression]) -> None:
        values, multiply, length = self.values, self.point.multiply, self.length
        for place, step in enumerate(program):
            if place % _STEPS_A_TICK == 0:
                self.tick()
            operation, operands = step.operation, step.operands
            if operation == "*":
                value = multiply(values[operands[0]], values[operands[1]], length)
            elif operation == "+":
                value = values[operands[0]] + values[operands[1]]
            elif operation == "-":
                value = values[operands[0]] - values[operands[1]]
            elif operation == "/":
                value = multiply(values[operands[0]], self._inverse(operands[1]), length)
            elif operation == "^":
                value = self._power(values[operands[0]], step.detail)
            elif operation == "number":
                value = self.point.series([self.point.number(step.detail)])
            else:  # the slope is one round behind, which is all that the integral needs
                rate = multiply(values[self.program.slopes[step]], values[operands[0]].derivative(), length - 1)
                value = rate.integral() + self._seeds[step]
            values[step] = value

    def _inverse(self, step: Expression) -> Any:
        if step not in self._inverses:
            self._inverses[step] = self.point.invert(self.values[step], self.length)
        return self._inverses[step]

    def _power(self, base: Any, exponent: int) -> Any:
        return raised(base, exponent, lambda left, right: self.point.multiply(left, right, self.length))

    def gradient(self, root: Expression) -> Gradient:
        """The series of the partial derivatives by each symbol that `root` uses, in one backward sweep."""
        if root not in self._gradients:
            self.tick()
            adjoints = {root: self.point.series([1])}
            for step in reversed(steps([root])):
                for place, operand in enumerate(step.operands):
                    if operand.operation != "number":
                        share = self._share(step, place, adjoints[step])
                        adjoints[operand] = adjoints[operand] + share if operand in adjoints else share
            self._gradients[root] = {step.detail: a for step, a in adjoints.items() if step.operation == "symbol"}
        return self._gradients[root]

    def _share(self, step: Expression, place: int, adjoint: Any) -> Any:
        """What the `adjoint` of a step passes on to its operand at `place`."""
        operation, multiply = step.operation, self.point.multiply
        if operation in ("+", "-"):
            return -adjoint if place and operation == "-" else adjoint
        if operation == "*":
            factor = self.values[step.operands[1 - place]]
        elif operation == "/":
            factor = self._inverse(step.operands[1])
            factor = -multiply(factor, self.values[step], self.length) if place else factor
        elif operation == "^":
            factor = self._power(self.values[step.operands[0]], step.detail - 1) * step.detail
        else:
            factor = self.values[self.program.slopes[step]]
        return multiply(adjoint, factor, self.length)
