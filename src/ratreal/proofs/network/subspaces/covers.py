"""The rank that the zeros of a sparse linear network allow.

Lemma (Hosoe, 1980). The rows s, s M, s M², ... have at most the rank of the most states, among those that the seeds s
reach, that disjoint cycles and paths from the seeds can cover.
"""

import numpy as np

from ratreal.exact.rings import Array


def most_krylov_rank(seeds: Array, matrix: Array) -> int:
    """For any seeds and M with these patterns. Each path is closed into a cycle by a step back to a seed."""
    from scipy.sparse import csgraph, csr_array

    reached = newest = seeds.any(axis=0)
    while newest.any():
        newest = matrix[newest].any(axis=0) & ~reached
        reached = reached | newest
    steps = np.concatenate([matrix[reached], seeds])[:, reached]
    size, states = steps.shape
    # A step onto a state costs 1. Any other costs 2: back to a seed, or staying out of the cover.
    costs = 2 * np.eye(size, dtype=np.int8)
    costs[:, states:] = 2
    costs[:, :states][steps] = 1
    return int((costs[csgraph.min_weight_full_bipartite_matching(csr_array(costs, dtype=float))] == 1).sum())
