"""The slow answers: Picard's iteration on FLINT's ball series, symbolic Jacobians, and the variational equation.

No prime, stand-in, witness or subspace enters. A rank found here is a lower bound, and is the true
rank once the order and the precision suffice.
"""

import random
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from fractions import Fraction

from flint import arb, arb_mat, arb_series, ctx, fmpq

from ratreal.expressions.expression import ARITHMETIC, derivative, evaluate, is_atom, steps, symbol
from ratreal.formats.ode import read_ode


class Undefined(Exception):
    """The model is not analytic at this point."""


@dataclass(frozen=True)
class Ranks:
    """`hidden` holds the unknowns that a null vector of the observability matrix moves."""

    observability: int
    observability_at_x0: int
    accessibility: int
    minimality: int
    hidden: frozenset


def ball(value):
    return arb(fmpq(*Fraction(value).as_integer_ratio()))


def as_equations(network, observe=None):
    """A network as an ODE model. Its states keep their names, x[0], x[1] and so on."""
    m = {name: getattr(network, name).fractions() for name in "ABCLWEHDbde"}
    x, u = [f'"x[{i}]"' for i in range(network.states)], [f"u{i}" for i in range(network.input_count)]

    def total(constant, *pairs):
        terms = (f"({w})*{name}" for row, names in pairs for w, name in zip(row, names, strict=True) if w)
        return " + ".join([f"({constant})", *terms])

    name, _, leak = network.activation.name.rstrip(")").partition("(")
    arguments = (total(b, (A, x), (B, u)) for A, B, b in zip(m["A"], m["B"], m["b"], strict=True))
    rates = [f"{name}({z}{f', {leak}' if leak else ''})" for z in arguments]
    outputs = [total(e, (C, x), (H, rates), (D, u)) for C, H, D, e in zip(*(m[a] for a in "CHDe"), strict=True)]
    outputs = outputs if observe is None else [x[state] for state in observe]
    lines = [f"y{place} = {output}" for place, output in enumerate(outputs or [0])]
    for state, L, W, E, d in zip(x, *(m[a] for a in "LWEd"), strict=True):
        lines.append(f"{state}' = {total(d, (L, x), (W, rates), (E, u))}")
    if u:
        values = [] if network.inputs is None else sorted(map(list, network.inputs.fractions()))
        rows = ", ".join(f"[{', '.join(map(str, row))}]" for row in values)
        lines.append(f"inputs: [{', '.join(u)}] in {{{rows}}}" if rows else f"inputs: {', '.join(u)}")
    if network.x0 is not None:
        lines += [f"{state}(0) = {value}" for state, value in zip(x, network.x0.fractions(), strict=True)]
    return read_ode("\n".join(lines))


@contextmanager
def precision(bits, terms):
    before, ctx.cap = ctx.cap, terms + 1
    try:
        with ctx.workprec(bits):
            yield
    finally:
        ctx.cap = before


def _steps(model):
    return steps([root for mode in model.modes for root in mode.rates + mode.outputs] + [*filter(None, model.initial)])


def has_functions(model):
    return any(map(is_atom, _steps(model)))


def is_saturated(model):
    """Whether a function may meet so extreme an argument that no precision resolves the ranks."""
    return longest_number(model) > 12 and any(is_atom(step) and step.operation != "sqrt" for step in _steps(model))


def longest_number(model):
    numbers = (step.rational for step in _steps(model) if step.rational)
    return max(((value.numerator * value.denominator).bit_length() for value in numbers), default=1)


def series_of(roots, values, *, one_sided=False):
    """With `one_sided`, an absolute value may start on its kink, and follows its argument's first term."""
    known = {}

    def rule(step, operands):
        known[step] = result = _step(step, operands, values, known if one_sided else None)
        if not all(term.is_finite() for term in result.coeffs()[:1]):
            raise Undefined
        return result

    return evaluate(roots, rule)


def _step(step, operands, values, known):
    operation = step.operation
    if not operands:
        return values[step.detail] if operation == "symbol" else arb_series([_constant(step)])
    last = operands[-1]
    if operation == "sqrt" and known is not None and step.operands[0].operation == "^":
        inner = known[step.operands[0].operands[0]]
        return -inner if next((term < 0 for term in inner.coeffs() if term != 0), False) else inner
    if (operation == "/" and not last[0] != 0) or (operation in ("log", "sqrt") and not last[0] > 0):
        raise Undefined
    if operation in ARITHMETIC:
        return ARITHMETIC[operation](*operands)
    if operation == "^":
        return _power(last, step.detail)
    return _tanh(last) if operation == "tanh" else getattr(last, operation)()


