"""What a field may do between the points at which a solver looks at it.

A solver's error estimate is sound only if the field is smooth on the scale of its step. The states are, or the
estimate would show it, and so are their sums and products. A function of a smooth argument is smooth in turn if
that argument moves little beside the function's own detail: by a few units for exp or tanh, by a small factor for
a root or a divisor, and not across 0 for abs. Any other function is unresolved. It is replaced by the interval of
all its values over the step, and interval arithmetic carries that to the rates. A pulse, however narrow, then
shows as a wide interval, and a function that is saturated or multiplied by 0 shows as a narrow one.

The intervals are not rounded outwards: they steer steps and prove nothing.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ratreal.exact.rings import Array
from ratreal.numeric.functions import MOST_VALUES, FloatProgram, Operation

Interval = tuple[Array, Array]
# Even a solver that sees only the ends of a step then sees a seventh of any peak inside it.
RESOLVED = 2.0
LOW_POWER = 8  # the solvers are exact on polynomials of about this degree
_NUDGE = 2.0**-46  # large beside rounding, and small beside any curvature
_XI_SAMPLES = np.linspace(0, 1, 33)[:, None, None]


class Enclosure(FloatProgram):
    def is_polynomial(self, moving: int) -> bool:
        """Whether nothing could be unresolved, if only the first so many names change."""
        variable = np.arange(self._size) < moving
        for made, (name, detail), _, columns in self._calls:
            is_plain = name in ("+", "-", "*") or (name == "^" and detail <= LOW_POWER)
            if not is_plain and variable[columns[-1]].any():
                return False
            variable[made] = np.any([variable[column] for column in columns], axis=0)
        return True

    def terms(self, arguments: Array) -> Array:
        """How far each expression can move, per relative change of every number in it: the size of what cancels."""
        rows, parts = arguments.reshape(math.prod(arguments.shape[:-1]), self._width), []
        for chunk in np.array_split(rows, 1 + len(rows) * self._size // MOST_VALUES):
            with np.errstate(all="ignore"):
                values = self._leaves(chunk)
                low, high = _widened(values, values)
                for made, operation, call, columns in self._calls:
                    operands = [(low[column], high[column]) for column in columns]
                    low[made], high[made] = _widened(*_applied(operation, call, *operands))
                parts.append((high[self._roots] - low[self._roots]).T / (2 * _NUDGE))
        terms: Array = np.nan_to_num(np.concatenate(parts), posinf=0)
        return terms.reshape(*arguments.shape[:-1], len(self._roots))

    def doubt(self, samples: Array, *, is_grainy: bool) -> Array:
        """By how much each expression may differ from a smooth one, along a path with these evenly spaced rows.

        A path `is_grainy` if it is so short that rounding makes a staircase of its samples.
        """
        # A column for each sample, and a last for the range over the whole path.
        low = self._leaves(np.vstack([samples, samples[:1]]))
        high, is_smooth, leaves = low.copy(), np.full(self._size, not is_grainy), self._width
        with np.errstate(all="ignore"):
            low[:leaves, -1], high[:leaves, -1] = sampled_range(low[:leaves, :-1])
            for made, operation, call, columns in self._calls:
                operands = [(low[column], high[column]) for column in columns]
                least, most = _applied(operation, call, *operands)
                smooth = is_smooth[columns[0]] & is_smooth[columns[-1]]
                if operation[0] not in ("+", "-", "*"):
                    is_hidden = ~_is_resolved(operation, operands[-1][0][:, -1], operands[-1][1][:, -1])
                    least[is_hidden], most[is_hidden] = least[is_hidden, -1:], most[is_hidden, -1:]
                    smooth &= ~is_hidden
                # Intervals forget that operands move together. The samples of a smooth step do not.
                below, above = sampled_range(least[:, :-1])
                np.fmax(least[:, -1], below, out=least[:, -1], where=smooth)
                np.fmin(most[:, -1], above, out=most[:, -1], where=smooth)
                low[made], high[made], is_smooth[made] = least, most, smooth
            widths = (high[self._roots, :-1] - low[self._roots, :-1]).max(axis=1)
        return np.where(np.isnan(widths), np.inf, widths)


def _widened(low: Array, high: Array) -> Interval:
    return low * (1 - _NUDGE * np.sign(low)), high * (1 + _NUDGE * np.sign(high))


def sampled_range(values: Array) -> Interval:
    """Of a smooth function with these samples in each row. Its curvature bounds a turn between them."""
    rises = values[:, 1:] - values[:, :-1]
    bends = rises[:, 1:] - rises[:, :-1]
    # Where the parabola through three samples turns near them, it passes them by an eighth of the bend at most.
    reach = np.where(np.abs(rises[:, 1:] + rises[:, :-1]) < 3 * np.abs(bends), bends / 4, 0)
    low = np.minimum(np.minimum(values[:, :-2], values[:, 2:]), values[:, 1:-1]) - np.maximum(reach, 0)
    high = np.maximum(np.maximum(values[:, :-2], values[:, 2:]), values[:, 1:-1]) - np.minimum(reach, 0)
    return low.min(axis=1), high.max(axis=1)


def _is_resolved(operation: Operation, low: Array, high: Array) -> Any:
    """For an argument, or a divisor, with this range."""
    name, detail = operation
    nearest, width = np.maximum(np.maximum(low, -high), 0), high - low
    if name in ("abs", "ramp"):
        return (low >= 0) | (high <= 0)
    if name == "^":
        return (detail <= LOW_POWER) | (detail * width <= RESOLVED * nearest)
    if name in ("/", "log", "sqrt"):
        return width <= RESOLVED * nearest
    if name in ("atan", "softplus"):  # far from 0 they are smooth on the scale of their argument
        return width <= np.maximum(RESOLVED, nearest if name == "atan" else low)
    return width <= RESOLVED


def _applied(operation: Operation, call: Callable[..., Any], *operands: Interval) -> Interval:
    name, (low, high) = operation[0], operands[-1]
    if name == "+":
        return operands[0][0] + low, operands[0][1] + high
    if name == "-":
        return operands[0][0] - high, operands[0][1] - low
    if name == "*":
        return _product(operands[0], (low, high))
    if name == "/":
        is_split = (low < 0) & (high > 0)
        inverse = np.where(is_split | (high == 0), -np.inf, 1 / high), np.where(is_split | (low == 0), np.inf, 1 / low)
        return _product(operands[0], inverse)
    if name in ("sin", "cos"):
        crest, ends = (math.pi / 2 if name == "sin" else 0), (call(low), call(high))
        has_crest, has_trough = (
            ~(np.floor((high - place) / math.tau) * math.tau + place < low) for place in (crest, crest + math.pi)
        )
        return np.where(has_trough, -1, np.minimum(*ends)), np.where(has_crest, 1, np.maximum(*ends))
    if name == "xi":
        values = call(low + _XI_SAMPLES * (high - low))
        return values.min(axis=0), values.max(axis=0)
    if name == "abs" or (name == "^" and operation[1] % 2 == 0):
        low, high = np.maximum(np.maximum(low, -high), 0), np.maximum(-low, high)
    elif name in ("log", "sqrt", "ramp"):
        low, high = np.maximum(low, 0), np.maximum(high, 0)
    return call(low), call(high)  # all the rest rise


def _product(left: Interval, right: Interval) -> Interval:
    """0 times an infinite end is 0."""
    a, b, c, d = (one * other for one in left for other in right)
    low, high = np.fmin(np.fmin(a, b), np.fmin(c, d)), np.fmax(np.fmax(a, b), np.fmax(c, d))
    is_zero = ((left[0] == 0) & (left[1] == 0)) | ((right[0] == 0) & (right[1] == 0))
    low[is_zero] = high[is_zero] = 0
    return low, high
