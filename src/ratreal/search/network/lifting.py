"""Guessing a rational subspace from its echelon forms modulo several primes."""

import math
from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction

import numpy as np

from ratreal.jets.echelon import Echelon
from ratreal.proofs.network.subspaces.witnesses import Basis


def lift(echelons: Iterable[Echelon]) -> Iterator[Basis | None]:
    """One guess, or None, after each echelon form. Ends if one of them shows the space to be whole."""
    agreeing: list[Echelon] = []
    for echelon in echelons:
        if echelon.is_full:
            return
        # An unlucky prime can only lose rank or delay a pivot.
        if agreeing and _luck(echelon) < _luck(agreeing[0]):
            agreeing = []
        if not agreeing or _luck(echelon) == _luck(agreeing[0]):
            agreeing.append(echelon)
        # A guess costs more with each prime, so later ones are spaced out, for at most 7 primes too many.
        is_due = len(agreeing) < 8 or len(agreeing) % 8 == 0
        yield _reconstruct(agreeing) if is_due else None


def _luck(echelon: Echelon) -> tuple[int, list[int]]:
    """Least for the primes whose echelon form is that over the rationals."""
    return -echelon.rank, sorted(echelon.pivots.tolist())


def _reconstruct(echelons: Sequence[Echelon]) -> Basis | None:
    """By Chinese remaindering. Entries tend to share a denominator, so the one found so far is tried first."""
    primes = [echelon.field.prime for echelon in echelons]
    modulus = math.prod(primes)
    units = [modulus // prime * pow(modulus // prime, -1, prime) for prime in primes]
    tails = np.stack([echelon.tail[np.argsort(echelon.pivots)] for echelon in echelons], axis=-1)
    # Well below the square root that uniqueness allows, so that noise rarely passes for a fraction.
    bound = math.isqrt(modulus) // 8
    entries, denominator = [], 1
    for row, column in np.argwhere(tails.any(axis=-1)).tolist():
        residue = sum(unit * int(value) for unit, value in zip(units, tails[row, column], strict=True))
        fraction = _small_fraction(residue * denominator % modulus, modulus, bound)
        if fraction is None:
            return None
        entries.append((row, int(echelons[0].free[column]), fraction / denominator))
        denominator *= fraction.denominator
        if denominator > bound:
            denominator = 1
    return Basis(tuple(sorted(echelons[0].pivots.tolist())), tuple(entries))


def _small_fraction(residue: int, modulus: int, bound: int) -> Fraction | None:
    """The fraction congruent to `residue` with both parts at most `bound` (Wang, 1981)."""
    previous, current = (modulus, 0), (residue, 1)
    while current[0] > bound:
        quotient = previous[0] // current[0]
        previous, current = (
            current,
            (previous[0] - quotient * current[0], previous[1] - quotient * current[1]),
        )
    return Fraction(*current) if abs(current[1]) <= bound else None
