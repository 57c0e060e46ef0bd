"""What `identify` answers, against known answers and planted ones."""

import json
import pickle
import random
from fractions import Fraction

import numpy as np
import pytest
import sympy

import ratreal
from ratreal import RatrealError
from ratreal.analysis.identify.comparison import OutputComparison
from ratreal.errors import TooLarge
from ratreal.expressions.enclosures import enclose
from ratreal.expressions.expression import number
from ratreal.formats.functions import read_function
from ratreal.formats.ode import read_ode
from ratreal.models.systems import to_system
from ratreal.proofs.ode.problems import Problems
from tests.reductions import assert_reduces
from tests.support import DATA, SHARED

COMBINATIONS = json.loads((DATA / "combinations" / "expected.json").read_text())
PUBLISHED = json.loads((SHARED / "ode" / "identifiability.json").read_text()) if SHARED.exists() else {}
ALLOWED = {
    "globally": {"globally", "at least locally"},
    "locally_only": {"locally", "at least locally"},
    "uniqueness_unknown": {"globally", "locally", "at least locally"},
    "non_identifiable": {"no"},
}


def identified(model, **options):
    """The answer, once its certificate has passed through JSON and shown all that it calls proved."""
    model = read_ode(model) if isinstance(model, str) else model
    result = ratreal.identify(model, **{"seed": 1} | options)
    verification = ratreal.verify(model, json.loads(json.dumps(result.certificate())))
    assert verification.valid, verification.reason
    for name, own in {**result.parameters, **result.states}.items():
        shown = verification.identifiable.get(name) or verification.identifiable.get(f'"{name}"')
        assert own.evidence != "proved" or shown == own.identifiable
    assert result.solutions_evidence != "proved" or verification.solutions == result.solutions
    assert max(map(len, str(result).splitlines())) <= 80
    return result


def verdicts(group):
    return {name: own.identifiable for name, own in group.items()}


@pytest.fixture
def local_only(monkeypatch):
    """Spares the time of the global part. The child is forked, and so sees the patch."""
    monkeypatch.setattr("ratreal.analysis.identify.stages.global_findings", lambda *arguments: iter(()))


@pytest.mark.parametrize("seed", [1, 2, 3])
@pytest.mark.parametrize("name", COMBINATIONS)
def test_the_derived_answers(name, seed):
    model, expected = ratreal.load(DATA / "combinations" / f"{name}.ode"), COMBINATIONS[name]
    result = identified(model, functions=expected.get("combinations", []), seed=seed)
    wanted = {"globally": "globally", "locally_only": "locally", "non_identifiable": "no"}
    assert verdicts(result.parameters) == {own: word for key, word in wanted.items() for own in expected[key]}
    assert set(verdicts(result.functions).values()) <= {"globally"}
    assert (result.solutions, len(result.combinations)) == (expected.get("solutions", 1), result.rank)
    assert (result.left_open, result.reduced.implicit) == ((), ())
    assert_reduces(model, result)


@pytest.mark.usefixtures("local_only")
@pytest.mark.parametrize(("seed", "name"), list(enumerate(PUBLISHED)))
def test_published_models_get_witnesses_and_a_reduced_model(name, seed):
    model, expected = ratreal.load(SHARED / "ode" / f"{name}.ode"), PUBLISHED[name]
    result = ratreal.identify(model, functions=expected.get("local_invariants", []), seed=seed)
    for key, allowed in ALLOWED.items():
        assert {result.parameters[own].identifiable for own in expected[key]} <= allowed
    assert set(verdicts(result.functions).values()) <= {"at least locally"}
    assert {own.evidence for own in (*result.parameters.values(), *result.states.values())} == {"proved"}
    assert (len(result.combinations), len(result.vector_fields)) == (result.rank, result.unknowns - result.rank)
    if result.rank < result.unknowns and name != "cho_linlog":  # whose check in balls takes seconds
        assert result.reduced.implicit == ()
        assert_reduces(model, result)


