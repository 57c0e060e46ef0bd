"""Ranks of studies that come to rest. Each answer follows from the closed form beside it."""

import pytest

from tests.studies import answer, certified

RELEASE = "\nexperiment release:\n    equilibrate: u = 1\n    u = 0\n"
CONVERGES = "The equilibration converges to a steady state."
EXCHANGE = "A' = k2*B - u*k1*A\nB' = u*k1*A - k2*B\n"


def doses(*values):
    return "".join(f"\nexperiment dose{value}:\n    d = {value}\n    steady outputs: y" for value in values)


def bounds(found):
    return found.verdict, found.rank, found.upper_bound, found.unobservable


def test_a_conserved_total_hides_a_rate_until_a_second_output_shows_it():
    found = answer("conserved_total")
    assert bounds(found) == ("refuted", 2, 2, ("k1", "s"))
    assert (found.observable, found.assumes, found.error_bound) == (("k2",), (CONVERGES,), None)
    assert bounds(answer("conserved_total_two_outputs")) == ("proved", 3, 3, ())


@pytest.mark.parametrize("seed", range(4))
def test_a_steady_state_that_may_be_0_is_assumed_to_be_positive(seed):
    found = answer("boundary_rest", seed=seed)
    assert bounds(found) == ("proved", 3, 3, ())
    assert found.assumes == ("The equilibration converges to a steady state where x is positive.",)


@pytest.mark.parametrize(
    ("model", "rank"),
    [
        # x starts at the root of a cubic, which is negative.
        ("x' = -a - u - b*x - x^3\nx(0) = 0\ny = x", 2),
        # q grows for ever, but reaches no output.
        ("x' = a*(1 + u) - b*x\nq' = x\nx(0) = 0\nq(0) = 0\ny = x", 2),
        # The dose at t = 2 is forgotten.
        ("x' = a*(1 + u) - b*x\nx(0) = 0\ny = x\nwhen t > 2: x = 0", 2),
    ],
)
def test_only_convergence_is_assumed(model, rank):
    found = answer(model + RELEASE)
    assert (bounds(found), found.assumes) == (("proved", rank, rank, ()), (CONVERGES,))


@pytest.mark.parametrize(
    ("model", "rank", "positive"),
    [
        ("x' = b + u + a*x^2/(K^2 + x^2) - c*x\nx(0) = 0\ny = x", 4, "x"),
        ("x' = a*(1 + u)/(1 + (z/K)^n) - b*x\nz' = x - c*z\nx(0) = 0\nz(0) = 1\ny = z", 5, "z"),
        ("x' = a*(1 + u) - b*max(x, 0)\nx(0) = 1\ny = x", 2, "x"),
    ],
)
def test_nonlinear_steady_states_give_ranks_for_almost_all_values(model, rank, positive):
    found = answer(model + RELEASE)
    assert bounds(found) == ("proved", rank, rank, ())
    assert found.assumes == (f"The equilibration converges to a steady state where {positive} is positive.",)


def test_equilibrations_that_share_their_unknowns_are_solved_together():
    # The second has no unknown of its own but under an exponential.
    model = "x' = v*(1 + u) - k*x^2\nx(0) = 0\ny = x\nreal: d" + RELEASE
    _, report, certificate = certified(
        model + RELEASE.replace("release", "mutant") + "    x' = v*exp(d)*(1 + u) - k*x^2"
    )
    assert bounds(report.observability) == ("proved", 3, 3, ())
    assert "exp(d)" in [name for block in certificate["trial"]["rest"]["blocks"] for _, name, _ in block]


@pytest.mark.parametrize("rate", ["tanh(a*x + b*u) - x", "a*(1 + u) - b*x^1.5"])
def test_what_cannot_be_solved_is_known_near_one_point(rate):
    found = answer(f"x' = {rate}\nx(0) = 0\ny = x" + RELEASE)
    assert bounds(found) == ("proved", 2, 2, ())
    assert found.assumes[0].startswith("The unknowns are near these values")
    assert found.assumes[1].startswith("The equilibration converges to the steady state near x = ")


@pytest.mark.parametrize(
    "model",
    [
        "x' = -x*(a + u + c*x)\nx(0) = 1\ny = x",  # dies out, though it has a negative steady state of rank 2
        "x' = a*(x - u)\nx(0) = 2\ny = x",  # runs away from its steady state
        "x' = x*(a - z)\nz' = z*(c*x - u - 1)\nx(0) = 1\nz(0) = 2\ny = x",  # circles it
        "S' = 1 - u - b*S*I\nI' = b*S*I - g*I\nS(0) = 1\nI(0) = 0.1\ny = S",  # ends on a line of them
        "x' = a*exp(-t) + u - c*x\nx(0) = 0\ny = x",
    ],
)
def test_nothing_is_assumed_that_no_run_does(model):
    found = answer(model + RELEASE)
    assert (found.verdict, found.rank) == ("undecided", 0)


def test_only_the_last_value_of_a_switch_in_time_counts():
    # y = (a/c) exp(-c t)
    found = answer("x' = if(t > 5, a, b)*u - c*x\nx(0) = 0\ny = x" + RELEASE)
    assert bounds(found) == ("refuted", 2, 2, ("b",))


def test_a_total_may_be_weighted_by_unknown_volumes():
    found = answer("A' = (B - u*k1*A)/V1\nB' = (u*k1*A - B)/V2\nA(0) = 1\nB(0) = 0\ny = B\ny2 = A" + RELEASE)
    assert (bounds(found), found.assumes) == (("proved", 3, 3, ()), (CONVERGES,))


