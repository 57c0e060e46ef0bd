"""Which statements belong to a header: those after it on its line, and the deeper lines below."""

import re
from bisect import bisect_right
from dataclasses import dataclass, field

from ratreal.formats.grammar import syntax
from ratreal.formats.grammar.syntax import Header, Node, TextError

_OF_AN_EXPERIMENT = {"equation", "equilibrate", "at", "when", "outputs", "steady outputs", "start", "end"}
_HOLDS = {
    "experiment": _OF_AN_EXPERIMENT,
    "equilibrate": {"equation"},
    "at": {"equation"},
    "when": {"equation", "priority", "options"},
}
_UNINDENTED = "the block above is empty, and this is not indented under it. Indent it, or move it above."
_INVISIBLE = re.compile(r"[\s\ufeff\u200b\u200e\u200f\u2060(]*")


@dataclass
class TextBlock:
    """The model's own has no header. `depth` is None for one that does not begin its line, and so ends with it."""

    header: Header | None
    depth: int | None
    items: list["Node | TextBlock"] = field(default_factory=list)


def nested(statements: list[Node], text: str) -> TextBlock:
    lines = [0, *(match.end() for match in re.finditer("\n", text))]
    opened = [TextBlock(None, -1)]
    for statement in statements:
        kind = statement.keyword if isinstance(statement, Header | syntax.Directive) else "equation"
        line = lines[bisect_right(lines, statement.offset) - 1]
        depth = None
        if _INVISIBLE.fullmatch(text, line, statement.offset):
            depth = len(re.sub(r"[^\s]", "", text[line : statement.offset]).expandtabs(4))
        while (header := (block := opened[-1]).header) is not None:
            if depth is not None and (block.depth is None or depth <= block.depth):
                if not block.items and kind in _HOLDS[header.keyword]:
                    raise TextError(statement.offset, _UNINDENTED)
            elif kind in _HOLDS[header.keyword]:
                break
            elif depth is not None:
                raise TextError(statement.offset, f"this cannot stand under {header.keyword}. Indent it less.")
            opened.pop()
        if kind in ("priority", "options") and opened[-1].header is None:
            raise TextError(statement.offset, f"only an event has {kind}. Indent this under when CONDITION:")
        item = TextBlock(statement, depth) if isinstance(statement, Header) else statement
        opened[-1].items.append(item)
        if isinstance(item, TextBlock):
            opened.append(item)
    return opened[0]
