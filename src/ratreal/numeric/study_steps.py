"""One run of an experiment: stretches with fixed switches, and the jumps between them."""

from collections import deque
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ratreal.errors import RatrealError
from ratreal.exact.rings import Array
from ratreal.numeric.borders import BorderSearch
from ratreal.numeric.enclosures import Enclosure
from ratreal.numeric.events import fire
from ratreal.numeric.functions import joined
from ratreal.numeric.ode_steps import MOST_STEPS, StepSettings, Walk
from ratreal.numeric.radau import RADAU, RadauSolver
from ratreal.numeric.scales import ROUNDING, SMALLEST
from ratreal.numeric.studies import Assignments, FloatStudy
from ratreal.numeric.switches import SwitchGroup
from ratreal.numeric.tapes import FloatTape
from ratreal.watch import Watch

# A state this near to a border, as a share of a step's tolerance, is on it. So x >= 1 holds at t = 1 if x' = 1.
_BLUR = 1e-3
_INSTANT = 16  # in least steps: a stretch that is too short for a solver, and the reach of a time's rounding
_STEPS_FOR_A_RESTART = 100
# A switch chatters if it turns this often within this share of the time so far, or of a hundredth of the run.
_TURNS, _BRIEF = 5, 1e-8
_GRAZING_SHARE = 1e-3  # of the time so far: an argument that stays this long at its border only grazes it
Path = Callable[[Array], Array]  # the states in columns, at some times


