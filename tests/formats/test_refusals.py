"""Every limit holds with 1 GiB of address space. benchmarks/refusals.py times the same cases."""

import json
import re
import sys

import numpy as np
import pytest
import scipy.io
import scipy.sparse
import torch

import ratreal

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="caps the address space")
refusals = pytest.importorskip("tests.refusals")
NEED_A_TENSORS_NUMBERS = ("stored exponent", "bits", "operations in a row")

# One process takes all the cases, since starting Python for each would be most of the time.
CHILD = """
import contextlib, io, json, os, sys
from ratreal.cli.main import main
for folder, words, piped in json.loads(open(sys.argv[1]).read()):
    os.chdir(folder)
    with open(piped or os.devnull) as sys.stdin, contextlib.redirect_stderr(io.StringIO()) as errors:
        status = main(words)
    print(json.dumps([status, errors.getvalue(), "torch" in sys.modules]))
"""


def outcomes(cases, folder):
    """The exit status, standard error, and whether PyTorch has been imported."""
    jobs = []
    for number, case in enumerate(cases):
        case.write(folder / str(number))
        jobs.append([str(folder / str(number)), list(map(str, case.words)), case.piped])
    (folder / "jobs.json").write_text(json.dumps(jobs))
    done = refusals.run_capped(["-c", CHILD, folder / "jobs.json"])
    assert (done.returncode, done.stderr) == (0, "")
    return list(map(json.loads, done.stdout.splitlines()))


def test_input_past_each_limit_is_refused_without_importing_torch(tmp_path):
    cases = [case for _, _, case in (*refusals.cases(), *refusals.late_cases(share=1 / 16))]
    cases = [case for case in cases if case.name not in NEED_A_TENSORS_NUMBERS]
    wrong = [
        (case.name, status, message[:200], has_torch)
        for case, (status, message, has_torch) in zip(cases, outcomes(cases, tmp_path), strict=True)
        if status != 2 or has_torch or not re.search(case.cause, message) or len(message) > 400
    ]
    assert wrong == []


def test_a_model_within_the_limits_that_does_not_fit_says_so(tmp_path):
    shape = (16_384, 16_384)
    contents = [
        ("npz", refusals.archive({"A.npy": refusals.npy_header(shape)}, 2**31)),
        ("mat", lambda path: scipy.io.savemat(path, {"A": scipy.sparse.csc_array(shape)})),
        ("safetensors", refusals.safetensors(shape)),
        ("pt", refusals.checkpoint({"A": torch.ones(1).expand(*shape)})),
        ("pt", refusals.checkpoint({"A": torch.sparse_coo_tensor([[0], [0]], [1.0], shape, check_invariants=True)})),
    ]
    cases = [refusals.model(suffix, "", suffix, content) for suffix, content in contents]
    product = "x' = tanh(v[:, None] @ v[None, :] @ x); y = x[0]"
    cases.append(refusals.model("", "", "npz", refusals.npz(v=np.ones(16_384)), "--equation", product, command="embed"))
    for status, message, _ in outcomes(cases, tmp_path):
        assert (status, "needs more memory" in message) == (2, True), message


@pytest.mark.parametrize("mebibytes", [260, 360])
def test_no_room_for_a_library_is_a_message_and_no_hang(mebibytes):
    done = refusals.run_capped(["-m", "ratreal", "simulate", "twins", "--time", 1], mebibytes * 2**20)
    assert (done.returncode, "needs more memory" in done.stderr) in [(2, True), (0, False)], done.stderr


@pytest.mark.parametrize(
    "field",
    ["(" * 5_000 + "x" + ")" * 5_000, "-(" * 98 + "x" + ")" * 98, "x" + " + -x * 2^-1^1" * 1_500],
    ids=["brackets that only group", "the deepest nesting", "a long sum"],
)
def test_what_is_within_the_limit_on_nesting_is_read(tmp_path, field):
    (tmp_path / "m.ode").write_text(f"x' = {field}\ny = x")
    assert ratreal.load(tmp_path / "m.ode").states == ("x",)


def test_a_list_may_be_as_long_as_the_limit(tmp_path):
    (tmp_path / "m.rnn").write_text(f"x' = -x; y = x[0]; x(0) = [{'1,' * 16_384}]")
    assert ratreal.load(tmp_path / "m.rnn").states == 16_384
