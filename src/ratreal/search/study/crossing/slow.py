"""Points of the domain at which an experiment reaches its switches in few steps. Any point is sound: these are guesses.

An unknown that speeds the states up is made small, and one that slows them down is made large, until the time up to the
last known switch is short against the Jacobian. Unknown times are put in the order in which the study lists them.
"""

import math
import random
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from ratreal.expressions.expression import (
    ARITHMETIC,
    Expression,
    derivative,
    evaluate,
    number,
    steps,
    symbol,
    symbols_in,
)
from ratreal.models.study import Experiment
from ratreal.proofs.study.crossing.walk import INPUT_RATE
from ratreal.proofs.study.folding import with_values
from ratreal.proofs.study.posed import PosedStudy

# The Jacobian's size times the span of time, at which one step crosses a stretch.
_SHORT = 0.25
# The paces tried fall by this factor, so many times.
_PACE_RATIO, _PACES = 4.0, 16
_FUNCTIONS = {"exp": np.exp, "log": np.log, "sqrt": np.sqrt, "sin": np.sin, "cos": np.cos, "tanh": np.tanh}


class SlowPoints:
    def __init__(self, posed: PosedStudy, rng: random.Random) -> None:
        self._posed, self._rng = posed, rng
        self._names = (*posed.unknowns, *posed.study.model.free_inputs)
        self._speeds = derivative(list(posed.rates.values()), dict.fromkeys((*posed.states, *posed.inputs), 1))
        self._times = [(each, list(self._listed_times(each))) for each in posed.experiments.values()]
        spans = (
            _float(time.rational - (each.periods[0].start.rational or 0))
            for each, lists in self._times
            for times in lists
            for time in times
            if time.rational is not None and (each.end is None or time.rational < each.end)
        )
        self._span = max([0, *spans]) or 1.0
        # Of experiments whose settings differ only in numbers, one tells which way each unknown acts.
        self._kinds = {
            tuple((n, v if v.rational is None else bool(v.rational)) for n, v in phase.settings.items()): (each, phase)
            for each in posed.experiments.values()
            for phase in posed.phases(each)
        }
        # An unknown that is no rate is often of the size of a known threshold or initial value.
        guards = [switch.argument for switch in posed.switches.values()]
        guards = [guard for guard in guards if posed.clock not in symbols_in([guard])]
        known = steps([*guards, *filter(None, posed.study.model.initial)]) if guards else ()
        self._levels = [abs(_float(step.rational)) for step in known if step.rational]
        self._ways = self._best_ways()
        self._pace = self._sufficient_pace()

    def slow(self, slowness: float = 1) -> dict[str, float]:
        """With a `slowness` above 1 it is slower than seems needed."""
        values = self._paced(self._pace / slowness, lambda: self._rng.uniform(0.5, 1.5))
        for name in (name for name, way in self._ways.items() if way == 2):  # a capacity must exceed the thresholds
            values[name] = self._inside(name, max(values[name], max(self._levels, default=0) * self._rng.uniform(2, 6)))
        return values | self._ordered_times() | {INPUT_RATE: 1 / math.sqrt(self._span)}

    def scattered(self, octaves: float) -> dict[str, float]:
        """For thresholds that a slow solution does not reach, and for other orders of the times."""
        values, has_levels = {}, self._levels and self._rng.random() < 0.6
        for name in self._names:
            is_level = has_levels and (self._ways.get(name) != 1 or self._rng.random() < 0.25)
            size = self._rng.choice(self._levels) if is_level else 1
            size *= self._rng.choice((1, 1, -1)) if self._allows_negative(name) else 1
            values[name] = self._inside(name, size * 2 ** self._rng.uniform(-octaves, octaves))
        times = self._ordered_times()
        if self._rng.random() < 0.5:
            times = {name: self._inside(name, self._rng.uniform(0, 2 * time)) for name, time in times.items()}
        return values | times | {INPUT_RATE: 1 / math.sqrt(self._span)}

    def _ends(self, name: str) -> tuple[float, float]:
        low, high = self._posed.domain.interval(name)
        return -math.inf if low is None else _float(low), math.inf if high is None else _float(high)

    def _allows_negative(self, name: str) -> bool:
        return self._ends(name)[0] < 0

    def _inside(self, name: str, value: float) -> float:
        """The value, or one near the end of the interval that it lies beyond."""
        least, most = self._ends(name)
        if least < value < most:
            return value
        end, inward = (least, 1) if value <= least else (most, -1)
        return end + inward * min(most - least, abs(end) or 1) * self._rng.uniform(0.1, 0.9)

    def _paced(self, pace: float, jitter: Any = lambda: 1.0) -> dict[str, float]:
        return {name: self._inside(name, _way(self._ways.get(name, 0), pace) * jitter()) for name in self._names}

    def _best_ways(self) -> dict[str, int]:
        """For each unknown, the way to move it that slows the states down most, if any does."""
        base = {name: self._inside(name, self._rng.uniform(0.5, 1.5)) for name in self._names}
        trials = [(name, way) for name in self._posed.unknowns for way in (1, 2, 3)]
        values = {name: np.full(len(trials) + 1, value) for name, value in base.items()}
        for place, (name, way) in enumerate(trials):
            if way < 3 or self._allows_negative(name):
                values[name][place] = np.clip(base[name] * _way(way, 1 / 16), *self._ends(name))
        with np.errstate(all="ignore"):
            total = sum(np.nan_to_num(np.log(size + 1e-300)) for size in self._sizes(values, is_from_start=False))
        changes = (total + np.zeros(len(trials) + 1))[:-1].reshape(-1, 3) - np.ravel(total)[-1]
        return {n: 1 + int(row.argmin()) for n, row in zip(self._names, changes, strict=False) if row.min() < -1e-9}

    def _sufficient_pace(self) -> float:
        """The first that is slow enough, or beyond which known rates keep the states as fast."""
        paces = [_PACE_RATIO**-power for power in range(_PACES)]
        points = [self._paced(pace) for pace in paces]
        values = {name: np.array([point[name] for point in points]) for name in self._names}
        sizes = np.zeros(_PACES)
        with np.errstate(all="ignore"):
            for size in self._sizes(values, is_from_start=True):
                sizes = np.fmax(sizes, size)
        enough = max(_SHORT / self._span, 2 * sizes.min())
        return next(pace for pace, size in zip(paces, sizes, strict=True) if size <= enough)

    def _sizes(self, values: Mapping[str, Any], *, is_from_start: bool) -> Iterator[Any]:
        """Of each row of the Jacobian under each kind of settings, with every switch half on."""
        for experiment, phase in self._kinds.values():
            known = {**values, **dict.fromkeys(self._posed.switches, 0.5)}
            known |= {name: value for name, (value, _) in _floats(phase.settings, known).items()}
            if is_from_start:
                starts = _floats(self._posed.initial(experiment), known)
                known |= {name: np.where(np.abs(value) > 0, value, 1.25) for name, (value, _) in starts.items()}
            yield from (size for _, size in _floats(dict(enumerate(self._speeds)), known).values())

    def _listed_times(self, experiment: Experiment) -> Iterator[list[Expression]]:
        """The starts of its periods; and the times with which its switches compare the clock."""
        posed = self._posed
        yield [period.start for period in experiment.periods]
        clock, times = symbol(posed.clock or ""), []
        for switch in posed.switches.values():
            if switch.argument.operation == "-" and clock in switch.argument.operands:
                times.append(switch.argument.operands[switch.argument.operands[0] is clock])
        for phase in posed.phases(experiment)[experiment.equilibration is not None :] if times else ():
            yield [experiment.periods[0].start, *with_values(times, phase.settings)]

    def _ordered_times(self) -> dict[str, float]:
        """Each unknown time a little after the one listed before it, and before the next known one and the end."""
        found: dict[str, float] = {}
        for experiment, lists in self._times:
            for times in lists:
                now, end = 0.0, number(experiment.end) if experiment.end is not None else symbol("never")
                for place, time in enumerate(times):
                    if time.operation == "symbol" and time.detail in self._names and time.detail not in found:
                        later = (_float(t.rational) for t in (*times[place:], end) if t.rational is not None)
                        room = (min((t for t in later if t > now), default=math.inf) - now) / 2
                        found[time.detail] = self._inside(time.detail, now + min(room, 1) * self._rng.uniform(0.4, 1))
                    if time.rational is not None and (experiment.end is None or time.rational < experiment.end):
                        now = _float(time.rational)
                    now = found.get(time.detail, now) if time.operation == "symbol" else now
        return found


