"""Exact decisions about arrays, from enough of their residues to leave no other possibility."""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from itertools import islice

import numpy as np

from ratreal.errors import TooLarge
from ratreal.exact.arrays import Diagonal, Exact, Stored, View, Zeros
from ratreal.exact.primes import word_primes
from ratreal.exact.rings import Array, Residues, Support, UnusablePrime
from ratreal.watch import Tick

# Longer numbers take too many primes for a question that only saves time.
LONGEST_BITS = 4096
_FEW_PRIMES = 4


def is_zero(array: Exact) -> bool:
    if isinstance(array, Diagonal):
        return is_zero(array.vector)
    if isinstance(array, Stored):
        return not array.values.any()
    return all_zero([array])


def is_scalar(matrix: Exact) -> bool:
    """Whether a matrix is stored as a multiple of the identity. False says nothing about a computed one."""
    return is_zero(matrix.vector - matrix.vector[0]) if isinstance(matrix, Diagonal) else isinstance(matrix, Zeros)


def all_zero(arrays: Sequence[Exact], tick: Tick = lambda: None) -> bool:
    """Whether every entry is exactly zero. `tick` is called between primes, and may raise to stop."""
    arrays = [array.vector if isinstance(array, Diagonal) else array for array in arrays]
    pattern = View(Support())
    doubtful = [array for array in arrays if not isinstance(array, Zeros) and pattern(array).any()]
    del pattern
    for _, residues in _enough_residues(doubtful):
        if any(values.any() for values in residues):
            return False
        tick()
    return True


def nonzero_pattern(array: Exact, tick: Tick = lambda: None, axis: int | tuple[()] = ()) -> Array:
    """Which entries are not exactly zero; with `axis`, whether any along it is not."""
    possible = View(Support())(array).any(axis=axis)
    found = np.zeros_like(possible)
    for _, (values,) in _enough_residues([array] if possible.any() else []):
        found |= values.any(axis=axis)
        if (found == possible).all():
            break
        tick()
    return np.asarray(found)


def nonzero_rows(matrix: Exact, tick: Tick = lambda: None) -> Array:
    return nonzero_pattern(matrix, tick, axis=1)


def are_distinct(vector: Exact) -> bool:
    """Whether no two entries are equal. False says nothing about entries of more than `LONGEST_BITS`."""
    primes = None if vector.height.numerator_bits <= LONGEST_BITS else _FEW_PRIMES
    classes = np.zeros(len(vector), dtype=np.int64)
    for prime, (values,) in islice(_enough_residues([vector]), primes):
        kinds, classes = np.unique(classes * prime + values.astype(np.int64) % prime, return_inverse=True)
        if len(kinds) == len(vector):
            return True
    return False


def signs(array: Exact) -> Array:
    """-1, 0 or 1 for each entry."""
    if _has_unlike_denominators(array):
        return np.sign(array.fractions()).astype(np.int64)
    places, numerators = _numerators(array)
    result = np.zeros(array.size, dtype=np.int64)
    result[places] = np.sign(numerators)
    return result.reshape(array.shape)


def nonzero_entries(array: Exact) -> Iterator[tuple[tuple[int, ...], Fraction]]:
    """The index and value of each entry that is not zero. Unlike `fractions`, it multiplies on BLAS."""
    if _has_unlike_denominators(array):
        yield from ((index, value) for index, value in np.ndenumerate(array.fractions()) if value)
        return
    places, numerators = _numerators(array)
    indices = np.transpose(np.unravel_index(places, array.shape)).tolist()
    for index, numerator in zip(indices, numerators, strict=True):
        if numerator:
            yield tuple(index), Fraction(numerator, array.height.denominator)


def _has_unlike_denominators(array: Exact) -> bool:
    """As with a time constant for each neuron: their common one is enormous, and fractions are cheaper."""
    return array.height.numerator_bits > max(8 * array.bits, 1000)


def _numerators(array: Exact) -> tuple[Array, Array]:
    """The flat places that may be non-zero, and their numerators by Chinese remaindering."""
    places = np.flatnonzero(View(Support())(array))
    numerators, modulus = np.zeros(len(places), dtype=object), 1
    for prime, (values,) in _enough_residues([array] if len(places) else []):
        wanted = values.reshape(-1)[places].astype(np.int64) * (array.height.denominator % prime)
        gap = (wanted - (numerators % prime).astype(np.int64)) % prime * pow(modulus, -1, prime) % prime
        numerators, modulus = numerators + gap.astype(object) * modulus, modulus * prime
    return places, np.where(2 * numerators > modulus, numerators - modulus, numerators)


def _enough_residues(arrays: Sequence[Exact]) -> Iterator[tuple[int, list[Array]]]:
    """Residues modulo primes whose product is more than twice every numerator."""
    if not arrays:
        return
    bits = 0
    for prime in word_primes():
        view = View(Residues(prime))
        try:
            yield prime, [view(array) for array in arrays]
        except UnusablePrime:
            continue
        bits += prime.bit_length() - 1
        if all(bits > array.height.numerator_bits for array in arrays):
            return
    raise TooLarge("the weights have too many different denominators to compare exactly. Store them as floats.")
