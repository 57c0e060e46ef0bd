"""An ODE model as a study, so that its rank can be taken across the kinks that its solution crosses."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from typing import NamedTuple

from ratreal.errors import RatrealError
from ratreal.expressions.expression import is_atom, steps, symbol, symbols_in
from ratreal.models.ode import Formulas, Mode, OdeModel
from ratreal.models.study import Experiment, Study
from ratreal.proofs.ode.problems import Problems
from ratreal.proofs.study.posed import PosedStudy


class OdeStudy(NamedTuple):
    """`names` has the question's name for each unknown. The rank counts only where the `shifts` are 0."""

    posed: PosedStudy
    names: Mapping[str, str]
    shifts: tuple[str, ...]


def as_study(problems: Problems, question: str, drive: int) -> OdeStudy | None:
    """The study with the rank of that question on observability. None if there is no kink, or no such study.

    A walk holds the first value of the finite inputs, and moves free ones towards positive values. So `drive` is the
    place of the value that is put first, or -1 for free inputs of the opposite sign.
    """
    model = _mirrored(problems.model) if drive < 0 else _with_first(problems.model, drive)
    is_at_x0 = question == "observability_at_x0"
    if model is None or (problems.experiments > 1 if is_at_x0 else problems.asks_for_states):
        return None
    shifts = {f"Δ{state}": state for state in problems.whole.initial if is_at_x0 and state != model.clock}
    outputs = {f"output {place}": output for place, output in enumerate(model.modes[0].outputs)}
    count = 1 if model.has_x0 else problems.experiments
    # The point must meet what the upper bound assumes.
    lows = dict.fromkeys(problems.assumed_at_rest, 0) | dict.fromkeys(problems.steep_at_rest, 1)
    bounds = {name: (Fraction(low), None) for name, low in lows.items()}
    with suppress(RatrealError):  # a name that a study needs is taken
        model = _shifted(model, shifts)
        experiments = tuple(Experiment(name=str(run + 1), outputs=outputs) for run in range(count))
        posed = PosedStudy(Study(model=model, experiments=experiments, bounds=bounds), shifts)
        names = {own: own if own in model.parameters else own.removesuffix("(0)") for own in posed.unknowns} | shifts
        is_same = sorted(names.values()) == sorted(problems[question].names) and set(shifts) <= set(posed.unknowns)
        if posed.kinks and is_same and set(posed.unknowns).isdisjoint(model.states):
            return OdeStudy(posed, names, tuple(shifts))
    return None


def _shifted(model: OdeModel, shifts: Mapping[str, str]) -> OdeModel:
    """Each of the `shifts` is a parameter that is added to the known initial value of its state."""
    start = dict(zip(model.states, model.initial, strict=True))
    start |= {state: model.start[state] + symbol(shift) for shift, state in shifts.items()}
    return replace(
        model, initial=tuple(start.values()), parameters=(*model.parameters, *shifts), real=(*model.real, *shifts)
    )


def _with_first(model: OdeModel, place: int) -> OdeModel | None:
    return replace(model, modes=model.modes[place:] + model.modes[:place]) if place < len(model.modes) else None


def _mirrored(model: OdeModel) -> OdeModel | None:
    """An input under a function keeps its sign, as an assumption may name it."""
    kept = {*model.positive, *symbols_in(filter(is_atom, steps(model.roots)))}
    if not (opposite := {name: -symbol(name) for name in model.free_inputs if name not in kept}):
        return None
    modes = (Mode(mode.values, *Formulas(mode.rates, mode.outputs).substituted(opposite)) for mode in model.modes)
    return replace(model, modes=tuple(modes))
