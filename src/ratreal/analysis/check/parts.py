"""What single outputs determine. It stays determined when further data leave the whole rank open."""

from collections.abc import Iterable
from dataclasses import dataclass

from ratreal.analysis.check.report import Report

# Each output costs a check of its own.
MOST_PARTS = 8


@dataclass(frozen=True)
class KnownFromParts:
    names: frozenset[str] = frozenset()
    assumes: tuple[str, ...] = ()


def known_from(reports: Iterable[Report], undecided: Iterable[str]) -> KnownFromParts:
    """Only a rank that meets its proved bound counts, so that no chance of error is added."""
    left, known = set(undecided), KnownFromParts()
    for found in (report.to_json()["observability"] for report in reports):
        is_proved = found["rank"] == found["upper_bound"] and "error_bound" not in found
        if is_proved and (new := left.intersection(found["observable"]) - known.names):
            known = KnownFromParts(known.names | new, (*known.assumes, *found.get("assumes", ())))
    return known