@pytest.mark.parametrize("seed", [1, 2])
@pytest.mark.parametrize("name", sorted({"goodwin", "hiv_daisy", "llw1987", "slow_fast", "treatment"} & set(PUBLISHED)))
def test_both_parts_together_agree_with_published_answers(name, seed):
    result = identified(ratreal.load(SHARED / "ode" / f"{name}.ode"), seed=seed)
    for key, allowed in ALLOWED.items():
        assert {result.parameters[own].identifiable for own in PUBLISHED[name][key]} <= allowed - {"at least locally"}


@pytest.mark.usefixtures("local_only")
@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("x' = -(b^2 - 4*a*c)*x; y = x", {"b^2 - 4*a*c", "x"}),
        ("x' = -(a^2 + b^2)*x; y = x", {"a^2 + b^2", "x"}),
        ("x' = -(a^5 + a*b^7)*x; y = x", {"a*(b^7 + a^4)", "x"}),
        ("x' = -(a + exp(b))*x; y = x", {"a + exp(b)", "x"}),
        ("x' = -x; z' = -z; y = x + z", {"x + z"}),
        ("x' = -k*x; x(0) = dose; y = x/V", {"k", "dose/V"}),
        ("x' = -k*x; x(0) = a + b; y = x", {"k", "a + b"}),
        ("inputs: u in {0, 1}; x' = a*u + b*u^2; y = x", {"a + b", "x"}),
        ("x' = -k*x*z; z' = -k*x*z; x(0) = 1; z(0) = 1; y = a*x + b*z", {"k", "a + b"}),
        ("x' = a; y = x + b*t", {"a + b", "x"}),
        ("x' = -(a + b)*x; z' = c*z; z(0) = 0; y = x + z", {"a + b", "x"}),
        ("x' = -(a + b)*x; z' = x; y = x", {"a + b", "x"}),
        ("x' = 1; y1 = x; y2 = c*relu(x - a - b)", {"c", "a + b", "x"}),
        ("parameters: p1, pi; x' = -p1*pi*x*pi(); y = x", {"p1*pi", "x"}),
        ('"x 1"\' = -"x 1"; y = μ*"x 1"', {'μ*"x 1"'}),
    ],
)
def test_combinations_are_short_and_the_reduced_model_has_them(text, expected):
    result = identified(model := read_ode(text))
    assert (set(result.combinations), result.reduced.implicit) == (expected, ())
    assert_reduces(model, result)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("S' = -b*S*I; I' = b*S*I - g*I; S(0) = N; y = r*I", {"g", "N*b", "N*r", "I/N"}),
        ("z' = k*x - m*z; x' = -k*x; z(0) = 0; y = z/V", {"k", "m", "x/V"}),
    ],
)
def test_a_state_with_a_known_start_is_in_no_combination(text, expected):
    result = identified(model := read_ode(text))
    assert set(result.combinations) == expected
    assert all(own.keys() <= {*result.parameters, *result.states} for own in result.vector_fields)
    assert_reduces(model, result)


@pytest.mark.usefixtures("local_only")
@pytest.mark.parametrize("start", ["", "; x(0) = 1", "; x(0) = d; z(0) = 0"])
@pytest.mark.parametrize("inputs", ["u", "u in {0, 1}"])
@pytest.mark.parametrize("experiments", [1, 2])
def test_known_starts_finite_inputs_and_experiments(start, inputs, experiments):
    model = read_ode(f"inputs: {inputs}; x' = u - (a + b)*x + c*z; z' = b*x - (c + k)*z; y = x/V{start}")
    result = identified(model, experiments=experiments, functions=["a + b", "b*c", "a"])
    assert list(verdicts(result.functions).values()) == ["at least locally", "at least locally", "no"]
    assert len(result.combinations) == result.rank < result.unknowns
    assert_reduces(model, result)


