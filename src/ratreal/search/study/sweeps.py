"""Sweeping the experiments at one point, at ever higher orders. Whatever cannot be expanded is left out."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Literal

from ratreal.models.study import Experiment
from ratreal.proofs.ode.exponents import RegularStart
from ratreal.proofs.ode.trials import Singular
from ratreal.proofs.study.expansion import LONGEST_JET
from ratreal.proofs.study.points import NotIndependent, ResiduePoint
from ratreal.proofs.study.sides import Open
from ratreal.proofs.study.stretches import Stretch
from ratreal.proofs.study.trials import Expandable, Footing, StudyJet, StudyTrial
from ratreal.search.study.singular import SingularSeries
from ratreal.search.study.spans import Source, StudyBallSpan, StudyResidueSpan
from ratreal.watch import Watch

Cause = Literal["open", "functions", "singular", "unrested"]
_CAUSES: dict[type, Cause] = {Open: "open", NotIndependent: "functions", Singular: "singular"}
_FIRST_LENGTH = 8
# About what it takes to pose an experiment of a few dozen states.
_POSING_SECONDS = 0.01
# From a known start a rank may pause for any number of orders. This many cost a small study little.
_LONG_FOR_ANY = 256
# Series from singular starts that have grown so many times in a row with no gain are given up.
_PATIENCE = 3


@dataclass(frozen=True, eq=False)
class LeftOut:
    """The outputs of an experiment that the rank does not use. A `stretch` is given if it was posed."""

    experiment: str
    outputs: tuple[str, ...]
    cause: Cause
    stretch: Stretch | None = None


@dataclass
class _Part:
    """The outputs of an experiment that can be expanded, and of those the `useful` ones, to the `needed` length."""

    jet: StudyJet
    stretch: Stretch
    expandable: Expandable
    source: Source
    length: int = 0
    needed: int = 0
    useful: set[str] = field(default_factory=set)

    @property
    def moves(self) -> bool:
        return not self.jet.rounds and bool(self.source.program.states or self.source.program.inputs)


class Sweeps:
    """Experiments are posed when they are first reached, since an early one may settle all."""

    def __init__(self, footing: Footing, watch: Watch) -> None:
        self.footing, self._watch = footing, watch
        point, posed = footing.point, footing.posed
        self._span: StudyResidueSpan | StudyBallSpan = (
            StudyResidueSpan(point, posed.unknowns, watch.tick)
            if isinstance(point, ResiduePoint)
            else StudyBallSpan(point, posed.unknowns, watch.tick)
        )
        self._waiting = [
            StudyJet(name, tuple(outputs), 1, is_steady)
            for name, experiment in reversed(posed.experiments.items())
            for is_steady, outputs in ((True, experiment.steady_outputs), (False, experiment.outputs))
            if outputs
        ]
        self._parts: list[_Part] = []
        self._programs: set[object] = set()
        self._next, self._has_gained = _FIRST_LENGTH, True
        self.left_out: list[LeftOut] = []

    @property
    def rank(self) -> int:
        return self._span.rank

    @property
    def longest(self) -> int:
        return max((part.length for part in self._parts), default=0)

    @property
    def reach(self) -> int:
        """A rank that no order can exceed."""
        unknowns = self.footing.posed.unknowns
        touched = frozenset().union(*(part.source.touched for part in self._parts))
        return len(unknowns) if self._waiting else len(touched.intersection(unknowns))

    def kernel(self) -> tuple[frozenset[str], tuple[str, ...]]:
        return self._span.kernel()

    def run(self, goal: int, seconds: float, progress: Callable[[], None], *, is_thorough: bool = False) -> None:
        """Until the `goal`, or until a sweep gains nothing and the next would take more `seconds` than these.

        If it `is_thorough`, orders that a generic start could need are taken whatever they cost.
        """
        while self.rank < min(goal, self.reach) and self._next <= LONGEST_JET:
            length, before = self._next, self.rank
            parts = [part for part in self._parts if self._is_wanted(part, length)]
            if not self._has_gained and sum(part.source.seconds(length) for part in parts) > seconds:
                parts = [part for part in parts if is_thorough and part.length <= len(part.source.program.variables)]
            if not parts and not self._waiting:
                return
            for part in self._posed() if self._waiting else parts:
                progress()
                own = length
                while self._expand(part, own) and self.rank < goal and self._goes_deeper(part, own := 2 * own):
                    progress()
                if self.rank >= goal:
                    return
            self._next, self._has_gained = 2 * length, self.rank > before or length == _FIRST_LENGTH

    def _is_wanted(self, part: _Part, length: int) -> bool:
        program = part.source.program
        longest = max(_LONG_FOR_ANY, 4 * len(program.variables)) if part.moves else 1
        return part.length < min(length, longest) and self._span.is_open(part.source.touched)

    def _goes_deeper(self, part: _Part, length: int) -> bool:
        """While an experiment gains at little cost it goes on, which may spare the posing of others."""
        return bool(self._waiting) and self._is_wanted(part, length) and part.source.seconds(length) < _POSING_SECONDS

    def _expand(self, part: _Part, length: int) -> bool:
        """Whether it gained."""
        outputs, length = part.jet.outputs, length if part.moves else 1
        for place in (new := part.source.add(length)):
            part.useful.update(outputs if part.jet.rounds else [outputs[place % len(outputs)]])
            part.needed = max(part.needed, place // len(part.source.program.outputs) + 1)
        part.length = length
        return bool(new)

    def _posed(self) -> Iterator[_Part]:
        while self._waiting:
            self._watch.tick()
            if part := self._part(self._waiting.pop()):
                self._parts.append(part)
                yield part

    def _part(self, jet: StudyJet) -> _Part | None:
        footing, name = self.footing, jet.experiment
        if jet.is_steady or footing.posed.experiments[name].equilibration:
            rested = {} if footing.rest is None else footing.rest.outputs if jet.is_steady else footing.rest.starts
            if name not in rested:
                self.left_out.append(LeftOut(name, jet.outputs, "unrested"))
                return None
        elif self.rank and not self._span.is_open(self._reaching(footing.posed.experiments[name])):
            return None
        try:
            stretch = footing.stretch(name, jet.outputs, is_steady=jet.is_steady)
        except Open:
            self.left_out.append(LeftOut(name, jet.outputs, "open"))
            return None
        key = tuple(tuple(table.items()) for table in (stretch.rates, stretch.initial, stretch.outputs))
        if key in self._programs:  # a replicate
            return None
        self._programs.add(key)
        if isinstance(whole := self._tried(jet, stretch), _Part):
            return whole
        alone = {output: self._tried(replace(jet, outputs=(output,)), stretch) for output in jet.outputs}
        kept = tuple(output for output, found in alone.items() if isinstance(found, _Part))
        for cause in dict.fromkeys(found for found in alone.values() if not isinstance(found, _Part)):
            self.left_out.append(
                LeftOut(
                    name,
                    tuple(output for output in alone if alone[output] == cause),
                    cause,
                    None if jet.is_steady else stretch,
                )
            )
        part = self._tried(replace(jet, outputs=kept), stretch) if kept else None
        return part if isinstance(part, _Part) else None

    def _reaching(self, experiment: Experiment) -> frozenset[str]:
        posed = self.footing.posed
        tables = (table for phase in posed.phases(experiment) for table in (phase.settings, phase.assignments))
        return frozenset(posed.reaching(experiment.outputs, posed.initial(experiment), *tables))

    def _tried(self, jet: StudyJet, stretch: Stretch) -> _Part | Cause:
        try:
            expandable = self.footing.expandable(stretch, jet.outputs)
            return _Part(jet, stretch, expandable, self._span.source(expandable.program, len(self._waiting)))
        except (Open, Singular) as error:
            return _CAUSES[type(error)]

    def take_detours(self, goal: int, series: SingularSeries) -> None:
        """Series in other powers of t for the outputs that have no Taylor series, a few terms of each at first."""
        singular = [each for each in self.left_out if each.cause == "singular" and each.stretch]
        going, idle = {each: series.of(each.stretch.program(each.outputs)) for each in singular if each.stretch}, 0
        while going and idle < _PATIENCE:
            before = self.rank
            for each in list(going):
                if self.rank >= goal:
                    return
                if (found := next(going[each], None)) is None or not self._take_series(each, *found):
                    del going[each]
            idle = idle + 1 if self.rank == before else 0

    def _take_series(self, left_out: LeftOut, rounds: int, start: RegularStart) -> bool:
        """Whether a longer one could add to the rank."""
        assert left_out.stretch is not None
        self.left_out = [each for each in self.left_out if each is not left_out]
        try:
            expandable = self.footing.from_series(left_out.stretch, start)
            source = self._span.source(expandable.program, 0)
        except (Open, Singular) as error:
            self.left_out.append(replace(left_out, cause=_CAUSES[type(error)], stretch=None))
            return False
        jet = StudyJet(left_out.experiment, left_out.outputs, 1, rounds=rounds)
        self._parts.append(_Part(jet, left_out.stretch, expandable, source))
        self._expand(self._parts[-1], 1)
        return self._span.is_open(self._reaching(self.footing.posed.experiments[jet.experiment]))

    def evidence(self) -> tuple[StudyTrial, tuple[str, ...]]:
        """Just the experiments, outputs and orders that gave the rank, and what they assume."""
        footing, jets, used = self.footing, [], []
        for part in (part for part in self._parts if part.useful):
            outputs, expandable = tuple(name for name in part.jet.outputs if name in part.useful), part.expandable
            jets.append(replace(part.jet, outputs=outputs, length=part.needed))
            if (
                (expandable.assumed or expandable.kinks)
                and not part.jet.rounds
                and len(outputs) < len(part.stretch.outputs)
            ):
                stretch = footing.stretch(part.jet.experiment, outputs, is_steady=part.jet.is_steady)
                expandable = footing.expandable(stretch, outputs)
            used.append(expandable)
        return replace(footing.trial, jets=tuple(jets)), footing.assumptions(used)

    @property
    def has_chosen_sides(self) -> bool:
        """Whether another real point might start on other branches."""
        return any(part.expandable.assumed.conditions or part.expandable.kinks for part in self._parts)
