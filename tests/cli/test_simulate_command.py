import csv
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import ratreal
from ratreal.formats.schedules import read_schedule

INPUTS = ["u[0]", "u[1]"]
SEGMENTS = [(0.5, [1, -0.25]), (2, [0, 1250])]


@pytest.fixture
def files(tmp_path, monkeypatch):
    """An integrator of two inputs, with a schedule."""
    monkeypatch.chdir(tmp_path)
    Path("net.json").write_text(json.dumps({"L": [[0]], "E": [[1, 2]], "C": [[3]], "x0": [0]}))
    Path("u.csv").write_text("duration,u1,u2\n0.1,1,0\n0.2,0,1\n")
    return "net.json", "--time", "0.3", "--every", "0.1", "--schedule", "u.csv"


@pytest.mark.parametrize(
    "text",
    [
        "duration,u1,u2\n0.5,1,-0.25\n2,0,1250\n",
        "\ufeffDuration (s), u1 , u2,\r\n0.5, 1, −0.25,\r\n\r\n,,,\r\n2,0,1.25E+03,\r\n",
        "My schedule, of May;;\n;;\nduration;Input 1;Input 2\n0,5;1;-0,25\n;;\n2;0;1250\n",
        "sep=;\nduration;u1;u2\n0,500;1,000;-0,250\n2,000;0,000;1250,000\n",
        'duration,u1,u2\n"0,5",1,"-0,25"\n2,0,1250',
        "u2\tnote\tduration\tu1\n-1/4\tpulse, short\t.5\t+1\n1250\t\t2\t0\n",
        "# pulses\nduration;u1;u2\n0,5;1;-0,25\n# rest\n2;0;1.250,0\n",
        ",duration,u[0],u[1]\n0,0.5,1,-0.25\n1,2,0,1250\n",
        "# duration,u1,u2\n5.0e-01,1,-0.25\n#####\n#1,1,1\n2,0,1250\n",
        "trial,duration,u(2),u(1) [1/s]\n1,0.5,-0.25,1\n2,2,1250,0\n",
    ],
    ids=["clean", "untidy", "european", "three decimals", "quoted", "reordered", "grouped", "pandas", "numpy", "extra"],
)
def test_schedules_as_spreadsheets_save_them(tmp_path, text):
    (tmp_path / "u.CSV").write_bytes(text.encode())
    assert read_schedule(tmp_path / "u.CSV", INPUTS).segments == SEGMENTS


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1,0,0\n", "no row has a column named duration"),
        ("Duration of pulses\nDauer;u1;u2\n1;0;0\n", "no row has a column named duration"),
        ("duration,u1,u2\n1,0,0\nSource: lab book\n", "line 3: .*'Source: lab book' has too few cells"),
        ("duration;u1;u2\n1;0;0;5\n", "line 2: a cell stands under no heading. Name"),
        ("duration,u1\n1,0\n", "takes 2 inputs, but beside the duration the header has 'u1'"),
        ("duration,u1,u2\n0,5,1,0\n", "line 2: .*decimal commas"),
        ("duration,u1,u2\n", "no row stands under its header"),
        ("duration,u1,u2\n1,,0\n", "line 2: a cell is empty"),
        ("duration,u1,u2\n1,0,0\n1,on,0\n", "line 3: 'on' is not a number"),
        ("duration;u1;u2\n1.250;1;0\n", "line 2: 1.250 may be a decimal or"),
        ('duration,u1,u2\n"1,250",0.5,0\n', "line 2: 1,250 may be a decimal or"),
        ("duration,u1,u2\n#DIV/0!,0,0\n1,0,0\n", "line 2: '#DIV/0!' is not a number"),
        ("duration,u1,u2\n###,0,0\n1,0,0\n", "line 2: '###' is not a number"),
        ("duration;u1;u2\n#¡VALOR!;0;0\n1;0;0\n", "line 2: '#¡VALOR!' is not a number"),
        ("duration_s,duration_ms,u1,u2\n1,1000,0,0\n", "the duration occurs twice"),
        ("duration,u[0],u[0] (V),u[1]\n1,0,0,0\n", "occurs twice"),
    ],
)
def test_unclear_schedules_are_refused(tmp_path, text, message):
    (tmp_path / "u.csv").write_bytes(text.encode())
    with pytest.raises(ratreal.RatrealError, match=message):
        read_schedule(tmp_path / "u.csv", INPUTS)