@pytest.mark.usefixtures("local_only")
@pytest.mark.parametrize("seed", range(12))
def test_planted_combinations_are_found(seed):
    """Each coefficient of an identifiable model is replaced by a function of parameters of its own."""
    rng = random.Random(seed)
    forms = [
        "{0}",
        "{0}*{1}",
        "{0} + {1}",
        "{0}/{1} + {2}",
        "{0}^2 - 3*{1}*{2}",
        "({0} - {1})/({2} + 1)",
        "{0}*{1} + {0}",
    ]
    planted = [rng.choice(forms).format(*(f"{letter}{place}" for letter in "abc")) for place in range(3)]
    start = rng.choice(["", "; z(0) = 1", "; x(0) = 0; z(0) = 0"])
    model = read_ode("inputs: u; x' = z - ({})*x^2; z' = ({})*u - ({})*z; y = x".format(*planted) + start)
    result = identified(model, functions=planted, seed=seed)
    assert set(verdicts(result.functions).values()) == {"at least locally"}
    assert len(result.combinations) == result.rank == 3 + len(result.states)
    assert_reduces(model, result)


@pytest.mark.usefixtures("local_only")
def test_a_reduced_model_simulates_to_the_same_outputs(tmp_path):
    model = ratreal.load("sir")
    result = identified(model)
    result.save_reduced(tmp_path / "reduced.ode")
    reduced = ratreal.load(tmp_path / "reduced.ode")
    old = {"S": 990, "I": 10, "R": 0, "N": 1000, "beta": 0.5, "gamma": 0.2, "reported": 0.25}
    meanings = {name: number(Fraction(str(v))) for name, v in old.items()}
    new = old | {
        name: float(read_function(text, meanings).rational) for name, text in result.reduced.definitions.items()
    }
    runs = [
        ratreal.simulate(
            own, times=[0, 10, 30], parameters={n: at[n] for n in own.parameters}, x0={n: at[n] for n in own.states}
        )
        for own, at in ((model, old), (reduced, new))
    ]
    np.testing.assert_allclose(runs[0].outputs, runs[1].outputs, rtol=1e-5)


def test_without_a_rational_section_the_model_is_still_reduced_and_says_so():
    result = identified(model := ratreal.load("unicycle"))
    assert result.reduced.implicit == ("east_new", "north_new")
    assert "No rational formula" in result.reduced.text()
    assert "rational models only" in " ".join(result.left_open)
    assert_reduces(model, result)


def test_a_reduction_across_a_branch_states_what_it_assumes():
    text = "x' = -x*(x/K)^n; y = c*x"
    assert "> 0" in " ".join(identified(text).reduced.notes)
    assert identified(f"{text}; positive: x, K, c").reduced.notes == ()


@pytest.mark.parametrize("seed", [1, 2, 3])
@pytest.mark.parametrize(
    "output", ["relu(a - b)*x", "x*abs(a - 1)", "abs(a)*x; real: a", "x*sqrt(a - b)", "x*sqrt(a - 100)", "x*log(a/b)"]
)
def test_a_reduced_model_is_right_on_the_assumed_side_of_a_kink(output, seed):
    result = identified(model := read_ode(f"x' = -k*x; y = {output}"), seed=seed)
    text = result.reduced.text()
    assert all(sentence in text.replace("\n# ", " ") for sentence in result.assumes)
    at = {"a": -2 if "real" in output else 0.5, "b": 3} if "< 0" in str(result.assumes) else {"a": 200, "b": 3}
    at |= {"k": 1, "x": 5}
    meanings = {name: number(Fraction(value)) for name, value in at.items()}
    (start,) = enclose([read_function(result.reduced.definitions["x_new"], meanings)])
    old = ratreal.simulate(model, times=[0, 1], parameters={n: at[n] for n in model.parameters}, x0=[5])
    new = ratreal.simulate(read_ode(text), times=[0, 1], parameters={"k": 1}, x0=[float(start)])
    np.testing.assert_allclose(old.outputs, new.outputs, rtol=1e-5)


def test_no_reduced_model_is_offered_that_is_wrong_in_a_part_of_the_region():
    result = identified("x' = -k*x; y = (c - d)*relu(x)")
    assert result.reduced is None
    assert "no values of c and d" in result.left_open[0]


def test_a_hill_term_that_starts_at_zero_is_reduced():
    result = identified("g' = -a*g; c' = a*g - k*c; g(0) = 1; c(0) = 0; y = (c/V)^n/(K^n + (c/V)^n)")
    assert result.reduced.definitions == {"p1": "K*V"}


