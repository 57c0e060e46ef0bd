"""What the checkers of steady states and of crossings hand to the rest."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from ratreal.models.study import Formulas
from ratreal.proofs.study.points import RealPoint, StudyPoint


@dataclass(frozen=True, kw_only=True)
class AtRest:
    """A point, with the steady states of some experiments there. A rank there is a lower bound, as it `assumes`.

    By experiment, `starts` has every state's value after the equilibration, and `outputs` the steady outputs. Their
    formulas are in the unknowns and in the symbols that the point is `given`, of which those in `positive` are
    assumed to be so. `evidence` is JSON data from which the checker makes the same again. The `real` point
    meets what is assumed of the unknowns, so it must choose any further sides of switches too.
    """

    point: StudyPoint
    real: RealPoint
    starts: Mapping[str, Formulas] = field(default_factory=dict)
    outputs: Mapping[str, Formulas] = field(default_factory=dict)
    positive: frozenset[str] = frozenset()
    assumes: tuple[str, ...] = ()
    evidence: Any = None


@dataclass(frozen=True, kw_only=True)
class CrossedRank:
    """A proved lower bound on the whole study's rank, given what it `assumes`, from these `experiments`.

    `moved` names the unknowns without whose column that rank is still reached, if that is known. It is reached
    without all of the `free` at once.
    """

    rank: int
    assumes: tuple[str, ...] = ()
    experiments: tuple[str, ...] = ()
    moved: frozenset[str] | None = None
    free: tuple[str, ...] | None = None
    evidence: Any = None
