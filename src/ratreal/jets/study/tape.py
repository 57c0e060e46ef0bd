"""A stretch as arrays, whose series and sensitivities the compiled kernel takes modulo a prime.

The values come first, one order at a time. Along them each step is linear: its tangent is a sum of its operands'
tangents, each times a known series. Only the operands of a product of two moving series keep their earlier orders.
"""

from collections.abc import Callable, Mapping

import numpy as np

from ratreal.exact.rings import Array, Residues
from ratreal.expressions.enclosures import raised
from ratreal.expressions.expression import Expression, number, symbol
from ratreal.jets.study.kernel import expand_tangents, expand_values
from ratreal.proofs.ode.program import Program
from ratreal.proofs.ode.trials import Singular
from ratreal.proofs.study.points import ResiduePoint

_SUM, _DIFFERENCE, _PRODUCT, _INVERSE, _CALL = range(5)
_NONE, _CONSTANT, _LATEST, _EVERY_ORDER = range(-1, 3)
# Of tangents kept at once: 32 MiB, which a cache serves far better than more. Further directions are taken in turns.
_MOST_KEPT = 2**22
# Fewer directions at once would waste the vector units.
_FEWEST_DIRECTIONS = 16
# Multiplications between two ticks, some hundredths of a second.
_WORK_A_TICK = 10**8


