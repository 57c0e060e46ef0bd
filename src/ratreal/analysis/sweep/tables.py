"""A sweep's rows as a summary and as CSV."""

import csv
import io
import itertools
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass
from typing import Any

from ratreal.analysis.report import QUESTIONS, VERDICTS
from ratreal.analysis.sweep.tasks import Row
from ratreal.formats.writers.tables import inert
from ratreal.text import spaced, wrapped

_ERRORS_SHOWN = 5
_FIGURES = dict.fromkeys(QUESTIONS, ("rank", "upper_bound")) | {
    "minimality": ("lower_bound", "upper_bound", "lie_rank")
}
_HEAD = ("model", "states", "neurons", "parameters", "sparsity", "seed")


@dataclass(frozen=True, kw_only=True, repr=False)
class Sweep:
    """The totals over a sweep's `models`, of which this run `checked` some and `resumed` found the rest done.

    `verdicts` counts each verdict of each question. `first_errors` holds the model and message of the first
    few of the `errors`. The rows themselves are in the file `output`.
    """

    output: str
    models: int
    checked: int
    resumed: int
    errors: int
    seconds: float
    verdicts: dict[str, dict[str, int]]
    first_errors: tuple[dict[str, str], ...]

    def to_json(self) -> dict[str, Any]:
        """What `ratreal sweep --json` prints."""
        return {"format": 1, **asdict(self), "first_errors": [dict(error) for error in self.first_errors]}

    def __repr__(self) -> str:
        lines = wrapped(
            f"{self.output}: {self.models:,} model{'s' * (self.models != 1)}, {self.checked:,} checked in "
            f"{self.seconds:.1f} s, {self.resumed:,} done before, {self.errors:,} with an error."
        )
        if self.verdicts:
            lines += ["", " " * 20 + "".join(f"{spaced(verdict):>14}" for verdict in VERDICTS)]
        for question, counts in self.verdicts.items():
            title = spaced(question).capitalize()
            lines.append(f"{title:<20}" + "".join(f"{counts[verdict]:>14,}" for verdict in VERDICTS))
        lines += [""] * bool(self.errors)
        for error in self.first_errors:
            text = f"{error['model']}: {''.join(error['error'].splitlines()[:1])}"
            lines += wrapped(text, hanging=2, most=4)
        if self.errors > len(self.first_errors):
            lines.append(f"… and {self.errors - len(self.first_errors):,} more, which the file gives.")
        return "\n".join(lines)


def summarize(rows: Iterable[Row], output: str, checked: int, seconds: float) -> Sweep:
    verdicts = {question: dict.fromkeys(VERDICTS, 0) for question in QUESTIONS}
    models = errors = 0
    first_errors = []
    for row in rows:
        models += 1
        errors += "error" in row
        if "error" in row and errors <= _ERRORS_SHOWN:
            first_errors.append({"model": row["model"], "error": row["error"]})
        for question in QUESTIONS:
            if row.get(question):
                verdicts[question][row[question]["verdict"]] += 1
    return Sweep(
        output=output,
        models=models,
        checked=checked,
        resumed=models - checked,
        errors=errors,
        seconds=seconds,
        verdicts={question: counts for question, counts in verdicts.items() if any(counts.values())},
        first_errors=tuple(first_errors),
    )


def csv_lines(rows: Iterable[Row]) -> Iterator[bytes]:
    header: list[object] = [*_HEAD]
    for question, figures in _FIGURES.items():
        header += [question, *(f"{question}_{figure}" for figure in figures)]
    for cells in itertools.chain([[*header, "unobservable", "error"]], map(_cells, rows)):
        line = io.StringIO()
        csv.writer(line).writerow(map(inert, cells))
        yield line.getvalue().encode(errors="backslashreplace")


def _cells(row: Row) -> list[object]:
    cells = [row.get(name) for name in _HEAD]
    for question, figures in _FIGURES.items():
        cells += [(row.get(question) or {}).get(name) for name in ("verdict", *figures)]
    return [*cells, " ".join((row.get("observability") or {}).get("unobservable", ())), row.get("error")]
