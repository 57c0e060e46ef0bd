"""Offering guesses from residues until exact arithmetic accepts one."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import chain, islice

import numpy as np

from ratreal.errors import TooLarge
from ratreal.exact.arrays import Exact
from ratreal.exact.primes import word_primes
from ratreal.exact.rings import UnusablePrime
from ratreal.jets.echelon import Echelon, echelon_of
from ratreal.jets.field import PrimeField, field_for
from ratreal.proofs.network.subspaces.witnesses import Basis
from ratreal.proofs.reading import Rejected
from ratreal.search.network.lifting import lift
from ratreal.watch import Tick

# Few 20-bit primes mislead. What fails for four in a row is not bad luck, and only costs a weaker bound.
_ATTEMPTS = 4
# Enough for fractions of about 5,000 bits a side. Longer ones are better given by `Generators`.
_MOST_PRIMES = 512
# Multiplications for all primes together, where one takes about size² (rank + 32). Any size gets 8, which lift 75 bits.
_LIFTING_WORK = 2**32


def random_word_prime(rng: np.random.Generator) -> int:
    return word_primes()[rng.integers(len(word_primes()))]


class SubspaceLifter:
    """`field` is the prime that proposes. It is replaced whenever a proposal turns out false."""

    def __init__(self, size: int, rng: np.random.Generator, tick: Tick) -> None:
        self._size, self._rng, self._tick = size, rng, tick
        self.field = self._new_field()

    def attempt(self, step: Callable[[], object]) -> None:
        """Run `step` with new primes until it is not rejected. Giving up leaves the bound as it was."""
        for _ in range(_ATTEMPTS):
            try:
                with suppress(TooLarge):
                    step()
                return
            except (Rejected, UnusablePrime):
                self.field = self._new_field()

    def echelon(self, matrix: Exact) -> Echelon:
        return echelon_of(self.field, self.field.view(matrix))

    def offer_row_space(self, matrix: Exact, accept: Callable[[Basis], None], primes: int | None = None) -> bool:
        return self.offer(self.echelon(matrix), lambda field: echelon_of(field, field.view(matrix)), accept, primes)

    def offer(
        self,
        first: Echelon,
        echelon_in: Callable[[PrimeField], Echelon],
        accept: Callable[[Basis], None],
        primes: int | None = None,
    ) -> bool:
        """Lift a subspace from at most `primes` primes, by default as many as its size affords."""
        if primes is None:
            primes = min(_MOST_PRIMES, max(8, _LIFTING_WORK // (max(self._size, 1) ** 2 * (first.rank + 32))))
        for basis in lift(islice(chain([first], self._echelons(echelon_in)), primes)):
            self._tick()
            if basis is not None:
                with suppress(Rejected):
                    accept(basis)
                    return True
        return False

    def _echelons(self, echelon_in: Callable[[PrimeField], Echelon]) -> Iterator[Echelon]:
        for prime in word_primes():
            if prime != self.field.prime:
                field = field_for(prime, self._size)
                with suppress(UnusablePrime):
                    echelon = echelon_in(field)
                    field.view.forget()
                    yield echelon

    def _new_field(self) -> PrimeField:
        return field_for(random_word_prime(self._rng), self._size)
