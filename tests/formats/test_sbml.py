import io
import math
import sys
from fractions import Fraction

import pytest

import ratreal
from ratreal.expressions.expression import number, symbol
from ratreal.formats.streams import load_stream
from tests.formats.biology import (
    COMP,
    CONVERSION,
    compartment,
    document,
    element,
    event,
    function,
    initially,
    lists,
    mathml,
    parameters,
    rate_rule,
    rates,
    reaction,
    rule,
    sbml,
    species,
    starts,
    value_of,
    values_of,
)


@pytest.fixture
def read(tmp_path):
    def read_model(*parts, **choices):
        (tmp_path / "model.xml").write_text(parts[0] if parts[0].startswith("<?xml") else sbml(*parts))
        return ratreal.load(tmp_path / "model.xml", **choices)

    return read_model


def test_laws_give_amounts_and_names_mean_concentrations(read):
    study = read(
        compartment(size=4),
        species("A", None, initialAmount=2),
        species("B", 3, hasOnlySubstanceUnits=True),
        species("C", 5, boundaryCondition=True),
        *parameters(k=7),
        reaction("r", {"A": 2, "C": 1}, {"B": 3}, "k*A*C"),
    )
    assert starts(study) == {"A": 0.5, "B": 12}
    assert rates(study, A=1) == {"A": -2 * 35 / 4, "B": 3 * 35}


@pytest.mark.parametrize(("size", "start", "rate"), [(4, 0.5, 0.75), (None, 2, 3)])
def test_a_compartment_of_no_dimension_has_concentrations_only_if_it_has_a_size(read, size, start, rate):
    point = element("compartment", id="cell", spatialDimensions=0, size=size, constant=True)
    study = read(point, species("A", None, initialAmount=2), reaction("r", {}, {"A": 1}, "3"))
    assert (starts(study), rates(study)) == ({"A": start}, {"A": rate})


def test_a_local_parameter_shadows_a_global_one_and_is_unknown_too(read):
    study = read(*CONVERSION, reaction("back", {"B": 1}, {"A": 1}, "k*B", {"k": 3}))
    assert study.nominal == {"k": Fraction(1, 2), "u": 1, "back_k": 3}
    assert rates(study, A=2, B=10)["A"] == 29


def test_conversion_factors_and_a_stoichiometry_with_a_rule(read):
    parts = compartment(), species("A", 1), species("B", 0, conversionFactor="g"), *parameters(f=2, g=5)
    text = sbml(*parts, reaction("r", {"A:n": 1}, {"B": 1}, "A"), rule("n", "time + 1"), conversionFactor="f")
    assert rates(read(text), A=3, t=6) == {"A": -42, "B": 15, "t": 1}


@pytest.mark.parametrize(("formula", "rate"), [("2*k", -30), ('<cn type="rational">3<sep/>2</cn>', -7.5)])
def test_level_2_with_a_formula_for_a_stoichiometry(read, formula, rate):
    count = element("stoichiometryMath", mathml(formula))
    law = element("kineticLaw", mathml("c*A") + '<listOfParameters><parameter id="c" value="5"/></listOfParameters>')
    used = element("listOfReactants", element("speciesReference", count, species="A"))
    parts = ['<compartment id="cell"/>', '<species id="A" compartment="cell" initialAmount="1"/>', *parameters(k=3)]
    text = sbml(*parts, element("reaction", used + law, id="r"))
    study = read(text.replace('level3/version2/core" level="3" version="2"', 'level2/version4" level="2" version="4"'))
    assert rates(study, A=1) == {"A": rate}
    assert "no size for cell" in study.warnings[0]


def test_a_growing_compartment_dilutes(read):
    parts = compartment(size=2), species("A", 3), rate_rule("cell", "4"), *parameters(v=None), rule("v", "rateOf(A)")
    study = read(*parts, observe="A,v")
    assert starts(study) == {"cell": 2, "A_amount": 6}
    assert values_of(study, study.experiments[0].outputs, cell=4, A_amount=6) == {"A": 1.5, "v": -1.5}


