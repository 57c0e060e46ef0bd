"""The evidence for a cell's upper bounds, as plain data. None stands for a part that bounds nothing."""

from dataclasses import dataclass

from ratreal.proofs.cell.bounds.boxes import Box
from ratreal.proofs.cell.bounds.paths import Cut
from ratreal.proofs.network.subspaces.witnesses import Basis
from ratreal.proofs.reading import BOOLEAN, FRACTION, INTEGER, Codec, each, nullable, omitted_if, row, structure


@dataclass(frozen=True)
class CellWitness:
    """The parts are accepted in this order, and each speaks of the cell that `CellDeficiency` has by then."""

    factors: tuple[tuple[int, Basis], ...] | None = None
    dead_everywhere: bool | None = None
    first_layer: Cut | None = None
    observed: Basis | None = None
    observed_cut: Cut | None = None
    box: Box | None = None
    polytope: Box | None = None
    first_layer_at_x0: Cut | None = None
    last_layer: Cut | None = None
    reached: Basis | None = None
    observed_from_x0: Basis | None = None
    read_at_x0: Basis | None = None
    open_box: Box | None = None
    observed_in_box: Basis | None = None
    steered: Basis | None = None
    update_cut: Cut | None = None
    read: Basis | None = None
    kept: Basis | None = None
    spanned: Cut | None = None
    sensed: Cut | None = None
    encoded: Cut | None = None
    latched: Cut | None = None
    marked: Cut | None = None
    timed: Basis | None = None
    wound: Basis | None = None


# The parts that make the values of a cut the state, and those that put the time in the place of some states.
CUT_STATES, CLOCKS = ("spanned", "sensed", "encoded", "latched", "marked"), ("timed", "wound")
NEW_STATES = CUT_STATES + CLOCKS

_BASIS = structure(Basis, pivots=each(INTEGER), entries=each(row(INTEGER, INTEGER, FRACTION)))
_CUT = each(row(INTEGER, each(INTEGER)))
_END = nullable(
    Codec(
        lambda data, what: (FRACTION if isinstance(data, str) else INTEGER).read(data, what),
        lambda end: end if isinstance(end, int) else FRACTION.write(end),
    )
)
_PARTS = {
    "factors": each(row(INTEGER, _BASIS)),
    "dead_everywhere": BOOLEAN,
    **dict.fromkeys(("box", "polytope", "open_box"), each(row(_END, _END))),
    **dict.fromkeys(("observed", "reached", "observed_from_x0", "read_at_x0", "steered", "read", "kept"), _BASIS),
    **dict.fromkeys(("observed_in_box", *CLOCKS), _BASIS),
    **dict.fromkeys(
        ("first_layer", "first_layer_at_x0", "observed_cut", "last_layer", "update_cut", *CUT_STATES), _CUT
    ),
}
WITNESS = structure(CellWitness, **{name: omitted_if(None, codec) for name, codec in _PARTS.items()})
