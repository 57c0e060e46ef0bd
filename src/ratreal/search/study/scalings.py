"""Solving the conditions on a scaling's weights: the states of each experiment first, and then the unknowns."""

import math
from collections.abc import Collection, Mapping, Sequence
from fractions import Fraction

from ratreal.expressions.expression import Expression
from ratreal.expressions.sums import product
from ratreal.proofs.study.outline import Dependence
from ratreal.proofs.study.scalings import Condition, Homogeneity, StudyScaling
from ratreal.watch import Watch

Weight = Fraction | int


class _Solved:
    """Each name in `values` as a sum of later ones, or of free ones. The `last` are solved for only if they must be."""

    def __init__(self, last: Collection[str] = ()) -> None:
        self.values: dict[str, dict[str, Weight]] = {}
        self._last = last

    def reduced(self, condition: Condition) -> dict[str, Weight]:
        row, values = dict(condition), self.values
        while (name := next(filter(values.__contains__, row), None)) is not None:
            factor = row.pop(name)
            for other, coefficient in values[name].items():
                if total := row.get(other, 0) + factor * coefficient:
                    row[other] = total
                else:
                    del row[other]
        return row

    def add(self, condition: Condition) -> Condition:
        """What is left of it, if that is in the `last` names only."""
        row = self.reduced(condition)
        if (name := next((name for name in row if name not in self._last), None)) is None:
            return row
        pivot = row.pop(name)
        self.values[name] = {other: -c * pivot if abs(pivot) == 1 else Fraction(-c, pivot) for other, c in row.items()}
        return {}

    def completed(self, weights: Mapping[str, Weight]) -> dict[str, Weight]:
        """From those of the free names."""
        found = dict(weights)
        for name, row in reversed(self.values.items()):
            found[name] = sum(c * found.get(other, 0) for other, c in row.items())
        return found


def find_scalings(
    outlines: Mapping[str, Sequence[Dependence]], unknowns: Sequence[str], movable: Collection[str], watch: Watch
) -> tuple[list[StudyScaling], dict[str, Expression]]:
    """A basis of those that move only `movable` unknowns, each with a last one of its own; and each κ of exp(κ d)."""
    homogeneity, shared, columns = Homogeneity(unknowns), _Solved(), set(unknowns)
    shared.values = {name: {} for name in unknowns if name not in movable}
    solved: dict[Sequence[Dependence], _Solved] = {}
    for relations in dict.fromkeys(outlines.values()):
        watch.tick()
        if len(shared.values) == len(unknowns):
            return [], {}
        solved[relations] = own = _Solved(columns)
        for condition in homogeneity.conditions(relations):
            if left := own.add(shared.reduced(condition)):
                shared.add(left)
    for condition in homogeneity.shared():
        shared.add(condition)
    found = []
    for weights in _echelon([shared.completed({name: 1}) for name in unknowns if name not in shared.values], unknowns):
        watch.tick()
        states = {name: solved[relations].completed(weights) for name, relations in outlines.items()}
        scale = math.lcm(*(w.denominator for table in (weights, *states.values()) for w in table.values()))
        scale *= 1 if next(iter(weights.values())) > 0 else -1
        whole = {
            name: {state: int(w * scale) for state, w in table.items() if w and state not in columns}
            for name, table in states.items()
        }
        own_weights = {name: int(w * scale) for name, w in weights.items()}
        found.append(StudyScaling(own_weights, {name: table for name, table in whole.items() if table}))
    units = {name: sorted((f**power for f, power in unit), key=repr) for name, unit in homogeneity.shifted.items()}
    return found, {name: product(factors) for name, factors in units.items()}


def _echelon(vectors: list[dict[str, Weight]], names: Sequence[str]) -> list[dict[str, Weight]]:
    """The one basis of their span in which each vector ends with a 1, under a name that no other has."""
    done: list[dict[str, Weight]] = []
    for name in reversed(names):
        if (vector := next((vector for vector in vectors if vector.get(name)), None)) is None:
            continue
        vectors.remove(vector)
        unit: dict[str, Weight] = {n: Fraction(vector[n]) / vector[name] for n in names if vector.get(n)}
        for other in (*vectors, *done):
            if factor := other.get(name):
                other.update({n: other.get(n, 0) - factor * w for n, w in unit.items()})
        done.append(unit)
    return [{name: vector[name] for name in names if vector.get(name)} for vector in reversed(done)]
