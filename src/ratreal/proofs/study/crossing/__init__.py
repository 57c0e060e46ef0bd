"""A lower bound on a study's rank from beyond its first stretches, by validated integration at one real point.

Lemma. Let θ be a point of the domain at which each experiment used meets its borders one by one, and crosses them
transversally. Near θ it then meets the same borders in the same order, and its outputs at any fixed time between two
are analytic in θ. So a minor of their gradients whose ball excludes 0 is nonzero almost everywhere on the connected
set around θ where all that stays true. Times that the study gives are taken as given, never as formal variables.

`flow` encloses the solution, `instant` decides the switches, `guards` finds the crossings, and `walk` joins them.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

from flint import arb, arb_poly

from ratreal.errors import RatrealError
from ratreal.expressions.expression import number, symbol
from ratreal.proofs.ode.certificate import MOVES
from ratreal.proofs.ode.trials import Singular
from ratreal.proofs.reading import ASCII, TEXT, Rejected, each, omitted_if, plain, structure, within
from ratreal.proofs.study.crossing.flow import BITS_A_TERM, Spend, Stuck
from ratreal.proofs.study.crossing.instant import sign_of
from ratreal.proofs.study.crossing.walk import Border, ExperimentWalk, Sighting
from ratreal.proofs.study.hooks import AtRest, CrossedRank
from ratreal.proofs.study.points import RealPoint
from ratreal.proofs.study.posed import PosedStudy
from ratreal.proofs.study.sides import condition_text
from ratreal.text import listed
from ratreal.watch import Tick, checkpoint

# Of conditions or borders, and of experiments, in one sentence. The certificate's point gives the rest.
_SHOWN, _SHOWN_EXPERIMENTS = 8, 3
_JUMPS = "An output's jump shows its time. Isolated samples would not."


@dataclass(frozen=True)
class Leg:
    """The first so many `sightings` of an experiment: of some of its `outputs`, or else of all."""

    experiment: str
    sightings: int = 0
    outputs: tuple[str, ...] = ()


@dataclass(frozen=True)
class CrossingPlan:
    """A point, the `length` of every series, and what to follow. `rest` is the evidence for the steady states there."""

    key: str
    moves: Mapping[str, float]
    length: int
    legs: tuple[Leg, ...] = ()
    rest: Any = None

    def point(self, posed: PosedStudy) -> RealPoint:
        """Short steps are more accurate than they need to be, and the further bits keep that."""
        return RealPoint(self.key, True, 4 * BITS_A_TERM * self.length, 0, self.moves, domain=posed.domain)


PLAN = structure(
    CrossingPlan,
    key=ASCII,
    moves=MOVES,
    length=within(8, 128),
    legs=each(structure(Leg, experiment=TEXT, sightings=within(1, 10_000), outputs=omitted_if((), each(TEXT)))),
    rest=omitted_if(None, plain(lambda _: True)),
)


def checked_crossed_rank(posed: PosedStudy, evidence: Any, tick: Tick) -> CrossedRank:
    """Raises `Rejected`."""
    plan = PLAN.read(evidence, "the crossing")
    point, rest = plan.point(posed), None
    if names := point.outside([*posed.unknowns, *posed.study.model.free_inputs]):
        raise Rejected(f"its point lies outside the domain of {names[0]}")
    for leg in plan.legs:
        if leg.experiment not in posed.experiments or set(leg.outputs) - set(posed.experiments[leg.experiment].outputs):
            raise Rejected("it names an experiment or an output that the study does not have")
    if plan.rest is not None:
        from ratreal.proofs.study.steady import checked_rest_at

        rest = checked_rest_at(posed, point, plan.rest, tick)
    with point.arithmetic():
        tally = SightingTally(posed, plan, rest)
        for leg in plan.legs:
            try:
                for sighting in islice(tally.sightings(leg, lambda _: tick()), leg.sightings):
                    tally.add(leg, sighting)
            except Stuck as reason:
                raise Rejected(f"{leg.experiment} cannot be followed from its point: {reason}") from None
        return tally.result(evidence)


class SightingTally:
    """The rank of the sightings added so far. Use it within the point's `arithmetic`."""

    def __init__(self, posed: PosedStudy, plan: CrossingPlan, rest: AtRest | None) -> None:
        self._posed, self._length, self._rest = posed, plan.length, rest
        self._point: Any = rest.point if rest else plan.point(posed)
        self._rows: list[list[arb]] = []
        self._jumps: list[list[arb]] = []
        self._last: dict[tuple[str, tuple[str, ...]], Sighting] = {}
        self.rank, self.moved = 0, frozenset(posed.unknowns)
        self._free = posed.unknowns

    def sightings(self, leg: Leg, spend: Spend) -> Iterator[Sighting]:
        """The steady outputs first, if the steady state is known. Raises `Stuck`."""
        name, rest, whole = leg.experiment, self._rest, self._posed.experiments[leg.experiment]
        experiment = replace(whole, outputs={output: whole.outputs[output] for output in leg.outputs or whole.outputs})
        try:
            if rest and rest.outputs.get(name):
                duals = self._point.duals(list(rest.outputs[name].values()))
                yield Sighting([[arb(row.get(n, 0)) for n in self._posed.unknowns] for _, row in duals], [])
            if experiment.outputs:
                start = rest.starts.get(name) if rest else None
                yield from ExperimentWalk(self._posed, self._point, experiment, start, spend).sightings(self._length)
        except (Singular, RatrealError):  # a division by zero, or a number too long to write down
            raise Stuck("a formula is not defined") from None

    def add(self, leg: Leg, sighting: Sighting) -> bool:
        """Whether the rank rises. If not, nothing changes."""
        rows, jumps = [*self._rows, *sighting.rows], [*self._jumps, *sighting.jumps]
        places, moved = eliminated(rows)
        rows = [rows[place] for place in places.values()]
        places, moved = eliminated([*rows, *jumps]) if jumps else (places, moved)
        if len(places) <= self.rank:
            return False
        self._rows, self._jumps, self._last[leg.experiment, leg.outputs] = rows, jumps, sighting
        self.rank, self.moved = len(places), frozenset(self._posed.unknowns[column] for column in moved)
        self._free = tuple(name for column, name in enumerate(self._posed.unknowns) if column not in places)
        return True

    def result(self, evidence: Any) -> CrossedRank:
        assumes = [*(self._rest.assumes if self._rest else ())]
        assumes += _region(self._posed, self._last, has_rest=self._rest is not None)
        assumes += [_JUMPS] * (self.rank > len(self._rows))
        experiments = tuple(dict.fromkeys(name for name, _ in self._last))
        return CrossedRank(
            rank=self.rank,
            assumes=tuple(assumes),
            experiments=experiments,
            moved=self.moved,
            free=self._free,
            evidence=evidence,
        )


