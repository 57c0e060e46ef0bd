"""The manual's examples run, in order, in an empty folder: doctests, and commands in console blocks."""

import doctest
import inspect
import operator
import re
import shlex
from pathlib import Path

import pytest

import ratreal

ROOT = Path(__file__).parents[1]
FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def examples(page):
    return [(kind, text) for kind, text in BLOCK.findall(page.read_text()) if kind == "console" or ">>> " in text]


PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=lambda page: page.stem)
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


def test_the_python_reference_has_every_name_with_its_signature():
    text = (ROOT / "docs" / "python.md").read_text()
    assert [name for name in ratreal.__all__ if f"`{name}" not in text] == []
    calls = dict(re.findall(r"^\| `([\w.]+)(\(.*?\))` \|", text, re.MULTILINE))
    assert {name for name in ratreal.__all__ if name.islower()} <= set(calls)
    for name, written in calls.items():
        parameters = inspect.signature(operator.attrgetter(name)(ratreal)).parameters.values()
        assert written == str(inspect.Signature([each.replace(annotation=each.empty) for each in parameters]))


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_every_link_leads_somewhere_and_the_readme_lists_every_page():
    for page in PAGES:
        for path, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", BLOCK.sub("", page.read_text())):
            target = page.parent / (path or page.name)
            assert target.exists(), (page.name, path)
            assert not anchor or anchor in anchors(target), (page.name, path, anchor)
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in PAGES[0].read_text()] == []
