"""The unknowns of an SBML model, with what is known of their values."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction

from ratreal.expressions.expression import symbol
from ratreal.formats.biology.sbml import SbmlModel
from ratreal.formats.biology.terms import Identifiers
from ratreal.models.study import Study


@dataclass(frozen=True)
class Unknown:
    name: str
    nominal: Fraction | None
    bounds: tuple[Fraction | None, Fraction | None]

    @property
    def is_positive(self) -> bool:
        return self.bounds[0] is not None and self.bounds[0] >= 0


def with_unknowns(model: SbmlModel, unknowns: Sequence[Unknown], build: Callable[[list[str]], Study]) -> Study:
    """The study that `build` makes of the unknowns' names. Of a species, or of what moves, the start is the unknown."""
    names, varying = Identifiers(model.names), {*model.species, *model.moving}
    named = {}
    for unknown in unknowns:
        name = names.fresh(f"{unknown.name}_0") if unknown.name in varying else unknown.name
        model.starts[unknown.name] = symbol(name)
        named[name] = unknown
    study = build(list(named))
    positive = tuple(name for name, unknown in named.items() if unknown.is_positive)
    return replace(
        study,
        model=replace(study.model, positive=positive, real=tuple(named.keys() - set(positive))),
        bounds={name: each.bounds for name, each in named.items() if each.bounds not in ((None, None), (0, None))},
        nominal={name: unknown.nominal for name, unknown in named.items() if unknown.nominal is not None},
    )