@pytest.mark.parametrize(
    ("domain", "rate", "positive", "real"),
    [
        ("positive: a, b", "(a - b)^2", (), ("p1",)),
        ("positive: a, b", "(a + b)", ("p1",), ()),
        ("real: a", "(a + b)", (), ("p1",)),
        ("outputs: y", "(a + b)", (), ()),
    ],
)
def test_the_reduced_model_keeps_the_domain(domain, rate, positive, real):
    reduced = read_ode(identified(f"{domain}; x' = -{rate}*x; y = x").reduced.text())
    assert (reduced.positive, reduced.real) == (positive, real)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("x' = -x; x(0) = 1; y = x^2", "the initial values are taken as unknown"),
        ("x' = -x; x(0) = 1; y = x^2", "can be in the model's domain, where x(0) may be negative"),
        ("real: k; x' = -k^2*x; y = x", "can be in the model's domain, where k may be negative"),
        ("x' = -k^2*x; y = x", "No second solution is real and positive"),
        ("x' = -k*x; x(0) = a; y = x^2*b^3", "1 for the values of the combinations"),
        ("x' = -(k^3 + k)*x; x(0) = 1; y = x", "a later term may still rule it out"),
    ],
)
def test_the_solutions_are_worded_as_no_more_than_they_are(text, words):
    assert words in " ".join(str(identified(text)).split())


@pytest.mark.parametrize(
    ("output", "verdict"),
    [
        ("log(x)", "globally"),
        ("2 - log(x)/log(10)", "globally"),
        ("exp(sqrt(x))", "globally"),
        ("log(x^2)", "locally"),
        ("sqrt(x^2); real: x", "at least locally"),
        ("log(x - 1)", "at least locally"),
        ("log(x)^2", "at least locally"),
        ("sin(x)", "at least locally"),
    ],
)
def test_an_output_behind_a_one_to_one_function_tells_what_its_argument_does(output, verdict):
    assert identified(f"x' = -k*x; y = {output}").states["x"].identifiable == verdict


def test_known_states_with_no_parameter_keep_their_start():
    result = identified(model := read_ode("x' = -x; z' = -z; x(0) = 1; z(0) = 2; y = x + z"))
    assert [start.rational for start in result.reduced.model.initial] == [3]
    assert_reduces(model, result)


@pytest.mark.usefixtures("local_only")
def test_a_dense_compartment_model_gets_its_transfer_function(monkeypatch):
    monkeypatch.setattr("ratreal.analysis.identify.stages._ALLOWANCE", 0)
    rates = "x' = b*v + c*w - (a + d + e)*x; v' = d*x - (b + f)*v; w' = e*x - (c + g)*w"
    result = identified(model := read_ode(f"{rates}; y = x/V"))
    assert (result.rank, len(result.combinations), result.combinations_evidence) == (6, 6, "sampled")
    assert "a + b + c + d + e + f + g" in result.combinations
    assert_reduces(model, result)


@pytest.mark.usefixtures("local_only")
@pytest.mark.parametrize("rate", ["a + b", "a^20 + a + b"])
def test_a_search_for_combinations_that_runs_out_of_patience_leaves_the_rest(monkeypatch, rate):
    def tick():
        raise TooLarge

    monkeypatch.setattr("ratreal.analysis.identify.stages._Stages._impatient_tick", lambda self: tick)
    result = identified(model := read_ode(f"x' = -({rate})*x; y = x"))
    assert (result.combinations, result.reduced.implicit) == (("x",), ("a_new",))
    assert "1 further combination" in result.left_open[-1]
    assert_reduces(model, result)


@pytest.mark.usefixtures("local_only")
def test_what_has_no_witness_is_not_called_proved():
    result = identified(model := read_ode("x' = -(a^20 + a + b)*x; y = x"))
    assert (result.combinations, result.combinations_evidence) == (("a^20 + a + b", "x"), "sampled")
    assert "not proved" in result.reduced.text()
    assert_reduces(model, result)
    assert (result.parameters["a"].identifiable, result.parameters["a"].evidence) == ("no", "bounded")
    assert 0 < result.parameters["a"].error_bound < 1e-9
    assert "No exact vector field" in result.left_open[0]


