"""Comparing two cells: a subspace on which they agree, or inputs under which they certainly differ."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import product
from typing import Any

import numpy as np

from ratreal.analysis.compare.equality import relating
from ratreal.analysis.compare.wording import EQUAL, RELATED, vector_text
from ratreal.analysis.correspondence import Correspondence
from ratreal.errors import TooLarge
from ratreal.exact.arrays import Zeros, concatenate, identity
from ratreal.jets.echelon import Echelon, echelon_of
from ratreal.jets.field import PrimeField
from ratreal.models.cell import Cell, is_same_program
from ratreal.proofs.cell.bounds.boxes import silenced
from ratreal.proofs.cell.bounds.equality import check_equal, paired
from ratreal.proofs.network.subspaces.closures import ExactBasis
from ratreal.proofs.network.subspaces.witnesses import Basis
from ratreal.proofs.reading import Rejected
from ratreal.search.cell.bounds import find_smaller, spans
from ratreal.search.cell.bounds.sampling import RandomNeurons, SampledCell
from ratreal.search.cell.difference import CellDifferenceSearch
from ratreal.search.network.difference import Difference
from ratreal.text import listed
from ratreal.watch import Watch

_SHOWN_INPUTS = 8


def compare_cells(first: Cell, second: Cell, rng: np.random.Generator, watch: Watch) -> dict[str, Any]:
    """The fields of a `Comparison`."""
    watch.begin("looking for a correspondence")
    if correspondence := _same(first, second) or _corresponding(first, second, rng):
        return _proved(correspondence)
    watch.begin("looking for a difference")
    search = CellDifferenceSearch(paired(first, second), rng)
    if difference := search.find():
        return {"verdict": "refuted", "reason": _refuted(difference, first.is_discrete), **vars(difference)}
    watch.begin("reducing both")
    for correspondence in _after_reducing(first, second, rng):
        return _proved(correspondence)
    reach = f"step {search.reach}" if first.is_discrete else f"order {search.reach} under constant inputs"
    reason = f"No difference showed up to {reach}, and no linear correspondence between the states proves them equal."
    return {"verdict": "undecided", "reason": reason}


def _proved(correspondence: Correspondence) -> dict[str, Any]:
    reason = EQUAL + RELATED * bool(repr(correspondence))
    return {"verdict": "proved", "reason": reason, "correspondence": correspondence}


def _same(first: Cell, second: Cell) -> Correspondence | None:
    if not is_same_program(first, second):
        return None
    size, pivots = first.states, Basis(tuple(range(first.states)), ())
    return relating(size, concatenate([identity(size)] * 2), Zeros((2 * size,)), pivots)


def _corresponding(first: Cell, second: Cell, rng: np.random.Generator) -> Correspondence | None:
    pair, found = paired(first, second), []
    x0 = pair.x0
    assert x0 is not None

    def span_in(field: PrimeField) -> Echelon:
        """A whole space ends the lifting, which is in vain unless the outputs agree."""
        span, arithmetic = spans.closure(pair.states, spans.reached(pair), field, rng), RandomNeurons(field, rng)
        x = arithmetic.add(arithmetic.constant(x0), spans.elements(span, arithmetic, 1))
        if SampledCell(pair, arithmetic, x).output.any():
            return echelon_of(field, np.eye(1))
        if span.is_full:
            with suppress(Rejected):
                accept(Basis(tuple(range(pair.states)), ()))
        return span

    def accept(reached: Basis) -> None:
        check_equal(pair, reached)
        found.append(relating(first.states, ExactBasis(reached, pair.states).rows.T, x0, reached))

    with suppress(TooLarge):
        spans.offer_lifts(span_in, accept, pair.states, pair.states + 1, rng)
    return found[0] if found else None


def _after_reducing(first: Cell, second: Cell, rng: np.random.Generator) -> Iterator[Correspondence]:
    """Where only what is left of both corresponds, the result relates no two states."""
    both = [find_smaller(cell, rng) for cell in (first, second)]
    if any(found.dead for found in both):
        one, other = (silenced(found.cell, found.dead) for found in both)
        yield from filter(None, [_corresponding(one, other, rng)])
    size = first.states + second.states
    # One may be the other's reduction, and shrink again.
    for one, other in product(*(dict.fromkeys([found.smallest, found.original]) for found in both)):
        if (one, other) != (first, second) and _corresponding(one, other, rng):
            yield relating(first.states, identity(size), Zeros((size,)), None)


def _refuted(difference: Difference, is_discrete: bool) -> str:
    output, inputs = f"y[{difference.output}]", list(map(vector_text, difference.word))
    if not difference.word[0]:
        under = ""
    elif len(set(inputs)) == 1:
        under = f" under u = {inputs[0]}"
    else:
        under = f" under the inputs {listed(inputs, _SHOWN_INPUTS, 'and')}, one a step"
    if is_discrete:
        return f"{output} differs at step {difference.order}{under}."
    where = f"in its derivative of order {difference.order}" if difference.order else "at the start"
    return f"{output} differs {where}{under}."
