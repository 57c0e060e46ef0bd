"""Studies in convert, sweep and serve, and in the commands that take none."""

import csv
import io
import json
import sys

import pytest

import ratreal
from ratreal.examples import example_path
from tests.support import DATA


def test_convert_shows_and_saves_what_was_read(run, tmp_path):
    saved, own = tmp_path / "study.ode", tmp_path / "own.ode"
    assert run("convert", "receptor", "-o", saved).status == 0
    assert run("convert", "receptor").out == saved.read_text()
    assert ratreal.load(saved) == ratreal.load("receptor")
    own.write_text("y = a")
    for words in (("receptor", "-o", own), (saved, "-o", saved), ("receptor", "-o", tmp_path / "a.json")):
        assert run("convert", *words).status == 2
    assert own.read_text() == "y = a"


@pytest.mark.parametrize("command", ["embed", "reduce", "spectrum", "crosscheck", "algebra", "criteria"])
def test_a_command_that_takes_no_study_says_so(run, command):
    outcome = run(command, "two_arms")
    assert (outcome.status, command in outcome.err, "a study" in outcome.err) == (2, True, True)


def test_a_sweep_asks_a_study_its_own_question_and_keeps_assumptions_apart(tmp_path):
    rows, table = tmp_path / "rows.jsonl", tmp_path / "table.csv"
    models = ["two_arms", "receptor", DATA / "studies" / "boundary_rest.ode"]
    found = ratreal.sweep(models, output=rows, csv=table, jobs=1)
    standings = [(row["observability"], bool(row["assumes"])) for row in csv.DictReader(table.read_text().splitlines())]
    assert sorted(standings) == [("conditionally_proved", True), ("proved", False), ("refuted", False)]
    assert (found.errors, list(found.verdicts)) == (0, ["observability"])
    assert ratreal.sweep(models, output=rows, only="observability", jobs=1).resumed == 3
    other = ratreal.sweep("two_arms", output=rows, only="accessibility", jobs=1)
    assert (other.resumed, other.errors) == (0, 1)


def test_serve_takes_a_study_inline_and_by_path(run, monkeypatch):
    requests = [
        {"command": "check", "model": {"text": example_path("two_arms").read_text()}},
        {"command": "check", "model": str(example_path("receptor"))},
        {"command": "check", "model": str(example_path("receptor_model")), "observe": ["C"], "unknown": "k_on"},
        {"command": "convert", "model": "receptor"},
    ]
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO("\n".join(map(json.dumps, requests)).encode())))
    *checks, converted = map(json.loads, run("serve").out.splitlines())
    assert [answer["observability"]["verdict"] for answer in checks] == ["proved", "refuted", "proved"]
    assert "experiment high: L = 4" in converted["text"]


def test_serve_takes_fixed_values_and_named_outputs_as_objects(run, monkeypatch):
    request = {"command": "convert", "model": "receptor_model", "observe": {"total": "R + C"}, "fix": {"k_off": 0.3}}
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(json.dumps(request).encode())))
    typed = run("convert", "receptor_model", "--observe", "total = R + C", "--fix", "k_off = 0.3").out
    assert json.loads(run("serve").out)["text"] == typed
    assert "0.3*C" in typed


def test_convert_spoils_no_name_on_a_narrow_output(run, tmp_path, monkeypatch):
    (path := tmp_path / "greek.ode").write_text("y = β", encoding="utf-8")
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), encoding="ascii"))
    assert "Name a file with -o" in run("convert", path).err
