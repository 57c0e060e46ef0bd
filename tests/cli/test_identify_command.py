"""`ratreal identify`: its options, and the files that it writes."""

import shutil

import pytest

from ratreal.examples import example_path


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(example_path("compartments.ode"), "model.ode")
    return tmp_path


def test_from_a_model_to_its_proof_and_its_reduced_form(run, folder):
    words = ("identify", "model.ode", "-o", "small.ode", "--certificate", "proof.json", "--seed", 1)
    answer = run(*words, "--function", "uptake*release", "--function", "uptake", "--json").json
    assert {text: own["identifiable"] for text, own in answer["functions"].items()} == {
        "uptake*release": "globally",
        "uptake": "no",
    }
    assert (answer["file"], answer["reduced"]["text"]) == ("small.ode", (folder / "small.ode").read_text())
    assert run("verify", "model.ode", "proof.json", "--json").json["identifiable"]["uptake*release"] == "globally"
    assert run("verify", "small.ode", "proof.json").status == 1
    assert run("check", "small.ode", "--require", "observability").status == 0
    again = run(*words)
    assert (again.status, again.out.count(" written to ")) == (0, 2)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (("-o", "model.ode"), "never overwritten"),
        (("-o", "other.ode"), "never overwritten"),
        (("-o", "small.json"), "is a .ode file"),
        (("-o", "small.ode", "--certificate", "./small.ode"), "a file of its own"),
        (("--certificate", "other.ode"), "never overwritten"),
        (("--time-limit", 0), "positive number of seconds"),
        (("--experiments", 0), "experiments is 0"),
        (("--function", "infusion"), "not an unknown parameter or a state"),
    ],
)
def test_bad_options_change_no_file(run, folder, words, cause):
    (folder / "other.ode").write_text("y = a\n")
    before = {path: path.read_bytes() for path in folder.iterdir()}
    outcome = run("identify", "model.ode", *words)
    assert (outcome.status, cause in " ".join(outcome.err.split())) == (2, True)
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_a_file_that_cannot_be_made_fails_the_run_but_keeps_the_answer(run, folder):
    outcome = run("identify", "model.ode", "-o", "small.ode", "--certificate", "proof.json", "--time-limit", 1e-9)
    assert (outcome.status, outcome.err.count("is not written"), "undecided" in outcome.out) == (1, 2, True)
    assert [path.name for path in folder.iterdir()] == ["model.ode"]
