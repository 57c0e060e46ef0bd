"""Reading a function of a model's unknowns, as `identify` takes it."""

from collections.abc import Mapping
from dataclasses import replace
from difflib import get_close_matches

from ratreal.errors import RatrealError
from ratreal.expressions.expression import PI, Expression, substitute, symbols_in
from ratreal.expressions.sympy_bridge import from_sympy
from ratreal.formats.grammar import syntax
from ratreal.formats.grammar.parser import parse
from ratreal.formats.grammar.syntax import Node, TextError
from ratreal.formats.ode_spelling import check_spelling
from ratreal.formats.scalar import name_of, scalar
from ratreal.limits import MAX_TEXT_BYTES, check_bytes
from ratreal.models.ode_names import PI_NAMES


def read_function(given: object, meanings: Mapping[str, Expression]) -> Expression:
    """From text or SymPy. `meanings` has what each name that it may use stands for."""
    function = _parsed(given, meanings) if isinstance(given, str) else from_sympy([given])[0]
    meanings = {**dict.fromkeys(PI_NAMES, PI), **meanings}
    for name in symbols_in([function]):
        if name not in meanings:
            close = [f"{name}[1]"] if f"{name}[1]" in meanings else get_close_matches(name, meanings, 1)
            remedy = f"Did you mean {close[0]}?" if close else "Write it in those, without inputs and definitions."
            raise RatrealError(f"{name:.40} is not an unknown parameter or a state. {remedy}")
    return substitute([function], meanings)[0]


def _parsed(text: str, meanings: Mapping[str, Expression]) -> Expression:
    check_bytes(len(text), MAX_TEXT_BYTES, "Ask for a shorter function.")
    if not text.strip():
        raise RatrealError("it is empty. Write an expression such as beta/gamma.")
    equation = f"f = {text}"
    try:
        match parse(equation, lambda survey: survey.check_powers(in_definitions=True), is_ode=True):
            case [syntax.Equation(parts=(_, right))]:
                return scalar(_with_plain_names(right, meanings), {})
        raise TextError(0, "this is not one expression. Write one such as beta/gamma.")
    except TextError as error:
        raise RatrealError(str(error.pointed(equation)).removeprefix("line 1: ")) from None


def _with_plain_names(node: Node, meanings: Mapping[str, Expression]) -> Node:
    """x(0) is x, and x[2] the state x in the second experiment, or x[low] in that of this name."""
    match node:
        case syntax.Name() if name_of(node) not in meanings:
            check_spelling(node.text, node, meanings.__contains__)
        case syntax.Call(parts=(syntax.Number(value=0),), function=name) if name in meanings:
            return syntax.Quoted(node.offset, (), name)
        case syntax.Subscript(parts=(state, syntax.Number(value=run))) if name_of(state):
            return syntax.Quoted(node.offset, (), f"{name_of(state)}[{run}]")
        case syntax.Subscript(parts=(state, run)) if name_of(state) and name_of(run):
            return syntax.Quoted(node.offset, (), f"{name_of(state)}[{name_of(run)}]")
    return replace(node, parts=tuple(_with_plain_names(part, meanings) for part in node.parts)) if node.parts else node
