"""The global search, on models whose solutions are known by hand."""

import pickle
import random

import pytest
from flint import nmod

from ratreal.errors import TooLarge
from ratreal.expressions.expansion import expand
from ratreal.expressions.expression import symbol
from ratreal.proofs.ode.courses import Trajectory
from ratreal.proofs.ode.observed import RationalProgram
from ratreal.search.ode.solutions import global_findings
from ratreal.search.ode.solutions.inquiry import Inquiry
from ratreal.search.ode.solutions.sample import Sample
from ratreal.search.ode.solutions.solver import Solver
from ratreal.watch import TimeUp, Watch
from tests.solutions import findings_of, formula, named, posed

ORAL = "g' = -a*g; x' = a*g - e*x; y = x/V"
CONSTANT = "inputs: u; w' = 0; x' = (a*w + b)*x + a*b*u; y1 = x; y2 = w"
LATENT = "S' = -b*S*I; L' = b*S*I - a*L; I' = a*L - g*I; y = I"

# The text, the experiments, what is unique, what has several values, the solutions, and whether a second is positive.
KNOWN = [
    (ORAL, 1, "", "a e", 2, "yes"),
    (ORAL + "; g(0) = 100; x(0) = 0", 1, "", "a e V", 2, "yes"),
    ("g' = -a*g; x' = a*g - e*x; y = x; g(0) = 100; x(0) = 0", 1, "a e", "", 1, None),
    (LATENT, 1, "I b", "S L a g", 2, "yes"),
    (CONSTANT, 1, "w x", "a b", 2, "yes"),
    (CONSTANT, 2, "a b w[1] w[2] x[1] x[2]", "", 1, None),
    ("x' = -k^2*x; y = x", 1, "x", "k", 2, "never"),
    ("x' = -k^2*x; y = x; real: k", 1, "x", "k", 2, "yes"),
    ("x' = -k^3*x; y = x", 1, "x", "k", 3, "never"),
    ("x' = -k*x; y = x^2", 1, "k", "x", 2, "never"),
    ("x' = -k*x + 1; y = x^2", 1, "k x", "", 1, None),
    ("inputs: u in {0, 1}; x' = a*u + b*(1 - u); y = x", 1, "a b x", "", 1, None),
    ("inputs: u in {-1, 1}; x' = a^2*u + a*(u^2 - 1); y = x", 1, "x", "a", 2, "never"),
    ("x' = a*t + a*b; y = x", 1, "a b x", "", 1, None),
    # Second solutions that lie outside F_p for most points.
    ("x' = (a^3 - 3*a)*x + b^2 + b^3*x^2; y = x", 1, "b x", "a", 3, "unknown"),
    ("x' = (a^7 + a)*x + (b^3 + a*b); y = x", 1, "x", "a b", 21, "unknown"),
    # The gauge cuts each orbit in two points, and then in three.
    ("x' = -(a^2 + b^2)*x; y = x", 1, "x", "", 1, None),
    ("x' = (a^2 + b^2)^2*x; y = x", 1, "x", "", 2, "unknown"),
    ("x' = (a^3 + b^3)*x + c^2; y = x", 1, "x", "c", 2, "never"),
]


@pytest.mark.parametrize("is_sampled_only", [False, True])
@pytest.mark.parametrize(("text", "experiments", "unique", "several", "solutions", "positive"), KNOWN)
def test_known_solutions(text, experiments, unique, several, solutions, positive, is_sampled_only, monkeypatch):
    if is_sampled_only:
        monkeypatch.setattr(Inquiry, "_prove", lambda *_: None)
    found = findings_of(text, experiments=experiments, seed=is_sampled_only)
    assert named(found.variables, "globally") == set(unique.split())
    assert named(found.variables, "locally") == set(several.split())
    is_unproved = is_sampled_only and "(0)" in text and solutions > len(found.symmetries) + 1
    assert found.solutions == solutions
    assert "a later term" in found.reason if is_unproved else found.reason == ""
    assert found.positive in (positive, "unknown" if is_sampled_only else positive)
    evidence = {found.variables[name].evidence for name in unique.split()}
    assert evidence <= ({"sampled"} if is_sampled_only else {"proved"})


def test_the_twin_of_the_oral_dose_is_exact_and_the_findings_pickle():
    found = pickle.loads(pickle.dumps(findings_of(ORAL + "; g(0) = 100; x(0) = 0")))
    ((images, positive),) = [(twin.images, twin.positive) for twin in found.symmetries]
    wanted = {"a": symbol("e"), "e": symbol("a"), "V": formula("V*e/a")}
    assert expand([images[name] for name in wanted], "aeV") == expand(list(wanted.values()), "aeV")
    assert (images.keys(), positive) == (wanted.keys(), "yes")


