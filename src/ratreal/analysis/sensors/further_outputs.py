"""Few further outputs that make an ODE model or a study identifiable. Every set is judged by `check`."""

import math
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

from ratreal.analysis.check import check
from ratreal.analysis.check.report import Report
from ratreal.arguments import checked_positive
from ratreal.errors import RatrealError
from ratreal.expressions.expression import symbol
from ratreal.expressions.notation import unused_name
from ratreal.models.model import Model
from ratreal.models.ode import OdeModel
from ratreal.models.study import Study
from ratreal.storable import storable
from ratreal.text import assumption_lines, counted, listed, wrapped
from ratreal.variables import as_variables
from ratreal.watch import TimeUp

Progress = Callable[[str], None] | None
# Smaller sets are tried one by one only while there are few. Each costs a check.
_MOST_SUBSETS = 60


@storable
@dataclass(frozen=True, repr=False, kw_only=True)
class FurtherOutputs:
    """With `states` measured too, the rank rises from `rank_before` to that of `report`. All candidates give no more.

    No fewer than `lower_bound` of them are proved to reach that rank. `model` has them as outputs, and `report` is
    its check, which gives the certificate. If `timed_out`, the search for a smaller set was cut short.
    """

    states: tuple[str, ...]
    lower_bound: int
    rank_before: int
    timed_out: bool
    model: Model
    report: Report

    @property
    def is_smallest(self) -> bool:
        """Whether that is proved. False leaves it open."""
        return len(self.states) == self.lower_bound

    def to_json(self) -> dict[str, Any]:
        """What `ratreal sensors --json` prints."""
        fields = {name: getattr(self, name) for name in ("lower_bound", "is_smallest", "rank_before", "timed_out")}
        observability = self.report.to_json()["observability"]
        return {
            "format": 1,
            "seed": self.report.seed,
            "states": list(self.states),
            **fields,
            "observability": observability,
        }

    def __repr__(self) -> str:
        found = self.report.to_json()["observability"]
        if self.states:
            lines = [
                f"Measure {listed(self.states, len(self.states), 'and')} as well. "
                f"That raises the proved rank from {self.rank_before} to {found['rank']} of {found['unknowns']}."
            ]
        else:
            is_full = found["verdict"] == "proved"
            lines = ["No further output is needed." if is_full else "No state was found to raise the proved rank."]
        if found["verdict"] == "proved":
            lines.append("Locally, the outputs then determine every unknown." if self.states else "")
        else:
            hidden = found["proved_unobservable" if found.get("error_bound") else "unobservable"]
            if hidden:
                lines.append(f"Proved to stay undetermined: {listed(hidden, len(hidden), 'and')}.")
            if left := [name for name in (*found["unobservable"], *found["undecided"]) if name not in hidden]:
                lines.append(f"Still not shown to be determined: {listed(left, len(left), 'and')}.")
        if self.states:
            size = (
                f"It is not known to be the smallest set: at least {counted(self.lower_bound, 'state')} must be added."
            )
            smallest = "No smaller set does." if found["verdict"] == "proved" else "No smaller set gives that rank."
            lines.append(smallest if self.is_smallest else size)
        lines += ["The time limit ended the search."] * self.timed_out
        return "\n".join(wrapped(" ".join(filter(None, lines))) + assumption_lines(found.get("assumes", ()), 0))


def for_ode(model: OdeModel, among: Any, seed: int, time_limit: float | None, progress: Progress) -> FurtherOutputs:
    def measuring(states: Sequence[str]) -> Model:
        new = [name for name in states if name not in model.outputs]
        modes = tuple(replace(mode, outputs=(*mode.outputs, *map(symbol, new))) for mode in model.modes)
        return replace(model, outputs=(*model.outputs, *new), modes=modes, source=None) if new else model

    return _OutputSearch(measuring, seed, time_limit, progress).among(_candidates(model, among))