@pytest.mark.parametrize(
    "text", ["x' = 1; x(0) = 0; y = a*x + b*(x^900)^900", "x' = 1; y1 = x; y2 = b*relu(x) + a*relu(-x)"]
)
def test_a_rank_that_may_rise_denies_nothing(text):
    result = identified(text)
    assert "no" not in verdicts(result.parameters).values()
    assert result.reduced is None
    assert result.left_open


def test_assumptions_and_warnings_are_those_of_check():
    model = read_ode("x' = -abs(a - b)*x*gamma + gama; y = x")
    report, result = ratreal.check(model, only="observability", seed=1), identified(model)
    assert result.assumes == report.observability.assumes != ()
    assert result.warnings == report.warnings != ()


def test_functions_as_text_and_sympy():
    beta, n, reported = sympy.symbols("beta N reported")
    functions = ["beta/gamma", beta / (n * reported), "reported*I(0)", "log(gamma)", "sqrt(beta) + N", "R/R", "2"]
    found = verdicts(identified(ratreal.load("sir"), functions=functions).functions)
    assert list(found) == ["beta/gamma", "beta/(N*reported)", *functions[2:]]
    assert list(found.values())[:5] == ["no", "globally", "globally", "at least locally", "no"]
    assert "no" not in list(found.values())[5:]


def test_a_state_in_a_function_is_its_initial_value():
    assert verdicts(identified("x' = -x; x(0) = d; y = x/V", functions=["x/V", "x"]).functions) == {
        "x/V": "globally",
        "x": "no",
    }
    assert verdicts(identified("x' = -x; y = x/V", functions="x[1]/x[2]", experiments=2).functions) == {
        "x[1]/x[2]": "globally"
    }


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        ("", "it is empty"),
        ("beta²", "could be a power"),
        ("gama", "Did you mean gamma"),
        ("infections", "not an unknown parameter or a state"),
        ("beta; k = 1", "not one expression"),
        ("beta +", r"\^"),
        ("__import__('os')", "function"),
        ("1/(beta - beta)", "no point was found"),
        ("beta^9999999", "past the limit"),
        (None, "function None"),
    ],
)
def test_a_bad_function_names_its_cause(function, cause):
    with pytest.raises(RatrealError, match=cause):
        ratreal.identify(ratreal.load("sir"), functions=[function])


def test_the_kinds_of_model():
    system = to_system(read_ode("x' = -(a + b)*x; y = x"))
    assert set(identified(system).combinations) == {"a + b", "x"}
    with pytest.raises(RatrealError, match="takes a model, not str"):
        ratreal.identify("sir")


def test_a_seed_repeats_the_answer_and_it_can_be_pickled():
    first, second = (ratreal.identify(ratreal.load("compartments"), seed=5) for _ in range(2))
    assert pickle.loads(pickle.dumps(first)) == second
    assert first.certificate() == second.certificate()


@pytest.mark.usefixtures("local_only")
def test_the_report_stays_short_for_a_hundred_parameters():
    text = "; ".join(f"x{k}' = -(a{k} + b{k})*x{k}; y{k} = x{k}" for k in range(50))
    assert len(str(ratreal.identify(read_ode(text))).splitlines()) < 40


FLIP_FLOP = ratreal.load(DATA / "combinations" / "flip_flop.ode")
KA = [["symbol", "ka"]]


