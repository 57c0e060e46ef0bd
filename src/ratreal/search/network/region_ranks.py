"""Lower bounds for almost every state of a relu network: the least ranks over all its linear regions."""

from collections.abc import Collection

import numpy as np

from ratreal.proofs.network.regions import Regions, TooManyRegions
from ratreal.proofs.network.subspaces.bounds import UpperBounds
from ratreal.proofs.network.trials import MOST_TRIALS, Trial
from ratreal.search.network.ranks import LowerBounds, RankFinder
from ratreal.watch import Watch

# Of more regions than this, the rest are skipped once no verdict can come of them.
# Up to it, finishing is cheap and gives the report a rank.
_ALWAYS_FINISHED = 64


def ranks_in_every_region(
    upper: UpperBounds, questions: Collection[str], rng: np.random.Generator, watch: Watch
) -> LowerBounds:
    """A few trials serve all regions. A region gets a search of its own only if they fall short there."""
    from ratreal.proofs.network.ranks.every_region import ranks_up_to

    watch.begin("linear regions")
    key = rng.bytes(8).hex()
    try:
        regions = Regions(upper.network, key, watch.tick)
    except TooManyRegions:
        return LowerBounds()
    bounds = {"observability": upper.observability, "accessibility": upper.accessibility, "minimality": upper.lie_rank}
    least = np.array([bound * (question in questions) for question, bound in bounds.items()])
    trials: list[Trial] = []
    for region in regions:
        shown = ranks_up_to(least, region, trials)
        if (shown < least).any():
            finder = RankFinder(upper, rng, watch, region)
            finder.find(questions)
            found = np.minimum(least, finder.found.ranks[1:])
            if (found > shown).any() and len(trials) + len(finder.found.trials) <= MOST_TRIALS:
                trials += finder.found.trials
                shown = np.maximum(shown, found)
        least = shown
        # The Hankel rank, which may yet prove minimality, is short wherever the rows are.
        is_lost = (least < region.states).all() and ("observability" in questions or "minimality" not in questions)
        if is_lost and len(regions) > _ALWAYS_FINISHED:
            return LowerBounds(regions=key)
    rows, columns, paired = least.tolist()
    return LowerBounds(observability=rows, accessibility=columns, lie_rank=paired, trials=trials, regions=key)