def test_json_and_csv_schedules_give_the_same_json(run, files):
    result = run("simulate", *files, "--json").json
    assert result["times"] == [0, 0.1, 0.2, 0.3]
    assert np.ravel(result["outputs"]) == pytest.approx([0, 0.3, 0.9, 1.5])
    Path("u.json").write_text('[{"duration": 0.1, "u": [1, 0]}, {"duration": "1/5", "u": [0, 1]}]')
    other = run("simulate", *files[:-1], "u.json", "--json").json
    assert other.pop("schedule_columns")["inputs"] == {"u[0]": "u[0]", "u[1]": "u[1]"}
    assert result.pop("schedule_columns")["inputs"] == {"u[0]": "u1", "u[1]": "u2"}
    assert other == result


def test_a_workbook_is_named_as_one(tmp_path):
    with pytest.raises(ratreal.RatrealError, match="Save its sheet as CSV"):
        read_schedule(tmp_path / "u.xlsx", INPUTS)


@pytest.mark.parametrize(
    ("text", "states"),
    [("3", [[3, 3]]), ("[-1, 2]", [[-1, 2]]), ("[[1,2], [3,4]]", [[[1, 2]], [[3, 4]]]), ("[3]", None)],
)
def test_typed_initial_states(run, text, states):
    assert run("simulate", "one_ulp", "--time", 0, "--x0", text, "--states", "--json").json.get("states") == states


def test_a_network_refuses_parameters_of_any_type():
    with pytest.raises(ratreal.RatrealError, match="a network has none"):
        ratreal.simulate(ratreal.load("one_ulp"), times=[1], parameters=np.ones(2))


def test_a_pulse_between_two_output_times_is_drawn():
    run = ratreal.simulate(ratreal.load("one_ulp"), times=[0, 4], schedule=[(1, 0), (0.5, 1), (9, 0)])
    assert run.plot().axes[-1].lines[0].get_xydata().tolist() == [[0, 0], [1, 1], [1.5, 0], [4, 0]]


def test_the_last_time_is_the_end(run, files):
    assert run("simulate", "net.json", "--time", 1, "--every", 0.4, "--json").json["times"] == [0, 0.4, 0.8, 1]


def test_each_kind_of_output(run, files):
    np.save("starts.npy", [[0.0], [1.0]])
    for name in ("y.csv", "y.NPZ", "y.json"):
        assert run("simulate", *files, "--x0", "starts.npy", "--states", "-o", name).status == 0
    assert run("simulate", *files, "--plot", "y.png").status == 0
    header, *rows = csv.reader(Path("y.csv").read_text().splitlines())
    assert header == ["trajectory", "time", "y[0]", "x[0]"]
    assert list(map(float, rows[-1])) == pytest.approx([1, 0.3, 4.5, 1.5])
    with np.load("y.NPZ") as arrays:
        assert arrays["states"].tolist() == json.loads(Path("y.json").read_text())["states"]
    assert Path("y.png").read_bytes().startswith(b"\x89PNG")


