"""The notions and lemmas of section V of Defourneau and Petreczky (2019), for one model."""

from collections.abc import Callable
from dataclasses import replace
from random import Random

from ratreal.analysis.check.network import check_network
from ratreal.analysis.check.ode import check_ode
from ratreal.analysis.criteria.auxiliary import auxiliary_findings, why_absent
from ratreal.analysis.criteria.lemmas import lemma_findings
from ratreal.analysis.criteria.network import NetworkCriteria
from ratreal.analysis.criteria.results import Criteria, Finding, LemmaFindings, SystemFindings
from ratreal.analysis.criteria.system import SystemCriteria, from_check
from ratreal.errors import RatrealError
from ratreal.models.model import ByKind, Model, for_kind
from ratreal.models.network import Network
from ratreal.models.ode import OdeModel
from ratreal.models.systems import RationalSystem, from_system, to_system
from ratreal.seeds import resolve_seed
from ratreal.watch import Watch

__all__ = ["Criteria", "criteria"]

_ALMOST_EVERY_START = "Where no initial value is given, reachability is from almost every one."
_USES_TIME = Finding("not_applicable", "The paper defines it for systems that do not depend on the time.")
_WITH_PARAMETERS = "Observability covers the parameters too; reachability is for almost all their values."


def criteria(
    model: Model,
    *,
    seed: int | None = None,
    time_limit: float | None = None,
    progress: Callable[[str], None] | None = None,
) -> Criteria:
    """A verdict and witness on each notion of observability and reachability, and on each lemma's hypothesis.

    For a network they concern Σ and R_aux. A rational system or ODE model is judged as it is.
    `seed`, `time_limit` and `progress` are as for `check`.

    >>> from ratreal import Network
    >>> found = criteria(Network(A=[[1, 1], [2, 0]], B=[-1, 1], C=[-1, 1], inputs=[0, 1], x0=[0, 0]))
    >>> found.lemmas.lemma_6.verdict, found.network.minimality.verdict
    ('refuted', 'proved')
    """
    table: ByKind[Criteria] = {"network": _of_network, "ode": _of_ode, "system": _of_system}
    return for_kind("criteria", model, table)(resolve_seed(seed), Watch(time_limit, progress))


def _of_network(model: Network, seed: int, watch: Watch) -> Criteria:
    report = check_network(model, {"accessibility", "minimality"}, None, seed, watch)
    rng = Random(seed)
    own = NetworkCriteria(model, report, rng, watch)
    findings, absent = own.findings(), why_absent(model)
    system = SystemFindings.all(Finding("not_applicable", absent)) if absent else auxiliary_findings(own, rng, watch)
    if not model.is_paper_form:
        absent = "The lemmas are about networks x' = σ(Ax + Bu), y = Cx, and this one has another form."
    lemmas = LemmaFindings.all(Finding("not_applicable", absent)) if absent else lemma_findings(model, system)
    return Criteria(
        seed=seed, summary=model.summary, network=findings, system=system, lemmas=lemmas, notes=_notes(model)
    )


def _notes(network: Network) -> tuple[str, ...]:
    activation = network.activation
    notes = [_ALMOST_EVERY_START] if network.x0 is None else []
    if not getattr(activation, "is_analytic", True):
        notes.append("σ is not proved analytic on the whole line, as the paper assumes.")
    if not activation.is_lipschitz:
        notes.append("σ is not proved globally Lipschitz, as the paper assumes.")
    return tuple(notes)


def _of_system(system: RationalSystem, seed: int, watch: Watch) -> Criteria:
    return replace(_judged(from_system(system), seed, watch, dict), summary=system.summary)


def _of_ode(model: OdeModel, seed: int, watch: Watch) -> Criteria:
    return _judged(model, seed, watch, lambda: _reachability(model, seed, watch))


def _judged(model: OdeModel, seed: int, watch: Watch, known: Callable[[], dict[str, Finding]]) -> Criteria:
    """`known` gives the findings that need no search, if the model is rational."""
    try:
        rational = to_system(model)
    except RatrealError as error:
        system = SystemFindings.all(Finding("not_applicable", str(error)))
    else:
        system = SystemCriteria(rational, model, Random(seed), watch, known()).findings()
    notes = [_WITH_PARAMETERS] if model.parameters else []
    if model.clock is not None:
        notes.append(f"For observability, the time {model.clock} is one more state and the output 'clock'.")
    if not model.has_x0:
        notes.append(_ALMOST_EVERY_START)
    lemmas = LemmaFindings.all(Finding("not_applicable", "The lemmas are about networks."))
    return Criteria(seed=seed, summary=model.summary, network=None, system=system, lemmas=lemmas, notes=tuple(notes))


def _reachability(model: OdeModel, seed: int, watch: Watch) -> dict[str, Finding]:
    """The rank condition, if the jets settle it, and the notions that a use of the time rules out."""
    ruled_out = ("accessibility", "algebraic_reachability", "span_reachability") if model.clock else ()
    known = dict.fromkeys(ruled_out, _USES_TIME)
    found = (
        check_ode(model, questions=["accessibility"], seed=seed, watch=watch).accessibility if model.states else None
    )
    return known if found is None or found.verdict == "undecided" else known | {"accessibility": from_check(found)}
