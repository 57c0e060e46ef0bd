"""An expression in a certificate: its steps in order, each with the places of its operands. The last is its value."""

from typing import Any

from ratreal.errors import RatrealError
from ratreal.expressions.expression import ARITHMETIC, FUNCTIONS, PI, Expression, number, rebuilt, steps, symbol
from ratreal.proofs.reading import FRACTION, Codec, malformed

# Far above any power that a model or a witness has, and low enough to be raised at once.
_HIGHEST_POWER = 100_000


def formula_data(formula: Expression) -> list[list[Any]]:
    """
    >>> formula_data(2 * symbol("a") ** 3)
    [['number', '2'], ['symbol', 'a'], ['^', 1, 3], ['*', 0, 2]]
    """
    places = {step: place for place, step in enumerate(steps([formula]))}
    data = []
    for step in places:
        detail = [] if step.detail is None else [step.detail if step.operation == "^" else str(step.detail)]
        data.append([step.operation, *(places[operand] for operand in step.operands), *detail])
    return data


def read_formula(data: Any) -> Expression:
    made: list[Expression] = []
    try:
        for step in data if isinstance(data, list) else ():
            made.append(_step(step, made))
    except RatrealError:  # a division by zero, or a number past the limit
        raise malformed("a formula") from None
    if not made:
        raise malformed("a formula")
    return made[-1]


def _step(data: Any, made: list[Expression]) -> Expression:
    def operand(place: Any) -> Expression:
        if type(place) is not int or not 0 <= place < len(made):
            raise malformed("a formula")
        return made[place]

    match data:
        case ["pi"]:
            return PI
        case ["symbol", str(name)] if '"' not in name:  # the stand-ins have a quote
            return symbol(name)
        case ["number", text]:
            return number(FRACTION.read(text, "a formula"))
        case ["^", base, int(exponent)] if 2 <= exponent <= _HIGHEST_POWER:
            return operand(base) ** exponent
        case [str(operation), *places] if len(places) == 2 * (operation in ARITHMETIC) + (operation in FUNCTIONS) > 0:
            return rebuilt(Expression(operation), list(map(operand, places)))
    raise malformed("a formula")


FORMULA = Codec(lambda data, what: read_formula(data), formula_data)
