import ctypes
import json
import re
import shlex
import shutil
import signal
import subprocess
import sys
import time

import numpy as np
import pytest

import ratreal
from ratreal.cli.main import COMMANDS, command_parser, main
from ratreal.cli.terminal import fitted
from tests.support import DATA


def test_the_report_fits_a_screen_and_says_what_it_read(run):
    outcome = run("check", "flipflop.rnn")
    lines = outcome.out.splitlines()
    assert (outcome.status, outcome.err) == (0, "")
    assert len(lines) <= 24
    assert max(map(len, lines)) <= 80
    assert "y = fc.weight @ x + fc.bias" in outcome.out
    assert "not the Euler steps" in outcome.out


def test_a_long_setting_is_wrapped_and_claims_keep_the_order_of_the_report():
    network = ratreal.Network(A=np.eye(12) + 1, B=np.ones((12, 10)), activation="relu")
    report = ratreal.check(network, observe=range(12), only=["observability", "accessibility"], seed=0)
    verification = ratreal.verify(network, json.loads(json.dumps(report.certificate(), sort_keys=True)))
    assert list(verification.claims) == ["observability", "accessibility"]
    assert len(verification.reason) > 80
    assert max(map(len, f"{report}\n{verification}".splitlines())) <= 80


def test_json_has_the_documented_fields(run):
    report = run("check", "duffing_pruned", "--json", "--seed", 7, "--only", "observability,minimality").json
    assert {"format": 1, "seed": 7, "states": 32, "neurons": 32, "parameters": 0}.items() <= report.items()
    assert {"verdict", "rank", "upper_bound", "unobservable", "reason"} <= report["observability"].keys()
    assert {"verdict", "lower_bound", "upper_bound", "lie_rank", "reason"} <= report["minimality"].keys()
    assert report["accessibility"] is report["observability_at_x0"] is None


def test_require_sets_the_exit_status(run):
    assert run("check", "twins", "--require", "observability").status == 0
    outcome = run("check", "twins", "--only", "observability", "--require", "accessibility")
    assert outcome.status == 1
    assert "accessibility is required, and is refuted" in outcome.err


def test_a_certificate_round_trip(run, tmp_path):
    proof = tmp_path / "proof.json"
    model = (DATA / "trained" / "lowrank.npz", "--equation", "x' = -x + m @ n.T @ tanh(x) + wi.T @ u; y = x; x(0) = 0")
    assert run("check", *model, "--certificate", proof).status == 0
    assert proof.stat().st_size < 20_000
    assert run("verify", *model, proof, "--json").json["claims"]["accessibility"]["rank"] == 4
    assert run("verify", "lowrank", proof).status == 1
    assert "a certificate, not a model" in run("verify", proof, "lowrank").err
    proof.write_text(json.dumps({"A": [[1]]}))
    assert run("verify", "lowrank", proof).status == 2


def test_inputs_are_never_overwritten(run, tmp_path):
    for name in ("flipflop.rnn", "flipflop.safetensors"):
        shutil.copy(DATA / "trained" / name, tmp_path)
    (tmp_path / "link.json").symlink_to(tmp_path / "flipflop.safetensors")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    for target in (*before, tmp_path, tmp_path / "missing" / "proof.json"):
        assert run("check", tmp_path / "flipflop.rnn", "--certificate", target).status == 2
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.parametrize(
    "words", [("check", "missing.rnn"), ("check", "."), ("check", "twins", "--only", "size"), ("check",), ("prove",)]
)
def test_bad_input_exits_with_2_and_json_stays_json(run, words):
    outcome = run(*words, "--json")
    assert outcome.status == 2
    assert outcome.err == f"ratreal: {outcome.json['error']}\n"


def test_every_example_can_be_checked(run):
    examples = run("examples", "--json").json["examples"]
    assert "flipflop" in run("examples").out
    needs = {"receptor_model": ["--observe", "C"]}
    assert {run("check", each["name"], *needs.get(each["name"], [])).status for each in examples} == {0}


def test_ctrl_c_inside_a_callback_from_c_is_not_lost(run, monkeypatch):
    def interrupted():
        raise KeyboardInterrupt

    def check(*_, **__):
        ctypes.CFUNCTYPE(None)(interrupted)()
        for _ in range(1000):
            time.sleep(0.01)

    monkeypatch.setattr(ratreal, "check", check)
    assert run("check", "twins").status == 130


@pytest.mark.skipif(sys.platform == "win32", reason="sends SIGINT")
def test_a_long_run_shows_progress_and_stops_on_ctrl_c(tmp_path):
    rng = np.random.default_rng(0)
    leaks = np.diag(np.arange(1500, dtype=np.int16))  # so that only one long jet will do
    np.savez(tmp_path / "m.npz", A=rng.standard_normal((1500, 1500)), L=leaks, C=np.ones(1500), x0=np.ones(1500))
    command = [sys.executable, "-m", "ratreal", "check", tmp_path / "m.npz", "--certificate", tmp_path / "proof.json"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        assert " s] " in process.stderr.readline()
        process.send_signal(signal.SIGINT)
        assert process.stderr.read().endswith("ratreal: interrupted.\n")
    assert process.returncode == 130
    assert [path.name for path in tmp_path.iterdir()] == ["m.npz"]


def test_small_checks_load_no_heavy_library():
    script = "import sys; from ratreal.cli.main import main; main(['check', 'flipflop']); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert not {"numba", "scipy", "sympy", "torch", "networkx"} & set(loaded)


def test_recurrent_weights_saved_as_w_alone_need_an_equation(run, tmp_path):
    np.savez(tmp_path / "m.npz", W=np.ones((2, 2)), C=np.ones(2))
    assert "no neuron reads the state" in run("check", tmp_path / "m.npz").err


def test_no_file_is_named_dash(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert run("check", "twins", "--certificate", "-").status == 2
    assert not list(tmp_path.iterdir())


def test_an_error_fits_a_terminal_and_is_one_line_in_a_log(run, monkeypatch):
    path = "results of the second run/with a longer time constant/model.rnn"
    logged = run("check", path).err
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    shown = run("check", path).err
    assert (logged.count("\n"), shown.count("\n")) == (1, 2)
    assert path in shown
    assert max(map(len, shown.splitlines())) <= 80
    assert shown.split() == logged.split()


def test_fitting_leaves_json_commands_and_laid_out_lines_whole():
    pieces = ['{"duration": 1, "u": [0, 1]}.', "'ratreal check --help'", "    x' = a  +  b + c + d\n         ^"]
    text = fitted("Write the model's segment as {} See {} now\n{}".format(*pieces), 12)
    assert all(piece in text for piece in pieces)


@pytest.mark.parametrize("command", ["", *COMMANDS])
def test_help_fits_a_screen_and_its_examples_parse(command, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    with pytest.raises(SystemExit):
        main(["help", *command.split()])
    lines = capsys.readouterr().out.splitlines()
    assert max(map(len, lines)) <= 80
    for _, name, *words in (shlex.split(line) for line in lines if re.match(r"  ratreal \w", line)):
        assert command_parser(name).parse_args(words).run


@pytest.mark.parametrize(
    ("words", "advice"),
    [(["chek"], "mean check?"), (["twins"], "'ratreal check twins'"), (["check", "flipflip"], "mean flipflop?")],
)
def test_a_slip_gets_a_suggestion(run, words, advice):
    assert advice in run(*words).err
