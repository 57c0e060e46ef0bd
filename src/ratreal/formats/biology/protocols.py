"""What a PEtab problem does to its model: the conditions, and when each experiment applies them."""

import math
from collections import Counter
from collections.abc import Sequence
from functools import cache, cached_property

from ratreal.errors import PastLimit, RatrealError
from ratreal.expressions.expression import Expression, number, symbol
from ratreal.formats.biology.manifest import Manifest
from ratreal.formats.biology.tables import PetabRow, by_identifier
from ratreal.formats.biology.vocabulary import Vocabulary
from ratreal.limits import MAX_PETAB_EXPERIMENTS
from ratreal.models.study import Experiment, Period, Time
from ratreal.models.terms import ZERO, Identifiers, reached, undefined

# In version 1 the pre-equilibration condition, if any, and the simulation condition. In version 2, "" and the id.
ExperimentKey = tuple[str, str]
_Changes = dict[str, Expression]


class Protocols:
    """`listed` are the names in the parameter table, which no condition may set. It may set those `in_observables`."""

    def __init__(self, manifest: Manifest, words: Vocabulary, listed: set[str], in_observables: set[str]) -> None:
        self._version, self._words = manifest.version, words
        self._listed, self._in_observables = listed, in_observables
        self._conditions: dict[str, _Changes] = {}
        self._timelines: dict[str, dict[Time, _Changes]] = {"": {}}
        if self._version == 1:
            rows = by_identifier(manifest.rows("condition"), "conditionId")
            self._conditions = {name: {} for name in rows}
            cells = [
                (row, column, column, column)
                for row in rows.values()
                for column in row.cells
                if column not in ("conditionId", "conditionName") and row[column]
            ]
        else:
            long_rows = manifest.rows("condition")
            cells = [(row, row.required("targetId"), "targetId", "targetValue") for row in long_rows]
        self._read_changes(cells)
        for row in manifest.rows("experiment"):
            self._add_period(row)

    def _read_changes(self, cells: Sequence[tuple[PetabRow, str, str, str]]) -> None:
        """Each has a row, a target, and the columns of the target and of its value."""
        words, formula = self._words, cache(self._words.formula)
        for row, target, column, _ in cells:
            self._check_target(row, column, words.meant(target))
        for row, target, target_column, column in cells:
            changes = self._conditions.setdefault(row.identifier("conditionId"), {})
            if words.meant(target) in changes:
                raise row.fault(target_column, f"the condition sets {target} twice. Keep one.")
            text = row.formula(column)
            with row.at(column):
                changes[words.meant(target)] = formula(text)

    @property
    def values(self) -> list[Expression]:
        """Of all conditions, whether an experiment applies them or not."""
        return [value for changes in self._conditions.values() for value in changes.values()]

    def _check_target(self, row: PetabRow, column: str, name: str) -> None:
        model = self._words.model
        if name in model.rules:
            raise row.fault(column, f"{name} is given by a rule of the model, so no condition can set it. Drop one.")
        if name in self._listed:
            raise row.fault(column, f"{name} is in the parameter table too. Keep it in one of the two.")
        if name not in model.starts:
            if name not in self._in_observables:
                raise row.fault(column, self._words.why_unknown(name))
            model.starts[name] = undefined(f"{name} has no value. Set it in the experiment's first condition.")

    def _condition(self, row: PetabRow, column: str) -> _Changes:
        if (name := row.required(column)) not in self._conditions:
            raise row.fault(column, f"{name!r:.40} is not in the condition table. Check the spelling.")
        return self._conditions[name]

    def _add_period(self, row: PetabRow) -> None:
        if (time := row.number("time")) == math.inf:
            raise row.fault("time", "a period cannot start at inf. Write -inf for a pre-equilibration.")
        changes = self._timelines.setdefault(row.identifier("experimentId"), {}).setdefault(time, {})
        added = self._condition(row, "conditionId") if row["conditionId"] else {}
        if both := changes.keys() & added.keys():
            raise row.fault("conditionId", f"two conditions set {min(both)} at this time. Keep one.")
        changes |= added

    def key(self, row: PetabRow) -> ExperimentKey:
        """Of the experiment that a measurement belongs to."""
        if self._version == 2:
            if (name := row["experimentId"]) not in self._timelines:
                raise row.fault("experimentId", f"{name!r:.40} is not in the experiment table. Check the spelling.")
            return "", name
        self._condition(row, "simulationConditionId")
        if row["preequilibrationConditionId"]:
            self._condition(row, "preequilibrationConditionId")
        return row["preequilibrationConditionId"], row["simulationConditionId"]

    def names(self, keys: Sequence[ExperimentKey]) -> dict[ExperimentKey, str]:
        if len(keys) > MAX_PETAB_EXPERIMENTS:
            raise PastLimit(f"the problem is past the limit of {MAX_PETAB_EXPERIMENTS:,} experiments. Use fewer.")
        uses = Counter(name for _, name in keys)
        names = Identifiers(uses)
        return {
            (before, name): names.fresh(f"{name}_after_{before}")
            if before and uses[name] > 1
            else name or names.fresh("default")
            for before, name in keys
        }

    def experiment(self, key: ExperimentKey, name: str) -> Experiment:
        """Without outputs, and with every change among the `assignments`."""
        timeline = self._timelines[key[1]] if self._version == 2 else self._timeline_of_pair(*key)
        periods = [
            Period(start=number(time), assignments=timeline[time])
            for time in sorted(timeline)
            if not isinstance(time, float)
        ]
        equilibration = Period(assignments=timeline[-math.inf]) if -math.inf in timeline else None
        return Experiment(name=name, equilibration=equilibration, periods=tuple(periods) or (Period(),))

    def _timeline_of_pair(self, before: str, during: str) -> dict[Time, _Changes]:
        """After a pre-equilibration, an empty cell leaves a species or a state alone, and resets any other constant."""
        if not before:
            return {ZERO.detail: self._conditions[during]}
        model, first = self._words.model, self._conditions[before]
        blank = first.keys() - self._conditions[during].keys()
        kept = {*model.species, *model.moving} if blank else set()
        resets = {name: model.starts[name] for name in first if name in blank - kept}
        second = resets | self._conditions[during]
        self._check_followers(first, second, during)
        return {-math.inf: first, ZERO.detail: second}

    def _check_followers(self, first: _Changes, second: _Changes, condition: str) -> None:
        """Version 1 does not say whether a constant's initial assignment is made again, and simulators differ."""
        model = self._words.model
        for follower, causes in self._followers.items():
            for name in sorted(causes & second.keys()):
                if follower not in second and second[name] is not first.get(name, model.starts[name]):
                    raise RatrealError(
                        f"condition {condition}: {name} changes after the pre-equilibration, and it is not clear "
                        f"whether the initial assignment to {follower} follows. Make that an assignment rule, "
                        f"or set {follower} in the conditions."
                    )

    @cached_property
    def _followers(self) -> dict[str, set[str]]:
        """The constants with an initial assignment that matter during a run, and the constants that they use."""
        model = self._words.model
        varying = {*model.species, *model.moving}

        def sources(name: str) -> list[Expression]:
            formula = model.rules.get(name) or (None if name in varying else model.starts.get(name))
            return [] if formula is None else [formula]

        used = reached([*model.dynamics, *map(symbol, self._in_observables)], sources)
        followers = sorted((model.initially_assigned & used) - varying)
        return {name: reached([model.starts[name]], sources) - varying for name in followers}