def test_an_ode_models_names_are_used_and_stay_text(run, files):
    Path("m.ode").write_text('inputs: dose, rest\noutputs: "=1+$x^"\nx\' = k*dose\n"=1+$x^" = x + rest\n')
    Path("u.csv").write_text("rest,dose,duration\n10,1,5\n")
    options = ("--parameters", "k = 2", "--x0", "x=-1", "-o", "y.csv", "--plot", "y.svg")
    assert run("simulate", "m.ode", *files[1:], *options).status == 0
    header, *rows = csv.reader(Path("y.csv").read_text().splitlines())
    assert (header[1], float(rows[-1][1])) == ("'=1+$x^", pytest.approx(9.6))


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--time", "1"], "u.csv: it lasts 0.3, too short"),
        (["--every", "0"], "--every"),
        (["--every", "1e-50"], "past the limit"),
        (["-o", "u.csv"], "never overwritten"),
        (["-o", "net.json"], "never overwritten"),
        (["-o", "y.xlsx"], "End the name in"),
        (["--x0", "1,2"], "1 state"),
        (["--x0", "absent.npy"], "cannot read"),
        (["--parameters", "1,2"], "as in a=1,b=0.5"),
        (["--tolerance", "nan"], "positive"),
    ],
)
def test_bad_commands_write_nothing(run, files, words, message):
    outcome = run("simulate", *files, *words)
    assert (outcome.status, message in outcome.err) == (2, True), outcome.err
    assert sorted(os.listdir()) == ["net.json", "u.csv"]


PROBE = """
import json, numpy as np, ratreal
starts = np.linspace(-1, 1, 25).reshape(5, 5)
network = ratreal.Network(A=np.arange(25).reshape(5, 5) % 7 / 2 - 1.5, L=-np.eye(5))
runs = [ratreal.simulate(network, times=[2], x0=starts, step=h, scheme="extrapolated") for h in (0.25, None)]
print(json.dumps([run.states.tolist() for run in runs]))
"""


