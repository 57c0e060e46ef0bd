"""The order of an experiment's times: by value where numbers and bounds decide it, and else as listed."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Mapping, Sequence
from fractions import Fraction
from itertools import pairwise

from ratreal.expressions.expression import Expression, evaluate
from ratreal.models.plans.plan import UNSET, Bounds, Plan, Stated, refuse
from ratreal.models.terms import ONE

# Coefficients by term. The constant is that of ONE, and what is not linear is a term that may have any value.
_Linear = dict[Expression, Fraction]
# A longer sum counts as one term, which keeps the work linear in the length of a formula.
_MAX_TERMS = 16


class TimeOrder:
    """What is said of a name holds for its `copies`. Unknowns lie strictly between their bounds."""

    def __init__(self, plan: Plan, copies: Mapping[str, list[str]]) -> None:
        self._plan = plan
        self._originals = {copy: name for name, each in copies.items() for copy in each}
        self._forms: dict[Expression, _Linear] = {}
        self.warnings: list[str] = []

    def ordered(self, times: Sequence[Stated]) -> list[Stated]:
        """The first is the start, and stays."""
        known = sorted((time for time in times if time.formula.rational is not None), key=lambda t: t.formula.detail)
        if len(known) == len(times):
            return known
        new = [time.formula for time in times if time.formula not in self._forms]
        self._forms.update(zip(new, evaluate(new, _linear), strict=True))
        values = [time.formula.detail for time in known]
        # By the number of known times before them.
        gaps: dict[int, list[Stated]] = defaultdict(list)
        passed = first_gap = int(times[0].formula.rational is not None)
        for time in times[1:]:
            if time.formula.rational is None:
                gaps[self._gap(time, values, passed, first_gap)].append(time)
            else:
                passed += 1
        result = [] if first_gap else [times[0]]
        for gap in range(len(known) + 1):
            result += [*self._within_a_gap(gaps.get(gap, [])), *known[gap : gap + 1]]
        for pair in pairwise(result):
            self._check_nominal(*pair)
        return result

    def _gap(self, time: Stated, known: list[Fraction], listed: int, first_gap: int) -> int:
        low, high = self._range(self._forms[time.formula])
        if low is not None and low == high:
            return listed
        earliest = max(first_gap, 0 if low is None else bisect_right(known, low))
        latest = len(known) if high is None else bisect_left(known, high)
        if latest < first_gap:
            refuse(time.place, "by its bounds, this is before the experiment starts. Give it an earlier start.")
        if earliest <= listed <= latest:
            return listed
        if earliest < latest:
            side, other = ("after", known[listed - 1]) if listed > latest else ("before", known[listed])
            refuse(
                time.place,
                f"{_shown(time)} is listed {side} the time {other}, which its bounds rule out, and they leave its "
                "place open. List it between the times where it falls, or narrow its bounds.",
            )
        return earliest

    def _within_a_gap(self, times: list[Stated]) -> list[Stated]:
        rising = sorted(times, key=lambda time: self._inner_value(self._forms[time.formula]))
        if all(self._precedes(*pair) for pair in pairwise(rising)):
            return rising
        for first, second in (pair for pair in pairwise(times) if self._precedes(*reversed(pair))):
            refuse(
                second.place,
                f"{_shown(second)} is listed after {_shown(first)}, but is earlier. List them in their order.",
            )
        return times

    def _check_nominal(self, first: Stated, second: Stated) -> None:
        wait, nominal = self._wait(first, second), self._plan.nominal
        value = wait.pop(ONE, Fraction(0))
        for term, factor in wait.items():
            if (name := next((name for name in self._names(term) if name in nominal), None)) is None:
                return
            value += factor * nominal[name][0]
        if value < 0 and not self._precedes(first, second):
            self.warnings.append(
                f"The time {_shown(second)} is listed after {_shown(first)}, but is earlier at the nominal values. "
                "The study holds for the listed order. Reorder them, or give bounds that decide the order."
            )

    def _wait(self, first: Stated, second: Stated) -> _Linear:
        return _sum(self._forms[second.formula], self._forms[first.formula], -1)

    def _precedes(self, first: Stated, second: Stated) -> bool:
        low, high = self._range(self._wait(first, second))
        return low is not None and low >= 0 and high != 0

    def _names(self, term: Expression) -> list[str]:
        """Under which something may be said of it, the more particular first."""
        if term.operation != "symbol":
            return []
        name = term.detail.removesuffix(UNSET)
        return [name, self._originals.get(name, name)]

    def _bounds(self, term: Expression) -> Bounds:
        if term is ONE:
            return Fraction(1), Fraction(1)
        plan, names = self._plan, self._names(term)
        low, high = next((plan.bounds[name][0] for name in names if name in plan.bounds), (None, None))
        signs = [name not in plan.real for name in names if name in plan.positive or name in plan.real]
        if signs[0] if signs else any(map(plan.assumed.get, names)):
            low = max(low or Fraction(0), Fraction(0))
        # Empty bounds get their own error later.
        return (None, None) if low is not None and high is not None and low >= high else (low, high)

    def _range(self, form: _Linear) -> Bounds:
        low: Fraction | None = Fraction(0)
        high: Fraction | None = Fraction(0)
        for term, factor in form.items():
            least, most = self._bounds(term)[:: 1 if factor > 0 else -1]
            low = None if low is None or least is None else low + factor * least
            high = None if high is None or most is None else high + factor * most
        return low, high

    def _inner_value(self, form: _Linear) -> Fraction:
        """At one point inside the bounds, which is the same for every form."""
        value = Fraction(0)
        for term, factor in form.items():
            low, high = self._bounds(term)
            low = (high or Fraction(0)) - 1 if low is None else low
            value += factor * (low + 1 if high is None else (low + high) / 2)
        return value


def _shown(time: Stated) -> str:
    return repr(time.formula).replace(UNSET, "")


def _sum(first: _Linear, second: _Linear, factor: Fraction | int) -> _Linear:
    found = dict(first)
    for term, value in second.items():
        found[term] = found.get(term, 0) + factor * value
    return {term: value for term, value in found.items() if value}


def _linear(step: Expression, operands: list[_Linear]) -> _Linear:
    numbers = [operand.rational for operand in step.operands]
    if step.rational is not None:
        return {ONE: step.rational} if step.rational else {}
    if step.operation in ("+", "-") and sum(map(len, operands)) <= _MAX_TERMS:
        return _sum(operands[0], operands[1], 1 if step.operation == "+" else -1)
    if step.operation == "*" and numbers[0]:
        return _sum({}, operands[1], numbers[0])
    if step.operation in ("*", "/") and numbers[1]:
        return _sum({}, operands[0], numbers[1] if step.operation == "*" else 1 / numbers[1])
    return {step: Fraction(1)}
