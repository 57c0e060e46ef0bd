"""Global identifiability: which unknowns are unique, how many solutions there are, and the symmetries between them."""

import random
from collections.abc import Iterator, Mapping

from ratreal.errors import TooLarge
from ratreal.expressions.expression import Expression, first_irrational
from ratreal.proofs.ode.program import Program
from ratreal.proofs.ode.solutions import rational_functions, with_bare_outputs
from ratreal.proofs.ode.trials import Singular
from ratreal.search.ode.solutions.findings import Findings, Twin, Uniqueness
from ratreal.search.ode.solutions.inquiry import Inquiry
from ratreal.watch import Watch

__all__ = ["Findings", "Twin", "Uniqueness", "global_findings"]


def global_findings(
    program: Program, functions: Mapping[str, Expression], rng: random.Random, watch: Watch
) -> Iterator[Findings]:
    """Ever better findings, at least one. A function that is too long or not rational gets no verdict."""
    program = with_bare_outputs(program)
    if first_irrational(program.roots) or program.exponents:
        yield Findings(reason="Uniqueness is decided for rational models only.")
        return
    try:
        inquiry = Inquiry(program, rational_functions(program, functions), rng, watch)
    except TooLarge:
        yield Findings(reason="The equations are too long to be expanded, which uniqueness needs.")
    except (Singular, ZeroDivisionError):
        yield Findings(reason="The model or a function has a pole at the start.")
    else:
        last = None
        for findings in inquiry.run():
            if findings != last:
                yield (last := findings)
