"""Writing `.ode` text that reads back as the same program, step for step."""

from collections import Counter
from fractions import Fraction
from typing import NamedTuple

from ratreal.errors import RatrealError
from ratreal.expressions.expression import Expression, evaluate, steps, symbol, symbols_in
from ratreal.expressions.notation import ODE_NOTATION, fresh_names
from ratreal.formats.ode_spelling import could_be_notation
from ratreal.limits import MAX_EXPONENT, MAX_TEXT_BYTES, check_bytes
from ratreal.models.ode import OdeModel
from ratreal.models.ode_names import EULER_NAMES, PI_NAMES, TIME_NAMES
from ratreal.models.systems import RationalSystem, from_system

_SUM, _PRODUCT, _SIGNED, _POWER, _ATOM = range(5)
_LONGEST_REPEATED = 24  # characters; a longer term that recurs gets a name, or the text could grow exponentially
_LONGEST = 2000  # characters of any term, so that a line stays readable
_DEEPEST = 24  # brackets, well within what the reader takes
_name = ODE_NOTATION.name


class _Piece(NamedTuple):
    text: str
    level: int
    depth: int = 0

    def binding(self, level: int) -> str:
        return self.text if self.level >= level else f"({self.text})"


def write_system(system: RationalSystem) -> str:
    return write_ode(from_system(system))


def write_ode(model: OdeModel) -> str:
    roots = [*model.roots, *filter(None, model.initial)]
    texts, helpers = _texts(roots, {*model.states, *model.parameters, *model.inputs, *model.outputs})
    lines = [*_directives(model), *helpers]
    columns = zip(*(mode.rates + mode.outputs for mode in model.modes), strict=True)
    titles = [*(f"{_name(state)}'" for state in model.states), *map(_name, model.outputs)]
    # The reader makes the clock from its use.
    implied = model.clock if model.clock in TIME_NAMES and model.clock in symbols_in(roots) else None
    for place, (title, column) in enumerate(zip(titles, columns, strict=True)):
        if place >= len(model.states) and model.outputs[place - len(model.states)] in model.states:
            continue
        if place < len(model.states) and model.states[place] == implied:
            continue
        if len(set(column)) == 1:
            lines.append(f"{title} = {texts[column[0]]}")
        else:
            for root, mode in zip(column, model.modes, strict=True):
                pairs = zip(model.finite_inputs, mode.values, strict=True)
                condition = " and ".join(f"{_name(name)} = {_number(value).text}" for name, value in pairs)
                lines.append(f"{title} = {texts[root]} when {condition}")
    starts = zip(model.states, model.initial, strict=True)
    lines += [f"{_name(state)}(0) = {texts[start]}" for state, start in starts if start and state != implied]
    text = "\n".join(lines) + "\n"
    check_bytes(len(text.encode()), MAX_TEXT_BYTES, "No .ode file may be longer: write JSON instead.")
    return text


def _directives(model: OdeModel) -> list[str]:
    """The lines that declare inputs, parameters, domains and outputs."""

    def row(entries: list[str]) -> str:
        return entries[0] if len(entries) == 1 else f"[{', '.join(entries)}]"

    items = list(map(_name, model.free_inputs))
    if model.finite_inputs:
        values = ", ".join(row([_number(value).text for value in mode.values]) for mode in model.modes)
        items.append(f"{row(list(map(_name, model.finite_inputs)))} in {{{values}}}")
    lines = [f"inputs: {', '.join(items)}"] if items else []
    known = {*model.states, *model.parameters, *model.inputs, *model.outputs}
    special = (*TIME_NAMES, *PI_NAMES, *EULER_NAMES)
    is_unclear = any(name in special or could_be_notation(name, known) for name in model.parameters)
    if is_unclear or model.lists_parameters or model.idle_parameters:
        lines.append(f"parameters: {', '.join(map(_name, model.parameters))}".rstrip())
    for keyword, names in (("positive", model.positive), ("real", model.real)):
        if names:
            lines.append(f"{keyword}: {', '.join(map(_name, names))}")
    return [*lines, f"outputs: {', '.join(map(_name, model.outputs))}"]


def _texts(roots: list[Expression], taken: set[str]) -> tuple[dict[Expression, str], list[str]]:
    """The text of each root, and the helpers that stand for terms that recur or would be too long or deep."""
    uses = Counter([*set(roots), *(operand for step in steps(roots) for operand in step.operands)])
    fresh = fresh_names("w", taken)
    helpers = []

    def rule(step: Expression, operands: list[_Piece]) -> _Piece:
        piece = _piece(step, operands)
        if piece.depth < _DEEPEST and len(piece.text) <= (_LONGEST if uses[step] == 1 else _LONGEST_REPEATED):
            return piece
        if step.operation == "symbol":
            return piece
        helpers.append(f"{(name := next(fresh))} = {piece.text}")
        return _piece(symbol(name), [])

    return {root: piece.text for root, piece in zip(roots, evaluate(roots, rule), strict=True)}, helpers


def _piece(step: Expression, operands: list[_Piece]) -> _Piece:
    operation = step.operation
    if operation == "xi":
        raise RatrealError("an activation without a closed form cannot be written as .ode. Write JSON instead.")
    if operation == "number":
        return _number(step.detail)
    if not operands:
        return _Piece("pi()" if operation == "pi" else _name(step.detail), _ATOM)
    left, right = operands[0], operands[-1]
    if operation == "^":
        return _Piece(f"{left.binding(_ATOM)}^{step.detail}", _POWER, left.depth + 1)
    if len(operands) == 1:
        return _Piece(f"{operation}({left.text})", _ATOM, left.depth + 1)
    if operation == "-" and step.operands[0].rational == 0:
        return _Piece(f"-{right.binding(_POWER)}", _SIGNED, right.depth + 1)
    level, sign = (_SUM, f" {operation} ") if operation in "+-" else (_PRODUCT, operation)
    depth = max(left.depth + (left.level != level), right.depth + 1)
    return _Piece(f"{left.binding(level)}{sign}{right.binding(level + 1)}", level, depth)


def _number(value: Fraction) -> _Piece:
    above, below = (_integer(abs(part)) for part in value.as_integer_ratio())
    text = "-" * (value < 0) + above + f"/{below}" * (value.denominator > 1)
    return _Piece(text, _PRODUCT if value.denominator > 1 else _SIGNED if value < 0 else _ATOM, 1)


def _integer(value: int) -> str:
    """One that is too long for a literal is written as a sum."""
    if value < 10**MAX_EXPONENT:
        return str(value)
    terms: list[str] = []
    while value:
        value, digits = divmod(value, 10**MAX_EXPONENT)
        terms.append(str(digits) + f"*1e{MAX_EXPONENT}" * len(terms))
    return f"({' + '.join(terms)})"
