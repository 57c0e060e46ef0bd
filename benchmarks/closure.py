"""The closure of R_aux's outputs beside SymPy, and the time to build R(Σ) of a large network.

python -m benchmarks.closure
"""

import tracemalloc
from functools import partial
from itertools import count

import numpy as np

import ratreal
from benchmarks.networks import random_weights
from benchmarks.timing import cpu_seconds, machine, print_table, seconds_within

SYMPY_SECONDS = 60


def network_of(size):
    """Dense, with small integer weights and two input values."""
    rng = np.random.default_rng(size)
    A, B, C = (rng.integers(1, 6, shape) * rng.choice([-1, 1], shape) for shape in ((size, size), (size, 1), (1, size)))
    return ratreal.Network(A=A, B=B, C=C, inputs=[0, 1])


def sympy_closure(size):
    """The same algorithm on SymPy's expressions: differentiate the basis, expand, and test at a random point."""
    import sympy
    from sympy.polys.matrices import DomainMatrix

    network, rng = network_of(size), np.random.default_rng(0)
    A, C = sympy.Matrix(network.A.fractions()), sympy.Matrix(network.C.fractions())
    blocks = [sympy.Matrix(sympy.symbols(f"v{value}_:{size}")) for value in range(2)]
    states = [*blocks[0], *blocks[1]]
    fields = [
        [(1 - v**2) * speed for block in blocks for v, speed in zip(block, A * active, strict=True)]
        for active in blocks
    ]
    point = {state: sympy.Integer(int(rng.integers(2**40))) for state in states}
    rows, pending = [], [(None, (C * block)[0]) for block in blocks]
    while pending and len(rows) < len(states):
        field, function = pending.pop(0)
        if field is not None:
            function = sympy.expand(sum(partial_ * rate for partial_, rate in zip(function, field, strict=True)))
        gradient = [function.diff(state) for state in states]
        row = [entry.xreplace(point) for entry in gradient]
        if DomainMatrix.from_Matrix(sympy.Matrix([*rows, row])).rank() > len(rows):
            rows.append(row)
            pending += [(field, gradient) for field in fields]
    assert len(rows) == len(states)


def rows():
    for size in count(2):
        seconds, result = cpu_seconds(partial(ratreal.algebra, network_of(size), budget=20_000_000, seed=0))
        assert (result.transcendence_degree, result.method) == (2 * size, "symbolic")
        slow = seconds_within(SYMPY_SECONDS, sympy_closure, size)
        terms = max(element.function.size for element in result.basis)
        peer = (f"{slow:.3g}", f"{slow / seconds:.0f}") if slow else (f"over {SYMPY_SECONDS}", "")
        yield size, 2 * size, f"{terms:,}", f"{seconds:.3g}", *peer
        if slow is None:
            return


def main():
    print(f"{machine()}; CPU seconds on one thread\n")
    print_table(["neurons", "degree", "largest basis element, terms", "ratreal, s", "SymPy, s", "ratio"], rows())
    build = partial(ratreal.embed, ratreal.Network(**random_weights(256), inputs=[0, 1]), kind="full")
    seconds, states = cpu_seconds(lambda: len(build().states), 1)
    tracemalloc.start()
    build()
    print(
        f"\nR(Σ) of 256 neurons: {states} states, {seconds:.2f} s, {tracemalloc.get_traced_memory()[1] / 2**20:.0f} MiB"
    )


if __name__ == "__main__":
    main()
