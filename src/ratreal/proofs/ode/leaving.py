"""A start on the kinks of `abs` and `relu`, which some input leaves at once.

Lemma. Let the model be Lipschitz at the start, as in `corners`, and hold one input. If the argument z of an absolute
value is then c t^k + o(t^k), with c not 0, that value is z sign(c) just after the start. Write each so. The new model
is analytic at x0, and near x(t) it is the original, for all small t > 0. A minor that is not 0 at x0 is not 0 at x(t).
What x(t) reaches x0 reaches, a rival from x0 is a rival from x(t), and the flow to x(t) is one-to-one and continuous.
So a full rank of the new model proves accessibility, minimality, or observability at x0.

While all z that are left are O(t^k), their absolute values move the state by O(t^(k+1)) only. So they may be taken as 0
to find the terms of order k. An inner one may still show in an outer one at that order, and is therefore settled first.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from ratreal.errors import RatrealError
from ratreal.expressions.expression import (
    Expression,
    call,
    derivative,
    evaluate,
    number,
    rebuilt,
    steps,
    substitute,
    symbols_in,
)
from ratreal.models.ode import OdeModel
from ratreal.proofs.ode.corners import is_lipschitz
from ratreal.proofs.ode.flat_powers import without_flat_powers
from ratreal.proofs.ode.kinks import proved_ranges
from ratreal.proofs.ode.problems import Problems
from ratreal.proofs.ode.roots import absolute_of
from ratreal.proofs.ode.zero import is_proved_zero
from ratreal.watch import Tick

# Observability from a known start has its own series.
QUESTIONS_PAST_KINKS = ("observability_at_x0", "accessibility", "minimality")
# Each order may triple the steps of a derivative.
_HIGHEST_ORDER, _MOST_STEPS = 8, 20_000


@dataclass(frozen=True)
class HeldInput:
    """The place of the finite inputs' value that is held, and the values of the free inputs."""

    mode: int
    inputs: Sequence[int]


def model_past_kinks(model: OdeModel, lead: HeldInput, tick: Tick) -> OdeModel | None:
    """None unless the start is on a kink or under a flat power, the lead is allowed, and it leaves all those kinks."""
    original, model = model, without_flat_powers(model, tick)
    whole = Problems(model, 1).whole
    if lead.mode >= len(model.modes) or len(lead.inputs) != len(model.free_inputs) or whole.input_limits:
        return None
    held = dict(zip(model.free_inputs, lead.inputs, strict=True))
    if any(value <= 0 for name, value in held.items() if name in model.positive):
        return None
    try:
        rates = substitute(model.modes[lead.mode].rates, held)
        if not is_lipschitz(replace(whole, rates=(*rates, *model.roots)), {}, (), tick):
            return None
        sides = _Sides(model, dict(zip(model.states, rates, strict=True)), whole.initial, tick)
        if not sides.has_kinks:
            return None if model is original else model
        if not sides.are_all_left():
            return None
        modes = (
            replace(own, rates=sides.written(own.rates), outputs=sides.written(own.outputs)) for own in model.modes
        )
        return replace(model, modes=tuple(modes), source=None)
    except RatrealError:  # a division by zero, or a number past the limit
        return None


class _Sides:
    """A kink's sign is that of its argument just after the start, or 0 while none is known."""

    def __init__(
        self, model: OdeModel, motion: Mapping[str, Expression], start: Mapping[str, Expression], tick: Tick
    ) -> None:
        self._model, self._motion, self._start, self._tick = model, motion, start, tick
        self._arguments: dict[Expression, Expression] = {}  # inner kinks first
        evaluate([*model.roots, *motion.values()], self._at_start)
        self._signs, self.has_kinks = dict.fromkeys(self._arguments, number(0)), bool(self._arguments)

    def _at_start(self, step: Expression, operands: list[Expression]) -> Expression:
        if step.operation == "symbol":
            return self._start.get(step.detail, step)
        if (argument := absolute_of(step)) is not None and is_proved_zero(operands[0], self._tick):
            self._arguments[step] = argument
            return number(0)
        return rebuilt(step, operands)

    def written(self, formulas: Sequence[Expression]) -> tuple[Expression, ...]:
        found: dict[Expression, Expression] = {}
        for step in steps([*self._arguments.values(), *formulas]):
            if step in self._signs:
                found[step] = self._signs[step] * found[self._arguments[step]]
            else:
                found[step] = rebuilt(step, [found[operand] for operand in step.operands])
        return tuple(found[formula] for formula in formulas)

    def are_all_left(self) -> bool:
        # Another input could take another side of a kink that reads it.
        if not set(self._model.free_inputs).isdisjoint(symbols_in(self._signs)):
            return False
        waiting = [kink for kink, argument in self._arguments.items() if not is_proved_zero(argument, self._tick)]
        nested = evaluate(waiting, lambda step, below: max(below, default=0) + (step in self._signs))
        depths: dict[Expression, int] = dict(zip(waiting, nested, strict=True))
        for order in range(1, _HIGHEST_ORDER + 1):
            for depth in sorted({depths[kink] for kink in waiting}):
                if not self._settled([kink for kink in waiting if depths[kink] == depth], order):
                    return False
            if not (waiting := [kink for kink in waiting if self._signs[kink].rational == 0]):
                return True
        return False

    def _settled(self, kinks: Sequence[Expression], order: int) -> bool:
        """Gives each the sign of its term of that order, unless the terms grow too long."""
        motion = dict(zip(self._motion, self.written(list(self._motion.values())), strict=True))
        terms = list(self.written([self._arguments[kink] for kink in kinks]))
        for _ in range(order):
            self._tick()
            if len(steps(terms := derivative(terms, motion))) > _MOST_STEPS:
                return False
        self._signs.update(zip(kinks, map(self._sign, substitute(terms, self._start)), strict=True))
        return True

    def _sign(self, term: Expression) -> Expression:
        """Where it depends on the unknowns, it is a kink like any other, and a result names its side."""
        if is_proved_zero(term, self._tick):
            return number(0)
        found = proved_ranges([term], self._model.positive).get(term)
        if found is not None and found.is_nonzero:
            return number(1 if found.is_positive else -1)
        return call("sqrt", term**2) / term
