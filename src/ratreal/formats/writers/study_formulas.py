"""A study's formulas as they would be typed: with conditions in place of products of switches, and with decimals.

Each pattern here is just what the reader makes of the text that is written for it. So nothing is approximate, though
arithmetic on a condition, such as 1 - (a != b), may come back in another form of the same value.
"""

from collections.abc import Sequence
from decimal import Decimal
from fractions import Fraction

from ratreal.expressions.expression import Expression, call, evaluate, symbol
from ratreal.formats.writers.ode_formulas import ATOM, POWER, SIGNED, SUM, TextPiece, number_piece, piece_of
from ratreal.limits import MAX_EXPONENT
from ratreal.models.study import Study
from ratreal.models.terms import ONE, ZERO

_OR, _AND, _NOT, _COMPARISON = range(SUM - 4, SUM)
_OPPOSITES = {">": "<=", ">=": "<"}
_LOGARITHMS = {call("log", 10): "log10", call("log", 2): "log2"}
_LONGEST_DECIMAL = 60  # digits, which holds a float64 of ordinary size


def _call(function: str, *operands: Expression) -> Expression:
    return Expression("call", operands, function)


class Restatement:
    """Programs with the further steps "compare", "and", "or", "not", "call", "pow" and "time", for `spelled`."""

    def __init__(self, study: Study, time: str) -> None:
        self._opposite: dict[Expression, Expression] = {}
        self._known: dict[Expression, Expression] = {}
        if study.model.clock:
            self._known[symbol(study.model.clock)] = Expression("time", (), time)
        for switch in study.switches:
            argument = self([switch.argument])[0]
            if switch.kind in _OPPOSITES:
                sides = argument.operands if argument.operation == "-" else (argument, ZERO)
                made = self._pair(
                    *(Expression("compare", sides, kind) for kind in (switch.kind, _OPPOSITES[switch.kind]))
                )
            else:
                made = _call(switch.kind, argument)
            self._known[symbol(switch.name)] = made

    def __call__(self, roots: Sequence[Expression]) -> list[Expression]:
        return evaluate(roots, self._rule)

    def _rule(self, step: Expression, operands: list[Expression]) -> Expression:
        if step not in self._known:
            found = self._logical(step, operands) or _function(step, operands)
            self._known[step] = found or Expression(step.operation, tuple(operands), step.detail)
        return self._known[step]

    def _pair(self, condition: Expression, opposite: Expression) -> Expression:
        self._opposite |= {condition: opposite, opposite: condition}
        return condition

    def _logical(self, step: Expression, operands: list[Expression]) -> Expression | None:
        if len(operands) != 2:
            return None
        (left, right), opposite = operands, self._opposite
        sides = left.operands
        borders = (left.detail, right.detail) if right.operands == sides else None
        if step.operation == "-" and left is ONE:
            return opposite.get(right)
        if step.operation == "*" and left in opposite:
            if borders == (">=", "<="):
                return self._pair(Expression("compare", sides, "=="), Expression("compare", sides, "!="))
            if right in opposite:
                return self._pair(Expression("and", (left, right)), Expression("or", (opposite[left], opposite[right])))
            return _call("if", left, right, ZERO)
        if step.operation != "+":
            return None
        if borders == ("<", ">"):  # a number that counts as true unless it is 0
            value = sides[0] if sides[1] is ZERO else Expression("-", sides)
            is_zero = Expression("not", (_call("if", value, ONE, ZERO) if value in opposite else value,))
            return self._pair(Expression("not", (is_zero,)), is_zero)
        for condition, chosen in self._guarded(step.operands[0]):
            for other, otherwise in self._guarded(step.operands[1]):
                if other is opposite[condition]:
                    return _choice(condition, chosen, otherwise)
        return None

    def _guarded(self, step: Expression) -> list[tuple[Expression, ...]]:
        """The ways to read it as a condition times a value."""
        ways = [(self._known[step], ONE)]
        if step.operation == "*":
            ways.append((self._known[step.operands[0]], self._known[step.operands[1]]))
        return [way for way in ways if way[0] in self._opposite]


