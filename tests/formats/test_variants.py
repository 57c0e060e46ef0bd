"""Files and options as people save and type them: the result of the clean one, or a message that names the cause."""

import io
import json
import re
import sys
from pathlib import Path

import numpy as np
import pytest

import ratreal
from ratreal.proofs.network.fingerprint import fingerprint

EQUATION = 'inputs: u in {-1, 0.5}\nx\' = -x + "W" @ tanh(x) * 2.5e-1 + u[0] / 3\ny = x[0]\nx(0) = [-1, 2]\n'
RNN = f"# leaky\nweights: w.npz\n{EQUATION}"
ODE = (
    'inputs: u in {-1, 0.5}\nparameters: "k 1", b\npositive: "k 1"\nreal: b\n'
    'x\'(t) = -"k 1" * x(t)^2 + u / 2.5e-1 + b * t\ny = x - 1\nx(0) = -1\n'
)
WEIGHTS = '{\n "A": [[-1, 0.5], [2, "-1/3"]],\n "B": [1, 0],\n "C": [1, -2.5e-1]\n}\n'
CSV = "duration,u1\n0.5,-1\n1.5,0.25\n"
SEGMENTS = '[\n {"duration": 0.5, "u": [-1]},\n {"duration": 1.5, "u": [0.25]}\n]\n'
STATES = "[\n -1, 0.5, 2\n]\n"
REQUESTS = '{"command": "check", "model": {"A": [[-1]], "C": [1]}, "seed": 1}\n' * 2


def replacing(old, new):
    return lambda text: text.replace(old, new)


def quoting(opening, closing):
    return lambda text: re.sub(r'"([^"\n]*)"', rf"{opening}\1{closing}", text)


SAVED = {
    "byte-order mark": lambda text: "\ufeff" + text,
    "CRLF": replacing("\n", "\r\n"),
    "both": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "no last line break": str.rstrip,
    "blank lines": lambda text: "\n" + text.replace("\n", " \n\n"),
    "tabs": lambda text: re.sub(r"(?<!k) ", "\t", text),
}
TYPED = {
    "no-break spaces": lambda text: re.sub(r"(?<!k) ", "\u00a0", text),
    "thin spaces": lambda text: re.sub(r"(?<!k) ", "\u202f", text),
    "zero-width spaces": replacing(" = ", "\u200b = \u200b"),
    **{f"minus {sign}": replacing("-", sign) for sign in "−–‐‑—"},
    **{f"prime {sign}": replacing("'", sign) for sign in "′’‘´`"},
    **{f"quotes {pair}": quoting(*pair) for pair in ("“”", "„“", "””", "‘’", "«»", "''")},
    **{f"times {sign}": replacing("*", sign) for sign in "×·∗"},
    **{f"line break {end!r}": replacing("\n", f" # note{end}") for end in "\r\v\x85\u2028\u2029"},
    "division sign": replacing("/", "÷"),
    **{f"lines end in {end}": replacing("\n", f"{end}\n") for end in (",", ";", " ,", ";;", ",;")},
    "trailing commas in lists": lambda text: text.replace("2]", "2,]").replace("}", ",}"),
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.savez("w.npz", W=[[1, 2], [-3, 0.5]])


@pytest.fixture
def answer(run, monkeypatch):
    """Of a command on `text`, which goes in the file `name` and on standard input."""

    def run_on(name, text, *words):
        Path(name).write_bytes(text.encode())
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(text.encode())))
        outcome = run(*(word.replace("FILE", name).replace("TEXT", text) for word in words), "--json")
        assert outcome.status == 0, outcome.err
        return [{**json.loads(line), "equation": None} for line in outcome.out.splitlines()]

    return run_on


