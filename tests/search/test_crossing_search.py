"""Whole checks of studies and ODE models whose rank lies beyond a switch, each with its certificate."""

import json
import random
from decimal import Decimal
from itertools import islice
from pathlib import Path

import pytest

import ratreal
from ratreal.formats.json_text import parse_json, whole_or_decimal
from ratreal.formats.ode import read_ode
from ratreal.proofs.study.posed import PosedStudy
from ratreal.search.study.crossing import crossed_ranks
from ratreal.search.study.crossing.stretched import stretched_rank
from ratreal.watch import Watch

STUDIES = Path(__file__).parents[1] / "data" / "studies"
TANK = "h' = q - k*relu(h - H); h(0) = 0; y = h"


def read(text):
    return read_ode(text.replace("; ", "\n"))


def as_in_a_file(certificate):
    return parse_json(json.dumps(certificate).encode(), whole_or_decimal)


def checked(model, **options):
    report = ratreal.check(model, only="observability", seed=1, **options)
    verification = ratreal.verify(model, as_in_a_file(report.certificate()))
    assert verification.valid, verification.reason
    assert set(verification.claims["observability"].get("assumes", [])) <= set(report.observability.assumes)
    return report.observability


@pytest.mark.parametrize(
    ("name", "verdicts", "rank"),
    [
        ("switch_at_1", {"proved"}, 2),
        ("switch_at_2", {"undecided"}, 1),
        ("one_number", {"undecided", "likely_false", "refuted"}, 1),
        ("unknown_dose_time", {"proved"}, 3),
        ("crossed_kink", {"proved"}, 3),
        ("unreached_kink", {"undecided", "refuted"}, 1),
        ("reached_kink", {"proved"}, 3),
    ],
)
def test_the_known_traps(name, verdicts, rank):
    result = checked(ratreal.load(STUDIES / f"{name}.ode"))
    assert result.verdict in verdicts
    assert result.rank == rank


@pytest.mark.parametrize(
    ("text", "rank"),
    [
        ("x' = -if(t < 100, a, if(t < 200, b, c))*x*z; z' = -d*z; x(0) = 1e6; z(0) = 1e4; y = x", 4),
        ("x' = -if(t < T1, a, if(t < T2, b, if(t < T3, c, d)))*x; x(0) = 1; y = x; end: 1/100", 7),
        ("g' = -ka*g; c' = ka*g/V - k*c; g(0) = 0; c(0) = 0; y = c; at 0, 12: c += 1; at 240: g += 100", 3),
        ("x' = -x/T + if(t < 500, 0, exp(d)); x(0) = 1; y = x; real: d; positive: T", 2),
        ("x' = r*x; x(0) = 1; y = x; when x > 1000: x = x*f; bounds: f in [0, 1]", 2),
        ("c' = -k*c; c(0) = 0; y = E*c^n/(K^n + c^n); at 24: c += 5; positive: k, E, K, n", 3),
        ("x' = s - k*x^2*if(t < 30, 1, if(t < 60, f, 1)); y = x; equilibrate: x = 1; positive: s, k, f", 3),
        ("x' = r*x*(1 - x/K) - if(x > 500, h, 0); x(0) = 10; y = x", 3),
        ("c' = if(t > 5, r, 0) - k*c; e' = c^(3/2); c(0) = 0; e(0) = 1; y1 = c; y2 = e", 2),
        ("x' = log(x - 5); x(0) = 1; y = x; experiment A:;     x' = if(t < 1, a, b)*x", 2),
        ("inputs: u; x' = -k*x + if(t < 3, 0, b*u + c*u^2); x(0) = 1; y = x", 3),
    ],
)
def test_what_acts_only_later_is_found(text, rank):
    assert checked(read(text)).rank == rank


@pytest.mark.parametrize(
    ("text", "rank"),
    [
        ("h' = q - k*relu(h - H); h(0) = 0; y = s*h", 3),
        ("x' = if(t < tau, -a*x, -(b + c)*x); x(0) = 1; y = x", 3),
        ("x' = -k*x; x(0) = 1; y = x; when x < a*b: x = 1", 2),
        ("x' = a*x; x(0) = 1; y = if(t < 5, 0, x); at tau: x = f*x; bounds: tau in [1, 2]", 2),
    ],
)
def test_no_attempt_exceeds_the_true_rank(text, rank):
    posed = PosedStudy(read(f"{text}; experiment run:"))
    bounds = crossed_ranks(posed, len(posed.unknowns), random.Random(1), Watch())
    assert max(found.rank for found in islice(bounds, 4)) == rank


