"""A higher rank for an ODE model, from what its outputs show after the solution has crossed a kink."""

import random
from collections.abc import Iterator

from ratreal.expressions.expression import steps
from ratreal.proofs.ode.problems import Problems
from ratreal.search.ode.ranks import Outcome, Rank
from ratreal.watch import Watch

# Each value of the finite inputs costs a whole search.
_MOST_VALUES = 3


def ranks_across_kinks(
    question: str, problems: Problems, least: int, most: int, rng: random.Random, watch: Watch
) -> Iterator[Outcome]:
    """Ever higher outcomes for a question on observability, above `least`."""
    if least >= most or not any(step.operation == "sqrt" for step in steps(problems.whole.roots)):
        return
    from ratreal.proofs.study.crossing.models import as_study
    from ratreal.search.study.crossing import crossed_ranks

    values = range(min(len(problems.model.modes), _MOST_VALUES))
    for drive in (*values, *[-1] * bool(problems.model.free_inputs)):
        if least >= most or (study := as_study(problems, question, drive)) is None:
            return
        posed, names, shifts = study
        watch.begin("kinks")
        for found in crossed_ranks(posed, most, rng, watch, shifts):
            if found.rank > least:
                least = found.rank
                yield Outcome(Rank(least, {names[name] for name in found.moved or ()}), crossed=found, drive=drive)
