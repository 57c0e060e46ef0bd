"""The questions, and what proved bounds say of them."""

from typing import Literal, get_args

Verdict = Literal["proved", "refuted", "likely_false", "undecided"]
VERDICTS = get_args(Verdict)
QUESTIONS = ("observability", "observability_at_x0", "accessibility", "minimality")


def verdict_of(least: int, most: int, full: int) -> Verdict:
    """What proved bounds say about whether a rank or size is `full`."""
    assert least <= most, "a lower bound exceeds an upper bound"
    return "proved" if least == full else "refuted" if most < full else "undecided"
