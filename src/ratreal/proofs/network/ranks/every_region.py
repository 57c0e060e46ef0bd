"""The ranks that trials show in every linear region of a relu network.

Lemma. Almost every state lies in one of the open `Regions`, so the least of their ranks holds at almost every state.
"""

from collections.abc import Iterable, Sequence

import numpy as np

from ratreal.exact.rings import Array
from ratreal.models.network import Network
from ratreal.proofs.network.ranks.replay import ReplayedRanks, replay_trial
from ratreal.proofs.network.trials import Trial


def least_ranks(regions: Iterable[Network], trials: Sequence[Trial], states: int) -> ReplayedRanks:
    least = np.full(3, states)
    for region in regions:
        least = ranks_up_to(least, region, trials)
    rows, columns, paired = least.tolist()
    return ReplayedRanks(rows, columns, paired, set())


def ranks_up_to(enough: Array, region: Network, trials: Sequence[Trial]) -> Array:
    """The best ranks of the rows, the columns and their pairing. Trials stop once those reach `enough`."""
    best = np.zeros(3, dtype=np.int64)
    for trial in reversed(trials):
        if (best >= enough).all():
            break
        ranks = replay_trial(region, trial)
        best = np.maximum(best, [ranks.rows, ranks.columns, ranks.paired])
        best[2] = max(best[2], best[0] + best[1] - region.states)
    return np.asarray(np.minimum(best, enough))
