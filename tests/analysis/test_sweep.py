"""Sweeps on local processes: sources, resuming, and what a bad model may cost."""

import csv
import json
import os
import pickle
import shutil
import signal
import subprocess
import sys
import time

import numpy as np
import psutil
import pytest

import ratreal
from ratreal.analysis.sweep import guard, random_network
from ratreal.examples import example_path
from tests.support import DATA

EQUATION = "x' = -x + tanh(J @ x + w_in @ u); y = w_out @ x; x(0) = 0"
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's limits and signals")


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read_rows(path="rows.jsonl"):
    with open(path) as file:
        rows = [json.loads(line) for line in file]
    by_model = {row.pop("model"): row for row in rows}
    assert len(by_model) == len(rows), "a model is doubled"
    return by_model


def reports(path="rows.jsonl"):
    return {
        name: {key: row[key] for key in row.keys() - {"digest", "sparsity"}} for name, row in read_rows(path).items()
    }


def sweep(paths=(), **options):
    return ratreal.sweep(paths, **{"output": "rows.jsonl", "jobs": 1, **options})


def checkpoint(path, seed):
    rng = np.random.default_rng(seed)
    np.savez(path, J=rng.normal(size=(3, 3)), w_in=rng.normal(size=(3, 1)), w_out=rng.normal(size=(1, 3)))


def workers_of(process):
    found = []
    for child in process.children(recursive=True):
        try:
            found += [child] * ("ratreal.analysis.sweep.worker" in child.cmdline())
        except psutil.Error:
            continue
    return found


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return result


@pytest.fixture
def models(tmp_path):
    """Networks and an ODE model, of which one names weights in another folder."""
    (tmp_path / "models" / "deep").mkdir(parents=True)
    shutil.copy(DATA / "small" / "duplicate.json", "models")
    shutil.copy(example_path("sir"), "models/deep")
    checkpoint("outside.npz", 0)
    checkpoint("models/inside.npz", 1)
    (tmp_path / "models" / "far.rnn").write_text(f"weights: {tmp_path / 'outside.npz'}\n{EQUATION}")
    (tmp_path / "models" / "deep" / "near.rnn").write_text(f"weights: ..\\inside.npz  # saved on Windows\n{EQUATION}")
    (tmp_path / "models" / "notes.txt").write_text("not a model")
    return ["models/duplicate.json", "models/far.rnn", "models/deep/near.rnn", "models/deep/sir.ode"]


def test_rows_are_the_reports_of_check(models, run):
    outcome = run("sweep", "models", "./models/*.json", "twins", "-o", "rows.jsonl", "--seed", 5, "--json")
    assert reports() == {name: ratreal.check(ratreal.load(name), seed=5).to_json() for name in [*models, "twins"]}
    assert (outcome.status, outcome.json["models"], outcome.json["errors"]) == (0, 5, 0)
    verdicts = [row["accessibility"]["verdict"] for row in read_rows().values() if row["accessibility"]]
    assert outcome.json["verdicts"]["accessibility"]["refuted"] == verdicts.count("refuted") > 0
    assert not workers_of(psutil.Process())


def test_one_equation_serves_a_folder_of_checkpoints():
    os.mkdir("runs")
    for seed in range(3):
        checkpoint(f"runs/epoch[{seed}].npz", seed)
    shutil.copy(example_path("twins"), "runs")
    assert sweep("runs", equation=EQUATION).errors == 0
    expected = ratreal.check(ratreal.load("runs/epoch[2].npz", equation=EQUATION), seed=0).to_json()
    assert reports()["runs/epoch[2].npz"] == expected
    assert sweep("runs/**/*.*", equation=EQUATION.replace("-x", "-2*x")).checked == 3


