"""What `identify` answers of a study, and what `verify` accepts of it."""

import json
import pickle

import pytest

import ratreal
from ratreal import RatrealError
from ratreal.formats.ode import read_ode
from ratreal.proofs.study.posed import PosedStudy
from ratreal.proofs.study.side_by_side import rational_part, whole_study
from ratreal.watch import TimeUp
from tests.analysis.test_identify import identified, verdicts
from tests.support import DATA

ORAL = """
gut' = -ka*gut
c' = ka*gut/V - ke*c
gut(0) = dose
c(0) = 0
y = c
positive: ka, ke, V
experiment low: dose = 1
experiment high: dose = 2
"""
# The opening shows a^2 and a sum. The dose then tells all three.
LATER = """
x' = -a^2*x
z' = -(b + c)*z
x(0) = 1
z(0) = 1
outputs: x, z
experiment one:
    at 1: x += a, z += b
"""
DOSED = """
x' = -k*x
x(0) = x0
y = s*x
positive: k, s, x0, F
experiment one:
    at 1: x += F
"""


def study(name):
    return ratreal.load(DATA / "studies" / f"{name}.ode")


def whole(text):
    return whole_study(PosedStudy(read_ode(text)), lambda: None)


def test_a_plain_study_gets_its_twin():
    result = identified(ORAL, functions=["ka + ke", "gut[high]*ka/V"])
    assert set(verdicts(result.parameters).values()) == {"locally"}
    assert set(verdicts(result.functions).values()) == {"globally"}
    assert (result.solutions, result.positive, result.experiments, result.left_open) == (2, "yes", 2, ())
    assert result.symmetries[0]["ka"] == "ke"
    assert read_ode(result.reduced.text()).experiments == read_ode(ORAL).experiments
    assert pickle.loads(pickle.dumps(result)).to_json() == result.to_json()


def test_a_twin_is_not_said_to_lie_within_the_bounds():
    result = identified(ORAL + "bounds: ka in [1, 2], ke in [0.1, 0.2]")
    assert result.left_open == ("Whether a second solution lies within the bounds is not decided.",)
    assert identified("x' = -k^2*x\ny = x\nbounds: k in [-2, -1]\nexperiment one:").positive == "unknown"


def test_a_shortfall_that_is_no_scaling_gets_a_vector_field_and_a_reduced_model():
    result = identified(
        "x' = -(a*b + c + b^2)*d*x\ny = x\nexperiment A: d = 1\nexperiment B: d = 2", functions=["x[B]"]
    )
    assert (result.rank, result.upper_bound, len(result.vector_fields), len(result.combinations)) == (3, 3, 2, 3)
    assert verdicts(result.states) == {"x[A]": "globally", "x[B]": "globally"}
    assert result.functions["x[B]"].identifiable == "globally"
    reduced = ratreal.check(read_ode(result.reduced.text()), only="observability").observability
    assert (reduced.verdict, reduced.rank) == ("proved", 3)


def test_a_part_gives_neither_its_twin_nor_its_shortfall():
    result = identified(LATER, functions=["a^2", "b + c"])
    assert set(verdicts(result.parameters).values()) == {"at least locally"}
    assert set(verdicts(result.functions).values()) == {"globally"}
    assert (result.rank, result.symmetries, result.vector_fields, result.solutions) == (3, (), (), None)


def test_scalings_give_fields_combinations_and_functions():
    result = identified(DOSED, functions=["F/x(0)", "F + x0"])
    assert verdicts(result.parameters) == {"F": "no", "k": "globally", "s": "no", "x0": "no"}
    assert verdicts(result.functions) == {"F/x(0)": "at least locally", "F + x0": "no"}
    assert result.vector_fields == ({"F": "F", "s": "-s", "x0": "x0"},)
    assert set(result.combinations) == {"F/x0", "k", "s*x0"}


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("one_sided_scaling", {"d": "no", "k": "globally", "s": "no", "v": "globally"}),
        ("conserved_total", {"k1": "no", "k2": "at least locally", "s": "no"}),
        ("switch_at_1", {"a": "globally", "b": "at least locally"}),
        ("switch_at_2", {"a": "globally", "b": "undecided"}),
        ("one_number", {"a": "no", "b": "no"}),
        ("reached_kink", {"ke": "globally", "margin": "at least locally", "slope": "at least locally"}),
    ],
)
def test_the_known_cases(name, expected):
    result = identified(study(name))
    assert verdicts(result.parameters) == expected
    assert result.left_open


def test_a_logarithmic_output_tells_what_its_argument_does():
    result = identified("x' = -k*x\ny = log10(x)\nexperiment one:")
    assert (verdicts(result.parameters), verdicts(result.states)) == ({"k": "globally"}, {"x": "globally"})
    assert (result.solutions, result.left_open) == (1, ())


