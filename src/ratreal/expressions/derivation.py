"""Finding the differential system of a function that is given by a formula in z."""

from ratreal.errors import RatrealError
from ratreal.expressions.differential import DifferentialSystem, from_closed_forms, xi_name
from ratreal.expressions.expression import ARITHMETIC, Expression, derivative, evaluate, steps, symbol

MAX_FUNCTIONS = 32


def system_of(formula: Expression) -> DifferentialSystem:
    """Give a ξ to each subterm that is not rational in the others, and to those of their derivatives."""
    functions: list[Expression] = []
    value = _in_terms_of(functions, formula)
    pairs: list[tuple[Expression, Expression]] = []
    while len(pairs) < len(functions):
        check_size(len(functions))
        function = functions[len(pairs)]
        pairs.append((function, _in_terms_of(functions, derivative([function], {"z": 1})[0])))
    return from_closed_forms(value, *pairs)


def check_size(functions: int) -> None:
    if functions > MAX_FUNCTIONS:
        raise RatrealError(f"the activation needs more than the limit of {MAX_FUNCTIONS} functions ξ. Simplify it.")


def _in_terms_of(functions: list[Expression], formula: Expression) -> Expression:
    """`formula` as a rational expression in the ξ that stand for `functions`, which grows as needed."""
    varying: set[Expression] = set()
    for step in steps([formula]):
        if step.operation == "symbol" or varying.intersection(step.operands):
            varying.add(step)

    def is_arithmetic(step: Expression) -> bool:
        return step in varying and (step.operation in ARITHMETIC or step.operation == "^")

    outermost = {formula}
    for step in reversed(steps([formula])):
        if step in outermost and is_arithmetic(step):
            outermost.update(step.operands)

    def rule(step: Expression, operands: list[Expression]) -> Expression:
        if step not in outermost or step.rational is not None:
            return step
        if is_arithmetic(step):
            return Expression(step.operation, tuple(operands), step.detail)
        if step not in functions:
            functions.append(step)
        return symbol(xi_name(functions.index(step)))

    return evaluate([formula], rule)[0]
