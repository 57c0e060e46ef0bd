"""Polynomials that vanish on the reachable set, from states at rest and from first integrals."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from random import Random

from ratreal.analysis.maps.coefficients import PRECISION
from ratreal.errors import RatrealError
from ratreal.expressions.enclosures import enclose
from ratreal.expressions.expression import Expression, substitute, symbol, symbols_in
from ratreal.expressions.notation import write
from ratreal.expressions.polynomials import polynomial_ring
from ratreal.expressions.rational import RationalFunction, from_polynomial
from ratreal.models.ode import OdeModel
from ratreal.precision import working_precision
from ratreal.symbolic.letters import Alphabet
from ratreal.symbolic.lie import Derivation
from ratreal.symbolic.products import Products, Samples, monomials, units
from ratreal.watch import Watch

MAX_DEGREE = 6  # matters for up to three states, where the next limit comes late
MAX_MONOMIALS = 120  # candidates, each differentiated along every field
_MOST_COST = 300_000  # products of terms for all those derivatives


@dataclass(frozen=True)
class Vanishing:
    """Non-zero polynomials in the states. If they are affine, they are independent."""

    reason: str
    polynomials: Sequence[Expression]
    are_affine: bool = False
    through_origin: bool = False

    @property
    def witness(self) -> tuple[str, ...]:
        return tuple(f"{text} = 0" for text in write(self.polynomials))

    @property
    def has_linear_form(self) -> bool:
        """Two independent affine ones have a combination without a constant term."""
        return self.are_affine and (self.through_origin or len(self.polynomials) > 1)


def _initial(model: OdeModel) -> dict[str, Expression]:
    """The states' initial values, an unknown one written as x(0)."""
    return {name: start or symbol(f"{name}(0)") for name, start in zip(model.states, model.initial, strict=True)}


def _affine(reason: str, polynomials: list[Expression], model: OdeModel) -> Vanishing | None:
    constants = substitute(polynomials, dict.fromkeys(_initial(model), 0))
    return Vanishing(reason, polynomials, True, any(each.rational == 0 for each in constants)) if polynomials else None


@working_precision(PRECISION)
def of_steady_states(model: OdeModel, watch: Watch) -> Vanishing | None:
    """From the largest set of states that hold each other at rest, and the states that then move at one speed."""
    start = _initial(model)
    fields = [mode.rates for mode in model.modes]
    resting = dict(start)
    with suppress(RatrealError):
        while True:
            watch.tick()
            speeds = dict(zip(start, zip(*(substitute(field, resting) for field in fields), strict=True), strict=True))
            moving = [name for name in resting if any(speed.rational != 0 for speed in speeds[name])]
            if not moving:
                break
            resting = {name: value for name, value in resting.items() if name not in moving}
        polynomials = [symbol(name) - value for name, value in resting.items()]
        steady = {name: own[0] for name, own in speeds.items() if len(set(own)) == 1 and not symbols_in(own)}
        clocks = [(symbol(name) - start[name], speed) for name, speed in steady.items() if enclose([speed])[0] != 0]
        polynomials += [clocks[0][1] * shift - speed * clocks[0][0] for shift, speed in clocks[1:]]
        return _affine("Some states never move, or move at constant speeds.", polynomials, model)
    return None


def of_first_integrals(model: OdeModel, alphabet: Alphabet, rng: Random, watch: Watch) -> Vanishing | None:
    """From the polynomials P of least degree with L_f P = 0 for every field."""
    start, states = _initial(model), alphabet.states
    # One function holds a monomial's derivatives along all fields, each with a variable as its factor.
    ring = (*states, *(f'"{letter}' for letter in alphabet.fields))
    factors = RationalFunction.generators(ring)[len(states) :]
    mixed = [
        [rate.over(ring) * factor for rate in field]
        for factor, field in zip(factors, alphabet.fields.values(), strict=True)
    ]
    derivations = [Derivation(field, watch.tick) for field in mixed]
    context = polynomial_ring(len(ring))
    for degree in range(1, MAX_DEGREE + 1):
        listed = monomials([1] * len(states), degree, MAX_MONOMIALS) or []
        candidates = [
            from_polynomial(ring, context.from_dict({powers + (0,) * len(factors): 1}))
            for powers in listed
            if any(powers[: len(start)])
        ]
        if not candidates or sum(each.cost(f) for each in derivations for f in candidates) > _MOST_COST:
            return None
        watch.update(f"first integrals of degree {degree}")
        rates = [sum((each(f) for each in derivations[1:]), derivations[0](f)) for f in candidates]
        integrals = [
            from_polynomial(ring, relation.compose(*(f.numerator for f in candidates))).expression()
            for relation in Products(Samples(rates, rng, watch), units(len(rates))).relations()
        ]
        if integrals:
            polynomials = [own - value for own, value in zip(integrals, substitute(integrals, start), strict=True)]
            reason = "No input changes this first integral."
            return _affine(reason, polynomials, model) if degree == 1 else Vanishing(reason, polynomials)
    return None
