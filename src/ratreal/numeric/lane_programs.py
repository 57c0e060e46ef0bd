"""A cell's update as instructions for the Runge-Kutta kernel. Factors stay apart, and sparse matrices sparse."""

from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from ratreal.exact.rings import Array
from ratreal.models.activations import ACTIVATIONS, ARCSINH, EXP, Activation, Elu, PiecewiseLinear
from ratreal.models.cell import INPUT, STATE
from ratreal.numeric.cells import FloatCell
from ratreal.numeric.kernels.explicit import layout as at
from ratreal.numeric.kernels.explicit.layout import LaneProgram
from ratreal.numeric.kernels.layout import WIDTH

_SMOOTH = ("tanh", "sigmoid", "silu", "softplus", "isru", "erf", "gelu", "arctan", "sin")
_SMOOTH_KINDS = {EXP: at.EXP, ARCSINH: at.ARCSINH}
_SMOOTH_KINDS |= {ACTIVATIONS[name]: getattr(at, name.upper()) for name in _SMOOTH}
_ENTRYWISE = {"add": at.ADD, "subtract": at.SUBTRACT, "multiply": at.MULTIPLY, "divide": at.DIVIDE}
# Below these shares of nonzeros a sparse product is faster. In a narrow tile it does not vectorise.
_SPARSE_SHARES = {WIDTH: 0.4, at.NARROW: 0.15}
_CACHED = 2**15  # floats in a matrix that stays near the processor anyway


def activation_kind(activation: Activation) -> tuple[int, float] | None:
    """With its parameter. None for a user's own, which the kernel does not have."""
    if isinstance(activation, PiecewiseLinear):
        return at.RELU, float(activation.leak)
    if isinstance(activation, Elu):
        return at.ELU, float(activation.alpha)
    return (_SMOOTH_KINDS[activation], 0.0) if activation in _SMOOTH_KINDS else None


