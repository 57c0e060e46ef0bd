"""What `criteria` returns."""

from dataclasses import asdict, dataclass, fields
from typing import Any, Literal, Self

from ratreal.storable import storable
from ratreal.text import spaced, wrapped

Verdict = Literal["proved", "refuted", "likely_false", "undecided", "not_applicable"]

_WITNESSES_SHOWN = 2  # the JSON has them all
_TITLES = {
    "coordinate_subspace_trivial": "O_c(A, C) = {0}",
    "semi_algebraic_observability": "Semi-algebraic observability",
    "span_reachability": "Span-reachability",
    "lemma_3": "Lemma 3: R(Σ) minimal",
    "lemma_5": "Lemma 5: R_aux minimal",
    "lemma_6": "Lemma 6: R_aux observable and reachable",
    "lemma_7": "Lemma 7: full transcendence degree of the map",
    "lemma_8a": "Lemma 8a: R_aux algebraically reachable",
    "lemma_8b": "Lemma 8b: R_aux observable, σ and A injective",
    "lemma_8c": "Lemma 8c: the same, semi-algebraically",
    "lemma_9": "Lemma 9: R_aux semi-algebraically observable",
}


@storable
@dataclass(frozen=True, repr=False)
class Finding:
    """A verdict with its reason, and the polynomials, identities, points or states that bear it out.

    `error_bound` goes with "likely_false". `degree`, where reachability is undecided, is that up to
    which no polynomial vanishes on the reachable set.
    """

    verdict: Verdict
    reason: str
    witness: tuple[str, ...] = ()
    error_bound: float | None = None
    degree: int | None = None

    @property
    def holds(self) -> bool:
        return self.verdict == "proved"

    @property
    def fails(self) -> bool:
        return self.verdict in ("refuted", "likely_false")

    def because(self, reason: str) -> "Finding":
        """The same verdict and witness, for something that follows."""
        return Finding(self.verdict, reason, self.witness, self.error_bound)

    def to_json(self) -> dict[str, Any]:
        present = {name: value for name, value in asdict(self).items() if value is not None}
        return present | {"witness": list(self.witness)}

    def __repr__(self) -> str:
        return "\n".join([spaced(self.verdict), *_details(self, set())])


@storable
@dataclass(frozen=True, kw_only=True, repr=False)
class _Findings:
    @classmethod
    def all(cls, finding: Finding) -> Self:
        return cls(**{field.name: finding for field in fields(cls)})

    def to_json(self) -> dict[str, Any]:
        return {name: finding.to_json() for name, finding in vars(self).items()}

    def lines(self, shown: set[tuple[str, ...]]) -> list[str]:
        if len(set(vars(self).values())) == 1:
            return _entry("All", next(iter(vars(self).values())), shown)
        titles = {name: _TITLES.get(name, spaced(name).capitalize()) for name in vars(self)}
        return [line for name, finding in vars(self).items() for line in _entry(titles[name], finding, shown)]

    def __repr__(self) -> str:
        return "\n".join(self.lines(set()))


@dataclass(frozen=True, kw_only=True, repr=False)
class NetworkFindings(_Findings):
    """The notions of section V for the network Σ itself."""

    accessibility: Finding
    algebraic_reachability: Finding
    span_reachability: Finding
    coordinate_subspace_trivial: Finding
    minimality: Finding


@dataclass(frozen=True, kw_only=True, repr=False)
class SystemFindings(_Findings):
    """The notions of section V for a rational system: a network's R_aux, or the model itself."""

    polynomial: Finding
    semi_algebraic_observability: Finding
    rational_observability: Finding
    algebraic_observability: Finding
    observability: Finding
    algebraic_reachability: Finding
    span_reachability: Finding
    accessibility: Finding


@dataclass(frozen=True, kw_only=True, repr=False)
class LemmaFindings(_Findings):
    """Whether each lemma's hypothesis holds. 8a, 8b and 8c are the three parts of Lemma 8."""

    lemma_3: Finding
    lemma_5: Finding
    lemma_6: Finding
    lemma_7: Finding
    lemma_8a: Finding
    lemma_8b: Finding
    lemma_8c: Finding
    lemma_9: Finding


@storable
@dataclass(frozen=True, kw_only=True, repr=False)
class Criteria:
    """The findings for one model. `network` is None unless the model is a network."""

    seed: int
    summary: str
    network: NetworkFindings | None
    system: SystemFindings
    lemmas: LemmaFindings
    notes: tuple[str, ...] = ()

    def to_json(self) -> dict[str, Any]:
        """What `ratreal criteria --json` prints."""
        return {
            "format": 1,
            "seed": self.seed,
            "summary": self.summary,
            "network": None if self.network is None else self.network.to_json(),
            "system": self.system.to_json(),
            "lemmas": self.lemmas.to_json(),
            "notes": list(self.notes),
        }

    def __repr__(self) -> str:
        sections = {
            "The network Σ": self.network,
            "The rational system" + ("" if self.network is None else " R_aux"): self.system,
            "The lemmas' hypotheses": self.lemmas,
        }
        lines = wrapped(f"({self.summary})", 2)
        shown: set[tuple[str, ...]] = set()
        for title, findings in sections.items():
            lines += [] if findings is None else ["", title, *findings.lines(shown)]
        return "\n".join([*lines, "", *wrapped(" ".join([*self.notes, f"Seed {self.seed}."]))])


def _entry(title: str, finding: Finding, shown: set[tuple[str, ...]]) -> list[str]:
    return [f"  {title:<50}{spaced(finding.verdict)}", *_details(finding, shown)]


def _details(finding: Finding, shown: set[tuple[str, ...]]) -> list[str]:
    """A witness is printed where it first occurs."""
    lines = wrapped(finding.reason, 4)
    if finding.witness not in shown:
        shown.add(finding.witness)
        lines += [line for text in finding.witness[:_WITNESSES_SHOWN] for line in wrapped(text, 6, most=2)]
        if (rest := len(finding.witness) - _WITNESSES_SHOWN) > 0:
            lines.append(f"      … and {rest} more")
    return lines
