"""Sweeping the experiments at one point, at ever higher orders. Whatever cannot be expanded is left out."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

from ratreal.models.study import Experiment
from ratreal.proofs.ode.trials import Singular
from ratreal.proofs.study.expansion import LONGEST_JET
from ratreal.proofs.study.points import NotIndependent, ResiduePoint
from ratreal.proofs.study.sides import Open
from ratreal.proofs.study.stretches import Stretch
from ratreal.proofs.study.trials import Expandable, Footing, StudyJet, StudyTrial
from ratreal.search.study.spans import BallSpan, ResidueSpan, Source
from ratreal.watch import Watch

Cause = Literal["open", "functions", "singular", "unrested"]
_CAUSES: dict[type, Cause] = {Open: "open", NotIndependent: "functions", Singular: "singular"}
_FIRST_LENGTH = 8
# About what it takes to pose an experiment of a few dozen states.
_POSING_SECONDS = 0.01
# From a known start a rank may pause for any number of orders. This many cost a small study little.
_LONG_FOR_ANY = 256


class LeftOut(NamedTuple):
    experiment: str
    outputs: tuple[str, ...]
    cause: Cause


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


class Sweeps:
    """Experiments are posed when they are first reached, since an early one may settle all."""

    def __init__(self, footing: Footing, watch: Watch) -> None:
        self.footing, self._watch = footing, watch
        point, posed = footing.point, footing.posed
        self._span: ResidueSpan | BallSpan = (
            ResidueSpan(point, posed.unknowns, watch.tick)
            if isinstance(point, ResiduePoint)
            else BallSpan(point, posed.unknowns, watch.tick)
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
        longest = max(_LONG_FOR_ANY, 4 * len(program.variables)) if program.states or program.inputs else 1
        return part.length < min(length, longest) and self._span.is_open(part.source.touched)

    def _goes_deeper(self, part: _Part, length: int) -> bool:
        """While an experiment gains at little cost it goes on, which may spare the posing of others."""
        return bool(self._waiting) and self._is_wanted(part, length) and part.source.seconds(length) < _POSING_SECONDS

    def _expand(self, part: _Part, length: int) -> bool:
        """Whether it gained."""
        program, outputs = part.source.program, part.jet.outputs
        length = length if program.states or program.inputs else 1
        for place in (new := part.source.add(length)):
            part.useful.add(outputs[place % len(outputs)])
            part.needed = max(part.needed, place // len(outputs) + 1)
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
            self.left_out.append(LeftOut(name, tuple(output for output in alone if alone[output] == cause), cause))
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

    def evidence(self) -> tuple[StudyTrial, tuple[str, ...]]:
        """Just the experiments, outputs and orders that gave the rank, and what they assume."""
        footing, jets, used = self.footing, [], []
        for part in (part for part in self._parts if part.useful):
            outputs, expandable = tuple(name for name in part.jet.outputs if name in part.useful), part.expandable
            jets.append(replace(part.jet, outputs=outputs, length=part.needed))
            if (expandable.assumed or expandable.kinks) and len(outputs) < len(part.stretch.outputs):
                stretch = footing.stretch(part.jet.experiment, outputs, is_steady=part.jet.is_steady)
                expandable = footing.expandable(stretch, outputs)
            used.append(expandable)
        return replace(footing.trial, jets=tuple(jets)), footing.assumptions(used)

    @property
    def has_chosen_sides(self) -> bool:
        """Whether another real point might start on other branches."""
        return any(part.expandable.assumed.conditions or part.expandable.kinks for part in self._parts)
