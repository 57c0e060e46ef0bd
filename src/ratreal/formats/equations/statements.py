"""Sorting the statements of a network's equation into their roles."""

import re
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter

from ratreal.errors import RatrealError
from ratreal.formats.arrays.weights import READERS
from ratreal.formats.grammar import syntax
from ratreal.formats.grammar.diagnosis import LEIBNIZ
from ratreal.formats.grammar.syntax import Node, TextError, names_in

DISCRETE_TIME = (
    "ratreal checks differential equations, not discrete-time cells (nn.RNN, GRU, LSTM). "
    "If the update is an Euler step, write the equation that it steps: x' = ..."
)
_ROLES = ("x'", "y", "x(0)", "inputs", "weights")


@dataclass
class Statements:
    """`roles` holds the right side of x', y and x(0), and the directives. The rest are `definitions`."""

    roles: dict[str, Node] = field(default_factory=dict)
    definitions: dict[str, Node] = field(default_factory=dict)

    @property
    def input_values(self) -> Node | None:
        item = self.roles["inputs"].parts[0] if "inputs" in self.roles else None
        return item.parts[1] if isinstance(item, syntax.Membership) else None

    def named_keys(self) -> list[str]:
        """What the statements in use take from the weight file."""
        hidden = {*self.definitions, "x", "u", "y"}
        return [
            part.text
            for node in (*self.roles.values(), *self.definitions_in_order().values())
            for part in node.walk()
            if isinstance(part, syntax.Quoted) or (isinstance(part, syntax.Name) and part.text not in hidden)
        ]

    def definitions_in_order(self) -> dict[str, Node]:
        """Those that are used, each after the ones that it needs. y counts as one, and may be used too."""
        defined = {**self.definitions, "y": self.roles["y"]}
        needs: dict[str, set[str]] = {}
        pending = ["y", *(name for node in self.roles.values() for name in sorted(names_in(node)))]
        while pending:
            if (name := pending.pop()) in defined and name not in needs:
                needs[name] = names_in(defined[name]) & defined.keys()
                pending.extend(sorted(needs[name]))
        for name, node in self.definitions.items():
            if name not in needs and re.fullmatch(r"x_?0|y_?\d+|inputs|activation", name):
                raise TextError(
                    node.offset,
                    f"{name} is defined but never used, so it would change nothing. "
                    "Write x(0) = ... for the initial state, y = [...] for outputs, and inputs: u in {...}",
                )
        try:
            order = TopologicalSorter({name: sorted(needed) for name, needed in needs.items()}).static_order()
            return {name: defined[name] for name in order}
        except CycleError as error:
            name = error.args[1][0]
            raise TextError(
                defined[name].offset,
                f'{name} is defined in terms of itself. To mean the key, quote it: "{name}".',
            ) from None


def sort_statements(nodes: list[Node]) -> Statements:
    statements = Statements()
    for node in nodes:
        name, content = _directive(node) if isinstance(node, syntax.Directive) else _equation(node)
        is_role = isinstance(node, syntax.Directive) or name in _ROLES[:3]
        table = statements.roles if is_role else statements.definitions
        if name in table:
            raise TextError(node.offset, f"{name} is given twice. Keep one.")
        table[name] = content
    if "x'" not in statements.roles:
        raise RatrealError(f"no line gives x'. {DISCRETE_TIME}")
    if "y" not in statements.roles:
        raise RatrealError("no line gives the output. Add one, such as: y = x[0]")
    return statements


def _directive(node: syntax.Directive) -> tuple[str, Node]:
    if node.keyword == "outputs":
        raise TextError(node.offset, "a network's output is given by an equation. Write y = ...")
    if node.keyword == "weights" and not node.argument:
        raise TextError(node.offset, "no file is named. Write weights: FILE")
    if node.keyword == "inputs":
        item = node.parts[0]
        name = item.parts[0] if isinstance(item, syntax.Membership) else item
        if len(node.parts) > 1 or names_in(name) != {"u"}:
            raise TextError(name.offset, "a network has one input vector, u. Write inputs: u in {0, 1}")
        if isinstance(item, syntax.Membership) and isinstance(values := item.parts[1], syntax.ArrayLiteral):
            raise TextError(values.offset, "this could be an interval or a list. Write a set: u in {0, 1}")
    return node.keyword, node


def _equation(node: Node) -> tuple[str, Node]:
    left, right, *conditions = node.parts
    if conditions:
        raise TextError(conditions[0].offset, "a network has one equation for all inputs. Use u in it, or a .ode file.")
    match left:
        case syntax.Derivative(parts=(syntax.Name(text="x"),)):
            return "x'", right
        case syntax.Name() if left.text[0] == "x" and left.text[1:] in syntax.LETTER_PRIMES:
            raise TextError(left.offset, f"{left.text[1]} is a letter that looks like a prime. Retype it as x'.")
        case syntax.Call(function="x", parts=(syntax.Number(value=0),)):
            return "x(0)", right
        case syntax.Name(text="u"):
            raise TextError(left.offset, "u is the input. To fix its values, write inputs: u in {0, 1}")
        case syntax.Name(text="weights") if any(name.lower().endswith(tuple(READERS)) for name in names_in(right)):
            raise TextError(left.offset, "a weight file is named with a colon. Write weights: FILE")
        case syntax.Name() if left.text != "x":
            return left.text, right
        case syntax.Name() | syntax.Call() | syntax.Subscript() if _is_update(left):
            raise TextError(left.offset, f"this updates the state in steps. {DISCRETE_TIME}")
    raise TextError(
        left.offset,
        f"the left side must be x', y, x(0) or a name to define. The state is one vector called x. {LEIBNIZ}",
    )


def _is_update(left: Node) -> bool:
    """Whether the left side is x itself, or something at a time such as h[t + 1]."""
    return (
        isinstance(left, syntax.Name)
        or any(isinstance(part, syntax.Chain) for part in left.walk())
        or (isinstance(left, syntax.Subscript) and bool(names_in(left.parts[-1])))
    )
