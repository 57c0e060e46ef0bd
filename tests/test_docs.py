"""The manual's examples run, in order, in an empty folder: doctests, and commands in console blocks."""

import doctest
import pkgutil
import re
import shlex
from pathlib import Path

import pytest

import ratreal
from tests.test_imports import GRAPH, trusted_base

ROOT = Path(__file__).parents[1]
PACKAGE = ROOT / "src" / "ratreal"
FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def examples(page):
    return [(kind, text) for kind, text in BLOCK.findall(page.read_text()) if kind == "console" or ">>> " in text]


MANUAL = sorted(ROOT.glob("docs/**/*.md"))
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", ROOT / "CONTRIBUTING.md", *MANUAL]


def name_of(page):
    return page.relative_to(ROOT).as_posix()


@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=name_of)
def test_examples(page, run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for kind, text in examples(page):
        if kind != "console":
            test, failures = doctest.DocTestParser().get_doctest(text, names, page.name, str(page), 0), []
            doctest.DocTestRunner(optionflags=FLAGS).run(test, out=failures.append, clear_globs=False)
            assert not failures, "".join(failures)
            names = test.globs
            continue
        for command, expected in re.findall(r"^\$ ratreal (.*)\n((?:(?!\$ ).*\n)*)", text, re.MULTILINE):
            outcome = run(*shlex.split(command, comments=True))
            assert outcome.status != 2, outcome.err
            assert not expected or doctest.OutputChecker().check_output(expected, outcome.out, FLAGS), outcome.out


def test_the_python_reference_has_every_public_name():
    listed = re.findall(r"^::: (\S+)", (ROOT / "docs/reference/python.md").read_text(), re.MULTILINE)
    public = {f"ratreal.{name}" for name in dir(ratreal) if not name.startswith("_")}
    assert {"ratreal.check", "ratreal.maps"} <= public
    assert public - set(listed) == set()
    assert [name for name in listed if not pkgutil.resolve_name(name).__doc__] == []


def lines_in(modules):
    stems = [PACKAGE.joinpath(*name.split(".")) for name in modules]
    files = [stem / "__init__.py" if stem.is_dir() else stem.with_suffix(".py") for stem in stems]
    return sum(len(file.read_text(encoding="utf-8").splitlines()) for file in files)


def test_the_architecture_page_gives_the_size_of_the_trusted_code():
    text = (ROOT / "docs/architecture.md").read_text()
    stated = re.search(r"`proofs` has ([\d,]+) lines, and ([\d,]+) lines", text).groups()
    reached = trusted_base(GRAPH)
    measured = [lines_in(name for name in reached if name.startswith("proofs")), lines_in(reached)]
    assert [int(figure.replace(",", "")) for figure in stated] == pytest.approx(measured, rel=0.1)


def test_the_table_of_proofs_names_files_that_exist():
    rows = [line.split("|") for line in (ROOT / "docs/architecture.md").read_text().splitlines() if ".py` |" in line]
    assert {"Network", "ODE"} <= {row[1].strip() for row in rows}
    for row in rows:
        for package, cell in [("search", row[3]), ("proofs", row[4])]:
            assert [name for name in re.findall(r"`(.+?)`", cell) if not (PACKAGE / package / name).exists()] == []


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_every_link_leads_somewhere_and_the_readme_lists_every_page():
    for page in PAGES:
        for path, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", BLOCK.sub("", page.read_text())):
            target = page.parent / (path or page.name)
            assert target.exists(), (page.name, path)
            assert not anchor or anchor in anchors(target), (page.name, path, anchor)
    assert [name for name in map(name_of, PAGES[1:]) if f"({name})" not in PAGES[0].read_text()] == []
