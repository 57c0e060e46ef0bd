"""Ranks from the definitions: every Lie derivative and bracket up to a length, evaluated to 120 digits.

It shares nothing with the engine: no jets, no primes, no subspaces.
"""

import operator
from fractions import Fraction

import mpmath
import numpy as np

from ratreal.expressions.expression import derivative, evaluate, number, symbol

OPERATIONS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}


def values_at(roots, point):
    def rule(step, operands):
        if step.operation in ("number", "symbol"):
            value = point[step.detail] if step.operation == "symbol" else step.detail
            return mpmath.mpf(value.numerator) / value.denominator
        if step.operation == "^":
            return operands[0] ** step.detail
        return +(OPERATIONS.get(step.operation) or getattr(mpmath, step.operation))(*operands)

    return evaluate(roots, rule)


def rank(rows):
    rows, found = [list(row) for row in rows], 0
    while rows and rows[0]:
        size, index, column = max((abs(v), i, j) for i, row in enumerate(rows) for j, v in enumerate(row))
        if size < mpmath.mpf(10) ** -80:
            break
        pivot, found = rows.pop(index), found + 1
        rows = [[v - row[column] / pivot[column] * p for v, p in zip(row, pivot, strict=True)] for row in rows]
    return found


def reference_ranks(network, state, length):
    """The observability, accessibility and Lie ranks at `state`, for a finite set of inputs."""
    names = [f"x{index}" for index in range(network.states)]
    x = np.array([symbol(name) for name in names], dtype=object)
    m = {name: getattr(network, name).fractions() for name in "ABCLWEHDbde"}
    fields, outputs = [], []
    for u in network.inputs.fractions():
        rates = np.array([network.activation.system.sigma(z) for z in m["A"] @ x + m["B"] @ u + m["b"]], dtype=object)
        velocity = m["L"] @ x + m["W"] @ rates + m["E"] @ u + m["d"]
        fields.append({name: number(0) + rate for name, rate in zip(names, velocity, strict=True)})
        outputs += [number(0) + y for y in m["C"] @ x + m["H"] @ rates]

    def bracket(left, right):
        forward, backward = derivative(list(right.values()), left), derivative(list(left.values()), right)
        return {name: a - b for name, a, b in zip(names, forward, backward, strict=True)}

    functions, brackets, newest_functions, newest_brackets = list(outputs), list(fields), outputs, fields
    for _ in range(length):
        newest_functions = list(dict.fromkeys(g for field in fields for g in derivative(newest_functions, field)))
        newest_brackets = [bracket(f, g) for f in fields for g in newest_brackets if f is not g]
        functions += newest_functions
        brackets += newest_brackets
    point = dict(zip(names, map(Fraction, state), strict=True))
    with mpmath.workdps(120):
        rows = np.array([values_at(derivative(functions, {name: 1}), point) for name in names]).T
        columns = np.array(values_at([v for field in brackets for v in field.values()], point)).reshape(-1, len(names))
        return rank(rows), rank(columns), rank(rows @ columns.T)