def test_initial_assignments_see_rules_and_each_other_at_the_start(read):
    parts = *parameters(p=None, q=None), initially("p", "3*q"), rule("q", "B + time + 1"), initially("B", "A*k")
    study = read(*CONVERSION, *parts, observe="p")
    assert study.parameters == ("k", "u")
    assert value_of(study, study.experiments[0].outputs["p"], k=4) == 27


def test_numbers_are_the_decimals_as_written(read):
    numbers = '<cn type="e-notation">1.1<sep/>-3</cn><cn type="rational">1<sep/>3</cn><cn>0.1</cn>'
    study = read(*parameters(x=0.7), rate_rule("x", f"<apply><plus/>{numbers}</apply>"))
    assert study.model.modes[0].rates == (number(Fraction("0.1011") + Fraction(1, 3)),)
    assert study.model.initial == (number(Fraction(7, 10)),)


X = 0.3
FORMULAS = {
    **{f"{name}(x)": getattr(math, name)(X) for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
    **{f"{name}(x)": getattr(math, name)(X) for name in ("asin", "acos", "atan", "asinh", "atanh")},
    "sec(x) + 2*csc(x) + 4*cot(x)": 1 / math.cos(X) + 2 / math.sin(X) + 4 / math.tan(X),
    "sech(x) + 2*csch(x) + 4*coth(x)": 1 / math.cosh(X) + 2 / math.sinh(X) + 4 / math.tanh(X),
    "arcsec(-1/x) + 2*arccsc(1/x) + 4*arccot(-x)": math.acos(-X) + 2 * math.asin(X) - 4 * math.atan(1 / X),
    "arcsech(x) + 2*arccsch(x) + 4*arccoth(1/x)": math.acosh(1 / X) + 2 * math.asinh(1 / X) + 4 * math.atanh(X),
    "arccosh(1 + x) + arcsin(1) + arccos(-1)": math.acosh(1 + X) + 1.5 * math.pi,
    "<apply><log/><ci>x</ci></apply>": math.log10(X),
    "ln(x) + log(2, x)": math.log(X) + math.log2(X),
    "sqrt(x) + root(4, x) + root(3, -8)": X**0.5 + X**0.25 - 2,
    "x^x + (-x)^3 + exponentiale^x + 0^x": X**X - X**3 + math.exp(X),
    "abs(-x) + floor(-x) + 10*ceil(x) + factorial(10*x + 0.1)": X - 1 + 10 + 6,
    "quotient(-7, x) + rem(-7, x)": -23 - 0.1,
    "min(x, 1e30) + max(x, -1, 2)": X + 2,
    "(x > 0.3) + 2*(x >= 0.3) + 4*(x < 0.3) + 8*(x <= 0.3) + 16*(x == 0.3) + 32*(x != 0.3)": 26,
    "lt(0, x, 1) + 2*lt(0, 1, x) + 4*xor(x, true, true) + 8*implies(x, false) + 16*(!x || x > 0)": 21,
    "piecewise(1, x > 1, 2, x > 0, 3, x > -1, 4)": 2,
    "piecewise(1/0, false, x)": X,
    '<cn type="integer"> 30000000000 </cn>': 3e10,
    "avogadro*x": 6.02214179e23 * X,
    "swap(y, x) + swap(swap(x, 1), 0)": (X - 2 * 5) + 0 - 2 * (1 - 2 * X),
    "rateOf(y) + rateOf(x) + speed(y)": 2 * X,
}


def test_mathml_has_its_meaning(read):
    functions = function("swap", "lambda(x, y, y - 2*x)"), function("speed", "lambda(z, rateOf(z))")
    named = {f"f{place}": formula for place, formula in enumerate(FORMULAS)}
    rules = [*parameters(**dict.fromkeys(named)), *(rule(name, formula) for name, formula in named.items())]
    for fix in (None, "x"):
        study = read(*functions, *parameters(x=X, y=5), rate_rule("y", "x"), *rules, observe=list(named), fix=fix)
        found = values_of(study, study.experiments[0].outputs, y=5)
        assert dict(zip(FORMULAS, found.values(), strict=True)) == pytest.approx(FORMULAS)


def test_a_fixed_exponent_makes_a_polynomial(read):
    study = read(*parameters(x=-1, n=2), rate_rule("x", "x^n"), fix="n")
    assert study.model.modes[0].rates == (symbol("x") ** 2,)


def test_both_sides_of_a_border_share_a_switch_and_a_gap_is_named(read):
    study = read(*parameters(x=0), rate_rule("x", "piecewise(1, time < 2, 3, time >= 2)"), observe="x")
    assert (len(study.switches), study.warnings) == (1, ())
    study = read(*parameters(x=0), rate_rule("x", "piecewise(1, time < 2)"), observe="x")
    assert rates(study, t=3)["x"] == 0
    assert "the rule for x" in study.warnings[0]


def test_a_choice_between_truths_needs_no_further_switch(read):
    study = read(*parameters(x=0), rate_rule("x", "piecewise(5, xor(x > 1, time > 1), 7)"))
    assert len(study.switches) == 2
    assert [rates(study, x=2, t=time)["x"] for time in (0, 2)] == [5, 7]


def test_a_parameter_called_t_is_not_the_time(read):
    study = read(*parameters(x=0, t=5), rate_rule("x", "t*time"), observe="t,time")
    assert (study.model.clock, study.parameters) == ("time_", ("t",))
    assert values_of(study, study.experiments[0].outputs, time_=2) == {"t": 5, "time": 2}


def test_what_an_event_sets_is_a_state(read):
    priority = element("priority", mathml("2"))
    study = read(*CONVERSION, event("stop", "B > 1", {"u": "0", "A": "A + B"}, priority, False, False))
    (stop,) = study.events
    assert (study.model.states, study.parameters) == (("A", "B", "u"), ("k",))
    assert (stop.was_triggered, stop.uses_trigger_values, stop.priority) == (False, False, number(2))
    assert [value_of(study, stop.trigger, B=level) for level in (1, 2)] == [0, 1]
    assert values_of(study, stop.assignments, A=1, B=2) == {"u": 0, "A": 3}


def test_a_new_size_dilutes_a_species_with_a_rate_rule(read):
    study = read(compartment(size=2), species("A", 3), rate_rule("A", "1"), event("e", "time > 1", {"cell": "8"}))
    assert values_of(study, study.events[0].assignments, A=3, cell=2) == {"cell": 8, "A": 0.75}


def test_a_concentration_from_the_trigger_meets_the_size_at_firing(read):
    grow, fill = event("grow", "time > 1", {"cell": "8"}), event("fill", "time > 1", {"A": "cell"})
    study = read(compartment(size=2), species("A", 3), grow, fill)
    assert [(each.uses_trigger_values, dict(each.assignments)) for each in study.events[1:]] == [
        (True, {"fill_A": symbol("cell")}),
        (False, {"A_amount": symbol("fill_A") * symbol("cell")}),
    ]


def test_a_random_order_of_events_is_refused_where_it_is_certain_and_matters(read):
    def tied(trigger, target):
        priority = element("priority", mathml("1"))
        events = event("a", "time > 1", {"A": "1"}, priority), event("b", trigger, {target: "2"}, priority)
        return read(*CONVERSION, *events, observe="A")

    assert tied("time > 1", "B").warnings == ()
    assert "a and b have equal priorities" in tied("B > 1", "A").warnings[0]
    with pytest.raises(ratreal.RatrealError, match="a random order of events is not supported"):
        tied("time > 1", "A")


def submodels(*names):
    parts = "".join(f'<comp:submodel comp:id="s{place}" comp:modelRef="{name}"/>' for place, name in enumerate(names))
    return element("comp:listOfSubmodels", parts)


def composed(main, **definitions):
    parts = "".join(element("comp:modelDefinition", content, id=name) for name, content in definitions.items())
    return document(element("model", main) + element("comp:listOfModelDefinitions", parts), spaces=COMP)


def test_submodels_are_flattened(read):
    study = read(composed(submodels("part", "part"), part=lists(*CONVERSION)), observe="s0__A+s1__B")
    assert study.model.states == ("s0__A", "s0__B", "s1__A", "s1__B")
    assert rates(study, s0__A=2, s1__A=4)["s1__B"] == 2


def test_choosing_outputs_and_unknowns(read):
    study = read(*CONVERSION, observe="A, total = A + B; max(A, B),turn,", fix="u=3")
    assert values_of(study, study.experiments[0].outputs, A=2, B=5) == {"A": 2, "total": 7, "max(A,B)": 5, "turn": 3}
    assert (study.parameters, study.model.positive, study.warnings) == (("k",), ("k",), ())
    assert study == read(*CONVERSION, observe=["A", "total=A+B", "max(A,B)", "turn"], fix={"u": 3})
    assert read(*CONVERSION, unknown="A cell", observe="B").nominal == {"A_0": 2, "cell": 1}
    assert "every species counts as measured" in read(*CONVERSION).warnings[0]


def test_values_that_are_missing_or_negative(read):
    study = read(compartment(), species("A", None), *parameters(k=None, c=-1, idle=1), rate_rule("A", "k*A + c"))
    assert (study.parameters, study.nominal, study.model.real) == (("A_0", "c", "k"), {"c": -1}, ("c",))


DOUBLING = [function(f"f{n + 1}", f"lambda(x, f{n}(f{n}(x)))") for n in range(40)]
EXTERNAL = '<comp:externalModelDefinition comp:id="part" comp:source="other.xml"/>'
FBC = 'xmlns:fbc="http://www.sbml.org/sbml/level3/version1/fbc/version2" fbc:required="false"'
REFUSED = {
    "an algebraic rule is not supported": sbml(*CONVERSION, element("algebraicRule", mathml("k - u"))),
    "reaction r: a fast reaction is not": sbml(
        *CONVERSION[:-1], reaction("r", {"A": 1}, {}, "A", fast=True), version=1
    ),
    "event e: an event with a delay is not": sbml(*CONVERSION, event("e", "A<1", {}, element("delay", mathml("1")))),
    "the rule for u: the delay function is not": sbml(*CONVERSION, rule("u", "delay(A, 1)")),
    "the SBML package fbc is not": document(element("model", "<fbc:listOfObjectives/>"), spaces=FBC),
    "an external model definition is not": document(
        "<model/>" + element("comp:listOfExternalModelDefinitions", EXTERNAL), spaces=COMP
    ),
    "line 2: a DOCTYPE is not": sbml(*CONVERSION).replace("<sbml", '<!DOCTYPE sbml [<!ENTITY a "b">]><sbml'),
    "holds <html>, and is not SBML": '<?xml version="1.0"?><html/>',
    "this is not XML": sbml(*CONVERSION)[:-30],
    "this is not valid SBML": sbml(*CONVERSION).replace("listOfProducts", "listOfProduct"),
    "the rule for u: nothing is not defined": sbml(*CONVERSION, rule("u", "nothing")),
    "the function f has no definition": sbml(*CONVERSION, rule("u", "f(1)")),
    "f calls itself": sbml(*CONVERSION, function("f", "lambda(x, f(x))"), rule("u", "f(1)")),
    "is defined in terms of itself": sbml(*CONVERSION, rule("u", "k"), initially("k", "u")),
    "A has a rule, and a reaction": sbml(*CONVERSION, rate_rule("A", "1")),
    "two elements have the id k": sbml(*CONVERSION, species("k", 1)),
    "the rate of A: this divides by zero": sbml(*CONVERSION, rule("u", "1/0")),
    "not finite are not supported": sbml(*CONVERSION, rule("u", "INF")),
    "'1,5' is not a number of its type": sbml(*CONVERSION, rule("u", "<cn>1,5</cn>")),
    "'1.5' is not a number of its type": sbml(*CONVERSION, rule("u", '<cn type="integer">1.5</cn>')),
    "a number in another base": sbml(*CONVERSION, rule("u", '<cn base="16">10</cn>')),
    "the SBML package urn:new is not": document("<model/>", spaces='xmlns:new="urn:new" new:required="true"'),
    "a formula is past the limit": sbml(rule("u", "<apply><plus/>" + "<pi/>" * 30_000 + "</apply>")),
    "a submodel contains itself": composed(submodels("a"), a=submodels("a")),
    "limit of 500,000 XML elements": composed(
        submodels("m0"), **{f"m{n}": submodels(f"m{n + 1}", f"m{n + 1}") for n in range(40)}, m40=""
    ),
    "nested past the limit of 1,000": sbml(rule("u", "<apply><sin/>" * 2000 + "<cn>1</cn>" + "</apply>" * 2000)),
    "function calls expand past": sbml(*CONVERSION, function("f0", "lambda(x, x + k)"), *DOUBLING, rule("u", "f40(A)")),
}


@pytest.mark.parametrize("message", REFUSED)
def test_what_cannot_be_read_is_refused_by_name(read, message, monkeypatch):
    monkeypatch.setattr("ratreal.formats.biology.mathml.MAX_EXPANDED_STEPS", 1000)
    with pytest.raises(ratreal.RatrealError, match=r"model\.xml: .*" + message):
        read(REFUSED[message])


@pytest.mark.parametrize(
    ("choices", "message"),
    [
        ({"observe": "turns"}, "Did you mean turn"),
        ({"observe": "TURN"}, "Did you mean turn"),
        ({"observe": ""}, "it is empty"),
        ({"observe": "A=B"}, "has its own A"),
        ({"observe": "y=A,y=B"}, "two outputs"),
        ({"observe": "2 A"}, "cannot go on with 'A'"),
        ({"observe": "max(A, B"}, "ends too early"),
        ({"observe": "__import__('os')"}, "cannot go on with"),
        ({"observe": [1]}, "is not text"),
        ({"fix": "k=0,5"}, "decimal point"),
        ({"fix": "turn"}, "kinetic law"),
        ({"fix": "k", "unknown": "k"}, "fixed too"),
        ({"equation": "x' = x"}, "has its own equation"),
    ],
)
def test_faulty_choices(read, choices, message):
    with pytest.raises(ratreal.RatrealError, match=message):
        read(*CONVERSION, **choices)


def test_choices_are_for_sbml_alone_and_check_asks_for_outputs(run):
    assert "--observe A,B+C" in run("check", "receptor_model").err
    assert "fix is for an SBML file" in run("check", "sir", "--fix", "beta").err
    assert "observe is for an SBML file" in run("simulate", "twins", "--time", 1, "--observe", "0").err
    with pytest.raises(ratreal.RatrealError, match="observe is for an SBML file"):
        ratreal.load("receptor", observe="C")


def test_a_certificate_holds_for_the_chosen_outputs_alone(run, tmp_path):
    proof = tmp_path / "proof.json"
    answer = run("check", "receptor_model", "--observe", "C", "--observe", "R", "--certificate", proof, "--json").json
    assert (answer["observability"]["verdict"], answer["observability"]["rank"]) == ("proved", 4)
    assert run("verify", "receptor_model", proof, "--observe", "C,R").status == 0
    assert run("verify", "receptor_model", proof, "--observe", "L").status == 1


def test_a_stream_and_a_file_from_windows_read_the_same(read):
    saved = b"\xef\xbb\xbf" + sbml(*CONVERSION).replace("UTF-8", "utf-8").replace("\n", "\r\n").encode()
    assert load_stream(io.BytesIO(saved)).model == read(*CONVERSION, observe="A,B")


@pytest.mark.parametrize(("module", "package"), [("libsbml", "python-libsbml"), ("yaml", "PyYAML")])
def test_a_missing_library_is_named(monkeypatch, module, package):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ratreal.RatrealError, match=rf"ratreal\[sbml\].*{package}"):
        ratreal.load("receptor")
