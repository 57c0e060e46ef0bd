"""States that are known functions of the time, such as those of pruned units.

Lemma. Let each of the rows c = R x be updated to a c + b, with constants a and b of its own, rational or not. Then
c = c(0) + d g(t), where d is its first change or velocity, and g is the sum of a^s over s < t or, in continuous time,
the integral of e^(a s). So the time can replace all these rows: `timed`.

In discrete time it needs no state of its own. Another state x, which starts at x(0), is stored as the angle
z = arctan(x - x(0)) + π t, from which x = x(0) + tan z and π t = z - arctan(tan z). No z that is reached is a pole of
tan. That cell is `wound`. Both have the original's input-output map, and neither condition involves x0.
"""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from ratreal.exact.arrays import Exact, Zeros, concatenate, ones
from ratreal.exact.conversion import as_exact
from ratreal.exact.rings import Array
from ratreal.models.activations import ACTIVATIONS, ARCSINH, EXP
from ratreal.models.cell import Cell
from ratreal.models.inputs import first_input
from ratreal.models.wiring import Wire, applied, as_wire, input_wire, joined, state_wire, wired
from ratreal.precision import working_precision
from ratreal.proofs.cell.bounds.cuts import on_cut, vanishes
from ratreal.proofs.cell.bounds.expansion import CellExpansion, Polynomial, Symbols, require_zeros
from ratreal.proofs.cell.bounds.subspaces import generic_point, hidden_values, placed, tail_of
from ratreal.proofs.cell.discrete.balls import RealPast
from ratreal.proofs.cell.discrete.trials import RealRun
from ratreal.proofs.network.subspaces.closures import ExactBasis
from ratreal.proofs.network.subspaces.witnesses import Basis
from ratreal.proofs.reading import Rejected

_BITS = 256
_SIN, _ARCTAN, _RELU = (ACTIVATIONS[name] for name in ("sin", "arctan", "relu"))
_ONE, _HALF = as_exact(1), as_exact(0.5)


class Clocks(NamedTuple):
    """The constants a and b, the sign of each a, and which rows change by b alone."""

    rates: Wire
    offsets: Wire
    signs: Array
    is_steady: Array


def check_clocks(cell: Cell, rows: Basis) -> Clocks:
    """a and b are read off at two states, and the identity shows that they serve at all."""
    basis, u = ExactBasis(rows, cell.states), as_wire(first_input(cell))
    if not rows.pivots:
        raise Rejected("no state is said to be a function of the time")
    here, step = hidden_values(cell), as_exact(np.isin(np.arange(cell.states), basis.pivots))
    first, second = (basis.rows @ applied(cell, as_wire(x), u)[0] for x in (here, here + step))
    rates = second - first
    offsets = first - rates * (basis.rows @ here)

    x, u = state_wire(cell.states), input_wire(cell.input_count)
    gap = basis.rows @ applied(cell, x, u)[0] - rates * (basis.rows @ x) - offsets
    program = wired(x, u, x, gap, is_discrete=cell.is_discrete, inputs=cell.inputs)

    def entries(symbols: Symbols) -> Iterator[Polynomial]:
        at = CellExpansion(program, symbols, generic_point(program, symbols, None))
        return map(partial(at.value, program.output), range(gap.size))

    require_zeros(entries, "a state that is said to be a function of the time is not updated to a c + b")
    return Clocks(rates, offsets, _signs(rates), _signs(rates - as_exact(int(cell.is_discrete))) == 0)


def _signs(constant: Wire) -> Array:
    """The balls also show that every step on the way is defined."""
    x = state_wire(0)
    program = wired(x, input_wire(0), x, constant, is_discrete=True, x0=Zeros((0,)))
    start = RealPast(program, "constants", RealRun(_BITS), is_generic=False)
    with working_precision(_BITS):
        (balls,) = start.run(start.x, start.x, program.output).values[program.output]
    signs = np.array([(each > 0) - (each < 0) for each in balls], dtype=np.int64)
    if not vanishes(constant[np.flatnonzero(signs == 0)]):
        raise Rejected("the rate of a clock is too near a value at which its formula changes")
    return signs


