"""The verdicts on studies. Each answer follows from a closed form."""

import json
import pickle

import pytest

import ratreal
from ratreal import RatrealError
from ratreal.formats.ode import read_ode
from ratreal.watch import TimeUp, Watch
from tests.studies import answer, certified, study_of
from tests.support import DATA

DECAY = "x' = -k*x\nx(0) = 1\npositive: k\n"


@pytest.mark.parametrize(
    ("name", "verdict", "rank", "hidden"),
    [
        ("replicate", "proved", 7, ""),
        ("one_sided_scaling", "refuted", 3, "d s"),
        ("switch_at_1", "proved", 2, ""),
        ("one_number", "likely_false", 1, "a b"),
        ("unknown_dose_time", "proved", 3, ""),
        ("conserved_total", "refuted", 2, "k1 s"),
        ("conserved_total_two_outputs", "proved", 3, ""),
        ("boundary_rest", "proved", 3, ""),
        ("crossed_kink", "proved", 3, ""),
        ("reached_kink", "proved", 3, ""),
        ("placebo", "proved", 4, ""),
        ("zero_over_zero", "proved", 2, ""),
        ("weibull", "proved", 2, ""),
    ],
)
def test_the_traps_come_out_right(name, verdict, rank, hidden):
    found = answer(name)
    assert (found.verdict, found.rank, found.unobservable, found.undecided) == (
        verdict,
        rank,
        tuple(hidden.split()),
        (),
    )


@pytest.mark.parametrize(("name", "most"), [("switch_at_2", 2), ("unreached_kink", 3)])
def test_a_branch_that_shows_nothing_is_never_proved(name, most):
    found = answer(name)
    assert (found.verdict, found.rank, found.upper_bound) == ("undecided", 1, most)


def test_only_a_steady_state_that_may_be_on_the_boundary_is_an_assumption():
    assert "positive" in " ".join(answer("boundary_rest").assumes)
    assert all(answer(name).assumes == () for name in ("replicate", "reached_kink", "placebo", "weibull"))


def test_the_report_has_a_row_for_each_unknown_and_writes_the_scaling():
    _, report, _ = certified("one_sided_scaling")
    rows = [line.split(maxsplit=2) for line in repr(report).splitlines()[3:7]]
    assert rows == [["d", "no", "scaling 1"], ["s", "no", "scaling 1"], ["k", "yes"], ["v", "yes"]]
    found = report.observability
    assert (found.scalings, found.shifted, found.invariants) == (({"d": 1, "s": -1},), ("d",), ("exp(d)*s",))
    assert "known at all times" in found.reason
    assert (report.accessibility, report.minimality, report.observability_at_x0) == (None, None, None)
    assert repr(pickle.loads(pickle.dumps(report))) == repr(report)


@pytest.mark.parametrize(
    ("text", "hidden"),
    [
        (DECAY + "z' = q*x\nz(0) = 0\ny = x\nexperiment A:", "q"),
        (DECAY + "y = x + q*d\nexperiment A: d = 0", "q"),
        (DECAY + "z' = -q*z*x\nz(0) = 0\ny = x + z\nexperiment A:", "q"),
        ("x' = -if(t < 5, k, q)*x\nx(0) = 1\ny = x\nend: 3", "q"),
        ("x' = -if(t < q, k, k)*x\nx(0) = 1\ny = x", "q"),
        (DECAY + "y = x\nat 5: x += q\nend: 3", "q"),
        ("x' = -k*x\nx(0) = c\ny = x^n/(K^n + x^n)\npositive: c, K, n, k\nexperiment A:", "K c k n"),
        ("x' = -k*x\nx(0) = c\ny = log10(x) + b\npositive: c\nexperiment A:", "b c"),
        ("x' = -k*x\nx(0) = 10^d\ny = s*x\nexperiment A:", "d s"),
        ("x' = -k*x\nx(0) = F\ny = x/V\nat 1, 2: x += F", "F V"),
        ("x' = q - k*x\nx(0) = 0\ny = s*x\npositive: q, k, H\nwhen x > H: x = 0", "H q s"),
    ],
)
def test_paths_and_scalings_refute(text, hidden):
    found = answer(text)
    assert (found.verdict, found.unobservable) == ("refuted", tuple(hidden.split()))


