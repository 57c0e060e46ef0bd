"""Studies as .ode text: what each statement means, what is refused, and that the text written reads back."""

import math
import pickle
import re
from dataclasses import replace
from fractions import Fraction

import pytest

import ratreal
from ratreal import OdeModel, RatrealError, Study, limits
from ratreal.expressions.expression import number, symbol
from ratreal.formats.ode import read_ode
from ratreal.formats.writers.saving import ode_text
from ratreal.parts import Experiment, Measurement, Period, Switch
from tests.support import DATA

CASES = sorted((DATA / "studies").glob("*.ode"))
DECAY = "x' = -k*x\nx(0) = 1\ny = x\n"
EVERYTHING = r"""
x' = if(t < T and not x > 9, v*d, 0) - k*x^n
z' = piecewise(x, t <= 1, min(x, z), t == 3 or z != 2, floor(t)) - z
x(0) = 2*d
d = 1
y = s*log10(x)
per experiment: s
event "re fill" when z > 4:
    z = 0
    x += F
    priority: 2*k
    options: lapses, fires_at_start, late_values

experiment wild type:
    z(0) = z0
    at 1, 2: x += F, d = 0
    at tau:
        d = 3
    end: 7.5
experiment "a:b":
    start: -1
    equilibrate: d = 0, z = 1
    steady outputs: z, "A+B" = x + z
bounds: k in [0.1, 10], 0 < n <= 4, s > 2, v in (-inf, 3)
nominal: k = 1/3, s = 3
real: v
noise parameters: sigma
measurements: experiment, output, time, note
    wild type, y, 0.5, plain
    # a comment
    "a:b", A+B, inf, "=1, \"two\" # \n"
"""


def outputs_at(text, times, experiment=None, **parameters):
    run = ratreal.simulate(read_ode(text), times=times, parameters=parameters, experiment=experiment)
    return pytest.approx(run.outputs[:, 0].tolist(), rel=1e-5, abs=1e-7)


def test_every_field_of_a_study_can_be_stated():
    study = read_ode(EVERYTHING)
    first, second = study.experiments
    assert study.parameters == ("F", "T", "k", "n", "s_wild type", "tau", "v", "z0")
    assert [period.start for period in first.periods] == [number(0), number(1), number(2), symbol("tau")]
    assert first.periods[2] == Period(
        start=number(2), settings={"d": number(0)}, assignments={"x": symbol("x") + symbol("F")}
    )
    assert (first.end, first.periods[0].assignments) == (Fraction(15, 2), {"z": symbol("z0")})
    assert second.equilibration == Period(settings={"d": number(0)}, assignments={"z": number(1)})
    assert second.periods == (Period(start=number(-1), settings={"d": number(1)}),)
    assert (second.outputs, list(second.steady_outputs)) == ({}, ["z", "A+B"])
    (event,) = study.events
    assert (event.name, event.was_triggered, event.is_persistent, event.uses_trigger_values) == (
        "re fill",
        *[False] * 3,
    )
    assert study.bounds == {"s_wild type": (2, None), "k": (Fraction(1, 10), 10), "n": (0, 4), "v": (None, 3)}
    assert (study.nominal, study.noise_parameters) == ({"k": Fraction(1, 3), "s_wild type": 3}, ("sigma",))
    assert study.measurements[1] == Measurement("a:b", "A+B", math.inf, ('=1, "two" # \n',))
    assert pickle.loads(pickle.dumps(study)) == study


@pytest.mark.parametrize(
    "text",
    [
        EVERYTHING,
        *(path.read_text() for path in CASES),
        "inputs: w, u in {0, 2}\nx' = w - k*x when u = 0\nx' = u*x when u = 2\ny = x + w\nat 1: x += 1",
        "parameters: t, time, pi, e\nexp' = t*time*pi*pi() + e^2*exp(time())\noutputs: t = exp\nend: 1",
        '"not"\' = -"inf"\noutputs: "not"\nwhen not "not": "not" = 1\nwhen "inf" - 1: "not" = 2',
        "x' = (x > 1)*k + if(k, 1, x) + ceil(x) + factorial(x) + abs(x)^(1/3) + max(x, 0, k)\ny = x/x(0)\nend: 1",
        "outputs: y = if(if(a > 1, 1, 0), b, c)",
        "outputs: y = a\nsettings: idle\nidle = 1e-30",
    ],
    ids=lambda text: str(len(text)),
)
def test_a_study_reads_back_the_same(text):
    study = read_ode(text)
    assert isinstance(study, Study)
    assert read_ode(ode_text(study)) == study


