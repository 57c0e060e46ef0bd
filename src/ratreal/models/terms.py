"""Formulas as SBML, PEtab and the author of a study state them, before their names have values.

What a formula means can depend on a value that comes later: x^n is a polynomial once n is 2, and a branch that divides
by zero is harmless once it is never taken. So expressions get some further operations here, which fold as values come
in, and which `Lowering` turns into a study's ordinary steps and switches at the end:

| "pow"                 | base, exponent   |
| ">", ">="             | a value, which is compared with 0 |
| "truth", "not", "and" | a value that counts as true unless it is 0; one or two of 0 and 1 |
| "if"                  | 0 or 1, then the two branches |
| "floor", "factorial"  | a value |
| "undefined"           | none. Its detail is the error to raise, should the value ever be needed |
"""

import math
from collections.abc import Callable, Iterable, Sequence
from fractions import Fraction

from ratreal.errors import PastLimit, RatrealError
from ratreal.expressions.expression import ARITHMETIC, FUNCTIONS, Expression, number, rebuilt, symbol, symbols_in
from ratreal.expressions.functions import power, real_call
from ratreal.limits import check_exponent
from ratreal.models.experiments import Switch

# No identifier of SBML or PEtab has these signs.
TIME = "<time>"
RATE_MARK = "'"

ZERO, ONE = number(0), number(1)
_LOGICAL = (">", ">=", "truth", "not", "and")
_ON_NUMBERS: dict[str, Callable[[Fraction], int]] = {
    ">": lambda value: value > 0,
    ">=": lambda value: value >= 0,
    "truth": lambda value: value != 0,
    "not": lambda value: value == 0,
    "floor": math.floor,
}


def undefined(error: str) -> Expression:
    return Expression("undefined", (), error)


def is_undefined(value: Expression) -> bool:
    return value.operation == "undefined"


def term(operation: str, *operands: Expression, detail: object = None) -> Expression:
    """One step, folded as far as its operands allow."""
    if operation == "if" and operands[0].rational is not None:
        return operands[1 if operands[0].rational else 2]
    if operation == "and" and ZERO in operands:
        return ZERO
    for operand in operands:
        if is_undefined(operand):
            return operand
    try:
        return _folded(operation, operands, detail)
    except PastLimit:
        raise
    except RatrealError as error:
        return undefined(str(error))


def _folded(operation: str, operands: tuple[Expression, ...], detail: object) -> Expression:
    first = operands[0]
    if operation in ARITHMETIC:
        made: Expression = ARITHMETIC[operation](*operands)
        return made
    if operation == "log" and first.operation == "exp":
        return first.operands[0]
    if operation == "pow" and first.operation == "exp":
        return term("exp", first.operands[0] * operands[1])
    if operation in FUNCTIONS:
        return real_call(operation, first)
    if operation in _ON_NUMBERS and first.rational is not None:
        return number(_ON_NUMBERS[operation](first.rational))
    if operation == "factorial" and first.rational is not None:
        if first.rational < 0:
            raise RatrealError("a negative number has no factorial. Correct the argument.")
        check_exponent(first.rational)
        return number(math.factorial(math.floor(first.rational)))
    if operation == "pow" and first is ZERO and operands[1].rational is None:
        # 0 for a positive exponent, 1 for 0, and a division by zero below.
        return term("if", term(">", operands[1]), ZERO, term("/", ONE, term(">=", operands[1])))
    if operation == "pow" and (exponent := operands[1].rational) is not None:
        return first if first is ONE or (first is ZERO and exponent > 0) else power(*operands)
    if operation == "truth" and _is_logical(first):
        return first
    if operation == "not" and first.operation == "not":
        return first.operands[0]
    if operation == "and" and (ONE in operands or first is operands[1]):
        return operands[first is ONE]
    if operation == "if" and operands[1] is operands[2]:
        return operands[1]
    if operation == "if" and set(operands[1:]) == {ZERO, ONE}:
        return first if operands[1] is ONE else term("not", first)
    return rebuilt(Expression(operation, operands, detail), operands)


def _is_logical(value: Expression) -> bool:
    """Whether its form shows that it is 0 or 1."""
    pending, seen = [value], {ZERO, ONE}
    while pending:
        if (step := pending.pop()) not in seen and step.operation not in _LOGICAL:
            if step.operation != "if":
                return False
            seen.add(step)
            pending += step.operands[1:]
    return True