def _tanh(argument):
    growth = (2 * argument).exp()
    if growth[0].rel_accuracy_bits() < 8:
        raise Undefined
    return 1 - 2 / (1 + growth)


def _constant(step):
    return arb.pi() if step.operation == "pi" else ball(step.detail)


def _power(base, exponent):
    half = _power(base * base, exponent // 2) if exponent > 1 else 1
    return half * base if exponent % 2 else half


def flow(states, rates, values, terms, **options):
    """`values`, with each state's start replaced by its series."""
    starts, values = [values[state][0] for state in states], dict(values)
    for known in range(1, terms):
        values |= {name: arb_series(values[name].coeffs(), prec=known) for name in states}
        for state, start, rate in zip(states, starts, series_of(rates, values, **options), strict=True):
            values[state] = arb_series([start, *(rate[k] / (k + 1) for k in range(known))])
    return values


def blended(model):
    """Rates that are affine in free weights, one for each input value but the first; and all the inputs."""
    first, *others = model.modes
    weights = [f"weight {place}" for place in range(len(others))]
    rates = [
        sum((symbol(weight) * (mode.rates[i] - rate) for weight, mode in zip(weights, others, strict=True)), rate)
        for i, rate in enumerate(first.rates)
    ]
    return rates, [*model.free_inputs, *weights]


def draw(rng, low, high):
    return arb(rng.uniform(low, high))


def ranks(model, seed, *, effort=1, low=0.3, signs=None, inputs=2, experiments=1, generic=False, counts_x0=False):
    """At a point drawn between `low` and 2, or with the `signs` given by name, under so many `inputs`.

    With `generic`, known initial values are ignored. With `counts_x0` they hold, but their states count as unknown.
    """
    rng, variables = random.Random(seed), model.states + model.parameters
    terms = len(variables) + 1 + 5 * (any(model.initial) and not generic)
    if effort > 1:
        terms = 3 * (terms + max((step.detail for step in _steps(model) if step.operation == "^"), default=0))
    known = {} if generic else {s: v for s, v in zip(model.states, model.initial, strict=True) if v}

    def value(name):
        return arb_series([draw(rng, low, 2) if signs is None else signs.get(name, 1) * draw(rng, -2, 1.2).exp()])

    with precision(min(effort * (400 + 4 * longest_number(model)), 40_000), terms):
        parameters = {name: value(name) for name in model.parameters}
        chain = {name: series_of(derivative(list(known.values()), {name: 1}), parameters) for name in parameters}
        whole, unknown = [], []
        for run in range(experiments):
            start = {name: value(name) for name in model.states}
            start |= dict(zip(known, series_of(list(known.values()), parameters), strict=True))
            jets, own = [], random.Random(f"{seed} {run}")
            for _ in range(inputs if model.inputs else 1):
                with suppress(Undefined):
                    jets.append(_linearised(model, start | parameters, terms, own, low))
            if not jets:
                raise Undefined
            rows, columns = ([vector for jet in jets for vector in jet[side]] for side in (0, 1))
            copy = {name: f"{name}[{run + 1}]" if experiments > 1 and name in start else name for name in variables}
            for row in rows:
                whole.append({copy[name]: row[name] for name in variables})
                unknown.append({copy[name]: row[name] for name in variables if name not in known})
                for name, slopes in chain.items():
                    unknown[-1][name] += sum(row[state] * s[0] for state, s in zip(known, slopes, strict=True))
        paired = [{place: sum(row[s] * c[s] for s in c) for place, c in enumerate(columns)} for row in rows]
        unknown = whole if counts_x0 else unknown
        seen, names = rank(unknown), list(dict.fromkeys(name for row in unknown for name in row))
        hidden = [name for name in names if seen < len(names) and rank([*unknown, {name: arb(1)}]) > seen]
        return Ranks(seen, rank(whole), rank(columns), rank(paired), frozenset(hidden))


def _linearised(model, start, terms, rng, low):
    """The terms of ∂y/∂(x0, θ), and the velocity with the terms of (∂x/∂x0)^-1 ∂x/∂u."""
    (rates, inputs), states = blended(model), model.states
    signals = {name: arb_series([draw(rng, low, 2) for _ in range(terms)]) for name in inputs}
    signals |= {name: signals[name] * signals[name] for name in inputs if name in model.positive}
    values = flow(states, rates, start | signals, terms)
    names, outputs = [*states, *model.parameters, *inputs], [y for mode in model.modes for y in mode.outputs]
    series_of(rates + outputs, values)

    def jacobian(roots):
        columns = [series_of(derivative(roots, {name: 1}), values) for name in names]
        entries = [column[i] for i in range(len(roots)) for column in columns]
        return [arb_mat(len(roots), len(names), [entry[k] for entry in entries]) for k in range(terms)]

    def term(left, right, k):
        return sum((left[i] * right[k - i] for i in range(1, k + 1)), left[0] * right[k])

    J, H = jacobian(rates + [0 * symbol(name) for name in names[len(states) :]]), jacobian(outputs)
    S = [arb_mat(len(names), len(names), [int(a == b) for a in names for b in names])]
    inverse = list(S)
    for k in range(terms - 1):
        S.append(term(J, S, k) / (k + 1))
        inverse.append(-term(inverse, J, k) / (k + 1))
    rows = [dict(zip(names, row, strict=True)) for k in range(terms) for row in term(H, S, k).tolist()]
    columns = [{state: rate[0] for state, rate in zip(states, series_of(rates, values), strict=True)}]
    columns += [
        {state: matrix[i, names.index(name)] for i, state in enumerate(states)} for matrix in inverse for name in inputs
    ]
    return rows, columns


def rank(rows):
    """Of rows given as mappings. Each pivot's ball excludes 0."""
    names = list(dict.fromkeys(name for row in rows for name in row))
    pivots = []
    for entries in rows:
        row = [arb(entries.get(name, 0)) for name in names]
        for place, unit in pivots:
            factor = row[place]
            row = [entry - factor * other for entry, other in zip(row, unit, strict=True)]
            row[place] = arb(0)
        sizes = [(entry.rel_accuracy_bits(), place) for place, entry in enumerate(row) if entry != 0]
        if sizes and max(sizes)[0] > 32:
            place = max(sizes)[1]
            pivots.append((place, [entry / row[place] for entry in row]))
        if len(pivots) == len(names):
            break
    return len(pivots)


def rank_over_time(output, names, seed):
    """Of the gradients of a formula in t and the `names`, at as many times."""
    rng = random.Random(seed)
    with precision(400, 1):
        values = {name: arb_series([draw(rng, 1, 3)]) for name in names}
        slopes = [derivative([output], {name: 1})[0] for name in names]
        rows = [series_of(slopes, values | {"t": arb_series([draw(rng, 0.1, 2)])}) for _ in names]
        return rank([{name: slope[0] for name, slope in zip(names, row, strict=True)} for row in rows])


def outputs_differ(first, second, seed):
    """Whether two models without parameters show different Taylor terms under one random input."""
    terms = len(first.states) + len(second.states) + 4
    with precision(400 + 4 * max(map(longest_number, (first, second))), terms):
        found = []
        for model in (first, second):
            rng, (rates, inputs) = random.Random(seed), blended(model)
            high = 1 / len(model.modes)
            values = {name: arb_series([draw(rng, 0, high) for _ in range(terms)]) for name in inputs}
            values |= dict(zip(model.states, series_of(model.initial, {}), strict=True))
            values = flow(model.states, rates, values, terms, one_sided=True)
            found.append(series_of([y for mode in model.modes for y in mode.outputs], values, one_sided=True))
        return any(a[k] - b[k] != 0 for a, b in zip(*found, strict=True) for k in range(terms))


def order_of_difference(first, second, word, durations, output, most):
    """The power of t, up to `most`, at which the outputs part after the word: from two very small values of t."""
    bits = 64 + 4 * (most + 1) * max(map(longest_number, (first, second)))
    with precision((most + 3) * bits + 400, most + 2):
        ends = [
            [_output_after(model, word, [d * t for d in durations], most + 2)[output] for model in (first, second)]
            for t in (arb(2) ** -bits, arb(2) ** (1 - bits))
        ]
        small, large = (a - b for a, b in ends)
        ratio = large / small
        return next((power for power in range(most + 1) if abs(ratio - 2**power) < 0.01), None)


def _output_after(model, word, lengths, terms):
    values = dict(zip(model.states, series_of(model.initial, {}), strict=True))
    for letter, length in zip(word, lengths, strict=True):
        mode = next(mode for mode in model.modes if mode.values in (letter, ()))
        values |= {name: arb_series([ball(value)]) for name, value in zip(model.free_inputs, letter, strict=False)}
        values = flow(model.states, mode.rates, values, terms, one_sided=True)
        values |= {s: arb_series([sum(values[s][k] * length**k for k in range(terms))]) for s in model.states}
    return [y[0] for y in series_of(mode.outputs, values, one_sided=True)]