class LoadedProgram(NamedTuple):
    """With the size of its workspace, and the constant vectors that belong there, by place."""

    program: LaneProgram
    size: int
    constants: dict[int, Array]

    def workspace(self) -> Array:
        memory = np.zeros(self.size + 8)
        work = memory[-memory.ctypes.data % 64 // 8 :]
        floors = at.ROWS_END + at.FLOOR * self.program.pitch
        work[floors : floors + self.program.pitch] = 1  # so that the padding has no error
        for place, vector in self.constants.items():
            work[place : place + len(vector) * self.program.width] = vector.repeat(self.program.width)
        return work


class _Assembler:
    def __init__(self, cell: FloatCell, width: int) -> None:
        self._cell, self._width = cell, width
        self._pitch = self._room(cell.states)
        self._end = at.ROWS_END + at.VECTORS * self._pitch
        self._places = {STATE: at.ROWS_END, INPUT: self._allocate(cell.input_count)}
        self._rows: list[list[int]] = []
        self._numbers, self._indices = [np.zeros(1)], [np.zeros(1, dtype=np.int64)]
        self._singles = [np.zeros(1, dtype=np.float32)]
        self._constants: dict[int, Array] = {}

    def _room(self, size: int) -> int:
        """With padding to spill into. An odd number of rows keeps the vectors in different cache sets."""
        return WIDTH * (-(-size * self._width // WIDTH) + 1 | 1)

    def _allocate(self, size: int, count: int = 1) -> int:
        place, self._end = self._end, self._end + count * self._room(size)
        return place

    def _constant(self, vector: Array) -> int:
        self._constants[place := self._allocate(len(vector))] = vector
        return place

    def _emit(self, kind: int, size: int, first: int, second: int = 0, *, to: int | None = None) -> int:
        target = self._allocate(size) if to is None else to
        self._rows.append([kind, target, first, second, size, 0, 0, 0, 0])
        return target

    def _attach(self, field: int, array: Array, instruction: int = -1) -> None:
        store = self._numbers if field == at.NUMBERS else self._indices
        self._rows[instruction][field] = sum(map(len, store))
        store.append(array)

    def _sparse(self, source: int, ends: Array, columns: Array, values: Array) -> int:
        target = self._emit(at.SPARSE, len(ends), source)
        self._attach(at.NUMBERS, values)
        self._attach(at.INDICES, np.concatenate([ends, columns]))
        return target

    def _product(self, matrix: Array, source: int) -> int:
        (rows, columns), count = matrix.shape, np.count_nonzero(matrix)
        if rows == columns and count == np.count_nonzero(diagonal := matrix.diagonal()):
            return source if (diagonal == 1).all() else self._emit(at.MULTIPLY, rows, source, self._constant(diagonal))
        if count <= _SPARSE_SHARES[self._width] * matrix.size:
            used = matrix != 0
            return self._sparse(source, used.sum(axis=1).cumsum(), used.nonzero()[1], matrix[used])
        is_narrow = self._width == at.NARROW
        target = self._emit(at.DENSE, rows, source, self._allocate(columns) if is_narrow else 0)
        self._rows[-1][at.COLUMNS] = columns
        with np.errstate(all="ignore"):
            is_single = is_narrow and matrix.size > _CACHED and np.array_equal(matrix.astype(np.float32), matrix)
        if is_single:
            self._rows[-1][at.KIND], self._rows[-1][at.INDICES] = at.SINGLE, sum(map(len, self._singles))
            self._singles.append(matrix.astype(np.float32).ravel())
        else:
            self._attach(at.NUMBERS, matrix.ravel())
        return target

    def _watched(self, kind: int, parameter: float, size: int, source: int) -> int:
        target = self._emit(kind, size, source)
        self._rows[-1][at.WATCH] = self._allocate(size, at.CROSSINGS + 1)
        self._attach(at.NUMBERS, np.array([parameter]))
        return target

    def _step(self, place: int) -> int:
        step, steps = self._cell.steps[place], self._cell.steps
        operands = [self._places[operand] for operand in step.operands]
        if step.activation is not None:
            found = activation_kind(step.activation)
            assert found is not None
            return self._watched(*found, step.size, operands[0])
        if step.array is not None:
            array = self._cell.arrays[place]
            return self._product(array, operands[0]) if operands else self._constant(array)
        if step.operation == "pick" and isinstance(step.index, slice):
            return int(operands[0] + step.index.start * self._width)
        if step.operation == "pick":
            return self._sparse(operands[0], np.arange(1, step.size + 1), np.array(step.entries), np.ones(step.size))
        if step.operation == "join":
            target = end = self._allocate(step.size)
            for source, operand in zip(operands, step.operands, strict=True):
                self._emit(at.COPY, steps[operand].size, source, to=end)
                end += steps[operand].size * self._width
            return target
        if step.operation == "multiply":  # a constant goes second, where `_fuse` looks for it
            operands.sort(key=self._constants.__contains__)
        if step.operation == "divide":
            operands[1] = self._watched(at.DIVISOR, 0.0, step.size, operands[1])
        return self._emit(_ENTRYWISE[step.operation], step.size, *operands)

    def _fuse(self, start: int) -> None:
        """Merge each sum from `start` on with a multiple, wide product or tanh that only it reads, to save a pass."""
        rows, gone = self._rows, set()
        makers = {row[at.TARGET]: place for place, row in enumerate(rows) if place >= start}
        # A slice reads a vector from inside it, so reads are counted over each vector's whole length.
        reads = np.sort([row[field] for row in rows for field in (at.FIRST, at.SECOND)])

        def is_sole(reader: list[int], maker: list[int]) -> bool:
            span = [maker[at.TARGET], maker[at.TARGET] + maker[at.SIZE] * self._width]
            return reader[at.SIZE] == maker[at.SIZE] and bool(np.ptp(reads.searchsorted(span)) == 1)

        for place, row in enumerate(rows[start:], start):
            for term, other in ((row[at.FIRST], row[at.SECOND]), (row[at.SECOND], row[at.FIRST])):
                if row[at.KIND] != at.ADD or term not in makers or not is_sole(row, maker := rows[makers[term]]):
                    continue
                if maker[at.KIND] == at.DENSE and self._width == WIDTH and not maker[at.SECOND]:
                    row[:] = [at.DENSE, row[at.TARGET], maker[at.FIRST], other, *maker[at.SIZE :]]
                elif maker[at.KIND] == at.MULTIPLY and (factor := self._uniform(maker[at.SECOND])) is not None:
                    row[: at.SIZE] = at.ADD_MULTIPLE, row[at.TARGET], maker[at.FIRST], other
                    self._attach(at.NUMBERS, factor, place)
                else:
                    continue
                gone.add(makers[term])
            maker = rows[source := makers.get(row[at.SECOND], place)]
            is_tanh = (row[at.KIND], maker[at.KIND], maker[at.SECOND]) == (at.ADD_MULTIPLE, at.TANH, 0)
            if is_tanh and is_sole(row, maker):
                row[: at.SIZE] = at.TANH, row[at.TARGET], maker[at.FIRST], row[at.FIRST]
                row[at.WATCH] = maker[at.WATCH]
                gone.add(source)
        self._rows = [row for place, row in enumerate(rows) if place not in gone]

    def _uniform(self, place: int) -> Array | None:
        """The one value of the constant there, if it is such."""
        vector = self._constants.get(place)
        return vector[:1] if vector is not None and (vector == vector[0]).all() else None

    def assembled(self) -> LoadedProgram:
        cell, moving = self._cell, {STATE}
        for place in cell.for_update:
            if moving.intersection(cell.steps[place].operands):
                moving.add(place)
            else:
                self._places[place] = self._step(place)
        fixed = len(self._rows)
        for place in sorted(moving - {STATE}):
            self._places[place] = self._step(place)
        update = self._places[cell.update]
        last = self._rows[-1] if len(self._rows) > fixed else None
        if last is not None and (last[at.TARGET], last[at.SIZE]) == (update, cell.states):
            last[at.TARGET] = at.RATES
        else:
            self._emit(at.COPY, cell.states, update, to=at.RATES)
        self._fuse(fixed)
        arrays = (
            np.concatenate(self._numbers),
            np.concatenate(self._singles),
            np.concatenate(self._indices).astype(np.int64),
        )
        sizes = self._width, cell.states, self._pitch, self._places[INPUT]
        program = LaneProgram(np.array(self._rows, dtype=np.int64), fixed, *arrays, *sizes)
        return LoadedProgram(program, self._end, self._constants)


_assembled: WeakKeyDictionary[FloatCell, dict[int, LoadedProgram]] = WeakKeyDictionary()


def lane_program(cell: FloatCell, width: int) -> LoadedProgram:
    """Assembled once for as long as the cell lives."""
    programs = _assembled.setdefault(cell, {})
    if width not in programs:
        programs[width] = _Assembler(cell, width).assembled()
    return programs[width]
