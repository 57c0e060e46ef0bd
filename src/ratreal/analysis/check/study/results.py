"""The answer for a study."""

from dataclasses import dataclass, field

from ratreal.analysis.check.ode.results import IdentifiabilityResult


@dataclass(frozen=True, kw_only=True)
class StudyResult(IdentifiabilityResult):
    """Which of a study's unknowns are locally identifiable, from its `experiments` together.

    Those in `sufficient_experiments` give the rank on their own. If no further experiment with the same outputs and
    other doses raises it, `enough_experiments` counts them. A scaling adds to each unknown in `shifted`, so that its
    exponential scales. Any multiple of one of the `shifts` may be added to the unknowns, and no output changes.
    `left_out` has the outputs, by experiment, that the rank could not use.
    """

    sufficient_experiments: tuple[str, ...] = ()
    shifted: tuple[str, ...] = ()
    shifts: tuple[dict[str, int], ...] = ()
    left_out: dict[str, tuple[str, ...]] = field(default_factory=dict)
