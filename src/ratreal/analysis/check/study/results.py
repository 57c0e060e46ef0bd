"""What `check` returns for a study."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from ratreal.analysis.check.ode.results import IdentifiabilityResult
from ratreal.analysis.check.report import Report
from ratreal.proofs.verdicts import QUESTIONS
from ratreal.text import aside, assumption_lines, spaced, wrapped

# A longer name runs on into its row, and does not push the other rows aside.
_WIDEST_NAME = 40


@dataclass(frozen=True, kw_only=True)
class StudyResult(IdentifiabilityResult):
    """Which of a study's unknowns are locally identifiable, from its `experiments` together.

    Those in `sufficient_experiments` give the rank on their own. Up to `saturation_error_bound`, if there is one, no
    further experiment with the same outputs and other doses raises it. A scaling adds to each unknown in `shifted`, so
    that its exponential scales. `left_out` has the outputs, by experiment, that the lower bound could not use.
    """

    sufficient_experiments: tuple[str, ...] = ()
    saturation_error_bound: float | None = None
    shifted: tuple[str, ...] = ()
    left_out: Mapping[str, tuple[str, ...]] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True, repr=False)
class StudyReport(Report):
    """It prints a table, with a row for each unknown."""

    _rows: tuple[tuple[str, str, str], ...] = ()

    def __repr__(self) -> str:
        lines = ["A study", *aside(self._summary)]
        lines += [*(line for warning in self.warnings for line in wrapped(f"Warning: {warning}", 2, hanging=2)), ""]
        if self._rows:
            width = min(_WIDEST_NAME, max(len(row[0]) for row in (_HEADINGS, *self._rows)))
            lines += [
                f"  {name:<{width}}  {answer:<14}{why}".rstrip() for name, answer, why in (_HEADINGS, *self._rows)
            ]
            lines.append("")
        for question in QUESTIONS:
            if (result := getattr(self, question)) is not None:
                lines.append(f"{spaced(question).capitalize():<21}{spaced(result.verdict):<14}{result.figures(self)}")
                lines += wrapped(result.reason, 2) + assumption_lines(result.assumes, 2)
        return "\n".join([*lines, "", *wrapped(f"{self._footnote} Seed {self.seed}.".strip())])


_HEADINGS = ("Unknown", "Identifiable", "Why not")
