"""Leaving out the kinks that no solution reaches, because some states keep their signs.

Lemma. Let some states start in an open orthant, and write each absolute value whose argument has one sign there as plus
or minus that argument. Let their rates then be analytic on the closed orthant, and on each face x_i = 0 let f_i be 0 or
point inwards. Until a first of them is 0, these formulas hold, and |x_i|' ≥ -L |x_i| for a Lipschitz constant L. So by
Grönwall's inequality none ever is. That holds from every start nearby too, so the two models have the same ranks.
A rate that never points to its face within the open orthant need not be analytic on the closed one.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from flint import arb

from ratreal.errors import RatrealError
from ratreal.expressions.expression import Expression, evaluate, rebuilt, steps, substitute, symbol, symbols_in
from ratreal.expressions.ranges import LINE, POSITIVE, End, MayBeSingular, Range, ranges
from ratreal.models.ode import OdeModel
from ratreal.precision import working_precision
from ratreal.proofs.ode.assumptions import positive_sentence
from ratreal.proofs.ode.placement import may_be_positive
from ratreal.proofs.ode.problems import Problems
from ratreal.proofs.ode.roots import absolute_of
from ratreal.proofs.ode.zero import is_proved_zero
from ratreal.reaching import reached
from ratreal.watch import Tick

_NOT_NEGATIVE = Range(End(arb(0), False), LINE.high)
# Fixed, so that `check` and `verify` find the same model.
_INTERVAL_BITS = 128

Box = Mapping[str, Range]


@dataclass(frozen=True)
class SignedModel:
    """It has the original's solutions, if what it `assumes` holds. The states in `signs` keep those."""

    model: OdeModel
    signs: Mapping[str, int]
    assumes: tuple[str, ...]


def signed_model(model: OdeModel, tick: Tick) -> SignedModel | None:
    """None unless a kink goes. Unknowns of no stated sign are positive, if they can be and more kinks then go."""
    if not _roots(model):
        return None
    unknowns = [name for name, start in zip(model.states, model.initial, strict=True) if start is None]
    undeclared = [name for name in (*unknowns, *model.parameters) if name not in (*model.positive, *model.real)]
    with working_precision(_INTERVAL_BITS):
        best, by_default = (_signed(model, assumed, tick) for assumed in ((), undeclared))
    whole = Problems(model, 1).whole
    if _roots(by_default.model) < _roots(best.model) and may_be_positive(by_default.model.positive, whole, tick):
        best = by_default
    return best if _roots(best.model) < _roots(model) else None


def questions_with_signs(model: OdeModel) -> set[str]:
    """With nothing unknown, observability is about starts anywhere, which need not keep the signs."""
    problems = Problems(model, 1)
    return problems.applicable - ({"observability"} if problems.asks_for_states else set())


def _roots(model: OdeModel) -> int:
    return sum(step.operation == "sqrt" for step in steps(model.roots))


def _signed(model: OdeModel, assumed: Collection[str], tick: Tick) -> SignedModel:
    names = (*model.states, *model.parameters, *model.inputs)
    start = {name: POSITIVE if name in model.positive or name in assumed else LINE for name in names}
    starts = {name: own or symbol(name) for name, own in zip(model.states, model.initial, strict=True)}
    sources = {name: symbols_in(mode.rates[at] for mode in model.modes) for at, name in enumerate(model.states)}
    relevant = reached(symbols_in(step for step in steps(model.roots) if step.operation == "sqrt"), sources)
    signs = {name: sign for name, own in starts.items() if name in relevant and (sign := _sign(own, start))}
    while True:
        box = start | {name: _on_side(POSITIVE, signs.get(name, 0)) for name in model.states}
        closed = {name: _NOT_NEGATIVE if name in model.inputs and name in model.positive else box[name] for name in box}
        closed |= {name: _on_side(_NOT_NEGATIVE, sign) for name, sign in signs.items()}
        modes = [
            replace(mode, rates=_unkinked(mode.rates, box, tick), outputs=_unkinked(mode.outputs, box, tick))
            for mode in model.modes
        ]
        rates = (pair for mode in modes for pair in zip(model.states, mode.rates, strict=True) if pair[0] in signs)
        falling = ((name, rate) for name, rate in rates if not _is_not_negative(signs[name] * rate, box))
        if not (leaving := {name for name, rate in falling if not _keeps_sign(name, signs[name], rate, closed, tick)}):
            break
        signs = {name: sign for name, sign in signs.items() if name not in leaving}
    read = (relevant - set(model.states)).union(symbols_in(starts[name] for name in signs))
    used = [name for name in assumed if name in read]
    signed = replace(model, modes=tuple(modes), positive=(*model.positive, *used))
    return SignedModel(signed, signs, (positive_sentence(used, model),) if used else ())


def _on_side(half: Range, sign: int) -> Range:
    return {1: half, -1: half.negated, 0: LINE}[sign]


def _sign(formula: Expression, box: Box) -> int:
    """0 unless intervals show it."""
    try:
        (found,) = ranges([formula], box)
    except MayBeSingular:
        return 0
    return found.is_positive - found.negated.is_positive


def _unkinked(formulas: Sequence[Expression], box: Box, tick: Tick) -> tuple[Expression, ...]:
    def rule(step: Expression, operands: list[Expression]) -> Expression:
        step = rebuilt(step, operands)
        if (root := absolute_of(step)) is not None:
            if is_proved_zero(root, tick):
                return root  # the number 0 would fold away a factor that is not defined
            if sign := _sign(root, box):
                return root if sign > 0 else -root
        return step

    return tuple(evaluate(formulas, rule))


def _keeps_sign(state: str, sign: int, rate: Expression, closed: Box, tick: Tick) -> bool:
    tick()
    try:
        ranges([rate], closed)
        return _is_not_negative(sign * substitute([rate], {state: 0})[0], closed)
    except (MayBeSingular, RatrealError):
        return False


def _is_not_negative(formula: Expression, box: Box) -> bool:
    try:
        return bool(ranges([formula], box)[0].low.value >= 0)
    except MayBeSingular:
        return False
