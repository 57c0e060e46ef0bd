"""A study's bounds and lists against finite differences of its outputs, integrated in 512 bits."""

import random
from dataclasses import dataclass
from functools import cache

from flint import arb, arb_series, ctx
from hypothesis import given, settings
from hypothesis import strategies as st

import ratreal
from ratreal.formats.ode import read_ode

NAMES = "abcde"
# One Taylor step of this order over a stretch is right to about 2^-130. A rank counts pivots above 2^-100.
ORDER, STRETCH, SAMPLES, NEGLIGIBLE = 34, 128, 6, arb(2) ** -100


@dataclass
class Run:
    dose: int
    starts: dict
    outputs: list
    later: tuple | None


def random_study(rng):
    """The rates, and the runs. Few names and shapes, so that shortfalls of every kind are common."""
    states = "xz"[: rng.randint(1, 2)]

    def constant():
        one, other = rng.sample(NAMES, 2)
        return rng.choice(
            [one, one, one, f"{one}*{other}", f"({one} + {other})", f"exp({one})", "d0", f"d0*{one}", "2"]
        )

    def term():
        one, other = rng.choice(states), rng.choice(states)
        shapes = ["1", one, one, one, f"{one}*{other}", f"{one}/({constant()} + 1 + {one})", f"exp(-{one})"]
        return f"{constant()}*{rng.choice(shapes)}"

    def output():
        state = rng.choice(states)
        return rng.choice([state, f"{rng.choice(NAMES)}*{state}", f"{constant()} + {state}", f"{state}*{states[0]}"])

    rates = {state: f"({term()})/4 - ({term()})/4" for state in states}
    runs = [
        Run(
            dose=rng.randint(0, 2),
            starts={state: rng.choice(["0", "0", "1", rng.choice(NAMES)]) for state in states},
            outputs=[output() for _ in range(rng.choice([1, 1, 2]))],
            later=(rng.randint(0, 2), rng.choice(["0", "1", rng.choice(NAMES)])) if rng.random() < 0.25 else None,
        )
        for _ in range(rng.randint(1, 3))
    ]
    return rates, runs


def as_text(rates, runs):
    lines = [*(f"{state}' = {rate}" for state, rate in rates.items()), "settings: d0", "d0 = 0"]
    lines += [f"parameters: {', '.join(NAMES)}", f"positive: {', '.join(NAMES)}"]
    for place, run in enumerate(runs):
        lines += [
            f"experiment run{place}:",
            f"    d0 = {run.dose}",
            *(f"    {s}(0) = {x}" for s, x in run.starts.items()),
        ]
        lines.append("    outputs: " + ", ".join(f"y{place}{k} = {output}" for k, output in enumerate(run.outputs)))
        if run.later:
            lines.append(f"    at 1/{STRETCH}: d0 = {run.later[0]}, x += {run.later[1]}")
    return "\n".join(lines)


@cache
def compiled(formula):
    return compile(formula, "formula", "eval")


def data(rates, runs, values):
    def value(formula, dose=0, **states):
        return eval(compiled(formula), {"exp": lambda z: z.exp(), "d0": arb(dose), **values, **states})

    def at(series, time):
        return sum((term * time**power for power, term in enumerate(series.coeffs())), arb(0)).mid()

    for run in runs:
        start = {state: arb(value(formula)) for state, formula in run.starts.items()}
        for dose, jump in [(run.dose, "0"), *filter(None, [run.later])]:
            start["x"] += value(jump)
            series = {state: arb_series([first], prec=1) for state, first in start.items()}
            for _ in range(ORDER):
                series = {
                    state: value(f"0*x + {rate}", dose, **series).integral() + start[state]
                    for state, rate in rates.items()
                }
            for output in run.outputs:
                yield from (at(value(output, dose, **series), arb(k) / SAMPLES / STRETCH) for k in range(SAMPLES))
            start = {state: at(own, arb(1) / STRETCH) for state, own in series.items()}


def rank_of(columns):
    columns, rank = [list(column) for column in columns], 0
    while columns:
        size, place, row = max((abs(x).mid(), j, i) for j, column in enumerate(columns) for i, x in enumerate(column))
        if size < NEGLIGIBLE:
            break
        pivot, rank = columns.pop(place), rank + 1
        columns = [
            [(x - y * other[row] / pivot[row]).mid() for x, y in zip(other, pivot, strict=True)] for other in columns
        ]
    return rank


def truth(rates, runs, rng):
    """The rank, and the unknowns that are not identifiable."""
    before, (ctx.prec, ctx.cap) = (ctx.prec, ctx.cap), (512, ORDER)
    try:
        values, step = {name: arb(rng.uniform(0.3, 1)) for name in NAMES}, arb(2) ** -200
        base = list(data(rates, runs, values))
        columns = {
            name: [(y - y0) / step for y, y0 in zip(data(rates, runs, values | {name: x + step}), base, strict=True)]
            for name, x in values.items()
        }
        rank = rank_of(columns.values())
        return rank, {name for name in NAMES if rank_of(columns[other] for other in NAMES if other != name) == rank}
    finally:
        ctx.prec, ctx.cap = before


@settings(max_examples=settings().max_examples // 3)
@given(st.integers(0, 2**32))
def test_bounds_and_lists_agree_with_sensitivities(seed):
    rng = random.Random(seed)
    rates, runs = random_study(rng)
    study = read_ode(as_text(rates, runs))
    report = ratreal.check(study, seed=seed)
    found, (rank, hidden) = report.observability, truth(rates, runs, rng)
    assert found.rank <= rank <= (found.upper_bound if found.likely_rank is None else found.likely_rank)
    assert found.rank == rank or any(run.later for run in runs)
    assert set(found.unobservable) <= hidden
    assert hidden.isdisjoint(found.observable)
    assert ratreal.verify(study, report.certificate())