def _choice(condition: Expression, chosen: Expression, otherwise: Expression) -> Expression:
    if condition.detail == ">" and condition.operands in ((chosen, otherwise), (otherwise, chosen)):
        return _call("max" if condition.operands[0] is chosen else "min", *condition.operands)
    if otherwise.detail == "if" and otherwise.operation == "call":
        inner, first, last = otherwise.operands
        return (
            _call("piecewise", chosen, condition, first, inner, last)
            if _is_value(chosen, first, last)
            else _call("if", condition, chosen, otherwise)
        )
    if otherwise.detail == "piecewise" and otherwise.operation == "call" and _is_value(chosen):
        return _call("piecewise", chosen, condition, *otherwise.operands)
    return _call("if", condition, chosen, otherwise)


def _is_value(*steps: Expression) -> bool:
    """The reader takes a condition in a value's place for a slip."""
    return not any(step.operation in ("compare", "and", "or", "not") for step in steps)


def _function(step: Expression, operands: list[Expression]) -> Expression | None:
    if not operands:
        return None
    first, last, inner = operands[0], operands[-1], operands[0].operands
    if step.operation == "sqrt" and (first.operation, first.detail) == ("^", 2):
        return _call("abs", *inner)
    if step.operation == "^" and first.operation == "sqrt" and step.detail % 2:
        return Expression("pow", (*inner, ONE * Fraction(step.detail, 2)))
    if step.operation == "/" and first.operation == "log" and last in _LOGARITHMS:
        return _call(_LOGARITHMS[last], *inner)
    if step.operation == "*" and last.rational == Fraction(1, 2) and first.operation == "+":
        return _call("relu", inner[0]) if inner[1] is _call("abs", inner[0]) else None
    if step.operation == "exp" and first.operation == "*" and inner[1].operation == "log":
        exponent = inner[0].rational
        if exponent is None or (exponent.denominator > 2 and abs(exponent) <= MAX_EXPONENT):
            return Expression("pow", (*inner[1].operands, inner[0]))
    return None


def as_trigger(condition: Expression) -> Expression:
    is_truth = condition.operation == "not" and condition.operands[0].operation == "not"
    return condition.operands[0].operands[0] if is_truth else condition


def spelled(step: Expression, operands: list[TextPiece]) -> TextPiece:
    depth = 1 + max((operand.depth for operand in operands), default=0)
    match step.operation:
        case "number":
            return decimal_piece(step.detail)
        case "time":
            return TextPiece(step.detail, ATOM)
        case "call":
            return TextPiece(f"{step.detail}({', '.join(operand.text for operand in operands)})", ATOM, depth)
        case "pow":
            return TextPiece("^".join(operand.binding(ATOM) for operand in operands), POWER, depth)
        case "compare":
            return TextPiece(f" {step.detail} ".join(operand.binding(SUM) for operand in operands), _COMPARISON, depth)
        case "not":
            return TextPiece(f"not {operands[0].binding(ATOM)}", _NOT, depth)
        case "and" | "or":
            level = _AND if step.operation == "and" else _OR
            return TextPiece(
                f"{operands[0].binding(level)} {step.operation} {operands[1].binding(level + 1)}", level, depth
            )
    return piece_of(step, operands)


def decimal_piece(value: Fraction) -> TextPiece:
    """A fraction, if its decimal is long or does not end."""
    scaled = value * 10**MAX_EXPONENT
    if value and scaled.denominator == 1 and abs(value) < 10**MAX_EXPONENT:
        whole = str(abs(scaled.numerator))
        if len(digits := whole.rstrip("0")) <= _LONGEST_DECIMAL:
            decimal = Decimal((value < 0, tuple(map(int, digits)), len(whole) - len(digits) - MAX_EXPONENT))
            text = format(decimal, "f" if -5 <= decimal.adjusted() < 9 else "e").replace("e+", "e")
            return TextPiece(text, SIGNED if value < 0 else ATOM, 1)
    return number_piece(value)
