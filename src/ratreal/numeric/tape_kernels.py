"""The loops of `tapes`. A row of `code` has an operation and the places of its two operands, or of its one twice."""

import math

import numpy as np

from ratreal.compiling import compiled
from ratreal.exact.rings import Array
from ratreal.numeric.enclosures import LOW_POWER, RESOLVED

OPERATIONS = (
    *("*", "+", "-", "/", "^", "exp", "log", "sqrt", "sin", "cos", "tanh", "atan", "erf", "1 + erf"),
    *("softplus", "abs", "ramp"),
)
TIMES, PLUS, MINUS, OVER, POWER, EXP, LOG, SQRT, SIN, COS, TANH, ATAN, ERF, ERF_TAIL, SOFTPLUS, ABS, RAMP = range(17)
_NEAR_ZERO = 1e3  # in errors of one step


@compiled()
def _function(operation: int, z: float, power: int) -> float:
    if operation == POWER:
        return float(z**power)
    if operation == EXP:
        return math.exp(z)
    if operation == LOG:
        return math.log(z)
    if operation == SQRT:
        return math.sqrt(z)
    if operation == SIN:
        return math.sin(z)
    if operation == COS:
        return math.cos(z)
    if operation == TANH:
        return math.tanh(z)
    if operation == ATAN:
        return math.atan(z)
    if operation == ERF:
        return math.erf(z)
    if operation == ERF_TAIL:
        return math.erfc(-z)
    if operation == SOFTPLUS:
        return (z if z > 0 else 0.0) + math.log1p(math.exp(-abs(z)))
    return abs(z) if operation == ABS else z + abs(z)


@compiled()
def _slope(operation: int, z: float, power: int, value: float) -> float:
    if operation == POWER:
        return float(power * z ** (power - 1))
    if operation == EXP:
        return value
    if operation == LOG:
        return 1 / z
    if operation == SQRT:
        return 0.5 / value
    if operation == SIN:
        return math.cos(z)
    if operation == COS:
        return -math.sin(z)
    if operation == TANH:
        return 1 - value * value
    if operation == ATAN:
        return 1 / (1 + z * z)
    if operation in (ERF, ERF_TAIL):
        return 2 / math.sqrt(math.pi) * math.exp(-z * z)
    if operation == SOFTPLUS:
        return math.exp(z - value)
    return (1.0 if z >= 0 else -1.0) + (operation == RAMP)


@compiled()
def _run(code: Array, values: Array) -> None:
    """The last values are those of the steps, and the ones before are given."""
    first = len(values) - len(code)
    for step in range(len(code)):
        operation, left, right = code[step, 0], values[code[step, 1]], values[code[step, 2]]
        if operation == TIMES:
            value = left * right
        elif operation == PLUS:
            value = left + right
        elif operation == MINUS:
            value = left - right
        elif operation == OVER:
            value = left / right
        else:
            value = _function(operation, left, code[step, 3])
        values[first + step] = value


@compiled()
def _loaded(code: Array, leaves: Array, row: Array) -> Array:
    values = np.empty(len(leaves) + len(code))
    for place in range(len(leaves)):
        values[place] = row[place] if place < len(row) else leaves[place]
    _run(code, values)
    return values


@compiled()
def _slopes(code: Array, values: Array) -> Array:
    """Of each step in its two operands, and 0 where there is none."""
    slopes, first = np.zeros((len(code), 2)), len(values) - len(code)
    for step in range(len(code)):
        operation, left, right = code[step, 0], values[code[step, 1]], values[code[step, 2]]
        if operation == TIMES:
            one, other = right, left
        elif operation <= MINUS:
            one, other = 1.0, 1.0 if operation == PLUS else -1.0
        elif operation == OVER:
            one, other = 1 / right, -values[first + step] / right
        else:
            one, other = _slope(operation, left, code[step, 3], values[first + step]), 0.0
        slopes[step, 0], slopes[step, 1] = one if math.isfinite(one) else 0.0, other if math.isfinite(other) else 0.0
    return slopes


@compiled()
def field(code: Array, leaves: Array, roots: Array, states: Array, floors: Array) -> Array:
    """x^1.5 and sqrt(x) have a value if x is below 0 only by the solver's error, of which `floors` is the scale."""
    rates = np.empty((len(states), len(roots)))
    for row in range(len(states)):
        values, is_defined = _loaded(code, leaves, states[row]), True
        for root in roots:
            is_defined &= not math.isnan(values[root])
        if not is_defined:
            for place in range(len(floors)):
                if -_NEAR_ZERO * floors[place] < values[place] < 0:
                    values[place] = 0.0
            _run(code, values)
        for place in range(len(roots)):
            rates[row, place] = values[roots[place]]
    return rates


@compiled()
def evaluated(code: Array, leaves: Array, roots: Array, rows: Array, wants_terms: bool) -> Array:
    """The roots in each row, or how far they move per relative change of every number in them."""
    found, first = np.empty((len(rows), len(roots))), len(leaves)
    for row in range(len(rows)):
        values = _loaded(code, leaves, rows[row])
        if wants_terms:
            slopes = _slopes(code, values)
            for place in range(len(values)):
                size = abs(values[place])
                for side in range(2 if place >= first else 0):
                    size += abs(slopes[place - first, side]) * values[code[place - first, 1 + side]]
                values[place] = size if math.isfinite(size) else 0.0
        for place in range(len(roots)):
            found[row, place] = values[roots[place]]
    return found


@compiled()
def jacobian(code: Array, leaves: Array, roots: Array, state: Array) -> Array:
    """By one backward sweep for each root."""
    slopes, first = _slopes(code, _loaded(code, leaves, state)), len(leaves)
    found, weights = np.zeros((len(roots), len(state))), np.zeros(first + len(code))
    for row in range(len(roots)):
        weights[roots[row]] = 1.0
        for place in range(roots[row], first - 1, -1):
            if weights[place] != 0:
                for side in range(2):
                    weights[code[place - first, 1 + side]] += weights[place] * slopes[place - first, side]
                weights[place] = 0.0
        for place in range(len(state)):
            found[row, place], weights[place] = weights[place] if math.isfinite(weights[place]) else 0.0, 0.0
    return found


@compiled()
def is_resolved(code: Array, leaves: Array, rows: Array) -> bool:
    """Whether every function is smooth along these evenly spaced rows, by a stricter form of `enclosures`' rules."""
    samples = []
    for sample in range(len(rows)):
        samples.append(_loaded(code, leaves, rows[sample]))
    for step in range(len(code)):
        operation, place, power = code[step, 0], code[step, 2], code[step, 3]
        if operation <= MINUS or (operation == POWER and power <= LOW_POWER):
            continue
        low, high, bend = samples[0][place], samples[0][place], 0.0
        for row in range(1, len(rows)):
            value = samples[row][place]
            if math.isnan(value):
                return False
            low, high = min(low, value), max(high, value)
            if row > 1:
                bend = max(bend, abs(value - 2 * samples[row - 1][place] + samples[row - 2][place]))
        if low == high:
            continue
        low, high = low - bend / 4, high + bend / 4
        nearest, width = max(low, -high, 0.0), high - low
        if operation >= ABS:
            is_smooth = nearest > 0
        elif operation in (OVER, POWER, LOG, SQRT):
            is_smooth = (power if operation == POWER else 1) * width <= RESOLVED * nearest
        else:
            is_smooth = width <= RESOLVED
        if not is_smooth:
            return False
    return True
