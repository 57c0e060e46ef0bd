"""All verdicts of dense float32 tanh networks, beside SymPy and a floating-point estimate.

python -m benchmarks.ranks [SIZE ...]
"""

import sys
from functools import partial

import numpy as np

import ratreal
from benchmarks.networks import random_weights
from benchmarks.timing import cpu_seconds, machine, print_table, seconds_within

SYMPY_SECONDS = 60
EULER_STEP = 0.05


def svd_rank(weights):
    """The numerical rank of ∂y(t)/∂x0 in 2n rows or more: switched Euler runs, differentiated in reverse."""
    A, B, C, x0 = (weights[name].astype(float) for name in ("A", "B", "C", "x0"))
    size, rng, steps = len(A), np.random.default_rng(0), 64
    runs = max(8, size // 8)
    x, slopes = np.tile(x0, (runs, 1)), []
    for _ in range(steps):
        rates = np.tanh(x @ A.T + rng.integers(2, size=(runs, 1)) * B.T)
        slopes.append(1 - rates**2)
        x = x + EULER_STEP * rates
    rows = np.zeros((0, runs, size))
    for step in reversed(range(steps)):
        if step % 4 == 3:
            rows = np.concatenate([rows, np.tile(C, (1, runs, 1))])
        rows = rows + EULER_STEP * ((rows * slopes[step]).reshape(-1, size) @ A).reshape(rows.shape)
    return int(np.linalg.matrix_rank(rows.reshape(-1, size)))


def sympy_rank(size):
    """The generic observability rank alone, from Lie derivatives, at a random rational point of (x, σ)."""
    import sympy

    weights = {name: sympy.Matrix(array).applyfunc(sympy.Rational) for name, array in random_weights(size).items()}
    x = sympy.Matrix(sympy.symbols(f"x:{size}"))
    fields = [(weights["A"] * x + weights["B"] * u).applyfunc(sympy.tanh) for u in (0, 1)]
    rng = np.random.default_rng(0)
    point = {atom: sympy.Rational(int(rng.integers(1, 997)), 997) for atom in [*fields[0], *fields[1], *x]}
    newest, rows = weights["C"] * x, sympy.zeros(0, size)
    while True:
        gradients = newest.jacobian(x)
        rows = rows.col_join(gradients.xreplace(point))
        if rows.to_DM().rank() == size:
            return size
        newest = sympy.Matrix.vstack(*(gradients * field for field in fields))


def rows(sizes):
    is_sympy_in = min(sizes) <= 16
    for size in sizes:
        weights = random_weights(size)
        network = ratreal.Network(**weights, inputs=[0, 1])
        seconds, report = cpu_seconds(partial(ratreal.check, network, seed=0))
        assert report.minimality.verdict == "proved"
        svd_seconds, rank = cpu_seconds(partial(svd_rank, weights), 1)
        slow = seconds_within(SYMPY_SECONDS, sympy_rank, size) if is_sympy_in else None
        sympy_cell = f"{slow:.3g}" if slow else f"over {SYMPY_SECONDS}" if is_sympy_in else ""
        is_sympy_in = slow is not None
        yield size, f"{seconds:.2g}", sympy_cell, f"{svd_seconds:.2g}", rank


if __name__ == "__main__":
    print(f"{machine()}; CPU seconds on one thread\n")
    header = ["n", "check, s", "SymPy, s", "SVD, s", "SVD's rank"]
    print_table(header, rows([int(size) for size in sys.argv[1:]] or [2, 3, 4, 16, 64, 256, 512, 1024]))
