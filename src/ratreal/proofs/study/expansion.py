"""A stretch's rows again, by an expansion and an elimination that share nothing with the search.

Lemma. The outputs determine their Taylor coefficients. So a minor of the coefficients' gradients by the unknowns that
is not 0 modulo a prime, or whose ball excludes 0, bounds the rank from below, whichever experiments its rows are from.

The coefficients are computed one order at a time, each with its gradient. Modulo a prime a term is a row of residues,
its value first, and all steps of one kind and depth are taken together.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from ratreal.exact.rings import Array, Residues
from ratreal.expressions.enclosures import raised
from ratreal.expressions.expression import Expression, number, symbol
from ratreal.proofs.ode.program import Program
from ratreal.proofs.ode.replay import TaylorTerms, independent_rows
from ratreal.proofs.ode.trials import Singular
from ratreal.proofs.residues import modulo, reduced_rows
from ratreal.proofs.study.points import ResiduePoint, StudyPoint
from ratreal.watch import Tick

# Float64 holds a sum of twice this many products of residues exactly.
LONGEST_JET = 4096
# Of residues kept at once, which is 256 MiB. More columns are taken in turns.
_MOST_KEPT = 2**25


def output_rows(program: Program, point: StudyPoint, length: int, columns: Sequence[str], tick: Tick) -> Any:
    """The gradients of the outputs' first `length` coefficients, by order and then by output. Raises `Singular`.

    At a `ResiduePoint` they are an array of int64, and otherwise lists of balls.
    """
    assert length <= LONGEST_JET
    if isinstance(point, ResiduePoint):
        return _Layers(program, point).rows(length, columns, tick)
    with point.arithmetic():
        expansion = TaylorTerms(program, point, tick, chains_x0=True)
        for _ in range(length - 1):
            expansion.advance()
        chain = list(zip(program.parameters, point.duals([*map(symbol, program.parameters)]), strict=True))
        rows = []
        for row in expansion.rows():
            total: dict[str, Any] = defaultdict(int)
            for name, (_, gradient) in chain:
                for unknown, entry in gradient.items():
                    total[unknown] += row.get(name, 0) * entry
            rows.append([total[name] for name in columns])
        return rows


def rank_of(point: StudyPoint, blocks: Sequence[Any], tick: Tick) -> int:
    """Of several results of `output_rows` together."""
    if isinstance(point, ResiduePoint):
        return len(reduced_rows(np.concatenate(blocks), point.prime)[1]) if blocks else 0
    with point.arithmetic():
        return len(independent_rows(point, [row for block in blocks for row in block], tick))


class _Layers:
    """Numbered steps. Those that do not change with time have one term, and the others are in `_layers`."""

    def __init__(self, program: Program, point: ResiduePoint) -> None:
        self._program, self._point, self._ring = program, point, Residues(point.prime)
        self._depths: list[int] = []
        self._places: dict[Expression, int] = {}
        self._first: dict[int, Expression] = {}
        self._layers: dict[tuple[int, str], list[tuple[int, int, int]]] = defaultdict(list)
        for name in program.states + program.inputs:
            self._places[symbol(name)] = self._leaf(program.initial.get(name, symbol(name)))
        for step in program.steps:
            if step in program.varying and step.operands:
                self._places[step] = self._step(step)
        calls = [step for step in program.slopes if step in program.varying]
        self._slopes = {self._places[step]: self._place(program.slopes[step]) for step in calls}
        self._rates, self._outputs = ([*map(self._place, roots)] for roots in (program.rates, program.outputs))
        values = [*map(int, point.at_start([*calls, *(program.slopes[step] for step in calls)], program))]
        self._calls = dict(zip(self._slopes, zip(values, values[len(calls) :], strict=False), strict=True))

    def _leaf(self, value: Expression) -> int:
        self._first[len(self._depths)] = value
        self._depths.append(0)
        return len(self._depths) - 1

    def _place(self, step: Expression) -> int:
        if step not in self._places:
            self._places[step] = self._leaf(step)
        return self._places[step]

    def _joined(self, kind: str, left: int, right: int) -> int:
        self._depths.append(1 + max(self._depths[left], self._depths[right]))
        self._layers[self._depths[-1], kind].append((len(self._depths) - 1, left, right))
        return len(self._depths) - 1

    def _step(self, step: Expression) -> int:
        operation, left, right, varying = step.operation, step.operands[0], step.operands[-1], self._program.varying
        if operation == "^":
            return int(raised(self._place(left), step.detail, lambda a, b: self._joined("*", a, b)))
        if operation == "/" and right not in varying:
            operation, left, right = "scale", Expression("/", (number(1), right)), left
        elif operation == "*" and not (left in varying and right in varying):
            operation, left, right = ("scale", left, right) if right in varying else ("scale", right, left)
        return self._joined(operation if len(step.operands) == 2 else "call", self._place(left), self._place(right))

    def rows(self, length: int, columns: Sequence[str], tick: Tick) -> Array:
        duals = self._point.duals(list(self._first.values()))
        used = {name for _, gradient in duals for name in gradient}
        places = [place for place, name in enumerate(columns) if name in used]
        index = {columns[place]: own for own, place in enumerate(places, 1)}
        first = np.zeros((len(duals), 1 + len(places)))
        for term, (value, gradient) in zip(first, duals, strict=True):
            term[0] = int(value)
            for name in gradient.keys() & index.keys():
                term[index[name]] = int(gradient[name])
        kept = sum(2 * len(steps) for (_, kind), steps in self._layers.items() if kind in ("*", "/", "call"))
        width = max(1, _MOST_KEPT // (kept * length + len(self._depths)))
        rows = np.zeros((length * len(self._outputs), len(columns)), dtype=np.int64)
        for start in range(0, len(places) or 1, width):
            part = np.concatenate([first[:, :1], first[:, 1 + start : 1 + start + width]], axis=1)
            rows[:, places[start : start + width]] = self._expanded(self._ring.reduce(part), length, tick)[:, 1:]
        return modulo(rows, self._point.prime)

    def _expanded(self, first: Array, length: int, tick: Tick) -> Array:
        program, ring, found = self._program, self._ring, []
        layers = [_Layer(kind, steps, ring, length) for (_, kind), steps in sorted(self._layers.items())]
        terms = np.zeros((len(self._depths), first.shape[1]))
        terms[list(self._first)] = first
        for layer in layers:
            layer.begin(terms, self._calls, self._slopes)
        for order in range(1, length):
            tick()
            found.append(terms[self._outputs])
            before, terms = terms, np.zeros_like(terms)
            terms[: len(program.states)] = ring.reduce(before[self._rates] * pow(order, -1, ring.prime))
            for place, name in enumerate(program.inputs, len(program.states)):
                terms[place, :1] = ring.reduce(np.array([float(int(self._point.draw(name, order)))]))
            for layer in layers:
                layer.advance(terms, before, order)
        return np.concatenate([*found, terms[self._outputs]])


class _Layer:
    """Steps of one kind. It keeps the terms of the two series that its recurrence convolves, the second reversed."""

    def __init__(self, kind: str, steps: list[tuple[int, int, int]], ring: Residues, length: int) -> None:
        self._kind, self._ring, self._length = kind, ring, length
        self._own, self._left, self._right = np.array(steps).T

    def begin(self, terms: Array, calls: dict[int, tuple[int, int]], slopes: dict[int, int]) -> None:
        ring, left, right = self._ring, terms[self._left], terms[self._right]
        if self._kind in ("*", "/", "call"):
            self._ones, self._others = np.zeros((2, len(left), self._length, left.shape[1]))
        if self._kind == "scale":
            self._factor = left
        elif self._kind == "/":
            if not right[:, 0].all():
                raise Singular
            inverse = ring.inverse(right[:, :1])
            self._factor = ring.reduce(ring.reduce(-right * inverse) * inverse)
            self._factor[:, :1] = inverse
        elif self._kind == "call":
            self._slopes = [slopes[own] for own in self._own]
            values, factors = ring.reduce(np.array([calls[own] for own in self._own], dtype=np.float64)).T
            terms[self._own] = ring.reduce(left * factors[:, None])
            terms[self._own, 0] = values
            return
        self.advance(terms, terms, 0)

    def advance(self, terms: Array, before: Array, order: int) -> None:
        kind, ring, left, right = self._kind, self._ring, terms[self._left], terms[self._right]
        if kind in ("+", "-"):
            term = left + right if kind == "+" else left - right
        elif kind == "scale":
            term = _times(self._factor, right)
        elif kind == "*":
            term = self._convolved(left, right, order)
        elif kind == "/":  # from left = own × right, with this order of own still 0
            term = _times(self._factor, ring.reduce(left - self._convolved(0, right, order)))
            self._ones[:, order] = ring.reduce(term)
        else:  # from own' = left' × slope
            change = self._convolved(ring.reduce(order * left), before[self._slopes], order - 1)
            term = ring.reduce(change) * pow(order, -1, ring.prime)
        terms[self._own] = ring.reduce(term)

    def _convolved(self, one: Any, other: Array, order: int) -> Array:
        self._ones[:, order], self._others[:, -1 - order] = one, other
        ones, others = self._ones[:, : order + 1], self._others[:, -1 - order :]
        total = (ones[:, None, :, 0] @ others)[:, 0]
        total[:, 1:] += (others[:, None, :, 0] @ ones)[:, 0, 1:]
        return np.asarray(total)


def _times(one: Array, other: Array) -> Array:
    total = one[:, :1] * other
    total[:, 1:] += other[:, :1] * one[:, 1:]
    return np.asarray(total)
