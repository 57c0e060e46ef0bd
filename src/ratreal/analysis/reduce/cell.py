"""The smaller cell with the same input-output map."""

from dataclasses import replace
from typing import Any

import numpy as np

from ratreal.analysis.correspondence import Correspondence
from ratreal.analysis.reduce.measurement import cell_output_difference
from ratreal.analysis.reduce.removals import Removal
from ratreal.analysis.reduce.trimming import trimmed
from ratreal.analysis.reduce.whole_units import without_spare_units
from ratreal.exact.arrays import Zeros, identity
from ratreal.exact.rings import Array
from ratreal.formats.layers.units import standard_cell
from ratreal.formats.writers.cell_writer import described
from ratreal.models.cell import Cell
from ratreal.models.network import state_name
from ratreal.proofs.cell.bounds import accepted
from ratreal.proofs.cell.bounds.deficiency import CellDeficiency
from ratreal.proofs.cell.bounds.reasons import dead_text, sentence, shrinking_parts
from ratreal.proofs.cell.bounds.subspaces import plainly
from ratreal.proofs.cell.bounds.witness import CLOCKS, CUT_STATES, NEW_STATES
from ratreal.proofs.network.reduction.steps import Affine
from ratreal.proofs.network.subspaces.closures import ExactBasis
from ratreal.search.cell.bounds import find_smaller
from ratreal.text import counted, listed
from ratreal.watch import Watch

_REASONS = {"reached": "unreachable", "kept": "unobservable", **dict.fromkeys(CUT_STATES, "bottleneck")}
_REASONS |= dict.fromkeys(CLOCKS, "clock")
_NO_LONGER_STANDARD = "The result has an equation of its own, so the layers of PyTorch and Keras cannot load it."


def reduce_cell(
    cell: Cell, rng: np.random.Generator, watch: Watch, *, keep_form: bool, measure: bool, is_affine: bool
) -> dict[str, Any]:
    """The fields of a `Reduction`. If it `is_affine`, no layer's values become the state."""
    with watch.running():
        watch.begin("looking for deficiencies")
        found = find_smaller(cell, rng, with_cuts=not is_affine)
        watch.begin("building the smaller cell")
        fields = (_in_its_form(found) or _without_clocks(found, rng)) if keep_form else _in_any_form(found, rng)
    smaller, relation = fields["network"], fields["map"]
    is_measured = measure and smaller is not cell
    difference = cell_output_difference(cell, smaller, relation and relation.z, rng, watch) if is_measured else None
    return fields | {"needs_bias": False, "output_difference": difference}


def _without_clocks(found: CellDeficiency, rng: np.random.Generator) -> dict[str, Any]:
    """A cell that keeps the time settles a verdict, but is seldom one to run, so it has to be asked for."""
    if not found.keeps_time:
        return _in_any_form(found, rng)
    fields = _in_any_form(accepted(found.original, replace(found.witness, timed=None, wound=None)), rng)
    if found.original.x0 is not None:
        said = [sentence(found, part) for part in shrinking_parts(found)]
        fields["explanation"] += ("No state can go in this form.", *said, _on_request(found))
    return fields


def _on_request(found: CellDeficiency) -> str:
    return f"In another form {counted(found.smallest.states, 'state')} would do: add --any-form."


def _in_any_form(found: CellDeficiency, rng: np.random.Generator) -> dict[str, Any]:
    cell, smaller, parts = found.original, trimmed(found.smallest, rng), shrinking_parts(found)
    removals, size = [], cell.states
    for part in parts:
        removals.append(Removal(_REASONS[part], states=size - found.sizes[part]))
        size = found.sizes[part]
    said = [sentence(found, part) for part in parts]
    said += [dead_text(found)] if (found.dead or found.one_sided) and "reached" not in parts else []
    if smaller.neurons < cell.neurons and not parts:
        removals.append(Removal("spare neurons"))
        said.append(f"{counted(cell.neurons - smaller.neurons, 'neuron')} went as clones, as constants, or unread.")
    if not removals:
        smaller, said = cell, []
    elif smaller.states and smaller.output_count:
        smaller = described(replace(smaller, weights=cell.weights))
        said += [_NO_LONGER_STANDARD] if standard_cell(cell) else []
    is_affine = set(parts).isdisjoint(NEW_STATES)
    relation = _relation(found) if is_affine else None
    return {"network": smaller, "removals": tuple(removals), "explanation": tuple(said), "map": relation}


def _relation(found: CellDeficiency, kept_states: Array | None = None) -> Correspondence:
    """The parameters are the states that x0 leaves free. The new state is the `kept_states`, or else what is seen."""
    cell, reached, rows = found.original, found.witness.reached, found.witness.kept
    old, pivots = Affine(identity(cell.states), Zeros((cell.states,))), tuple(range(cell.states))
    if reached is not None and cell.x0 is not None:
        directions, pivots = ExactBasis(reached, cell.states).rows.T, reached.pivots
        old = Affine(directions, plainly(cell.x0 - directions @ cell.x0[np.array(pivots, dtype=np.int64)]))
    if kept_states is not None:
        new = Affine(old.matrix[kept_states], old.offset[kept_states])
    else:
        matrix = identity(len(pivots)) if rows is None else ExactBasis(rows, len(pivots)).rows
        new = Affine(matrix, Zeros((len(matrix),)))
    return Correspondence(tuple(map(state_name, pivots)), old, new)


def _in_its_form(found: CellDeficiency) -> dict[str, Any] | None:
    """None unless whole units can go from a standard cell."""
    cell = found.original
    if (standard := standard_cell(cell)) is None:
        return None
    smaller, kept, unread = without_spare_units(standard, found.witness.reached, cell.states)
    is_kept, removals, said = np.ones(cell.states, dtype=bool), [], []
    for index, layer in enumerate(standard.layers):
        vectors, gone = standard.unit_states(index), np.setdiff1d(np.arange(layer.units), kept[index])
        for states in vectors:
            is_kept[states.start + gone] = False
        where = f" of layer {index + 1}" * (len(kept) > 1)
        for reason, units, why in (
            ("unreachable", np.setdiff1d(gone, unread[index]), "from x0, h is 0 or follows from that of others"),
            ("no path", unread[index], "no path leads to an output"),
        ):
            if len(units):
                removals.append(Removal(reason, states=len(units) * len(vectors), neurons=tuple(units.tolist())))
                names = listed(list(map(str, units.tolist())), 14, "and")
                said.append(f"Unit{'s' * (len(units) > 1)} {names}{where} went: {why}.")
    if not removals:
        return None
    result = smaller.cell()
    if any(removal.reason == "unreachable" for removal in removals):
        said.insert(0, sentence(found, "reached"))
    keys = ", with the keys of PyTorch's layers rnn and fc" if standard.is_renamed else " and keys"
    said.append(f"The result has the same architecture{keys}.")
    if found.smallest.states < result.states:
        said.append(_on_request(found))
    relation = _relation(found, np.flatnonzero(is_kept))
    return {"network": result, "removals": tuple(removals), "explanation": tuple(said), "map": relation}
