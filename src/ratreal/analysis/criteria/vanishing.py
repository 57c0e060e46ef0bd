"""Polynomials that vanish on the reachable set: exact ones, and the degree up to which there is none."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import count, takewhile
from random import Random

import numpy as np
from flint import arb, arb_poly, ctx

from ratreal.analysis.dynamics import Dynamics
from ratreal.analysis.maps.sampling import Enclosures
from ratreal.errors import RatrealError
from ratreal.jets.balls import BallSpan
from ratreal.models.balls import OnlineSeries, enclose
from ratreal.models.expressions import Expression, first_irrational, number, substitute, symbol, symbols_in
from ratreal.models.notation import write
from ratreal.models.rational import RationalFunction, expand
from ratreal.models.sums import total
from ratreal.symbolic.letters import Alphabet
from ratreal.symbolic.lie import Derivation
from ratreal.symbolic.products import Products, Samples, monomials, units
from ratreal.watch import Watch

MAX_DEGREE = 6
MAX_MONOMIALS = 60
_PRECISION = 384
_MOST_COST = 300_000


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


def _initial(dynamics: Dynamics) -> dict[str, Expression]:
    """The moving states' initial values, an unknown one written as x(0)."""
    pairs = list(zip(dynamics.states, dynamics.start, strict=True))[: len(dynamics.states) - dynamics.parameters]
    return {name: symbol(f"{name}(0)") if start is symbol(name) else start for name, start in pairs}


def _affine(reason: str, polynomials: list[Expression], dynamics: Dynamics) -> Vanishing | None:
    constants = substitute(polynomials, dict.fromkeys(_initial(dynamics), 0))
    return Vanishing(reason, polynomials, True, any(each.rational == 0 for each in constants)) if polynomials else None


def of_steady_states(dynamics: Dynamics) -> Vanishing | None:
    """From the largest set of states that hold each other at rest, and the states that then move at one speed."""
    start = _initial(dynamics)
    fields = [dynamics.modes(row).field[: len(start)] for row in range(len(dynamics.inputs.rows))]
    resting = dict(start)
    with suppress(RatrealError):
        while True:
            speeds = dict(zip(start, zip(*(substitute(field, resting) for field in fields), strict=True), strict=True))
            moving = [name for name in resting if any(speed.rational != 0 for speed in speeds[name])]
            if not moving:
                break
            resting = {name: value for name, value in resting.items() if name not in moving}
        polynomials = [symbol(name) - value for name, value in resting.items()]
        steady = {name: own[0] for name, own in speeds.items() if len(set(own)) == 1 and not symbols_in(own)}
        clocks = [(symbol(name) - start[name], speed) for name, speed in steady.items() if enclose([speed])[0] != 0]
        polynomials += [clocks[0][1] * shift - speed * clocks[0][0] for shift, speed in clocks[1:]]
        return _affine("Some states never move, or move at constant speeds.", polynomials, dynamics)
    return None


def of_first_integrals(dynamics: Dynamics, alphabet: Alphabet, rng: Random, watch: Watch) -> Vanishing | None:
    """From the polynomials P of least degree with L_f P = 0 for every field."""
    start, states = _initial(dynamics), alphabet.states
    # One function holds a monomial's derivatives along all fields, each with a variable as its factor.
    ring = (*states, *(f'"{letter}' for letter in alphabet.fields))
    factors = RationalFunction.generators(ring)[len(states) :]
    mixed = [
        [rate.over(ring) * factor for rate in field]
        for factor, field in zip(factors, alphabet.fields.values(), strict=True)
    ]
    derivations = [Derivation(field) for field in mixed]
    one = RationalFunction.constant(1, ring).numerator
    for degree in range(1, MAX_DEGREE + 1):
        listed = monomials([1] * len(states), degree, 2 * MAX_MONOMIALS) or []
        candidates = [
            RationalFunction(ring, one.context().from_dict({powers + (0,) * len(factors): 1}), one)
            for powers in listed
            if any(powers[: len(start)])
        ]
        if not candidates or sum(each.cost(f) for each in derivations for f in candidates) > _MOST_COST:
            return None
        watch.update(f"first integrals of degree {degree}")
        rates = [sum((each(f) for each in derivations[1:]), derivations[0](f)) for f in candidates]
        integrals = [
            RationalFunction(ring, relation.compose(*(f.numerator for f in candidates)), one).expression()
            for relation in Products(Samples(rates, rng), units(len(rates))).relations(watch)
        ]
        if integrals:
            polynomials = [own - value for own, value in zip(integrals, substitute(integrals, start), strict=True)]
            reason = "No input changes this first integral."
            return _affine(reason, polynomials, dynamics) if degree == 1 else Vanishing(reason, polynomials)
    return None


def as_quotient(function: Expression) -> tuple[Expression, ...]:
    """Coprime P and Q. P - c Q vanishes where the function is c."""
    reduced = expand([function], symbols_in([function]))[0].expression()
    return reduced.operands if reduced.operation == "/" else (reduced, number(1))


@dataclass(frozen=True)
class Independence:
    """No non-zero polynomial up to `degree` vanishes on the reachable set, and if it `spans`, no linear form."""

    degree: int = 0
    spans: bool = False


def independence(dynamics: Dynamics, names: Sequence[str], rng: Random, watch: Watch) -> Independence:
    """Monomials in these states are independent if their series along one solution are, in ball arithmetic."""
    lists = (monomials([1] * len(names), degree, MAX_MONOMIALS) for degree in range(1, MAX_DEGREE + 1))
    listed = max(filter(None, takewhile(bool, lists)), key=len, default=None)
    fields = [dynamics.at(value).field for value in dynamics.inputs.samples]
    if listed is None or first_irrational(rate for field in fields for rate in field) is not None:
        return Independence()
    length = len(listed) + 8
    with ctx.workprec(_PRECISION):
        terms = zip(*(next(series) for series in [_solution(dynamics, fields, rng, watch)] * length), strict=True)
        solution = dict(zip(dynamics.states, terms, strict=True))
        series = [arb_poly(list(solution[name])) for name in names]
        spans = BallSpan(length).add(np.array([solution[name] for name in names], dtype=object)) == len(names)
        span, products = BallSpan(length), {listed[0]: arb_poly([1])}
        for powers in listed:
            watch.tick()
            if any(powers):
                place = next(index for index, power in enumerate(powers) if power)
                lower = (*powers[:place], powers[place] - 1, *powers[place + 1 :])
                products[powers] = arb_poly((products[lower] * series[place]).coeffs()[:length])
            if not span.add(np.array([[products[powers][k] for k in range(length)]], dtype=object)):
                return Independence(sum(powers) - 1, spans)
    return Independence(sum(listed[-1]), spans)


def _solution(
    dynamics: Dynamics, fields: list[tuple[Expression, ...]], rng: Random, watch: Watch
) -> Iterator[list[arb]]:
    """The Taylor terms of x' = Σ w_α(t) f_α(x) for random series w_α, which stays in the orbit of the start."""
    blend = [f'"{index}' for index in range(len(fields))]
    rates = OnlineSeries(
        [total(symbol(w) * rate for w, rate in zip(blend, own, strict=True)) for own in zip(*fields, strict=True)]
    )
    terms = Enclosures({name: arb(rng.uniform(0.25, 1)) for name in symbols_in(dynamics.start)})(dynamics.start)
    for power in count(1):
        watch.tick()
        yield terms
        weights = {w: arb(rng.uniform(-1, 1) if len(blend) > 1 else power == 1) for w in blend}
        terms = [arb(rate) / power for rate in rates.advance(dict(zip(dynamics.states, terms, strict=True)) | weights)]
