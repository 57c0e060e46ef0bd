"""A higher rank for an ODE model, from what its outputs show after the solution has crossed a kink."""

import random
from collections.abc import Iterator

from ratreal.expressions.expression import steps
from ratreal.proofs.ode.problems import Problems
from ratreal.search.ode.ranks import Outcome, Rank
from ratreal.watch import Watch


def ranks_across_kinks(
    problems: Problems, least: int, most: int, rng: random.Random, watch: Watch
) -> Iterator[Outcome]:
    """Ever higher outcomes for "observability", above `least`."""
    if least >= most or not any(step.operation == "sqrt" for step in steps(problems.whole.roots)):
        return
    from ratreal.proofs.study.crossing.models import as_study
    from ratreal.search.study.crossing import crossed_ranks

    if (study := as_study(problems)) is None:
        return
    posed, names = study
    watch.begin("kinks")
    for found in crossed_ranks(posed, most, rng, watch):
        if found.rank > least:
            least = found.rank
            yield Outcome(Rank(least, {names[name] for name in found.moved or ()}), crossed=found)
