"""Triangular sets and their zeros, against a search of all points in small fields."""

import itertools
import random

import pytest
from flint import fq_default_ctx, nmod_mpoly_ctx

from ratreal.errors import TooLarge
from ratreal.symbolic.elimination.polynomials import Pivot, coprime_parts, distinct, substituted
from ratreal.symbolic.elimination.triangular import triangular_set
from ratreal.symbolic.elimination.zeros import minimal_polynomial, zeros

PRIME = 2**61 - 1


def ring_of(prime, count=2):
    return nmod_mpoly_ctx.get(("x", count), ordering="degrevlex", modulus=prime)


@pytest.mark.parametrize("seed", range(5))
def test_a_triangular_set_keeps_every_point_with_the_same_symmetric_functions(seed):
    x, y, z = ring_of(PRIME, 3).gens()
    point = [random.Random(seed + place).randrange(PRIME) for place in range(3)]
    functions = [x**2 + y**2 + z**2, x * y * z, x**3 + y**3 + z**3, (x + y + z) * x * y * z]
    chain = triangular_set([own - own(*point) for own in functions], point, 1_000, lambda: None)
    found = [tuple(int(zero.values[place]) for place in range(3)) for zero in zeros(chain, PRIME, lambda: None)]
    assert sorted(found) == sorted(itertools.permutations(point))


def test_an_initial_that_vanishes_becomes_an_equation():
    x, y = ring_of(PRIME).gens()
    chain = triangular_set([(y**3 - 8) * x + (y**2 - 4) * y**5], [7, 2], 100, lambda: None)
    assert [pivot.polynomial.monoms() for pivot in chain] == [(y - 2).monoms()]
    assert chain[0].polynomial(7, 2) == 0


@pytest.mark.parametrize("seed", range(10))
def test_zeros_in_extension_fields_are_all_found(seed):
    """Both equations are quadratic, so the field of degree 4 holds every zero."""
    rng, (x, y), field = random.Random(seed), ring_of(3).gens(), fq_default_ctx(3, 4)
    a, b, c, d, e = (rng.randrange(3) for _ in range(5))
    chain = [Pivot(x**2 + a * x * y + b * y + c, 0), Pivot(y**2 + d * y + e, 1)]
    elements = [field(list(digits)) for digits in itertools.product(range(3), repeat=4)]
    roots = [v for v in elements if v**2 + d * v + e == 0]
    wanted = [(u, v) for v in roots for u in elements if u**2 + a * u * v + b * v + c == 0]
    found = zeros(chain, 3, lambda: None)
    assert sum(zero.degree for zero in found) == len(wanted)
    assert all(zero.value(pivot.polynomial) == 0 for zero in found for pivot in chain)
    sums = {minimal_polynomial(zero.values[0] + zero.values[1], zero.field) for zero in found}
    assert sums == {minimal_polynomial(u + v, field) for u, v in wanted}


def test_coprime_parts_never_separate_conjugates():
    x, y = ring_of(PRIME).gens()
    parts = coprime_parts((x - 2**50) * (x - 2**40) ** 2 * (y + 3) * (x + y))
    assert sorted(map(str, distinct(parts))) == sorted(map(str, [(x - 2**50) * (x - 2**40), y + 3, x + y]))


def test_a_long_product_is_refused_before_it_is_formed():
    x, y = ring_of(PRIME).gens()
    with pytest.raises(TooLarge):
        substituted(x**1000 + 1, 0, (y + 1) ** 100, y, 100)
