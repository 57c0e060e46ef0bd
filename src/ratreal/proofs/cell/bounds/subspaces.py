"""Subspaces that a cell keeps, and the smaller cells that they give. Each test is an identity in `expansion`.

Lemma. Let u range over the affine hull of the inputs, and write dF for the derivative of the update.

- `check_reached`. If F(x, u) - x0, or in continuous time F(x, u), lies in S for every x in x0 + S, then the state stays
  in x0 + S. The cell `restricted` to it has the same input-output map and the same accessibility rank.
- `check_observed`. If dF keeps the kernel of the rows R, and the output's derivative vanishes on it, then R F and the
  output depend on x only through R x. So the observability rank is at most that of R, and R x obeys the `quotient`,
  which has the same map. If a smooth cell satisfies this on x0 + S alone, a change of x0 within the kernel stays there
  to first order, and R bounds the rank on x0 + S.
- `check_steered`. If dF takes T and every change of input into T, then the state modulo T does not depend on the input.
  The accessibility rank is at most dim T, and in continuous time one more, for the drift.
- `check_read`. If dF vanishes on the kernel of rows over (x, u), their number bounds the rank of dF. In discrete time
  every state after the first is a value of F, so it bounds the accessibility rank too.
- `check_read_at_x0`. If dF and the output's derivative vanish on the kernel of R at x0 itself, the first step of a
  smooth cell forgets that kernel to first order. R bounds the observability rank at x0, and at no later state.
"""

from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from functools import partial
from itertools import groupby

import numpy as np

from ratreal.exact.arrays import Exact, Zeros, ones
from ratreal.exact.decisions import is_zero
from ratreal.models.cell import Cell
from ratreal.models.inputs import first_input, input_differences
from ratreal.models.wiring import Wire, applied, input_wire, joined, state_wire, wired
from ratreal.proofs.cell.bounds.expansion import (
    CellExpansion,
    Polynomial,
    Symbols,
    constants,
    entries_of,
    require_zeros,
)
from ratreal.proofs.network.subspaces.closures import ExactBasis
from ratreal.proofs.network.subspaces.witnesses import Basis
from ratreal.proofs.reading import Rejected


class Graph:
    """The vectors whose `free` entries are given combinations of the entries at the `pivots`."""

    def __init__(self, pivots: Sequence[int], free: dict[int, list[tuple[Fraction, int]]]) -> None:
        self.pivots, self.free = pivots, free

    def generic(self, symbols: Symbols) -> list[Polynomial]:
        entries = dict(zip(self.pivots, symbols.variables(len(self.pivots)), strict=True))
        for index, terms in self.free.items():
            entries[index] = symbols.combination((weight, entries[pivot]) for weight, pivot in terms)
        return [entries[index] for index in range(len(entries))]

    def gaps(self, symbols: Symbols, entry: Callable[[int], Polynomial]) -> Iterator[Polynomial]:
        """All zero if the vector with these entries lies in the subspace."""
        for index, terms in self.free.items():
            yield symbols.combination([(-1, entry(index)), *((weight, entry(pivot)) for weight, pivot in terms)])


def span_of(basis: Basis, width: int) -> Graph:
    free: dict[int, list[tuple[Fraction, int]]] = {index: [] for index in ExactBasis(basis, width).free.tolist()}
    for row, column, value in basis.entries:
        free[column].append((value, basis.pivots[row]))
    return Graph(basis.pivots, free)


def kernel_of(basis: Basis, width: int) -> Graph:
    pivots = ExactBasis(basis, width).free.tolist()
    free: dict[int, list[tuple[Fraction, int]]] = {index: [] for index in basis.pivots}
    for row, column, value in basis.entries:
        free[basis.pivots[row]].append((-value, column))
    return Graph(pivots, free)


def input_change(cell: Cell, symbols: Symbols) -> list[Polynomial]:
    if cell.inputs is None:
        return symbols.variables(cell.input_count)
    directions = entries_of(input_differences(cell))
    amounts = symbols.variables(directions.shape[1])
    return [symbols.combination(zip(row, amounts, strict=True)) for row in directions.tolist()]


def shifted(symbols: Symbols, vector: Sequence[Polynomial], offset: Exact) -> list[Polynomial]:
    return [symbols.combination([(1, a), (1, b)]) for a, b in zip(vector, constants(offset), strict=True)]


def generic_point(cell: Cell, symbols: Symbols, reached: Basis | None) -> tuple[list[Polynomial], list[Polynomial]]:
    u = shifted(symbols, input_change(cell, symbols), first_input(cell))
    if reached is None or cell.x0 is None:
        return symbols.variables(cell.states), u
    return shifted(symbols, span_of(reached, cell.states).generic(symbols), cell.x0), u


def check_reached(cell: Cell, reached: Basis, *, is_silent: bool = False) -> None:
    """Without x0, S must hold every velocity. With `is_silent`, the output must vanish on x0 + S too."""
    if cell.x0 is None and cell.is_discrete:
        raise Rejected("a subspace is said to hold the states from x0, and the cell has no x0")
    span = span_of(reached, cell.states)

    def entries(symbols: Symbols) -> Iterator[Polynomial]:
        at = CellExpansion(cell, symbols, generic_point(cell, symbols, reached))
        start = constants(cell.x0 if cell.is_discrete and cell.x0 is not None else Zeros((cell.states,)))
        yield from span.gaps(symbols, lambda i: symbols.combination([(1, at.value(cell.update, i)), (-1, start[i])]))
        yield from (at.value(cell.output, index) for index in range(cell.output_count if is_silent else 0))

    require_zeros(entries, "the state leaves a subspace that is said to hold it")