SIMULATE = ("simulate", "twins", "--time", "2", "--every", "1")
FINGERPRINT = ("--seed", "1", "--only", "observability", "--certificate", "proof.json")
READERS = {
    "rnn": ("m.rnn", RNN, "check", "FILE", *FINGERPRINT),
    "ode": ("m.ode", ODE, "check", "FILE", *FINGERPRINT),
    "--equation": ("unused", EQUATION, "check", "w.npz", "--equation", "TEXT", *FINGERPRINT),
    "piped rnn": ("unused", RNN, "check", "-", *FINGERPRINT),
    "piped ode": ("unused", ODE, "check", "-", *FINGERPRINT),
    "json": ("m.json", WEIGHTS, "check", "FILE", *FINGERPRINT),
    "piped json": ("unused", WEIGHTS, "check", "-", *FINGERPRINT),
    "csv schedule": ("u.csv", CSV, *SIMULATE, "--schedule", "FILE"),
    "json schedule": ("u.json", SEGMENTS, *SIMULATE, "--schedule", "FILE"),
    "states": ("x.json", STATES, *SIMULATE, "--x0", "FILE"),
    "serve": ("unused", REQUESTS, "serve"),
}
EQUATIONS = ("rnn", "ode", "--equation", "piped rnn", "piped ode")


@pytest.mark.parametrize("reader", READERS)
def test_every_reader_gives_the_clean_result(answer, reader):
    name, text, *words = READERS[reader]

    def result(name, text):
        found = answer(name, text, *words)
        return found, Path("proof.json").exists() and json.loads(Path("proof.json").read_text())["model"]

    clean = result(name, text)
    assert "error" not in clean[0][0]
    assert result(name.upper(), text) == clean
    for change, changed in (SAVED | TYPED if reader in EQUATIONS else SAVED).items():
        assert result(name, changed(text)) == clean, change


@pytest.mark.parametrize("line", ['"W.NPZ",', "“W.NPZ” ;", "‘W.NPZ’", "\u00a0.\\W.NPZ\t# upper case"])
def test_the_name_of_a_weight_file(line):
    Path("clean.rnn").write_text(RNN)
    clean = fingerprint(ratreal.load("clean.rnn"))
    Path("w.npz").rename("W.NPZ")
    Path("m.rnn").write_bytes(RNN.replace("w.npz", line).encode())
    assert fingerprint(ratreal.load("m.rnn")) == clean


@pytest.mark.parametrize("name", ["R.JSON", "R.NPZ", "R.MAT"])
def test_an_upper_case_output_is_written_under_its_name_and_loads(run, name):
    assert run("reduce", "twins", "-o", name).status == 0
    assert ratreal.load(name).states == 2


