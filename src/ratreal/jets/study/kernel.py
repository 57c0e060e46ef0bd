"""The compiled loops that run a `Tape`. Residues are float64 between -p/2 and p/2, so that the loops vectorise."""

import numpy as np

from ratreal.compiling import compiled
from ratreal.exact.rings import Array

# As in tape.py. The cache of compiled code would not see a change to an imported constant.
_SUM, _DIFFERENCE, _PRODUCT, _INVERSE = range(4)
# Every sum and product is exact, so the order of the terms does not matter.
_ANY_ORDER = {"reassoc", "contract"}


@compiled(inline="always")
def _reduced(value: float, prime: float, share: float) -> float:
    return value - prime * np.rint(value * share)  # type: ignore[no-any-return]


@compiled()
def _inverse(value: float, prime: float) -> float:
    result, exponent = 1.0, int(prime) - 2
    while exponent:
        if exponent & 1:
            result = _reduced(result * value, prime, 1 / prime)
        value, exponent = _reduced(value * value, prime, 1 / prime), exponent >> 1
    return result


@compiled(fastmath=_ANY_ORDER)
def expand_values(
    code: Array, rates: Array, is_fixed: Array, values: Array, prime: float, first: int, last: int
) -> bool:
    """Fills the orders from `first` to before `last` of `values[step, order]`. False if a divisor starts at 0."""
    share, leaves = 1 / prime, len(values) - len(code)
    for order in range(first, last):
        by_order = _inverse(float(order), prime)
        for state in range(len(rates) if order else 0):
            values[state, order] = _reduced(values[rates[state], order - 1] * by_order, prime, share)
        for place in range(len(code)):
            kind, left, right, own = code[place, 0], code[place, 1], code[place, 2], leaves + place
            total = 0.0
            if kind == _SUM:
                total = values[left, order] + values[right, order]
            elif kind == _DIFFERENCE:
                total = values[left, order] - values[right, order]
            elif kind == _PRODUCT:
                for k in range(1 if is_fixed[left] else order + 1):
                    total += values[left, k] * values[right, order - k]
            elif order == 0:
                if kind == _INVERSE and values[left, 0] == 0:
                    return False
                total = _inverse(values[left, 0], prime) if kind == _INVERSE else values[own, 0]
            else:  # own' = left' × right, where right is the slope
                for k in range(1, order + 1):
                    total += _reduced(k * values[left, k], prime, share) * values[right, order - k]
                total = _reduced(total, prime, share) * by_order
            values[own, order] = _reduced(total, prime, share)
    return True


@compiled(inline="always")
def _add_convolution(
    total: Array, factor: Array, terms: int, tangents: Array, start: int, kind: int, order: int
) -> None:
    """`factor` has so many `terms`. A tangent of `kind` 0 is constant, of 1 holds this order only, and of 2 all."""
    for k in range(order if kind == 0 else 0, min(order + 1, terms)):
        weight = factor[k]
        if weight != 0:
            row = start + (order - k if kind == 2 else 0)
            for direction in range(len(total)):
                total[direction] += weight * tangents[row, direction]


@compiled(fastmath=_ANY_ORDER)
def expand_tangents(
    code: Array,
    rates: Array,
    outputs: Array,
    kinds: Array,
    starts: Array,
    values: Array,
    tangents: Array,
    found: Array,
    prime: float,
    first: int,
    last: int,
) -> None:
    """Fills those orders of `found[order, output, direction]`. Tangents are at `starts`, unless of kind -1."""
    share, leaves, width = 1 / prime, len(values) - len(code), tangents.shape[1]
    total, signs, next_states = np.zeros(width), np.array([1.0, -1.0]), np.zeros((len(rates), width))
    for order in range(first, last):
        if order:
            by_order = _inverse(float(order), prime)
            for state in range(len(rates)):
                rate = rates[state]
                is_live = kinds[rate] > 0 or (kinds[rate] == 0 and order == 1)
                row = starts[rate] + (order - 1 if kinds[rate] == 2 else 0)
                for direction in range(width):
                    next_states[state, direction] = tangents[row, direction] * by_order if is_live else 0.0
            for state in range(len(rates)):
                row = starts[state] + (order if kinds[state] == 2 else 0)
                for direction in range(width if kinds[state] > 0 else 0):
                    tangents[row, direction] = _reduced(next_states[state, direction], prime, share)
        for place in range(len(code)):
            kind, own = code[place, 0], leaves + place
            if kinds[own] < 0:
                continue
            total[:] = 0
            for side in range(2 if kind <= _PRODUCT else 1):
                operand, other = code[place, 1 + side], code[place, 2 - side]
                if kinds[operand] >= 0:
                    factor = values[other] if kind >= _PRODUCT else signs[side * kind :]
                    terms = order + 1 if kind >= _PRODUCT and not code[place, 3 + side] else 1
                    _add_convolution(total, factor, terms, tangents, starts[operand], kinds[operand], order)
            row = starts[own] + (order if kinds[own] == 2 else 0)
            for direction in range(width):
                tangents[row, direction] = _reduced(total[direction], prime, share)
        for place in range(len(outputs)):
            output = outputs[place]
            if kinds[output] > 0 or (kinds[output] == 0 and order == 0):
                row = starts[output] + (order if kinds[output] == 2 else 0)
                for direction in range(width):
                    found[order, place, direction] = tangents[row, direction]
