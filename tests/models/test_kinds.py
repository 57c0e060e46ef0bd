"""Every command finds a kind's implementation in one way, and a scalar system is one thing under both its names."""

import subprocess
import sys

import numpy as np
import pytest
import sympy

import ratreal
from ratreal import Network, OdeModel, RatrealError, maps
from ratreal.models.model import Model
from ratreal.symbolic import RationalSystem

x, z, u = sympy.symbols("x z u")
FIELD, START = {x: z / (1 + x**2), z: u - x}, {x: 1, z: 0}
NETWORK = {"A": [[1, 1], [2, 0]], "B": [-1, 1], "C": [-1, 1], "inputs": [0, 1], "x0": ["1/2", 0]}
RUN = {"times": [0, 1, 2], "schedule": [(1, [1]), (1, [0])]}


class Automaton(Model):
    kind, noun = "automaton", "an automaton"
    summary, state_count, input_names = "2 states", 2, ()


COMMANDS = {
    **{
        name: getattr(ratreal, name)
        for name in ["check", "criteria", "algebra", "embed", "reduce", "sensors", "spectrum"]
    },
    "crosscheck": ratreal.crosscheck,
    "compare": lambda model: ratreal.compare(model, model),
    "from_model": maps.from_model,
    "save": lambda model: ratreal.save(model, "never_written.json"),
    "simulate": lambda model: ratreal.simulate(model, times=[1]),
    "verify": lambda model: ratreal.verify(model, ratreal.check(Network(**NETWORK)).certificate()),
}


@pytest.mark.parametrize("name", COMMANDS)
def test_a_command_refuses_a_kind_that_it_lacks_and_what_is_no_model(name):
    with pytest.raises(RatrealError, match=f"{name} .*an automaton"):
        COMMANDS[name](Automaton())
    with pytest.raises(RatrealError, match=f"{name} takes a model.* not int"):
        COMMANDS[name](3)


def test_the_check_of_a_network_loads_no_flint():
    code = (
        f"import sys, ratreal; ratreal.check(ratreal.Network(**{NETWORK}), only='observability'); print(*sys.modules)"
    )
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "ratreal.analysis.check.network" in loaded
    assert not {"flint", "ratreal.analysis.check.ode"} & set(loaded)


@pytest.mark.parametrize("values", [None, [0, 1]])
def test_every_function_takes_a_scalar_system_under_either_name(values, tmp_path):
    options = {"inputs": [u], "input_values": values, "initial": START}
    model, system = OdeModel.from_sympy(FIELD, [x], **options), RationalSystem.from_sympy([x, z], FIELD, [x], **options)

    def answers(each):
        ratreal.save(each, tmp_path / "saved.ode")
        return (
            ratreal.check(each, seed=1).to_json(),
            ratreal.simulate(each, **RUN).to_json(),
            ratreal.algebra(each, seed=1).transcendence_degree,
            ratreal.criteria(each, seed=1).system.accessibility.verdict,
            maps.from_model(each).coefficient([1, 0]),
            ratreal.load(tmp_path / "saved.ode"),
        )

    assert answers(system) == answers(model)
    assert answers(system)[-1] == model
    for first, second in ((model, system), (system, model)):
        assert ratreal.verify(first, ratreal.check(second).certificate()).valid
    other = RationalSystem.from_sympy([x, z], FIELD, [z], **options)
    assert not ratreal.verify(other, ratreal.check(system).certificate()).valid


@pytest.mark.parametrize("kind", ["full", "reduced"])
def test_an_embedding_is_simulated_checked_and_saved_as_it_is(kind, tmp_path):
    network = Network(**NETWORK)
    system = ratreal.embed(network, kind=kind).system
    assert np.allclose(ratreal.simulate(system, **RUN).outputs, ratreal.simulate(network, **RUN).outputs, atol=1e-6)
    report = ratreal.check(system, only="minimality", seed=1)
    assert report.minimality.lie_rank == 2
    ratreal.save(system, tmp_path / "system.ode")
    assert ratreal.verify(ratreal.load(tmp_path / "system.ode"), report.certificate()).valid


def test_saving_an_ode_model_loses_nothing(tmp_path):
    model, own = ratreal.load("sir"), tmp_path / "own.ode"
    own.write_text("y = a")
    for path, floats, cause in (
        (own, False, "never overwritten"),
        (own, True, "exactly"),
        ("a.json", False, "Use .ode"),
    ):
        with pytest.raises(RatrealError, match=cause):
            ratreal.save(model, tmp_path / path, floats=floats)
    with pytest.raises(RatrealError, match="needs an output"):
        ratreal.save(RationalSystem.from_sympy([x], [x], []), tmp_path / "mute.ode")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["y = a"]