def test_what_is_written_reads_like_what_was_typed():
    text = ode_text(read_ode(EVERYTHING))
    assert "x' = if(t < T and x <= 9, v*d, 0) - k*x^n\n" in text
    assert "piecewise(x, t <= 1, min(x, z), t == 3 or z != 2, floor(t))" in text
    assert "    at 1, 2: d = 0, x += F\n" in text
    assert "switch" not in text


def test_a_petab_problem_is_saved_and_its_words_stay_text(tmp_path):
    study = ratreal.load("receptor")
    cells = ("a\nx' = 1", 'q"\\', " #", "\u2028é")
    hostile = replace(study, columns=cells, measurements=(replace(study.measurements[0], cells=cells),), warnings=cells)
    for each in (study, hostile):
        ratreal.save(each, tmp_path / "study.ode")
        assert ratreal.load(tmp_path / "study.ode") == each


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        ("at 2, 1: x += 1", [1.5, 1.75, 0.875]),
        ("experiment A:\n  k = 2*k", [1 / 4, 1 / 16, 1 / 64]),
        ("at 1: k = 0\nat 2: k += log(4)", [1 / 2, 1 / 2, 1 / 8]),
        ("at 2: x' = 1", [1 / 2, 1 / 4, 5 / 4]),
        ("experiment A:\n  x(0) = 3\n  y = x/x(0) + x(0)\n  at 0: x += 1", [4.5, 4.25, 4.125]),
        ("when x < 0.3: x += 0.3\nend: 9", [0.5, 0.5, 0.5]),
    ],
)
def test_changes_give_the_closed_form(lines, expected):
    assert expected == outputs_at(DECAY + lines, [1, 2, 3], k=math.log(2))


def test_a_line_holds_until_another_replaces_it():
    text = "x' = flux\nx(0) = 0\ny = x\nexperiment A:\n  flux = 2*u\n  u = 1\n  at 1: u = 3\n  at 2: u = t"
    assert outputs_at(text, [1, 2, 3]) == [2, 8, 13]
    text = "x' = flux\nflux = 2*u\nx(0) = 0\ny = x\nexperiment A: u = 1\nexperiment B: u = 1, flux = 5\nat 1: u = 3"
    assert (outputs_at(text, [1, 2], "A"), outputs_at(text, [1, 2], "B")) == ([2, 8], [5, 10])


def test_an_event_belongs_to_its_experiment():
    text = "x' = 1\nx(0) = 0\ny = x\nexperiment A:\n  when x > 1.5: x = 0\nexperiment B:"
    assert (outputs_at(text, [2], "A"), outputs_at(text, [2], "B")) == ([0.5], [2])


def test_a_name_that_is_not_set_is_an_unknown_there():
    study = read_ode(DECAY + "experiment wild:\nexperiment knockout: k = 0")
    assert (study.parameters, study.settings) == (("k",), {"k_now": symbol("k")})
    assert "k is read as an unknown constant" in study.warnings[0]
    assert not read_ode(DECAY + "positive: k\nexperiment wild:\nexperiment knockout: k = 0").warnings
    assert read_ode(DECAY + "experiment A: k = 1\nexperiment B: k = 2").parameters == ()


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("x' = -x\ny = x + q*d\nexperiment A: d = 0", "q"),
        ("x' = -if(t < q, 1, 1)*x\ny = x", "q"),
        ("x' = -x\ny = x + q*d\nper experiment: q\nexperiment A: d = 0", "q_A"),
    ],
)
def test_an_unknown_that_cancels_is_kept(text, name):
    study = read_ode(text)
    assert study.parameters == (name,)
    assert name in ratreal.check(study, seed=1).observability.unobservable


TURNOVER = "R' = kin*(1 + c) - kout*R^{}\nc' = -c\nc(0) = 1\nR'(0) = 0\ny = R\n"


def test_an_affine_rest_is_solved_for():
    model = read_ode("inputs: u\nA' = v*(1 + u) - a*A + b*B\nB' = a*A - b*B - B\nA'(0) = 0\nB'(0) = 0\ny = A + B/B(0)")
    run = ratreal.simulate(model, times=[0, 5], parameters={"v": 6, "a": 3, "b": 2}, schedule=[(5, [0])])
    assert (type(model), run.outputs[:, 0].tolist()) == (OdeModel, pytest.approx([7, 7]))
    assert repr(read_ode("R' = kin*(1 + u) - kout*R\nR'(0) = 0\ny = R\ninputs: u in {0, 1}").initial) == "(kin/kout,)"
    partly = read_ode("R' = c - R\nc' = -k*c\nR'(0) = 0\ny = R\npositive: c")
    assert (partly.initial, partly.positive) == ((symbol("c(0)"),) * 2, ("c(0)",))


