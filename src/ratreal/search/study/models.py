"""The rank of a large ODE model from known initial values, taken as a study's is: along its unknowns alone."""

import random
from collections.abc import Iterator
from contextlib import suppress

from ratreal.proofs.ode.program import Program
from ratreal.proofs.ode.trials import OdeTrial, Singular, longest_jet
from ratreal.proofs.study.expansion import LONGEST_JET
from ratreal.proofs.study.points import residue_point
from ratreal.search.ode.ranks import Rank
from ratreal.search.study.spans import StudyResidueSpan
from ratreal.watch import Watch

_FIRST_LENGTH = 8


def forward_ranks(program: Program, most: int, rng: random.Random, watch: Watch) -> Iterator[Rank]:
    """Ever higher ones, up to the order that a generic start could need. Its functions must be independent."""
    span, length = StudyResidueSpan(residue_point(rng), program.unknowns, watch.tick), _FIRST_LENGTH // 2
    with suppress(Singular):
        source = span.source(program, 0)
        while span.rank < most and length <= len(program.variables) and length < LONGEST_JET:
            length = min(2 * length, longest_jet(program))
            watch.update(f"rank {span.rank} of at most {most}, order {length - 1}")
            if new := source.add(length):
                needed, (moved, free) = max(new) // len(program.outputs) + 1, span.kernel()
                yield Rank(span.rank, set(moved), free, OdeTrial(span.point, needed))
