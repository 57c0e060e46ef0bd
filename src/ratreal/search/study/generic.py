"""An upper bound on a study's rank that holds up to a stated chance, from starts that are made generic.

Add a known random offset to each initial value. The rank cannot fall, and from a generic start an output whose next
derivative adds nothing is finished. A start that is no formula in the unknowns (after an equilibration, a switch or a
dose, or where there is no series) becomes a further unknown, which cannot lower the rank either.

With doses random too, the rank is concave in the number of experiments: if one more adds nothing, none will.
"""

import random
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from itertools import pairwise
from typing import Any

from ratreal.errors import RatrealError
from ratreal.expressions.expression import Expression, derivative, evaluate, number, substitute, symbol, symbols_in
from ratreal.jets.ode.jet import Jet
from ratreal.jets.ode.measures import unknown_rows
from ratreal.jets.ode.span import Span
from ratreal.models.study import Experiment, Formulas
from ratreal.proofs.ode.domain import crossings
from ratreal.proofs.ode.placement import has_regular_start
from ratreal.proofs.ode.program import Program
from ratreal.proofs.ode.stand_ins import stand_ins
from ratreal.proofs.ode.trials import ModularStart, Singular, modular_point
from ratreal.proofs.study.folding import with_values
from ratreal.proofs.study.points import real_point
from ratreal.proofs.study.posed import Phase, PosedStudy
from ratreal.proofs.study.sides import Open, Sides
from ratreal.proofs.study.stretches import first_stretch, stretch_from
from ratreal.search.ode.chance import chance_for_minors, row_size
from ratreal.seeds import ERROR_BOUND
from ratreal.watch import Watch

# As for an ODE model: at this chance for one draw, `ERROR_BOUND` takes 14 of them.
_USABLE_CHANCE = 0.2
_DOSE = '"dose '


@dataclass(frozen=True)
class GenericBound:
    """The rank is at most `rank`, and the unknowns not in `moved` are determined if it is that, up to `error_bound`.

    Both hold while the `floors` stay above 0. If it `is_saturated`, so it is with any further experiments that differ
    from these in their known settings and initial values only.
    """

    rank: int
    moved: frozenset[str]
    error_bound: float
    floors: tuple[Expression, ...]
    is_saturated: bool


def generic_bound(posed: PosedStudy, most: int, effort: float, rng: random.Random, watch: Watch) -> GenericBound | None:
    """None if it would exceed `most`, or take more than `effort` (steps × variables), or cannot cover the study."""
    pieces = _Pieces(posed, effort, watch)
    try:
        own = list(pieces.of(list(posed.experiments.values())))
    except (Open, RatrealError):
        return None
    if (found := _bound(posed, own, [], most, rng, watch)) is None:
        return None
    try:
        further = list(pieces.of(_with_other_doses(posed), label="further"))
    except (Open, RatrealError):
        return found
    return _bound(posed, own, further, found.rank, rng, watch) or found


class _Pieces:
    """Programs that together cover an experiment at all times. Raises `Open` where there are none."""

    def __init__(self, posed: PosedStudy, effort: float, watch: Watch) -> None:
        self._posed, self._left, self._watch = posed, effort, watch
        self._sides = Sides(posed, real_point("generic", posed.domain), may_assume=False)
        self._equilibrations: dict[object, int] = {}

    def of(self, experiments: Sequence[Experiment], label: str = "") -> Iterator[Program]:
        seen = set()
        for place, experiment in enumerate(experiments):
            self._watch.tick()
            for program in self._covering(experiment, f"{label} {place}"):
                if (key := (program.rates, program.outputs, *program.initial.items())) not in seen:
                    seen.add(key)
                    self._left -= len(program.steps) * len(program.variables)
                    if self._left < 0 or crossings(program, program.positive).kinks:
                        raise Open
                    yield program

    def _covering(self, experiment: Experiment, label: str) -> Iterator[Program]:
        posed, outputs = self._posed, experiment.outputs
        phases = posed.phases(experiment)[experiment.equilibration is not None :]
        if experiment.steady_outputs:
            formulas = with_values(list(experiment.steady_outputs.values()), phases[-1].settings)
            formulas = with_values(formulas, self._fresh(f"{label} steady"))
            if not set(names := symbols_in(formulas)).isdisjoint((*posed.switches, *posed.inputs, posed.clock)):
                raise Open
            yield Program((), tuple(names), (), (), tuple(formulas), {}, positive=posed.domain.positive)
        if not outputs:
            return
        times = self._borders(experiment, phases)
        rest = self._fresh(f"rest {self._equilibration(experiment)}") if experiment.equilibration else None
        program = first_stretch(self._sides, experiment, outputs, rest).program(outputs)
        if has_regular_start(program, self._watch.tick):
            yield program
            times = times[1:]
        for place, (begin, end) in enumerate(pairwise(times)):
            phase = [phase for phase in phases if phase.start.detail <= begin][-1]
            start = self._fresh(f"{label} {place}") | ({posed.clock: number((begin + end) / 2)} if posed.clock else {})
            yield stretch_from(self._sides, [replace(phase, assignments={})], start, outputs, True).program(outputs)

    def _equilibration(self, experiment: Experiment) -> int:
        """The same number for experiments that share it."""
        key = (*self._posed.phases(experiment)[0].settings.items(), *self._posed.initial(experiment).items())
        return self._equilibrations.setdefault(key, len(self._equilibrations))

    def _fresh(self, label: str) -> dict[str, Expression]:
        return {state: symbol(f'"{label} {state}') for state in self._posed.states if state != self._posed.clock}

    def _borders(self, experiment: Experiment, phases: Sequence[Phase]) -> list[Fraction]:
        """The times between which it follows one system, if numbers give them all."""
        posed, starts = self._posed, [phase.start.rational for phase in phases]
        times = [start for start in starts if start is not None]
        tables = [posed.initial(experiment), *(table for p in phases for table in (p.settings, p.assignments))]
        relevant = posed.reaching(experiment.outputs, *tables)
        if times != sorted(times) or None in starts or any(relevant & e.assignments.keys() for e in posed.events):
            raise Open
        for phase in phases:
            for switch in (switch for name, switch in posed.switches.items() if name in relevant):
                (argument,) = with_values([switch.argument], phase.settings)
                if not (moving := set(symbols_in([argument])) & {*posed.states, *posed.inputs, *posed.switches}):
                    continue
                if moving != {posed.clock} or ">" not in switch.kind:
                    raise Open
                rise, height = derivative([argument], dict.fromkeys(moving, 1)) + with_values(
                    [argument], dict.fromkeys(moving, number(0))
                )
                if not rise.rational or height.rational is None:
                    raise Open
                times.append(-height.rational / rise.rational)
        first = phases[0].start.detail
        kept = sorted(
            {t for t in times if t == first or (t > first and (experiment.end is None or t <= experiment.end))}
        )
        return [*kept, kept[-1] + 1]