@pytest.mark.parametrize(("power", "start"), [(1, ""), (2, "R(0) = 1\n")])
def test_only_the_named_states_come_to_rest_and_before_any_dose(power, start):
    text = TURNOVER.format(power) + start + "experiment A:\n  outputs: y = R + 100*c\n  at 0: c += 5"
    assert (read_ode(text).experiments[0].equilibration is None) == (power == 1)
    assert [600 + 4 ** (1 / power)] == outputs_at(text, [0], kin=2, kout=1)


def test_a_rest_that_no_formula_gives_is_an_equilibration():
    assert "settles from an unknown value" in read_ode(TURNOVER.format(2)).warnings[0]
    text = "A' = B - k*A\nB' = k*A - B\nA(0) = 4\nB(0) = 0\nA'(0) = 0\nB'(0) = 0\ny = A"
    assert outputs_at(text, [0], k=3) == [1]


@pytest.mark.parametrize(
    ("text", "unknowns", "rank"),
    [
        ("c' = -ke*c\ny = log10(c)", 2, 2),
        ("o' = a*(o(0) + c0 - o) - b*o\ny = o", 4, 3),
        ("inputs: u\nR' = kin*(1 + u) - kout*R\nR'(0) = 0\ny = s*R", 3, 2),
        ("x' = -k*x*x(0)\nx(0) = z(0)\nz' = 0\nz(0) = 2\ny = max(x, 0)", 1, 1),
    ],
)
def test_these_stay_ode_models(text, unknowns, rank):
    model = read_ode(text)
    result = ratreal.check(model, only="observability", seed=1).observability
    assert (type(model), result.unknowns, result.rank) == (OdeModel, unknowns, rank)
    assert read_ode(ode_text(model)) == model


WORDS = "experiment equilibrate at when event not and or if piecewise min max floor start end bounds nominal inf"


@pytest.mark.parametrize("word", [*WORDS.split(), "settings", "measurements", "steady", "per", "options"])
def test_no_new_word_takes_a_name(word):
    for text in (
        'W\' = -W - k; W(0) = 1; y = W + "a:b"',
        "inputs: u in {0, 1}\nW = \"a:b\" # c: d\nx' = W when u = 0\nx' = W*W - x when u = 1\ny = x",
        "x' = W - x\ny = W ^ 2",
        "W(t)' = -W(t)\ny = W (t)",
    ):
        model, plain = read_ode(text.replace("W", word)), read_ode(text)
        assert (type(model), model.summary) == (OdeModel, plain.summary)


@pytest.mark.parametrize(
    "text",
    [
        "experiment A: k = 1; at 2: x += 1; end: 3",
        "experiment A:\n\tk = 1\n\n\t# a dose\n\tat t = 2:\n\t\tx = x + 1\n\tend: 3",
        "end: 3\r\nat 2: x += 1\r\nexperiment “A”:\r\n\u00a0k = 1,\r\n",
    ],
)
def test_layouts(text):
    expected = read_ode(DECAY + "experiment A:\n    k = 1\n    at 2: x += 1\n    end: 3")
    assert read_ode(DECAY + text) == expected
    assert read_ode("    " + (DECAY + text).replace("\n", "\n    ")) == expected