def test_side_by_side_is_the_model_that_one_would_write():
    found = whole(
        "inputs: u\nx' = if(t < 9, d*t, b) - k*x*u\ny = x\npositive: x\nbounds: k in [1, 2], -1 < b < 0\nend: 5\n"
        "experiment A:\n    d = 1\n    start: 2\n    x(0) = 3\nexperiment B:\n    d = b\n    at 0: x += 1"
    )
    written = read_ode(
        """
        inputs: u
        outputs: "y[A]", "y[B]"
        "x[A]"' = t + 2 - k*"x[A]"*u
        "x[B]_"' = b*t - k*"x[B]_"*u
        "x[A]"(0) = 3
        "x[B]_"(0) = "x[B]" + 1
        "y[A]" = "x[A]"
        "y[B]" = "x[B]_"
        positive: k, "x[B]"
        real: b
        """
    )
    assert (found.model, found.is_whole, found.is_bounded) == (written, True, True)


@pytest.mark.parametrize(
    ("line", "has_opening"),
    [
        ("at 1: x += 1", True),
        ("steady outputs: y\n    outputs: y", True),
        ("x' = if(t < 1, -k*x, 0)", True),
        ("at tau: x += 1", False),
        ("equilibrate: x = 1", False),
        ("x' = if(k < 1, -k*x, 0)", False),
        ("x' = -abs(k)*x", False),
        ("y = x\nwhen x < 1: x = 2", False),
    ],
)
def test_what_is_not_plain(line, has_opening):
    text = f"x' = -k*x\nx(0) = 5\ny = x\nbounds: k in [0.1, 0.5]\nexperiment one:\n    {line}"
    assert whole(text) is None
    assert (rational_part(PosedStudy(read_ode(text)), lambda: None) is not None) == has_opening


def test_what_the_study_has_is_not_called_missing(monkeypatch):
    monkeypatch.setattr("ratreal.analysis.identify.stages.combinations_hold", lambda *arguments: False)
    result = identified("x' = -k*x\ny = s*x\nexperiment one:")
    assert len(result.combinations) == result.rank == 2
    assert not any("combination" in sentence for sentence in result.left_open)


def test_the_rank_survives_a_limit(monkeypatch):
    def endless(*arguments, **options):
        raise TimeUp

    monkeypatch.setattr("ratreal.analysis.identify.stages.check_ode", endless)
    result = identified(ORAL)
    assert (result.timed_out, result.rank) == (True, 3)
    assert set(verdicts(result.parameters).values()) == {"at least locally"}


@pytest.mark.parametrize(
    "change",
    [
        {"unknowns": {"s": "at least locally"}},
        {"unknowns": {"k": "no"}},
        {"unknowns": {"k": "globally"}},
        {"unknowns": {"q": "at least locally"}},
        {"functions": [{"formula": [["symbol", "F"]], "identifiable": "at least locally"}]},
        {"combinations": [[["symbol", "s"]]]},
        {"combinations": [[["symbol", "k"]], [["symbol", "k"], ["^", 0, 2]]]},
        {"combinations": [[["symbol", "F"], ["symbol", "x0"], ["/", *pair]] for pair in ((0, 1), (1, 0))]},
        {"part": 1},
    ],
)
def test_a_false_claim_is_rejected(change, dosed):
    assert not ratreal.verify(read_ode(DOSED), dosed | change)


@pytest.fixture(scope="module")
def dosed():
    return json.loads(json.dumps(identified(DOSED).certificate()))


def test_a_part_does_not_pass_for_the_whole(dosed):
    assert not ratreal.verify(read_ode(DOSED), dosed | {"whole": dosed["part"]})
    assert not ratreal.verify(read_ode(DOSED), dosed["part"])
    assert not ratreal.verify(read_ode(ORAL), dosed)
    assert not ratreal.verify(read_ode("x' = -k*x\ny = x"), dosed)


def test_a_cut_does_not_hide_what_it_determines():
    certificate = identified(study("conserved_total")).certificate()
    for claim in ({"k2": "no"}, {"k1": "at least locally"}):
        assert not ratreal.verify(study("conserved_total"), certificate | {"unknowns": claim})


def test_what_is_refused():
    with pytest.raises(RatrealError, match="lists its own experiments"):
        ratreal.identify(read_ode(ORAL), experiments=2)
    with pytest.raises(RatrealError, match="dose is not an unknown"):
        ratreal.identify(read_ode(ORAL), functions=["dose"])


def test_scalings_reduce_a_study_to_a_study():
    reduced = identified(DOSED + "w' = q\nw(0) = 0\noutputs: y").reduced
    assert reduced.definitions == {"p1": "F/x0", "p2": "s*x0"}
    written = "x' = -k*x\nw' = 1\nx(0) = 1\nw(0) = 0\ny = p2*x\npositive: k, p1, p2\nexperiment one:\n    at 1: x += p1"
    found, wanted = read_ode(reduced.text()), read_ode(written)
    assert (found.model, found.experiments) == (wanted.model, wanted.experiments)


def test_a_scaling_does_not_carry_a_negative_value_to_1():
    result = identified(DOSED.replace("x0, F", "F"))
    assert (result.reduced, len(result.combinations)) == (None, 3)


def test_a_scaling_is_not_followed_out_of_bounds_that_decide_a_switch():
    result = identified(DOSED.replace("-k*x", "if(x0 > 2, -k*x, 0)") + "bounds: x0 in [3, 4]")
    assert (result.reduced, len(result.combinations)) == (None, 3)
    assert identified(DOSED + "bounds: x0 in [3, 4]").reduced.definitions == {"p1": "F/x0", "p2": "s*x0"}