def _with_other_doses(posed: PosedStudy) -> list[Experiment]:
    """One of each kind, with a known random value for each setting and state that some period sets to a number."""
    periods = [period for experiment in posed.experiments.values() for period in experiment.periods]
    if len(periods) > len(posed.experiments) or any(
        e.equilibration or e.steady_outputs for e in posed.experiments.values()
    ):
        raise Open
    doses = {
        n for p in periods for n, value in (*p.settings.items(), *p.assignments.items()) if value.rational is not None
    }

    def varied(given: Formulas, names: Sequence[str], defaults: Formulas) -> Formulas:
        is_number = {
            name: (given.get(name) or defaults.get(name) or symbol(name)).rational is not None for name in names
        }
        return {**given, **{name: symbol(_DOSE + name) for name in names if name in doses and is_number[name]}}

    found = []
    for experiment in posed.experiments.values():
        (period,) = experiment.periods
        settings = varied(period.settings, list(posed.settings), posed.settings)
        assignments = varied(period.assignments, posed.states, posed.initial(experiment))
        found.append(replace(experiment, periods=(replace(period, settings=settings, assignments=assignments),)))
    return found


@dataclass(frozen=True)
class _PiecePoint(ModularStart):
    """The names in `own` are drawn anew for this piece, and the functions' stand-ins are those of all pieces."""

    own: Mapping[str, str] = field(default_factory=dict)
    stand_ins: Sequence[Expression] = ()

    def draw(self, name: str, order: int = 0) -> Any:
        return super().draw(self.own.get(name, name), order)

    def _seed_values(self, program: Program) -> list[Any]:
        return evaluate(self.stand_ins, self.rule)


def _bound(
    posed: PosedStudy, own: list[Program], further: list[Program], most: int, rng: random.Random, watch: Watch
) -> GenericBound | None:
    programs, names, exact = own + further, [], []
    for place, program in enumerate(programs):
        doses = (name for name in program.parameters if name.startswith(_DOSE))
        names.append({name: f'"{place}"{name}' for name in (*program.states, *program.inputs, *doses)})
        exact += substitute(program.seeds, {name: symbol(new) for name, new in names[-1].items()})
    rational = iter(stand_ins(exact).rational)
    seeds = [[next(rational) for _ in program.seeds] for program in programs]
    columns = [*dict.fromkeys(n for p in programs for n in p.parameters if not n.startswith(_DOSE))]
    sizes = [(len(p.variables) + 2, row_size(p, own_seeds)) for p, own_seeds in zip(programs, seeds, strict=True)]
    chance = sum(chance_for_minors(width, width * size) for width, size in sizes)
    chance += chance_for_minors(len(columns) + 2, (most + 2) * max((size for _, size in sizes), default=1))
    if chance > _USABLE_CHANCE:
        return None
    rank, moved, error_bound, failures = 0, set(posed.unknowns).difference(columns), 1.0, 0
    kernels: dict[int, set[str]] = {}
    while error_bound > ERROR_BOUND:
        point = modular_point(rng)
        span = Span(point, columns)
        try:
            for program, renaming, own_seeds in zip(programs, names, seeds, strict=True):
                for row in _closed_rows(
                    program, _PiecePoint(point.key, False, point.prime, renaming, own_seeds), watch
                ):
                    span.add(row)
                if span.rank > most:
                    return None
        except Singular:
            if failures:  # a draw is singular by chance about once in 2^60
                return None
            failures += 1
            continue
        kernels.setdefault(span.rank, set()).update(*span.kernel(watch.tick).values())
        rank, error_bound = max(rank, span.rank), error_bound * chance
    floors = dict.fromkeys(floor for program in own + further for floor in crossings(program, program.positive).floors)
    return GenericBound(rank, frozenset(moved | kernels[rank]), error_bound, tuple(floors), bool(further))


def _closed_rows(program: Program, point: _PiecePoint, watch: Watch) -> list[dict[str, Any]]:
    jet, width = Jet(program, point, watch.tick), len(program.variables)
    length = min(width + 1, 3 * width // (2 * len(program.outputs)) + 2)
    while True:
        jet.extend(length)
        if (measured := unknown_rows(jet, width)).is_closed:
            return measured.span.basis()
        length = min(2 * length, width + 1)
