import pickle
from decimal import Decimal
from fractions import Fraction

import flint
import numpy as np
import pytest
import sympy

from ratreal import Network, RatrealError
from ratreal.exact.arrays import concatenate
from ratreal.exact.conversion import as_exact
from ratreal.exact.decisions import is_zero, nonzero_rows, signs
from ratreal.exact.primes import word_primes
from ratreal.jets.echelon import echelon_of
from ratreal.jets.field import CompiledField, PrimeField

PRIME = word_primes()[0]


def residues_of(fractions):
    return [value.numerator * pow(value.denominator, -1, PRIME) % PRIME for value in fractions.flat]


@pytest.mark.parametrize(
    "values",
    [
        np.array([5e-324, -1.7976931348623157e308, 0.1, -0.0, 2.0**53 - 1]),
        np.array([1e-45, 3.4e38, -0.1], dtype=np.float32),
        np.array([6e-8, 65504, 0.1], dtype=np.float16),
        np.array([0.1, -3.0], dtype=">f8"),
        np.array([-(2**63), 2**63 - 1]),
        np.array([2**64 - 1, 3], dtype=np.uint64),
        np.array([-128, 127], dtype=np.int8),
    ],
)
def test_stored_numbers_keep_their_exact_values(values):
    array = as_exact(values)
    assert array.fractions().tolist() == [Fraction(value) for value in values.tolist()]
    assert array.residues(PRIME).tolist() == residues_of(array.fractions())
    assert signs(array).tolist() == np.sign(values).tolist()


def test_every_kind_of_number_is_read_exactly():
    given = ["1/3", "0.1", Decimal("0.1"), Fraction(1, 3), sympy.Rational(1, 3), flint.fmpq(1, 3), 2**80 + 1, 0.1]
    third, tenth = Fraction(1, 3), Fraction(1, 10)
    assert as_exact(given).fractions().tolist() == [third, tenth, tenth, third, third, third, 2**80 + 1, Fraction(0.1)]


def test_the_views_of_an_expression_agree():
    rng = np.random.default_rng(0)
    m, n = as_exact(rng.standard_normal((5, 2))), as_exact(rng.standard_normal((5, 2)).astype(np.float32))
    array = concatenate([(m @ n.T * as_exact("1/7") - as_exact(np.diag([1, 2, 3, 4, 5])))[1:], n.T])
    direct = np.concatenate([(m.fractions() @ n.fractions().T / 7 - np.diag([1, 2, 3, 4, 5]))[1:], n.fractions().T])
    assert (array.fractions() == direct).all()
    assert array.residues(PRIME).ravel().tolist() == residues_of(direct)
    assert np.allclose(array.floats(), direct.astype(float))
    assert (signs(array) == np.sign(direct.astype(float))).all()
    assert is_zero(array - as_exact(direct))
    assert (m @ n.T).rank_bound == 2


def test_a_multiple_of_many_primes_is_not_zero():
    big = int(np.prod(np.array(word_primes()[:30], dtype=object)))
    difference = as_exact([[big + 1, 5], [2, 3]]) - as_exact([[1, 5], [2, 3]])
    assert not is_zero(difference)
    assert nonzero_rows(difference).tolist() == [True, False]


def test_a_network_is_a_frozen_copy():
    A = np.ones((2, 2))
    network = Network(A=A)
    A[0, 0] = 7
    network.A.floats()[0, 0] = 7
    assert pickle.loads(pickle.dumps(network)).A.floats()[0, 0] == 1
    with pytest.raises(AttributeError):
        network.A = A


def test_one_number_starts_every_state_and_a_set_lists_inputs():
    network = Network(A=np.eye(3), B=[1, 2, 3], x0=2, inputs={0, 1})
    assert (network.x0.floats().tolist(), network.inputs.floats().tolist()) == ([2, 2, 2], [[0], [1]])


def test_tensors_are_read_exactly():
    torch = pytest.importorskip("torch")
    A = torch.tensor([[0.1, 2.0], [3.0, 4.0]], dtype=torch.bfloat16, requires_grad=True)
    assert Network(A=A.T).A.fractions().tolist() == [[Fraction(205, 2048), 3], [2, 4]]


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"A": [[1, 2], [3, float("nan")]]}, r"A: entry \[1, 1\]: NaN"),
        ({"A": np.array([[np.inf]])}, "infinity"),
        ({"A": [[1, 2], [3]]}, "rows differ"),
        ({"A": [[1j]]}, "not a real number"),
        ({"A": [["1e100000000"]]}, "past the limits"),
        ({"A": [["1/0"]]}, "divides by zero"),
        ({"A": np.ones((2, 3))}, "2 neurons for 3 states"),
        ({"A": np.eye(3), "B": np.ones((1, 3))}, "Transpose"),
        ({"A": np.eye(2), "x0": [1, 2, 3]}, "x0 is a vector of 3"),
        ({"A": np.eye(2), "B": np.eye(2), "inputs": [0, 1]}, "one value a row"),
        ({"A": np.eye(2), "activation": "step"}, "unknown activation 'step'"),
        ({"A": np.broadcast_to(1.0, (20000, 20000))}, "past the limit"),
        ({}, "number of states"),
    ],
)
def test_bad_arrays(arrays, message):
    with pytest.raises(RatrealError, match=message):
        Network(**arrays)


@pytest.mark.parametrize("kind", [PrimeField, CompiledField])
@pytest.mark.parametrize(("count", "rank", "width"), [(70, 41, 50), (90, 50, 50), (20, 3, 9), (5, 0, 4)])
def test_elimination_agrees_with_flint(kind, count, rank, width):
    rng, field = np.random.default_rng(rank), kind(PRIME)
    rows = rng.integers(PRIME, size=(count, rank)) @ rng.integers(PRIME, size=(rank, width)) % PRIME
    rows[:, 1] = 0
    echelon = echelon_of(field, field.integers(rows))
    reduced, true_rank = flint.nmod_mat(rows.tolist(), PRIME).rref()
    ours = echelon.basis()[np.argsort(echelon.pivots)].astype(np.int64) % PRIME
    assert ours.tolist() == [list(map(int, row)) for row in reduced.tolist()[:true_rank]]


def test_compiled_loops_agree_with_numpy():
    rng, plain, compiled = np.random.default_rng(0), PrimeField(PRIME), CompiledField(PRIME)
    left, right = (plain.integers(rng.integers(1, PRIME, size=shape)) for shape in ((11, 3, 1500), (11, 1700)))
    for terms in (1, 4, 11):
        difference = plain.convolve(left, right, terms, 2, 150) - compiled.convolve(left, right, terms, 2, 150)
        assert not plain.reduce(difference).any()
    assert (plain.reduce(compiled.inverse(right) * right) == 1).all()
    exponents = rng.integers(2**19, size=300)
    assert (plain.power(5, exponents) % PRIME).tolist() == [pow(5, int(e), PRIME) for e in exponents]


def test_the_longest_product_is_exact():
    half = float(PRIME // 2)
    product = PrimeField(PRIME).matmul(np.full((1, 20000), half), np.full((20000, 1), half))
    assert int(product[0, 0]) % PRIME == 20000 * (PRIME // 2) ** 2 % PRIME


def test_a_product_of_fractions_that_skips_zeros_agrees_with_numpy():
    rng = np.random.default_rng(0)
    left, right = (rng.integers(-3, 4, shape) * (rng.random(shape) < 0.4) for shape in ((6, 5), (5, 7)))
    assert ((as_exact(left) * as_exact("1/3") @ as_exact(right)).fractions() * 3 == left @ right).all()
