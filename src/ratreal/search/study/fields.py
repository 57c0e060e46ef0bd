"""Finding a study's vector fields. Their conditions are linear, with polynomials in the constants as coefficients."""

from collections.abc import Collection, Iterator
from contextlib import suppress

from ratreal.errors import RatrealError
from ratreal.expressions.expression import Expression, steps, symbol, symbols_in
from ratreal.expressions.polynomials import in_integers
from ratreal.models.study import Formulas
from ratreal.proofs.ode.fields import VectorField
from ratreal.proofs.study.fields import conditions, field_holds
from ratreal.proofs.study.fields.algebra import Polynomial
from ratreal.proofs.study.fields.stages import StagedStudy
from ratreal.proofs.study.folding import ZERO
from ratreal.proofs.study.posed import PosedStudy
from ratreal.proofs.study.sides import Open
from ratreal.search.ode.quotients import Quotients, cleared
from ratreal.watch import Watch

# Steps of the rates × periods, and then pairs of terms: about a second.
_LARGEST_STUDY, _WORK = 3_000, 1_000_000


def find_fields(posed: PosedStudy, movable: Collection[str], wanted: int, watch: Watch) -> list[VectorField]:
    """Ones that hold, and move only `movable` unknowns. They mix states only if that is needed to find the `wanted`."""
    best: list[VectorField] = []
    periods = sum(len(each.all_periods) for each in posed.experiments.values())
    for may_mix in (False, True) if len(steps(posed.rates.values())) * periods <= _LARGEST_STUDY else ():
        with suppress(Open, RatrealError):
            staged = StagedStudy(posed, _WORK, watch.tick)
            found = _Equations(staged, movable, may_mix).solutions()
            best = max(best, [field for field in found if field_holds(staged, field)], key=len)
            if len(best) < wanted and any(len(stage.rates) > 1 for run in staged.runs.values() for stage in run):
                continue
        break
    return best


def in_lowest_terms(entries: Formulas) -> Formulas:
    """A multiple of the direction that is short to write."""
    ring = Quotients(sorted(symbols_in(entries.values())) or entries, entries.values())
    with suppress(RatrealError):
        vector = dict(zip(entries, ring.functions(list(entries.values())), strict=True))
        return {name: ring.expression(entry) for name, entry in cleared(vector, list(entries)[-1]).items()}
    return entries


class _Equations:
    """Each row is a polynomial that is linear in the symbols of the entries, which are the columns."""

    def __init__(self, staged: StagedStudy, movable: Collection[str], may_mix: bool) -> None:
        self._algebra = algebra = staged.algebra
        self._names: dict[int, str] = {}
        unknowns = staged.posed.unknowns

        def entry(name: str, mixes: bool) -> Expression:
            if (mixes and not may_mix) or (name in unknowns and name not in movable):
                return ZERO
            self._names[algebra.place(own := symbol(f'"entry {name}'))] = name
            return own

        self._rows: list[Polynomial] = []
        for condition in conditions(staged, entry):
            whole = algebra.reduced(algebra.numerator(condition))
            varying = [place for place in algebra.varying(whole) if place not in self._names]
            self._rows += map(self._simplest, algebra.parts(whole, varying))
        self._unknowns = [place for place, name in self._names.items() if name in unknowns]

    def _entries(self, row: Polynomial) -> dict[int, Polynomial]:
        return {place: row.derivative(place) for place in self._algebra.support(row) if place in self._names}

    def _simplest(self, row: Polynomial) -> Polynomial:
        row = self._algebra.reduced(row)
        return row / self._algebra.common_factor(self._entries(row).values()) if row else row

    def solutions(self) -> Iterator[VectorField]:
        """One for each unknown that is no pivot. The other entries are solved for first, in the shortest rows."""
        algebra, solved = self._algebra, dict[int, Polynomial]()
        waiting = [(row, set(algebra.support(row))) for row in self._rows]
        for columns in (self._names.keys() - set(self._unknowns), set(self._unknowns)):
            while holding := [row for row, support in waiting if not columns.isdisjoint(support)]:
                used = min(holding, key=len)
                entries = {place: own for place, own in self._entries(used).items() if place in columns}
                pivot = min(entries, key=lambda place: 0 if place in self._unknowns else len(entries[place]))
                changed = [self._without(row, used, pivot) for row, support in waiting if pivot in support]
                waiting = [pair for pair in waiting if pivot not in pair[1]]
                waiting += [(row, set(algebra.support(row))) for row in changed if row]
                solved = {place: self._without(row, used, pivot) for place, row in solved.items()} | {pivot: used}
        for free in self._unknowns:
            if free not in solved:
                yield self._field(free, {place: self._entries(row) for place, row in solved.items()})

    def _without(self, row: Polynomial, used: Polynomial, pivot: int) -> Polynomial:
        return self._simplest(self._algebra.remainder(row, used, pivot)) if row.derivative(pivot) else row

    def _field(self, free: int, rows: dict[int, dict[int, Polynomial]]) -> VectorField:
        algebra, scale = self._algebra, self._algebra.one
        rows = {place: row for place, row in rows.items() if free in row and place in row}
        for place, row in rows.items():
            scale = algebra.times(scale, row[place] / scale.gcd(row[place]))
        vector = scale * algebra.numerator(algebra.leaves[free])
        for place, row in rows.items():
            vector -= algebra.times(row[free], scale / row[place]) * algebra.numerator(algebra.leaves[place])
        vector = self._simplest(vector)
        entries = self._entries(in_integers(vector, vector)[0] if vector else vector)
        return VectorField(self._names[free], {self._names[p]: algebra.formula(own) for p, own in entries.items()})
