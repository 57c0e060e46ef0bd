"""What `identify` returns."""

import copy
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ratreal.analysis.identify.reduction import ReducedModel
from ratreal.errors import RatrealError, located
from ratreal.formats.files import check_destination, write_whole
from ratreal.formats.signatures import REDUCED_MODEL
from ratreal.proofs.ode.identifiable import AT_LEAST_LOCALLY, GLOBALLY, LOCALLY, NO, UNDECIDED
from ratreal.storable import storable
from ratreal.text import WIDTH, aside, assumption_lines, bounds_text, counted, listed, wrapped

EVIDENCE = ("proved", "bounded", "sampled")
_VERDICTS = (GLOBALLY, LOCALLY, AT_LEAST_LOCALLY, NO, UNDECIDED)
# Of combinations and definitions, and of vector fields and symmetries, in the report. The JSON has all.
_MOST_FORMULAS, _MOST_MAPS = 24, 3
_MOST_LINES = 12
_COLUMN, _UNBROKEN = 18, "\N{NO-BREAK SPACE}"
_POSITIVE = {
    "yes": "A second solution can be {}.",
    "never": "No second solution is {}.",
    "unknown": "Whether a second solution can be {} is open.",
}
_AS_UNKNOWN = "With no parameter and every initial value given, the initial values are taken as unknown."


@storable
@dataclass(frozen=True)
class Identifiability:
    """`evidence` is None for what is undecided. `error_bound` goes with "bounded"."""

    identifiable: str = UNDECIDED
    evidence: str | None = None
    error_bound: float | None = None

    def to_json(self) -> dict[str, Any]:
        bound = {} if self.error_bound is None else {"error_bound": self.error_bound}
        return {"identifiable": self.identifiable, "evidence": self.evidence, **bound}