def test_certificates_and_sweep_rows_survive_an_editor(run):
    run("check", "twins", "--certificate", "proof.json")
    proof = json.dumps(json.loads(Path("proof.json").read_text()), indent="\t") + "\n"
    for changed in (SAVED["both"](proof), re.sub(r"(\d)(,?\n)", r"\1.0\2", proof)):
        Path("PROOF.JSON").write_bytes(changed.encode())
        assert run("verify", "twins", "PROOF.JSON").status == 0
    Path("M.RNN").write_bytes(SAVED["both"](RNN.replace("w.npz", "“w.npz”,")).encode())
    sweep = ("sweep", "M.RNN", "twins", "-o", "R.JSONL", "--jobs", 1, "--json")
    assert run(*sweep).json["errors"] == 0
    rows = Path("R.JSONL").read_text()
    for change, changed in (SAVED | {"tabs": replacing('": ', '":\t')}).items():
        Path("R.JSONL").write_bytes(changed(rows).encode())
        assert run(*sweep).json["resumed"] == 2, change


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("m.json", '{"A": [[1,]]}', "column 1[01]: .*trailing comma"),
        ("m.json", '{"A": [[1]]},', "trailing comma"),
        ("m.json", '{"A": [[1]]};', "semicolon"),
        ("m.json", '{"A": [[1]]', "ends too early"),
        ("m.json", '{"A": [[−1]]}', "typographic minus sign"),
        ("m.json", '{"A":\u00a0[[1]]}', "no-break space"),
        ("m.json", "{“A”: [[1]]}", "typographic left double quotation mark"),
        ("m.json", "{'A': [[1]]}", "single quotes"),
        ("m.json", '{"A": [[1]], // gain\n"C": [1]}', "comment"),
        ("m.json", '{"A": [[1/3]]}', '"1/3"'),
        ("m.json", '{"A": [[1]], "x0": None}', "null"),
        ("m.json", '{"A": [["0,5"]]}', "decimal with a point"),
        ("m.rnn", "xʹ = -x; y = x", "looks like a prime"),
        ("m.ode", "xʼ = -x; y = x", "looks like a prime"),
        ("m.ode", "xʹ = -x; y = x; x(0) = 1", "looks like a prime"),
        ("m.ode", "outputs: x; xʼ = -x", "looks like a prime"),
        ("m.ode", "# note\u2028y = x\u2028x' = 2 x", "line 3: unexpected 'x'"),
        ("m.ode", "inputs: u in {0 -1}; x' = u; y = x", "may start a new entry"),
        ("m.ode", "inputs: u v; x' = u + v; y = x", "commas between the inputs"),
        ("m.ode", "% decay\nx' = -x; y = x", "comment starts with #"),
        ("m.ode", "x' = -x // decay\ny = x", "comment starts with #"),
        ("m.ode", "```\nx' = -x; y = x\n```", "Remove the lines of ```"),
        ("m.rnn", "x' = [[1, 2], [3, 4]] @ x; y = x; x(0) = [1 -1]", "may start a new entry"),
        ("m.rnn", "x' = [[1 −2], [3 −4]] @ x; y = x", "may start a new entry"),
        ("m.rnn", "x' = [[1, 2], [3, 4]] @ x; y = [x[0] -x[1]]", "may start a new entry"),
        ("m.rnn", "x' = [[1 2] [3 4]] @ x; y = x", "commas between entries"),
        ("m.rnn", "x' = [1, 2; 3, 4] @ x; y = x", "brackets around each row"),
        ("m.ode", "x' = xˆ2; y = x", "could be a power"),
        ("m.ode", "x' = xˆ-1; y = x", "could be a power"),
        ("m.ode", "x' = (x + 1)²; y = x", r"power with \^"),
        ("m.ode", "x' = x⁻¹; y = x", r"power with \^"),
        ("m.ode", "x' = ½ * x; y = x", "could be a number"),
        ("m.ode", "x' = \N{MICRO SIGN} * x - \N{GREEK SMALL LETTER MU}; y = x", "look alike"),
        ("m.ode", "x' = 0,5 * x; y = x", "decimals with a point"),
        ("m.ode", "inputs: u in {-1, 0,5}; x' = u; y = x", "0,5 could be one number or two"),
        ("m.ode", "inputs: u in {0,5, 1,5}; x' = u; y = x", "0,5 could be one number or two"),
        ("m.ode", "inputs: u in {0,05}; x' = u; y = x", "0,05 could be one number or two"),
        ("m.ode", "inputs: u in {−0,5}; x' = u; y = x", "0,5 could be one number or two"),
        ("m.ode", "inputs: u in {0, 1,000,000}; x' = u; y = x", "thousands separator"),
        ("m.ode", "inputs: [u, v] in {[0,5, 1], [0, 0]}; y = u + v", "0,5 could be one number or two"),
        ("m.ode", "x' = leaky_relu(0,5*x); y = x", "0,5 could be one number or two"),
        ("m.ode", "x' = exp(-0,5*x); y = x", "decimals with a point"),
        ("m.rnn", "x' = -x + [1,5, 2]; y = x", "1,5 could be one number or two"),
        ("m.rnn", "x' = -x + [1, # gain\n 2,5, 3]; y = x", "line 2: 2,5 could be one number or two"),
        ("m.rnn", "x' = [[1, 2], [3, 4]] @ x; y = [x[0], 0,5*x[1]]", "0,5 could be one number or two"),
        ("m.rnn", "x' = -x; y = x; inputs: u in {-1, 0,5}", "0,5 could be one number or two"),
        ("m.rnn", "x' = -x + sin(t); y = x", "'t' is not defined"),
        ("m.rnn", "positive: a; x' = -x; y = x", "only declarations are 'inputs:' and 'weights:'"),
        ("m.ode", "x' = “k * x; y = x", "Quotes go in pairs"),
    ],
)
def test_what_cannot_be_read_names_its_cause(name, text, cause):
    Path(name).write_bytes(text.encode())
    with pytest.raises(ratreal.RatrealError, match=cause):
        ratreal.load(name)