class Tape:
    """States, inputs and constants are numbered first, then the steps of `code`. Raises `Singular`."""

    def __init__(self, program: Program, point: ResiduePoint, columns: Mapping[str, int]) -> None:
        self._program, self._point, self._ring = program, point, Residues(point.prime)
        varying = program.varying
        moving = [step for step in program.steps if step in varying and step.operands]
        read = [*(o for step in moving for o in step.operands), *program.rates, *program.outputs, number(-1)]
        read += [slope for step, slope in program.slopes.items() if step in varying]
        read += [
            1 / divisor for step in moving if step.operation == "/" and _is_fixed(divisor := step.operands[1], varying)
        ]
        leaves = [*map(symbol, program.states + program.inputs), *dict.fromkeys(s for s in read if s not in varying)]
        self._places = {step: place for place, step in enumerate(leaves)}
        self._leaves, self._signals = len(leaves), len(program.states + program.inputs)
        self._lines: list[list[int]] = []
        self._inverses: dict[int, int] = {}
        for step in moving:
            self._places[step] = self._written(step)
        calls = [step for step in program.slopes if step in varying]
        for step in calls:
            self._lines[self._places[step] - self._leaves][2] = self._places[program.slopes[step]]
        self._rates, self._outputs = (
            np.array([self._places[root] for root in roots], dtype=np.int64)
            for roots in (program.rates, program.outputs)
        )
        self._is_fixed = np.zeros(self._leaves + len(self._lines), dtype=np.bool_)
        self._is_fixed[self._signals : self._leaves] = True
        code = np.array(self._lines, dtype=np.int64).reshape(-1, 3)
        self._code = np.column_stack([code, self._is_fixed[code[:, 2]], self._is_fixed[code[:, 1]]])
        starts = [program.initial.get(name, symbol(name)) for name in program.states]
        self._begin(starts + leaves[len(starts) :], calls, columns)

    def _line(self, kind: int, left: int, right: int) -> int:
        self._lines.append([kind, left, right])
        return self._leaves + len(self._lines) - 1

    def _product(self, left: int, right: int) -> int:
        """A constant factor goes first."""
        return self._line(_PRODUCT, *((right, left) if self._signals <= right < self._leaves else (left, right)))

    def _written(self, step: Expression) -> int:
        left, right, operation = self._places[step.operands[0]], self._places[step.operands[-1]], step.operation
        if operation in ("+", "-"):
            return self._line(_SUM if operation == "+" else _DIFFERENCE, left, right)
        if operation == "*":
            return self._product(left, right)
        if operation == "^":
            return int(raised(left, step.detail, self._product))
        if operation != "/":
            return self._line(_CALL, left, left)
        if step.operands[1] not in self._program.varying:
            return self._product(left, self._places[1 / step.operands[1]])
        if right not in self._inverses:
            self._inverses[right] = inverse = self._line(_INVERSE, right, right)
            slope = self._product(self._places[number(-1)], self._product(inverse, inverse))
            self._lines[inverse - self._leaves][2] = slope
        return self._product(left, self._inverses[right])

    def _begin(self, starts: list[Expression], calls: list[Expression], columns: Mapping[str, int]) -> None:
        """The leaves' values and gradients, and the functions' values."""
        duals = self._point.duals(starts)
        self._values = np.zeros((len(self._is_fixed), 1))
        self._values[: self._leaves, 0] = [int(value) for value, _ in duals]
        for step, value in zip(calls, self._point.at_start(calls, self._program), strict=True):
            self._values[self._places[step], 0] = int(value)
        self._values = self._ring.reduce(self._values)
        if not expand_values(self._code, self._rates, self._is_fixed, self._values, float(self._point.prime), 0, 1):
            raise Singular
        entries = [(p, columns[n], int(e)) for p, (_, row) in enumerate(duals) for n, e in row.items() if n in columns]
        places, names, residues = np.array(entries, dtype=np.int64).reshape(-1, 3).T
        self.touched, names = np.unique(names, return_inverse=True)
        self._seeded, places = np.unique(np.concatenate([np.arange(len(self._rates)), places]), return_inverse=True)
        self._gradients = np.zeros((len(self._seeded), len(self.touched)))
        self._gradients[places[len(self._rates) :], names] = self._ring.reduce(residues.astype(np.float64))
        self._kinds = self._tangent_kinds()
        self._convolutions = int(((self._code[:, 0] >= _PRODUCT) & ~self._code[:, 3:].any(axis=1)).sum())

    def _tangent_kinds(self) -> Array:
        """A step has no tangent if no unknown reaches it, or if it only serves a slope."""
        kinds = [_NONE] * len(self._is_fixed)
        for place in self._seeded.tolist():
            kinds[place] = _LATEST if place < len(self._rates) else _CONSTANT
        lines = list(enumerate(self._code.tolist(), self._leaves))
        needed = {*self._rates.tolist(), *self._outputs.tolist()}
        for own, (kind, left, right, _, _) in reversed(lines):
            if own in needed:
                needed.update((left, right) if kind <= _PRODUCT else (left,))
        for own, (kind, left, right, is_right_fixed, is_left_fixed) in lines:
            sides = ((left, is_right_fixed), (right, is_left_fixed))[: 2 if kind <= _PRODUCT else 1]
            for operand, has_fixed_factor in sides if own in needed else ():
                if kinds[operand] != _NONE:
                    kinds[own] = _LATEST
                if kinds[operand] == _LATEST and kind >= _PRODUCT and not has_fixed_factor:
                    kinds[operand] = _EVERY_ORDER
        return np.array(kinds, dtype=np.int64)

    def work(self, length: int, directions: int) -> int:
        """About how many multiplications `rows` takes."""
        return (self._convolutions * length + 4 * len(self._code) + 1) * length * (directions + 8)

    def rows(self, length: int, directions: Array, tick: Callable[[], None]) -> Array:
        """[order, output, direction], for the columns of `directions`, whose rows are the `touched` unknowns."""
        prime, width = float(self._point.prime), directions.shape[1]
        self._extend(length, tick)
        sizes = np.where(self._kinds == _EVERY_ORDER, length, self._kinds >= 0)
        starts, kept = np.cumsum(sizes) - sizes, int(sizes.sum()) + 1
        seeds, parts = self._ring.matmul(self._gradients, directions), []
        for part in np.array_split(seeds, -(-width // max(_FEWEST_DIRECTIONS, _MOST_KEPT // kept)), axis=1):
            tangents, found = np.zeros((kept, part.shape[1])), np.zeros((length, len(self._outputs), part.shape[1]))
            tangents[starts[self._seeded]] = part
            arrays = (self._code, self._rates, self._outputs, self._kinds, starts, self._values, tangents, found)
            for first, last in self._pieces(0, length, part.shape[1]):
                tick()
                expand_tangents(*arrays, prime, first, last)
            parts.append(found)
        return np.concatenate(parts, axis=2)

    def _pieces(self, first: int, length: int, width: int) -> list[tuple[int, int]]:
        step = max(1, length * _WORK_A_TICK // self.work(length, width))
        return [(start, min(start + step, length)) for start in range(first, length, step)]

    def _extend(self, length: int, tick: Callable[[], None]) -> None:
        if (known := self._values.shape[1]) >= length:
            return
        values = np.zeros((len(self._values), length))
        values[:, :known] = self._values
        for place, name in enumerate(self._program.inputs, len(self._rates)):
            values[place] = self._ring.reduce(np.array([float(int(self._point.draw(name, k))) for k in range(length)]))
        for first, last in self._pieces(known, length, 0):
            tick()
            expand_values(self._code, self._rates, self._is_fixed, values, float(self._point.prime), first, last)
        self._values = values


def _is_fixed(divisor: Expression, varying: set[Expression]) -> bool:
    if divisor.rational == 0:
        raise Singular
    return divisor not in varying
