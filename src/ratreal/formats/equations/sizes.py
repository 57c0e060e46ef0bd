"""How long x and u are. An equation never says, but the shapes of its weights do."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

from ratreal.formats.equations.evaluation import Evaluator
from ratreal.formats.grammar import syntax
from ratreal.formats.grammar.syntax import Node, TextError, names_in


@dataclass(frozen=True)
class _LengthOf:
    """As long as `variable`, less `skipped` entries."""

    variable: str
    skipped: int = 0


# The length of a varying vector, or the shape of a constant.
_Size = int | _LengthOf | tuple[int, ...]


class SizeClues:
    """Collects what each use of x or u says about its length. The evaluation that follows checks it all."""

    def __init__(self, evaluator: Evaluator, varying: Mapping[str, Node]) -> None:
        self._evaluator = evaluator
        self._sizes: dict[str, _Size] = {"x": _LengthOf("x"), "u": _LengthOf("u")}
        self._multiplied: dict[str, int] = {}
        self._added: dict[str, int | _LengthOf] = {}
        self._scaled: dict[str, tuple[int, int]] = {}
        self._indexed: dict[str, int] = defaultdict(lambda: 1)
        self.uses_input = False
        for name, node in varying.items():
            self._sizes[name] = self.size(node)

    def states(self, field: Node, start: Node | None) -> int:
        size = self.size(field)
        if self._multiplied.get("x"):
            return self._multiplied["x"]
        start_size = 1 if start is None else self._evaluator.constant(start, "x(0)").size
        clues = [self._added.get("x"), self._scaled.get("x", (1,))[0], _length(size), start_size]
        return next((clue for clue in clues if isinstance(clue, int) and clue > 1), self._indexed["x"])

    def inputs(self, states: int, listed_width: int | None) -> int:
        if "u" in self._multiplied:
            return self._multiplied["u"]
        if listed_width is not None:
            return listed_width
        if "u" in self._added:
            added = self._added["u"]
            return states if isinstance(added, _LengthOf) else added
        if "u" in self._scaled:
            length, offset = self._scaled["u"]
            raise TextError(
                offset,
                f"u could be one input or {length} here. Write u[0] for one, or u[:{length}] for one each.",
            )
        return self._indexed["u"] if self.uses_input else 0

    def _is_varying(self, node: Node) -> bool:
        return not names_in(node).isdisjoint(self._sizes)

    def size(self, node: Node) -> _Size:
        if not self._is_varying(node):
            return self._evaluator.shape(node)
        match node:
            case syntax.Name():
                self.uses_input |= node.text == "u"
                return self._sizes[node.text]
            case syntax.Chain():
                return self._chain(node)
            case syntax.Subscript():
                return self._subscript(node)
            case syntax.ArrayLiteral():
                return len([self.size(part) for part in node.parts])
        size = self.size(node.parts[0])
        return size if isinstance(size, _LengthOf) else _length(size)

    def _chain(self, node: syntax.Chain) -> _Size:
        # The constants at the head of a product, as in m @ n.T @ x, are one constant.
        first = next(index for index, part in enumerate(node.parts) if self._is_varying(part))
        size, start = self.size(node.parts[0]), 0
        if first > 1:
            start = first - 1
            head = node.parts[:first], node.operators[:start], node.operator_offsets[:start]
            size = self.size(syntax.Chain(node.offset, *head))
        for index in range(start, len(node.operators)):
            operator, offset, other = (
                node.operators[index],
                node.operator_offsets[index],
                self.size(node.parts[index + 1]),
            )
            size = self._matmul(size, other) if operator == "@" else self._entrywise(size, other, operator, offset)
        return size

    def _matmul(self, left: _Size, right: _Size) -> _Size:
        is_left_constant = isinstance(left, tuple)
        shape, vector = (left, right) if is_left_constant else (right, left)
        if not isinstance(shape, tuple) or not shape:
            return 1
        inner, outer = (shape[-1], shape[0]) if is_left_constant else (shape[0], shape[-1])
        if isinstance(vector, _LengthOf):
            self._multiplied.setdefault(vector.variable, inner + vector.skipped)
        return outer if len(shape) > 1 else 1

    def _entrywise(self, left: _Size, right: _Size, operator: str, offset: int) -> _Size:
        if isinstance(left, _LengthOf) and isinstance(right, _LengthOf):
            if left.variable != right.variable:
                self._added.setdefault("u", _LengthOf("x"))
            return left if left.variable == "x" else right
        if not isinstance(left, _LengthOf) and not isinstance(right, _LengthOf):
            return max(_length(left), _length(right))
        like, length = (left, _length(right)) if isinstance(left, _LengthOf) else (right, _length(left))
        assert isinstance(like, _LengthOf)
        if length == 1:
            return like
        if operator in "+-":
            self._added.setdefault(like.variable, length + like.skipped)
        else:
            self._scaled.setdefault(like.variable, (length + like.skipped, offset))
        return length

    def _subscript(self, node: Node) -> _Size:
        size, index = self.size(node.parts[0]), self._evaluator.index(node.parts[1])
        if isinstance(index, slice) and index.step != 0:
            if not isinstance(size, _LengthOf):
                return len(range(_length(size))[index])
            start = index.start or 0
            if index.stop is None and index.step is None and start >= 0:
                return _LengthOf(size.variable, size.skipped + start)
            extent = max(abs(start), abs(index.stop or 0))
            length = len(range(extent)[index])
        else:
            entries = index if isinstance(index, list) else [index if isinstance(index, int) else 0]
            extent, length = max(max(entries) + 1, -min(entries)), len(entries)
        if isinstance(size, _LengthOf):
            self._indexed[size.variable] = max(self._indexed[size.variable], extent + size.skipped)
        return max(length, 1)


def _length(size: _Size) -> int:
    if isinstance(size, _LengthOf):
        return 1
    return size if isinstance(size, int) else max(size, default=1)
