"""The ranks that the zeros of sparse matrices allow."""

import numpy as np

from ratreal.exact.rings import Array


def crowded_columns(pattern: Array) -> tuple[Array, int]:
    """Columns that hold many rows whole, and their number plus that of the other rows, which bounds the rank.

    They are the columns that alternating paths reach from the rows that a largest matching leaves
    out. No choice gives a lower bound than the size of that matching (König, 1931).
    """
    from scipy.sparse import csgraph, csr_array

    row_of = csgraph.maximum_bipartite_matching(csr_array(pattern), perm_type="row")
    crowded = np.zeros(pattern.shape[1], dtype=bool)
    rows = np.setdiff1d(np.arange(len(pattern)), row_of)
    while (reached := pattern[rows].any(axis=0) & ~crowded).any():
        crowded |= reached
        rows = row_of[reached]
    return np.flatnonzero(crowded), int((row_of >= 0).sum())


def most_krylov_rank(seeds: Array, matrix: Array) -> int:
    """Of the rows s, s M, s M², ... for any seeds and M with these patterns.

    It is the most states, among those that the seeds reach, that disjoint cycles and paths from the
    seeds can cover (Hosoe, 1980). Each path is closed into a cycle by a step back to a seed.
    """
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
