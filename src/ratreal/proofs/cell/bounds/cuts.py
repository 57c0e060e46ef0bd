"""Narrow layers of a cell in discrete time. A cut is a set of entries of its steps, whose values together are φ.

Lemma. If every path from x and u to the update passes the cut, then F = G(φ(x, u)), and the size of φ bounds the
accessibility rank. The last φ and a flag for the first step are then a state: `latched`. If φ does not depend on u, and
every path from x to the update and the output passes it, then all outputs depend on x0 only through φ(x0). Its size
bounds the observability rank, and φ(x) is a state: `encoded`. Where φ is the values of neurons that are bounded
below, a lower value can take the place of the flag: `marked`. All three cells have the original's input-output map.

A matrix of low rank is a narrow layer too, once it is `factored`.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from ratreal.exact.arrays import Exact, Zeros, concatenate, ones
from ratreal.exact.conversion import as_exact
from ratreal.exact.decisions import all_zero
from ratreal.models.activations import ACTIVATIONS, Activation, Elu
from ratreal.models.cell import INPUT, STATE, Cell, step_value
from ratreal.models.inputs import first_input
from ratreal.models.wiring import Rewiring, Wire, as_wire, input_wire, joined, state_wire, wired
from ratreal.proofs.cell.bounds.expansion import CellExpansion, Polynomial, Symbols, require_zeros
from ratreal.proofs.cell.bounds.paths import Cut, Marks, all_entries, check_cut, downstream
from ratreal.proofs.cell.bounds.subspaces import hidden_values
from ratreal.proofs.network.subspaces.closures import ExactBasis
from ratreal.proofs.network.subspaces.witnesses import Basis
from ratreal.proofs.reading import Rejected


class Passage(NamedTuple):
    """What a lemma asks of its cut, as `check_cut` takes it."""

    sources: Marks
    ends: Collection[int]
    barred: Marks


def to_update(cell: Cell) -> Passage:
    _require_steps(cell)
    return Passage(all_entries(cell, [STATE, INPUT]), [cell.update], {})


def from_state(cell: Cell) -> Passage:
    _require_steps(cell)
    return Passage(all_entries(cell, [STATE]), [cell.update, cell.output], downstream(cell, all_entries(cell, [INPUT])))


def to_update_by_neurons(cell: Cell) -> Passage:
    others = [place for place, step in enumerate(cell.steps) if not _is_above_minus_one(step.activation)]
    return to_update(cell)._replace(barred=all_entries(cell, others))


def _is_above_minus_one(activation: Activation | None) -> bool:
    if isinstance(activation, Elu):
        return activation.alpha <= 1
    return activation in [ACTIVATIONS[name] for name in ("tanh", "sigmoid", "relu", "softplus", "silu", "gelu")]


def _require_steps(cell: Cell) -> None:
    if not cell.is_discrete:
        raise Rejected("a narrow inner layer bounds nothing in continuous time")


def encoded(cell: Cell, cut: Cut) -> Cell:
    """Its state is φ(x) - φ(x0), since φ(x0) need not be rational."""
    z, u = state_wire(check_cut(cell, cut, *from_state(cell))), input_wire(cell.input_count)
    origin = as_wire(Zeros((z.size,))) if cell.x0 is None else cut_values(cell, cut, as_wire(cell.x0))
    wires = beyond(cell, cut, z + origin, u)
    update = cut_values(cell, cut, wires[cell.update]) - origin
    return on_cut(cell, (z, u, update, wires[cell.output]), None if cell.x0 is None else Zeros((z.size,)))


def check_latched(cell: Cell, cut: Cut) -> int:
    if any(step.operation == "divide" for step in cell.steps):
        raise Rejected("keeping a cut as the state needs a cell without quotients")
    return check_cut(cell, cut, *to_update(cell))


def check_marked(cell: Cell, cut: Cut) -> int:
    if not check_cut(cell, cut, *to_update_by_neurons(cell)):
        raise Rejected("an empty cut cannot mark the first step")
    return check_latched(cell, cut)


def latched(cell: Cell, cut: Cut) -> Cell:
    """Its state starts at φ = 0 with the flag at 1, which puts x0 in the place of G(0). If that is x0, it has none."""
    size = check_latched(cell, cut)
    gap = _gap_at_start(cell, cut, Zeros((size,)))
    flags = int(not vanishes(gap))
    z, u = state_wire(size + flags), input_wire(cell.input_count)
    x = beyond(cell, cut, z[:size])[cell.update]
    x = x + z[size:] * gap if flags else x
    update, output = joined([cut_values(cell, cut, x, u), Zeros((flags,))]), _wires(cell, x, u)[cell.output]
    return on_cut(cell, (z, u, update, output), concatenate([Zeros((size,)), ones(flags)]))


def marked(cell: Cell, cut: Cut) -> Cell:
    """Its state starts at φ = -2 and never again falls below -1, so relu(-1 - φ) is the flag."""
    size = check_marked(cell, cut)
    z, u, start = state_wire(size), input_wire(cell.input_count), as_exact([-2] * size)
    flag = (-z[:1] - ones(1)).through(ACTIVATIONS["relu"])
    x = beyond(cell, cut, z)[cell.update] + flag * _gap_at_start(cell, cut, start)
    return on_cut(cell, (z, u, cut_values(cell, cut, x, u), _wires(cell, x, u)[cell.output]), start)


def _gap_at_start(cell: Cell, cut: Cut, start: Exact) -> Wire:
    """x0 - G(`start`)."""
    assert cell.x0 is not None
    return as_wire(cell.x0) - beyond(cell, cut, as_wire(start))[cell.update]


def vanishes(constant: Wire) -> bool:
    x = state_wire(0)
    program = wired(x, input_wire(0), x, constant, is_discrete=True)

    def entries(symbols: Symbols) -> Iterator[Polynomial]:
        return map(partial(CellExpansion(program, symbols, ((), ())).value, program.output), range(constant.size))

    try:
        require_zeros(entries, "an entry is not zero")
    except Rejected:
        return False
    return True


def on_cut(cell: Cell, wires: tuple[Wire, Wire, Wire, Wire], x0: Exact | None) -> Cell:
    return wired(*wires, is_discrete=cell.is_discrete, vectors=(("z", wires[0].size),), x0=x0, inputs=cell.inputs)


def cut_values(cell: Cell, cut: Cut, x: Wire, u: Wire | None = None) -> Wire:
    """φ(x, u). Leave u out if φ does not depend on it."""
    wires = _wires(cell, x, u)
    return joined([wires[place][entries] for place, entries in cut])


def beyond(cell: Cell, cut: Cut, values: Wire, u: Wire | None = None) -> list[Wire]:
    """Every step with `values` for φ. That is right for the entries that x, and u if left out, reach only through φ."""
    return _wires(cell, as_wire(hidden_values(cell)), u, cut, values)


def _wires(cell: Cell, x: Wire, u: Wire | None, cut: Cut = (), values: Wire | None = None) -> list[Wire]:
    given = [x, as_wire(first_input(cell)) if u is None else u]
    starts = dict(zip(dict(cut), np.cumsum([0, *(len(entries) for _, entries in cut)]).tolist(), strict=False))
    wires: list[Wire] = []
    for place, step in enumerate(cell.steps):
        operands = [wires[operand] for operand in step.operands]
        wire = given[place] if place <= INPUT else step_value(step, place, Rewiring(), operands)
        if values is not None and (entries := dict(cut).get(place)):
            others = np.delete(np.arange(step.size), entries)
            own = values[starts[place] : starts[place] + len(entries)]
            wire = joined([own, wire[others]])[np.argsort(np.concatenate([entries, others]))]
        wires.append(wire)
    return wires


def factored(cell: Cell, row_spaces: Sequence[tuple[int, Basis]]) -> Cell:
    """The same cell, in which the matrix of each of these steps is its pivot columns times the basis of its rows."""
    factors: Mapping[int, tuple[Exact, Exact]] = {place: _factors(cell, place, basis) for place, basis in row_spaces}
    x, u = wires = [state_wire(cell.states), input_wire(cell.input_count)]
    for place, step in enumerate(cell.steps[INPUT + 1 :], INPUT + 1):
        operands = [wires[operand] for operand in step.operands]
        if place in factors:
            wires.append(factors[place][0] @ (factors[place][1] @ operands[0]))
        else:
            wires.append(step_value(step, place, Rewiring(), operands))
    return rewired(cell, x, u, wires[cell.update], wires[cell.output]) if factors else cell


def _factors(cell: Cell, place: int, basis: Basis) -> tuple[Exact, Exact]:
    matrix = cell.steps[place].array if 0 <= place < len(cell.steps) else None
    if matrix is None or matrix.ndim != 2:
        raise Rejected("a step that is factored has no matrix")
    rows = ExactBasis(basis, matrix.shape[1])
    if not all_zero([rows.remainder(matrix)]):
        raise Rejected("a matrix has a larger rank than is claimed")
    return matrix[:, rows.pivots], rows.rows


def rewired(cell: Cell, x: Wire, u: Wire, update: Wire, output: Wire) -> Cell:
    """Another program for the same states, start and inputs."""
    kept = {name: getattr(cell, name) for name in ("is_discrete", "vectors", "x0", "inputs", "weights")}
    return wired(x, u, update, output, **kept)
