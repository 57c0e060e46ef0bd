"""The lowest bound that counting at the steady states gives."""

from dataclasses import dataclass, replace

from ratreal.proofs.study.posed import PosedStudy
from ratreal.proofs.study.steady.cuts import CutOutlines, RestCut, single_numbers
from ratreal.search.study.scalings import find_scalings
from ratreal.watch import Watch


@dataclass(frozen=True)
class CutBound:
    """The rank is at most `most`, and if it is that, the data determine the unknowns in `determined`."""

    cut: RestCut
    most: int
    determined: frozenset[str]


def find_cut(posed: PosedStudy, most: int, watch: Watch) -> CutBound | None:
    """Only one that is below `most`."""
    experiments, best = posed.experiments.values(), None
    has_starts = any(each.equilibration and each.outputs for each in experiments)
    has_outputs = 0 < single_numbers(posed) < most
    for cut in (RestCut(True, False), RestCut(False, True), RestCut(True, True)):
        if cut.starts <= has_starts and cut.outputs <= has_outputs:
            outlines = CutOutlines(posed, cut, watch.tick)
            scalings = find_scalings(outlines.relations, outlines.columns, outlines.columns, watch)[0]
            if (bound := outlines.bound(scalings)) < most:
                best, most = CutBound(replace(cut, scalings=scalings), bound, outlines.determined(scalings)), bound
    return best