@pytest.mark.parametrize(
    ("lines", "line", "message"),
    [
        ("experiment A:\nk = 1", 5, "not indented"),
        ("experiment A\n  k = 1", 4, "with a colon"),
        ("experiment A: k = 1\nexperiment A: k = 2", 5, "already"),
        ("experiment A: k = 1, k = 2", 4, "given twice"),
        ("experiment A: kk = 1", 4, "never used"),
        ("experiment A: k = 0,5", 4, "decimals with a point"),
        ("at 0,5: x += 1", 4, "one number or two"),
        ("experiment A: x = 1", 4, r"x\(0\)"),
        ("experiment A: z' = 1", 4, "no z'"),
        ("experiment A: k(0) = 1", 4, "not a state"),
        ("experiment A: x(0) = x", 4, "changes with time"),
        ("experiment A:\n  x(0) = 2\n  equilibrate: k = 0", 5, "before the equilibration or after"),
        ("experiment A:\n  positive: k", 5, "cannot stand under"),
        ("experiment A: k = 1\npositive: k", 5, "given value"),
        ("experiment A: k = a, a = k", 4, "in terms of itself"),
        ("experiment A: k = 1/d, d = 0", 4, "divides by zero"),
        ("experiment A: t = 1\nat t: x = 1", 4, "start: 5"),
        ("parameters:\nexperiment A: k = 1\nexperiment B:", 5, "no value"),
        ("inputs: k\nat 1: k = 0", 5, "is an input"),
        ("inputs: k\nwhen k > 1: x = 0", 5, "cannot use the input"),
        ("x += 1", 4, "needs a time"),
        ("at 12, 24, T: x += 1\nbounds: T in [1, 20]", 4, "T is listed after the time 24, which its bounds rule out"),
        ("at T, 12, 24: x += 1\nbounds: T > 13", 4, "T is listed before the time 12"),
        ("at T: x += 1\nbounds: T < 0", 4, "before the experiment starts"),
        ("at S, T + 1, T: x += 1", 4, "but is earlier"),
        ("at 12: x =+ 100", 4, r"x \+= 100, .* x = 100"),
        ("at 12: k = 1, x=+100", 4, r"x \+= 100"),
        ("when x < 1:\n  x =- 2", 5, "x -= 2, .* x = -2"),
        ("equilibrate: x =+ 2*k", 4, r"x \+= \.\.\."),
        ("at 0: X += 100", 4, "no state.*Did you mean x"),
        ("experiment A:\n  at 1: k -= 1", 5, "no value to change.*positive: k"),
        ("every 12: x += 1", 4, "no repeating block.*at 0, 12, 24:"),
        ("at 0: x += 1 every 12", 4, "no repeating block"),
        ("condition low:\n  k = 1", 4, "Write experiment low:"),
        ("at 0, 12, ..., 96: x += 1", 4, "not filled in"),
        ("at 0, 12, …, 96: x += 1", 4, "not filled in"),
        ("at 12h: x += 1", 4, "no unit"),
        ("experiment A: at 0, 1.5 days: x += 1", 4, "no unit"),
        ("end: 48 h", 4, "no unit.*end: 12"),
        ("at x: k = 1", 4, "state an event"),
        ("at -1: x = 1", 4, "before the experiment starts"),
        ("at 1: x = 1\nat 1: x = 2", 5, "twice at this time"),
        ("when x < 1: k = 0", 4, "only states"),
        ("when x = 1: x = 0", 4, "=="),
        ("when x < 1:\n  options: late", 5, "no option"),
        ("when not -x > 1: x = 0", 4, "brackets"),
        ("priority: 1", 4, "only an event"),
        ("end: T", 4, "must be a number"),
        ("start: 2\nend: 1", 5, "ends before"),
        ("bounds: k in [2, 1]", 4, "no interval"),
        ("bounds: k == 1", 4, "no bounds"),
        ("bounds: kk > 1", 4, "not a parameter"),
        ("nominal: k", 4, "no value"),
        ("noise parameters: k", 4, "in the model"),
        ("per experiment: x", 4, "its own anyway"),
        ("y1 = if(t < 1, x)", 4, "two values"),
        ("y1 = piecewise(t < 1, x, 0)", 4, "before its condition"),
        ("y1 = x when t < 1", 4, r"if\(t < T"),
        ("y1 = y(0)", 4, "Only a state"),
        ("x'(0) = 0", 2, "determines where"),
        ("x'(0) = 1", 4, r"x'\(0\) = 0"),
        ("measurements: time, y", 4, "first three"),
        ("measurements: experiment, output, time\n  B, y, 1", 5, "no experiment B"),
        ("measurements: experiment, output, time\n  default, y, 0,5", 5, "4 cells"),
        ("measurements: experiment, output, time\n  default, y, inf", 5, "steady outputs"),
        ('measurements: experiment, output, time\n  default, "y, 1', 5, "not one text"),
    ],
)
def test_faults_are_named_with_their_line(lines, line, message):
    with pytest.raises(RatrealError, match=f"^line {line}: .*{message}"):
        read_ode(DECAY + lines)


@pytest.mark.parametrize(
    ("typed", "plain"),
    [
        ("at 1: x =-2", "at 1: x = -2"),
        ("at 1: x = + 2", "at 1: x = 2"),
        ("at 1: x +=+2", "at 1: x += 2"),
        ("positive: k\nat 1: k += 2", "positive: k\nat 1: k = k + 2"),
    ],
)
def test_clear_signs_are_read(typed, plain):
    assert read_ode(DECAY + typed) == read_ode(DECAY + plain)


