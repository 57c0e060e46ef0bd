import pytest

import ratreal
from ratreal.search.network import rounding

SATURATED = {"A": [[2, -1, -1], [0.5, -2, -1.5], [3, -2, -3]], "B": [[2, 1.5], [-1, 3], [3, 3]], "x0": [60, 0, 0]}


def is_verified(seed):
    network = ratreal.Network(**SATURATED, C=[1, -3, -1], activation="erf")
    return bool(ratreal.verify(network, ratreal.check(network, seed=seed).certificate()))


@pytest.mark.parametrize("always_up_to", [0, 16])
def test_check_claims_no_rank_in_balls_that_verify_rounds_away(always_up_to, monkeypatch):
    monkeypatch.setattr(rounding, "_ALWAYS_UP_TO", always_up_to)
    assert is_verified(505948349)
