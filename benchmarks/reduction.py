"""Reducing a network of which a quarter is redundant, and proving the result minimal, beside a dense check.

python -m benchmarks.reduction [SIZE]
"""

import sys
import tracemalloc

import numpy as np

import ratreal
from benchmarks.networks import random_weights
from benchmarks.timing import cpu_seconds, machine, print_table


def redundant_network(size):
    """Three quarters of the neurons matter. The rest are clones, sign flips and dead ends, all shuffled."""
    rng, weights = np.random.default_rng(0), random_weights(size)
    core, dead = 3 * size // 4, size - size // 12
    copies, originals = np.arange(core, dead), rng.integers(core, size=dead - core)
    weights["A"][:dead, dead:] = weights["C"][:, dead:] = 0
    for name in ("A", "B", "x0"):
        weights[name][copies] = (weights[name][originals].T * (-1) ** copies).T
    order = rng.permutation(size)
    A, B, C, x0 = (weights[name] for name in ("A", "B", "C", "x0"))
    return ratreal.Network(A=A[order][:, order], B=B[order], C=C[:, order], x0=x0[order], inputs=[0, 1])


def main(size):
    dense, redundant = ratreal.Network(**random_weights(size), inputs=[0, 1]), redundant_network(size)

    def reduce_and_prove():
        smaller = ratreal.reduce(redundant, seed=0).network
        assert (smaller.states, ratreal.check(smaller, seed=0).minimality.verdict) == (3 * size // 4, "proved")
        return smaller

    unit, _ = cpu_seconds(lambda: ratreal.check(dense, seed=0), 2)
    seconds, smaller = cpu_seconds(reduce_and_prove, 2)
    tracemalloc.start()
    reduce_and_prove()
    peak = tracemalloc.get_traced_memory()[1] / 2**20
    tracemalloc.stop()
    compared, comparison = cpu_seconds(lambda: ratreal.compare(redundant, smaller, seed=0), 1)
    assert comparison.verdict == "proved"
    print(f"{machine()}; CPU seconds on one thread\n")
    print_table(
        ["n", "dense check, s", "reduce and check, s", "ratio", "peak MiB", "compare, s"],
        [[size, f"{unit:.2f}", f"{seconds:.2f}", f"{seconds / unit:.2f}", f"{peak:.0f}", f"{compared:.2f}"]],
    )


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1024)