class Meanings:
    """Puts definitions in for names, and for the names in those. `define` gives None for a name that is to stay."""

    def __init__(self, define: Callable[[str], Expression | None]) -> None:
        self._define = define
        self._known: dict[Expression, Expression] = {}

    def __len__(self) -> int:
        """The terms that it has worked out."""
        return len(self._known)

    def __call__(self, root: Expression) -> Expression:
        known, pending = self._known, [root]
        entered: dict[Expression, tuple[Expression, ...]] = {}
        while pending:
            step = pending[-1]
            if step in known:
                pending.pop()
            elif step in entered:
                parts = [known[part] for part in entered.pop(step)]
                if step.operands:
                    known[step] = term(step.operation, *parts, detail=step.detail)
                else:
                    known[step] = parts[0] if parts else step
            else:
                definition = self._define(step.detail) if step.operation == "symbol" else None
                entered[step] = step.operands if definition is None else (definition,)
                if any(part in entered for part in entered[step]):
                    name = next(part.detail for part in reversed(entered) if part.operation == "symbol")
                    raise RatrealError(f"{name} is defined in terms of itself. Break the circle of definitions.")
                pending.extend(entered[step])
        return known[root]


def replaced(root: Expression, values: dict[str, Expression]) -> Expression:
    """All at once: the names in the `values` stay."""
    return _walked(root, {symbol(name): value for name, value in values.items()}, _same_step)


def _same_step(step: Expression, operands: list[Expression]) -> Expression:
    return term(step.operation, *operands, detail=step.detail) if operands else step


def _walked(
    root: Expression, known: dict[Expression, Expression], rule: Callable[[Expression, list[Expression]], Expression]
) -> Expression:
    """Like `evaluate`, but it stops at what is `known`, and adds to that."""
    pending = [root]
    while pending:
        step = pending[-1]
        if step in known:
            pending.pop()
        elif missing := [operand for operand in step.operands if operand not in known]:
            pending.extend(reversed(missing))
        else:
            known[step] = rule(step, [known[operand] for operand in step.operands])
    return known[root]


def reached(roots: Iterable[Expression], sources: Callable[[str], Iterable[Expression]]) -> set[str]:
    """The names in the roots, those in the `sources` of these names, and so on."""
    seen = set(roots)
    pending = list(seen)
    while pending:
        step = pending.pop()
        fresh = set(sources(step.detail) if step.operation == "symbol" else step.operands) - seen
        seen |= fresh
        pending.extend(fresh)
    return {step.detail for step in seen if step.operation == "symbol"}


def dependents(causes: set[str], names: Iterable[str], sources: Callable[[str], Iterable[Expression]]) -> set[str]:
    """The `causes`, and whatever reaches one, among the `names` and what they have `reached`."""
    users: dict[str, list[Expression]] = {}
    for name in reached(map(symbol, names), sources):
        for source in symbols_in(sources(name)):
            users.setdefault(source, []).append(symbol(name))
    return reached(map(symbol, causes), lambda name: users.get(name, ()))


class Identifiers:
    """Makes up names that nothing else has."""

    def __init__(self, taken: Iterable[str]) -> None:
        self._taken = set(taken)

    def fresh(self, *wishes: str) -> str:
        name = next((wish for wish in wishes if wish not in self._taken), wishes[-1])
        while name in self._taken:
            name += "_"
        self._taken.add(name)
        return name


class Lowering:
    """From terms to the expressions of a study. It collects their `switches`, and sees whether they use the time."""

    def __init__(self, names: Identifiers) -> None:
        self.switches: list[Switch] = []
        self.clock: str | None = None
        self._names = names
        self._known: dict[Expression, Expression] = {}

    def __call__(self, root: Expression) -> Expression:
        return _walked(root, self._known, self._step)

    def _step(self, step: Expression, operands: Sequence[Expression]) -> Expression:
        match step.operation:
            case "undefined":
                raise RatrealError(step.detail)
            case "symbol" if step.detail == TIME:
                self.clock = self._names.fresh("t", "time")
                return symbol(self.clock)
            case ">" | ">=" | "floor" | "factorial" as kind:
                self.switches.append(Switch(self._names.fresh(f"switch{len(self.switches) + 1}"), kind, operands[0]))
                return symbol(self.switches[-1].name)
            case "truth":
                return 1 - self(term(">=", step.operands[0])) + self(term(">", step.operands[0]))
            case "not":
                return 1 - operands[0]
            case "and":
                return operands[0] * operands[1]
            case "if":
                return operands[0] * operands[1] + self(term("not", step.operands[0])) * operands[2]
            case "pow":
                return power(*operands)
        return rebuilt(step, operands)
