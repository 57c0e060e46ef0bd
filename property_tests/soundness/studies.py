"""Studies with doses, switches and steady states, against differences of their outputs' Taylor series."""

import re
from dataclasses import dataclass

from flint import arb

from property_tests.soundness.formulas import coefficients, constant, flow, precision, value
from property_tests.soundness.reports import checked, count_undecided, objections
from property_tests.soundness.slopes import is_seen, seen_by, slopes
from ratreal.formats.ode import read_ode

NAMES = "abcd"
# A switch comes so early that one Taylor step reaches it, with an error far below what counts as a rank.
_SWITCH_BITS = 16


@dataclass(frozen=True)
class Run:
    """`before` is the dose of an equilibration. `later` has the dose and the jump of a switch."""

    dose: int
    starts: dict
    outputs: list
    before: int | None
    later: tuple | None
    is_steady: bool


@dataclass(frozen=True)
class Drawn:
    """`rests` has formulas for the one positive steady state, in turn, if the model was built to have one."""

    rates: dict
    rests: dict
    runs: list

    @property
    def names(self):
        """The first is declared even if nothing uses it."""
        return sorted({NAMES[0], *re.findall(rf"\b[{NAMES}]\b", repr((self.rates, self.runs)))})

    def __str__(self):
        lines = [*(f"{state}' = {rate}" for state, rate in self.rates.items()), "settings: d0", "d0 = 0"]
        lines += [f"parameters: {', '.join(self.names)}", f"positive: {', '.join(self.names)}"]
        for place, run in enumerate(self.runs):
            starts = [f"{state}{'(0)' * (run.before is None)} = {start}" for state, start in run.starts.items()]
            block = starts if run.before is None else [f"equilibrate: d0 = {run.before}, {', '.join(starts)}"]
            outputs = ", ".join(f"y{place}{k} = {output}" for k, output in enumerate(run.outputs))
            block += [f"d0 = {run.dose}", f"{'steady ' * run.is_steady}outputs: {outputs}"]
            block += [f"at 1/{2**_SWITCH_BITS}: d0 = {run.later[0]}, x += {run.later[1]}"] if run.later else []
            lines += [f"experiment run{place}:", *(f"    {line}" for line in block)]
        return "\n".join(lines)


def draw(rng):
    """Few names and shapes, so that shortfalls of every kind are common."""
    states, has_rest = "xz"[: rng.choice([1, 1, 2])], rng.random() < 0.35

    def factor():
        one, other = rng.sample(NAMES, 2)
        dosed = [f"(1 + d0*{one})", f"(d0 + {one})"] if has_rest else ["d0", f"d0*{one}"]
        return rng.choice([one, one, one, f"{one}*{other}", f"({one} + {other})", f"exp({one})", "2", *dosed])

    def term():
        one, other = rng.choices(states, k=2)
        shapes = ["1", one, one, one, f"{one}*{other}", f"{one}/({factor()} + 1 + {one})", f"exp(-{one})"]
        return f"{factor()}*{rng.choice(shapes)}"

    def output():
        state = rng.choice(states)
        return rng.choice([state, f"{rng.choice(NAMES)}*{state}", f"{factor()} + {state}", f"{state}*x"])

    def run():
        before = rng.randint(0, 2) if has_rest and rng.random() < 0.7 else None
        later = (rng.randint(0, 2), rng.choice(["0", "1", rng.choice(NAMES)])) if rng.random() < 0.15 else None
        starts = {state: rng.choice(["0", "0", "1", rng.choice(NAMES)]) for state in states}
        outputs = [output() for _ in range(rng.choice([1, 1, 2]))]
        return Run(rng.randint(0, 2), starts, outputs, before, later, has_rest and not later and rng.random() < 0.25)

    rates, rests = {state: f"({term()})/4 - ({term()})/4" for state in states}, {}
    for state in states if has_rest else ():
        source = factor() + rng.choice(["", "*x", "*x/(1 + x)"]) * (state == "z")
        loss, is_squared = factor() + rng.choice(["", "*x"]) * (state == "z"), rng.random() < 0.25
        rates[state] = f"{source} - {loss}*{state}{'^2' * is_squared}"
        rests[state] = f"{'sqrt' * is_squared}({source}/({loss}))"
    return Drawn(rates, rests, [run() for _ in range(rng.choice([1, 2, 2, 3]))])


def _data(drawn, run, values, terms, bits):
    def at_rest(dose):
        names = values | {"d0": constant(dose)}
        for state, rest in drawn.rests.items():
            names[state] = value(rest, names)
        return names

    if run.is_steady:
        return [value(output, at_rest(run.dose))[0] for output in run.outputs]
    names = {s: value(start, values) for s, start in run.starts.items()} if run.before is None else at_rest(run.before)
    found, states = [], {state: names[state] for state in drawn.rates}
    periods = [(run.dose, "0", max(terms, bits // 3 // _SWITCH_BITS + 2)), (*run.later, terms)] if run.later else []
    for dose, jump, order in periods or [(run.dose, "0", terms)]:
        names = values | {"d0": constant(dose)}
        states["x"] += value(jump, names)
        with precision(bits, order):
            series = flow(lambda at, names=names: [value(f, names | at) for f in drawn.rates.values()], states, order)
            found += coefficients([value(output, names | series) for output in run.outputs], terms)
        if run.later:
            time = arb(2) ** -_SWITCH_BITS
            states = {s: constant(sum(own[k] * time**k for k in range(order))) for s, own in series.items()}
    return found


def seen_in(drawn, rng, effort=1):
    """The rank, and the unknowns that are not identifiable."""
    return _seen(drawn, (), rng, effort)[:2]


def _seen(drawn, fields, rng, effort):
    """Also those of the vector fields along which the data change. One that holds a state at rest is passed over."""
    terms, bits = effort * (len(drawn.names) + 2), effort * 448
    with precision(bits, terms):
        point = {name: constant(rng.uniform(0.3, 1)) for name in drawn.names}
        data = slopes(lambda at: [x for run in drawn.runs for x in _data(drawn, run, at, terms, bits)], point, point)
        seen = seen_by(data)

        def is_felt(field):
            terms = ([value(entry, point)[0] * x for x in data[name]] for name, entry in field.items())
            return any(is_seen(sum(row)) for row in zip(*terms, strict=True))

        return seen.rank, seen.hidden, [field for field in fields if " at rest" not in str(field) and is_felt(field)]


def judge(rng, tally):
    drawn = draw(rng)
    tally.subject = str(drawn)
    results = checked(read_ode(tally.subject), rng, tally)
    for effort in (1, 3):
        rank, hidden, felt = _seen(drawn, results["observability"].vector_fields or (), rng, effort)
        faults = [f"the data change along {field}" for field in felt]
        if not (faults := [*faults, *objections("observability", results["observability"], rank, hidden)]):
            break
    tally.faults += faults
    count_undecided(results, {"observability": rank}, tally)
