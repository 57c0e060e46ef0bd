"""What a certificate claims, whether that follows from proved bounds, and what `verify` returns."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

from ratreal.proofs.reading import INTEGER, TEXT, Rejected, converted, each, read_fields
from ratreal.proofs.verdicts import verdict_of
from ratreal.storable import storable
from ratreal.text import assumption_lines, bounds_text, spaced, wrapped

CLAIM_FIELDS = {
    "observability": ("verdict", "rank", "upper_bound", "unobservable"),
    "observability_at_x0": ("verdict", "rank", "upper_bound"),
    "accessibility": ("verdict", "rank", "upper_bound"),
    "minimality": ("verdict", "lower_bound", "upper_bound", "lie_rank"),
}

# What a relu network's generic observability assumes, unless every region was tested.
IN_ONE_REGION = "The state lies in the linear region that holds x0."

# Ends the setting of a verification in which only the output's memory bounds the size.
TIME_INVARIANT_RIVALS = ", with minimality against time-invariant systems only"

Claims = dict[str, dict[str, Any]]


@storable
@dataclass(frozen=True, repr=False)
class Verification:
    """Whether a certificate holds. It is true in an `if` exactly when it is `valid`.

    The claims are on the model with the states in `observe` as its outputs, and over that many `experiments`.
    A claim that rests on assumptions lists them under "assumes". If `timed_out`, it is neither accepted nor rejected.
    """

    valid: bool
    reason: str
    claims: Claims
    observe: tuple[int, ...] | None = None
    experiments: int = 1
    timed_out: bool = False

    def __bool__(self) -> bool:
        return self.valid

    def to_json(self) -> dict[str, Any]:
        """What `ratreal verify --json` prints."""
        return {"format": 1, **asdict(self), "observe": None if self.observe is None else list(self.observe)}

    def __repr__(self) -> str:
        lines = wrapped(self.reason)
        for question, claim in self.claims.items():
            noun = "states needed:" if question == "minimality" else "rank"
            lines.append(f"  {spaced(question):<21}{claim['verdict']:<11}{noun} {bounds_text(*_range(claim))}")
            lines += assumption_lines(claim.get("assumes", ()), 4)
        return "\n".join(lines)


def claims_of(report: Mapping[str, Any]) -> Claims:
    """The part of a report that is proved."""
    claims = {
        question: {name: report[question][name] for name in names}
        for question, names in CLAIM_FIELDS.items()
        if report[question] is not None
    }
    for claim in claims.values():
        if claim["verdict"] == "likely_false":
            claim.update({"verdict": "undecided"} | ({"unobservable": []} if "unobservable" in claim else {}))
    return claims


def read_claims(data: Any) -> Claims:
    if not isinstance(data, Mapping) or not data or not set(data) <= set(CLAIM_FIELDS):
        raise Rejected("its claims are missing, or on a question that does not exist")
    codecs = {"verdict": TEXT, "unobservable": converted(each(TEXT), list, tuple)}
    return {
        question: read_fields(data[question], f"the claim on {question}", {n: codecs.get(n, INTEGER) for n in names})
        for question, names in CLAIM_FIELDS.items()
        if question in data
    }


def check_claim(question: str, claim: Mapping[str, Any], least: int, most: int, full: int, counted: int = 0) -> None:
    """`least` is the rank that the jets show. `counted` is a lower bound on the size by other means."""
    claimed_least, claimed_most = _range(claim)
    if not 0 <= claim.get("lie_rank", claimed_least) <= min(least, claimed_least) or claimed_least > max(
        least, counted
    ):
        raise Rejected(f"for {question} the jets show a rank of {least}, which is not what it claims")
    if not most <= claimed_most <= full:
        raise Rejected(f"for {question} the evidence shows a bound of {most}, and it claims {claimed_most}")
    follows = verdict_of(claimed_least, claimed_most, full)
    if claim["verdict"] != follows:
        raise Rejected(f"the bounds that it claims make {question} {follows}, and it says otherwise")


def _range(claim: Mapping[str, Any]) -> tuple[int, int]:
    """The lower and the upper bound that are claimed."""
    return claim["rank"] if "rank" in claim else claim["lower_bound"], claim["upper_bound"]