@pytest.mark.parametrize(
    ("model", "hidden", "why"),
    [
        ("x' = a*(1 + u) - b*x\nx(0) = 1\ny = s*x", ("a", "s"), "scaling 1"),
        ("x' = a*(1 + u) - b*x\ny = x", ("x(0)",), "the steady state forgets it"),
        (EXCHANGE + "y = B\ny2 = A", ("A(0)", "B(0)"), "counts only in a conserved total"),
    ],
)
def test_an_equilibration_forgets_its_start(model, hidden, why):
    found = answer(model + RELEASE)
    assert bounds(found) == ("refuted", found.unknowns - 1, found.unknowns - 1, hidden)
    assert "same conserved totals" in found.assumes[-1]
    assert why in repr(certified(model + RELEASE)[1])


def test_a_known_total_pins_the_scale():
    assert bounds(answer(EXCHANGE + "A(0) = 1\nB(0) = 0\ny = s*B\ny2 = s*A" + RELEASE)) == ("proved", 3, 3, ())


def test_each_steady_output_is_one_number():
    model = "x' = a*d/(K + d) + b - x\nx(0) = 0\ny = x"
    assert bounds(answer(model + doses(1, 2))) == ("refuted", 2, 2, ("K", "a", "b"))
    assert bounds(answer(model + doses(1, 2, 3))) == ("proved", 3, 3, ())
    found = answer(model + doses(0, 1))
    assert (found.unobservable, found.observable, found.undecided) == (("K", "a"), ("b",), ())


def test_an_experiment_that_stays_at_rest_gives_one_number():
    model = "x' = a*u - x^2\nx(0) = 1\ny = x + c\nexperiment control:\n    equilibrate: u = 1\n    u = 1\n"
    assert bounds(answer(model)) == ("refuted", 1, 1, ("a", "c"))
    assert bounds(answer(model + "    at 0: x += 1")) == ("proved", 2, 2, ())
    assert answer(model + "    at 1: u = 2").upper_bound == 2


@pytest.fixture
def without_fields(monkeypatch):
    """As for a study that is too large for them, where the generic bound is the last."""
    monkeypatch.setattr("ratreal.search.study.ranks.find_fields", lambda *_: [])


@pytest.mark.usefixtures("without_fields")
def test_a_new_setting_that_only_an_output_reads_leaves_the_rest_alone():
    model = "x' = a - b*x\nx(0) = 1\ny1 = x + u\ny2 = x^2\nexperiment control:\n    equilibrate: u = 1\n    u = 2\n"
    found = answer(model)
    assert (found.verdict, found.rank, found.likely_rank) == ("likely_false", 1, 1)
    assert answer(model.replace("a - b*x", "a*u - b*x")).verdict == "proved"


@pytest.mark.usefixtures("without_fields")
def test_an_affine_steady_state_is_a_formula_for_the_likely_bound():
    found = answer("x' = a*d + b*d + c - x\nx(0) = 1\ny = x" + doses(1, 2, 3, 4))
    assert (found.verdict, found.likely_rank, found.unobservable) == ("likely_false", 2, ("a", "b"))


def test_a_hill_curve_of_steady_states_holds_for_almost_all_values():
    found = answer("x' = a*d^n/(K^n + d^n) + b - x\nx(0) = 0\ny = x" + doses(0, 1, 2, 3))
    assert bounds(found) == ("proved", 4, 4, ())
    assert found.assumes == ("K and n are positive.", "Each run with steady outputs converges to a steady state.")


def test_a_total_carries_over_from_the_equilibration_to_the_next_steady_state():
    # The data are (T + 1) r(2) and T r(3), where r(u) = u k1/(u k1 + k2).
    first = "\nexperiment dosed:\n    equilibrate: u = 1\n    u = 2\n    at 0: A += 1\n    steady outputs: y"
    second = "\nexperiment plain:\n    u = 3\n    steady outputs: y"
    found = answer(EXCHANGE + "A(0) = T\nB(0) = 0\ny = B" + first + second)
    assert bounds(found) == ("refuted", 2, 2, ("k1", "k2"))


def test_a_total_that_a_later_dose_changes_is_not_taken_from_the_start():
    # The dose leaves A + B at 1 + F, so calling it 1 would give a rank that has nothing to do with F.
    experiment = "\nexperiment dosed:\n    u = 1\n    at 2: A += F\n    steady outputs: y"
    assert answer(EXCHANGE + "A(0) = 1\nB(0) = 0\ny = B" + experiment).rank == 0


@pytest.mark.parametrize(
    "decay",
    [
        pytest.param("z' = -2*z - x*z", id="after the other"),
        pytest.param("z' = -2*z - z^3", id="as a root of its rate"),
        pytest.param("z' = w - 3*z\nw' = z - 3*w\nw(0) = 1", id="in an affine block"),
    ],
)
@pytest.mark.parametrize(
    "data",
    ["r' = c - c*x/(x + z) - r\nr(0) = 0\nsteady outputs: y = r", "steady outputs: y = c - c*x/(x + z)"],
)
def test_a_share_of_two_states_that_decay_is_not_taken_for_0(decay, data):
    """The share tends to 1, so the output tends to 0 whatever c is."""
    text = f"x' = -x\n{decay}\nx(0) = 1\nz(0) = 1\npositive: c\n{data}"
    assert answer(text).verdict == "undecided"
    assert answer(text.replace("x + z", "1 + x + z")).verdict == "proved"