def test_a_family_does_not_depend_on_the_number_of_workers():
    family = {"sizes": [3, 6], "sparsity": [0, 0.8], "seeds": 5}
    summary = sweep(**family, csv="one.csv")
    sweep(**family, jobs=3, output="three.jsonl", csv="three.csv")
    assert read_rows() == read_rows("three.jsonl")
    with open("one.csv") as one, open("three.csv") as three:
        assert one.read() == three.read()
    expected = ratreal.check(random_network(6, sparsity=0.8, seed=4), seed=0).to_json()
    assert reports()["random_network(6, sparsity=0.8, seed=4)"] == expected
    assert summary.models == sum(summary.verdicts["minimality"].values()) == 20
    assert pickle.loads(pickle.dumps(summary)) == summary
    assert max(map(len, repr(summary).splitlines())) <= 80


def test_sparsity_is_the_fraction_of_zeros():
    assert np.mean(random_network(100, sparsity=0.8).A.floats() == 0) == pytest.approx(0.8, abs=0.02)


def test_only_what_changed_is_checked_again(models):
    sweep("models")
    before = read_rows()
    assert sweep(os.path.abspath("models")).checked == 0
    checkpoint("outside.npz", 7)
    shutil.copy(DATA / "small" / "linear_minimal.json", "models/duplicate.json")
    assert (sweep("models").checked, read_rows().keys()) == (2, before.keys())
    assert [name for name in models if read_rows()[name] != before[name]] == models[:2]
    assert sweep(models[0], only="accessibility").to_json()["verdicts"].keys() == {"accessibility"}
    assert len(read_rows()) == 4


@pytest.mark.parametrize(("kept", "filler", "checked"), [(3, b"", 1), (200, b"", 1), (9, b"\0" * 99, 1), (-1, b"", 0)])
def test_a_torn_last_line_is_mended(tmp_path, kept, filler, checked):
    sweep(sizes=2, seeds=3)
    whole = (tmp_path / "rows.jsonl").read_bytes()
    *first, last = whole.splitlines(keepends=True)
    (tmp_path / "rows.jsonl").write_bytes(b"".join(first) + last[:kept] + filler)
    assert sweep(sizes=2, seeds=3).checked == checked
    assert (tmp_path / "rows.jsonl").read_bytes() == whole


@linux_only
@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT])
def test_a_killed_sweep_resumes(tmp_path, how):
    rows = tmp_path / "rows.jsonl"
    command = [sys.executable, "-m", "ratreal", "sweep", "--sizes", "3", "--seeds", "100000", "--jobs", "2", "-o", rows]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            wait_until(lambda: rows.exists() and rows.read_bytes().count(b"\n") >= 10)
            workers = workers_of(psutil.Process(process.pid))
            with pytest.raises(ratreal.RatrealError, match="another sweep"):
                sweep(sizes=3)
            process.send_signal(how)
            assert "Traceback" not in process.communicate(timeout=60)[1]
        finally:
            process.kill()
    wait_until(lambda: not any(worker.is_running() and worker.status() != "zombie" for worker in workers))
    done = [json.loads(line)["model"] for line in rows.read_text().split("\n")[:-1]]
    count = max(int(name.rpartition("=")[2][:-1]) for name in done) + 10
    summary = sweep(sizes=3, seeds=count)
    assert (summary.resumed, summary.errors, len(read_rows())) == (len(done), 0, count)


def test_a_bad_file_costs_one_row_and_stays_text_in_a_spreadsheet(tmp_path):
    bad = {
        "=1+1.json": ("{", "not valid JSON"),
        "@empty.npz": ("", "empty"),
        "cut.npz": ("PK", "truncated"),
        "lost.rnn": (f"weights: nowhere.npz\n{EQUATION}", "nowhere.npz: cannot read"),
        "typo.rnn": ("x' = tanh(", "line 1"),
        "typo.ode": ("x' = x +", "line 1"),
    }
    for name, (text, _) in bad.items():
        (tmp_path / name).write_text(text)
    summary = sweep([*bad, "missing.json", "twins"], csv="table.csv")
    rows = read_rows()
    assert all(cause in rows[name]["error"] for name, (_, cause) in bad.items())
    assert (summary.errors, len(summary.first_errors), rows["twins"]["states"]) == (7, 5, 3)
    with open("table.csv", newline="") as file:
        table = list(csv.DictReader(file))
    assert [row["model"] for row in table[:3]] == ["'=1+1.json", "'@empty.npz", "cut.npz"]
    assert table[4]["error"] == rows["typo.rnn"]["error"]
    assert (table[-1]["accessibility"], table[-1]["states"]) == ("refuted", "3")
    assert (sweep(bad).checked, sweep(bad, retry_errors=True).checked, len(read_rows())) == (0, 6, 8)


