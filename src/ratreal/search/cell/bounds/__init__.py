"""Proposing each part of a cell's witness, and offering it to the checker."""

from collections.abc import Callable, Collection
from contextlib import suppress
from functools import partial

import numpy as np

from ratreal.errors import TooLarge
from ratreal.exact.arrays import Exact
from ratreal.jets.echelon import Echelon, echelon_of
from ratreal.jets.field import PrimeField
from ratreal.models.cell import Cell
from ratreal.proofs.cell.bounds import CellWitness, bounds_of
from ratreal.proofs.cell.bounds.boxes import Box, dead_in_open_box, silenced
from ratreal.proofs.cell.bounds.cuts import Passage, factored, from_state, to_update, to_update_by_neurons
from ratreal.proofs.cell.bounds.deficiency import CellDeficiency
from ratreal.proofs.cell.bounds.outer_layers import first_layer, last_layer
from ratreal.proofs.cell.bounds.paths import size_of
from ratreal.proofs.cell.bounds.subspaces import is_smooth_at_x0
from ratreal.proofs.cell.ranks import CellBounds
from ratreal.proofs.network.subspaces.witnesses import Basis
from ratreal.proofs.reading import Rejected
from ratreal.search.cell.bounds import spans
from ratreal.search.cell.bounds.boxes import invariant_box, may_have_dead_relus, open_boxes
from ratreal.search.cell.bounds.clocks import clock_rows, varying
from ratreal.search.cell.bounds.cuts import narrowest
from ratreal.search.cell.bounds.polytopes import invariant_polytope
from ratreal.search.cell.bounds.sampling import RandomNeurons
from ratreal.search.cell.bounds.screening import Likeness, is_large_and_wide, likeness, singular_matrices
from ratreal.watch import TimeUp, Watch

_MOST_BOXED_STATES = 128
_PASSAGES = {"spanned": last_layer, "sensed": first_layer, "encoded": from_state, "latched": to_update}


def find_bounds(
    cell: Cell, questions: Collection[str], rng: np.random.Generator, watch: Watch
) -> tuple[CellWitness, CellBounds]:
    """If time runs out, the bounds are those found by then."""
    found = CellDeficiency(cell)
    with suppress(TimeUp):
        watch.begin("looking for deficiencies")
        DeficiencyFinder(found, rng).find(questions)
        if set(questions) != {"observability"} and (polytope := _polytope(found)):
            DeficiencyFinder(other := CellDeficiency(cell), rng, polytope).find(questions)
            found = min(found, other, key=lambda each: (*_size(each, each.most["minimality"]), sum(each.most.values())))
    return found.witness, bounds_of(found)


def find_smaller(cell: Cell, rng: np.random.Generator, *, with_cuts: bool = True) -> CellDeficiency:
    DeficiencyFinder(found := CellDeficiency(cell), rng).find_smaller(with_cuts=with_cuts)
    if polytope := _polytope(found):
        DeficiencyFinder(other := CellDeficiency(cell), rng, polytope).find_smaller(with_cuts=with_cuts)
        return min(found, other, key=lambda each: _size(each, each.smallest.states))
    return found


def _size(found: CellDeficiency, states: int) -> tuple[int, int]:
    """Any smaller cell that does not keep the time comes before one that does."""
    return found.original.states if found.keeps_time else states, states


def _polytope(found: CellDeficiency) -> Box | None:
    """It gets a search of its own, since making a neuron linear can also hide a clone or spoil a cut."""
    return invariant_polytope(found.cell, sum(int(units.sum()) for units in found.dead.values()))


