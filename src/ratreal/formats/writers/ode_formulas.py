"""Formulas as `.ode` text that reads back as the same program, step for step."""

from collections import Counter
from collections.abc import Callable
from fractions import Fraction
from typing import NamedTuple

from ratreal.errors import RatrealError
from ratreal.expressions.expression import Expression, evaluate, steps, symbol
from ratreal.expressions.notation import ODE_NOTATION, fresh_names
from ratreal.limits import MAX_EXPONENT

SUM, PRODUCT, SIGNED, POWER, ATOM = range(5)
_LONGEST_REPEATED = 24  # characters; a longer term that recurs gets a name, or the text could grow exponentially
_LONGEST = 2000  # characters of any term, so that a line stays readable
_DEEPEST = 24  # brackets, well within what the reader takes
_KEYWORDS = ("not", "inf")  # in a study


class TextPiece(NamedTuple):
    text: str
    level: int
    depth: int = 0

    def binding(self, level: int) -> str:
        return self.text if self.level >= level else f"({self.text})"


Spelling = Callable[[Expression, list[TextPiece]], TextPiece]


def texts_of(
    roots: list[Expression], taken: set[str], spell: Spelling | None = None
) -> tuple[dict[Expression, str], list[str]]:
    """The text of each root, and the helpers that stand for terms that recur or would be too long or deep."""
    uses = Counter([*set(roots), *(operand for step in steps(roots) for operand in step.operands)])
    fresh = fresh_names("w", taken)
    helpers = []

    def rule(step: Expression, operands: list[TextPiece]) -> TextPiece:
        piece = (spell or piece_of)(step, operands)
        if piece.depth < _DEEPEST and len(piece.text) <= (_LONGEST if uses[step] == 1 else _LONGEST_REPEATED):
            return piece
        if step.operation in ("symbol", "time"):
            return piece
        helpers.append(f"{(name := next(fresh))} = {piece.text}")
        return piece_of(symbol(name), [])

    return {root: piece.text for root, piece in zip(roots, evaluate(roots, rule), strict=True)}, helpers


def piece_of(step: Expression, operands: list[TextPiece]) -> TextPiece:
    operation = step.operation
    if operation == "xi":
        raise RatrealError("an activation without a closed form cannot be written as .ode. Write JSON instead.")
    if operation == "number":
        return number_piece(step.detail)
    if not operands:
        return TextPiece("pi()" if operation == "pi" else name_text(step.detail), ATOM)
    left, right = operands[0], operands[-1]
    if operation == "^":
        return TextPiece(f"{left.binding(ATOM)}^{step.detail}", POWER, left.depth + 1)
    if len(operands) == 1:
        return TextPiece(f"{operation}({left.text})", ATOM, left.depth + 1)
    if operation == "-" and step.operands[0].rational == 0:
        return TextPiece(f"-{right.binding(POWER)}", SIGNED, right.depth + 1)
    level, sign = (SUM, f" {operation} ") if operation in "+-" else (PRODUCT, operation)
    depth = max(left.depth + (left.level != level), right.depth + 1)
    return TextPiece(f"{left.binding(level)}{sign}{right.binding(level + 1)}", level, depth)


def number_piece(value: Fraction) -> TextPiece:
    above, below = (_integer(abs(part)) for part in value.as_integer_ratio())
    text = "-" * (value < 0) + above + f"/{below}" * (value.denominator > 1)
    return TextPiece(text, PRODUCT if value.denominator > 1 else SIGNED if value < 0 else ATOM, 1)


def _integer(value: int) -> str:
    """One that is too long for a literal is written as a sum."""
    if value < 10**MAX_EXPONENT:
        return str(value)
    terms: list[str] = []
    while value:
        value, digits = divmod(value, 10**MAX_EXPONENT)
        terms.append(str(digits) + f"*1e{MAX_EXPONENT}" * len(terms))
    return f"({' + '.join(terms)})"


def name_text(name: str) -> str:
    return f'"{name}"' if name in _KEYWORDS else ODE_NOTATION.name(name)
