"""Whether a function of a study's unknowns is locally identifiable, by the lemma of `ode/identifiable`.

The directions are the scalings, shifts, trades within totals and vector fields, and the unknowns that reach no output.

A rank that meets the bound of a cut is exact with no directions. `steady/cuts` names unknowns that it determines. One
without whose column that rank is still reached is moved by the kernel, and so is not identifiable.
"""

import random
from collections.abc import Mapping, Sequence
from contextlib import suppress

from ratreal.errors import RatrealError
from ratreal.expressions.expression import Expression, call, derivative, number, substitute, symbol, symbols_in
from ratreal.expressions.sums import product
from ratreal.proofs.ode.identifiable import AT_LEAST_LOCALLY, NO, UNDECIDED
from ratreal.proofs.ode.placement import true_points
from ratreal.proofs.ode.program import Program
from ratreal.proofs.ode.replay import replayed_rank
from ratreal.proofs.ode.trials import OdeTrial, Singular
from ratreal.proofs.ode.zero import is_proved_nonzero, is_proved_zero
from ratreal.proofs.study.certificate import StudyEvidence
from ratreal.proofs.study.fields import Directions, checked_directions
from ratreal.proofs.study.outline import Outlines
from ratreal.proofs.study.posed import PosedStudy
from ratreal.proofs.study.scalings import Homogeneity, StudyScaling, upper_bound
from ratreal.proofs.study.side_by_side import short_names
from ratreal.proofs.study.steady.cuts import CutOutlines
from ratreal.proofs.study.steady.forgetting import ForgetfulOutlines
from ratreal.proofs.study.verify import trial_rank
from ratreal.watch import Tick


class StudyProof:
    """For `evidence` whose witnesses hold, and which shows `rank`. Unknowns have their short names."""

    def __init__(self, posed: PosedStudy, evidence: StudyEvidence, rank: int, tick: Tick) -> None:
        self.evidence = evidence
        self._tick, unknowns, short = tick, posed.unknowns, short_names(posed)
        self._positive = frozenset(short.get(name, name) for name in posed.domain.positive)
        self._units: dict[str, Expression] = {}
        self.scalings = [{short[name]: w for name, w in each.unknowns.items() if w} for each in evidence.scalings]
        self.directions: list[Mapping[str, Expression]] = []
        self._posed, self._trial, self._rank = posed, None, rank
        self._determined: set[str] = set()
        self._names = frozenset(short.values())
        self.is_exact = rank == len(unknowns)
        if self.is_exact:
            return
        outlines, trades = Outlines(posed, tick), []
        if evidence.forgetting is not None:
            outlines = ForgetfulOutlines(outlines, posed, evidence.forgetting, tick)
            trades = outlines.trades(unknowns)
        trades += (StudyScaling(shift, {}) for shift in evidence.shifts)
        homogeneity, unseen = Homogeneity(unknowns), outlines.unseen
        for relations in outlines.relations.values() if self.scalings else ():
            tick()
            list(homogeneity.conditions(relations))  # which shows how each unknown is used
        for name, unit in homogeneity.shifted.items():
            self._units[short[name]] = product(sorted((factor**power for factor, power in unit), key=repr))
        self.directions += ({name: w * self._speed(name) for name, w in each.items()} for each in self.scalings)
        self.directions += ({short[name]: number(step) for name, step in each.unknowns.items()} for each in trades)
        self.is_exact = rank == upper_bound(unknowns, unseen, [*evidence.scalings, *trades])
        found = checked_directions(posed, evidence.fields, tick) or Directions()
        if found.fields and rank == found.upper_bound(unknowns, unseen):  # then they span the others
            self.directions, self.is_exact = [], True
        symbols = {name: symbol(own) for name, own in short.items()}
        for entries in (field.entries for field in found.fields):
            values = substitute(list(entries.values()), symbols)
            self.directions.append({short[name]: value for name, value in zip(entries, values, strict=True)})
        self.directions += ({short[name]: number(1)} for name in unseen)
        if (cut := evidence.cut) is not None and (after := CutOutlines(posed, cut, tick)).bound(cut.scalings) == rank:
            self._determined = {short[name] for name in after.determined(cut.scalings) if name in short}
            self._trial = evidence.trial if evidence.crossing is None else None

    def scaled(self, name: str) -> Expression:
        """What a scaling multiplies: the unknown d itself, or exp(κ d)."""
        return call("exp", self._units[name] * symbol(name)) if name in self._units else symbol(name)

    def _speed(self, name: str) -> Expression:
        return 1 / self._units[name] if name in self._units else symbol(name)

    def verdict(self, function: Expression) -> str:
        names = set(symbols_in([function]))
        acting = (entries for entries in self.directions if not names.isdisjoint(entries))
        changes = [derivative([function], entries, self._program([function]).slopes)[0] for entries in acting]
        changes = [change for change in changes if not is_proved_zero(change, self._tick)]
        # A field may hold states at rest, which are not free. Only its own entries are then known not to be 0.
        in_unknowns = [change for change in changes if self._names.issuperset(symbols_in([change]))]
        is_entry = function.operation == "symbol" and len(changes) > len(in_unknowns)
        if is_entry or any(is_proved_nonzero(change, self._positive) for change in in_unknowns):
            return NO
        if (self.is_exact and not changes) or names <= self._determined:
            return AT_LEAST_LOCALLY
        return NO if function.operation == "symbol" and self._is_redundant(function.detail) else UNDECIDED

    def _is_redundant(self, short: str) -> bool:
        if self._trial is None:
            return False
        name = next(name for name, own in short_names(self._posed).items() if own == short)
        return trial_rank(self._posed, self._trial, self._tick, without=name)[0] == self._rank

    def are_combinations(self, functions: Sequence[Expression]) -> bool:
        """Locally identifiable, and independent on some open set."""
        if any(self.verdict(function) != AT_LEAST_LOCALLY for function in functions):
            return False
        alone = {function for function in functions if function.operation == "symbol"}
        others = [function for function in functions if function.operation != "symbol"]
        if len(alone) + len(others) < len(functions):
            return False
        others += [own for own in map(symbol, symbols_in(others)) if own in alone]
        program = self._program(others)
        with suppress(RatrealError):
            for point in true_points(program, self._positive, random.Random(0), self._tick) if others else ():
                with suppress(Singular):
                    if replayed_rank("observability", program, OdeTrial(point, 1), self._tick) == len(others):
                        return True
        return not others

    def _program(self, functions: Sequence[Expression]) -> Program:
        return Program((), tuple(symbols_in(functions)), (), (), tuple(functions), {}, positive=self._positive)
