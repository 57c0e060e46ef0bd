"""The rank that a sparse matrix's zeros alone allow."""

import numpy as np

from ratreal.models.rings import Array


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
