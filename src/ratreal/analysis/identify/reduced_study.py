"""A study with as many unknowns as its rank, where scalings explain the shortfall.

Each scaling has a last unknown that no other moves. If that is positive, the scaling carries it to 1, and each other
unknown that it moves to its combination. So these values may be put in throughout.
"""

from collections.abc import Mapping, Sequence
from dataclasses import fields, is_dataclass, replace
from fractions import Fraction
from typing import Any

from ratreal.analysis.identify.reduction import ReducedModel
from ratreal.expressions.expression import Expression, number, substitute, symbol, symbols_in
from ratreal.expressions.notation import formula_text, fresh_names
from ratreal.models.ode import OdeModel
from ratreal.models.study import Study
from ratreal.proofs.study.identifiable import StudyProof
from ratreal.proofs.study.outline import Outlines
from ratreal.proofs.study.posed import PosedStudy
from ratreal.proofs.study.scalings import all_hold
from ratreal.text import listed
from ratreal.watch import Tick

_ABOUT_VALUES = "Its new parameters have no bounds and no nominal values."


def reduced_study(
    posed: PosedStudy, proof: StudyProof, combinations: Sequence[Expression], tick: Tick
) -> ReducedModel | None:
    """For all the `combinations` of an exact `proof`. None if that takes a root, a logarithm or an assumption."""
    study, positive = posed.study, posed.domain.positive
    if not proof.directions:
        return ReducedModel(study, {})
    last = {list(scaling)[-1]: scaling for scaling in proof.scalings}
    moved = {name for scaling in proof.scalings for name in scaling}
    seen = set(symbols_in(combinations)) | moved
    unseen = {name for entries in proof.directions for name in entries} - seen
    if proof.evidence.shifts or proof.evidence.fields:
        return None
    if len(proof.directions) != len(last) + len(unseen) or not {*moved, *unseen} <= set(study.parameters):
        return None
    is_whole = all(weight % scaling[name] == 0 for name, scaling in last.items() for weight in scaling.values())
    if not is_whole or not positive.issuperset(last) or any(proof.scaled(name).operands for name in moved):
        return None
    if not _hold_for_every_factor(posed, proof, moved, unseen, tick):
        return None
    model = study.model
    outputs = {name for each in study.experiments for name in (*each.outputs, *each.steady_outputs)}
    fresh = fresh_names(
        "p", {*model.states, *model.parameters, *model.inputs, *model.outputs, *outputs, *study.noise_parameters}
    )
    values = {name: number(1) for name in last} | {
        name: number(_inside(*posed.domain.interval(name))) for name in unseen
    }
    definitions, renamed = {}, {}
    for combination in (each for each in combinations if each.operands):
        (old,) = set(symbols_in([combination])).difference(last)
        renamed[old] = next(fresh)
        values[old], definitions[renamed[old]] = symbol(renamed[old]), formula_text(combination)

    def kept(names: Any) -> list[str]:
        return [name for name in names if name not in values]

    stated = [old for old in renamed if old in posed.domain.stated]
    reduced_model: OdeModel = replace(
        model,
        modes=_put(model.modes, values),
        initial=_put(model.initial, values),
        parameters=(*kept(model.parameters), *definitions),
        positive=(*kept(model.positive), *(renamed[old] for old in stated if old in positive)),
        real=(*kept(model.real), *(renamed[old] for old in stated if old not in positive)),
        source=None,
    )
    reduced = Study(
        model=reduced_model,
        **{part: _put(getattr(study, part), values) for part in ("experiments", "settings", "switches", "events")},
        bounds={name: study.bounds[name] for name in kept(study.bounds)},
        nominal={name: study.nominal[name] for name in kept(study.nominal)},
        noise_parameters=study.noise_parameters,
        measurements=study.measurements,
        columns=study.columns,
    )
    has_values = not renamed.keys().isdisjoint([*study.bounds, *study.nominal])
    fixed = f"It fixes what reaches no output: {listed(sorted(unseen), len(unseen), 'and')}." if unseen else ""
    return ReducedModel(reduced, definitions, notes=(_ABOUT_VALUES,) * has_values + (fixed,) * bool(unseen))


def _hold_for_every_factor(posed: PosedStudy, proof: StudyProof, moved: set[str], unseen: set[str], tick: Tick) -> bool:
    """A scaling may hold only within the bounds, which can decide a switch, or only near a steady state."""
    study, evidence = posed.study, proof.evidence
    if evidence.forgetting is not None or moved.isdisjoint(study.bounds):
        return evidence.forgetting is None
    signs = {name: (Fraction(0), None) for name in moved & posed.domain.positive}
    bounds = {name: ends for name, ends in study.bounds.items() if name not in moved} | signs
    outlines = Outlines(PosedStudy(replace(study, bounds=bounds)), tick)
    return unseen <= set(outlines.unseen) and all_hold(evidence.scalings, outlines.relations, posed.unknowns, tick)


def _inside(low: Fraction | None, high: Fraction | None) -> Fraction:
    if low is None or high is None:
        return low + 1 if low is not None else high - 1 if high is not None else Fraction(1)
    return Fraction(1) if low < 1 < high else (low + high) / 2


def _put(part: Any, values: Mapping[str, Expression]) -> Any:
    """Into every formula of a part of a study."""
    if isinstance(part, Expression):
        return substitute([part], values)[0]
    if is_dataclass(part) and not isinstance(part, type):
        return replace(part, **{field.name: _put(getattr(part, field.name), values) for field in fields(part)})
    if isinstance(part, Mapping):
        return {name: _put(each, values) for name, each in part.items()}
    return tuple(_put(each, values) for each in part) if isinstance(part, tuple) else part