def _way(way: int, pace: float) -> float:
    """An unknown stays near 1, or is a rate, a time constant, or the logarithm of a rate."""
    return (1.0, pace, 1 / pace, math.log(pace) - 1)[way]


def _float(value: Any) -> float:
    return float(min(max(value, -(10**300)), 10**300))


def _floats(formulas: Mapping[Any, Expression], values: Mapping[str, Any]) -> dict[Any, tuple[Any, Any]]:
    """Each value, and its size if no sum cancelled. A symbol with no value is near 1."""

    def rule(step: Expression, operands: list[tuple[Any, Any]]) -> tuple[Any, Any]:
        if step.operation in ARITHMETIC:
            (a, size_a), (b, size_b) = operands
            return ARITHMETIC[step.operation](a, b), ARITHMETIC[step.operation.replace("-", "+")](size_a, size_b)
        if step.operation == "^":
            return operands[0][0] ** step.detail, operands[0][1] ** step.detail
        if step.operation in _FUNCTIONS:
            value = _FUNCTIONS[step.operation](operands[0][0])
        else:
            value = np.float64(values.get(step.detail, 1.25) if step.rational is None else _float(step.rational))
        return value, np.abs(value)

    return dict(zip(formulas, evaluate(list(formulas.values()), rule), strict=True))
