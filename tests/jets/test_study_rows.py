"""Three expansions of a stretch agree: the compiled one, the one on FLINT, and the checker's."""

import math
import random
import subprocess
import sys
from fractions import Fraction

import numpy as np
import pytest

from ratreal.formats.ode import read_ode
from ratreal.jets.study import tape
from ratreal.jets.study.rows import PlainRows
from ratreal.proofs.ode.trials import Singular
from ratreal.proofs.study import expansion
from ratreal.proofs.study.points import real_point, residue_point
from ratreal.proofs.study.posed import PosedStudy
from ratreal.proofs.study.sides import Sides
from ratreal.proofs.study.stretches import first_stretch
from ratreal.search.study import spans
from tests.studies import answer
from tests.support import DATA

TEXTS = [
    "x' = a*x*z/(b + x) - z^3 + u*x + exp(-c*x)\nz' = x/b - log(x)*z + 2/(z + 1)\ninputs: u\nx(0) = a\nz(0) = b*c + 1\n"
    "y1 = x*z + c\ny2 = z/a\ny3 = a*b\ny4 = x\ny5 = 3\ny6 = u",
    "x' = a\nz' = x\nw' = z*z - w*sqrt(1 + x) + sin(b*t)\nx(0) = 0\nz(0) = 1\ny1 = w^7\ny2 = c/w",
    "x' = -x\nx(0) = 1\ny = a + x",
]


def nothing():
    pass


def posed_program(text):
    posed = PosedStudy(read_ode(text + "\nexperiment A:"))
    experiment, sides = posed.experiments["A"], Sides(posed, real_point("key", posed.domain), may_assume=False)
    return posed.unknowns, first_stretch(sides, experiment, experiment.outputs).program(experiment.outputs), sides.real


def plain_rows(program, point, length, names):
    rows = enumerate(PlainRows(program, point, nothing).rows(length))
    factorials = [point.number(Fraction(math.factorial(order))) for order in range(length)]
    return [[row.get(name, 0) / factorials[place // len(program.outputs)] for name in names] for place, row in rows]


@pytest.mark.parametrize("text", TEXTS)
@pytest.mark.parametrize("in_turns", [False, True])
def test_the_rows_agree_modulo_a_prime(text, in_turns, monkeypatch):
    if in_turns:
        for module, name in [(tape, "_FEWEST_DIRECTIONS"), (tape, "_WORK_A_TICK"), (tape, "_MOST_KEPT")]:
            monkeypatch.setattr(module, name, 1)
        monkeypatch.setattr(expansion, "_MOST_KEPT", 1)
    (names, program, _), point = posed_program(text), residue_point(random.Random(1))
    expected = [[*map(int, row)] for row in plain_rows(program, point, 40, names)]
    assert expansion.output_rows(program, point, 40, names, nothing).tolist() == expected
    compiled = tape.Tape(program, point, {name: place for place, name in enumerate(names)})
    compiled.rows(5, np.eye(len(names)), nothing)  # longer rows go on from these values
    rows = compiled.rows(40, np.eye(len(names)), nothing).reshape(-1, len(names))
    assert (rows.astype(np.int64) % point.prime).tolist() == expected


def test_the_rows_agree_in_balls():
    names, program, point = posed_program(TEXTS[0])
    with point.arithmetic():
        rows = zip(
            expansion.output_rows(program, point, 6, names, nothing), plain_rows(program, point, 6, names), strict=True
        )
        assert all(abs(one - other) < 1e-20 for pair in rows for one, other in zip(*pair, strict=True))


@pytest.mark.parametrize("output", ["a/x", "a*log(x)", "a*sqrt(x) + 1"])
def test_all_refuse_a_singular_start(output):
    (names, program, _), point = posed_program(f"x' = 1\nx(0) = 0\ny = {output}"), residue_point(random.Random(1))
    with pytest.raises(Singular):
        tape.Tape(program, point, {"a": 0})
    with pytest.raises(Singular):
        PlainRows(program, point, nothing)
    with pytest.raises(Singular):
        expansion.output_rows(program, point, 1, names, nothing)


@pytest.mark.parametrize("name", ["replicate", "one_sided_scaling", "conserved_total"])
def test_the_result_is_the_same_with_and_without_the_compiler(name, monkeypatch):
    found = []
    for compiles in (False, True):
        monkeypatch.setattr(spans.StudyResidueSpan, "compiles", lambda *_, choice=compiles: choice)
        found.append(answer(name))
    assert found[0] == found[1]


def test_a_small_study_does_not_load_the_compiler():
    code = "import sys, ratreal; ratreal.check(ratreal.load(sys.argv[1])); sys.exit('numba' in sys.modules)"
    subprocess.run([sys.executable, "-c", code, DATA / "studies" / "replicate.ode"], check=True)
