"""Global identifiability: the verdicts against Gröbner bases in Singular, and symmetries that are planted."""

import os
import random
import shutil
import subprocess

import pytest
from hypothesis import assume, given, reject, settings
from hypothesis import strategies as st

from ratreal.expressions.expansion import expand
from ratreal.expressions.expression import derivative, substitute, symbol, symbols_in
from ratreal.formats.ode import read_ode
from ratreal.search.ode.solutions.inquiry import Inquiry
from tests.solutions import findings_of, formula, named, posed

PRIME = 2**31 - 1
FEWER = settings(max_examples=settings().max_examples // 4)
FACTORS = ["1", "2", "a", "b", "c", "a", "b", "-a", "-b", "a*b", "(a + b)", "a^2", "(b^3 + b)"]


@st.composite
def sums(draw, monomials, factors=FACTORS, most=2):
    terms = st.tuples(st.sampled_from(factors), st.sampled_from(monomials))
    return " + ".join(f"({factor})*{monomial}" for factor, monomial in draw(st.lists(terms, min_size=1, max_size=most)))


@st.composite
def studies(draw):
    """A model's text, and a number of experiments."""
    experiments = draw(st.sampled_from([1, 1, 1, 2]))
    states = ["x", "w", "v"][: draw(st.integers(1, 4 - experiments))]
    inputs = draw(st.sampled_from(["", "", "inputs: u", "inputs: u in {0, 1}"]))
    monomials = ["1", *states, *states, f"x*{states[-1]}", *(["u", "u*x", f"u*{states[-1]}"] if inputs else [])]
    monomials += ["x/(c + x)"] * (len(states) == 1)
    rates = [draw(sums(monomials)) for _ in states]
    if len(states) > 1 and draw(st.integers(0, 4)) == 0:
        rates[-1] = "0"
    # The first state drives the output and is driven by the second, so that most of the model is seen.
    lines = [f"{state}' = {rate}" for state, rate in zip(states, rates, strict=True)]
    lines[0] += f" + {states[1]}" if len(states) > 1 else ""
    lines += [f"y = {draw(st.sampled_from(['x', 'x', 'c*x', 'x^2', f'x + {states[-1]}']))}"]
    lines += [f"y2 = {states[-1]}"] * (draw(st.integers(0, 4)) == 0)
    starts = st.sampled_from([None, "0", "1", "a", "b^2"] if draw(st.booleans()) else [None])
    lines += [f"{state}(0) = {value}" for state in states if (value := draw(starts)) is not None]
    return "\n".join([inputs if "u" in " ".join(rates) else "", *lines]), experiments


def responses(model, experiments, rng):
    """Iterated Lie derivatives at the start, along fields of the inputs' values that are drawn anew for each order."""
    found = []
    depth = len(model.states) + len(model.parameters) + 2 + 2 * any(model.initial)
    for run in range(experiments):
        renamed = {state: symbol(f"{state}[{run + 1}]" if experiments > 1 else state) for state in model.states}
        start = renamed | {state: value for state, value in zip(model.states, model.initial, strict=True) if value}
        names = (*model.states, *model.parameters)
        for _ in range(3 if model.inputs else 1):
            functions = list(model.modes[0].outputs)
            for _ in range(depth):
                found += substitute(functions, start)
                weights = [rng.randint(1, 99) for _ in model.modes]
                rates = zip(*(mode.rates for mode in model.modes), strict=True)
                field = [sum(weight * rate for weight, rate in zip(weights, own, strict=True)) for own in rates]
                field = substitute(field, {name: rng.randint(1, 99) for name in model.free_inputs})
                derivatives = expand(derivative(functions, dict(zip(model.states, field, strict=True))), names)
                functions = [function.expression() for function in derivatives]
    return found


def by_groebner_basis(text, experiments, unknowns, functions):
    """The number of solutions, which is -1 if it is infinite, and whether each function is the same on all."""
    if shutil.which("Singular") is None and not os.environ.get("CI"):
        pytest.skip("Singular is not installed")
    rng, model = random.Random(0), read_ode(text)
    data = responses(model, experiments, rng)
    names = tuple(dict.fromkeys([*unknowns, *symbols_in(data)]))
    point = {name: rng.randint(1, PRIME) for name in names}

    def written(function, polynomial):
        terms = function.terms(polynomial)
        return (
            " + ".join(
                "*".join([f"({own})", *(f"z({names.index(n) + 1})^{k}" for n, k in powers.items())])
                for powers, own in terms
            )
            or "0"
        )

    def equation(function):
        value = function.at(point)
        value = value.numerator * pow(value.denominator, -1, PRIME) % PRIME
        return f"({written(function, function.numerator)} - {value}*({written(function, function.denominator)}))"

    expanded = expand(data, names)
    poles = {written(own, factor) for own in expanded for factor, _ in own.denominator.factor()[1]}
    tests = "".join(f"dim(std(G + ideal(1 - s*{equation(own)})));" for own in expand(functions, names))
    script = f"""
        ring R = {PRIME}, (z(1..{len(names)}), r, s), dp;
        ideal G = slimgb(ideal({", ".join(map(equation, expanded))}, 1 - r*({")*(".join(poles) or 1})));
        vdim(std(G + ideal(s))); {tests} quit;"""
    try:
        output = subprocess.run(["Singular", "-q", "--no-rc"], input=script, capture_output=True, text=True, timeout=3)
    except subprocess.TimeoutExpired:
        reject()
    assert "?" not in output.stdout
    count, *dimensions = map(int, output.stdout.split())
    return count, [dimension == -1 for dimension in dimensions]


@given(studies(), st.booleans())
def test_the_verdicts_are_those_of_a_groebner_basis(study, is_sampled_only):
    text, experiments = study
    if read_ode(text).has_x0:
        experiments = 1
    program = posed(text, experiments)
    assume(program.unknowns and program.outputs and not (read_ode(text).has_x0 and not read_ode(text).parameters))
    texts = ["a + b", "a*b", "a^2"] if {"a", "b"} <= set(program.unknowns) else []
    with pytest.MonkeyPatch.context() as patch:
        if is_sampled_only:
            patch.setattr(Inquiry, "_prove", lambda *_: None)
        findings = findings_of(text, texts, experiments)
    targets = {name: symbol(name) for name in program.unknowns} | {own: formula(own) for own in texts}
    count, are_unique = by_groebner_basis(text, experiments, program.unknowns, list(targets.values()))
    verdicts = findings.variables | findings.functions
    unique = {name for name, is_unique in zip(targets, are_unique, strict=True) if is_unique}
    assert named(verdicts, "globally") <= unique
    assert unique.isdisjoint(named(verdicts, "locally") | named(verdicts, "no"))
    if count > 0:
        assert findings.solutions in (count, None)
        assert not named(verdicts, "no")
    assert findings.reason == "" or "special" in findings.reason or "later term" in findings.reason


@FEWER
@given(
    sums(["x", "u", "x^2", "1"], ["(a + b)", "a*b", "(a^2 + b^2)", "1", "c"]),
    sums(["#", "x", "1"], ["@", "c", "@^2", "2"]),
    st.sampled_from(["", "p(0) = a; q(0) = b", "x(0) = 1"]),
    st.integers(0, 2**32),
)
def test_a_planted_exchange_is_found(rate, branch, starts, seed):
    first, second = (branch.replace("#", state).replace("@", own) for state, own in ("pa", "qb"))
    text = f"inputs: u\nx' = {rate} + p + q\np' = {first} - a*p + u\nq' = {second} - b*q + u\ny = x\n{starts}"
    findings = findings_of(text, seed=seed)
    assume(not named(findings.variables, "no"))
    assert findings.variables["a"].identifiable == "locally"
    assert any(twin.images.get("a") is symbol("b") and twin.positive == "yes" for twin in findings.symmetries)
    assert findings.solutions is None or findings.solutions % 2 == 0


@FEWER
@given(sums(["x", "x^2", "u", "u*x", "1"], ["1", "c", "b"]), st.integers(1, 5), st.integers(0, 2**32))
def test_a_planted_reflection_is_found(rate, centre, seed):
    findings = findings_of(f"inputs: u\nx' = {rate} + u + a*({centre} - a)*x^3\ny = x", seed=seed)
    assert (findings.solutions, findings.positive) == (2, "yes")
    assert expand([findings.symmetries[0].images["a"]], ["a"]) == expand([centre - symbol("a")], ["a"])