def eliminated(rows: Sequence[Sequence[arb]]) -> tuple[dict[int, int], set[int]]:
    """The places of some independent rows by pivot column, and the columns without any one of which as many are so.

    By Gauss and Jordan. Each pivot is the ball of its column that excludes 0 by the widest margin.
    """
    waiting, pivots, free = dict(enumerate(map(arb_poly, rows))), {}, set()
    units: dict[int, Any] = {}
    for column in range(len(rows[0]) if rows else 0):
        checkpoint()
        entries = {place: entry for place, row in waiting.items() if sign_of(entry := row[column])}
        if not entries:
            free.add(column)
            continue
        pivots[column] = place = max(entries, key=lambda place: entries[place].rel_accuracy_bits())
        unit = waiting.pop(place) * (1 / entries[place])
        waiting, units = ({key: row - unit * row[column] for key, row in part.items()} for part in (waiting, units))
        units[column] = unit
    tied = {column for column, unit in units.items() if any(sign_of(unit[other]) for other in free)}
    return pivots, free | tied


def _region(posed: PosedStudy, last: Mapping[tuple[str, Any], Sighting], *, has_rest: bool) -> Iterator[str]:
    """Where the bound holds, given the last sighting used of each experiment."""
    groups = defaultdict(list)
    for (name, _), sighting in last.items():
        if sighting.conditions:
            groups[f"at the start, {listed([*map(condition_text, sighting.conditions)], _SHOWN, 'and')}"].append(name)
        if any(border.time.rational is None for border in sighting.borders):
            course = [_passing(posed, border) for border in sighting.borders]
            course[_SHOWN:] = ["further switches follow"] * bool(course[_SHOWN:])
            ending = "in time" if posed.experiments[name].end is None else "before the end"
            groups[f"{ending}, {', then '.join(course)}"].append(name)
    for text, names in groups.items():
        if len(posed.experiments) > 1:
            text = f"In {listed([*dict.fromkeys(names)], _SHOWN_EXPERIMENTS, 'and')}, {text}"
        yield f"{text[0].upper()}{text[1:]}."
    parts = ["the formulas are defined", *["the steady states stay regular"] * has_rest]
    if any(sighting.borders for sighting in last.values()):
        parts.append("the solutions exist up to the last switch used")
    if any(sighting.is_sided for sighting in last.values()):
        parts.append("the switches keep their sides and their order")
    yield f"The values lie in the connected set around the certificate's point where {listed(parts, 4, 'and')}."


def _passing(posed: PosedStudy, border: Border) -> str:
    clock = symbol(posed.clock or "t")
    if border.guard is None or border.time.rational is not None:
        return f"{clock!r} reaches {border.time!r}"
    argument, verb = border.guard.switch.argument, "rises to" if border.guard.side < 0 else "falls to"
    if border.guard.switch.kind not in (">", ">="):
        return f"{argument!r} {verb} a whole number"
    left, right = argument.operands if argument.operation == "-" else (argument, number(0))
    if right is clock or (right in map(symbol, posed.states) and left not in map(symbol, posed.states)):
        left, right, verb = right, left, "falls to" if border.guard.side < 0 else "rises to"
    return f"{left!r} {'reaches' if left is clock else verb} {right!r}"
