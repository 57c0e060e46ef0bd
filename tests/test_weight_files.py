import argparse
import collections
import io
import json
import pickle
import shlex
import sys
import zipfile
from fractions import Fraction

import numpy as np
import pytest
import safetensors.numpy
import scipy.io
import torch
from safetensors.torch import save_file

import ratreal
from ratreal.formats.arrays.weights import open_weights
from ratreal.models.fingerprint import fingerprint
from tests.support import DATA

ARRAYS = {
    "A": np.array([[1, 0.5], [-2, 0.25]]),
    "B": np.array([[1.0], [2]]),
    "C": np.array([[1.0, 0]]),
    "x0": np.array([0.5, 1]),
    "inputs": np.array([0.0, 1]),
}
TENSORS = {key: torch.tensor(value) for key, value in ARRAYS.items()}
WRITERS = {
    "m.json": lambda path: path.write_text(json.dumps({key: value.tolist() for key, value in ARRAYS.items()})),
    "bom.JSON": lambda path: path.write_text(json.dumps({k: v.tolist() for k, v in ARRAYS.items()}), "utf-8-sig"),
    "m.npz": lambda path: np.savez_compressed(path, **ARRAYS, activation="tanh"),
    "m.mat": lambda path: scipy.io.savemat(path, {**ARRAYS, "activation": "tanh"}),
    "m.safetensors": lambda path: safetensors.numpy.save_file(ARRAYS, path),
    "half.safetensors": lambda path: save_file({key: value.bfloat16() for key, value in TENSORS.items()}, path),
    "m.pt": lambda path: torch.save(TENSORS, path),
    "legacy.pth": lambda path: torch.save(TENSORS, path, _use_new_zipfile_serialization=False),
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_same_network_and_reports_truncation(tmp_path, name):
    path = tmp_path / name
    WRITERS[name](path)
    assert fingerprint(ratreal.load(path)) == fingerprint(ratreal.Network(**ARRAYS))
    whole = path.read_bytes()
    for length in (0, len(whole) // 3, len(whole) - 5):
        path.write_bytes(whole[:length])
        with pytest.raises(ratreal.RatrealError, match=name):
            ratreal.load(path)


def test_json_decimals_are_read_as_typed(tmp_path):
    (tmp_path / "m.json").write_text('{"A": [[0.1, "1/3"], [1e-2, 2]], "x0": null}')
    assert ratreal.load(tmp_path / "m.json").A.fractions().tolist() == [
        [Fraction(1, 10), Fraction(1, 3)],
        [Fraction(1, 100), 2],
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"A": [[NaN]]}', "key 'A'.*NaN"),
        ('{"A": [[1]], "A": [[2]]}', "occurs twice"),
        ('{"A": [[1e100000000]]}', "past the limits"),
        ('{"A": [[' + "1" * 5000 + "]]}", "past the limit"),
        ('{"A": [[1]],\n}', "line [12].*trailing comma"),
        ("[" * 100000, "nested past the limit"),
        ("[1, 2]", "has no keys"),
        ('{"A": [[1]], "tau": 2}', "needs an equation, because the key 'tau'"),
    ],
    ids=range(8),
)
def test_bad_json(tmp_path, text, message):
    (tmp_path / "m.json").write_text(text)
    with pytest.raises(ratreal.RatrealError, match=f"m.json: .*{message}"):
        ratreal.load(tmp_path / "m.json")


def test_nested_state_dicts_have_dotted_keys(tmp_path):
    torch.save({"epoch": 3, "state": {"rnn.w": TENSORS["A"]}, "notes": ["text"]}, tmp_path / "m.pt")
    network = ratreal.load(tmp_path / "m.pt", equation="x' = state.rnn.w @ tanh(x); y = x")
    assert (network.W.floats() == ARRAYS["A"]).all()


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


