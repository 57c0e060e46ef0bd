"""One experiment at one real point, followed from stretch to stretch.

Lemma. Let a stretch end at the time τ(θ), which is given, or is a simple zero of a guard g: then dτ = -dg/g'. If S is
the states' gradient at a fixed time, that of x(τ(θ), θ) is S + x' dτ. Jumps act on this, and the next stretch begins
with it less its own x' dτ. The outputs' series at any fixed time within a stretch are data. Their gradients span a
closed space, so their limits at the stretch's start are rows too. An output's jump shows its time, so dτ is then a row.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import pairwise, permutations
from typing import Any

from flint import arb, arb_poly

from ratreal.expressions.expression import Expression, derivative, number, symbol, symbols_in
from ratreal.models.study import Event, Experiment, Formulas
from ratreal.proofs.study.crossing.flow import FLAT, Flow, Graded, Spend, Stuck, TaylorStep, Terms, graded
from ratreal.proofs.study.crossing.guards import Lookout
from ratreal.proofs.study.crossing.instant import Instant, PointSigns, Smooth, SwitchGuard, sign_of
from ratreal.proofs.study.folding import ZERO, with_values
from ratreal.proofs.study.points import RealPoint
from ratreal.proofs.study.posed import PosedStudy
from ratreal.reaching import reached

# Each free input goes from one value of its interval towards another, at the square of this rate.
INPUT_RATE = '"input rate'
# Of one stretch. The enclosures of a longer integration are too wide for a rank.
_MOST_STEPS = 256
# A border that is so many steps away is given up at once, although steps may grow.
_HOPELESS = 16 * _MOST_STEPS
# No short binary fraction, so that a step with no deadline does not end on a border.
_FIRST_STEP = 0.7390851332151607


@dataclass(frozen=True)
class Border:
    """Where a stretch ends: at a `guard`, or at the `start` of a period. `time` is a formula, as the states are."""

    time: Expression
    guard: SwitchGuard | None = None
    start: Expression | None = None


@dataclass(frozen=True)
class Sighting:
    """Gradients over the study's unknowns: `rows` of the outputs' series, and `jumps` of a time that a jump shows.

    `borders` are all that were crossed so far. It `is_sided` if other values of the unknowns might meet other borders.
    The `conditions` were positive at the start, and might not be at other values.
    """

    rows: list[list[arb]]
    jumps: list[list[arb]]
    borders: tuple[Border, ...] = ()
    is_sided: bool = False
    conditions: tuple[Expression, ...] = ()


def reaching(posed: PosedStudy, experiment: Experiment, outputs: Sequence[Expression]) -> set[str]:
    """The states, inputs and switches that these outputs can depend on, and some other names."""
    tables = [period.assignments for period in experiment.periods]
    reads = [{name: symbols_in([value]) for name, value in table.items()} for table in tables]
    return reached(symbols_in(outputs), posed.sources, *reads)


class ExperimentWalk:
    """`rest` has the states after the equilibration, if there is one. Use it within the point's `arithmetic`."""

    def __init__(
        self, posed: PosedStudy, point: RealPoint, experiment: Experiment, rest: Formulas | None, spend: Spend
    ) -> None:
        self._posed, self._point, self._experiment, self._rest, self._spend = posed, point, experiment, rest, spend
        self._clock, model = posed.clock or '"clock', posed.study.model
        self._phases = posed.phases(experiment)[experiment.equilibration is not None :]
        # Finite inputs keep their first values.
        self._held = dict(zip(model.finite_inputs, map(number, model.modes[0].values), strict=False))
        self._held |= dict.fromkeys(posed.weights, ZERO)
        self._outputs = [y for name, y in experiment.outputs.items() if '"' not in name or name.endswith('"0')]
        seen = reaching(posed, experiment, self._outputs)
        self._rates = {x: rate for x, rate in posed.rates.items() if x in seen} | {self._clock: number(1)}
        self._inputs = [name for name in model.free_inputs if name in seen]
        self._rates |= {u: symbol(INPUT_RATE) ** 2 * (number(point.drawn(u)) - symbol(u)) for u in self._inputs}
        self._events = [event for event in posed.events if not seen.isdisjoint(event.assignments)]
        self._triggers = [event.trigger for event in self._events]
        # After an equilibration, a trigger that is 1 at the start may or may not have been so before.
        self._triggered = [int(event.was_triggered) if rest is None else -1 for event in self._events]
        self._known: dict[str, Graded] = {}
        self._columns: dict[str, int] = {}
        self._signs = PointSigns(self._symbol)
        self._settings: Formulas = {**self._phases[0].settings, **self._held}
        self._states: dict[str, Expression] = {}

    def sightings(self, length: int) -> Iterator[Sighting]:
        """One as each stretch begins, and one a step later if an output is singular there. Raises `Stuck`."""
        borders: tuple[Border, ...] = ()
        is_sided, before = False, None
        self._begin()
        smooth = self._settled()
        conditions = self._conditions()
        while True:
            is_sided |= any(set(symbols_in([guard.formula])) - {self._clock} for guard in smooth.guards)
            is_sided |= bool(self._signs.decided)
            start, jumps = self._at_fixed_time(smooth), self._jumps(before, smooth)
            terms, outputs = Flow(smooth.rates, smooth.outputs, self._symbol, self._spend).series(start, length)
            if not all(map(_is_finite, terms)):
                raise Stuck("the rates are not shown to be analytic")
            yield Sighting(self._rows(outputs), jumps, borders, is_sided, conditions)
            for found in self._followed(smooth, terms, is_singular=not all(map(_is_finite, outputs))):
                if isinstance(found, Border):
                    break
                yield Sighting(self._rows(found), [], borders, is_sided, conditions)
            else:
                return
            borders, before = (*borders, found), with_values(smooth.outputs, self._states)
            smooth = self._settled()

    def _conditions(self) -> tuple[Expression, ...]:
        """From the switches read so far, as the study writes them. None follows from the start and the domain."""
        zeros = dict.fromkeys(self._posed.at_zero, (Fraction(0), Fraction(0)))
        found = (
            switch.argument if self._signs(value) > 0 else -switch.argument
            for switch, value in self._signs.read
            if ">" in switch.kind and self._signs(value) and not self._posed.domain.sign(value, closed=zeros)
        )
        return tuple(dict.fromkeys(found))

    def _symbol(self, name: str) -> Graded:
        if name not in self._known:
            if not (name in self._posed.unknowns or name in self._point.given or name == INPUT_RATE):
                raise Stuck(f"{name} has no value")
            ((value, gradient),) = self._point.duals([symbol(name)])
            entries = {self._columns.setdefault(n, len(self._columns)): entry for n, entry in gradient.items()}
            self._known[name] = value, arb_poly([entries.get(k, 0) for k in range(max(entries, default=-1) + 1)])
        return self._known[name]

    def _named(self, value: Graded) -> Expression:
        self._known[name := f'"crossed {len(self._known)}'] = value
        return symbol(name)

    def _row(self, gradient: Any) -> list[arb]:
        return [gradient[self._columns[name]] if name in self._columns else arb(0) for name in self._posed.unknowns]

    def _rows(self, outputs: Sequence[Terms]) -> list[list[arb]]:
        return [self._row(gradient) for terms in outputs if _is_finite(terms) for gradient in terms[1]]

    def _instant(self) -> Instant:
        return Instant(self._posed.switches, self._clock, self._settings, dict(self._states), self._signs)

    def _begin(self) -> None:
        experiment = self._experiment
        self._starts = self._instant().at([phase.start for phase in self._phases])
        if any(self._signs(later - earlier) < 0 for earlier, later in pairwise(self._starts)):
            raise Stuck("the periods are out of order")
        if experiment.end is not None and self._signs(experiment.end - self._starts[0]) < 0:
            raise Stuck("the experiment ends before it starts")
        if (experiment.equilibration is None) != (self._rest is None):
            raise Stuck("the steady state is missing")
        self._states = {self._clock: self._starts[0]}
        self._states |= {u: self._named((self._point.draw(u), FLAT)) for u in self._inputs}
        if self._rest is not None:
            self._states |= {state: self._rest[state] for state in self._rates.keys() - self._states.keys()}
            self._states |= self._assigned(self._instant(), self._phases[0].assignments)
        else:
            self._states |= self._assigned(self._instant(), self._posed.initial(experiment))
        self._period = 0

    def _assigned(self, instant: Instant, assignments: Formulas) -> dict[str, Expression]:
        names = [name for name in assignments if name in self._rates and name != self._clock]
        return dict(zip(names, instant.at([assignments[name] for name in names]), strict=True))

    def _settled(self) -> Smooth:
        """The stretch that follows once the periods that are due have begun, and then the events have fired."""
        while self._starts[self._period + 1 :] and not self._signs(self._starts[self._period + 1] - self._now):
            if self._due(self._instant()):
                raise Stuck("an event is due as a period begins")
            self._period += 1
            self._settings = {**self._phases[self._period].settings, **self._held}
            self._states |= self._assigned(self._instant(), self._phases[self._period].assignments)
        if self._fire(self._instant()) and self._due(self._instant()):
            raise Stuck("one event sets off another")
        smooth = self._instant().after(self._rates, self._outputs, self._triggers)
        if self._fire(smooth.instant):
            smooth = self._instant().after(self._rates, self._outputs, self._triggers)
            if self._due(smooth.instant):
                raise Stuck("one event sets off another")
        return smooth

    @property
    def _now(self) -> Expression:
        return self._states[self._clock]

    def _due(self, instant: Instant) -> list[Event]:
        values = instant.at(self._triggers)
        if not set(values) <= {ZERO, number(1)}:
            raise Stuck("a trigger could not be decided")
        before, self._triggered = self._triggered, [int(value is not ZERO) for value in values]
        pairs = list(zip(before, self._triggered, strict=True))
        if (-1, 1) in pairs:
            raise Stuck("a trigger holds at the end of the equilibration")
        return [event for event, pair in zip(self._events, pairs, strict=True) if pair == (0, 1)]

    def _fire(self, instant: Instant) -> bool:
        """Several events fire at once only if none writes what another uses, so that their order does not matter."""
        due, sources = self._due(instant), {name: self._posed.sources[name] for name in self._posed.switches}
        for one, other in permutations(due, 2):
            used = reached([*other.assignments, *symbols_in([other.trigger, *other.assignments.values()])], sources)
            if not used.isdisjoint(one.assignments):
                raise Stuck("the order of simultaneous events matters")
        for event in due:
            self._states |= self._assigned(instant, event.assignments)
        return bool(due)

    def _at_fixed_time(self, smooth: Smooth) -> list[Graded]:
        values = graded([self._states[state] for state in smooth.rates], self._symbol)
        speeds = self._signs.values(with_values(list(smooth.rates.values()), self._states))
        ((_, shift),) = graded([self._now], self._symbol)
        return [(value, gradient - shift * speed) for (value, gradient), speed in zip(values, speeds, strict=True)]

    def _jumps(self, before: Sequence[Expression] | None, smooth: Smooth) -> list[list[arb]]:
        if before is None or self._now.rational is not None:
            return []
        old, new = self._signs.values(before), self._signs.values(with_values(smooth.outputs, self._states))
        has_jump = any(sign_of(a - b) for a, b in zip(old, new, strict=True))
        return [self._row(graded([self._now], self._symbol)[0][1])] * has_jump

    def _deadline(self, smooth: Smooth) -> tuple[Border | None, list[SwitchGuard]]:
        """The first border whose time has a formula, or the end; and the guards whose times have none."""
        end, watched = self._experiment.end, []
        borders = [] if end is None else [Border(number(end))]
        borders += [Border(start, start=start) for start in self._starts[self._period + 1 :][:1]]
        for guard in smooth.guards:
            (speed,) = derivative([guard.formula], {self._clock: 1})
            states = smooth.rates.keys() & symbols_in([guard.formula])
            if states - {self._clock} or self._clock in symbols_in([speed]):
                watched.append(guard)
            elif self._signs(speed) == -guard.side:
                borders.append(Border(-with_values([guard.formula], {self._clock: ZERO})[0] / speed, guard))
        first = None
        for border in borders:
            first = border if first is None or self._signs(border.time - first.time) < 0 else first
        return first, watched

    def _followed(self, smooth: Smooth, terms: list[Terms], *, is_singular: bool) -> Iterator[list[Terms] | Border]:
        """The outputs after one step if it `is_singular`, and then the border, if there is one before the end."""
        deadline, watched = self._deadline(smooth)
        border = deadline if deadline and (deadline.guard or deadline.start) else None
        flow, lookout = Flow(smooth.rates, (), self._symbol, self._spend), Lookout(watched, smooth.rates, self._signs)
        span = self._signs.values([deadline.time - self._now])[0] if deadline else None
        elapsed, caution, length = arb(0), arb(1), len(terms[0][0])
        for _ in range(_MOST_STEPS):
            if not (border or watched or is_singular) or (span is not None and not span > elapsed):
                return
            longest = (elapsed + _FIRST_STEP).mid() if span is None else (span - elapsed).upper()
            step = TaylorStep(flow, terms, (longest / 2).mid() if is_singular else longest, caution)
            if span is not None and not (watched or is_singular) and span - elapsed > step.length * _HOPELESS:
                break
            is_last = span is not None and step.length == longest
            if crossing := lookout.first_crossing(step):
                guard, time = crossing
                if span is None or time < span - elapsed:
                    yield self._crossed(smooth, step.at(time), guard, lookout.speeds[guard])
                return
            if is_last:
                if border and span is not None:
                    self._arrive(smooth, step.at(span - elapsed), border.time)
                    yield border
                return
            elapsed, caution, start = elapsed + step.length, step.caution, step.at(step.length)
            if is_singular and (span is None or span > elapsed):
                yield Flow(smooth.rates, smooth.outputs, self._symbol, self._spend).series(start, length)[1]
            terms, is_singular = flow.series(start, length)[0], False
        raise Stuck("the stretch takes too many steps")

    def _crossed(self, smooth: Smooth, values: Sequence[Graded], guard: SwitchGuard, speed: Expression) -> Border:
        states = dict(zip(smooth.rates, values, strict=True))
        (_, change), (rate, _) = graded([guard.formula, speed], lambda n: states.get(n) or self._symbol(n))
        self._arrive(smooth, values, self._named((states[self._clock][0], change * (-1 / rate))))
        self._signs.zeros += with_values([guard.formula], self._states)
        return Border(self._now, guard)

    def _arrive(self, smooth: Smooth, values: Sequence[Graded], time: Expression) -> None:
        """At this `time`, where the moving states have these `values`, with their gradients at a fixed time."""
        states: Mapping[str, Graded] = dict(zip(smooth.rates, values, strict=True))
        speeds = self._signs.values(list(smooth.rates.values()), {name: value for name, (value, _) in states.items()})
        ((_, shift),) = graded([time], self._symbol)
        for (name, (value, gradient)), speed in zip(states.items(), speeds, strict=True):
            self._states[name] = time if name == self._clock else self._named((value, gradient + shift * speed))
        solved = with_values(list(smooth.solved.values()), {self._clock: time})
        self._states |= dict(zip(smooth.solved, solved, strict=True))


def _is_finite(terms: Terms) -> bool:
    return all(entry.is_finite() for part in (terms[0], *(own.coeffs() for own in terms[1])) for entry in part)
