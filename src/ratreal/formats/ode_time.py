"""`x(t)`, as people write a state, an input or a definition, read as `x`; and `x(0)` in a formula as a name."""

import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import replace

from ratreal.formats.grammar import syntax
from ratreal.formats.grammar.syntax import Node, TextError
from ratreal.formats.scalar import is_function, name_of
from ratreal.models.ode_names import TIME_NAMES
from ratreal.models.plans.plan import start_name


def without_time_arguments(statements: list[Node]) -> list[Node]:
    if not any(_time_in(node) for statement in statements for node in statement.walk()):
        return statements
    introduced = [(node, keyword) for statement in statements for node, keyword in _introduced(statement)]
    taken = {_bare_name(node) for node, _ in introduced}
    varying = {_bare_name(node) for node, keyword in introduced if keyword != "parameters"}

    def plain(node: Node) -> Node:
        time, name = _time_in(node), _bare_name(node)
        if name is None or time is None or name not in varying:
            return node
        if is_function(name):
            if time in taken:
                return node
            raise TextError(node.offset, f"{name}({time}) could be the function or your {name}. Rename yours.")
        if time in taken:
            raise TextError(node.offset, f"this model has a {time} of its own. Write {name} without ({time}).")
        return syntax.Quoted(node.offset, (), name)

    return [_rewritten(statement, plain) for statement in statements]


def with_start_names(statements: list[Node]) -> tuple[list[Node], dict[str, int]]:
    """Also the states whose `start_name` now stands for x(0), each with where that is first used."""
    lefts = [statement.parts[0] for statement in statements if isinstance(statement, syntax.Equation)]
    states = {name_of(left.parts[0]) for left in lefts if isinstance(left, syntax.Derivative)}
    remembered: dict[str, int] = {}

    def named(node: Node) -> Node:
        match node:
            case syntax.Call(parts=(syntax.Number(value=0),)) if not is_function(node.function):
                if (state := unicodedata.normalize("NFC", node.function)) in states:
                    remembered.setdefault(state, node.offset)
                    return syntax.Quoted(node.offset, (), start_name(state))
        return node

    def rewritten(statement: Node) -> Node:
        left = statement.parts[: isinstance(statement, syntax.Equation)]
        rest = statement.parts[len(left) :]
        if all(named(node) is node for part in rest for node in part.walk() if isinstance(node, syntax.Call)):
            return statement
        return replace(statement, parts=(*left, *(_rewritten(part, named) for part in rest)))

    return list(map(rewritten, statements)), remembered


def _introduced(statement: Node) -> Iterator[tuple[Node, str]]:
    """What the statement defines or declares, each with the keyword that does so."""
    if isinstance(statement, syntax.Equation):
        left = statement.parts[0]
        yield left.parts[0] if isinstance(left, syntax.Derivative) else left, ""
    elif isinstance(statement, syntax.Directive) and statement.keyword in ("inputs", "parameters"):
        for item in statement.parts:
            target = item.parts[0] if isinstance(item, syntax.Membership) else item
            for entry in target.parts if isinstance(target, syntax.ArrayLiteral) else (target,):
                yield entry, statement.keyword


def _time_in(node: Node) -> str | None:
    """The t of f(t)."""
    time = name_of(node.parts[0]) if isinstance(node, syntax.Call) and len(node.parts) == 1 else None
    return time if time in TIME_NAMES else None


def _bare_name(node: Node) -> str | None:
    if isinstance(node, syntax.Call) and _time_in(node):
        return unicodedata.normalize("NFC", node.function)
    return name_of(node)


def _rewritten(node: Node, rule: Callable[[Node], Node]) -> Node:
    node = rule(node)
    return replace(node, parts=tuple(_rewritten(part, rule) for part in node.parts)) if node.parts else node