@pytest.mark.parametrize(
    "text",
    [
        "x' = -k*x\nx(0) = F\ny = x/V\nat 1: x += 1",  # a known dose
        "x' = -k*x\nx(0) = F\ny = x/V\nwhen x < 1: x = F",  # a known threshold
        "x' = -k*x*if(x > 1, 1, 2)\nx(0) = F\ny = x/V",
        "x' = -if(t < 5, k, q)*x\nx(0) = 1\ny = x\nend: 5",  # watched just after its end
        "x' = -if(t < 5, k, q)*x\nx(0) = 1\nend: 3\noutputs: x\nsteady outputs: y = x + q",
        DECAY + "z' = -q*z\nz(0) = 0\ny = x + z\nat 1: z += 1",
        DECAY + "z' = -q*z\nz(0) = 0\ny = x + z\nwhen x < 1/2: z = 1",
        DECAY + "z' = d - q*z\nz(0) = 0\ny = x + z\nexperiment A:\n d = 0\n at 1: d = 1",
        "z' = q*sqrt(z)\nz(0) = 0\ny = z\nexperiment A:",  # z = 0 is only one of its solutions
        "x' = -k*x\nx(0) = exp(d)\ny = s*x\nexperiment A:\nexperiment B:\n outputs: y2 = d*x",
        "x' = -k*x\nx(0) = exp(d)\ny = s*x\nexperiment A:\nexperiment B:\n x(0) = 10^d",
        "x' = u - k*x\ninputs: u\nx(0) = 0\ny = s*x\nexperiment A:",
    ],
)
def test_a_scaling_must_hold_in_every_period_and_branch(text):
    assert answer(text).upper_bound == answer(text).unknowns


@pytest.mark.parametrize(
    "added",
    [
        "outputs: y2 = 1/(x - 1) + 1/(1 - x)",
        "outputs: y2 = log(-x)",
        "outputs: y2 = if(k > 3, x, 2*x)",
        "outputs: y2 = tanh(x + k)",
        "equilibrate: x = 2",
        "start: k",
    ],
)
def test_added_data_never_destroy_a_proof(added):
    found = answer(f"{DECAY}y = x\nexperiment added:\n {added}\nexperiment plain:")
    assert (found.verdict, found.assumes) == ("proved", ())


def test_a_rank_may_pause_for_long():
    assert answer("x' = 1\nx(0) = 0\ny = a*x + b*x^200\nexperiment A:").verdict == "proved"


@pytest.mark.parametrize(
    ("lines", "assumes"),
    [
        ("bounds: c in [2, 3]", ()),
        ("positive: c\nnominal: c = 2", ("At the start, c ",)),
        ("bounds: c in [1/2, 3]", ("At the start, c ",)),
    ],
)
def test_a_guard_is_decided_by_the_domain_or_named(lines, assumes):
    found = answer(f"x' = -k*x*if(x > 1, 1, 2)\nx(0) = c\ny = x\n{lines}")
    assert found.verdict == "proved"
    assert len(found.assumes) == len(assumes)
    assert all(map(str.startswith, found.assumes, assumes))


def test_a_default_sign_is_named():
    assert answer("x' = -if(c > 0, k*c, 0)*x\nx(0) = c\ny = x").assumes == ("c is positive.",)


def test_a_guard_that_starts_at_0_takes_the_side_just_after():
    assert answer("x' = 1\nx(0) = 0\ny = if(x > 0, a, 0)").verdict == "proved"
    assert answer("x' = -1\nx(0) = 0\ny = if(x >= 0, a, 0)").rank == 0


def test_an_event_at_the_start_is_applied():
    text = "x' = -k*x\nx(0) = c\ny = x\nevent reset when t >= 0:\n x = 0\n"
    assert answer(text).rank == 2
    assert answer(text + " options: fires_at_start").rank == 0


