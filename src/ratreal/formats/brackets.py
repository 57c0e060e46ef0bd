"""What stands between the lexer and the parser: lines joined inside brackets, and early refusals."""

from collections.abc import Iterator
from dataclasses import dataclass

from lark import Token
from lark.lark import PostLex

from ratreal.formats.syntax import TOO_DEEP, TextError
from ratreal.limits import MAX_DIMENSION, MAX_NESTING

_OPENING = frozenset(("_OPEN", "OPEN_ARRAY", "OPEN_SET"))
_CLOSING = frozenset(("_CLOSE", "_CLOSE_ARRAY", "_CLOSE_SET"))
_OPERAND_ENDS = _CLOSING | {"NAME", "NUMBER", "QUOTED", "PRIME", "TRANSPOSE"}
# The syntax tree holds the exact limit, but it is built only once the innermost operand is reached.
_FAR_TOO_DEEP = 10 * MAX_NESTING


@dataclass(slots=True)
class _Bracket:
    """`outer` operations surround its content, and at least `waiting` more await their right operand."""

    outer: int
    waiting: int = 0
    commas: int = 0


class Brackets(PostLex):
    always_accept = ("_END",)

    def process(self, stream: Iterator[Token]) -> Iterator[Token]:
        opened, follows_operand = [_Bracket(0)], False
        for token in stream:
            if token.value == "\n" and len(opened) > 1:
                continue
            if token.type in _OPENING:
                only_groups = token.value == "(" and not follows_operand
                opened.append(_Bracket(opened[-1].outer + opened[-1].waiting + (not only_groups)))
            elif token.type in _CLOSING and len(opened) > 1:
                opened.pop()
            else:
                _count(token, opened[-1], follows_operand)
            _check(token, opened)
            follows_operand = token.type in _OPERAND_ENDS
            yield token


def _count(token: Token, bracket: _Bracket, follows_operand: bool) -> None:
    if token.type == "POWER" or (token.type == "ADD" and not follows_operand):
        bracket.waiting += 1
    elif token.type in ("ADD", "MULTIPLY"):
        bracket.waiting = 1
    elif token.type not in _OPERAND_ENDS:
        bracket.waiting = 0
        bracket.commas += token.value == ","


def _check(token: Token, opened: list[_Bracket]) -> None:
    if opened[-1].outer + opened[-1].waiting > _FAR_TOO_DEEP:
        raise TextError(token.start_pos or 0, TOO_DEEP)
    if opened[-1].commas > MAX_DIMENSION and len(opened) > 1:
        raise TextError(token.start_pos or 0, f"this list is past the limit of {MAX_DIMENSION:,} items. List fewer.")
