"""Roots and rational powers that are plainly something simpler."""

from collections.abc import Collection
from fractions import Fraction

from flint import fmpz

from ratreal.expressions.expression import ARITHMETIC, Expression, call, evaluate, number, rebuilt

# A decimal such as 0.333333 asks for a root that no formula has.
_HIGHEST_DEGREE = 64


def as_power(step: Expression) -> tuple[Expression, Fraction] | None:
    """The base and the exponent of a square root or its power, or of exp(c log z) with a rational c."""
    if step.operation == "^" and step.operands[0].operation == "sqrt":
        return step.operands[0].operands[0], Fraction(step.detail, 2)
    if step.operation == "sqrt":
        return step.operands[0], Fraction(1, 2)
    if step.operation == "exp":
        inner, exponent = step.operands[0], Fraction(1)
        while inner.operation in ("*", "/"):
            left, right = inner.operands
            if right.rational is not None:
                inner, exponent = left, ARITHMETIC[inner.operation](exponent, right.rational)
            elif left.rational is not None and inner.operation == "*":
                inner, exponent = right, exponent * left.rational
            else:
                return None
        return (inner.operands[0], exponent) if inner.operation == "log" else None
    return None


def as_unknown_power(step: Expression, parameters: Collection[str]) -> tuple[Expression, str] | None:
    """The base, and the name of an exponent that is one of the `parameters`."""
    if step.operation == "exp" and step.operands[0].operation == "*":
        for exponent, logarithm in (step.operands[0].operands, step.operands[0].operands[::-1]):
            if exponent.operation == "symbol" and exponent.detail in parameters and logarithm.operation == "log":
                return logarithm.operands[0], exponent.detail
    return None


def absolute_of(step: Expression) -> Expression | None:
    """A formula of which the step is plainly the absolute value."""
    return plain_root(step.operands[0], 2) if step.operation == "sqrt" else None


def absolute_by_factors(formula: Expression) -> Expression:
    """Each factor has a kink of its own, so that a result can name its side, or leave an input's to the user."""

    def rule(step: Expression, sizes: list[Expression]) -> Expression:
        if step.operation in ("*", "/", "^"):
            return rebuilt(step, sizes)
        return sizes[1] if step.operation == "-" and step.operands[0].rational == 0 else call("sqrt", step**2)

    return evaluate([formula], rule)[0]


def legs_of(square: Expression) -> list[Expression]:
    """Formulas whose squares sum to this one. There are none unless that is plain."""
    pending = [square]
    legs: dict[Expression, None] = {}
    for term in pending:
        if term.operation == "+":
            pending += (operand for operand in term.operands if operand not in pending)
        elif (leg := plain_root(term, 2)) is None:
            return []
        else:
            legs[leg] = None
    return list(legs)


def plain_root(formula: Expression, degree: int) -> Expression | None:
    """One whose power of that degree is the formula, if that is a product of such powers and positive numbers."""

    def rule(step: Expression, roots: list[Expression | None]) -> Expression | None:
        if step.operation == "^" and step.detail % degree == 0:
            return step.operands[0] ** int(step.detail // degree)
        if step.rational is not None and step.rational > 0:
            return call("sqrt", step) if degree == 2 else _rational_root(step.rational, degree)
        if step.operation == "*" and degree == 2 and step.operands[0] is step.operands[1]:
            return step.operands[0]
        if step.operation in ("*", "/") and None not in roots:
            product: Expression = ARITHMETIC[step.operation](*roots)
            return product
        return None

    if degree > _HIGHEST_DEGREE:
        return None
    if degree == 1:
        return formula
    return evaluate([formula], rule)[0] if formula.operation in ("*", "/") else rule(formula, [])


def _rational_root(value: Fraction, degree: int) -> Expression | None:
    root = Fraction(*(int(fmpz(part).root(degree)) for part in value.as_integer_ratio()))
    return number(root) if root**degree == value else None