def test_pickles_never_run(tmp_path, monkeypatch):
    monkeypatch.setenv("TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD", "1")
    trap = Trap(tmp_path / "ran")
    torch.save({"A": trap}, tmp_path / "m.pt")
    np.savez(tmp_path / "m.npz", A=np.array([trap]), W=ARRAYS["A"])
    with pytest.raises(ratreal.RatrealError, match="state_dict"):
        ratreal.load(tmp_path / "m.pt")
    with pytest.raises(ratreal.RatrealError, match="never loaded"):
        ratreal.load(tmp_path / "m.npz")
    assert ratreal.load(tmp_path / "m.npz", equation="x' = W @ x; y = x").states == 2
    assert not trap.path.exists()


@pytest.mark.parametrize(("shape", "message"), [((100000, 100000), "past the limit"), ((9000, 9000), "promises")])
def test_a_header_is_checked_before_its_array_is_allocated(tmp_path, shape, message):
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(header, {"descr": "<f8", "fortran_order": False, "shape": shape})
    with zipfile.ZipFile(tmp_path / "m.npz", "w") as archive:
        archive.writestr("A.npy", header.getvalue())
    with pytest.raises(ratreal.RatrealError, match=message):
        ratreal.load(tmp_path / "m.npz")


@pytest.mark.parametrize(("cell", "name"), [(torch.nn.RNN, "nn.RNN"), (torch.nn.GRU, "GRU"), (torch.nn.LSTM, "LSTM")])
def test_discrete_time_cells_are_named(tmp_path, cell, name):
    torch.save(cell(2, 4).state_dict(), tmp_path / "m.pt")
    with pytest.raises(ratreal.RatrealError, match=rf"discrete-time cell \({name}\)"):
        ratreal.load(tmp_path / "m.pt")


@pytest.mark.parametrize(("file", "states"), [("flipflop.safetensors", 64), ("lowrank.npz", 128), ("pendulum.pt", 2)])
def test_drafted_equations_load_when_pasted_into_a_shell(file, states):
    with pytest.raises(ratreal.RatrealError, match="needs an equation") as error:
        ratreal.load(DATA / "trained" / file)
    drafts = [shlex.split(line)[1] for line in str(error.value).splitlines() if line.strip().startswith("--equation")]
    assert drafts
    assert file != "flipflop.safetensors" or "y = fc.weight @ x + fc.bias" in drafts[0]
    assert {ratreal.load(DATA / "trained" / file, equation=draft).states for draft in drafts} == {states}


def test_drafted_equations_apply_the_masks_of_pruning_and_a_stored_time_constant(tmp_path):
    weights = {"rec.weight_orig": np.full((3, 3), 6.0), "rec.weight_mask": np.eye(3), "tau": np.array([1, 2, 3])}
    np.savez(tmp_path / "pruned.npz", **weights)
    with pytest.raises(ratreal.RatrealError) as error:
        ratreal.load(tmp_path / "pruned.npz")
    draft = shlex.split(str(error.value).splitlines()[-1])[1]
    assert (ratreal.load(tmp_path / "pruned.npz", equation=draft).W.floats() == np.diag([6, 3, 2])).all()


def test_a_missing_extra_gives_its_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(ratreal.RatrealError, match="pip install torch"):
        ratreal.load(DATA / "trained" / "pendulum.rnn")


@pytest.mark.parametrize("is_archive", [True, False])
def test_a_training_checkpoint_may_hold_more_than_tensors(tmp_path, is_archive):
    tree = {
        "model": torch.nn.Linear(2, 2).state_dict() | {"w": torch.nn.Parameter(TENSORS["A"])},
        "args": argparse.Namespace(tau=np.float32(0.5), folder=tmp_path, gain=3),
        "readout": np.asfortranarray([[1, 2], [3, 4]], dtype=">i2"),
        "start": [np.float64(0.25), np.int64(-1)],
        "log": collections.defaultdict(list, loss=[np.float64(1)]),
        "random": np.random.RandomState(0).get_state(),
        "objects": np.array([None]),
        "trap": Trap(tmp_path / "ran"),
    }
    torch.save(tree, tmp_path / "m.pt", _use_new_zipfile_serialization=is_archive)
    trusted = set(torch.serialization.get_safe_globals())
    equation = "x' = -x / args.tau + args.gain * model.w @ tanh(x); y = readout @ x; x(0) = start"
    expected = ratreal.Network(A=np.eye(2), L=-2 * np.eye(2), W=3 * ARRAYS["A"], C=[[1, 2], [3, 4]], x0=[0.25, -1])
    assert fingerprint(ratreal.load(tmp_path / "m.pt", equation=equation)) == fingerprint(expected)
    for key in ("trap", "objects", "args.folder"):
        with pytest.raises(ratreal.RatrealError, match=f"key '{key}': it holds"):
            ratreal.load(tmp_path / "m.pt", equation=f"x' = {key} * x; y = x")
    assert not (tmp_path / "ran").exists()
    assert set(torch.serialization.get_safe_globals()) == trusted


