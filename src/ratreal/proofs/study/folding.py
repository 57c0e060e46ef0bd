"""Putting known values into formulas, and finding the states that stay at 0.

Lemma. If some states start at 0, and their rates are analytic at the start and 0 while they all are, then they stay
at 0. Analyticity makes the solution unique: x' = sqrt(x) has several.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence

from ratreal.expressions.expression import Expression, number, rebuilt, steps, symbol

ZERO = number(0)
# These are analytic and 0 where their first operand is 0.
_KEEP_ZERO = ("/", "^", "sin", "tanh", "atan", "erf")
Test = Callable[[Expression], bool]


def with_switches(roots: Sequence[Expression], values: Mapping[str, int]) -> list[Expression]:
    """A branch that is not taken vanishes, whatever it holds. So put switches in first."""
    return _folded(roots, {name: number(value) for name, value in values.items()}, None)


def with_values(
    roots: Sequence[Expression], values: Mapping[str, Expression], is_positive: Test = lambda _: False
) -> list[Expression]:
    """What is then undefined, such as 0 × log 0, stays as it is. But 0^h is 0 if h `is_positive`."""
    return _folded(roots, values, is_positive)


def _folded(
    roots: Sequence[Expression], values: Mapping[str, Expression], is_positive: Test | None
) -> list[Expression]:
    changed = {symbol(name): value for name, value in values.items()}
    undefined: set[Expression] = set()
    for step in steps(roots) if changed else ():
        if not step.operands or (
            changed.keys().isdisjoint(step.operands) and not undefined and ZERO not in step.operands
        ):
            continue
        operands = tuple(changed.get(operand, operand) for operand in step.operands)
        if is_positive and _is_power_of_zero(step, operands, undefined, is_positive):
            changed[step] = ZERO
        elif _is_undefined(step.operation, operands) or (is_positive and not undefined.isdisjoint(operands)):
            changed[step] = Expression(step.operation, operands, step.detail)
            undefined.add(changed[step])
        elif operands != step.operands:
            changed[step] = ZERO if step.operation == "-" and operands[0] is operands[1] else rebuilt(step, operands)
    return [changed.get(root, root) for root in roots]


def _is_undefined(operation: str, operands: Sequence[Expression]) -> bool:
    if operation not in ("/", "log", "sqrt") or (value := operands[-1].rational) is None:
        return False
    return value == 0 if operation == "/" else value < 0 or (value == 0 and operation == "log")


def _is_power_of_zero(
    step: Expression, operands: Sequence[Expression], undefined: Collection[Expression], is_positive: Test
) -> bool:
    if step.operation != "exp" or operands[0].operation != "*":
        return False
    return any(
        log.operation == "log" and log.operands[0] is ZERO and exponent not in undefined and is_positive(exponent)
        for exponent, log in (operands[0].operands, operands[0].operands[::-1])
    )


def staying_zero(
    changes: Iterable[tuple[str, Expression]], candidates: Collection[str], is_nonzero_at_start: Test
) -> set[str]:
    """The most of the `candidates`, which start at 0, whose `changes` (rates, and values assigned) keep them there."""
    targets: dict[Expression, list[Expression]] = defaultdict(list)
    for state, change in changes:
        if state in candidates:
            targets[change].append(symbol(state))
    order = steps(targets)
    readers: dict[Expression, list[Expression]] = defaultdict(list)
    singular: set[Expression] = set()
    for step in order:
        for operand in step.operands:
            readers[operand].append(step)
        is_bounded = step.operation in ("/", "log", "sqrt")
        if not singular.isdisjoint(step.operands) or (is_bounded and not is_nonzero_at_start(step.operands[-1])):
            singular.add(step)

    def may_move(step: Expression) -> bool:
        if step.operation in ("+", "-", "*", *_KEEP_ZERO):
            flags = [operand in moving for operand in step.operands]
            return all(flags) if step.operation == "*" else flags[0] if step.operation in _KEEP_ZERO else any(flags)
        return step.detail not in candidates if step.operation == "symbol" else step is not ZERO

    moving: set[Expression] = set()
    pending = [step for step in order if step in singular or may_move(step)]
    while pending:
        if (step := pending.pop()) not in moving:
            moving.add(step)
            pending += [*targets.get(step, ()), *filter(may_move, readers[step])]
    return {state for state in candidates if symbol(state) not in moving}
