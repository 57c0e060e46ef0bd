"""The degree up to which no polynomial vanishes on the reachable set, from series in ball arithmetic."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count, islice, takewhile
from random import Random

import numpy as np
from flint import arb, arb_poly

from ratreal.analysis.maps.sampling import Enclosures, clear_of_poles
from ratreal.expressions.enclosures import OnlineSeries
from ratreal.expressions.expression import Expression, first_irrational, number, symbol, symbols_in
from ratreal.expressions.sums import total
from ratreal.jets.network.balls import BallSpan
from ratreal.models.ode import OdeModel
from ratreal.precision import working_precision
from ratreal.symbolic.products import monomials
from ratreal.watch import Watch

MAX_DEGREE = 6  # as in the search for polynomials that do vanish
MAX_MONOMIALS = 60  # each needs one more term of the series, and the balls widen with every term
_PRECISION = 384  # bits, to outlast that widening; too few only lower the degree that is proved


@dataclass(frozen=True)
class Independence:
    """No non-zero polynomial up to `degree` vanishes on the reachable set, and if it `spans`, no linear form."""

    degree: int = 0
    spans: bool = False


def independence(model: OdeModel, names: Sequence[str], rng: Random, watch: Watch) -> Independence:
    """Monomials in these states are independent if their series along one solution are, in ball arithmetic."""
    lists = (monomials([1] * len(names), degree, MAX_MONOMIALS) for degree in range(1, MAX_DEGREE + 1))
    listed = max(filter(None, takewhile(bool, lists)), key=len, default=None)
    still = (number(0),) * len(model.parameters)
    fields = [model.at(value).field + still for value in clear_of_poles(lambda: model, model.input_range).samples]
    if listed is None or first_irrational(rate for field in fields for rate in field) is not None:
        return Independence()
    length = len(listed) + 8
    with working_precision(_PRECISION):
        terms = zip(*islice(_solution(model, fields, rng, watch), length), strict=True)
        solution = dict(zip(model.start, terms, strict=True))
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


def _solution(model: OdeModel, fields: list[tuple[Expression, ...]], rng: Random, watch: Watch) -> Iterator[list[arb]]:
    """The Taylor terms of x' = Σ w_α(t) f_α(x) for random series w_α, which stays in the orbit of the start."""
    blend = [f'"{index}' for index in range(len(fields))]
    rates = OnlineSeries(
        [total(symbol(w) * rate for w, rate in zip(blend, own, strict=True)) for own in zip(*fields, strict=True)]
    )
    variables, start = list(model.start), list(model.start.values())
    terms = Enclosures({name: arb(rng.uniform(0.25, 1)) for name in symbols_in(start)})(start)
    for power in count(1):
        watch.tick()
        yield terms
        weights = {w: arb(rng.uniform(-1, 1) if len(blend) > 1 else power == 1) for w in blend}
        terms = [arb(rate) / power for rate in rates.advance(dict(zip(variables, terms, strict=True)) | weights)]
