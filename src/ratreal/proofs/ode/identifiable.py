"""Whether a function of the unknowns is locally identifiable.

Lemma. A checked direction changes no Taylor coefficient of any output. So a function that it changes, on every open
set, is not identifiable. If the proved rank meets the bound that the directions give, they span all that the outputs
miss. The gradient of a function that none of them changes is then a combination of the coefficients' gradients, and
the outputs determine the function locally.
"""

import random
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from ratreal.errors import RatrealError
from ratreal.expressions.expression import Expression, derivative, number, symbols_in
from ratreal.proofs.ode.certificate import OdeEvidence
from ratreal.proofs.ode.domain import domain_of
from ratreal.proofs.ode.fields import FieldWitness, VectorField
from ratreal.proofs.ode.placement import outside, true_points
from ratreal.proofs.ode.problems import Problems
from ratreal.proofs.ode.program import Program
from ratreal.proofs.ode.replay import replayed_rank
from ratreal.proofs.ode.trials import OdeTrial, Singular
from ratreal.proofs.ode.witnesses import scaling_fields, upper_bound
from ratreal.proofs.ode.zero import is_proved_nonzero, is_proved_zero
from ratreal.watch import Tick

GLOBALLY, LOCALLY, AT_LEAST_LOCALLY, NO, UNDECIDED = "globally", "locally", "at least locally", "no", "undecided"


@dataclass(frozen=True)
class LocalProof:
    """For `evidence` on observability whose witnesses hold, and whose jet shows `rank`."""

    problems: Problems
    evidence: OdeEvidence
    rank: int
    tick: Tick

    @cached_property
    def is_exact(self) -> bool:
        fields = self.evidence.vector_fields
        return self.rank == upper_bound("observability", self.problems, self.evidence.witnesses, fields)

    @cached_property
    def directions(self) -> list[VectorField]:
        """The scalings, the vector fields, and a shift of each unknown that no output depends on."""
        scalings = [own for own in self.evidence.witnesses.get("observability", ()) if own]
        fields = self.evidence.vector_fields.get("observability", FieldWitness()).directions
        shifts = (VectorField(name, {name: number(1)}) for name in self.problems["observability"].dropped)
        return [*scaling_fields(scalings), *fields, *shifts]

    def verdict(self, function: Expression) -> str:
        """`function` is in the unknowns."""
        names = set(symbols_in([function]))
        acting = (own for own in self.directions if not names.isdisjoint(own.entries))
        changes = [derivative([function], own.entries, self._slopes(function))[0] for own in acting]
        changes = [change for change in changes if not is_proved_zero(change, self.tick)]
        if any(is_proved_nonzero(change, self.problems.whole.positive) for change in changes):
            return NO
        return AT_LEAST_LOCALLY if self.is_exact and not changes else UNDECIDED

    def are_independent(self, functions: Sequence[Expression]) -> bool:
        """On some open set of the domain."""
        program = self._program(functions)
        positive = domain_of(program).positive
        with suppress(RatrealError):
            for point in true_points(program, positive, random.Random(0), self.tick):
                if not outside(program, point, positive):
                    with suppress(Singular):
                        if replayed_rank("observability", program, OdeTrial(point, 1), self.tick) == len(functions):
                            return True
        return False

    def _slopes(self, function: Expression) -> dict[Expression, Expression]:
        return self._program([function]).slopes

    def _program(self, functions: Sequence[Expression]) -> Program:
        own = self.problems["observability"].program
        positive = own.positive.union(self.problems.whole.positive)
        return Program((), tuple(symbols_in(functions)), (), (), tuple(functions), {}, positive=positive, real=own.real)
