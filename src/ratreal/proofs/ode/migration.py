"""Certificates of 0.1.0, which have no field `assumes`. What comes out of here is checked like any other.

They knew no domain, so a true claim may have its point outside. With nothing unknown they claimed a rank of 0 of 0,
where the states are now asked about. Either gets a point of the domain if one of a few shows its rank.
"""

import random
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from ratreal.proofs.claims import Claims
from ratreal.proofs.ode.certificate import OdeEvidence
from ratreal.proofs.ode.domain import domain_of
from ratreal.proofs.ode.lower_bounds import lower_bound
from ratreal.proofs.ode.placement import into_domain, outside, true_points
from ratreal.proofs.ode.problems import Problems
from ratreal.proofs.ode.program import Program
from ratreal.proofs.ode.trials import BallStart, OdeTrial
from ratreal.proofs.reading import Rejected
from ratreal.watch import Tick

# As many as the search of 0.1.0 drew.
_DRAWS = 24


def migrated(claims: Claims, evidence: OdeEvidence, problems: Problems, tick: Tick) -> tuple[Claims, OdeEvidence]:
    trials = dict(evidence.trials)
    if problems.asks_for_states and claims.get("observability", {}).get("upper_bound") == 0:
        full = len(problems["observability"].names)
        claims = claims | {"observability": claims["observability"] | {"rank": full, "upper_bound": full}}
    for question, claim in claims.items():
        program, rank = problems.for_jets(question), claim["lie_rank" if question == "minimality" else "rank"]
        if program is None or rank == 0:
            trials.pop(question, None)
            continue
        for trial in _candidates(program, trials.get(question), tick):
            with suppress(Rejected):
                if lower_bound(question, problems, trial, tick) >= rank:
                    trials[question] = trial
                    break
    # More states are now shown to rest, and a witness need not speak of those.
    witnesses = {
        question: [{n: w for n, w in weights.items() if n in problems[question].program.variables} for weights in found]
        for question, found in evidence.witnesses.items()
    }
    return claims, replace(evidence, trials=trials, witnesses=witnesses)


def _candidates(program: Program, old: OdeTrial | None, tick: Tick) -> Iterator[OdeTrial]:
    positive, rng = domain_of(program).positive, random.Random(0)
    if old is not None and not outside(program, old.point, positive):
        return
    length = len(program.variables) + 1 if old is None else old.length
    precision = old.point.precision if old and isinstance(old.point, BallStart) else 128 + 12 * length
    if old is not None and isinstance(old.point, BallStart):
        yield OdeTrial(into_domain(program, _in_the_same_order(program, old.point), positive, rng, tick), length)
    for spread in range(1 if program.seeds_at(True).are_independent else _DRAWS):
        yield OdeTrial(next(true_points(program, positive, rng, tick, precision, spread)), length)


def _in_the_same_order(program: Program, point: BallStart) -> BallStart:
    """Shifted until all is positive, which keeps each state on its side of a threshold."""
    with point.arithmetic():
        values = {name: float(point.draw(name)) for name in program.unknowns + program.inputs}
    return replace(point, moves={name: value + 1 - min(values.values()) for name, value in values.items()})
