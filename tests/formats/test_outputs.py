"""What an output may replace, the permissions that it keeps, and standard streams that fail."""

import json
import os
import shutil
import stat
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy.io import savemat

import ratreal
from ratreal.examples import example_path
from ratreal.formats.files import write_whole
from ratreal.formats.signatures import kind_of

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's modes, devices and limits")
# Each ends with the option that names its file.
WRITERS = {
    "proof.json": "check twins --certificate",
    "network.json": "reduce twins -o",
    "network.npz": "reduce twins -o",
    "network.mat": "reduce twins -o",
    **{f"system.{end}": "embed one_ulp -o" for end in ("json", "tex", "ode", "sing", "m2", "mpl", "jl")},
    "algebra.json": "algebra one_ulp -o",
    "graph.xml": "algebra one_ulp --graphml",
    **{f"run.{end}": "simulate twins --time 1 -o" for end in ("csv", "json", "npz")},
    **{f"plot.{end}": "simulate twins --time 1 --plot" for end in ("png", "svg", "pdf")},
    "table.csv": "sweep twins --jobs 1 -o rows.jsonl --csv",
}


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def users_files():
    texts = {
        "other.ode": example_path("sir").read_text(),
        "schedule.csv": "time,u\n0.0,1.0\n",
        "schedule.json": '[{"duration": 1, "u": [1]}]',
        "x0.json": '{"x0": [1, 2, 3]}',
        "weights.json": '{"A": [[1]], "w_out": [1]}',
        "mine.jl": "# My analysis.\nusing Plots\n",
        "paper.pdf": "%PDF-1.5\n%text",
        "drawing.svg": '<?xml version="1.0"?>\n<svg/>',
    }
    for name, text in texts.items():
        Path(name).write_text(text)
    np.savez("weights.npz", W=np.eye(2), w_in=np.ones(2))
    savemat("data.mat", {"measured": np.ones(3)})
    return [*texts, "weights.npz", "data.mat"]


def test_an_output_replaces_its_own_kind_and_no_other(run):
    for name, command in WRITERS.items():
        Path(name).touch()
        os.chmod(name, 0o600)
        mode = os.stat(name).st_mode
        assert [run(*command.split(), name).status for _ in range(2)] == [0, 0], name
        assert os.stat(name).st_mode == mode
    contents = {name: Path(name).read_bytes() for name in [*WRITERS, *users_files(), "rows.jsonl"]}
    for new in WRITERS:
        for old in contents.keys() - {new}:
            if not (new.startswith("network") and old.startswith("network")):
                with pytest.raises(ratreal.RatrealError, match="never overwritten"):
                    write_whole(Path(old), contents[new])
    assert {path.name: path.read_bytes() for path in Path().iterdir()} == contents


@pytest.mark.parametrize(
    "words",
    [
        "check sir --certificate other.ode",
        "check sir --certificate network.json",
        "sensors twins --certificate network.json",
        "reduce twins -o proof.json",
        "reduce twins -o weights.npz",
        "embed twins -o other.ode",
        "embed twins -o mine.jl",
        "simulate twins --time 1 -o schedule.csv",
        "simulate twins --time 1 -o network.json",
        "spectrum twins --plot paper.pdf",
        "sweep twins -o proof.json",
        "sweep twins -o rows.jsonl --csv schedule.csv",
    ],
)
def test_commands_leave_files_of_another_kind_alone(run, words):
    users_files()
    ratreal.save(ratreal.load("twins"), "network.json")
    run("check", "twins", "--certificate", "proof.json")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert run(*words.split()).status == 2
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_a_wrong_file_is_refused_before_the_check_begins(run, monkeypatch):
    ratreal.save(ratreal.load("twins"), "network.json")
    monkeypatch.setattr(ratreal, "check", lambda *_, **__: pytest.fail("it began"))
    assert "holds a network" in run("check", "sir", "--certificate", "network.json").err


def test_python_saves_over_a_network_only():
    users_files()
    Path("typed.json").write_text('\ufeff\r\n{"C": [1],\r\n "A": [[0.5]]}', encoding="utf-8")
    ratreal.save(ratreal.load("twins"), "typed.json")
    assert ratreal.load("typed.json").states == 3
    with pytest.raises(ratreal.RatrealError, match=r"data\.mat: this file holds other data"):
        ratreal.save(ratreal.load("twins"), "data.mat")


@linux_only
@pytest.mark.parametrize("mode", [0o600, 0o640, 0o664])
def test_the_draft_is_never_more_readable_than_the_file(mode):
    path = Path("network.json")
    ratreal.save(ratreal.load("twins"), path)
    path.chmod(mode)
    Path("link.json").symlink_to(path)

    def content():
        (draft,) = Path().glob(".ratreal-*")
        assert stat.S_IMODE(draft.stat().st_mode) & ~mode == 0
        yield b'{"A": [[1]]}'

    write_whole(Path("link.json"), content())
    assert (stat.S_IMODE(path.stat().st_mode), path.read_text(), kind_of(path)) == (mode, '{"A": [[1]]}', "a network")


def command(words, *, unbuffered="", requests="", **streams):
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **streams}
    environment = os.environ | {"PYTHONUNBUFFERED": unbuffered}
    line = [sys.executable, "-m", "ratreal", *words.split()]
    return subprocess.run(line, input=requests, env=environment, text=True, timeout=120, **streams)


@pytest.fixture
def closed_pipe():
    reader, writer = os.pipe()
    os.close(reader)
    yield writer
    os.close(writer)


@linux_only
@pytest.mark.parametrize(
    ("words", "unbuffered", "status"),
    [
        ("check sir --require observability", "", 1),
        ("check sir --require observability", "1", 1),
        ("verify flipflop proof.json", "", 1),
        ("check missing.ode --json", "1", 2),
        ("embed flipflop --to latex", "", 0),
        ("serve", "", 2),
    ],
)
def test_a_closed_pipe_changes_no_status(run, closed_pipe, words, unbuffered, status):
    run("check", "twins", "--certificate", "proof.json")
    request = json.dumps({"command": "check", "model": "sir", "require": "observability"})
    done = command(words, unbuffered=unbuffered, requests=request, stdout=closed_pipe, stderr=closed_pipe)
    assert done.returncode == status


@linux_only
@pytest.mark.parametrize(("words", "status"), [("check sir", 2), ("check sir --require observability", 1), ("-h", 2)])
def test_a_full_disk_is_a_clear_error(words, status):
    with open("/dev/full", "w") as full:
        done = command(words, stdout=full)
    assert done.returncode == status
    assert done.stderr.endswith("cannot write it (No space left on device). Make room, or send it elsewhere.\n")


@linux_only
def test_a_write_that_the_disk_takes_in_part_is_an_error():
    import resource

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    with open("system.sing", "w") as file:
        assert command("embed one_ulp --to singular", unbuffered="1", stdout=file, preexec_fn=limit).returncode == 2


@linux_only
def test_streams_that_were_never_open():
    done = command("check sir --require observability --json", preexec_fn=lambda: os.close(2))
    assert (done.returncode, json.loads(done.stdout)["states"]) == (1, 3)
    assert "it is closed" in command("check sir", preexec_fn=lambda: os.close(1)).stderr
    shutil.copy(example_path("sir"), "sir.ode")
    assert command("sweep sir.ode --jobs 1 -o rows.jsonl", preexec_fn=lambda: os.close(2)).returncode == 0
    assert json.loads(Path("rows.jsonl").read_text())["states"] == 3