@pytest.mark.parametrize(
    ("output", "rank"),
    [
        ("a*exp(2*k) + b*exp(k)^2", 1),
        ("exp(a)*exp(b) + t*exp(a + b)", 1),
        ("a*log(6) + b*log(2) + t*(a*(log(2) + log(3)) + b*log(2))", 1),
        ("4^a*b + t*2^(2*a)*b", 1),
        ("a*sin(k)^2 + a*cos(k)^2", 1),
        ("2^a*b + t*3^a*b", 2),
    ],
)
def test_an_identity_between_functions_adds_no_rank(output, rank):
    assert answer(f"x' = 0\nx(0) = 0\ny = {output}\nexperiment A:").rank == rank


def test_a_dose_response_with_an_unknown_exponent_and_a_placebo():
    doses = "\n".join(f"experiment d{dose}: d = {dose}" for dose in (0, 1, 2, 5))
    found = answer(f"x' = E*d^n/(K^n + d^n) - k*x\nx(0) = 1\ny = x\npositive: E, n, K, k\n{doses}")
    assert (found.verdict, found.assumes) == ("proved", ())


def test_each_experiment_has_its_own_unknown_start_and_inputs():
    found = answer("x' = u - k*x\nz' = 0\ninputs: u in {0, 1}\ny = x\nexperiment A:\nexperiment B:")
    assert (found.rank, found.unobservable) == (3, ("z[A]", "z[B]"))


def test_it_says_which_experiments_suffice_and_when_no_more_help():
    doses = "\n".join(f"experiment d{dose}: d = {dose}" for dose in (1, 2, 3, 4))
    found = answer(f"x' = -(a + b + c*d)*x\nx(0) = 1\ny = x\n{doses}")
    assert (found.verdict, found.unobservable, found.observable) == ("refuted", ("a", "b"), ("c",))
    assert (found.sufficient_experiments, found.enough_experiments) == (("d1", "d2"), 2)
    assert found.saturation_error_bound < 1e-9
    assert "No further experiment with these outputs and other doses (d) helps" in found.reason
    found = answer("x' = -(a + c*d)*x\nx(0) = 1\ny = x\nexperiment one: d = 1")
    assert (found.verdict, found.enough_experiments, found.saturation_error_bound) == ("refuted", None, None)


@pytest.mark.parametrize(
    ("text", "enough"),
    [
        ("x' = 0\ny1 = x\ny2 = a + b*x + c*x^2", 3),
        ("x' = 0\nz' = a + b*x + c*x^2\nz(0) = 0\ny1 = x\ny2 = z", 3),
        ("x' = 0\ny1 = x\ny2 = a + b + c*x", 2),
        ("x' = -k*x\ny = s*x", 1),
        ("x' = -k*x\ny = x", None),
    ],
)
def test_enough_experiments_for_an_ode_model(text, enough):
    model = read_ode(text)
    assert ratreal.check(model, only="observability", seed=1).observability.enough_experiments == enough
    if enough:
        first, second = (
            ratreal.check(model, only="observability", experiments=n, seed=1) for n in (enough, enough + 1)
        )
        assert first.observability.must_fix == second.observability.must_fix


def test_what_is_left_out_is_named():
    found = answer(f"{DECAY}y1 = x\ny2 = q*exp(-1/(1 - x))\nexperiment A:")
    assert (found.verdict, found.rank, found.left_out) == ("undecided", 1, {"A": ("y2",)})
    assert "the divisor 1 - x on line 5" in found.reason
    assert answer("x' = -k*x/d\nx(0) = 1\ny = x\nsettings: d\nexperiment A: d = 0").left_out


def test_other_questions_are_answered_of_one_plain_experiment_only():
    text = "x' = u - k*x\nz' = -z\ninputs: u\nx(0) = 0\nz(0) = 1\ny = x\nexperiment A:"
    study, report, certificate = certified(text, only=["observability", "minimality", "accessibility"])
    assert (report.observability.verdict, report.minimality.verdict) == ("proved", "refuted")
    assert ratreal.verify(study, certificate).claims["accessibility"]["verdict"] == report.accessibility.verdict
    certificate["claims"]["minimality"] |= {"verdict": "proved", "lower_bound": 2, "upper_bound": 2}
    assert not ratreal.verify(study, certificate)
    with pytest.raises(RatrealError, match="accessibility is a question about one experiment"):
        ratreal.check(study_of("replicate"), only="accessibility")
    with pytest.raises(RatrealError, match="lists its own experiments"):
        ratreal.check(study, experiments=2)


