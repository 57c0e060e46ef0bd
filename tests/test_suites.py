"""A sample of the formats' own test suites, where they are at hand. benchmarks/suites.py runs them whole."""

import pytest

from benchmarks.suites import cases, outcome
from tests.formats.biology import compartment, rate_rule, sbml, species
from tests.support import SHARED

# Some cases of SBML's suite fire 10,000 events, so its sample is named.
SBML_SAMPLE = ("00024", "00131", "00288", "01719", "01748", "01769", "01780", "01809")
SAMPLE = [case for case in cases(SHARED / "sbml-suite") if case[1] in SBML_SAMPLE]
SAMPLE += list(cases(SHARED / "petab-suite"))[::3]


@pytest.mark.parametrize("case", SAMPLE, ids=lambda case: " ".join(case[:2]))
def test_a_case_passes(case):
    assert outcome(case[2]) == ("passed", "")


@pytest.mark.parametrize(("last", "expected"), [("0.3679", "passed"), ("0.37", "wrong")])
def test_a_wrong_value_is_noticed(tmp_path, last, expected):
    (tmp_path / "1-sbml-l3v2.xml").write_text(sbml(compartment(size=2), species("A", 0.5), rate_rule("A", "-A")))
    (tmp_path / "1-results.csv").write_text(f"time,A\n0,1\n1,{last}\n")
    settings = "start: 0\nduration: 1\nsteps: 1\nvariables: A\nabsolute: 0.0001\nrelative: 0\namount: A\n"
    (tmp_path / "1-settings.txt").write_text(settings)
    assert [outcome(path)[0] for _, _, path in cases(tmp_path)] == [expected]
