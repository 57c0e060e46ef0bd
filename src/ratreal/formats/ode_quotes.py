"""A step of a model as its author wrote it: abs(v) where the program has sqrt(v^2), or p^n for its log(p)."""

from contextlib import suppress
from decimal import Decimal

from ratreal.errors import RatrealError
from ratreal.expressions.expression import Expression, steps
from ratreal.expressions.notation import ATOM, ODE_NOTATION, PLAIN, POWER, PRODUCT, SUM
from ratreal.formats.grammar import syntax
from ratreal.formats.grammar.parser import parse
from ratreal.formats.grammar.syntax import Node
from ratreal.formats.ode_equations import OdeLine, OdeReader, Setting
from ratreal.formats.scalar import name_of, scalar
from ratreal.models.ode import OdeModel


def written_term(model: OdeModel, step: Expression) -> str:
    """The innermost call or power of the model's text that computes this function step."""
    if model.source is not None:
        with suppress(RatrealError):  # the text is not that of a plain ODE model
            finder = _TermFinder(parse(model.source, is_ode=True), step)
            finder.model()
            if finder.term is not None:
                return _text(finder.term)
    return _without_text(model, step)


def _without_text(model: OdeModel, step: Expression) -> str:
    """Absolute values and real powers show in the program itself."""
    argument = step.operands[0]
    if step.operation == "sqrt" and argument.operation == "^" and argument.detail == 2:
        return f"abs({argument.operands[0]!r})"
    for own in steps(model.roots) if step.operation == "log" else ():
        if own.operation == "exp" and (inner := own.operands[0]).operation == "*" and inner.operands[1] is step:
            parts = (argument, inner.operands[0])
            return "^".join(repr(part) if part.operation == "symbol" else PLAIN.bracket(repr(part)) for part in parts)
    return repr(step)


class _TermFinder(OdeReader):
    def __init__(self, statements: list[Node], step: Expression) -> None:
        super().__init__(statements)
        self._step = step
        self.term: Node | None = None

    def _value(self, title: str, lines: list[OdeLine], setting: Setting, defined: dict[str, Expression]) -> Expression:
        value = super()._value(title, lines, setting, defined)
        if self.term is None and self._step in steps([value]):
            node: Node | None = self._applying(title, lines, setting).right
            while node is not None:
                self.term = node if isinstance(node, syntax.Call | syntax.Power) else self.term
                node = next((part for part in node.parts if self._step in steps([scalar(part, defined)])), None)
        return value


def _text(node: Node, least: int = SUM) -> str:
    """In brackets, if it binds less tightly than `least`."""
    match node:
        case syntax.Call():
            text, level = f"{node.function}({', '.join(map(_text, node.parts))})", ATOM
        case syntax.Power():
            text, level = "^".join(_text(part, ATOM) for part in node.parts), POWER
        case syntax.Negation():
            text, level = f"-{_text(node.parts[0], PRODUCT)}", PRODUCT
        case syntax.Chain():
            level, gap = (SUM, " ") if node.operators[0] in "+-" else (PRODUCT, "")
            rest = zip(node.operators, node.parts[1:], strict=True)
            text = _text(node.parts[0], level) + "".join(f"{gap}{o}{gap}{_text(part, level + 1)}" for o, part in rest)
        case syntax.Number():
            text, level = str(Decimal(node.value.numerator) / node.value.denominator), ATOM
        case _:
            text, level = ODE_NOTATION.name(name_of(node) or ""), ATOM
    return text if level >= least else PLAIN.bracket(text)