def signal_when_begun(monkeypatch, size, how):
    """What FLINT does to a worker: SIGKILL stands for an abort, and SIGSTOP for a call that never returns."""
    answer = guard.Guard.answer

    def disturbed(self, task):
        if task.source.size == size:
            self.process.send_signal(how)
        return answer(self, task)

    monkeypatch.setattr(guard.Guard, "answer", disturbed)


@linux_only
@pytest.mark.parametrize(
    ("how", "limit", "message"), [(signal.SIGKILL, None, "crashed"), (signal.SIGSTOP, 1, "time limit of 1 s")]
)
def test_a_dead_or_stuck_worker_costs_one_row(monkeypatch, how, limit, message):
    signal_when_begun(monkeypatch, 2000, how)
    summary = sweep(sizes=[2, 2000, 3], time_limit=limit)
    assert (summary.models, summary.errors) == (3, 1)
    assert message in read_rows()["random_network(2000, sparsity=0.0, seed=0)"]["error"]
    assert not workers_of(psutil.Process())


def test_a_worker_that_died_while_idle_costs_nothing(monkeypatch):
    answer = guard.Guard.answer

    def then_die(self, task):
        result = answer(self, task)
        self.process.kill()
        self.process.wait()
        return result

    monkeypatch.setattr(guard.Guard, "answer", then_die)
    assert sweep(sizes=2, seeds=2).errors == 0


def test_a_worker_that_nothing_uses_leaves(monkeypatch):
    monkeypatch.setattr(guard, "_IDLE_SECONDS", 0)
    unused = guard.Guard()
    try:
        assert unused.process.wait(timeout=60) == 0
    finally:
        unused.close()


def test_a_model_past_the_time_limit_is_tried_again_under_another():
    assert "time limit" in sweep(sizes=40, time_limit=1e-4).first_errors[0]["error"]
    assert sweep(sizes=40, time_limit=1e-4).checked == 0
    assert (sweep(sizes=40).errors, sweep(sizes=40, time_limit=1e-4).errors) == (0, 0)


@linux_only
def test_a_model_past_the_memory_limit_costs_one_row(run):
    outcome = run("sweep", "--sizes", "2,8000,3", "--memory-limit", "200M", "--jobs", 1, "-o", "rows.jsonl")
    errors = {name: row["error"] for name, row in read_rows().items() if "error" in row}
    assert list(errors) == ["random_network(8000, sparsity=0.0, seed=0)"]
    assert "memory limit of 200 MiB" in outcome.out.replace("\n ", "")


@linux_only
def test_workers_keep_to_one_thread_and_progress_is_told(monkeypatch):
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "8")
    seen = {}

    def look(status):
        seen[status] = [worker.environ()["OPENBLAS_NUM_THREADS"] for worker in workers_of(psutil.Process())]

    sweep(sizes=2, seeds=2, progress=look)
    assert seen["2 of 2 models, about 0 s to go"] == ["1"]


@pytest.mark.parametrize(
    "text", ['{"A": [[1]]}', '{"A": [[1]]}\n', "notes", '{\n "A": [[1]]\n}', '{"format": 1, "seed": 7}']
)
def test_another_file_is_never_taken_for_the_results(tmp_path, text):
    (tmp_path / "rows.jsonl").write_text(text)
    with pytest.raises(ratreal.RatrealError, match="line 1: this is not a row"):
        sweep(sizes=2)
    assert (tmp_path / "rows.jsonl").read_text() == text


