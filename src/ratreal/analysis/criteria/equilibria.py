"""Refuting algebraic observability at points where every field vanishes, so that only finitely much needs checking."""

from collections.abc import Callable, Iterator, Sequence
from itertools import product
from random import Random
from typing import Any

from flint import fmpq, fmpq_mat, nmod_mat

from ratreal.analysis.criteria.results import Finding
from ratreal.expressions.rational import RationalFunction
from ratreal.symbolic.letters import Alphabet
from ratreal.watch import Watch

_COORDINATES = (0, 1, -1)  # equilibria are not solved for: only these values are tried
_MOST_POINTS = 3**7  # the whole grid up to 7 states, and a sample of it beyond
_MOST_EQUILIBRIA = 64  # at which the rank is tested, since each takes an elimination
_PRIME = 2**61 - 1  # any prime is sound, and one of a machine word is fast
_NOT_TOLD_APART = "No function of the outputs tells two of the equilibria apart."

Coordinates = Sequence[fmpq]


def refutations(
    alphabet: Alphabet, positive: Sequence[str], rng: Random, watch: Watch
) -> tuple[Finding | None, Finding | None]:
    """Of a polynomial system's observability, and of its algebraic observability, if they are found.

    The first needs two states of the domain. The second is about polynomials, and any two states refute it.
    """
    seen: dict[tuple[fmpq, ...], Coordinates] = {}
    seen_in_domain: dict[tuple[fmpq, ...], Coordinates] = {}
    blind = None
    for point in _equilibria(alphabet, rng, watch):
        outputs = tuple(output.numerator(*point) for output in alphabet.outputs.values())
        is_in_domain = all(value > 0 for name, value in zip(alphabet.states, point, strict=True) if name in positive)
        other = seen_in_domain.setdefault(outputs, point) if is_in_domain else point
        if other is not point:
            reason = "Two states are at rest under every input, and have the same outputs."
            twins = Finding("refuted", reason, (_written(alphabet, other), _written(alphabet, point)))
            return twins, twins.because(_NOT_TOLD_APART)
        if (other := seen.setdefault(outputs, point)) is not point and blind is None:
            blind = Finding("refuted", _NOT_TOLD_APART, (_written(alphabet, other), _written(alphabet, point)))
        if blind is None and len(seen) <= _MOST_EQUILIBRIA and (rank := _rank_at(alphabet, point, watch)) < len(point):
            reason = f"At this equilibrium the differentials of all generators have rank {rank}, not {len(point)}."
            blind = Finding("refuted", reason, (_written(alphabet, point),))
    return None, blind


def _equilibria(alphabet: Alphabet, rng: Random, watch: Watch) -> Iterator[Coordinates]:
    """Points of a small grid at which every field vanishes."""
    size = len(alphabet.states)
    if len(_COORDINATES) ** size <= _MOST_POINTS:
        candidates = list(product(_COORDINATES, repeat=size))
    else:
        palettes = [(0,), (1,), *[(0, 0, 0, 1), (0, 1), (1, -1)] * (_MOST_POINTS // 3)]
        candidates = list(dict.fromkeys(tuple(rng.choices(palette, k=size)) for palette in palettes))
    rates = sorted((rate for field in alphabet.fields.values() for rate in field if rate), key=lambda rate: rate.size)
    for point in (list(map(fmpq, candidate)) for candidate in candidates):
        watch.tick()
        if not any(rate.numerator(*point) for rate in rates):
            yield point


def _rank_at(alphabet: Alphabet, point: Coordinates, watch: Watch) -> int:
    """At an equilibrium the differential of L_f h is that of h times f's Jacobian."""

    def jacobian(functions: Sequence[RationalFunction]) -> Any:
        """Times a common denominator, which changes no span."""
        watch.tick()
        entries = [function.numerator.derivative(i)(*point) for function in functions for i in range(len(point))]
        return fmpq_mat(len(functions), len(point), entries).numer_denom()[0]

    outputs, maps = jacobian(list(alphabet.outputs.values())), [jacobian(field) for field in alphabet.fields.values()]
    # A rank that is full modulo a prime is full, and is found much sooner.
    if _closed_rank(outputs, maps, lambda rows: nmod_mat(rows, _PRIME), watch) == len(point):
        return len(point)
    return _closed_rank(outputs, maps, fmpq_mat, watch)


def _closed_rank(start: Any, maps: list[Any], matrix: Callable[[Any], Any], watch: Watch) -> int:
    """Of the least row space that holds `start` and that the `maps` keep, in the field of `matrix`."""
    (rows, rank), before = matrix(start).rref(), 0
    while before < rank < start.ncols():
        before = rank
        for each in maps:
            watch.tick()
            basis = rows.tolist()[:rank]
            rows, rank = matrix([*basis, *(matrix(basis) * matrix(each)).tolist()]).rref()
    return int(rank)


def _written(alphabet: Alphabet, point: Coordinates) -> str:
    return ", ".join(f"{name} = {value}" for name, value in zip(alphabet.states, point, strict=True))
