"""Whether a trial bounds a rank on the domain.

Lemma. The rank that `replay` takes holds where `domain` says, if the jet starts at a regular point with the known
values, and that point is either in the domain or modulo a prime with independent `stand_ins`.
"""

from dataclasses import replace

from ratreal.expressions.expression import symbols_in
from ratreal.proofs.ode.domain import domain_of
from ratreal.proofs.ode.placement import outside
from ratreal.proofs.ode.problems import Problems
from ratreal.proofs.ode.program import Program
from ratreal.proofs.ode.replay import replayed_rank
from ratreal.proofs.ode.trials import BallStart, ModularStart, OdeTrial, Singular, longest_jet
from ratreal.proofs.reading import Rejected
from ratreal.proofs.study.expansion import LONGEST_JET, output_rows, rank_of
from ratreal.proofs.study.points import ResiduePoint
from ratreal.watch import Tick


def lower_bound(question: str, problems: Problems, trial: OdeTrial, tick: Tick) -> int:
    program = problems.for_jets(question)
    if program is None or trial.point.at_x0 != bool(program.initial):
        raise Rejected(f"the jet for {question} does not start at a regular point with the known values")
    if isinstance(trial.point, ModularStart) and not program.seeds_at(True).are_independent:
        raise Rejected(f"for {question} it treats functions as independent that may not be")
    if trial.length > longest_jet(program):
        raise Rejected(f"the jet for {question} is longer than any search would take")
    if isinstance(trial.point, BallStart):
        _check_domain(question, program, trial.point)
    if not program.initial:  # each experiment's rows are complete by then, however many there are
        trial = replace(trial, length=min(trial.length, len(problems.model.states + problems.model.parameters) + 1))
    try:
        if isinstance(trial.point, ResiduePoint):
            return _forward_rank(question, program, trial.point, trial.length, tick)
        return replayed_rank(question, program, trial, tick)
    except Singular:
        raise Rejected(f"the jet for {question} starts where the model is not defined") from None


def _forward_rank(question: str, program: Program, point: ResiduePoint, length: int, tick: Tick) -> int:
    """Along the unknowns alone, as for a study."""
    if question != "observability" or program.exponents or length > LONGEST_JET:
        raise Rejected(f"for {question} its prime is too small")
    return rank_of(point, [output_rows(program, point, length, program.unknowns, tick)], tick)


def _check_domain(question: str, program: Program, point: BallStart) -> None:
    domain = domain_of(program)
    chosen = set(symbols_in(domain.input_kinks))
    if len(point.other_inputs) > len(program.variables) or any(set(other) - chosen for other in point.other_inputs):
        raise Rejected(f"for {question} it joins jets that differ in more than the side of an input's kink")
    for each in point.under_each_input():
        if names := outside(program, each, domain.positive):
            remedy = "" if names[0] in program.positive else '. If it need not be, list it in a line "real: ..."'
            raise Rejected(f"the jet for {question} starts outside the domain, with {names[0]} not positive{remedy}")