def test_an_exchange_of_states_that_start_from_the_exchanged_parameters_is_found():
    found = findings_of("x' = (a + b)*x + p + q; p' = a^2; q' = b^2; p(0) = a; q(0) = b; y = x")
    assert [twin.images for twin in found.symmetries] == [{"a": symbol("b"), "b": symbol("a")}]


def test_functions_get_verdicts_of_their_own():
    found = findings_of(
        ORAL, ["a + e", "x/V", "a - e", "a*g/V", "V", "exp(a)", "other", "1/(a*e - e*a)", "(a + e + V + x)^40"]
    ).functions
    assert {key: (verdict.identifiable, verdict.evidence) for key, verdict in found.items()} == {
        "a + e": ("globally", "proved"),
        "x/V": ("globally", "proved"),
        "a - e": ("locally", "proved"),
        "a*g/V": ("locally", "proved"),
        "V": ("no", "sampled"),
    }


def test_numbers_for_the_parameters_give_what_symbols_do(monkeypatch):
    monkeypatch.setattr(Inquiry, "_prove", lambda *_: None)
    with_symbols = findings_of(LATENT)
    found_by_numbers = []
    from_numbers = Solver._from_numbers

    def too_large(*_):
        raise TooLarge("as if the relation had swollen")

    def recorded(solver, effort):
        found_by_numbers.append(from_numbers(solver, effort))
        return found_by_numbers[-1]

    monkeypatch.setattr("ratreal.search.ode.solutions.solver.equations_from", too_large)
    monkeypatch.setattr(Solver, "_from_numbers", recorded)
    monkeypatch.setattr(Solver, "_first_terms", lambda *_: [])
    with_numbers = findings_of(LATENT)
    assert any(found_by_numbers)
    assert (with_numbers.variables, with_numbers.solutions) == (with_symbols.variables, 2)


def test_few_unknowns_are_solved_for_at_time_0_when_no_relation_is_short():
    """A forced epidemic, whose input-output relation has thousands of terms."""
    text = "s' = m*(1 - s) - (b + p)*i*s; i' = (b + p)*i*s - m*i; p' = -w*q; q' = w*p; y = i"
    found = findings_of(text)
    assert (named(found.variables, "locally"), found.solutions, found.positive) == ({"w", "q"}, 2, "never")


def test_a_start_at_which_the_rank_never_settles_gets_no_guess():
    found = findings_of("p' = -p; q' = -q; x' = k*(p - q)^2 + a; p(0) = 1; q(0) = 1; y = x")
    assert (named(found.variables, "globally"), found.solutions) == ({"a", "x"}, None)
    assert "k" not in found.variables
    assert "special" in found.reason


def test_a_candidate_that_differs_only_in_a_late_term_is_no_solution():
    found = findings_of("x' = 1; x(0) = 0; y = a^2*x + a*x^40")
    assert (found.variables["a"].identifiable, found.solutions) == ("globally", 1)


def test_a_second_solution_is_not_claimed_while_a_term_has_not_shown_itself():
    found = findings_of("x' = 1; w' = x^60; x(0) = 0; w(0) = 0; y = a^2*x + a*w^60")
    assert (found.variables["a"].identifiable, found.solutions) == ("at least locally", None)


def test_a_model_that_is_not_rational_gets_a_reason_and_no_verdict():
    found = findings_of("x' = -exp(k)*x; y = x")
    assert (found.variables, found.solutions) == ({}, None)
    assert "rational" in found.reason


@pytest.mark.parametrize(
    "text", ["x' = -k*x; y = 1", "x' = -x; x(0) = 1; y = x", "x' = 0; y = k", "inputs: u; x' = 0; y = u"]
)
def test_models_with_next_to_nothing_to_find(text):
    found = findings_of(text)
    assert (named(found.variables, "globally"), found.solutions) == (set(posed(text).unknowns), 1)


def test_the_watch_stops_the_search_and_what_came_before_holds():
    def progress(message):
        if "left" in message:
            raise TimeUp

    seen = []
    with pytest.raises(TimeUp):
        seen.extend(global_findings(posed(LATENT), {}, random.Random(0), Watch(progress=progress)))
    assert named(seen[-1].variables, "globally") == {"I", "b"}
    assert seen[-1].solutions is None
    assert seen[-1].reason


def test_long_series_in_blocks_agree_with_the_checkers_plain_ones():
    program = posed("inputs: u; x' = a*x*w - x^3/(1 + w) + u; w' = x/3 - u*w; w(0) = a^2; y = x")
    sample = Sample(RationalProgram(program, {}, lambda: None), [], random.Random(0), lambda: None)
    plain = Trajectory(program, sample.start, lambda: None)
    assert sample.course(0, 300) == plain.series("x", 300)
    assert sample.course(1, 1)[0] == nmod(sample.point[2], sample.prime) ** 2
