"""How many experiments are enough for an ODE model's parameters."""

import random
from contextlib import suppress
from dataclasses import replace

from ratreal.analysis.check.ode.results import IdentifiabilityResult
from ratreal.analysis.check.ode.wording import unless_unlucky
from ratreal.analysis.check.report import Report
from ratreal.errors import RatrealError
from ratreal.models.ode import OdeModel
from ratreal.proofs.ode.problems import Problems
from ratreal.proofs.ode.trials import Singular
from ratreal.search.ode.repeats import enough_runs
from ratreal.watch import TimeUp, Watch

_NO_MORE = "No further experiment with these outputs helps"


def with_enough_experiments(report: Report, model: OdeModel, watch: Watch) -> Report:
    """The report, with that advice if a parameter is not determined and the advice is cheap to find."""
    found = report.observability
    if not isinstance(found, IdentifiabilityResult) or found.must_fix is None:
        return report
    if set(model.parameters).isdisjoint(found.unobservable):
        return report
    # A scaling, or the lack of a path, holds for any number of experiments. From one start, one experiment shows all.
    is_final = model.has_x0 or found.invariants is not None
    if model.has_x0 or (is_final and found.experiments == 1):
        return _advised(report, replace(found, enough_experiments=1), f"{_NO_MORE}{' from this start' * model.has_x0}.")
    with suppress(TimeUp, Singular, RatrealError):
        watch.begin("further experiments")
        problems = Problems(model, 1)
        problems.prepare(watch.tick)
        if enough := enough_runs(problems["observability"].program, random.Random(report.seed), watch):
            found = replace(found, enough_experiments=enough.runs, saturation_error_bound=enough.error_bound)
            unless = unless_unlucky(enough.error_bound)
            if enough.runs <= found.experiments:
                return _advised(report, found, f"{_NO_MORE}." if is_final else f"{_NO_MORE}, {unless}.")
            rank = f"rank {enough.rank} of {len(model.parameters)}"
            sentence = f"With {enough.runs} experiments the parameters have {rank}, and more add nothing, {unless}."
            return _advised(report, found, sentence)
    return _advised(report, found, f"{_NO_MORE}.") if is_final else report


def _advised(report: Report, found: IdentifiabilityResult, sentence: str) -> Report:
    return replace(report, observability=replace(found, reason=f"{found.reason} {sentence}"))
