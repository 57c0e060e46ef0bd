"""Putting known values into formulas, and finding the states that stay at 0.

Lemma. If some states start at 0, and their rates are analytic at the start and 0 while they all are, then they stay
at 0. Analyticity makes the solution unique: x' = sqrt(x) has several.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence

from ratreal.expressions.expression import Expression, evaluate, number, rebuilt, steps, symbol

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


def with_settings(
    roots: Sequence[Expression], values: Mapping[str, Expression], is_positive: Test = lambda _: False
) -> list[Expression]:
    """The same, but a setting of 0 may guard a branch as a switch does: a product with it is 0."""
    return _folded(roots, values, is_positive, zero_guards=True)


def _folded(
    roots: Sequence[Expression],
    values: Mapping[str, Expression],
    is_positive: Test | None,
    *,
    zero_guards: bool = False,
) -> list[Expression]:
    changed: dict[Expression, Expression] = {}
    undefined: set[Expression] = set()
    for step in steps(roots) if values else ():
        if not (old := step.operands):
            if step.operation == "symbol" and step.detail in values:
                changed[step] = values[step.detail]
            continue
        left, right = changed.get(old[0], old[0]), changed.get(old[-1], old[-1])
        operands, is_same = (left, right)[: len(old)], left is old[0] and right is old[-1]
        if is_same and right is not ZERO and not undefined:
            continue
        is_guarded = zero_guards and step.operation == "*" and ZERO in operands and not is_same
        if is_guarded or (is_positive and undefined and _is_power_of_zero(step, operands, undefined, is_positive)):
            changed[step] = ZERO
        elif _is_undefined(step.operation, operands) or (is_positive and (left in undefined or right in undefined)):
            changed[step] = Expression(step.operation, operands, step.detail)
            undefined.add(changed[step])
        elif not is_same:
            changed[step] = _simplified(step, left, right) or rebuilt(step, operands)
    return [changed.get(root, root) for root in roots]


def _simplified(step: Expression, left: Expression, right: Expression) -> Expression | None:
    if step.operation == "*" and (left is ZERO or right is ZERO):
        return ZERO
    if step.operation in ("+", "-") and right is ZERO:
        return left
    return ZERO if step.operation == "-" and left is right else None


def without_idle_choices(roots: Sequence[Expression]) -> list[Expression]:
    """c a + (1 - c) a is a: a choice between equal branches."""

    def rule(step: Expression, operands: list[Expression]) -> Expression:
        for one, other in (operands, operands[::-1]) if step.operation == "+" else ():
            is_same = one.operation == "*" == other.operation and one.operands[1] is other.operands[1]
            if is_same and one.operands[0] is 1 - other.operands[0]:
                return one.operands[1]
        return step if tuple(operands) == step.operands else Expression(step.operation, tuple(operands), step.detail)

    return evaluate(roots, rule)


def divisors_in(roots: Iterable[Expression]) -> list[Expression]:
    """With the arguments of logarithms, which powers hold."""
    return list(dict.fromkeys(step.operands[-1] for step in steps(roots) if step.operation in ("/", "log")))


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
        operation, operands = step.operation, step.operands
        if operation == "*":
            return operands[0] in moving and operands[1] in moving
        if operation in ("+", "-"):
            return operands[0] in moving or operands[1] in moving
        if operation in _KEEP_ZERO:
            return operands[0] in moving
        return step.detail not in candidates if operation == "symbol" else step is not ZERO

    moving: set[Expression] = set()
    pending = [step for step in order if step in singular or may_move(step)]
    while pending:
        if (step := pending.pop()) not in moving:
            moving.add(step)
            pending += [*targets.get(step, ()), *filter(may_move, readers[step])]
    return {state for state in candidates if symbol(state) not in moving}
