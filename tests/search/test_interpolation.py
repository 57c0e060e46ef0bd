import random
from fractions import Fraction

import pytest

from ratreal.expressions.notation import formula_text
from ratreal.expressions.rational import RationalFunction
from ratreal.search.ode.interpolation import Interpolation, small_fraction
from ratreal.search.ode.quotients import Quotients, residue

NAMES = ("a", "b", "c", "d")
a, b, c, d = RationalFunction.generators(NAMES)
PRIME = 2**62 - 57


def interpolated(functions):
    def box(point, prime):
        return [residue(function, [point[name] for name in NAMES], prime) for function in functions]

    found = Interpolation(box, NAMES, ["a"], random.Random(0), lambda size: None)
    return [found.function(place) for place in range(len(functions))]


def test_functions_are_recovered_whatever_their_coefficients():
    functions = [a * 0, a**0 * 7, a**2 / d, (a + b * c) ** 3 / (d * (b - 1)), a * Fraction(10**30 + 1, 3**40) + b]
    assert interpolated(functions) == functions


def test_one_that_is_too_long_does_not_spoil_the_others():
    assert interpolated([a**20 + a, b / c]) == [None, b / c]


def test_a_random_residue_is_no_small_fraction():
    assert small_fraction(-22 * pow(7, -1, PRIME), PRIME) == Fraction(-22, 7)
    assert small_fraction(0, PRIME) == 0
    rng = random.Random(0)
    assert {small_fraction(rng.randrange(PRIME), PRIME) for _ in range(200)} == {None}


@pytest.mark.parametrize(
    ("function", "text"),
    [
        (b**2 - 4 * a * c, "b^2 - 4*a*c"),
        ((c - a) / (2 * b), "(c - a)/(2*b)"),
        (a * b * c + a * b * d, "a*b*(c + d)"),
        (-a * b, "-a*b"),
    ],
)
def test_text_is_as_a_person_writes_it(function, text):
    assert formula_text(Quotients(NAMES).expression(function)) == text