@pytest.mark.parametrize("name", ["one_sided_scaling", "placebo"])
def test_a_time_limit_at_any_moment_leaves_a_valid_certificate(name, monkeypatch):
    lines = []
    ratreal.check(study_of(name), seed=1, progress=lines.append)
    assert any(line.startswith("observability: rank ") and "rank 0" not in line for line in lines)
    for ticks in range(0, len(lines), len(lines) // 12 + 1):
        left = iter(range(ticks))

        def tick(watch, grace=0, left=left):
            if next(left, None) is None:
                raise TimeUp

        with monkeypatch.context() as patch:
            patch.setattr(Watch, "tick", tick)
            study, report, certificate = certified(name)
        assert report.timed_out
        assert ratreal.verify(study, certificate)


def test_the_command_checks_and_verifies(run, tmp_path):
    path, proof = DATA / "studies" / "replicate.ode", tmp_path / "proof.json"
    assert run("check", path, "--require", "observability", "--certificate", proof).status == 0
    assert "known at all times" in " ".join(run("verify", path, proof).out.split())
    assert json.loads(run("check", path, "--json").out)["observability"]["sufficient_experiments"]
    assert "one experiment" in run("check", path, "--require", "minimality").err


def test_an_output_at_one_instant_is_never_called_hidden():
    for condition in ("t == 1", "t <= 0"):
        assert answer(f"{DECAY}y = x + if({condition}, a, 0)").unobservable == ()


def test_an_unlucky_prime_is_drawn_again():
    prime = certified(f"{DECAY}y = x\nexperiment A:")[2]["trial"]["prime"]
    assert answer(f"x' = -{prime}*k*x\nx(0) = 1\ny = x\nexperiment A:").verdict == "proved"


@pytest.mark.parametrize(("output", "rank"), [("x5", 4), ("s*x5", 4), ("(a + b)*x5 + x0", 5)])
def test_an_ode_model_gets_the_same_answer_along_its_unknowns_alone(output, rank, monkeypatch):
    lines = [f"x{place}' = x{place - 1} - k{place % 2}*x{place}\nx{place}(0) = 0" for place in range(1, 6)]
    text = "\n".join(["x0' = -c*x0", *lines, f"y = {output}"])
    expected = certified(text, only="observability")[1].observability
    monkeypatch.setattr("ratreal.analysis.check.ode._MANY_KNOWN_STATES", 1)
    model, report, certificate = certified(text, only="observability")
    found, trial = report.observability, certificate["trials"]["observability"]
    assert (found.verdict, found.rank, found.unobservable) == (expected.verdict, rank, expected.unobservable)
    assert ratreal.verify(model, certificate)
    assert (trial["prime"] < 2**20) == ("a" not in output)
    trial["length"] = 7
    assert not ratreal.verify(model, certificate) or "a" in output


def test_a_placebo_arm_assumes_a_positive_exponent_unless_that_is_stated():
    text = "c' = D - c\nc(0) = 0\ny = E0 + c^n\nsettings: D\nexperiment placebo: D = 0\n"
    assert (answer(text).rank, answer(text).assumes) == (1, ("n is positive.",))
    assert (answer(text + "positive: n").rank, answer(text + "positive: n").assumes) == (1, ())
    assert answer(text + "bounds: n in [-2, -1]").left_out == {"placebo": ("y",)}


def result_of(*lines):
    return answer("\n".join(lines))


@pytest.mark.parametrize(
    ("bounds", "jumps", "rank"),
    [
        ("[0, 1]", "x += 5, z = if(x > 3, a, 0)", 1),
        ("[4, 5]", "x -= 4, z = if(x > 3, a, 0)", 2),
        ("[0, 1]", "x = 5, z = if(x > 3, a, 0)", 0),
    ],
)
def test_a_condition_in_a_first_dose_reads_the_state_before_it(bounds, jumps, rank):
    model = "x' = -x; z' = -z; z(0) = 0; y1 = z; y2 = x"
    result = result_of(model, f"bounds: x in {bounds}", "experiment A:", f"    at 0: {jumps}")
    assert (result.rank, result.unknowns, result.verdict == "proved") == (rank, 2, rank == 2)


def test_a_condition_in_an_initial_value_reads_the_state_before_a_dose():
    model = "x' = -x; z' = -z; z(0) = if(x(0) > 3, a, 0); y1 = z; y2 = x"
    assert result_of(model, "bounds: x in [0, 1]", "experiment A:", "    at 0: x += 5").rank == 1


@pytest.mark.parametrize(("bounds", "rank"), [("[-2, -1]", 1), ("[1, 2]", 2)])
def test_a_negative_power_of_no_dose_is_not_one(bounds, rank):
    result = result_of("x' = -x; x(0) = 1; y = b*x/(1 + D^n); y2 = n", f"bounds: n in {bounds}", "experiment A: D = 0")
    assert result.rank == rank


@pytest.mark.parametrize(
    "lines",
    [
        ("x' = -d*x; x(0) = 1; y1 = k; y2 = (a + b*k)*x", "per experiment: k", "experiment A: d = 1"),
        ("x' = -k*x - d*x; x(0) = 1; y = x", "experiment A: d = 1, k = a + b*d"),
    ],
)
def test_no_further_experiment_is_ruled_out_that_would_help(lines):
    result = result_of(*lines)
    assert result.rank < result.unknowns
    assert "No further experiment" not in result.reason


def test_a_shift_by_a_multiple_of_zero_is_no_scaling():
    result = result_of("x' = -x; x(0) = 1; y = s*exp(d*cos(th*pi/180))*x", "experiment A: th = 90")
    assert (result.rank, "s" in result.unobservable) == (1, False)


def test_an_experiment_that_ends_at_its_start_is_named():
    assert "Those of A, read only at the start" in result_of(DECAY, "y = x", "experiment A:", "    end: 0").reason


def test_a_steady_output_under_an_input_is_refused():
    with pytest.raises(RatrealError, match="no one steady state"):
        result_of("inputs: u in {0, 1}", "x' = a*u + b - x; x(0) = 0; y = x", "experiment A:", "    steady outputs: y")


@pytest.mark.parametrize("dose", ["c(0) = 1", "c(0) = 0\nat 2: c += 1"], ids=["model", "study"])
def test_what_one_output_determines_stays_determined_beside_another(dose):
    """R' = a*sqrt(R) has several solutions from 0, so nothing can be said of a."""
    model = read_ode(f"c' = -k*c; R' = a*c*sqrt(R); R(0) = 0; y1 = c/V; y2 = R\n{dose}")
    result = ratreal.check(model, seed=1, only="observability").observability
    assert (result.verdict, result.observable, result.undecided) == ("undecided", ("V", "k"), ("a",))


def test_the_json_has_the_shift_that_the_text_shows():
    report = certified("x' = -(a + b)*x; x(0) = 1; y = x; at 1: x += 1")[1]
    assert "(1, -1) is added to (a, b)" in report.observability.reason
    assert report.to_json()["observability"]["shifts"] == [{"a": 1, "b": -1}]


def test_a_rank_across_a_switch_names_what_to_fix():
    text = "x' = -(a + b)*x^2 - c*d*x; x(0) = 1; y = x\nexperiment A:\n    d = 0\n    at 1: d = 1"
    found = answer(text)
    assert (found.rank, found.must_fix, found.fix) == (2, 1, ("b",))
    assert "Fixing 1 unknown, such as b" in found.reason
    assert answer(text.replace("+ b", "+ 1/2")).verdict == "proved"


def test_a_gap_with_events_says_that_no_vector_field_is_sought():
    found = answer("x' = -(a*b + a)*x; x(0) = 2; y = x; when x < 1: x = 2")
    assert found.verdict == "undecided"
    assert "no vector field is sought" in found.reason


def test_steady_outputs_are_not_said_to_be_known_at_all_times():
    study, report, certificate = certified("x' = a - x; x(0) = 0; y = x\nexperiment A:\n    steady outputs: y")
    for result in (report, ratreal.verify(study, certificate), ratreal.identify(study, seed=1)):
        assert "all times" not in " ".join(repr(result).split())