@pytest.fixture(scope="module")
def certified():
    return identified(FLIP_FLOP, functions=["ka + ke"])


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: data["unknowns"].update(ka="globally"),
        lambda data: data["unknowns"].update(V="at least locally"),
        lambda data: data["unknowns"].update(V="locally"),
        lambda data: data["unknowns"].update(ka="no"),
        lambda data: data["unknowns"].update(ka="undecided"),
        lambda data: data["unknowns"].update(other="at least locally"),
        lambda data: data["functions"][0].update(formula=KA),
        lambda data: data["functions"][0].update(formula=[["symbol", "u"]], identifiable="at least locally"),
        lambda data: data["combinations"].append(KA),
        lambda data: data["combinations"].__setitem__(0, [["symbol", "V"]]),
        lambda data: data["rank"]["claims"]["observability"].update(rank=3),
        lambda data: data.update(solutions=None),
        lambda data: data.update(rank=None),
        lambda data: data.pop("functions"),
    ],
)
def test_verify_rejects_what_does_not_follow(damage, certified):
    damage(certificate := certified.certificate())
    assert "rejected" in ratreal.verify(FLIP_FLOP, certificate).reason


def test_verify_rejects_a_symmetry_whose_image_is_a_pole_behind_a_factor_zero():
    model = read_ode("x' = -x; y = x; y1 = c^2; y2 = d + (c - d)*g*((b + 1)/((g + 1)*b + g - b))")
    certificate, one = identified(model).certificate(), [["1", {}]]
    images = {"c": [[["-1", {"c": 1}]], one], "d": [[["1", {"c": 1}]], one], "g": [[], one]}
    certificate["unknowns"] = {"c": "locally"}
    certificate["solutions"] |= {"derivations": [], "symmetries": [{"images": images, "positive_at": None}]}
    assert "pole" in ratreal.verify(model, certificate).reason


def test_a_certificate_is_for_its_model_alone(certified):
    for other in ("sir", "twins"):
        assert not ratreal.verify(ratreal.load(other), certified.certificate())


def test_the_combinations_stand_where_no_value_is_left_to_fix():
    found = ratreal.identify(read_ode("x' = a^2*x + c*v; v' = b^2*v + c*x; y = x"), seed=0)
    assert "a^2 + b^2" in found.combinations
    assert found.reduced is None
    assert "no values of v, a, b and c" in " ".join(found.left_open)


@pytest.mark.parametrize(
    "text",
    [
        "inputs: u in {0, 1}; v' = (F*u - c*v*abs(v))/m; y = v; v(0) = 0; positive: F, c, m",
        "inputs: u; v' = F*u - c*v*abs(v); y = g*v; v(0) = 0; positive: F, c, g",
        "inputs: u; v' = F*u - c*relu(v); y = g*v; v(0) = 0; positive: F, c, g",
        "inputs: u in {0, 1}; v' = (F*u - c*v^1.5)/m; y = v; v(0) = 0; positive: F, c, m",
    ],
)
def test_a_model_with_a_singular_start_is_reduced(text):
    model, values = read_ode(text), {"F": 2, "c": 3, "m": 5, "g": 7}
    reduced = identified(model).reduced
    assert len(reduced.model.parameters) == 2
    merged = {name: float(sympy.sympify(own).subs(values)) for name, own in reduced.definitions.items()}
    old, new = (
        ratreal.simulate(
            each,
            times=[1, 2, 3],
            schedule=[(1, [1]), (2, [-2 if model.free_inputs else 0])],
            parameters={name: (values | merged)[name] for name in each.parameters},
        )
        for each in (model, reduced.model)
    )
    np.testing.assert_allclose(old.outputs, new.outputs, rtol=1e-5)


def test_a_wrong_model_is_not_taken_for_the_same_from_a_kink():
    original = read_ode("inputs: u; v' = a*u - b*relu(v); y = v; v(0) = 0; positive: a, b")
    comparison = OutputComparison(Problems(original, 1).whole, None, lambda: None)
    for term, is_same in (("relu(v)", True), ("abs(v)", False), ("v", False), ("2*relu(v)", False)):
        doubled = read_ode(f"inputs: u; v' = 2*a*u - b*{term}; y = v/2; v(0) = 0; positive: a, b")
        assert comparison.agrees(original, doubled, {}) == is_same


def test_no_combinations_are_advised_where_there_are_none():
    found = identified("m' = a*p^n/(K^n + p^n) - m; p' = b*m - p; y = p; m(0) = 0; p(0) = 0")
    assert found.reduced is None
    assert "the outputs depend on no unknown" in found.left_open[0]