def test_a_stiff_study_is_told_its_rank_at_other_times_and_stays_undecided():
    result = checked(read("x' = -1e9*(x - z); z' = -if(t < 10, a, b)*x; x(0) = 0; z(0) = 1; y = z"))
    assert (result.verdict, result.rank, result.upper_bound) == ("undecided", 1, 2)
    assert "The rank is 2 if the gaps between the switch times are stretched" in result.reason


def test_the_powers_of_a_stretch_factor_are_not_separate_data():
    assert stretched_rank(PosedStudy(ratreal.load(STUDIES / "one_number.ode")), 2, random.Random(1), Watch()) <= 1


@pytest.mark.parametrize(
    ("text", "options", "verdict", "rank"),
    [
        ("t' = 1; t(0) = 0; c' = r*relu(t - 2) - ke*c; c(0) = 1; y = c", {}, "proved", 2),
        ("h' = q - k*relu(h - H); h(0) = 0; y = s*h", {}, "refuted", 3),
        ("x' = a*relu(x - 1) + b*relu(1 - x) + c; y = x; positive: a, b, c, x", {}, "proved", 4),
        ("x' = a*relu(t - 1) + b*relu(t - 2); y = x", {"experiments": 2}, "proved", 4),
        ("inputs: u in {0, 1}; h' = u - k*relu(h - H); h(0) = 0; y = h", {}, "proved", 2),
        ("inputs: u; x' = u; y = x + a*relu(-x - H); x(0) = 1; positive: H", {}, "proved", 2),
        ("inputs: u; x' = u; y = x + a*relu(-x - H); x(0) = 1; positive: H, u", {}, "refuted", 0),
        ("c' = -ke*c; c(0) = 1; y1 = c; y2 = c - slope*relu(c - 1 - margin)", {}, "undecided", 1),
    ],
)
def test_an_ode_model_is_followed_across_its_kinks(text, options, verdict, rank):
    result = checked(read(text), **options)
    assert (result.verdict, result.rank) == (verdict, rank)


@pytest.fixture(scope="module")
def report():
    return ratreal.check(read(TANK), only="observability", seed=1)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda c: c["crossings"]["observability"]["plan"]["legs"][0].update(sightings=1), "a rank of 1"),
        (lambda c: c["crossings"]["observability"]["plan"]["moves"].update(H=Decimal(-1)), "outside the domain"),
        (lambda c: c["crossings"]["observability"].update(drive=1), "none to cross"),
        (lambda c: c.pop("crossings"), "a rank of 0"),
        (lambda c: c.update(assumes={}), "states no assumption"),
    ],
)
def test_a_forged_crossing_of_an_ode_model_is_rejected(report, change, reason):
    certificate = as_in_a_file(report.certificate())
    change(certificate)
    assert reason in ratreal.verify(read(TANK), certificate).reason


def test_the_start_is_told_across_a_kink_too_and_from_nowhere_else():
    model = read("x' = 1; x(0) = 0; y = a*relu(x - 2)")
    found = ratreal.check(model, seed=1)
    assert (found.observability_at_x0.verdict, found.minimality.verdict) == ("proved", "proved")
    certificate = as_in_a_file(found.certificate())
    assert ratreal.verify(model, certificate)
    certificate["crossings"]["observability_at_x0"]["plan"]["moves"]["Δx"] = Decimal(3)
    assert "another start" in ratreal.verify(model, certificate).reason


def test_a_crossed_kink_is_proved_where_it_is_reached(report):
    assert (report.observability.verdict, report.observability.rank) == ("proved", 3)
    assert report.observability.assumes[:2] == ("At the start, h < H.", "In time, h rises to H.")
    assert ratreal.verify(read(TANK), as_in_a_file(report.certificate())).valid


@pytest.mark.parametrize(("start", "is_assumed"), [("0", False), ("1", True)])
def test_a_side_that_the_known_start_proves_is_not_assumed(start, is_assumed):
    model = read(f"h' = q - k*h - w*max(h - H, 0); y = h; h(0) = {start}; positive: q, k, w, H")
    report = ratreal.check(model, only="observability_at_x0", seed=1)
    claim = ratreal.verify(model, as_in_a_file(report.certificate())).claims["observability_at_x0"]
    assert claim["verdict"] == "proved"
    for assumes in (report.observability_at_x0.assumes, claim["assumes"]):
        assert any(sentence.startswith("At the start") for sentence in assumes) == is_assumed
