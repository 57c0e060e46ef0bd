"""The unknowns of an SBML model, with what is known of their values."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

from ratreal.expressions.expression import symbol
from ratreal.formats.biology.sbml import SbmlModel
from ratreal.models.terms import Identifiers


@dataclass(frozen=True)
class Unknown:
    name: str
    nominal: Fraction | None
    bounds: tuple[Fraction | None, Fraction | None]

    @property
    def is_positive(self) -> bool:
        return self.bounds[0] is not None and self.bounds[0] >= 0

    @property
    def is_bounded(self) -> bool:
        """By more than its sign."""
        return self.bounds not in ((None, None), (0, None))


def introduce_unknowns(model: SbmlModel, unknowns: Sequence[Unknown]) -> dict[str, Unknown]:
    """Replaces their values in the model. Of a species, or of what moves, the unknown is the start, called NAME_0."""
    names, varying = Identifiers(model.names), {*model.species, *model.moving}
    named = {names.fresh(f"{each.name}_0") if each.name in varying else each.name: each for each in unknowns}
    model.starts |= {unknown.name: symbol(name) for name, unknown in named.items()}
    return named
