"""Finding the first time at which a switch turns, along a path on which all switches are held fixed."""

from collections.abc import Callable

import numpy as np

from ratreal.exact.rings import Array
from ratreal.numeric.enclosures import sampled_range
from ratreal.numeric.switches import SwitchGroup

_SHARES = np.linspace(0, 1, 17)
_STEP_ERRORS = 10  # that may have added up in a state
_OFFSETS = np.outer([-1, 1], [*range(6), *16.0 ** np.arange(1, 13)]).ravel()  # in the spacing of floats


class BorderSearch:
    """`path` gives the rows at some times. Times closer than `least` are not told apart."""

    def __init__(
        self, guards: SwitchGroup, row: Array, blur: float, path: Callable[[Array], Array], least: float
    ) -> None:
        self._guards, self._blur, self._path, self._least = guards, blur, path, least
        self._program, self._held = guards.arguments.at(row), row[guards.columns]

    def turned(self, rows: Array) -> Array:
        """Which switches differ from their held values in each row."""
        return self._differs(self._program(rows), self._guards.margins(self._program.terms(rows), self._blur))

    def _differs(self, arguments: Array, margins: Array) -> Array:
        values = self._guards.values(arguments, margins)
        return np.asarray((values != self._held) & ~(np.isnan(values) & np.isnan(self._held)))

    def narrowed(self, times: Array, rows: Array) -> tuple[float, float, Array]:
        """From two times between which a switch turns, and their rows: two such neighbours, and the later one's row."""
        while (width := times[1] - times[0]) > self._least and np.nextafter(*times) < times[1]:
            first, last = self._program(rows)
            margins = self._guards.margins(self._program.terms(rows).mean(axis=0), self._blur)
            shares = (self._guards.borders(self._held, last > first, margins) - first) / (last - first)
            # The secant's root is surrounded at every scale, so the next interval is about as wide as its error.
            guess = times[0] + width * shares.min(initial=1, where=shares >= 0)
            grain = max(np.spacing(abs(guess)), self._least / 2)
            inner = np.unique(np.concatenate([times[0] + width * _SHARES, guess + grain * _OFFSETS]))
            inner = inner[(times[0] < inner) & (inner < times[1])]
            between = self._path(inner)
            place = int(np.append(self.turned(between).any(axis=1), True).argmax())
            times = np.concatenate([times[:1], inner, times[1:]])[place : place + 2]
            rows = np.concatenate([rows[:1], between, rows[1:]])[place : place + 2]
        return float(times[0]), float(times[1]), rows[1]

    def first(self, early: float, late: float, count: Callable[[], None]) -> tuple[float, Array] | None:
        """The time and the row just past the first border, however briefly it is crossed. `count` limits the work."""
        pending, found = [(early, late)], None
        while pending:
            early, late = pending.pop()
            times = np.append(early + (late - early) * _SHARES[:-1], late)
            rows = self._path(times)
            arguments, margins = self._program(rows), self._guards.margins(self._program.terms(rows), self._blur)
            has_turned = self._differs(arguments, margins).any(axis=1) & (times > early)
            is_grainy = late - early < len(_SHARES) * max(self._least, np.spacing(abs(late)))
            if has_turned.any():
                first = int(has_turned.argmax())
                before, time, row = self.narrowed(times[first - 1 : first + 1], rows[first - 1 : first + 1])
                pending, found = [] if is_grainy or before == early else [(early, before)], (time, row)
            elif not is_grainy and self._may_turn(rows, arguments, margins):
                count()
                pending += [(times[len(times) // 2], late), (early, times[len(times) // 2])]
        return found

    def is_flat(self, row: Array, early: float, late: float, tolerance: float) -> bool:
        """Whether the argument of a switch that has turned in `row` moves by no more than its error in this time."""
        moves = np.ptp(self._program(self._path(early + (late - early) * _SHARES)), axis=0)
        is_flat = moves < _STEP_ERRORS * tolerance * self._program.terms(row)
        return bool((is_flat & self._guards.is_inexact & self.turned(row)).any())

    def _may_turn(self, rows: Array, arguments: Array, margins: Array) -> bool:
        """Between these samples, by more than rounding."""
        doubt = self._program.doubt(rows, is_grainy=False)
        low, high = sampled_range(arguments.T)
        margin = margins.max(axis=0)
        middle = arguments[len(arguments) // 2]
        ends = np.array([np.fmin(low - doubt + 2 * margin, middle), np.fmax(high + doubt - 2 * margin, middle)])
        may_turn = self._differs(ends, margins[len(arguments) // 2]).any(axis=0)
        return bool((may_turn & np.isfinite(arguments).any(axis=0)).any())
