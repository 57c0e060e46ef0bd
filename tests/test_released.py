"""What has been released keeps working: names, arguments, attributes, flags, and the files that it wrote.

The data in data/released came from release 0.1.0, and stored_forms_1.pickle from 0.2.0.
Add to it, but never write it anew.
"""

import dataclasses
import inspect
import json
import pickle
import pkgutil
import shutil
from fractions import Fraction

import numpy as np
import pytest

import ratreal
from ratreal.cli.main import command_parser
from tests.support import DATA

RELEASED = DATA / "released"
SURFACE = json.loads((RELEASED / "surface.json").read_text())
OPTIONAL_PROOFS = json.loads((RELEASED / "optional_proofs.json").read_text())


def parameters(function):
    """As ["model", "*seed=None"], where a star marks a keyword-only parameter."""
    return [
        "*" * (each.kind == each.KEYWORD_ONLY) + each.name + f"={each.default!r}" * (each.default is not each.empty)
        for each in inspect.signature(function).parameters.values()
    ]


def accepts_every_call(new, old):
    old_positional, new_positional = ([each for each in side if each[0] != "*"] for side in (old, new))
    added = set(new) - set(old)
    return (
        new_positional[: len(old_positional)] == old_positional
        and set(old) <= {*new, *(each.partition("=")[0] for each in new)}  # a required one may gain a default
        and all("=" in each for each in added)
    )


def members(cls):
    fields = [field.name for field in dataclasses.fields(cls)] if dataclasses.is_dataclass(cls) else []
    return {name for name in [*dir(cls), *fields] if not name.startswith("_")}


def options(command):
    """As {"model", "--kind", "--kind=aux"}."""
    found = set()
    for action in command_parser(command)._actions:
        for name in action.option_strings or [action.dest]:
            found |= {name, *(f"{name}={choice}" for choice in action.choices or ())}
    return found


def test_the_comparison_of_signatures_sees_a_break():
    old = ["model", "kind=None", "*seed=None"]
    assert accepts_every_call([*old, "*threads=1"], old)
    assert not accepts_every_call([*old, "*threads"], old)
    assert not accepts_every_call(["model", "order=1", "kind=None", "*seed=None"], old)
    assert not accepts_every_call(["model", "kind=None", "*seed=0"], old)


@pytest.mark.parametrize(("name", "released"), SURFACE["signatures"].items(), ids=list(SURFACE["signatures"]))
def test_names_and_signatures(name, released):
    found = pkgutil.resolve_name(name)
    assert inspect.isclass(found) if released is None else accepts_every_call(parameters(found), released)


def test_only_public_names_are_pinned():
    for name in [*SURFACE["signatures"], *SURFACE["attributes"]]:
        module, _, own = name.partition(":")
        assert module.count(".") <= 1
        assert own.partition(".")[0] in pkgutil.resolve_name(module).__all__


def test_a_logistic_activation_keeps_its_attributes():
    sigmoid = ratreal.activations.shipped()["sigmoid"]
    assert (sigmoid.low, sigmoid.rate) == (0, 1)


@pytest.mark.parametrize("name", SURFACE["attributes"])
def test_results_and_models_keep_their_attributes(name):
    assert set(SURFACE["attributes"][name].split()) <= members(pkgutil.resolve_name(name))


@pytest.mark.parametrize("command", SURFACE["commands"])
def test_commands_keep_their_flags(command):
    assert set(SURFACE["commands"][command]) <= options(command)


@pytest.mark.parametrize("extension", ["json", "npz", "mat"])
def test_a_saved_network_opens_whole(extension):
    network = ratreal.load(RELEASED / f"network.{extension}")
    assert network.A.fractions().tolist() == [[1, Fraction(3, 8)], [2, 0]]
    assert network.B.fractions().tolist() == [[-1], [1]]
    assert network.C.floats().tolist() == [[-1, 0.25]]
    assert network.x0.floats().tolist() == [0, 0]
    assert network.inputs.floats().tolist() == [[0], [1]]


@pytest.mark.parametrize("field", OPTIONAL_PROOFS)
def test_certificates_with_optional_fields_stay_valid(field):
    stored = OPTIONAL_PROOFS[field]
    assert f'"{field}"' in json.dumps(stored["certificate"])
    assert ratreal.verify(ratreal.Network(**stored["network"]), stored["certificate"])


def test_a_sweep_resumes_from_its_rows(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(RELEASED, tmp_path / "copy"))
    found = ratreal.sweep(["network.json", "network.npz"], sizes=3, seeds=1, output="sweep.jsonl", jobs=1)
    assert (found.resumed, found.checked, found.errors) == (3, 0, 0)
    assert sum(found.verdicts["observability"].values()) == 3


def includes(new, old):
    """Whether JSON data differs from `old` by added fields at most."""
    if isinstance(old, dict):
        return all(key in new and includes(new[key], old[key]) for key in old)
    if isinstance(old, list | tuple):
        return len(new) == len(old) and all(map(includes, new, old))
    return new == old


def test_pickled_results_and_models_open():
    """A field that is added to one of their classes needs a default."""
    stored = ratreal.pickles.load(RELEASED / "results.pickle")
    for name, (result, data) in stored.items():
        assert repr(result)
        assert data is None or includes(result.to_json(), data), name
    for model, report in [("network", "check"), ("ode", "check_ode")]:
        assert ratreal.verify(stored[model][0], stored[report][0].certificate())
        again = ratreal.check(stored[model][0], seed=1)
        assert again.observability.rank == stored[report][0].observability.rank


def test_further_pickles_open_whole():
    """Beside each result are its model, and the JSON, certificate and text that 0.1.0 gave for it."""
    stored = ratreal.pickles.load(RELEASED / "more_results.pickle")
    for name, entry in stored.items():
        result = entry["result"]
        assert entry["json"] is None or includes(result.to_json(), entry["json"]), name
        if entry["certificate"] is None:
            assert entry["json"] is not None or repr(result) == entry["repr"].replace("Mode(field", "Formulas(field")
        else:
            assert result.certificate() == entry["certificate"], name
            assert ratreal.verify(entry["model"], result.certificate()), name
    assert stored["array"]["result"].rank_bound == 1
    algebra, relation = stored["algebra"]["result"], stored["relation"]["result"]
    assert algebra.relation(relation.generator) == relation
    assert stored["system_map"]["result"].coefficient([]) == [0]
    assert stored["ode_simulation"]["result"].plot().axes


@pytest.mark.parametrize("protocol", range(6))
def test_pickles_of_every_protocol_open(protocol, tmp_path):
    (path := tmp_path / "old.pickle").write_bytes(ratreal.pickles.load(RELEASED / "protocols.pickle")[protocol])
    network, report, function, run, system = ratreal.pickles.load(path)
    assert network.A.fractions().tolist() == [[1, Fraction(5, 2)], [-1, 3]]
    assert network.B.fractions().tolist() == [[Fraction(1, 3)], [0]]
    assert ratreal.verify(network, report.certificate())
    assert function.at({"p": 1, "x": 1, "y": 1}) == Fraction(2, 3)
    assert run.states[:, 0] == pytest.approx(np.exp(-2 * run.times))
    assert system.states == ("x", "p")


def test_stored_forms_of_version_1_open_with_pickle_alone():
    stored = pickle.loads((RELEASED / "stored_forms_1.pickle").read_bytes())
    for name, (result, data) in stored.items():
        assert repr(result)
        assert data is None or includes(result.to_json(), data), name
    for model, report in [("network", "check"), ("ode", "check_ode"), ("timed", "timed_report")]:
        assert ratreal.verify(stored[model][0], stored[report][0].certificate())
