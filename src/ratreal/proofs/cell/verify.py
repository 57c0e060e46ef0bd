"""Rechecking the certificate of a cell. Each checker has its own lemma, and for each question the best bound counts."""

from collections.abc import Mapping
from typing import Any

from ratreal.models.cell import Cell
from ratreal.models.recording import observing
from ratreal.proofs.cell import bounds, continuous, discrete, later, regions
from ratreal.proofs.cell.certificate import CellEvidence, read_cell_certificate
from ratreal.proofs.cell.discrete import memory
from ratreal.proofs.cell.ranks import CellRanks, best_ranks, no_bounds
from ratreal.proofs.claims import TIME_INVARIANT_RIVALS, Claims, check_claim
from ratreal.proofs.reading import Rejected
from ratreal.watch import Watch


def verify_cell(model: Cell, certificate: Mapping[str, Any], watch: Watch) -> tuple[Claims, str]:
    """The claims, if they hold, and words for the setting in which they do. Raises `Rejected` otherwise."""
    claims, evidence = read_cell_certificate(certificate, model)
    observed = evidence.observe or ()
    if not set(observed) <= set(range(model.states)) or len(observed) > model.states:
        raise Rejected("it observes states that do not exist")
    if model.x0 is None and "observability_at_x0" in claims:
        raise Rejected("observability_at_x0 does not apply to this model")
    cell = observing(model, evidence.observe)
    watch.begin("upper bounds")
    upper = no_bounds(cell) if evidence.bounds is None else bounds.upper_bounds(cell, evidence.bounds)
    watch.begin("lower bounds")
    lower = _lower_bounds(cell, evidence)
    for question, claim in claims.items():
        rank = lower.lie_rank if question == "minimality" else lower.of(question)
        check_claim(question, claim, rank, upper.most.get(question, cell.states), cell.states, lower.of(question))
        if assumes := lower.assumes.get(question):
            claim["assumes"] = list(assumes)
    hidden = {cell.state_names[state] for state in upper.unobservable}
    if not set(claims.get("observability", {}).get("unobservable", [])) <= hidden:
        raise Rejected("it calls a state unobservable that the evidence does not")
    setting = "" if evidence.observe is None else f" with the outputs {[cell.state_names[i] for i in observed]}"
    return claims, setting + TIME_INVARIANT_RIVALS * (
        claims.get("minimality", {}).get("lower_bound", 0) > lower.lie_rank
    )


def _lower_bounds(cell: Cell, evidence: CellEvidence) -> CellRanks:
    found = []
    for offered, replay, is_discrete in (
        (evidence.discrete, discrete.replay, True),
        (evidence.memory, memory.replay, True),
        (evidence.regions, regions.replay, False),
        (evidence.continuous, continuous.replay, False),
        (evidence.later, later.replay, False),
    ):
        if offered is not None:
            if is_discrete != cell.is_discrete:
                raise Rejected("its evidence is for the other time base")
            found.append(replay(cell, offered))
    return best_ranks(found)