def timed_size(cell: Cell, rows: Basis) -> int:
    check_clocks(cell, rows)
    return cell.states - len(rows.pivots) + 1


def wound_size(cell: Cell, rows: Basis) -> int:
    if not cell.is_discrete or len(rows.pivots) >= cell.states:
        raise Rejected("only a count of steps can be stored in an angle, and only with another state")
    return timed_size(cell, rows) - 1


def timed(cell: Cell, rows: Basis) -> Cell:
    """Its state is the old one off the pivots, and then the time."""
    assert cell.x0 is not None
    z, u = state_wire(timed_size(cell, rows)), input_wire(cell.input_count)
    update, output = _at_time(cell, rows, z[:-1], z[-1:], u)
    tick = z[-1:] + _ONE if cell.is_discrete else ones(1)
    x0 = concatenate([cell.x0[ExactBasis(rows, cell.states).free], Zeros((1,))])
    return on_cut(cell, (z, u, joined([update, tick]), output), x0)


def wound(cell: Cell, rows: Basis) -> Cell:
    """Its state is the old one off the pivots, with the angle in the last place."""
    assert cell.x0 is not None
    z, u = state_wire(wound_size(cell, rows)), input_wire(cell.input_count)
    angle, start = z[-1:], cell.x0[ExactBasis(rows, cell.states).free]
    tangent = angle.through(_SIN) / _cos(angle)
    turns = angle - tangent.through(_ARCTAN)
    update, output = _at_time(cell, rows, joined([z[:-1], tangent + start[-1:]]), turns / _pi(), u)
    after = (update[-1:] - start[-1:]).through(_ARCTAN) + turns + _pi()
    return on_cut(cell, (z, u, joined([update[:-1], after]), output), concatenate([start[:-1], Zeros((1,))]))


def _at_time(cell: Cell, rows: Basis, others: Wire, time: Wire, u: Wire) -> tuple[Wire, Wire]:
    """The update of the states off the pivots, which are `others`, and the output."""
    assert cell.x0 is not None
    clocks, basis = check_clocks(cell, rows), ExactBasis(rows, cell.states)
    start = basis.rows @ cell.x0
    change = clocks.rates * start + clocks.offsets - (start if cell.is_discrete else Zeros(start.shape))
    values = change * _growth(clocks, time, is_discrete=cell.is_discrete) + start
    update, output = applied(cell, placed(basis, values - tail_of(basis, rows) @ others, others), u)
    return update[basis.free], output


def _growth(clocks: Clocks, time: Wire, *, is_discrete: bool) -> Wire:
    """g(t). A steady row's own term is t, and 1 is added to its divisor to keep that from 0."""
    rates, steady = clocks.rates, _mask(clocks.is_steady)
    power = _power(rates, clocks.signs, time) if is_discrete else (rates * time).through(EXP)
    return (power - _ONE) / (rates + steady - as_exact(int(is_discrete))) + time * steady


def _power(bases: Wire, signs: Array, count: Wire) -> Wire:
    """For a whole `count`. The logarithm of s > 0 is -arcsinh((1/s - s)/2), and 0^t is relu(1 - t)."""
    sizes = bases * as_exact(signs) + _mask(signs == 0)
    decay = ((as_wire(ones(1)) / sizes - sizes) * _HALF).through(ARCSINH)
    factors = _cos(count * _pi()) * _mask(signs < 0) + (-count + _ONE).through(_RELU) * _mask(signs == 0)
    return (-(decay * count)).through(EXP) * (factors + _mask(signs > 0))


def _mask(is_set: Array) -> Exact:
    return as_exact(is_set) if is_set.any() else Zeros(is_set.shape)


def _pi() -> Wire:
    return as_wire(ones(1)).through(_ARCTAN) * as_exact(4)


def _cos(angle: Wire) -> Wire:
    return (angle + _pi() * _HALF).through(_SIN)
