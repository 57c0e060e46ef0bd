"""Algebraic and rational observability: each state as P(g), or P(g) / Q(g), in the observation algebra's generators."""

from collections.abc import Iterator
from random import Random

from ratreal.expressions.notation import write
from ratreal.expressions.rational import RationalFunction, from_polynomial
from ratreal.symbolic.closure import word_label
from ratreal.symbolic.letters import Alphabet
from ratreal.symbolic.lie import Derivation
from ratreal.symbolic.products import Monomial, Products, Samples, growing, units
from ratreal.watch import Watch

MAX_PRODUCTS = 250  # columns of one elimination, which is repeated for each state
_MOST_GENERATORS = 24  # with more, the table has no room for products of two
_LONGEST_WORD = 10  # ends the closure where derivatives stay small for ever
_MOST_TERMS = 400  # a longer generator is too heavy to occur in a product that fits
_MOST_COST = 50_000  # products of terms for one derivative, which cannot be interrupted


class Identities:
    """`found` maps a state to its verified identity. A state that is found becomes a generator itself.

    A generator weighs its degree, and the search takes all products up to a weight.
    """

    def __init__(self, alphabet: Alphabet, rng: Random, watch: Watch) -> None:
        self._alphabet, self._rng, self._watch = alphabet, rng, watch
        self._variables = dict(zip(alphabet.states, RationalFunction.generators(alphabet.states), strict=True))
        self._derivations = {letter: Derivation(field, watch.tick) for letter, field in alphabet.fields.items()}
        self.found: dict[str, str] = {}
        self.weight = 0

    @property
    def missing(self) -> list[str]:
        return [state for state in self._variables if state not in self.found]

    def search(self, *, with_quotients: bool) -> bool:
        """Whether every state is found."""
        while self.missing and self._find_more(with_quotients):
            pass
        return not self.missing

    def _find_more(self, with_quotients: bool) -> bool:
        generators, missing = self._generators(), self.missing
        samples = Samples(
            [*generators.values(), *(self._variables[state] for state in missing)], self._rng, self._watch
        )
        names = (*(f"({label})" if " " in label else label for label in generators), *missing)
        padding, states = (0,) * len(missing), units(len(names))[len(generators) :]
        for self.weight, listed in growing([function.degree for function in generators.values()], MAX_PRODUCTS):
            self._watch.update(f"weight {self.weight}")
            basis = Products(samples, [powers + padding for powers in listed]).independent
            for state, unit in zip(missing, states, strict=True):
                multiples = [_times(unit, powers) for powers in (basis if with_quotients else basis[:1])]
                if (identity := self._solved(samples, [*basis, *multiples], names, state)) is not None:
                    self.found[state] = identity
                    return True
        return False

    def _solved(self, samples: Samples, products: list[Monomial], names: tuple[str, ...], state: str) -> str | None:
        """The products without the state are independent, so a relation's factor Q of the state is not zero."""
        self._watch.tick()
        for relation in Products(samples, products).relations():
            polynomial = from_polynomial(names, relation)
            below = polynomial.derivative(state)
            above = below * RationalFunction.generators(names)[names.index(state)] - polynomial
            quotient = above.expression() / below.expression() if below.support else (above / below).expression()
            return f"{state} = {write([quotient])[0]}"
        return None

    def _generators(self) -> dict[str, RationalFunction]:
        """The lightest ones that are not linear combinations of others and 1."""
        candidates = dict(sorted(self._closure(), key=lambda item: (item[1].degree, item[1].size)))
        if not candidates:
            return {}
        samples, each = Samples(list(candidates.values()), self._rng, self._watch), units(len(candidates))
        kept = set(Products(samples, [(0,) * len(each), *each]).independent)
        return dict(
            [item for item, unit in zip(candidates.items(), each, strict=True) if unit in kept][:_MOST_GENERATORS]
        )

    def _closure(self) -> Iterator[tuple[str, RationalFunction]]:
        roots = {state: self._variables[state] for state in self.found} | {
            name + "'" * (name in self._variables): output for name, output in self._alphabet.outputs.items()
        }
        level: list[tuple[str, tuple[str, ...], RationalFunction]] = [(name, (), f) for name, f in roots.items()]
        seen: set[RationalFunction] = set()
        for _ in range(_LONGEST_WORD + 1):
            following: list[tuple[str, tuple[str, ...], RationalFunction]] = []
            for name, word, function in level:
                if function.support and function.size <= _MOST_TERMS and function not in seen:
                    self._watch.tick()
                    seen.add(function)
                    yield word_label(name, word), function
                    following += [
                        (name, (*word, letter), derivation(function))
                        for letter, derivation in self._derivations.items()
                        if len(seen) + len(following) < 4 * _MOST_GENERATORS and derivation.cost(function) <= _MOST_COST
                    ]
            level = following


def _times(one: Monomial, other: Monomial) -> Monomial:
    return tuple(left + right for left, right in zip(one, other, strict=True))
