"""Is this model observable, accessible, minimal?"""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from ratreal.analysis.check.report import Report
from ratreal.errors import RatrealError
from ratreal.models.cell import Cell
from ratreal.models.difference import DifferenceModel
from ratreal.models.model import ByKind, Model, for_kind
from ratreal.models.network import Network
from ratreal.models.ode import OdeModel
from ratreal.models.study import Study
from ratreal.proofs.verdicts import QUESTIONS
from ratreal.seeds import resolve_seed
from ratreal.watch import Watch

_OWN_OUTPUTS = "observe numbers a network's states. In an ODE model, write a line: outputs: NAMES"


def check(
    model: Model,
    *,
    only: str | Iterable[str] | None = None,
    observe: Iterable[int] | None = None,
    experiments: int = 1,
    seed: int | None = None,
    time_limit: float | None = None,
    progress: Callable[[str], None] | None = None,
) -> Report:
    """Decide observability (generic and at x0), accessibility from x0, and minimality.

    `only` names the questions to answer, by their attributes in the report. Of a study, the default is
    observability alone: which of its unknowns are identifiable. `observe` replaces a
    network's outputs by those states. `experiments` counts runs of an ODE model that share its
    parameters. `seed` fixes the primes and jets; a proved or refuted verdict holds whatever it is.
    After `time_limit` seconds the bounds reached so far are returned. `progress` is called often
    with a line of status.

    >>> network = Network(A=[[1, 1], [2, 0]], B=[-1, 1], C=[-1, 1], inputs=[0, 1], x0=[0, 0])
    >>> check(network, seed=7).minimality.verdict
    'proved'
    """
    only = "observability" if only is None and isinstance(model, Study) else only
    questions, seed, watch = asked_questions(only), resolve_seed(seed), Watch(time_limit, progress)
    return for_kind("check", model, _BY_KIND)(questions, observe, experiments, seed, watch)


# Each kind of model imports only its own engine: start-up is most of the time of a small check.
def _of_network(model: Network, questions: set[str], observe: Any, experiments: int, seed: int, watch: Watch) -> Report:
    from ratreal.analysis.check.network import check_network

    if experiments != 1:
        raise RatrealError("experiments share the unknown parameters of an ODE model, and a network has none.")
    return check_network(model, questions, observe, seed, watch)


def _of_cell(model: Cell, questions: set[str], observe: Any, experiments: int, seed: int, watch: Watch) -> Report:
    from ratreal.analysis.check.cell import check_cell

    if experiments != 1:
        raise RatrealError("experiments share the unknown parameters of an ODE model, and a cell has none.")
    return check_cell(model, questions, observe, seed, watch)


def _of_ode(model: OdeModel, questions: set[str], observe: Any, experiments: int, seed: int, watch: Watch) -> Report:
    from ratreal.analysis.check.ode.kinks import check_around_kinks
    from ratreal.analysis.check.ode.repeats import with_enough_experiments

    if observe is not None:
        raise RatrealError(_OWN_OUTPUTS)
    report = check_around_kinks(model, questions=questions, seed=seed, watch=watch, experiments=experiments)
    return with_enough_experiments(report, model, watch)


def _of_difference(
    model: DifferenceModel, questions: set[str], observe: Any, experiments: int, seed: int, watch: Watch
) -> Report:
    from ratreal.analysis.check.difference import check_difference

    if observe is not None:
        raise RatrealError(_OWN_OUTPUTS)
    return check_difference(model, questions, experiments, seed, watch)


def _of_study(model: Study, questions: set[str], observe: Any, experiments: int, seed: int, watch: Watch) -> Report:
    from ratreal.analysis.check.study import check_study

    if observe is not None:
        raise RatrealError("observe numbers a network's states. In a study, each experiment lists its outputs.")
    if experiments != 1:
        raise RatrealError("a study lists its own experiments. Add the further ones to it.")
    return check_study(model, questions=questions, seed=seed, watch=watch)


_BY_KIND: ByKind[Report] = {
    "network": _of_network,
    "cell": _of_cell,
    "ode": _of_ode,
    "difference": _of_difference,
    "study": _of_study,
}


def asked_questions(only: str | Iterable[str] | None) -> set[str]:
    if only is None:
        return set(QUESTIONS)
    asked: list[Any] = list(only) if isinstance(only, Iterable) and not isinstance(only, str | Mapping) else [only]
    if not asked or any(question not in QUESTIONS for question in asked):
        raise RatrealError(f"{only!r:.60} does not name a question. Choose among: {', '.join(QUESTIONS)}.")
    return set(asked)