class DeficiencyFinder:
    def __init__(self, found: CellDeficiency, rng: np.random.Generator, polytope: Box | None = None) -> None:
        self._found, self._rng, self._floats, self._polytope = found, rng, RandomNeurons(None, rng), polytope
        self._is_screened = False
        self._likeness: dict[Cell, Likeness] = {}

    def find(self, questions: Collection[str]) -> None:
        """A large cell with wide matrices of full rank is searched only for what `screening` suspects."""
        found, singular = self._found, singular_matrices(self._found.cell, self._floats, self._rng)
        self._is_screened = not singular and is_large_and_wide(found.cell)
        self._find_factors(singular)
        self._find_dead_everywhere()
        if set(questions) != {"accessibility"}:
            self._find_cut("first_layer", found.cell, first_layer, found.cell.states)
            if self._suspects(found.cell).seen:
                self._find_span("observed", spans.observed(found.cell), found.cell, known=found.most["observability"])
            self._find_cut("observed_cut", found.cell, from_state, found.most["observability"])
        if set(questions) == {"observability"}:
            return
        self._find_reached(with_cuts=True)
        if {"observability_at_x0", "minimality"}.intersection(questions):
            self._find_observed_from_x0()
        if "observability_at_x0" in questions:
            self._find_read_at_x0()
            self._find_observed_in_box()
        if {"accessibility", "minimality"}.intersection(questions):
            self._find_accessible()
        if "minimality" in questions:
            self._find_smallest(is_observed=True, with_cuts=True)

    def find_smaller(self, *, with_cuts: bool = True) -> None:
        """Only the parts that shrink the cell, however generic it looks."""
        self._find_factors(singular_matrices(self._found.cell, self._floats, self._rng))
        self._find_dead_everywhere()
        if self._found.cell.x0 is not None:
            self._find_reached(with_cuts=with_cuts)
        self._find_smallest(is_observed=False, with_cuts=with_cuts)

    def _suspects(self, cell: Cell) -> Likeness:
        if cell not in self._likeness:
            self._likeness[cell] = likeness(cell, self._floats) if self._is_screened else Likeness()
        return self._likeness[cell]

    def _find_factors(self, places: list[int]) -> None:
        """Only where two factors are cheaper than the matrix, or of rank 1, which hides no sign from a box."""
        factors = []
        for place in places:
            matrix = self._found.cell.steps[place].array
            assert matrix is not None

            def accept(basis: Basis, place: int = place) -> None:
                factored(self._found.original, [(place, basis)])  # which rejects a wrong basis
                factors.append((place, basis))

            with suppress(TooLarge):
                below = max(matrix.size // sum(matrix.shape), min(2, *matrix.shape))
                spans.offer_lifts(partial(_row_space, matrix), accept, max(matrix.shape), below, self._rng)
        self._offer("factors", tuple(factors) or None)

    def _find_dead_everywhere(self) -> None:
        self._offer("dead_everywhere", may_have_dead_relus(self._found.cell, self._rng) or None)

    def _find_reached(self, *, with_cuts: bool) -> None:
        found, cell = self._found, self._found.cell
        self._offer("box", invariant_box(cell, self._rng))
        self._offer("polytope", self._polytope)
        if with_cuts:
            if found.near_x0 is not cell:
                self._find_cut("first_layer_at_x0", found.near_x0, first_layer, found.most["observability"])
            self._find_cut("last_layer", found.from_x0, last_layer, cell.states)
        if (cell.x0 is not None or not cell.is_discrete) and self._suspects(found.from_x0).moving:
            self._find_span("reached", spans.reached(found.from_x0), cell, known=found.most["accessibility"])

    def _find_observed_from_x0(self) -> None:
        found, cell, reached = self._found, self._found.near_x0, self._found.smooth_reach
        if (reached is not None or cell is not found.cell) and self._suspects(cell).seen:
            self._find_span("observed_from_x0", spans.observed(cell, reached), cell, found.most["observability_at_x0"])

    def _find_read_at_x0(self) -> None:
        cell = self._found.cell
        is_open = self._found.most["observability_at_x0"] == cell.states
        if is_open and cell.is_discrete and not self._is_screened and is_smooth_at_x0(cell):
            self._find_span("read_at_x0", spans.read_at_x0(cell), cell)

    def _find_observed_in_box(self) -> None:
        """A dead relu that rests on its kink may still stay dead on one side of x0."""
        found, cell, box = self._found, self._found.cell, self._found.witness.box
        if box is None or cell.states > _MOST_BOXED_STATES or found.most["observability_at_x0"] < cell.states:
            return
        for wider in open_boxes(cell, box):
            beside = silenced(cell, dead_in_open_box(cell, wider))

            def accept(rows: Basis, wider: Box = wider) -> None:
                found.accept("open_box", wider)
                found.accept("observed_in_box", rows)

            self._lift(spans.observed(beside), accept, cell.states, cell.states)
            if found.witness.observed_in_box is not None:
                return

    def _find_accessible(self) -> None:
        found, cell = self._found, self._found.from_x0
        if self._suspects(cell).moving:
            self._find_span("steered", spans.steered(cell), cell, found.most["accessibility"] - (not cell.is_discrete))
        self._find_cut("update_cut", cell, to_update, found.most["accessibility"])
        if cell.is_discrete and not self._is_screened:
            self._find_span("read", spans.read(cell), cell, found.most["accessibility"])

    def _find_smallest(self, *, is_observed: bool, with_cuts: bool) -> None:
        found, cell = self._found, self._found.from_x0
        if is_observed and cell is found.cell:
            self._offer("kept", found.witness.observed)
        elif self._suspects(cell).seen:
            cut = narrowest(cell, first_layer, cell.states) if with_cuts else None
            self._find_span("kept", spans.observed(cell), cell, known=None if cut is None else size_of(cell, cut))
        if with_cuts:
            for part, passage in _PASSAGES.items():
                self._find_cut(part, found.smallest, passage, found.smallest.states)
            # This puts a relu into a smooth cell, which is worth it only where it decides minimality.
            if found.most["minimality"] == found.original.states:
                self._find_cut("marked", found.smallest, to_update_by_neurons, found.smallest.states)
            may_have_clocks = not is_observed or found.most["accessibility"] < found.original.states
            if may_have_clocks and found.most["minimality"] == found.original.states:
                self._find_clocks()

    def _find_clocks(self) -> None:
        """Their cell has functions of the time, so they too are used only where they decide minimality."""
        cell = self._found.smallest

        def accept(moved: Basis) -> None:
            rows = clock_rows(cell, moved)
            self._offer("timed" if rows.pivots[1:] else "wound", rows)

        self._lift(varying(cell), accept, cell.states, cell.states - (not cell.is_discrete))

    def _find_cut(self, part: str, cell: Cell, passage: Callable[[Cell], Passage], below: int) -> None:
        with suppress(Rejected):
            self._offer(part, narrowest(cell, passage, below))

    def _find_span(
        self, part: str, images: spans.Sampler, cell: Cell, below: int | None = None, known: int | None = None
    ) -> None:
        width = cell.states + cell.input_count * (part == "read")
        self._lift(images, partial(self._found.accept, part), width, width if below is None else below, known)

    def _lift(
        self, images: spans.Sampler, accept: Callable[[Basis], None], width: int, below: int, known: int | None = None
    ) -> None:
        span_in = partial(spans.closure, width, images, rng=self._rng)
        with suppress(TooLarge):
            spans.offer_lifts(span_in, accept, width, below, self._rng, known)

    def _offer(self, part: str, value: object) -> None:
        if value is not None:
            with suppress(Rejected, TooLarge):
                self._found.accept(part, value)


def _row_space(matrix: Exact, field: PrimeField) -> Echelon:
    return echelon_of(field, field.view(matrix))
