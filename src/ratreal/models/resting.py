"""Where states are at rest, if their rates are affine in them."""

import random
from fractions import Fraction

from ratreal.errors import RatrealError
from ratreal.expressions.enclosures import ball, enclose, excludes_zero
from ratreal.expressions.expression import Expression, depending_on, derivative, steps, substitute, symbols_in
from ratreal.models.terms import ZERO, Identifiers, Lowering
from ratreal.precision import working_precision

# Elimination makes a cubic number of steps. More states than this come to rest by an equilibration.
_MOST_SOLVED = 40
_PIVOT_BITS = 256


def solved_rest(rates: dict[str, Expression]) -> dict[str, Expression] | None:
    """The one point where these terms are 0. None unless they are proved to be affine and regular in their states."""
    if len(rates) > _MOST_SOLVED:
        return None
    states, lower = list(rates), Lowering(Identifiers(symbols_in(rates.values())))
    try:
        equations = list(map(lower, rates.values()))
    except RatrealError as error:
        raise RatrealError(f"at the start, {error}") from None
    if lower.switches or not _is_affine(equations, states):
        return None
    columns = [derivative(equations, {state: 1}) for state in states]
    constants = substitute(equations, dict.fromkeys(states, 0))
    solution = _solved([[*row, -constant] for *row, constant in zip(*columns, constants, strict=True)])
    return None if solution is None else dict(zip(states, solution, strict=True))


def _is_affine(equations: list[Expression], names: list[str]) -> bool:
    moving = depending_on(names, equations)
    for step in (step for step in steps(equations) if step in moving and step.operands):
        is_linear = step.operation == "*" and not moving.issuperset(step.operands)
        if not (
            is_linear or step.operation in ("+", "-") or (step.operation == "/" and step.operands[1] not in moving)
        ):
            return False
    return True


def _solved(rows: list[list[Expression]]) -> list[Expression] | None:
    """Gauss-Jordan elimination. A pivot must be proved not to be 0, by its value at one point."""
    rng = random.Random(0)
    entries = [entry for row in rows for entry in row]
    with working_precision(_PIVOT_BITS):
        point = {name: ball(Fraction(rng.randrange(2**30, 2**31), 2**30)) for name in symbols_in(entries)}
        for place in range(len(rows)):
            column = enclose([row[place] for row in rows[place:]], point)
            chosen = next((index for index, value in enumerate(column, place) if excludes_zero(value)), None)
            if chosen is None:
                return None
            rows[place], rows[chosen] = rows[chosen], rows[place]
            pivot = rows[place]
            for row in (row for row in rows if row is not pivot and row[place] is not ZERO):
                factor = row[place] / pivot[place]
                row[place:] = [
                    ZERO,
                    *(a - factor * b for a, b in zip(row[place + 1 :], pivot[place + 1 :], strict=True)),
                ]
    return [_quotient(row[-1], row[place]) for place, row in enumerate(rows)]


def _quotient(top: Expression, bottom: Expression) -> Expression:
    """Without the two minus signs that -kin/-kout would have."""
    opposites = list(map(_opposite, (top, bottom)))
    return opposites[0] / opposites[1] if opposites[0] and opposites[1] else top / bottom


def _opposite(value: Expression) -> Expression | None:
    """Of one that has a minus sign."""
    if value.operation == "-" and value.operands[0] is ZERO:
        return value.operands[1]
    return -value if (value.rational or 0) < 0 else None
