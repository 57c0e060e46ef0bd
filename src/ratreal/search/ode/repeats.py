"""Several runs from generic starts that share their parameters, and how many of them are enough.

The runs of one model are drawn alike, so the rank on its parameters is concave in their number: once a further run adds
nothing, none will.
"""

import random
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, NamedTuple

from ratreal.expressions.expression import Expression, evaluate, substitute, symbol
from ratreal.jets.ode.jet import Jet
from ratreal.jets.ode.measures import Measured, unknown_rows
from ratreal.jets.ode.span import Span
from ratreal.proofs.ode.domain import crossings
from ratreal.proofs.ode.placement import modular_points
from ratreal.proofs.ode.program import Program
from ratreal.proofs.ode.stand_ins import stand_ins
from ratreal.proofs.ode.trials import ModularStart, Singular
from ratreal.search.ode.chance import chance_for_minors, row_size
from ratreal.seeds import ERROR_BOUND
from ratreal.watch import Watch

# At this chance of bad luck for one draw, `ERROR_BOUND` takes 13 of them.
USABLE_CHANCE = 0.2
# Of runs × steps × variables, spent on advice: about a tenth of a second.
_EFFORT = 40_000
_MOST_RUNS = 12


@dataclass(frozen=True)
class _RunStart(ModularStart):
    """The names in `own` are drawn anew for this run, and the functions' stand-ins are those of all runs together."""

    own: Mapping[str, str] = field(default_factory=dict)
    stand_ins: Sequence[Expression] = ()

    def draw(self, name: str, order: int = 0) -> Any:
        return super().draw(self.own.get(name, name), order)

    def _seed_values(self, program: Program) -> list[Any]:
        return evaluate(self.stand_ins, self.rule)


class GenericRuns:
    """Each program has its own states and inputs, and its own value of any parameter that is not `shared`.

    Unless they start `at_x0`, a known random offset is added to each initial value.
    """

    def __init__(self, programs: Sequence[Program], shared: Collection[str], *, at_x0: bool = False) -> None:
        self._at_x0 = at_x0
        self._programs, self._names, exact = programs, [], []
        for place, program in enumerate(programs):
            own = {*program.variables, *program.inputs}.difference(shared)
            self._names.append({name: f'"{place}"{name}' for name in own})  # no model's name has a quote
            seeds = substitute(program.seeds, program.initial if at_x0 else {})
            exact += substitute(seeds, {name: symbol(new) for name, new in self._names[-1].items()})
        rational = iter(stand_ins(exact).rational)
        self._seeds = [[next(rational) for _ in program.seeds] for program in programs]

    def chance(self, minors: int, rows: int) -> float:
        """For one draw: that a run's span closes early, or one of so many minors of rows from any runs vanishes."""
        sizes = [
            (len(p.variables) + 2, row_size(p, seeds)) for p, seeds in zip(self._programs, self._seeds, strict=True)
        ]
        closing = sum(chance_for_minors(width, width * size) for width, size in sizes)
        return closing + chance_for_minors(minors, rows * max((size for _, size in sizes), default=1))

    def points(self, chance: float, rng: random.Random, watch: Watch) -> Iterator[ModularStart]:
        """As many as bring the `chance` that all are unlucky down to its `error_bound`. Raises `Singular`."""
        for _ in range(_draws(chance)):
            for point in modular_points(rng):
                watch.tick()
                assert isinstance(point, ModularStart)
                if all(self._start(place, point).is_regular(each) for place, each in enumerate(self._programs)):
                    yield point
                    break
            else:
                raise Singular

    def _start(self, place: int, point: ModularStart) -> _RunStart:
        return _RunStart(
            point.key,
            self._at_x0 and bool(self._programs[place].initial),
            point.prime,
            self._names[place],
            self._seeds[place],
        )

    def measured(self, place: int, point: ModularStart, watch: Watch, whole: int | None = None) -> Measured:
        """Over its unknowns: until its rows close, have that `whole` rank, or have all the orders that count."""
        program = self._programs[place]
        jet, width = Jet(program, self._start(place, point), watch.tick), len(program.variables)
        length = min(width + 1, 3 * width // (2 * len(program.outputs)) + 2)
        while True:
            jet.extend(length)
            if (measured := unknown_rows(jet, width)).is_closed or measured.whole == whole or length > width:
                return measured
            length = min(2 * length, width + 1)


def _draws(chance: float) -> int:
    return next(count for count in range(1, 100) if chance**count <= ERROR_BOUND)


def error_bound(chance: float) -> float:
    return chance ** _draws(chance)


class EnoughRuns(NamedTuple):
    """Up to `error_bound`, the rank on the parameters is `rank` after so many `runs`, less before and no more after."""

    runs: int
    rank: int
    error_bound: float


def enough_runs(program: Program, rng: random.Random, watch: Watch) -> EnoughRuns | None:
    """None if a kink, its functions, its start or its size stand in the way. Raises `Singular`."""
    parameters, crossed = program.parameters, crossings(program, program.positive)
    size = max(1, len(program.steps) * len(program.variables))
    affordable = min(_MOST_RUNS, len(parameters) + 1, _EFFORT // size)
    if affordable < 2 or crossed.kinks or crossed.floors or not program.seeds_at(True).are_independent:
        return None
    runs, anywhere = GenericRuns([program] * affordable, parameters, at_x0=True), GenericRuns([program], parameters)
    chance = runs.chance(affordable + 1, affordable * len(program.variables)) + anywhere.chance(0, 0)
    if chance > USABLE_CHANCE:
        return None
    # Rows from known initial values are complete once they have the generic rank over all variables.
    generic = max(anywhere.measured(0, point, watch).whole for point in anywhere.points(chance, rng, watch))
    states = tuple(name for name in program.unknowns if name not in parameters)
    # By the number of runs, the rank on all unknowns; and that on one run's states. No draw shows more than the truth.
    totals, on_states = [0] * (affordable + 1), 0
    for point in runs.points(chance, rng, watch):
        shared, own_ranks = Span(point, parameters), 0
        for place in range(affordable):
            if (measured := runs.measured(place, point, watch, generic)).whole < generic:
                return None
            own, before = Span(point, states + parameters), shared.rank
            for row in measured.span.basis():
                own.add(row)
            free = [row for row in own.basis() if all(row.get(name, 0) == 0 for name in states)]
            for row in free:
                shared.add(row)
            own_ranks, on_states = own_ranks + own.rank - len(free), max(on_states, own.rank - len(free))
            totals[place + 1] = max(totals[place + 1], own_ranks + shared.rank)
            if shared.rank == before:
                break
    ranks = [total - count * on_states for count, total in enumerate(totals)]
    for count, (rank, following) in enumerate(pairwise(ranks)):
        if rank == following:
            return EnoughRuns(max(count, 1), rank, error_bound(chance))
    return None