@pytest.mark.parametrize(("start", "value"), [("[3 - 1]", [2, 2]), ("[3-1]", [2, 2]), ("[3 -1, -1]", [2, -1])])
def test_a_difference_in_a_list_is_one_entry(start, value):
    Path("m.rnn").write_text(f"x' = [[1, 2], [3, 4]] @ x; y = x; x(0) = {start}")
    assert ratreal.load("m.rnn").x0.floats().tolist() == value


@pytest.mark.parametrize(
    ("typed", "entries"),
    [
        ("[1,5]", [1, 5]),
        ("[-1,0,5]", [-1, 0, 5]),
        ("[1,-0,2]", [1, 0, 2]),
        ("[1,2,3, 4]", [1, 2, 3, 4]),
        ("[1,0,\n 0,1, # last row\n]", [1, 0, 0, 1]),
        ("[0.5,1, 2]", [0.5, 1, 2]),
        ("[1,0.5, 2]", [1, 0.5, 2]),
        ("[1,2,-3, 4]", [1, 2, -3, 4]),
        ("[5e-1,2, 3]", [0.5, 2, 3]),
        ("[[1,5], [2,5]][0,:]", [1, 5]),
    ],
)
def test_commas_that_can_only_separate(typed, entries):
    Path("m.rnn").write_text(f"x' = -x; y = x; x(0) = {typed}  # not [1,5, 2]")
    assert ratreal.load("m.rnn").x0.floats().tolist() == entries


@pytest.mark.parametrize(
    "text",
    ["-1,0.5,2", "−1, 0.5,\u00a02,", "(–1; .5; 2);", "[-1. 0.5 2. ]", "“-1,1/2,2”", "'-1,0.5,2'", "[-1,\r\n0.5,\t2,],"],
)
def test_typed_states(run, text):
    assert run("simulate", "twins", "--time", 0, "--x0", text, "--states", "--json").json["states"] == [[-1, 0.5, 2]]


@pytest.mark.parametrize(
    ("words", "typed", "clean"),
    [
        ((*SIMULATE, "--x0"), "((1, 2, 3), (4, 5, 6),)", "[[1,2,3],[4,5,6]]"),
        ((*SIMULATE, "--tolerance"), "1e−6", "1e-6"),
        ((*SIMULATE, "--every"), "\u00a05E–1", "0.5"),
        (("simulate", "m.ode", "--time", 1, "--parameters"), "a = −1;\u00a0b=1/2;", "a=-1,b=0.5"),
        (("check", "twins", "--seed", 1, "--only"), "Observability; minimality,", "observability,minimality"),
        (("check", "twins", "--seed", 1, "--observe"), "x[0],\u00a0x[2];", "0,2"),
        (("embed", "twins", "--to"), "LaTeX", "latex"),
    ],
)
def test_typed_options(run, words, typed, clean):
    Path("m.ode").write_text("x' = a * x + b; y = x; x(0) = 0")
    outcome = run(*words, typed, "--json")
    assert (outcome.status, outcome.out) == (0, run(*words, clean, "--json").out)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ((*SIMULATE, "--x0", "0,5;1"), "decimal marks or separators"),
        ((*SIMULATE, "--x0", "0,5 1"), "decimal marks or separators"),
        ((*SIMULATE, "--tolerance", "0,01"), "with a point"),
        ((*SIMULATE, "--time", "1,5"), "with a point"),
        (("simulate", "sir", "--time", 1, "--parameters", "beta=0,5"), "decimal point"),
        (("sweep", "-o", "r.jsonl", "--sizes", "1,024"), "thousands separator"),
        ((*SIMULATE, "--schedule", "one.json"), "one.json: it holds no list of segments"),
        (("check", "twins", "—json"), "typographic dashes"),
        (("check", "w.npz", "--equation", "“x'", "=", "x”"), "typographic dashes and quotes"),
    ],
)
def test_unclear_options_name_their_cause(run, words, cause):
    Path("one.json").write_text('{"duration": 2, "u": [1]}')
    outcome = run(*words)
    assert (outcome.status, cause in outcome.err) == (2, True), outcome.err