def test_narrower_registers_give_the_same_bits_with_nowhere_to_cache(tmp_path):
    """Files stand where the cache folders would go, which stops even root from writing there."""
    package = shutil.copytree(
        Path(ratreal.__file__).parent, tmp_path / "ratreal", ignore=shutil.ignore_patterns("__pycache__")
    )
    for blocked in (package / "numeric" / "kernels" / "__pycache__", tmp_path / "home"):
        blocked.touch()
    home = str(tmp_path / "home")
    environment = {**os.environ, "PYTHONPATH": str(tmp_path), "HOME": home, "XDG_CACHE_HOME": home}
    environment.pop("NUMBA_CACHE_DIR", None)
    flags = Path("/proc/cpuinfo").read_text().split() if Path("/proc/cpuinfo").exists() else []
    if {"avx2", "fma"} <= set(flags):
        environment |= {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx2,+fma"}
    child = subprocess.run([sys.executable, "-c", PROBE], env=environment, capture_output=True, text=True, check=True)
    assert child.stdout == subprocess.check_output([sys.executable, "-c", PROBE], text=True)
    assert np.isfinite(json.loads(child.stdout)).all()
    assert not list(tmp_path.rglob("*.nbi"))


def test_states_of_unlike_sizes_get_a_panel_each():
    for x0, panels in (([1, 2, 0], 1), ([100, 2, 0], 3)):
        assert len(ratreal.simulate(ratreal.Network(L=-np.eye(3), x0=x0), times=[0, 1]).plot().axes) == panels


def test_a_plot_alone_is_sampled_densely(run, tmp_path):
    options = ("simulate", "twins", "--time", "1", "--plot", tmp_path / "y.png")
    assert "2001 times" in run(*options).out
    assert len(json.loads(run(*options, "--json").out)["times"]) == 101


@pytest.mark.parametrize("header", ["Ii;Ie", "ii;ie", "I_i;I_e", "Ii/nA;Ie/nA", "Ii in nA;Ie (nA)"])
def test_a_column_goes_to_the_input_that_it_names_however_loosely(tmp_path, header):
    (tmp_path / "u.csv").write_text(f"duration;{header}\n1;2;3\n")
    assert read_schedule(tmp_path / "u.csv", ["Ie", "Ii"]).segments == [(1, [3, 2])]


@pytest.mark.parametrize("heading", ["Duration/s", "duration in ms", "duration_s", "Durations", "Duration:"])
def test_the_duration_takes_a_unit_as_the_inputs_do(tmp_path, heading):
    (tmp_path / "u.csv").write_text(f"u1;{heading};u2\n1;0,5;-0,25\n0;2;1250\n")
    assert read_schedule(tmp_path / "u.csv", INPUTS).segments == SEGMENTS


def test_a_column_named_just_duration_comes_first(tmp_path):
    (tmp_path / "u.csv").write_text("duration_ms,duration,u1,u2\n500,0.5,1,-0.25\n2000,2,0,1250\n")
    assert read_schedule(tmp_path / "u.csv", INPUTS).segments == SEGMENTS


@pytest.mark.parametrize("options", [{}, {"comments": ""}, {"fmt": "%10.2f"}])
def test_a_schedule_as_numpy_saves_it_by_default(tmp_path, options):
    np.savetxt(tmp_path / "u.txt", [[time, *u] for time, u in SEGMENTS], header="duration u1 u2", **options)
    assert read_schedule(tmp_path / "u.txt", INPUTS).segments == SEGMENTS


@pytest.mark.parametrize(
    ("header", "inputs", "wanted"),
    [
        *((name, ["u[0]"], "u1") for name in ("onset", "end", "step", "trial", "left", "u2", "u,u1")),
        *((names, INPUTS, "u1 and u2") for names in ("ch2,ch1", "u1,u3", "u1,bias", "u1,u1", "u,u1", "u0,u1,u2")),
        ("u[0],u[1],u[2]", INPUTS, "u1 and u2"),
        *((names, ["F", "T"], "F and T") for names in ("temperature,feed", "t,F", "u1,T", "u1,u2,T", "F,T,u1,u2")),
        ("Heat rate,Feed rate", ["heat", "feed"], "heat and feed"),
        ("u1,u2", ["u2", "v"], "u2 and v"),
        ("a/c", ["a/b"], "a/b"),
        ("AB,c", ["ab", "Ab"], "ab and Ab"),
    ],
)
def test_no_column_is_assigned_by_guess(tmp_path, header, inputs, wanted):
    (tmp_path / "u.csv").write_text(f"duration,{header}\n1{',0' * len(header.split(','))}\n")
    with pytest.raises(ratreal.RatrealError, match=f"one column, headed {wanted}"):
        read_schedule(tmp_path / "u.csv", inputs)


def test_names_go_before_numbers(tmp_path):
    (tmp_path / "u.csv").write_text("duration,u1,u2\n1,2,3\n")
    assert read_schedule(tmp_path / "u.csv", ["u2", "u1"]).segments == [(1, [3, 2])]


@pytest.mark.parametrize("heading", ["onset", "Start time (s)", "t", "t_end", "end"])
def test_a_column_of_times_must_agree_with_the_durations(tmp_path, heading):
    for first, second in (0, 1), (1, 3):
        (tmp_path / "u.csv").write_text(f"{heading},duration,u\n{first},1,7\n{second},2,8\n")
        assert read_schedule(tmp_path / "u.csv", ["T"]).segments == [(1, [7]), (2, [8])]
    (tmp_path / "u.csv").write_text(f"{heading},duration,u\n0,1,7\n5,2,8\n")
    with pytest.raises(ratreal.RatrealError, match="give each pause a row"):
        read_schedule(tmp_path / "u.csv", ["T"])


def test_the_report_shows_where_each_input_came_from(run, files):
    Path("m.ode").write_text("inputs: F, T\nx' = F - x*T/1000\nx(0) = 0\ny = x\n")
    Path("u.csv").write_text("trial,duration,T (K),F\n1,1,300,2\n")
    words = ("simulate", "m.ode", "--time", 1, "--schedule", "u.csv")
    text = " ".join(run(*words, "-o", "y.json").out.split())
    assert "duration from 'duration', F from 'F', T from 'T (K)'. Not used: 'trial'." in text
    result = run(*words, "--json").json
    assert result == json.loads(Path("y.json").read_text())
    assert result["outputs"][-1] == pytest.approx([-np.expm1(-0.3) * 2 / 0.3])
    columns = {"duration": "duration", "inputs": {"F": "F", "T": "T (K)"}, "unused": ["trial"]}
    assert result["schedule_columns"] == columns


def test_a_small_change_of_a_large_state_is_labelled_with_its_true_values():
    figure = ratreal.simulate(ratreal.Network(L=[[0]], d=[-30], C=[[1]], x0=[10**6]), times=[0, 1]).plot()
    figure.draw_without_rendering()
    axis = figure.axes[0].yaxis
    scale = float(axis.get_offset_text().get_text() or 1)
    assert [float(label.get_text()) * scale for label in axis.get_ticklabels()] == pytest.approx(axis.get_ticklocs())


def test_inputs_that_differ_only_in_case_keep_their_own_columns(tmp_path):
    (tmp_path / "u.csv").write_text("duration;I;i\n1;2;3\n")
    assert read_schedule(tmp_path / "u.csv", ["i", "I"]).segments == [(1, [3, 2])]


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ("trial,duration,u\n#1,1,7\n3,2,1\n", "comment or label"),
        *((f"{heading},duration,u\n0,1,1\n5,1,1\n", "add up") for heading in ("onsets", "begin", "stimOnset", "t0")),
    ],
)
def test_a_schedule_loses_no_row_and_no_pause(run, tmp_path, table, cause):
    (model := tmp_path / "sum.ode").write_text("inputs: u; x' = u; x(0) = 0; y = x")
    (schedule := tmp_path / "rows.csv").write_text(table)
    outcome = run("simulate", model, "--time", 2, "--schedule", schedule)
    assert (outcome.status, cause in outcome.err) == (2, True)


