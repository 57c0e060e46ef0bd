import random
from collections import Counter
from dataclasses import replace

import pytest

import ratreal
from property_tests.stress.cases import CASES, Disagreement


@pytest.mark.parametrize(
    ("name", "count", "expected"),
    [
        ("ode", 60, {"proved", "refuted", "undecided"}),
        ("powers", 15, {"proved", "refuted"}),
        ("compare", 25, {"proved", "refuted"}),
        ("sensors", 10, {"smallest"}),
    ],
)
def test_the_slow_computation_agrees(name, count, expected):
    outcomes = Counter(outcome for seed in range(count) for outcome in CASES[name](random.Random(seed)))
    assert expected <= set(outcomes)


def test_a_wrong_verdict_is_noticed(monkeypatch):
    compare = ratreal.compare
    monkeypatch.setattr(ratreal, "compare", lambda *pair, **options: replace(compare(*pair), verdict="proved"))
    with pytest.raises(Disagreement, match="the outputs differ"):
        [CASES["compare"](random.Random(seed)) for seed in range(25)]