RESPONSE = "R' = kin/(1 + d) - kout*R\ny = R\nexperiment low: d = 1\nexperiment high: d = 10\n"


@pytest.mark.parametrize(
    ("text", "warning", "mended"),
    [
        (DECAY + "at 24: x += 1\nend: 2", "at 24 comes after the end", "4"),
        (DECAY + "at 12, T: x += 1\nnominal: T = 1", "T is listed after 12, but is earlier at the nominal", "3"),
        (RESPONSE + "R'(0) = 0\n", "add equilibrate: d = 0", "equilibrate: d = 0\nR(0) = 1"),
        (RESPONSE + "equilibrate: d = 0\n", "add R(0) = 1", "R(0) = 1"),
    ],
)
def test_likely_slips_draw_a_warning(text, warning, mended):
    (found,) = read_ode(text).warnings
    assert warning in found
    assert not read_ode(text + mended).warnings


@pytest.mark.parametrize(
    ("listed", "declared", "ordered"),
    [
        ("0, 12, 24, T", "bounds: T in [0.1, 2]", ["0", "T", "12", "24"]),
        ("T, 24, 12", "bounds: T in [12, 24]", ["0", "12", "T", "24"]),
        ("12, T + 12, T", "positive: T\nbounds: T < 2", ["0", "T", "12", "T + 12"]),
        ("12, 2*T, T, 5 - T/2", "bounds: T in [1, 1.5]", ["0", "T", "2*T", "5 - T/2", "12"]),
        ("12, T", "per experiment: T\nbounds: T in [1, 2]", ["0", "T_default", "12"]),
        ("12, T, 24", "bounds: T in [1, 30]", ["0", "12", "T", "24"]),
        ("12, T, S", "", ["0", "12", "T", "S"]),
        ("12, T", "start: S\nbounds: T in [1, 2]", ["S", "T", "12"]),
    ],
)
def test_bounds_put_an_unknown_time_in_its_place(listed, declared, ordered):
    study = read_ode(f"{DECAY}at {listed}: x += 1\n{declared}")
    starts = [repr(period.start) for period in study.experiments[0].periods]
    assert [re.sub("[() ]", "", start) for start in starts] == [time.replace(" ", "") for time in ordered]
    assert read_ode(ode_text(study)) == study


def test_limits(monkeypatch):
    with pytest.raises(RatrealError, match="10,000 experiments"):
        read_ode(DECAY + "experiment A: no statement\n" * 10_001)
    with pytest.raises(RatrealError, match="100,000 periods"):
        read_ode(DECAY + f"at {'1, ' * 10_000}1: x = = 1\n" * 10)
    arms = "".join(f"experiment {place}:\n" for place in range(400))
    with pytest.raises(RatrealError, match="100,000 periods"):
        read_ode(f"{DECAY}at {', '.join(map(str, range(300)))}: x += 1\n{arms}")
    monkeypatch.setattr(limits, "MAX_STUDY_TERMS", 1000)
    with pytest.raises(RatrealError, match="1,000 terms"):
        read_ode(f"{DECAY}at 1: k = 2*k\n{arms}")


def one(**parts):
    return {"experiments": (Experiment(name="A", **parts),)}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"experiments": ()}, "needs an experiment"),
        ({"experiments": ({"name": "A"},)}, "from_sympy"),
        ({"experiments": (Experiment(name="A"),) * 2}, "two experiments"),
        ({"experiments": (Experiment(name="a\nb"),)}, "cannot be a name"),
        (one(outputs={"y": symbol("q")}), "q is in a formula"),
        (one(periods=()), "no period"),
        (one(periods=(Period(start=number(1)), Period())), "order"),
        (one(periods=(Period(start=symbol("x")),)), "uses x"),
        (one(periods=(Period(settings={"k": number(1)}),)), "not a setting"),
        (one(periods=(Period(assignments={"k": number(1)}),)), "not a state"),
        ({"switches": (Switch("k", ">", symbol("k")),)}, "not before it"),
        ({"nominal": {"q": 1}}, "not an unknown"),
        ({"measurements": (Measurement("default", "y", Fraction(2)),)}, "outside the time"),
    ],
)
def test_a_study_checks_its_parts(changes, message):
    with pytest.raises(RatrealError, match=message):
        replace(read_ode(DECAY + "end: 1"), **changes)
