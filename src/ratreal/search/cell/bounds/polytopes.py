"""A polytope that holds a small relu cell's states, grown from x0."""

from contextlib import suppress

import numpy as np

from ratreal.models.cell import Cell
from ratreal.proofs.cell.bounds.boxes import Box
from ratreal.proofs.cell.bounds.polytopes import PolytopeArithmetic
from ratreal.proofs.reading import Rejected
from ratreal.search.cell.bounds.boxes import as_box
from ratreal.watch import checkpoint

_SIZES = np.array([*(eighths * 2.0**power for power in range(-7, 2) for eighths in range(8, 16)), 64, 256, np.inf])
_LADDER = np.concatenate([-_SIZES[::-1], [0], _SIZES])
_MOST_ROUNDS = 256


@np.errstate(all="ignore")
def invariant_polytope(cell: Cell, known: int) -> Box | None:
    """None unless more neurons keep their side in it than the `known` dead ones, and those that are constant."""
    with suppress(Rejected, OverflowError):
        arithmetic = PolytopeArithmetic(cell, float)
        start = arithmetic.start
        rungs = np.stack([np.searchsorted(_LADDER, start, "right") - 1, np.searchsorted(_LADDER, start)])
        low, high = arithmetic.argument_ends(np.outer([-np.inf, np.inf], np.ones(len(start))))
        known = max(known, ((low == high) & (high <= 0)).sum()) + ((low == high) & (high > 0)).sum()
        for _ in range(_MOST_ROUNDS):
            checkpoint()
            low, high = arithmetic.argument_ends(_LADDER[rungs])
            if ((low >= 0) | (high <= 0)).sum() <= known:
                return None
            excesses = arithmetic.excesses(_LADDER[rungs])
            if (excesses <= 0).all():
                return as_box(_LADDER[rungs])
            strides = np.where(np.isfinite(excesses), excesses > 0, len(_LADDER))
            rungs = np.clip(rungs + strides * np.array([[-1], [1]]), 0, len(_LADDER) - 1)
    return None
