"""The limits on nesting and on lists, checked over the marks of tokens in one pass that builds nothing."""

from ratreal.errors import PastLimit
from ratreal.formats.grammar.syntax import TOO_DEEP, pointing_at
from ratreal.formats.grammar.tokens import Tokens
from ratreal.limits import MAX_DIMENSION, MAX_NESTING, TOO_LONG

# Depths are known only when brackets close. This many open operations are refused without waiting for that.
_FAR_TOO_DEEP = 10 * MAX_NESTING


def checked_statements(tokens: Tokens) -> str:
    """The marks, with ; for each line break that ends a statement, as far as the brackets match.

    Depths are those of the syntax tree, but that a slice or a membership is not counted. A plain number has depth 0
    here, since it takes in its signs.
    """
    if sum(map(tokens.marks.count, "([")) - tokens.marks.count(")") > _FAR_TOO_DEEP:
        _refuse(tokens, len(tokens.marks) - 1, f"more than {_FAR_TOO_DEEP:,} brackets are not closed. Close them.")
    marks = bytearray(tokens.marks, "ascii")
    outer: list[tuple[int, ...]] = []
    # Of the innermost bracket: how many operations are open around it, and its commas. Then the depths, or 0, of what
    # it calls or indexes, its deepest item, the last item's deepest term, and the last term's deepest factor.
    around = commas = head = items = terms = factors = 0
    # Of the last factor: the depth that its powers reach, how many operations await an exponent, and the signs.
    tower = waiting = signs = 0
    operand = -1  # its depth, once there is one
    for place, mark in enumerate(tokens.marks):
        if mark == "a":
            operand = 1
        elif mark in "nN!":
            operand = 0
        elif mark in "*+-,)=:;<" or (mark == "\n" and not outer):
            if operand < 0:
                if mark in "+-":
                    signs += mark == "-"
                    continue
                operand = 0
            depth, operand = operand and operand + signs, -1
            signs = 0
            if waiting:
                depth = max(tower, waiting + (depth or 1))
                tower = waiting = 0
            if depth >= MAX_NESTING:
                _refuse(tokens, place, TOO_DEEP)
            if mark == "*":
                if depth >= factors:
                    factors = depth or 1
                continue
            if factors:
                depth, factors = 1 + (depth if depth > factors else factors), 0
            if mark in "+-":
                if depth >= terms:
                    terms = depth or 1
                continue
            if terms:
                depth, terms = 1 + (depth if depth > terms else terms), 0
            if depth > items:
                items = depth
            if not outer:
                if items >= MAX_NESTING:  # the statement itself is one more
                    _refuse(tokens, place, TOO_DEEP)
                if mark == ")":
                    return marks[:place].decode()
                if mark == "\n":
                    marks[place] = ord(";")
            elif mark == ")":
                operand = 1 + (items if items > head else head) if head else items
                around, commas, head, items, terms, factors, tower, waiting, signs = outer.pop()
            elif mark == ",":
                if (commas := commas + 1) > MAX_DIMENSION:
                    _refuse(tokens, place, TOO_LONG)
            elif mark not in ":<":
                return marks[:place].decode()
        elif mark in "([":
            outer.append((around, commas, head, items, terms, factors, tower, waiting, signs))
            head = 0 if operand < 0 and mark == "(" else operand if operand > 0 else 1
            if (around := around + waiting + signs + (terms + factors > 0) + (head > 0)) > _FAR_TOO_DEEP:
                _refuse(tokens, place, TOO_DEEP)
            commas = items = terms = factors = tower = waiting = signs = 0
            operand = -1
        elif mark == "^":
            waiting += signs + 1
            if (reach := waiting + (operand or 1)) > tower:
                tower = reach
            signs, operand = 0, -1
        elif mark != "\n":  # a prime, or a list of numbers, which is an index if it follows an operand
            operand = 1 + (operand if operand > 0 else 1)
    return marks.decode()


def _refuse(tokens: Tokens, place: int, message: str) -> None:
    with pointing_at(tokens.offset(place)):
        raise PastLimit(message)
