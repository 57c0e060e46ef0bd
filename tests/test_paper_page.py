import functools
import importlib
import re
from pathlib import Path

import ratreal

ROOT = Path(__file__).parents[1]
PAGE = (ROOT / "docs" / "mathematics" / "paper.md").read_text(encoding="utf-8")
TABLE = PAGE.partition("\n## ")[0]


def test_every_test_that_the_page_names_exists():
    named = re.findall(r"`(test_\w+)`", PAGE)
    files = [*ROOT.glob("tests/**/test_*.py"), *ROOT.glob("property_tests/test_*.py")]
    tests = "".join(file.read_text(encoding="utf-8") for file in files)
    assert len(named) > 15
    assert [name for name in named if f"def {name}(" not in tests] == []


def test_every_function_that_the_page_names_exists():
    for module in ("activations", "maps", "symbolic"):
        importlib.import_module(f"ratreal.{module}")
    cells = [line.split("|")[2] for line in TABLE.splitlines() if line.startswith("|")]
    names = {name for cell in cells for name in re.findall(r"`([\w.]+)`", cell)}
    assert len(names) > 10
    assert all(callable(functools.reduce(getattr, name.split("."), ratreal)) for name in names)
