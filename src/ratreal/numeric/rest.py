"""Running an experiment until it is at rest, in legs that each last nine times as long as all before."""

from itertools import pairwise

import numpy as np

from ratreal.errors import RatrealError
from ratreal.exact.rings import Array
from ratreal.numeric.functions import joined
from ratreal.numeric.ode_steps import StepSettings
from ratreal.numeric.radau import RADAU
from ratreal.numeric.scales import ROUNDING
from ratreal.numeric.studies import FloatStudy
from ratreal.numeric.study_steps import StudyWalk
from ratreal.watch import Watch

FOR_EVER = 1e40  # the time at which a steady state is read
_LOOSEST = 1e-9  # a looser run would take slow drift for rest
_MOST_LEGS = 30
_MOST_STEPS = 20_000
_BALANCED = 64 * ROUNDING  # a rate below this share of its terms is their rounding error
_STILL = 30  # in errors of one step
_LATER = np.geomspace(1, 1e12, 12 * 8 + 1)  # multiples of the time so far, at which forcing is looked for


class RestWalk(StudyWalk):
    """`peaks` are the sizes that the states have had before."""

    def __init__(
        self, study: FloatStudy, row: Array, triggered: Array, peaks: Array, settings: StepSettings, watch: Watch
    ) -> None:
        method = RADAU if settings.method == "DOP853" else settings.method  # near rest, every model is stiff
        settings = settings._replace(method=method, tolerance=min(settings.tolerance, _LOOSEST), may_give_up=False)
        super().__init__(study, row, triggered, row[study.size - 1 : study.size], settings, watch)
        self._peak = np.maximum(self._peak, peaks)
        self._restless = 0

    def settle(self) -> None:
        """Afterwards `row` is the steady state, with 0 for what has died away, and `peaks` are complete."""
        with np.errstate(all="ignore"):
            self._end = self._begin + 1
            self.change(self._others)
            length, past = self._first_leg(), [self._state.copy()] * 2
            for _ in range(_MOST_LEGS):
                self._end = self._begin + length
                self.run_to(self._end)
                self.change(self._others)
                if (is_gone := self._rest(*past[-2:])) is not None:
                    self._state, self.peaks[-1] = np.where(is_gone, 0, self._state), self._peak
                    return
                past.append(self._state.copy())
                length *= 10
        raise self._no_rest()

    def _first_leg(self) -> float:
        """Ten of the states' typical time constants."""
        self._follow(self._study.rates(self.row).at(self.row), self._others)
        self._survey()
        rates = np.abs(self._jacobian.diagonal())
        typical = float(np.median(rates[rates > 0])) if rates.any() else 1
        return max(min(10 / typical, 1e6), 1e-6 * abs(self._begin))

    def _rest(self, earlier: Array, before: Array) -> Array | None:
        """Which states are 0 in the limit, or None if it is not reached. The arguments began the last two legs."""
        state, tolerance, program = self._state, self._settings.tolerance, self._study.rates(self.row).at(self.row)
        size, is_state = np.abs(state), np.arange(len(state)) < len(state) - 1
        rates, terms = np.abs(program(self.row)), program.terms(self.row)
        noise = _STILL * self._floors + ROUNDING * np.minimum(terms * (self._end - self._begin), 1e-6 / ROUNDING * size)
        is_falling = (2 * size <= np.abs(before)) & (2 * np.abs(before) <= np.abs(earlier))
        is_gone = is_state & (size <= tolerance * self._peak) & (is_falling | (size <= _STILL * self._floors))
        moves = np.abs(state - before) / (_STILL * tolerance * size + noise + 1e-300)
        # What dies away has a rate as large as its terms, so those count at the largest that they have been.
        balance = _BALANCED * np.maximum(
            terms,
            program.terms(
                joined(np.where(is_gone, np.maximum(self._peak, self._floors / ROUNDING), state), self._others)
            ),
        )
        excess = np.where(is_state, np.maximum(np.where(is_gone, 0, moves), rates / (balance + 1e-300)), 0)
        self._restless = int(excess.argmax())
        return is_gone if excess.max() <= 1 and not self._is_forced_later(balance) else None

    def _is_forced_later(self, balance: Array) -> bool:
        study, row = self._study, self.row
        if not (study.uses_time or study.timed.switches):
            return False
        rates, blind = study.rates(row), row.copy()
        blind[study.timed.columns] = np.nan  # which spreads to whatever still depends on them
        if np.isnan([*rates(blind), *study.triggers(blind)]).any() and self._timed_border(FOR_EVER) is not None:
            return True
        rows = np.tile(row, (len(_LATER), 1))
        rows[:, study.size - 1] = self._begin + (self._end - self._begin) * _LATER
        pulses = [rates.at(row).doubt(np.linspace(*pair, 9), is_grainy=False) for pair in pairwise(rows)]
        study.switches.settle(rows, self._blur)
        later = np.vstack([np.abs(rates(rows)), np.nan_to_num(pulses, posinf=0)])
        return bool((later > balance)[:, :-1].any() or ((study.triggers(rows) == 1) & ~self.triggered).any())

    def _count(self) -> None:
        self._watch.update(f"t = {self._time:.6g}, on the way to rest")
        self._tries += 1
        if self._tries > _MOST_STEPS:
            raise self._no_rest()

    def _no_rest(self) -> RatrealError:
        what = f"{self._study.states[self._restless]} still moves" if self._study.states else "events go on"
        return RatrealError(
            f"the model does not come to rest: {what} at t = {self._time:.3g}. It may oscillate, grow or be "
            "forced for ever. Change the parameters, or use a long period in place of the steady state."
        )

    def _failure(self) -> RatrealError:
        return RatrealError(f"the model does not come to rest: {super()._failure()}")