@pytest.mark.parametrize("data", ["time,y,sd\n0.0,1.02,0.1\n", "time,y\n0.0,1.02\n1,0.35\n", "time,y\n0.0,\n1.0,NA\n"])
def test_a_table_does_not_replace_measurements(run, tmp_path, data):
    (model := tmp_path / "decay.ode").write_text("x' = -x; x(0) = 1; y = x")
    (table := tmp_path / "data.csv").write_text(data)
    assert (run("simulate", model, "--time", 1, "-o", table).status, table.read_text()) == (2, data)
    table.unlink()
    assert [run("simulate", model, "--time", 1e-5, "-o", table).status for _ in range(2)] == [0, 0]


@pytest.mark.parametrize(
    ("text", "times", "values"),
    [
        ("c' = 1; c(0) = 0; y = log(c)", [1, 2, 3], np.log([1, 2, 3])),
        ("c' = 1; z' = 2; c(0) = 0; z(0) = 0; y = z/(c + z)", [1, 2, 3], [2 / 3] * 3),
        ("c(t+1) = c + 1; c(0) = 0; y = 1/c", [1, 2, 3], [1, 1 / 2, 1 / 3]),
        ("c' = -c; c(0) = 0; y = log(c); at 1.5: c += 1", [2, 3], [-0.5, -1.5]),
    ],
)
def test_the_first_times_are_left_out_while_an_output_is_undefined(run, tmp_path, text, times, values):
    (path := tmp_path / "model.ode").write_text(text)
    found = run("simulate", path, "--time", "3", "--every", "1", "--states", "--json").json
    assert (found["times"], len(found["states"])) == (times, len(times))
    np.testing.assert_allclose(np.ravel(found["outputs"]), values, atol=1e-7)
    assert ["left out" in note for note in found["notes"]] == [True]
    with pytest.raises(ratreal.RatrealError, match="Leave out that time"):
        ratreal.simulate(ratreal.load(path), times=[0, 3])


@pytest.mark.parametrize(("output", "advice"), [("1/(c - 2)", "t = 2. Stop before it"), ("log(-c)", "at every time")])
def test_an_output_that_is_undefined_later_is_refused_with_advice_for_the_command(run, tmp_path, output, advice):
    (path := tmp_path / "model.ode").write_text(f"c(t+1) = c + 1; c(0) = 0; y = {output}")
    outcome = run("simulate", path, "--time", "3")
    assert outcome.status == 2
    assert advice in outcome.err
