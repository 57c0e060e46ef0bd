"""The ranks of a cell in continuous time, by differences of its solutions under switched inputs, to 1,400 bits.

It shares nothing with the engine: no series, no chain rule and no primes. A bracket or a Lie derivative of length k
shows at the k-th power of the short time between switches.
"""

import operator

import numpy as np
from flint import arb

from ratreal.expressions.enclosures import ball
from ratreal.models.cell import run_cell
from ratreal.precision import working_precision

STEP_BITS = 64
FUNCTIONS = {
    "tanh": arb.tanh,
    "sigmoid": lambda z: 1 / (1 + (-z).exp()),
    "silu": lambda z: z / (1 + (-z).exp()),
    "softplus": lambda z: z.exp().log1p(),
    "gelu": lambda z: z * (1 + (z / arb(2).sqrt()).erf()) / 2,
    "arctan": arb.atan,
    "arcsinh": arb.asinh,
    "sin": arb.sin,
    "exp": arb.exp,
    "relu": lambda z: z if z > 0 else arb(0),
    "elu": lambda z: z if z > 0 else z.expm1(),
}
as_balls = np.frompyfunc(ball, 1, 1)


class Pointwise:
    add, subtract, multiply, divide = operator.add, operator.sub, operator.mul, operator.truediv
    pick, join = operator.getitem, staticmethod(np.concatenate)

    def __init__(self, cell):
        self.arrays = {step.array: as_balls(step.array.fractions()) for step in cell.steps if step.array is not None}

    def constant(self, vector):
        return self.arrays[vector]

    def matmul(self, matrix, value):
        return self.arrays[matrix] @ value

    def activate(self, activation, value, place):
        return np.array([FUNCTIONS[activation.name](z) for z in value])


def advanced(field, x, time):
    """The midpoint rule, extrapolated to order 8 (Gragg, 1965)."""
    table, slope = [], field(x)
    for count in (2, 4, 6, 8):
        before, now = x, x + slope * (time / count)
        for _ in range(count - 1):
            before, now = now, before + field(now) * (2 * time / count)
        row = [now]
        for level, earlier in enumerate(table, 1):
            row.append(row[-1] + (row[-1] - earlier) / ((arb(count) / (count - 2 * level)) ** 2 - 1))
        table = row
    return table[-1]


def basis(rows, bits):
    """By complete pivoting, until no entry exceeds 2^-bits."""
    rows, found = [np.array([entry.mid() for entry in row]) for row in rows], []
    while rows:
        size, index, column = max((abs(entry), i, j) for i, row in enumerate(rows) for j, entry in enumerate(row))
        if size < arb(2) ** -bits:
            break
        pivot = rows.pop(index)
        found.append(pivot / pivot[column])
        rows = [np.array([entry.mid() for entry in row - found[-1] * row[column]]) for row in rows]
    return np.array(found)


def differenced_ranks(cell, start, rng):
    """The observability, accessibility and Lie ranks at `start`, a list of fractions."""
    with working_precision(22 * STEP_BITS):
        arithmetic, nudge, count = Pointwise(cell), arb(2) ** (-10 * STEP_BITS), 2 * cell.states + 1
        if cell.inputs is None:
            values = np.frompyfunc(arb, 1, 1)(rng.uniform(-1, 1, (count, cell.input_count)).astype(object))
        else:
            values = as_balls(cell.inputs.fractions())
        times = [arb(time) / 2**STEP_BITS for time in rng.uniform(1, 2, count)]

        def at(root, x, number):
            return run_cell(cell, arithmetic, x, values[number % len(values)], root)[root]

        def solution(x, first=0):
            states = [x]
            for number in range(first, count):
                states.append(advanced(lambda x, number=number: at(cell.update, x, number), states[-1], times[number]))
            return states

        def outputs(states):
            return np.concatenate([at(cell.output, x, k + shift) for k, x in enumerate(states) for shift in range(3)])

        states = solution(as_balls(np.array(start, dtype=object)))
        moved = [solution(states[0] + nudge * axis) for axis in np.eye(cell.states, dtype=object)]
        rows = np.transpose([(outputs(other) - outputs(states)) / nudge for other in moved])
        # Staying longer under one input moves the state along that field, and the later flows carry the move.
        longer = [solution(x + nudge * at(cell.update, x, k), k + 1)[-1] for k, x in enumerate(states[1:])]
        columns = [(end - states[-1]) / nudge for end in longer]
        # The integrator errs at the ninth power of a step, and the two bases are a few steps apart.
        rows, columns = (basis(vectors, 15 * STEP_BITS // 2) for vectors in (rows, columns))
        return len(rows), len(columns), len(basis(rows @ columns.T, STEP_BITS // 2)) if rows.size * columns.size else 0
