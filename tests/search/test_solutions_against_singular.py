"""The global verdicts on random small models, against elimination in Singular and against planted symmetries."""

import os
import random
import shutil
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ratreal.expressions.notation import formula_text
from tests.solutions import findings_of

UNKNOWNS = ("x", "z", "a", "b", "c")
PRIME = 2**31 - 1


def sums(coefficients, monomials):
    term = st.tuples(st.sampled_from(coefficients), st.sampled_from(monomials)).map("*".join)
    return st.lists(term, min_size=1, max_size=2).map(" + ".join)


def eliminated(first, second, output, seed):
    """The dimension and number of the solutions, and each unknown's number of values, which is -1 for a continuum."""
    if shutil.which("Singular") is None and not os.environ.get("CI"):
        pytest.skip("Singular is not installed")
    point = random.Random(seed).sample(range(1, PRIME), len(UNKNOWNS))
    script = (
        f"ring r = {PRIME}, ({', '.join(UNKNOWNS)}), dp; map at = r, {', '.join(map(str, point))};"
        f"ideal fits; poly h = {output}; int k;"
        f"for (k = 0; k < 7; k++) {{ fits = fits, h - at(h); h = diff(h, x)*({first}) + diff(h, z)*({second}); }}"
        "fits = std(fits); dim(fits); vdim(fits);"
    )
    for name in UNKNOWNS:
        script += f"deg(eliminate(fits, {'*'.join(own for own in UNKNOWNS if own != name)})[1]);"
    run = subprocess.run(["Singular", "-q", "--no-rc"], input=script, capture_output=True, text=True, timeout=60)
    dimension, count, *degrees = map(int, run.stdout.split())
    return dimension, count, dict(zip(UNKNOWNS, degrees, strict=True))


RATES = sums(["1", "a", "b", "c", "a^2", "(b + c)"], ["1", "x", "z"])


@settings(max_examples=25, deadline=None, derandomize=True)
@given(RATES, RATES, st.sampled_from(["x", "x + z", "c*x", "x^2"]), st.integers(0, 2**20))
def test_singular_finds_the_same_verdicts_by_elimination(first, second, output, seed):
    first = f"z + {first}"
    dimension, count, degrees = eliminated(first, second, output, seed)
    found = findings_of(f"x' = {first}; z' = {second}; y = {output}", seed=seed)
    assert {"x", "z"} <= found.variables.keys()
    for name, verdict in found.variables.items():
        assert verdict.identifiable == {-1: "no", 1: "globally"}.get(degrees[name], "locally")
    assert dimension > 0 or found.solutions == count


@settings(max_examples=10, deadline=None, derandomize=True)
@given(sums(["1", "2", "-3"], ["1", "x", "x^2"]), sums(["1", "5"], ["x^3", "x^4"]), st.booleans())
def test_a_planted_symmetry_is_found(low, high, is_exchange):
    first, second = ("(a + b)", "a*b") if is_exchange else ("a^2", "a*b")
    found = findings_of(f"x' = {first}*({low} + u) + {second}*({high}); y = x; inputs: u")
    images = [{name: formula_text(image) for name, image in twin.images.items()} for twin in found.symmetries]
    assert images == [{"a": "b", "b": "a"} if is_exchange else {"a": "-a", "b": "-b"}]
