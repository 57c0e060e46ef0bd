"""The rank that a study would have if the gaps between its known switch times were longer or shorter.

Multiply every gap by ε, and let each stretch's clock begin where it did. The rows of a stretch are analytic in ε, and
at ε = 0 they are those of its system from the experiment's start, with the doses so far given at once. So the rank
there is reached for all but isolated ε. The given times, ε = 1, may be such an exception: this is never a proof.
"""

import copy
import random
from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction

from ratreal.expressions.expression import derivative, number, symbols_in
from ratreal.models.study import Experiment
from ratreal.proofs.study.folding import ZERO, with_settings, with_values
from ratreal.proofs.study.points import residue_point
from ratreal.proofs.study.posed import PosedStudy
from ratreal.proofs.study.stretches import Stretch, stretch_from
from ratreal.proofs.study.trials import Footing, StudyTrial
from ratreal.search.study.sweeps import Sweeps
from ratreal.watch import Watch

# Estimated seconds for a sweep that follows one without gain.
_SECONDS = 0.2
# Of an experiment's stretches the first and so many of the last are taken, since posing one costs as much as a series.
_LAST_STRETCHES = 8


def stretched_rank(posed: PosedStudy, most: int, rng: random.Random, watch: Watch) -> int:
    """A lower bound on that rank, or 0 if no time is known."""
    footing = _Collapsed(posed, rng)
    if not footing.has_later_stretches:
        return 0
    sweeps = Sweeps(footing, watch)
    sweeps.run(most, _SECONDS, lambda: watch.update(f"rank {sweeps.rank} of at most {most} at other times"))
    return sweeps.rank


class _Collapsed(Footing):
    """Each stretch is an experiment of its own, whose last period starts when the stretch does."""

    def __init__(self, posed: PosedStudy, rng: random.Random) -> None:
        point, parts = residue_point(rng), copy.copy(posed)
        times = {name: _known_times(posed, experiment) for name, experiment in posed.experiments.items()}
        self._times = {
            f'{name}"{time}': (name, time)
            for name, own in times.items()
            for time in (*reversed(own[1:][-_LAST_STRETCHES:]), *own[:1])
        }
        self.has_later_stretches = any(own[1:] for own in times.values())
        parts.experiments = {
            key: replace(posed.experiments[name], steady_outputs={}) for key, (name, _) in self._times.items()
        }
        super().__init__(parts, StudyTrial(key=point.key, precision=128, prime=point.prime))

    def stretch(self, experiment: str, outputs: Sequence[str], *, is_steady: bool = False) -> Stretch:
        posed, whole, time = self.posed, self.posed.experiments[experiment], self._times[experiment][1]
        first, *later = (phase for phase in posed.phases(whole) if phase.start.detail <= time)
        start = posed.initial(whole) | ({posed.clock: number(time)} if posed.clock else {})
        chosen = {name: whole.outputs[name] for name in outputs}
        return stretch_from(self.sides, [replace(first, assignments={}), *later], start, chosen, is_fresh=True)


def _known_times(posed: PosedStudy, experiment: Experiment) -> list[Fraction]:
    """When its stretches begin. None do if it has events or unknown starts, or jumps that depend on the time."""
    phases = posed.phases(experiment)
    jumps = [value for name, value in posed.initial(experiment).items() if name != posed.clock]
    jumps += [value for phase in phases for value in phase.assignments.values()]
    is_timeless = {posed.clock, *posed.switches}.isdisjoint(symbols_in(jumps))
    if posed.events or experiment.equilibration or not is_timeless or any(p.start.rational is None for p in phases):
        return []
    times = {phase.start.detail for phase in phases}
    for phase in phases if posed.clock else ():
        guards = with_settings([s.argument for s in posed.switches.values() if ">" in s.kind], phase.settings)
        values, speeds = with_values(guards, {posed.clock or "": ZERO}), derivative(guards, {posed.clock or "": 1})
        pairs = zip(values, speeds, strict=True)
        times |= {
            -value.detail / speed.detail for value, speed in pairs if speed.rational and value.rational is not None
        }
    first, end = phases[0].start.detail, experiment.end
    return sorted(time for time in times if time == first or (first < time and (end is None or time < end)))