def check_observed(cell: Cell, rows: Basis, reached: Basis | None = None) -> None:
    if reached is not None and not is_smooth_at_x0(cell):
        raise Rejected("states near x0 may take other sides of a kink")
    kernel = kernel_of(rows, cell.states)

    def entries(symbols: Symbols) -> Iterator[Polynomial]:
        direction = kernel.generic(symbols), constants(Zeros((cell.input_count,)))
        at = CellExpansion(cell, symbols, generic_point(cell, symbols, reached), direction)
        yield from (at.slope(cell.output, index) for index in range(cell.output_count))
        yield from kernel.gaps(symbols, partial(at.slope, cell.update))

    require_zeros(entries, "the outputs see a direction that is said to be hidden")


def check_steered(cell: Cell, steered: Basis) -> None:
    span = span_of(steered, cell.states)

    def entries(symbols: Symbols) -> Iterator[Polynomial]:
        direction = span.generic(symbols), input_change(cell, symbols)
        at = CellExpansion(cell, symbols, generic_point(cell, symbols, None), direction)
        return span.gaps(symbols, partial(at.slope, cell.update))

    require_zeros(entries, "the input moves the state out of a subspace that is said to hold its effect")


def check_read(cell: Cell, rows: Basis) -> None:
    if not cell.is_discrete:
        raise Rejected("the rank of the update bounds nothing in continuous time")
    kernel = kernel_of(rows, cell.states + cell.input_count)

    def entries(symbols: Symbols) -> Iterator[Polynomial]:
        change = kernel.generic(symbols)
        direction = change[: cell.states], change[cell.states :]
        at = CellExpansion(cell, symbols, generic_point(cell, symbols, None), direction)
        return (at.slope(cell.update, index) for index in range(cell.states))

    require_zeros(entries, "the update reads a direction that it is said to ignore")


def check_read_at_x0(cell: Cell, rows: Basis) -> None:
    if not cell.is_discrete or not is_smooth_at_x0(cell):
        raise Rejected("only a smooth cell in discrete time has a first step from x0 with a derivative")
    kernel = kernel_of(rows, cell.states)

    def entries(symbols: Symbols) -> Iterator[Polynomial]:
        direction = kernel.generic(symbols), constants(Zeros((cell.input_count,)))
        at = CellExpansion(cell, symbols, generic_point(cell, symbols, Basis((), ())), direction)
        return (at.slope(root, index) for root in (cell.output, cell.update) for index in range(cell.steps[root].size))

    require_zeros(entries, "the first step reads a direction that it is said to ignore")


def is_smooth_at_x0(cell: Cell) -> bool:
    """A `CellDeficiency` has already excluded a pole there."""
    return cell.x0 is not None and all(activation.system is not None for activation in cell.activations)


def restricted(cell: Cell, reached: Basis) -> Cell:
    """Its state is the old one at the pivots."""
    assert cell.x0 is not None
    basis, z, u = ExactBasis(reached, cell.states), state_wire(len(reached.pivots)), input_wire(cell.input_count)
    tail = tail_of(basis, reached).T
    others = tail @ z + plainly(cell.x0[basis.free] - tail @ cell.x0[basis.pivots])
    update, output = applied(cell, placed(basis, z, others), u)
    return _on_pivots(cell, reached, (z, u, update[basis.pivots], output), cell.x0[basis.pivots])


def quotient(cell: Cell, rows: Basis) -> Cell:
    """Its state is R x. The states that are no pivots are held at their start, where the cell is defined."""
    basis, z, u = ExactBasis(rows, cell.states), state_wire(len(rows.pivots)), input_wire(cell.input_count)
    tail, held = tail_of(basis, rows), hidden_values(cell)[basis.free]
    update, output = applied(cell, placed(basis, z - plainly(tail @ held), plainly(held)), u)
    x0 = None if cell.x0 is None else plainly(cell.x0[basis.pivots] + tail @ cell.x0[basis.free])
    return _on_pivots(cell, rows, (z, u, update[basis.pivots] + tail @ update[basis.free], output), x0)


def hidden_values(cell: Cell) -> Exact:
    if all(step.operation != "divide" for step in cell.steps):
        return Zeros((cell.states,))
    return ones(cell.states) if cell.x0 is None else cell.x0


def plainly(vector: Exact) -> Exact:
    return Zeros(vector.shape) if is_zero(vector) else vector


def tail_of(basis: ExactBasis, given: Basis) -> Exact:
    return basis.rows[:, basis.free] if given.entries else Zeros((len(basis.pivots), len(basis.free)))


def placed(basis: ExactBasis, at_pivots: Wire, others: Wire | Exact) -> Wire:
    return joined([at_pivots, others])[np.argsort(np.concatenate([basis.pivots, basis.free]))]


def _on_pivots(cell: Cell, basis: Basis, wires: tuple[Wire, Wire, Wire, Wire], x0: Exact | None) -> Cell:
    owners = [name for name, size in cell.vectors for _ in range(size)]
    if list(basis.pivots) != sorted(basis.pivots):
        raise Rejected("a subspace has pivots that are out of order")
    vectors = tuple((name, len(list(run))) for name, run in groupby(owners[pivot] for pivot in basis.pivots))
    return wired(*wires, is_discrete=cell.is_discrete, vectors=vectors, x0=x0, inputs=cell.inputs)
