"""From a study's bounds to its verdict, unknown by unknown."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from ratreal.analysis.check.ode.singularities import singular_place
from ratreal.analysis.check.ode.wording import field_texts, invariants, joined, scaling_text, unless_unlucky
from ratreal.analysis.check.parts import KnownFromParts
from ratreal.analysis.check.study.results import StudyResult
from ratreal.analysis.check.wording import NOTHING_UNKNOWN, TIMED_OUT
from ratreal.expressions.expression import symbol
from ratreal.proofs.study.scalings import proved_hidden
from ratreal.proofs.study.steady.forgetting import FORGETS
from ratreal.proofs.verdicts import verdict_of
from ratreal.search.study.fields import in_lowest_terms
from ratreal.search.study.ranks import LowerBound, StudySearch
from ratreal.search.study.sweeps import Cause
from ratreal.text import counted

_SHOWN_SCALINGS, _SHOWN_NAMES = 4, 6
# A scaling of more unknowns is told by the table.
_WRITTEN_OUT = 6
_LONGEST_FIELDS = 120
# A longer name runs on into its row, and does not push the other rows aside.
_WIDEST_NAME = 40
_ALL_TIMES = "Outputs count as known at all times, which overstates data from few times."
_WITH_EVENTS = (
    "With events no vector field is sought, so unknowns may trade off in a way that is no scaling or sum. "
    "A dose at a stated time, in place of each event, would allow that search."
)
_WHY_LEFT_OUT: dict[Cause, str] = {
    "open": "nothing decides the time, a switch or an event at the start",
    "functions": "the values of its functions are not proved independent",
    "singular": "at the start a divisor, or the argument of a log or root, is 0 or out of range",
    "unrested": "no isolated steady state was found",
}


class StudyVerdicts:
    def __init__(self, search: StudySearch, lower: LowerBound, *, is_finished: bool) -> None:
        self._search, self._lower, self._is_finished = search, lower, is_finished
        self._names = search.posed.unknowns
        self._scalings = [scaling.unknowns for scaling in search.scalings]
        self._along_fields = search.directions.moved
        self._fields = [field_texts(in_lowest_terms(field.entries)) for field in search.directions.fields]
        generic = search.generic
        self._likely = generic if generic and lower.rank <= generic.rank < search.most else None
        self._is_counted = search.cut is not None and lower.rank == search.most
        self._unsure = set(self._names).difference(search.cut.determined, lower.moved or ()) if search.cut else set()
        if self._is_counted and self._unsure and generic and generic.rank == lower.rank:
            self._likely = generic
        is_saturated = generic and generic.doses and generic.rank == lower.rank
        self._saturated = generic if generic and is_saturated and (self._likely or not generic.floors) else None
        best = max(search.attempts, key=lambda each: (each.rank, -len(each.left_out), each.longest), default=None)
        left_out = best.left_out if best and lower.rank < len(self._names) else ()
        # A singular start may be a slip, such as a division by a dose of 0, so it is told even if the rank is settled.
        self._left_out = [part for part in left_out if lower.rank < search.goal or part.cause == "singular"]
        self._longest = best.longest if best else 0

    def result(self, known: KnownFromParts) -> StudyResult:
        search, lower, likely, names = self._search, self._lower, self._likely, self._names
        proved = proved_hidden(names, search.unseen, [*search.scalings, *search.trades, *search.shifts])
        proved = tuple(name for name in names if name in proved or name in self._along_fields)
        is_exact = lower.rank == search.most and not self._is_counted  # by witnesses, which name all that is hidden
        is_settled = lower.rank == search.most or (likely is not None and lower.rank == likely.rank)
        hidden = {*proved, *(lower.moved or () if is_settled and not is_exact else ())}
        doubtful = set(names) if not is_settled else set() if is_exact or likely is None else likely.moved
        doubtful = self._unsure.intersection(likely.moved if likely else names) if self._is_counted else doubtful
        doubtful = set(doubtful) - known.names
        fix = {*search.unseen, *(list(scaling)[-1] for scaling in self._scalings)} if is_exact else lower.free
        fix = lower.free if search.trades or search.shifts else fix
        fix = {*search.unseen, *(field.pivot for field in search.fields)} if is_exact and search.fields else fix
        verdict = verdict_of(lower.rank, search.most, len(names))
        floors = [repr(floor) for floor in likely.floors] if likely else []
        stay = f"{joined(floors, len(floors))} stay{'s' * (len(floors) == 1)}" if floors else ""
        assumes = (*lower.assumes, *([f"{stay} above 0 throughout an experiment."] if floors else ()))
        assumes += (FORGETS,) * (search.forgetting is not None) + search.directions.beyond(lower.assumes)
        has_invariants = is_exact and not (search.trades or search.shifts or search.fields)
        only_fields = self._along_fields.difference(*self._scalings)
        left_out: dict[str, tuple[str, ...]] = {}
        for part in self._left_out:
            outputs = (*left_out.get(part.experiment, ()), *map(_spoken, part.outputs))
            left_out[part.experiment] = tuple(dict.fromkeys(outputs))
        result = StudyResult(
            verdict="likely_false" if verdict == "undecided" and likely else verdict,
            rank=lower.rank,
            upper_bound=search.most,
            unknowns=len(names),
            reason="",
            likely_rank=likely.rank if likely else None,
            error_bound=likely.error_bound if likely else None,
            assumes=tuple(dict.fromkeys(assumes + known.assumes)),
            unobservable=tuple(name for name in names if name in hidden),
            observable=tuple(name for name in names if name not in hidden and name not in doubtful),
            undecided=tuple(name for name in names if name not in hidden and name in doubtful),
            proved_unobservable=proved,
            must_fix=len(names) - lower.rank if is_settled else None,
            fix=tuple(name for name in names if name in fix) if is_settled and fix is not None else None,
            scalings=tuple(map(dict, self._scalings)),
            invariants=invariants(self._shown_scalings, [*map(self._shown, names)]) if has_invariants else None,
            vector_fields=tuple(self._fields) or None,
            experiments=len(search.posed.experiments),
            sufficient_experiments=lower.experiments,
            enough_experiments=max(1, len(lower.experiments)) if self._saturated else None,
            saturation_error_bound=self._saturated.error_bound if self._saturated else None,
            shifted=tuple(name for name in proved if name in search.shifted and name not in only_fields),
            shifts=tuple(dict(shift.unknowns) for shift in search.shifts),
            left_out=left_out,
        )
        return replace(result, reason=" ".join([*self._sentences(result), *self._about_times()]))

    def _about_times(self) -> Iterator[str]:
        experiments = self._search.posed.experiments.values()
        if any(each.outputs for each in experiments):
            yield _ALL_TIMES
        ended = (each for each in experiments if each.outputs and each.end is not None)
        if names := [each.name for each in ended if each.end == each.periods[0].start.rational]:
            yield f"Those of {joined(names, _SHOWN_NAMES)}, read only at the start, count as known just after it too."

    def _shown(self, name: str) -> str:
        unit = self._search.shifted.get(name)
        return name if unit is None else f"exp({unit * symbol(name)!r})"

    @property
    def _shown_scalings(self) -> list[Mapping[str, int]]:
        return [{self._shown(name): weight for name, weight in scaling.items()} for scaling in self._scalings]

    def table(self, result: StudyResult) -> tuple[str, ...]:
        """A line for each unknown. Those that need attention come first."""
        rows = [("Unknown", "Identifiable", "Why not" * bool(result.unobservable))]
        for name in result.unobservable:
            numbers = [str(place) for place, scaling in enumerate(self._scalings, 1) if name in scaling]
            if name in self._search.forgotten:
                rows.append((name, "no", "the steady state forgets it"))
            elif name in self._search.unseen:
                rows.append((name, "no", "reaches no output"))
            elif any(name in trade.unknowns for trade in self._search.trades):
                rows.append((name, "no", "counts only in a conserved total"))
            elif any(name in shift.unknowns for shift in self._search.shifts):
                rows.append((name, "no", "counts only in a sum"))
            elif numbers:
                rows.append((name, "no", f"scaling{'s' * (len(numbers) > 1)} {', '.join(numbers)}"))
            elif any([name] == list(field) for field in self._fields):
                rows.append((name, "no", "changes no output"))
            else:
                is_proved = self._is_counted or name in self._along_fields
                rows.append((name, "no" if is_proved else "likely not", "trades off with others"))
        rows += [(name, "undecided", "") for name in result.undecided]
        rows += [(name, "likely" if result.error_bound else "yes", "") for name in result.observable]
        width = min(_WIDEST_NAME, max(len(name) for name, _, _ in rows))
        return (*(f"  {name:<{width}}  {answer:<14}{why}".rstrip() for name, answer, why in rows), "")

    def _sentences(self, result: StudyResult) -> Iterator[str]:
        if not self._names:
            yield NOTHING_UNKNOWN
            return
        if result.verdict == "proved":
            such = "such " * bool(result.assumes)
            yield f"Locally, and for almost all {such}values, the data determine every unknown."
        for place, scaling in enumerate(self._shown_scalings[:_SHOWN_SCALINGS], 1):
            if len(scaling) <= _WRITTEN_OUT:
                yield f"No output changes under scaling {place}, {scaling_text(scaling, self._names)}."
            else:
                yield f"No output changes under scaling {place}, of {len(scaling)} unknowns."
        if len(self._scalings) > _SHOWN_SCALINGS:
            yield f"There are {len(self._scalings)} scalings in all, which --json gives."
        for shift in result.shifts[:_SHOWN_SCALINGS]:
            step = ", ".join(map(str, shift.values()))
            yield f"No output changes when a multiple of ({step}) is added to ({', '.join(shift)})."
        if len(result.shifts) > _SHOWN_SCALINGS:
            yield f"There are {len(result.shifts)} such shifts in all, which --json gives."
        if result.vector_fields:
            yield _about_fields(result.vector_fields)
        if result.invariants and len(result.invariants) <= _SHOWN_NAMES:
            yield f"The data determine {joined(result.invariants)}."
        if self._search.cut is not None:
            yield f"Through the steady states, the data depend on at most {counted(result.upper_bound, 'number')}."
        if result.error_bound is not None and self._is_counted:
            yield f"Those marked likely are determined, {unless_unlucky(result.error_bound)}."
        elif result.error_bound is not None and result.rank == result.likely_rank:
            what = "The rest of the shortfall" if result.verdict == "refuted" else "The shortfall"
            yield f"{what} is no scaling, and is real {unless_unlucky(result.error_bound)}."
        if result.fix:
            few = f"{counted(len(result.fix), 'unknown')}, such as {joined(result.fix)}"
            yield f"Fixing {few}, would determine the rest."
        yield from self._omissions() if self._is_finished else ()
        if result.must_fix is None:
            yield from self._gap(result)
        elif 0 < (count := len(result.sufficient_experiments)) < result.experiments:
            names = joined(result.sufficient_experiments, _SHOWN_NAMES)
            yield f"{count} of the {result.experiments} experiments give{'s' * (count == 1)} this rank: {names}."
        if self._saturated:
            doses, unless = joined(self._saturated.doses, _SHOWN_NAMES), unless_unlucky(self._saturated.error_bound)
            yield f"No further experiment with these outputs and other doses ({doses}) helps, {unless}."

    def _gap(self, result: StudyResult) -> Iterator[str]:
        if not self._is_finished:
            yield TIMED_OUT
            return
        if result.error_bound is not None:
            yield f"The rank is at most {result.likely_rank}, {unless_unlucky(result.error_bound)}."
        if self._search.posed.events:
            yield self._search.remark or "No more was proved."
            yield _WITH_EVENTS
        elif self._search.remark:
            yield self._search.remark
        elif self._search.has_borders:
            yield "No more was proved, but the data after a switch, a dose or a kink may show more."
        elif self._longest <= 1 and not self._left_out:
            yield "No more was found, and no scaling explains the shortfall."
        elif not self._left_out:
            yield f"Series to order {self._longest - 1} found no more, but from a known start a later term may."

    def _omissions(self) -> Iterator[str]:
        for cause, why in _WHY_LEFT_OUT.items():
            parts = (part for part in self._left_out if part.cause == cause)
            if names := [f"{_spoken(name)} in {part.experiment}" for part in parts for name in part.outputs]:
                place = self._term_at_fault() if cause == "singular" else None
                yield f"Left out, because {place or why}: {joined([*dict.fromkeys(names)], _SHOWN_NAMES)}."

    def _term_at_fault(self) -> str | None:
        for part in self._left_out:
            if part.cause == "singular" and part.stretch:
                place = singular_place(part.stretch.program(part.outputs), self._search.posed.study.source)
                return place and f"there is no series at the start ({place})"
        return None


def _about_fields(fields: Sequence[Mapping[str, str]]) -> str:
    texts = [
        f"({', '.join(field)}) moves along ({', '.join(field.values())})" if len(field) > 1 else f"{min(field)} does"
        for field in fields
    ]
    if len(text := ", or when ".join(texts)) <= _LONGEST_FIELDS:
        return f"No output changes when {text}."
    return f"No output changes along {counted(len(fields), 'vector field')}, which --json gives."


def _spoken(output: str) -> str:
    """Without the mark of a finite input's value."""
    return output.partition('"')[0]
