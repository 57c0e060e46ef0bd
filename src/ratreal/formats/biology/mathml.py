"""From libSBML's trees of MathML to terms."""

import math
from collections.abc import Mapping
from fractions import Fraction
from functools import cache
from typing import Any

from ratreal.errors import PastLimit, RatrealError
from ratreal.exact.scalars import parse_number
from ratreal.expressions.expression import PI, Expression, call, number, steps, symbol
from ratreal.formats.biology.documents import libsbml
from ratreal.limits import MAX_EXPANDED_STEPS, MAX_NESTING
from ratreal.models.operators import applied, has_gap, is_operator
from ratreal.models.terms import ONE, RATE_MARK, TIME, ZERO, replaced, term, undefined

_CONSTANTS = {
    "name_time": symbol(TIME),
    "name_avogadro": number(602214179 * 10**15),  # as SBML Level 3 fixes it
    "constant_e": call("exp", 1),
    "constant_pi": PI,
    "constant_true": ONE,
    "constant_false": ZERO,
}


def decimal(value: float, what: str) -> Expression:
    """The shortest decimal that rounds to this double, which is what the file says if it has at most 15 digits."""
    if not math.isfinite(value):
        return undefined(f"{what} is {value}, and numbers that are not finite are not supported. Give a finite one.")
    return number(Fraction(repr(value)))


@cache
def _kinds() -> dict[int, str]:
    """libSBML's types of node, by their names without AST_."""
    names = [name for name in dir(libsbml()) if name.startswith("AST_") and not name.startswith("AST_TYPECODE")]
    return {getattr(libsbml(), name): name.removeprefix("AST_").lower() for name in names}


class MathReader:
    """Reads formulas, with the model's function definitions put in. `gaps` counts those `piecewise` that have one."""

    def __init__(self, functions: Mapping[str, Any]) -> None:
        self.gaps = 0
        self._functions = functions
        self._bodies: dict[str, tuple[list[str], Expression, int]] = {}
        self._calling: list[str] = []
        self._expanded = 0

    def read(self, tree: Any) -> Expression:
        # Without recursion, because libSBML nests a long sum as deep as it is long.
        values: list[Expression] = []
        pending = [(tree, 0)]  # with the number of operands, once they have been read
        while pending:
            node, count = pending.pop()
            if not count and (count := node.getNumChildren()):
                pending.append((node, count))
                pending.extend((node.getChild(place), 0) for place in reversed(range(count)))
            else:
                first = len(values) - count
                values[first:] = [self._step(node, values[first:])]
        return values[0]

    def _step(self, node: Any, operands: list[Expression]) -> Expression:
        kind = _kinds().get(node.getType(), "unknown")
        match kind:
            case "name":
                return symbol(node.getName())
            case "integer":
                return number(node.getInteger())
            case "rational":
                return term("/", number(node.getNumerator()), number(node.getDenominator()))
            case "real_e":
                return number(parse_number(repr(node.getMantissa())) * parse_number(f"1e{node.getExponent()}"))
            case "real":
                return decimal(node.getReal(), "a number in a formula")
            case "function":
                return self._called(node.getName(), operands)
            case "function_rate_of" if len(operands) == 1:
                return _rate_of(operands[0])
            case "function_delay":
                raise RatrealError("the delay function is not supported. Replace it by a chain of states.")
            case "function_piecewise":
                self.gaps += has_gap(operands)
        if kind in _CONSTANTS:
            return _CONSTANTS[kind]
        name = kind.rpartition("_")[2]
        if not is_operator(name):
            raise RatrealError(f"the MathML element {node.getName() or kind} is not supported. Write it another way.")
        return applied(name, *operands)

    def _called(self, name: str, operands: list[Expression]) -> Expression:
        if name not in self._bodies:
            self._bodies[name] = self._body(name)
        arguments, body, size = self._bodies[name]
        if len(arguments) != len(operands):
            raise RatrealError(
                f"{name} has {len(arguments)} arguments, and is given {len(operands)}. Correct the call."
            )
        self._expanded += size
        if self._expanded > MAX_EXPANDED_STEPS:
            raise PastLimit(f"function calls expand past the limit of {MAX_EXPANDED_STEPS:,} steps. Nest fewer.")
        rates = {argument + RATE_MARK: _rate_of(operand) for argument, operand in zip(arguments, operands, strict=True)}
        return replaced(body, dict(zip(arguments, operands, strict=True)) | rates)

    def _body(self, name: str) -> tuple[list[str], Expression, int]:
        definition = self._functions.get(name)
        if definition is None or definition.getBody() is None:
            raise RatrealError(f"the function {name} has no definition. Add one.")
        if name in self._calling:
            raise RatrealError(f"the function {name} calls itself. Write it without recursion.")
        if len(self._calling) >= MAX_NESTING:
            raise PastLimit(f"functions call each other past the limit of {MAX_NESTING} deep. Nest fewer.")
        self._calling.append(name)
        body = self.read(definition.getBody())
        self._calling.pop()
        arguments = [definition.getArgument(place).getName() for place in range(definition.getNumArguments())]
        return arguments, body, len(steps([body]))


def _rate_of(operand: Expression) -> Expression:
    if operand.operation != "symbol" or operand.detail.endswith(RATE_MARK):
        return undefined("rateOf takes the name of a species, parameter or compartment. Correct its argument.")
    return symbol(operand.detail + RATE_MARK)
