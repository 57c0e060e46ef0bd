"""All the zeros of a triangular set, in the extension fields of F_p that hold them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from math import prod
from typing import Any

from flint import fq_default_ctx, fq_default_poly_ctx, nmod_mpoly

from ratreal.errors import TooLarge
from ratreal.symbolic.elimination.polynomials import Pivot

# A field of this degree takes about a second to set up and to find a root in.
_LARGEST_DEGREE = 24
MOST_ZEROS = 1_000


@dataclass(frozen=True, eq=False)
class Zero:
    """A point whose coordinates generate `field`. It stands for its `degree` conjugates."""

    field: Any
    values: Mapping[int, Any]

    @property
    def degree(self) -> int:
        return int(self.field.degree())

    def value(self, polynomial: nmod_mpoly) -> Any:
        if self.degree == 1:
            places = range(polynomial.context().nvars())
            return self.field(polynomial(*(int(self.values.get(place, 0)) for place in places)))
        terms = (
            prod((self.values[place] ** power for place, power in enumerate(powers) if power), start=self.field(factor))
            for powers, factor in polynomial.terms()
        )
        return sum(terms, self.field(0))


def zeros(chain: Sequence[Pivot], prime: int, tick: Callable[[], None]) -> list[Zero]:
    """Those at which no initial vanishes. Each variable of the chain must have its pivot."""
    if prod(pivot.degree for pivot in chain) > MOST_ZEROS:
        raise TooLarge(f"there are more than {MOST_ZEROS:,} candidate solutions. Use a smaller model.")
    found = [Zero(_field(prime, 1), {})]
    for pivot in reversed(chain):
        found = [longer for zero in found for longer in _extended(zero, pivot, tick)]
    return found


@lru_cache(maxsize=64)
def _field(prime: int, degree: int) -> Any:
    if degree > _LARGEST_DEGREE:
        raise TooLarge(f"a solution has a degree past {_LARGEST_DEGREE}. Use a smaller model.")
    return fq_default_ctx(prime, degree)


def _polynomials(field: Any) -> Any:
    return fq_default_poly_ctx(field)


def _extended(zero: Zero, pivot: Pivot, tick: Callable[[], None]) -> Iterator[Zero]:
    tick()
    coefficients = [zero.value(coefficient) for coefficient in pivot.coefficients]
    if coefficients[-1] == 0:
        return
    factors = [factor for factor, _ in _polynomials(zero.field)(coefficients).factor()[1]]
    # The largest comes first, so that one past the limit is refused before any work on the others.
    for factor in sorted(factors, key=lambda own: -own.degree()):
        tick()
        if factor.degree() == 1:
            yield Zero(zero.field, {**zero.values, pivot.variable: -factor[0] / factor[1]})
            continue
        field = _field(int(zero.field.prime()), zero.degree * factor.degree())
        embed = _embedding(zero.field, field)
        root = _polynomials(field)(list(map(embed, factor.coeffs()))).roots()[0][0]
        yield Zero(field, {place: embed(value) for place, value in zero.values.items()} | {pivot.variable: root})


def _embedding(small: Any, large: Any) -> Callable[[Any], Any]:
    ring = _polynomials(large)
    image = ring([int(coefficient) for coefficient in small.modulus().coeffs()]).roots()[0][0]
    return lambda value: ring([int(coefficient) for coefficient in value.to_list()])(image)


def minimal_polynomial(value: Any, field: Any) -> tuple[int, ...]:
    """Its coefficients. They are the same for conjugates, whichever field holds them."""
    conjugates = [value]
    while (following := conjugates[-1].frobenius()) != value:
        conjugates.append(following)
    ring = _polynomials(field)
    product = prod((ring([-conjugate, 1]) for conjugate in conjugates), start=ring([1]))
    return tuple(int(coefficient.to_list()[0]) for coefficient in product.coeffs())
