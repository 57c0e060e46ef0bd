"""What the global search reports."""

from dataclasses import dataclass, field
from typing import Any

from ratreal.expressions.expression import Expression


@dataclass(frozen=True)
class Uniqueness:
    """`identifiable` is globally, locally, at least locally or no. `evidence` is proved or sampled.

    Of `locally`, a proof covers only that there is a second value. That there are finitely many is sampled.
    """

    identifiable: str
    evidence: str
    error_bound: float | None = None


@dataclass(frozen=True)
class Twin:
    """A checked symmetry. Can it carry a point of the domain to another? `positive` is yes, never or unknown."""

    images: dict[str, Expression]
    positive: str


@dataclass(frozen=True)
class Findings:
    """`solutions` are those of the reduced model, and `positive` says whether a second one can lie in the domain.

    `certificate` is for `check_solutions`. `reason` says why something is left open.
    """

    variables: dict[str, Uniqueness] = field(default_factory=dict)
    functions: dict[str, Uniqueness] = field(default_factory=dict)
    solutions: int | None = None
    solutions_evidence: str | None = None
    symmetries: tuple[Twin, ...] = ()
    positive: str | None = None
    certificate: Any = None
    reason: str = ""