class Settings(dict):
    pass


@pytest.mark.parametrize("is_archive", [True, False])
def test_types_functions_and_unknown_containers_are_passed_over(tmp_path, is_archive):
    settings = Settings(tau=2, gain=3)
    settings.note = "an attribute"
    others = {
        "dtype": torch.float32,
        "optimizer": torch.optim.Adam,
        "function": torch.nn.functional.relu,
        "types": [np.float32, int, str],
        "steps": range(3),
        "settings": settings,
        "losses": collections.deque([1, 2], maxlen=5),
        "runs": [collections.deque([1])],
    }
    tree = others | {"counts": collections.defaultdict(int, w=2), "w": TENSORS["A"]}
    torch.save(tree, tmp_path / "m.pt", _use_new_zipfile_serialization=is_archive)
    network = ratreal.load(tmp_path / "m.pt", equation="x' = counts.w * w @ tanh(x); y = x")
    assert (network.W.floats() == 2 * ARRAYS["A"]).all()
    for key in others:
        with pytest.raises(ratreal.RatrealError, match=f"key '{key}': it holds"):
            open_weights(tmp_path / "m.pt").array(key)


def test_a_module_beside_the_tensors_of_a_legacy_file_is_named(tmp_path):
    torch.save(TENSORS | {"layer": torch.nn.Tanh()}, tmp_path / "m.pt", _use_new_zipfile_serialization=False)
    with pytest.raises(ratreal.RatrealError, match="holds a module beside its tensors"):
        ratreal.load(tmp_path / "m.pt", equation="x' = A @ x; y = x")


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_the_outline_of_a_checkpoint_has_the_shapes_that_torch_finds(tmp_path):
    matrix = torch.arange(6.0).reshape(2, 3)
    noted = matrix.clone()
    noted.note = "an attribute"
    tensors = [matrix.T, matrix[1], matrix[0, 0], noted, matrix.to_sparse(), matrix.to_sparse_csr()]
    tensors += [matrix.to(torch.float8_e4m3fn), matrix.to(torch.uint16), torch.nn.Parameter(matrix.to_sparse())]
    torch.save(dict(enumerate(tensors)) | {"size": matrix.shape}, tmp_path / "m.pt")
    weights = open_weights(tmp_path / "m.pt")
    assert list(weights.shapes.values()) == [*(tuple(tensor.shape) for tensor in tensors), (2,)]
    assert [weights.array(key).shape for key in weights.shapes] == list(weights.shapes.values())


@pytest.mark.parametrize(
    ("write", "message"),
    [
        (lambda path: torch.save(torch.nn.Linear(2, 2), path), "holds a torch.nn.modules.linear.Linear.*state_dict"),
        (lambda path: path.write_bytes(pickle.dumps(ARRAYS)), "torch.save did not write it"),
        (lambda path: zipfile.ZipFile(path, "w").close(), "damaged"),
        (lambda path: torch.save(TENSORS["A"], path), "holds one tensor"),
        (lambda path: torch.save(TENSORS, path, pickle_protocol=4), "without pickle_protocol"),
        (lambda path: torch.save({"A": torch.eye(1), "W": [torch.nn.Tanh]}, path), "'W': it holds the name .*Tanh"),
    ],
    ids=["module", "pickle", "archive", "tensor", "protocol", "class"],
)
def test_other_pickles_are_refused(tmp_path, write, message):
    write(tmp_path / "m.pkl")
    with pytest.raises(ratreal.RatrealError, match=message):
        ratreal.load(tmp_path / "m.pkl")