def for_study(study: Study, among: Any, seed: int, time_limit: float | None, progress: Progress) -> FurtherOutputs:
    def measuring(states: Sequence[str]) -> Model:
        """An experiment that is read only at rest stays so."""
        experiments = []
        for each in study.experiments:
            kind = "steady_outputs" if each.steady_outputs and not each.outputs else "outputs"
            taken, own = {*each.outputs, *each.steady_outputs}, dict(getattr(each, kind))
            new = (name for name in states if symbol(name) not in own.values())
            changes: dict[str, Any] = {kind: own | {unused_name(name, taken): symbol(name) for name in new}}
            experiments.append(replace(each, **changes))
        return replace(study, experiments=tuple(experiments), source=None) if states else study

    return _OutputSearch(measuring, seed, time_limit, progress).among(_candidates(study.model, among))


def _candidates(model: OdeModel, among: Any) -> list[str]:
    states = [name for name in model.states if name != model.clock]
    chosen = states if among is None else list(dict.fromkeys(as_variables(among)))
    if strangers := [name for name in chosen if name not in states]:
        raise RatrealError(f"among: {strangers[0]:.40} is not a state. Choose among: {', '.join(states):.200}.")
    return chosen


class _OutputSearch:
    def __init__(
        self, measuring: Callable[[Sequence[str]], Model], seed: int, time_limit: float | None, progress: Progress
    ) -> None:
        seconds = math.inf if time_limit is None else checked_positive("the time limit", time_limit, "seconds")
        self._measuring, self._seed, self._progress = measuring, seed, progress
        self._deadline = time.monotonic() + seconds
        self._reports: dict[tuple[str, ...], Report] = {}

    def _bounds(self, states: Iterable[str]) -> tuple[int, int]:
        """On the rank with these states measured. The first check is kept even if it was cut short."""
        if (key := tuple(sorted(states))) not in self._reports:
            left = max(self._deadline - time.monotonic(), 1e-9)
            options: dict[str, Any] = {"seed": self._seed, "time_limit": left, "progress": self._progress}
            self._reports[key] = check(self._measuring(key), only="observability", **options)
            if self._reports[key].timed_out:
                raise TimeUp
        found = self._reports[key].observability
        assert found is not None
        return found.rank, found.upper_bound

    def among(self, candidates: list[str]) -> FurtherOutputs:
        least, timed_out = 0, False
        try:
            before, most_before = self._bounds(())
            if self._reports[()].to_json()["observability"]["verdict"] != "proved":
                goal = self._bounds(candidates)[0]
                least = int(most_before < goal)
                chosen = self._needed([], candidates, goal) if before < goal else []
                while least and len(chosen) > 1 and math.comb(len(candidates), len(chosen) - 1) <= _MOST_SUBSETS:
                    subsets = list(combinations(candidates, len(chosen) - 1))
                    if (smaller := next((s for s in subsets if self._bounds(s)[0] >= goal), None)) is None:
                        least = len(chosen) if all(self._bounds(s)[1] < goal for s in subsets) else least
                        break
                    chosen = list(smaller)
        except TimeUp:
            timed_out = True
        ranks = {key: report.to_json()["observability"]["rank"] for key, report in self._reports.items()}
        best = max(ranks, key=lambda key: (ranks[key], -len(key)))
        return FurtherOutputs(
            states=best,
            lower_bound=min(least, len(best)),
            rank_before=ranks[()],
            timed_out=timed_out,
            model=self._measuring(best),
            report=self._reports[best],
        )

    def _needed(self, kept: list[str], others: list[str], goal: int) -> list[str]:
        """A part of `others` that reaches the goal with `kept`, and has no state to spare. All of them reach it.

        Halving finds k states among n in about 2k log(n/k) checks (Junker, 2004).
        """
        if self._bounds(kept)[0] >= goal:
            return []
        if len(others) == 1:
            self._bounds(kept + others)
            return others
        first, second = others[: len(others) // 2], others[len(others) // 2 :]
        of_second = self._needed(kept + first, second, goal)
        found = self._needed(kept + of_second, first, goal) + of_second
        self._bounds(kept + found)
        return found
