"""The upper bounds that a witness proves, from the lemmas of `subspaces`, `cuts`, `outer_layers` and others.

Lemma. `cell` is the original with its matrices factored, less the relus that are dead at every state, and bounds the
observability ranks. `near_x0` lacks the relus that stay below their kink, and `beside_x0` those that are dead in an
open box. Both bound that rank at x0. `from_x0` lacks all dead units, is restricted to what x0 reaches, and bounds the
accessibility rank. `smallest` is what the outputs need of it. All five have one input-output map, so the last alone
refutes minimality. The Lie rank pairs what is observed with what is accessible, on the states that x0 reaches, and is
at most each of these bounds but that of the first step.
A polytope takes the place of the box, and also makes the relus linear that never leave their upper side.

Without x0, each start may have its own smaller cell. The conditions of `restricted`, `spanned`, `latched`, `marked`,
`timed` and `wound` do not involve x0, so they bound the size from every start.

In discrete time, listed inputs reach countably many states, which include no open set: the accessibility rank is 0.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from ratreal.exact.rings import Array
from ratreal.models.cell import Cell
from ratreal.proofs.cell.bounds import boxes, clocks, cuts, outer_layers, polytopes, subspaces
from ratreal.proofs.cell.bounds.paths import Cut, check_cut
from ratreal.proofs.cell.bounds.start import require_defined_at_x0
from ratreal.proofs.cell.bounds.witness import CellWitness
from ratreal.proofs.network.subspaces.witnesses import Basis
from ratreal.proofs.reading import Rejected

BOUNDED_BY = {
    "observability": ("observed", "first_layer", "observed_cut"),
    "observability_at_x0": (
        "observed",
        "first_layer",
        "observed_cut",
        "observed_from_x0",
        "first_layer_at_x0",
        "read_at_x0",
        "observed_in_box",
    ),
    "accessibility": ("reached", "last_layer", "steered", "read", "update_cut"),
}


def reaches_countably_many(cell: Cell) -> bool:
    return cell.is_discrete and cell.inputs is not None


class CellPerStart(NamedTuple):
    """Give the `cell` any x0, and `build` makes one with its map and at most `size` states."""

    size: int
    cell: Cell
    build: Callable[[Cell], Cell]


class CellDeficiency:
    """Takes the parts of a witness in the order of its fields. A rejected part changes nothing."""

    def __init__(self, cell: Cell) -> None:
        require_defined_at_x0(cell)
        self.original = self.cell = self.near_x0 = self.beside_x0 = self.from_x0 = self.smallest = cell
        self.witness = CellWitness()
        self.dead: dict[int, Array] = {}
        self.one_sided = 0
        # By part of the witness, the rank that it allows, and the size of `smallest` after it.
        self.bounds: dict[str, int] = {}
        self.sizes: dict[str, int] = {}
        self.per_start: CellPerStart | None = None

    def accept(self, part: str, value: Any) -> None:
        bound = getattr(self, f"_{part}")(value)
        self.witness = replace(self.witness, **{part: value})
        self.sizes[part] = self.smallest.states
        if bound is not None:
            self.bounds[part] = bound

    @property
    def most(self) -> dict[str, int]:
        full = self.original.states
        ranks = {
            question: min(full, *(self.bounds.get(p, full) for p in parts)) for question, parts in BOUNDED_BY.items()
        }
        return ranks | {"minimality": min(self.smallest.states, self.per_start.size if self.per_start else full)}

    @property
    def lie_rank(self) -> int:
        return min([self.most["minimality"], *(bound for part, bound in self.bounds.items() if part != "read_at_x0")])

    @property
    def keeps_time(self) -> bool:
        return self.witness.timed is not None or self.witness.wound is not None

    @property
    def smooth_reach(self) -> Basis | None:
        """The subspace that holds the states from x0, unless those near it may take other sides of a kink."""
        return self.witness.reached if subspaces.is_smooth_at_x0(self.cell) else None

    def _factors(self, row_spaces: tuple[tuple[int, Basis], ...]) -> None:
        self.cell = self.near_x0 = self.from_x0 = self.smallest = cuts.factored(self.original, row_spaces)

    def _dead_everywhere(self, _: bool) -> None:
        silenced = boxes.silenced(self.cell, boxes.dead_everywhere(self.cell))
        self.cell = self.near_x0 = self.from_x0 = self.smallest = silenced

    def _first_layer(self, cut: Cut) -> int:
        return check_cut(self.cell, cut, *outer_layers.first_layer(self.cell))

    def _observed(self, rows: Basis) -> int:
        subspaces.check_observed(self.cell, rows)
        return len(rows.pivots)

    def _observed_cut(self, cut: Cut) -> int:
        return check_cut(self.cell, cut, *cuts.from_state(self.cell))

    def _box(self, box: boxes.Box) -> None:
        self.dead, below_kink = boxes.dead_units(self.cell, box)
        self.from_x0 = self.smallest = boxes.silenced(self.cell, self.dead)
        self.near_x0 = boxes.silenced(self.cell, below_kink)

    def _polytope(self, polytope: boxes.Box) -> None:
        self.from_x0, self.near_x0, self.one_sided = polytopes.one_sided(self.cell, polytope)
        self.smallest = self.from_x0

    def _first_layer_at_x0(self, cut: Cut) -> int:
        return check_cut(self.near_x0, cut, *outer_layers.first_layer(self.near_x0))

    def _last_layer(self, cut: Cut) -> int:
        return outer_layers.directions(self.from_x0, cut)

    def _reached(self, reached: Basis) -> int:
        subspaces.check_reached(self.from_x0, reached)
        if self.from_x0.x0 is not None:
            self.from_x0 = self.smallest = subspaces.restricted(self.from_x0, reached)
        elif len(reached.pivots) < self.most["minimality"]:
            self._bound_per_start(len(reached.pivots), partial(subspaces.restricted, reached=reached))
        return len(reached.pivots)

    def _observed_from_x0(self, rows: Basis) -> int:
        subspaces.check_observed(self.near_x0, rows, self.smooth_reach)
        return len(rows.pivots)

    def _read_at_x0(self, rows: Basis) -> int:
        subspaces.check_read_at_x0(self.cell, rows)
        return len(rows.pivots)

    def _open_box(self, box: boxes.Box) -> None:
        self.beside_x0 = boxes.silenced(self.cell, boxes.dead_in_open_box(self.cell, box))

    def _observed_in_box(self, rows: Basis) -> int:
        subspaces.check_observed(self.beside_x0, rows)
        return len(rows.pivots)

    def _steered(self, steered: Basis) -> int:
        subspaces.check_steered(self.from_x0, steered)
        return len(steered.pivots) + (not self.cell.is_discrete)

    def _read(self, rows: Basis) -> int:
        subspaces.check_read(self.from_x0, rows)
        return len(rows.pivots)

    def _update_cut(self, cut: Cut) -> int:
        return check_cut(self.from_x0, cut, *cuts.to_update(self.from_x0))

    def _kept(self, rows: Basis) -> None:
        if self.from_x0 is not self.cell or rows != self.witness.observed:
            subspaces.check_observed(self.from_x0, rows)
        self.smallest = subspaces.quotient(self.from_x0, rows)

    def _spanned(self, cut: Cut) -> None:
        if self.original.x0 is None:
            size = outer_layers.spanned_size(self.smallest, cut)
            return self._bound_per_start(size, partial(outer_layers.spanned, cut=cut))
        return self._shrink_to(outer_layers.spanned(self.smallest, cut))

    def _sensed(self, cut: Cut) -> None:
        self._shrink_to(outer_layers.sensed(self.smallest, cut))

    def _encoded(self, cut: Cut) -> None:
        self._shrink_to(cuts.encoded(self.smallest, cut))

    def _latched(self, cut: Cut) -> None:
        if self.original.x0 is None:
            return self._bound_per_start(cuts.check_latched(self.smallest, cut) + 1, partial(cuts.latched, cut=cut))
        return self._shrink_to(cuts.latched(self.smallest, cut))

    def _marked(self, cut: Cut) -> None:
        if self.original.x0 is None:
            return self._bound_per_start(cuts.check_marked(self.smallest, cut), partial(cuts.marked, cut=cut))
        return self._shrink_to(cuts.marked(self.smallest, cut))

    def _timed(self, rows: Basis) -> None:
        if self.original.x0 is None:
            return self._bound_per_start(clocks.timed_size(self.smallest, rows), partial(clocks.timed, rows=rows))
        return self._shrink_to(clocks.timed(self.smallest, rows))

    def _wound(self, rows: Basis) -> None:
        if self.original.x0 is None:
            return self._bound_per_start(clocks.wound_size(self.smallest, rows), partial(clocks.wound, rows=rows))
        return self._shrink_to(clocks.wound(self.smallest, rows))

    def _bound_per_start(self, size: int, build: Callable[[Cell], Cell]) -> None:
        if size >= self.most["minimality"]:
            raise Rejected("a new state is no smaller than the old one")
        self.per_start = CellPerStart(size, self.smallest, build)

    def _shrink_to(self, cell: Cell) -> None:
        if cell.states >= self.smallest.states:
            raise Rejected("a new state is no smaller than the old one")
        self.smallest = cell
