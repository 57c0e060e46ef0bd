"""An ODE model as a study, so that its rank can be taken across the kinks that its solution crosses."""

from contextlib import suppress

from ratreal.errors import RatrealError
from ratreal.models.study import Experiment, Study
from ratreal.proofs.ode.problems import Problems
from ratreal.proofs.study.posed import PosedStudy


def as_study(problems: Problems) -> tuple[PosedStudy, dict[str, str]] | None:
    """The study with the rank of "observability", and that question's name for each of its unknowns.

    None if there is no kink, or if the question is about states whose initial values are given.
    """
    model, names = problems.model, problems["observability"].names
    if problems.asks_for_states:
        return None
    outputs = {f"output {place}": output for place, output in enumerate(model.modes[0].outputs)}
    count = 1 if model.has_x0 else problems.experiments
    with suppress(RatrealError):  # a name that a study needs is taken
        experiments = tuple(Experiment(name=str(run + 1), outputs=outputs) for run in range(count))
        posed = PosedStudy(Study(model=model, experiments=experiments))
        renamed = {name: name if name in model.parameters else name.removesuffix("(0)") for name in posed.unknowns}
        if posed.kinks and sorted(renamed.values()) == sorted(names) and set(posed.unknowns).isdisjoint(model.states):
            return posed, renamed
    return None
