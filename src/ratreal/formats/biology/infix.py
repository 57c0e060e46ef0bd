"""Formulas typed as text, in the syntax of PEtab: in its tables, and after --observe."""

from collections.abc import Callable
from functools import cache
from typing import Any

from lark import Lark, Token, Transformer, UnexpectedInput, v_args

from ratreal.errors import RatrealError
from ratreal.exact.scalars import parse_number
from ratreal.expressions.expression import Expression, number, symbol
from ratreal.models.operators import applied, is_operator
from ratreal.models.terms import ONE, ZERO, undefined

# Tools disagree on a && b || c and on a < b < c, so these need brackets.
_GRAMMAR = r"""
?start: relation | relation ("&&" relation)+ -> every | relation ("||" relation)+ -> some
?relation: sum | sum RELATION sum -> binary
?sum: product | sum SIGN product -> binary
?product: signed | product FACTOR signed -> binary
?signed: power | SIGN signed -> sign | "!" signed -> negation
?power: atom | atom POWER signed -> binary
?atom: NUMBER -> numeral | NAME -> name | NAME "(" start ("," start)* ")" -> call | "(" start ")"
RELATION: /[<>]=?|[=!]=/
SIGN: /[-+]/
FACTOR: /\*(?!\*)|\//
POWER: /\^|\*\*/
NUMBER: /([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?/
NAME: /[A-Za-z_][A-Za-z_0-9]*/
%ignore /\s+/
"""
_SIGNS = {"+": "plus", "-": "minus", "*": "times", "/": "divide", "^": "power", "**": "power"}
_SIGNS |= {">": "gt", ">=": "geq", "<": "lt", "<=": "leq", "==": "eq", "!=": "neq"}
_SPELLINGS = {"pow": "power", "ceil": "ceiling", "Abs": "abs", "Min": "min", "Max": "max"}
_SPELLINGS |= {f"a{name}{h}": f"arc{name}{h}" for name in ("sin", "cos", "tan") for h in ("", "h")}
_WORDS = {"true": ONE, "false": ZERO, "inf": undefined("inf is not a finite number. Give one.")}


@v_args(inline=True)
class _Terms(Transformer[Token, Expression]):
    def every(self, *parts: Expression) -> Expression:
        return applied("and", *parts)

    def some(self, *parts: Expression) -> Expression:
        return applied("or", *parts)

    def binary(self, left: Expression, sign: Token, right: Expression) -> Expression:
        return applied(_SIGNS[sign], left, right)

    def sign(self, sign: Token, operand: Expression) -> Expression:
        return applied(_SIGNS[sign], operand)

    def negation(self, operand: Expression) -> Expression:
        return applied("not", operand)

    def numeral(self, text: Token) -> Expression:
        return number(parse_number(str(text)))

    def name(self, text: Token) -> Expression:
        return _WORDS.get(text.lower(), symbol(str(text)))

    def call(self, text: Token, *operands: Expression) -> Expression:
        name = "ln" if text == "log" and len(operands) == 1 else _SPELLINGS.get(text, str(text))
        if name == "log":
            raise RatrealError("tools disagree on which argument of log is the base. Write log(x)/log(base).")
        if not is_operator(name):
            raise RatrealError(f"{name:.40} is not a function. Check the spelling, or write a product with *.")
        if name == "piecewise" and len(operands) % 2 == 0:
            raise RatrealError("piecewise lacks its last argument. Add the value for when no condition holds.")
        return applied(name, *operands)


@cache
def _parser() -> Callable[[str], Any]:
    return Lark(_GRAMMAR, parser="lalr", transformer=_Terms()).parse


def parse_formula(text: str) -> Expression:
    try:
        formula: Expression = _parser()(text)
    except UnexpectedInput as error:
        is_cut_short = getattr(getattr(error, "token", None), "type", None) == "$END"
        fault = "ends too early" if is_cut_short else f"cannot go on with {text[error.pos_in_stream :]!r:.20}"
        raise RatrealError(
            f"the formula {text!r:.60} {fault}. Write products with *, decimals with a point, "
            "and brackets around each comparison."
        ) from None
    return formula
