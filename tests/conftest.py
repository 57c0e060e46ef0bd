import gc
import json
import signal
from dataclasses import dataclass

import pytest

from ratreal.cli.main import main

# `--quick` runs the tests whose names start so: the documented examples, and some of every package.
QUICK = (
    "src/",
    "property_tests/test_lemma_1.py",
    "tests/analysis/test_check.py",
    "tests/analysis/test_known_answers.py",
    "tests/analysis/test_reduce.py",
    "tests/cli/test_cli.py",
    "tests/exact/",
    "tests/expressions/",
    "tests/formats/test_equations.py",
    "tests/formats/test_ode_format.py",
    "tests/models/test_kinds.py",
    "tests/models/test_ode_names.py",
    "tests/numeric/test_batches.py",
    "tests/plots/",
    "tests/proofs/test_ode_domains.py",
    "tests/proofs/test_reading.py",
    "tests/proofs/test_sizes.py",
    "tests/search/test_steering.py",
    "tests/symbolic/test_relations.py",
    "tests/test_imports.py",
    "tests/test_pickles.py",
    "tests/test_released.py",
)
# The first compiles the simulation's kernels into numba's cache, while the other processes run tests that need none.
# These hold the longest tests too, which would leave a core idle at the end.
FIRST = ("src/ratreal/analysis/simulate/", "property_tests/", "tests/proofs/", "tests/search/", "tests/formats/")


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="run a subset that takes under a minute")


def pytest_configure():
    # By default the collector spends a tenth of the run walking the objects of SymPy, numba and PyTorch.
    gc.set_threshold(50_000, 20, 20)
    # A run started in the background inherits an ignored SIGINT, and would hand that on to the tests of Ctrl-C.
    signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_ignore_collect(collection_path, config):
    """Spares `--quick` the imports of the other files in this folder."""
    if config.getoption("quick") and collection_path.is_file() and collection_path.is_relative_to(config.rootpath):
        return not collection_path.relative_to(config.rootpath).as_posix().startswith(QUICK) or None
    return None


def pytest_collection_modifyitems(config, items):
    if config.getoption("quick"):
        items[:] = [item for item in items if item.nodeid.startswith(QUICK)]
    items.sort(key=lambda item: [*map(item.nodeid.startswith, FIRST), True].index(True))
    gc.freeze()


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def run(capsys):
    """Run the command in this process."""

    def run_command(*words):
        status = main([str(word) for word in words])
        return Outcome(status, *capsys.readouterr())

    return run_command
