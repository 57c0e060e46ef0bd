"""ODE models with kinks, roots and declared signs. A result without assumptions must hold under every sign pattern."""

import math
from contextlib import suppress
from dataclasses import replace

import ratreal
from property_tests.soundness import odes
from property_tests.soundness.departures import ranks_after_start
from property_tests.soundness.formulas import Undefined, constant, precision
from property_tests.soundness.reports import checked, count_undecided, least_rank, objections
from property_tests.stress.models import DEPENDENT, KINKED, KINKED_STARTS
from ratreal.formats.ode import read_ode

_SINGLES = (
    "abs(z)",
    "relu(z)",
    "relu(-z)",
    "max(z, 1)",
    "min(z, a)",
    "sqrt(z)",
    "sqrt(-z)",
    "log(z)",
    "z^b",
    "z^(3/2)",
)
_POINTS, _ATTEMPTS = 2, 6
# The multiple of the terms, the number of input signals, and the bits. Each is tried while an objection stands.
_EFFORTS = ((1, 1, 512), (1, 16, 512), (3, 24, 6000))


def draw(rng):
    states, parameters = "xv"[: rng.choice([1, 1, 2])], "ab"[: rng.choice([0, 1, 2, 2])]
    declared = rng.choice(["", "", "", "u", "u", "u in {0, 1}", "u in {-1, 1, 2}"])
    names = states * 2 + "u" * bool(declared)

    def coefficient():
        return rng.choice([*parameters * 3, "1", "2", "(-1)", "(1/2)"])

    def plain():
        z, other = rng.choices(names, k=2)
        return f"{coefficient()}*{rng.choice([z, z, '1', f'{z}*{other}', f'{z}/({coefficient()} + {other})'])}"

    def special():
        z = rng.choice(names)
        argument = rng.choice([z, z, f"{z} - {coefficient()}", f"{coefficient()}*{z}", coefficient(), "a - b"])
        sides = rng.choice(rng.choice([KINKED, KINKED[:4], DEPENDENT, *[[(own,) for own in _SINGLES]] * 2]))
        return " + ".join(f"{coefficient()}*({side.replace('z', f'({argument})')})" for side in sides)

    formulas = [[plain() for _ in range(rng.choice([1, 1, 2]))] for _ in states] + [[rng.choice([*states, plain()])]]
    for _ in range(rng.choice([1, 1, 1, 2])):
        own = rng.choice(formulas)
        own[-1] = rng.choice([special(), f"{own[-1]} + {special()}", f"{rng.choice(names)}*({special()})"])
    *rates, output = map(" + ".join, formulas)
    starts = {state: rng.choice(["0", "1", coefficient()]) for state in states if rng.random() < 0.3}
    if rng.random() < 0.08:
        (function, start), z = rng.choice(KINKED_STARTS), coefficient()
        rates[0], starts["x"] = f"({function} {rng.choice('+-')} {z})*({plain()})", start.replace("z", z)
    lines = [f"inputs: {declared}"] * bool(declared) + [f"{s}' = {rate}" for s, rate in zip(states, rates, strict=True)]
    lines += [f"y = {output}", *(f"{state}(0) = {start}" for state, start in starts.items())]
    unknowns = [*odes.Equations.read("\n".join(lines)).unknowns, *["u"] * (declared == "u")]
    if rng.random() < 0.6:
        lines += [f"{rng.choice(['real', 'real', 'positive'])}: {name}" for name in unknowns if rng.random() < 0.85]
    return "\n".join(lines)


def ranks_at(model, point, rng, terms, signals):
    found, hidden = odes.ranks(model, point, rng, terms, signals)
    if not model.unknowns:  # the question is then about the states anywhere
        anywhere, hidden = odes.ranks(replace(model, starts={}), point, rng, terms, signals)
        found["observability"] = anywhere["observability"]
    return found, hidden


def drawn_point(model, rng, is_positive):
    names = [*model.rates, *model.parameters]
    signs = {name: 1 if is_positive or name in model.positive else rng.choice([1, -1]) for name in names}
    return {name: sign * math.exp(rng.uniform(-1.5, 1.2)) for name, sign in signs.items()}


def _at_one_point(model, results, point, rng):
    """The ranks and the objections. A point that an assumption excludes says nothing of that result."""
    is_default = all(point[name] > 0 or name in model.real for name in model.unknowns or model.rates)
    covered = {question: result for question, result in results.items() if is_default or not result.assumes}
    for effort, signals, bits in _EFFORTS:
        with precision(bits, terms := model.terms(effort)):
            found, hidden = ranks_at(model, {name: constant(x) for name, x in point.items()}, rng, terms, signals)
        faults = []
        for question, result in covered.items():
            is_everywhere = all(text.endswith(("positive.", "an experiment.")) for text in result.assumes)
            faults += objections(question, result, found[question], hidden, is_everywhere=is_everywhere)
        if not faults:
            break
    return found, [f"at {point}, {fault}" for fault in faults]


def _judged_after_start(model, results, rng, tally):
    """Whether that was possible. Steps leave the true solution, and so may show too high a rank at x0."""
    is_judged = False
    for attempt in range(_POINTS):
        point = drawn_point(model, rng, is_positive=attempt == 0)
        for question, rank in ranks_after_start(model, point, rng).items():
            if (result := results.get(question)) is None or not _is_met(result.assumes, point):
                continue
            is_judged = True
            if rank < least_rank(result) or (rank > result.upper_bound and question != "observability_at_x0"):
                tally.faults.append(f"after the start from {point}, {question} has rank {rank}, against {result!r}")
    if is_judged:
        tally.checked("singular starts, from a point a little way along")
    return is_judged


def _is_met(assumptions, point):
    """As far as that is plain."""
    is_positive = min(point.values()) > 0
    is_steep = all(point[name] > 1 for name in "bn" if name in point)
    return all(
        (is_positive and own.endswith("positive.")) or (is_steep and own.endswith("above 1.")) for own in assumptions
    )


def judge(rng, tally):
    tally.subject = draw(rng)
    try:
        results = checked(read_ode(tally.subject), rng, tally)
    except ratreal.RatrealError:
        return tally.verdict("the model", "refused")
    model, highest, points = odes.Equations.read(tally.subject), {}, 0
    for attempt in range(_ATTEMPTS):
        with suppress(Undefined):
            found, faults = _at_one_point(model, results, drawn_point(model, rng, attempt % 3 == 1), rng)
            highest = {question: max(rank, highest.get(question, 0)) for question, rank in found.items()}
            tally.faults += faults
            tally.checked("points")
            if (points := points + 1) == _POINTS:
                break
    if not points and (steered := results.get("accessibility")):
        with suppress(Undefined):  # it may be the outputs alone that are not analytic
            bare, point = replace(model, outputs=["0"]), drawn_point(model, rng, is_positive=True)
            found, faults = _at_one_point(bare, {"accessibility": steered}, point, rng)
            highest = {"accessibility": found["accessibility"]}
            tally.faults += faults
    if not points and not (model.starts and _judged_after_start(model, results, rng, tally)):
        tally.unsettled("no point was drawn at which the model is analytic")
    return count_undecided(results, highest, tally)
