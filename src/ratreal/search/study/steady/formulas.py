"""Steady states as formulas in the unknowns, where affine equations fix them, for the bound from generic starts."""

from contextlib import suppress
from dataclasses import dataclass, field

from ratreal.expressions.expression import Expression, symbols_in
from ratreal.expressions.sums import total
from ratreal.models.study import Formulas
from ratreal.proofs.study.folding import ZERO, with_values
from ratreal.proofs.study.points import real_point
from ratreal.proofs.study.posed import PosedStudy
from ratreal.proofs.study.sides import Open, Sides
from ratreal.proofs.study.steady.affine import affine_blocks
from ratreal.proofs.study.steady.systems import RestSystem, RestSystems
from ratreal.proofs.study.steady.terms import as_formula
from ratreal.watch import Watch

# Of the cubes of the blocks' sizes, summed over a study. Longer formulas are past what the bound can afford.
_MOST_STEPS = 30_000


@dataclass(frozen=True)
class RestFormulas:
    """By experiment, each state after the equilibration, and each steady output."""

    starts: dict[str, Formulas] = field(default_factory=dict)
    outputs: dict[str, Formulas] = field(default_factory=dict)


def rest_formulas(posed: PosedStudy, watch: Watch) -> RestFormulas:
    """Of the experiments that have such formulas on the whole domain."""
    found, left = RestFormulas(), _MOST_STEPS
    if not any(each.equilibration or each.steady_outputs for each in posed.experiments.values()):
        return found
    systems = RestSystems(posed, real_point("generic", posed.domain, precision=512), watch.tick)
    sides, solved = Sides(posed, systems.real, may_assume=False), dict[RestSystem | None, Formulas]({None: {}})
    for system in systems.systems:
        watch.tick()
        blocks = affine_blocks(system) if system.before in solved and not system.assumed else None
        if blocks is None or (left := left - sum(len(names) ** 3 for names, _ in blocks)) < 0:
            continue
        with suppress(Open):
            values = dict(solved[system.before])
            for names, rows in blocks:
                matrix = [with_values([as_formula(entry) if entry else ZERO for entry in row], values) for row in rows]
                values |= zip(names, _solution(matrix, sides), strict=True)
            if all(map(sides.is_nonzero, with_values(system.needed_divisors({}), values))):
                solved[system] = values
    for name, system in systems.before.items():
        if system in solved:
            found.starts[name] = _put(system.values, solved[system])
    for name, system in systems.after.items():
        if system in solved:
            outputs, assumed = systems.steady_outputs(
                name, Sides(posed, systems.real, may_assume=False, hidden=solved[system])
            )
            outputs = _put(outputs, solved[system])
            if not assumed and set(symbols_in(outputs.values())) <= set(posed.unknowns):
                found.outputs[name] = outputs
    return found


def _put(formulas: Formulas, values: Formulas) -> dict[str, Expression]:
    return dict(zip(formulas, with_values(list(formulas.values()), values), strict=True))


def _solution(rows: list[list[Expression]], sides: Sides) -> list[Expression]:
    """Of A x + b = 0, from the rows of (A, b). Raises `Open` unless each pivot is shown not to be 0."""
    upper = []
    while rows:
        rows.sort(key=lambda row: -row.count(ZERO))
        place = next((place for place, row in enumerate(rows) if sides.is_nonzero(row[0])), None)
        if place is None:
            raise Open
        pivot, *top = rows.pop(place)
        upper.append(top := [entry / pivot for entry in top])
        rows = [[own - first * above for own, above in zip(row, top, strict=True)] for first, *row in rows]
    values: list[Expression] = []
    for *factors, constant in reversed(upper):
        values.insert(0, -total([constant, *(factor * value for factor, value in zip(factors, values, strict=True))]))
    return values