@pytest.mark.parametrize(("old", "new"), [(b"\n", b"\r"), (b'"proved"', b'"PROVED"')])
def test_rows_that_an_editor_spoiled_are_refused(tmp_path, old, new):
    sweep(sizes=2, seeds=2)
    rows = tmp_path / "rows.jsonl"
    rows.write_bytes(spoiled := rows.read_bytes().replace(old, new))
    with pytest.raises(ratreal.RatrealError, match="line 1: this is not a row"):
        sweep(sizes=2)
    assert rows.read_bytes() == spoiled


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("", "no models"),
        ("-", "standard input"),
        ("nothing/*.json", "no such file"),
        ("models -o models/duplicate.json", "never overwritten"),
        ("models --csv outside.npz", "never overwritten"),
        ("models --csv rows.jsonl", "two files"),
        ("models -o nowhere/rows.jsonl", "folder does not exist"),
        ("models --seeds 3", "sizes too"),
        ("models --jobs 0", "from 1 to"),
        ("models --jobs 2 --scheduler tcp://127.0.0.1:1", "not both"),
        ("models --time-limit nan", "positive"),
        ("models --memory-limit lots", "amount of memory"),
        ("--sizes 0", "1 or more"),
        ("--sizes 99999", "past the limit"),
        ("--sizes 4 --sparsity 50", "from 0 to 1"),
        ("--sizes 4 --sparsity 0,5", "with a point"),
        ("--sizes 4 --seeds 5:5", "empty"),
        ("--sizes 4 --seeds 99999999999999999999999", "limit"),
        ("--sizes 4 --activation tnah", "tnah"),
        ("--sizes 4 --equation y=x", "weight files"),
    ],
)
def test_bad_options_are_refused_before_any_work(models, run, words, message):
    outcome = run("sweep", "-o", "rows.jsonl", *words.split())
    assert outcome.status == 2
    assert message in outcome.err
    assert not os.path.exists("rows.jsonl")


def test_rows_kept_among_the_models_are_not_a_model(models):
    assert sweep("models", output="models/rows.json").checked == 4
    assert sweep("models", output="models/rows.json").resumed == 4
    assert read_rows("models/rows.json").keys() == set(models)


@pytest.mark.parametrize("paths", ["models", "models/**/*.*"])
@pytest.mark.parametrize("option", ["output", "csv"])
@pytest.mark.parametrize("name", ["models/duplicate.json", "models/deep/sir.ode"])
def test_no_output_replaces_a_model_that_a_folder_or_glob_holds(tmp_path, models, paths, option, name):
    before = (tmp_path / name).read_bytes()
    with pytest.raises(ratreal.RatrealError, match="never overwritten"):
        sweep(paths, **{option: name})
    assert (tmp_path / name).read_bytes() == before


@pytest.mark.parametrize(
    ("options", "message"),
    [({"equation": "x' = +"}, "equation: line 1"), ({"output": "-"}, "Name a file"), ({"csv": "-"}, "Name a file")],
)
def test_a_slip_in_the_command_is_refused_before_anything_is_written(options, message):
    checkpoint("weights.npz", 0)
    with pytest.raises(ratreal.RatrealError, match=message):
        sweep("weights.npz", **options)
    assert os.listdir() == ["weights.npz"]


def test_serve_sweeps_a_family_without_paths():
    request = json.dumps({"command": "sweep", "sizes": [2, 3], "seeds": 2, "jobs": 1, "output": "rows.jsonl"})
    answer = subprocess.check_output([sys.executable, "-m", "ratreal", "serve"], input=request, text=True, timeout=60)
    assert json.loads(answer)["status"] == 0
    assert len(read_rows()) == 4


def test_a_folder_without_models_gets_a_row_that_says_so():
    os.mkdir("empty")
    with pytest.raises(ratreal.RatrealError, match="no models"):
        sweep("empty")
    summary = sweep(["empty/", "twins"])
    assert (summary.models, summary.errors) == (2, 1)
    assert "holds no model" in read_rows()["empty"]["error"]
    shutil.copy(example_path("sir"), "empty")
    assert sweep(["empty", "twins"]).errors == 0
