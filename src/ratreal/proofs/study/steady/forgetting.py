"""Upper bounds for experiments whose steady state keeps only the conserved totals of its start.

Lemma. Let a small change of the start that keeps the totals not move the steady state, as holds if it is asymptotically
stable. A scaling near 1 under which the rates and the totals are homogeneous maps a run to a run. That run starts near
the true start for the scaled unknowns, and has its totals, so both end in the same state. The initial values need not
scale, then. And unknowns that only enter totals, with constant factors, may be traded in any way that keeps these.
"""

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction

from ratreal.expressions.expression import Expression, derivative, symbol, symbols_in
from ratreal.expressions.sums import total
from ratreal.proofs.study.folding import with_values
from ratreal.proofs.study.outline import AT_REST, Dependence, Outlines
from ratreal.proofs.study.points import real_point
from ratreal.proofs.study.posed import PosedStudy
from ratreal.proofs.study.scalings import StudyScaling
from ratreal.proofs.study.sides import STEADY
from ratreal.proofs.study.steady.systems import RestSystem, RestSystems
from ratreal.proofs.study.steady.totals import relations_among
from ratreal.watch import Tick

FORGETS = (
    "Each steady state stays the same if its run starts from slightly other values with the same conserved totals."
)


@dataclass(frozen=True)
class Forgetting:
    """The experiments whose equilibration (`starts`), and whose run to the steady `outputs`, is taken to forget."""

    starts: tuple[str, ...] = ()
    outputs: tuple[str, ...] = ()


class ForgetfulOutlines(Outlines):
    """With totals in place of those initial values. Any other experiment keeps its relations."""

    def __init__(self, outlines: Outlines, posed: PosedStudy, forgetting: Forgetting, tick: Tick) -> None:
        vars(self).update(vars(outlines))
        self._sums: set[Expression] = set()
        systems = RestSystems(posed, real_point("outline", posed.domain), tick)
        self.relations = dict(self.relations)
        for name, experiment in posed.experiments.items():
            relations = self.relations[name]
            if name in forgetting.starts and name in systems.before:
                relations = self._forgotten(relations, systems.before[name], AT_REST)
            if (
                name in forgetting.outputs
                and name in systems.after
                and not (experiment.outputs or experiment.periods[1:])
            ):
                relations = self._forgotten(relations, systems.after[name], "")
            self.relations[name] = relations

    def _forgotten(self, relations: tuple[Dependence, ...], system: RestSystem, suffix: str) -> tuple[Dependence, ...]:
        targets = {state + suffix for state in system.followed}
        kept = [r for r in relations if r.kind != "value" or r.target not in targets]
        if len(kept) == len(relations) or system.assumed or (system.before and system.before.assumed):
            return relations
        return self._seen([*kept, *self._totals(system, suffix)])

    def _totals(self, system: RestSystem, suffix: str) -> Iterator[Dependence]:
        earlier = {n: symbol(n.partition(STEADY)[0] + AT_REST) for n in (system.before.names if system.before else ())}
        for law, fixed in zip(system.conserved, with_values(system.totals, earlier), strict=True):
            difference = total(weight * symbol(state + suffix) for state, weight in law.items()) - fixed
            self._sums.add(difference)
            yield from (Dependence(state + suffix, "sign", difference) for state in law)

    def trades(self, unknowns: Sequence[str]) -> list[StudyScaling]:
        """A basis of the steps that can be added to unknowns that only enter totals, without changing those.

        Where all unknowns are 1, a step moves them as a scaling with those weights does. So a bound counts it as one.
        """
        formulas = dict.fromkeys(relation.formula for relations in self.relations.values() for relation in relations)
        sums = [formula for formula in formulas if formula in self._sums]
        pooled = set(symbols_in(sums)).difference(symbols_in(formulas.keys() - self._sums))
        slopes = {name: [s.rational for s in derivative(sums, {name: 1})] for name in unknowns if name in pooled}
        rows = {name: dict(enumerate(own)) for name, own in slopes.items() if None not in own}
        return [StudyScaling(_whole(weights, unknowns), {}) for weights in relations_among(rows, Fraction(1))]


def _whole(weights: dict[str, Fraction], order: Collection[str]) -> dict[str, int]:
    scale = math.lcm(*(weight.denominator for weight in weights.values()))
    return {name: int(weights[name] * scale) for name in order if name in weights}
