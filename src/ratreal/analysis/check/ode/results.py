"""The answers for an ODE model, which add to those for a network."""

from dataclasses import dataclass, field

from ratreal.analysis.check.report import ObservabilityResult, RankResult, Report
from ratreal.text import bounds_text


@dataclass(frozen=True, kw_only=True)
class OdeRankResult(RankResult):
    """The rank is full at `unknowns`. Up to `error_bound`, it is at most `likely_rank`."""

    unknowns: int
    likely_rank: int | None = None
    error_bound: float | None = None

    def figures(self, report: Report) -> str:
        is_settled = self.rank in (self.upper_bound, self.likely_rank)
        span = bounds_text(self.rank, self.rank if is_settled else self.upper_bound)
        return f"rank {span} of {self.unknowns}"


@dataclass(frozen=True, kw_only=True)
class IdentifiabilityResult(OdeRankResult, ObservabilityResult):
    """Which states are locally observable, and which parameters locally identifiable.

    Of the `unobservable`, those in `proved_unobservable` are moved by one of the `scalings` or
    `vector_fields`, or reach no output. The rest, and the `observable`, hold up to `error_bound` if there is one. The
    `undecided` are in neither list. Once the
    rank is settled, knowing the `must_fix` variables in `fix` determines all others. A scaling maps
    names to exponents of λ. `invariants` is given only if the scalings explain the whole shortfall,
    and `vector_fields` only if they explain more than the scalings. Where a parameter is not determined,
    `enough_experiments` of this kind show all that any number do, up to `saturation_error_bound` if there is one.
    """

    observable: tuple[str, ...]
    proved_unobservable: tuple[str, ...]
    must_fix: int | None
    fix: tuple[str, ...] | None
    scalings: tuple[dict[str, int], ...]
    invariants: tuple[str, ...] | None
    experiments: int
    undecided: tuple[str, ...] = ()
    vector_fields: tuple[dict[str, str], ...] | None = None
    enough_experiments: int | None = None
    saturation_error_bound: float | None = None
    _gap: str = field(default="", repr=False)
