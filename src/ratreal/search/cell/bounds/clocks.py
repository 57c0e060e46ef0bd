"""The combinations of states that are updated to a c + b."""

from contextlib import suppress
from fractions import Fraction

from ratreal.exact.rings import Array
from ratreal.models.cell import Cell
from ratreal.proofs.cell.bounds.clocks import check_clocks
from ratreal.proofs.cell.bounds.subspaces import span_of
from ratreal.proofs.network.subspaces.witnesses import Basis
from ratreal.proofs.reading import Rejected
from ratreal.search.cell.bounds.sampling import RandomNeurons, SampledCell
from ratreal.search.cell.bounds.spans import Sampler

# Up to this many rows are tested one by one, if they fail together.
_MOST_SORTED_OUT = 16


def varying(cell: Cell) -> Sampler:
    """The directions that an input moves, or in which the derivative of the update differs between two states."""

    def images(arithmetic: RandomNeurons, moves: Array) -> Array:
        same, (change, here, there) = arithmetic.for_samples(len(moves)), arithmetic.random(3, *moves.shape)
        first = SampledCell(cell, same, here, keeps_functions=True).pushed(arithmetic.add(moves, change))
        return arithmetic.subtract(first, SampledCell(cell, same, there, keeps_functions=True).pushed(change))

    return images


def clock_rows(cell: Cell, moved: Basis) -> Basis:
    """The rows that vanish on what is `varying`, less those that another one drives."""
    rows = span_of(moved, cell.states).free
    if len(rows) <= _MOST_SORTED_OUT and not _are_clocks(cell, rows):
        rows = {state: terms for state, terms in rows.items() if _are_clocks(cell, {state: terms})}
    return _basis(rows)


def _basis(rows: dict[int, list[tuple[Fraction, int]]]) -> Basis:
    entries = ((row, state, -weight) for row, terms in enumerate(rows.values()) for weight, state in terms)
    return Basis(tuple(rows), tuple(entries))


def _are_clocks(cell: Cell, rows: dict[int, list[tuple[Fraction, int]]]) -> bool:
    with suppress(Rejected):
        check_clocks(cell, _basis(rows))
        return True
    return False