@storable
@dataclass(frozen=True, kw_only=True, repr=False)
class Identification:
    """What the outputs determine of an ODE model's parameters, unknown initial `states` and given `functions`.

    `rank` and `upper_bound` are proved bounds. `combinations` are independent and at least locally identifiable.
    No output changes along the `vector_fields`, nor under the `symmetries`. `solutions` counts over the complex
    numbers, and a continuum as one. `positive` says whether a second one can be real, and positive in each unknown
    that is not declared real. `left_open` has a sentence for each thing that is missing.
    """

    seed: int
    experiments: int
    unknowns: int
    rank: int = 0
    upper_bound: int
    solutions: int | None = None
    solutions_evidence: str | None = None
    positive: str | None = None
    parameters: Mapping[str, Identifiability]
    states: Mapping[str, Identifiability]
    functions: Mapping[str, Identifiability]
    combinations: tuple[str, ...] = ()
    combinations_evidence: str | None = None
    vector_fields: tuple[Mapping[str, str], ...] = ()
    symmetries: tuple[Mapping[str, str], ...] = ()
    reduced: ReducedModel | None = None
    assumes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    left_open: tuple[str, ...] = ()
    timed_out: bool = False
    _summary: str
    _real: tuple[str, ...] = ()
    _frees_starts: bool = False
    _certificate: Mapping[str, Any] | None = field(default=None, compare=False)

    def to_json(self) -> dict[str, Any]:
        """What `ratreal identify --json` prints."""
        figures = ("seed", "experiments", "unknowns", "rank", "upper_bound", "solutions", "solutions_evidence")
        reduced = self.reduced and {
            "definitions": dict(self.reduced.definitions),
            "implicit": list(self.reduced.implicit),
            "notes": list(self.reduced.notes),
            "text": self.reduced.text(),
        }
        return {
            "format": 1,
            **{name: getattr(self, name) for name in (*figures, "positive")},
            **{
                group: {name: own.to_json() for name, own in getattr(self, group).items()}
                for group in ("parameters", "states", "functions")
            },
            "combinations": list(self.combinations),
            "combinations_evidence": self.combinations_evidence,
            "vector_fields": list(map(dict, self.vector_fields)),
            "symmetries": list(map(dict, self.symmetries)),
            "reduced": reduced,
            **{name: list(getattr(self, name)) for name in ("assumes", "warnings", "left_open")},
            "timed_out": self.timed_out,
        }

    @property
    def has_certificate(self) -> bool:
        """False if a limit came before the rank."""
        return self._certificate is not None

    def certificate(self) -> dict[str, Any]:
        """All that is proved, with its evidence, as JSON data for `ratreal.verify`."""
        if self._certificate is None:
            raise RatrealError("nothing was proved before the limit, so there is no certificate. Allow more time.")
        return copy.deepcopy(dict(self._certificate))

    def save_reduced(self, path: str | os.PathLike[str]) -> None:
        """Write the reduced model as a `.ode` file. A file that holds anything else is not replaced."""
        with located(path):
            check_reduced_suffix(Path(path))
            check_destination(Path(path), (), REDUCED_MODEL)
            if self.reduced is None:
                raise RatrealError(f"there is no reduced model to write. {' '.join(self.left_open)}")
            write_whole(Path(path), self.reduced.text().encode())

    def __repr__(self) -> str:
        lines = aside(self._summary)
        lines += (line for warning in self.warnings for line in wrapped(f"Warning: {warning}", 2, hanging=2))
        lines += ["", *self._table(), ""]
        for title, text in self._findings():
            lines += wrapped(f"{title:<{_COLUMN}}{text}", hanging=_COLUMN, most=_MOST_LINES)
        return "\n".join([*lines, *assumption_lines(self.assumes, 0), "", f"Seed {self.seed}."]).replace(_UNBROKEN, " ")

    def _table(self) -> Iterator[str]:
        """One row for each verdict and kind of evidence, so that it stays short for many parameters."""
        named = [*self.parameters.items(), *((f"{name}(0)", own) for name, own in self.states.items())]
        yield f"{'Identifiable':<18}{'Evidence':<10}Unknowns"
        for verdict in _VERDICTS:
            for evidence in (*EVIDENCE, None):
                if names := [name for name, own in named if (own.identifiable, own.evidence) == (verdict, evidence)]:
                    yield from wrapped(f"{verdict:<18}{evidence or '':<10}{', '.join(names)}", hanging=28)
        for text, own in self.functions.items():
            yield from wrapped(f"{own.identifiable:<18}{own.evidence or '':<10}the function {text}", hanging=28, most=3)

    def _findings(self) -> Iterator[tuple[str, str]]:
        yield "Rank", f"{bounds_text(self.rank, self.upper_bound)} of {counted(self.unknowns, 'unknown')}"
        if self._frees_starts:
            yield "", _AS_UNKNOWN
        single = {spelling for name in (*self.parameters, *self.states) for spelling in (name, f'"{name}"')}
        names = {text: name for name, text in self.reduced.definitions.items()} if self.reduced else {}
        combined = [text for text in dict.fromkeys([*self.combinations, *names]) if text not in single or text in names]
        if combined:
            texts = _formulas([f"{names[text]} = {text}" if text in names else text for text in combined])
            yield "Combinations", texts if self.combinations_evidence == "proved" else f"(sampled) {texts}"
        if self.solutions is not None:
            yield "Solutions", f"{self.solutions}{self._counted()} ({self.solutions_evidence}). {self._second()}"
        elif self.positive == "yes":
            yield "Solutions", f"More than 1. {self._second()}"
        for images in self.symmetries[:_MOST_MAPS]:
            yield "Symmetry", _symmetry_text(images)
        if len(self.symmetries) > _MOST_MAPS:
            yield "", f"and {len(self.symmetries) - _MOST_MAPS} more, which --json gives"
        for sentence in self.reduced.notes if self.reduced else ():
            yield "Reduced model", sentence
        for sentence in self.left_open:
            yield "Left open", sentence

    def _counted(self) -> str:
        if self.rank == self.unknowns:
            return ""
        is_explicit = self.reduced is not None and not self.reduced.implicit
        return " of the reduced model" if is_explicit else " for the values of the combinations"

    def _second(self) -> str:
        verdicts = {**self.parameters, **self.states}
        signed = [n + "(0)" * (n in self.states) for n in self._real if verdicts[n].identifiable != GLOBALLY]
        place = signed and f"in the model's domain, where {listed(signed, 6, 'and')} may be negative"
        return _POSITIVE.get(self.positive or "", "").format(place or "real and positive")


def check_reduced_suffix(path: Path) -> None:
    if path.suffix.lower() != ".ode":
        raise RatrealError("a reduced model is a .ode file. Give it that extension.")


def _formulas(texts: list[str]) -> str:
    """No line ends inside a short formula."""
    shown = [text.replace(" ", _UNBROKEN) if len(text) < WIDTH // 2 else text for text in texts[:_MOST_FORMULAS]]
    more = len(texts) - len(shown)
    return ", ".join(shown) + f" and {more} more, which --json gives" * (more > 0)


def _symmetry_text(images: Mapping[str, str]) -> str:
    parts, names = [], list(images)
    for name, image in images.items():
        if images.get(image) != name:
            parts.append(f"{name} → {image}")
        elif names.index(name) < names.index(image):
            parts.append(f"{name} ↔ {image}")
    return _formulas(sorted(parts, key=lambda part: "↔" not in part))