class StudyWalk(Walk):
    """It starts from `row`, and `triggered` says which events' triggers held just before."""

    def __init__(
        self, study: FloatStudy, row: Array, triggered: Array, times: Array, settings: StepSettings, watch: Watch
    ) -> None:
        super().__init__(row[: study.size].copy(), times, settings, watch)
        self.triggered = triggered.copy()
        self._study, self._others, self._blur = study, row[study.size :].copy(), _BLUR * settings.tolerance
        self._most_tries = MOST_STEPS
        self._floors[:] = 0
        self._turns: list[deque[float]] = [deque(maxlen=_TURNS) for _ in study.watched.switches]
        self._has_turned = self._is_grazing = False

    @property
    def row(self) -> Array:
        return joined(self._state, self._others)

    def change(self, others: Array, assignments: Assignments | None = None) -> None:
        """Take on new inputs and settings, make the assignments, and fire what events follow."""
        row = joined(self._state, others)
        if assignments is not None:
            row[assignments.columns] = assignments.values(row, f"at t = {self._time:.6g}", self._blur)
        self._most_tries += _STEPS_FOR_A_RESTART
        self._jump(row)

    def run_to(self, stop: float) -> None:
        """Events that are due at `stop` wait for the next `change`."""
        with np.errstate(all="ignore"):
            while self._time < stop:
                self._stretch(stop)

    def _stretch(self, stop: float) -> None:
        row, since, was_turned = self.row, self._time, self._has_turned
        self._follow(self._study.rates(row).at(row), self._others)
        border = self._timed_border(stop)
        self._has_turned = border is not None
        if border is None or stop - border < _INSTANT * 4 * ROUNDING * abs(stop):  # the same time, but for rounding
            border = stop
        is_still = not (self._study.uses_time or self._field(0, self._state)[:-1].any())
        if border - since > _INSTANT * self._least_step() and not is_still:
            self._cross(border)
        else:
            self._glide(border)
        if was_turned and self._has_turned and self._time > since:  # rounding blurs the length of a brief pulse
            share = min(1, self._least_step() / (self._time - since))
            self.unseen[:-1] += share * np.abs(self._state - row[: len(self._state)])[:-1]
        if self._time < stop:
            self._turn()

    def _turn(self) -> None:
        """A border that the solution only grazes may not be crossed at all, so what comes of it counts as error."""
        before, program = self.row, self._program
        self._jump(self.row, self._passed())
        if self._is_grazing:
            change = np.abs(self._study.rates(self.row)(self.row) - program(before))
            self.unseen += np.abs(self._state - before[: len(self._state)]) + np.nan_to_num(change) * self._memory
            self._is_grazing = False

    def _search(self, guards: SwitchGroup, path: Path) -> BorderSearch:
        def rows(times: Array) -> Array:
            states = path(times).T
            states[:, -1] = times
            return joined(states, self._others)

        return BorderSearch(guards, self.row, self._blur, rows, ROUNDING**2 * (self._end - self._begin))

    def _timed_border(self, stop: float) -> float | None:
        if not self._study.timed.switches:
            return None
        search = self._search(self._study.timed, lambda times: np.outer(self._state, np.ones_like(times)))
        times, rows = np.array([self._time, stop]), np.array([self.row] * 2)
        rows[:, len(self._state) - 1] = times
        return search.narrowed(times, rows)[1] if search.turned(rows[1]).any() else None

    def _glide(self, stop: float) -> None:
        """One Euler step."""
        self._count()
        start, since, rate = self._state, self._time, self._field(0, self._state)
        if not np.isfinite(rate).all():
            raise self._failure()
        self._time = self._stop = stop
        self._record(start + (stop - since) * rate, lambda times: (start + np.outer(times - since, rate)).T)

    def _hop(self, stop: float) -> float:
        """The branch that is held may be undefined just past its border."""
        step = min(_INSTANT * self._least_step(), stop - self._time)
        after = joined(self._state + step * self._field(0, self._state), self._others)
        is_at_border = (
            self._study.watched.switches and self._search(self._study.watched, np.asarray).turned(after).any()
        )
        if not (is_at_border or (step == stop - self._time and self._has_turned)):
            return super()._hop(stop)
        self._glide(min(stop, self._time + step))
        return step

    def _follow(self, program: Enclosure, others: Array) -> None:
        super()._follow(program, others)
        self._compiled = program.with_others(others) if isinstance(program, FloatTape) else None

    def _field(self, _: float, x: Array) -> Array:
        if self._compiled is None:
            return super()._field(_, x)
        return self._compiled.rates(x.reshape(-1, len(self._floors)), self._floors).reshape(x.shape)

    def _slopes(self) -> Array:
        return super()._slopes() if self._compiled is None else self._compiled.jacobian(self._state)

    def _solver(self, span: float, step: float, **options: Any) -> Any:
        if self._settings.method == RADAU:
            field, tolerance = partial(self._field, 0), self._settings.tolerance
            return RadauSolver(field, self._slopes, self._state, span, min(step, span), tolerance, self._floors)
        if (compiled := self._compiled) is not None and self._settings.method != "DOP853":
            options["jac"] = lambda _, x: compiled.jacobian(x)
        return super()._solver(span, step, **options)

    def _record(self, state: Array, path: Path) -> None:
        since, until = float(self._state[-1]), self._time
        state[-1] = until
        path = self._with_signs_kept(state, path)
        if self._study.watched.switches and until > since:
            search = self._search(self._study.watched, _through_ends(path, self._state, state))
            if found := search.first(since, until, self._count):
                self._time = self._stop = found[0]
                state, self._has_turned = found[1][: len(state)].copy(), True
                before = max(since, self._time - (until - since) / 16)
                is_long = until - before > _GRAZING_SHARE * (until - self._begin)
                self._is_grazing = is_long and search.is_flat(found[1], before, until, self._settings.tolerance)
        super()._record(state, path)

    def _with_signs_kept(self, state: Array, path: Path) -> Path:
        """What has decayed further than it is followed keeps its sign, so x > 0 holds and x^1.5 has a value."""
        start, depth = self._state, np.maximum(self._settings.depth * self._peak, SMALLEST / ROUNDING)
        is_faint = (np.maximum(np.abs(start), np.abs(state)) < depth) & (start != 0) & (depth < self._peak)
        if not is_faint.any():
            return path
        state[is_faint] = np.copysign(np.maximum(np.abs(state), SMALLEST), start)[is_faint]
        return lambda times: np.where(
            is_faint[:, None], np.copysign(np.abs(path(times)) + SMALLEST, start[:, None]), path(times)
        )

    def _passed(self) -> Array | None:
        """Refuses chatter. If x >= 0 and x > 0 have turned together, it gives the row in which x == 0 held."""
        guards, row = self._study.watched, self.row
        if not guards.switches:
            return None
        values = guards.at(row, self._blur)
        turned = np.flatnonzero(self._search(guards, np.asarray).turned(row)).tolist()
        brief = _BRIEF * max(self._time - self._begin, (self._end - self._begin) / 100)
        for place in turned:
            self._turns[place].append(self._time)
            if len(self._turns[place]) == _TURNS and self._time - self._turns[place][0] <= brief:
                switch = guards.switches[place]
                text = (
                    f"{switch.argument!r:.80} {switch.kind} 0"
                    if ">" in switch.kind
                    else f"floor({switch.argument!r:.80})"
                )
                raise RatrealError(
                    f"the solution slides or chatters along the border of {text} from t = {self._time:.6g} on, "
                    "where that switch turns without end. Stop earlier, or smooth the switch, as by a steep tanh."
                )
        kinds = {(guards.switches[place].argument, guards.switches[place].kind): place for place in turned}
        pairs = [(kinds[key, ">="], kinds[key, ">"]) for key, kind in kinds if kind == ">" and (key, ">=") in kinds]
        for weak, strict in pairs:
            values[weak], values[strict] = 1, 0
        row = self._study.switches.settle(row, self._blur)
        row[guards.columns[turned]] = values[turned]
        return row if pairs else None

    def _jump(self, row: Array, passed: Array | None = None) -> None:
        fire(self._study, row, self.triggered, self._blur, passed)
        self._state, self._others = row[: len(self._state)], row[len(self._state) :]
        self._peak = np.maximum(self._peak, np.abs(self._state))
        now = slice(int(self._times.searchsorted(self._time)), self._filled)
        self.states[now], self.peaks[now] = self._state, self._peak


def _through_ends(path: Path, start: Array, end: Array) -> Path:
    """An interpolant misses the ends of its step a little, and a switch that has just turned would turn back."""
    since, until = start[-1], end[-1]
    misses = np.column_stack([start, end]) - path(np.array([since, until]))

    def corrected(times: Array) -> Array:
        shares = (times - since) / (until - since)
        states = path(times) + misses @ np.array([1 - shares, shares])
        states[:, times == since], states[:, times == until] = start[:, None], end[:, None]
        return np.asarray(states)

    return corrected
