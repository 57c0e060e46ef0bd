"""Long sums and products of expressions, as balanced trees."""

from collections.abc import Iterable

from ratreal.expressions.expression import ARITHMETIC, Expression, number


def total(terms: Iterable[Expression]) -> Expression:
    return _balanced("+", list(terms) or [number(0)])


def product(factors: Iterable[Expression]) -> Expression:
    return _balanced("*", list(factors) or [number(1)])


def _balanced(operation: str, items: list[Expression]) -> Expression:
    """A chain would copy its growing result at each step when it is expanded or printed."""
    combine = ARITHMETIC[operation]
    if not any(item.operation == "number" for item in items):
        combine = lambda *pair: Expression(operation, pair)  # noqa: E731
    while len(items) > 1:
        items = [*map(combine, items[::2], items[1::2]), *items[len(items) // 2 * 2 :]]
    return items[0]
