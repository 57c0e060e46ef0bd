"""One cell through `check` and `verify`, and each of their claims against its trajectories."""

import json
from dataclasses import replace
from fractions import Fraction
from itertools import product

import numpy as np

import ratreal
from property_tests.cell_campaign.trajectories import Precise, Quick, give_the_same_outputs, precisely, spread
from property_tests.flows import differenced_ranks
from ratreal.exact.conversion import as_exact
from ratreal.proofs.cell.bounds import WITNESS, accepted
from ratreal.proofs.verdicts import QUESTIONS

# The sizes of the inputs and of the generic states. Behind a kink, a rank may show at only some.
_SCALES = (2, 10, 100, 3000, 0.1, 2, 3000, 100)
# The engine chooses its inputs, and may use a region that one random trajectory in ten thousand meets.
_LAST_RESORTS = 8
# In continuous time it may also hold one input until a distant kink is crossed. The judge waits so many steps.
_WAITS = (4, 12, 36)


def faults_of(case, tally):
    cell, rng = case.cell, np.random.default_rng(case.seed + 1)
    report = ratreal.check(cell, seed=case.seed)
    if not (verification := ratreal.verify(cell, json.loads(json.dumps(report.certificate())))):
        yield f"verify rejects the certificate: {verification}"
    results = {question: result for question in QUESTIONS if (result := getattr(report, question)) is not None}
    claims = {q: (r.lie_rank if q == "minimality" else r.rank, r.upper_bound) for q, r in results.items()}
    tally.stage = "the judge"
    witness = WITNESS.read(report.certificate()["bounds"], "the witness")
    if witness.observed_in_box is not None:
        tally.checked("bounds at x0 that hold on one side of it")
        lower, upper = claims["observability_at_x0"]
        claims["observability_at_x0"] = lower, cell.states
        with precisely():
            seen = Precise(cell).observability(start_in(witness.open_box, cell, rng), rng, 4 * cell.states, 10)
        if not lower <= upper >= seen:
            yield f"observability_at_x0 is {lower} to {upper}, and the trajectories next to x0 show {seen}"
    ranks = judged_ranks(cell, claims, rng, tally)
    for question, (lower, upper) in claims.items():
        tally.verdict(question, results[question].verdict)
        if not lower <= ranks[question] <= upper:
            yield f"{question} is {lower} to {upper}, and the trajectories show {ranks[question]}"
        if results[question].verdict == "undecided":
            tally.undecided(f"{question}: {_cause(cell, question, claims, ranks)}")
    if report.minimality.lower_bound > report.minimality.lie_rank:
        tally.checked("cells said to need a state, though they show no rank")
        if report.minimality.lower_bound > 1 or not has_memory(cell, rng):
            yield f"minimality needs {report.minimality.lower_bound} states, and no trajectory shows that"
    if (smaller := report.minimality.witness) is not None and cell.x0 is not None:
        tally.checked("smaller cells, run beside their originals")
        yield from _faults_of_smaller(cell, smaller, [claims["minimality"][1]], rng)
    elif claims["minimality"][1] < (smaller or cell).states:
        tally.checked("smaller cells for one drawn start, run beside their originals")
        found = accepted(cell, witness)
        _, larger, build = found.per_start or (None, cell, lambda same: same)
        larger = replace(larger, x0=as_exact(rng.normal(size=larger.states)))
        yield from _faults_of_smaller(larger, build(larger), range(claims["minimality"][1] + 1), rng)


def start_in(box, cell, rng):
    """A state inside the box, very near x0."""
    x0 = cell.x0.fractions()
    sides = [-1 if x == high else 1 for x, (_, high) in zip(x0, box, strict=True)]
    return x0 + [Fraction(int(side * rng.integers(1, 1000)), 2**40) for side in sides]


def _faults_of_smaller(cell, smaller, sizes, rng):
    inputs = Quick(cell).inputs(rng, cell.states + 3, 1, 3)[:, 0]
    if not give_the_same_outputs(cell, smaller, (cell.x0.fractions(), smaller.x0.fractions()), inputs):
        yield "the smaller cell has other outputs"
    if smaller.states not in sizes:
        yield f"the smaller cell has {smaller.states} states"


def has_memory(cell, rng):
    """Whether an input that comes first and last gives two different outputs."""
    with precisely():
        runs = Precise(cell)
        for scale, steps in product(_SCALES, (2, 3, 4, 17)):
            inputs = runs.inputs(rng, steps, 16, scale)
            inputs[-1] = inputs[0]
            starts = spread(rng, (16, cell.states), scale) if cell.x0 is None else [cell.x0.fractions()] * 16
            outputs = runs.run(runs.numbers(starts), inputs)[1].reshape(16, steps, -1)
            if any(abs(gap) > 1e-150 for gap in (outputs[:, -1] - outputs[:, 0]).flat):
                return True
    return False


def _agree(claims, ranks):
    return all(lower <= ranks[question] <= upper for question, (lower, upper) in claims.items())


def has_kinks(cell):
    return any(activation.name in ("relu", "elu") for activation in cell.activations)


@np.errstate(all="ignore")
def seen_ranks(runs, claims, rng, count, wait=0):
    """The highest that `count` trajectories show. Other sizes of input follow while a lower bound is not reached."""
    cell, ranks = runs.cell, dict.fromkeys(QUESTIONS, 0)
    for attempt, scale in enumerate(_SCALES):
        # Relus may fall silent for good, so that only a short trajectory shows the rank.
        steps = cell.states + 2 if attempt % 2 == 0 else -(-claims["accessibility"][0] // cell.input_count) or 1
        anywhere = spread(rng, (count, cell.states), scale if has_kinks(cell) else 1)
        starts = anywhere if cell.x0 is None else np.tile(cell.x0.fractions(), (count, 1))
        rows = generic = runs.observability(starts[0], rng, count * cell.states, scale, wait)
        for start in anywhere[: 1 + count // 8][:64]:
            if generic < cell.states:
                generic = max(generic, runs.observability(start, rng, 2 * cell.states, scale))
        for question, rank in zip(
            QUESTIONS, (generic, rows, *runs.steered_ranks(starts, steps, rng, scale, wait)), strict=True
        ):
            ranks[question] = max(ranks[question], rank)
        if all(ranks[question] >= lower for question, (lower, _) in claims.items()):
            break
    return ranks


def judged_ranks(cell, claims, rng, tally):
    """Floats come first. They may miss a rare region, take a small singular value for 0, or rounding for a rank."""
    for count in (8, 128) if has_kinks(cell) else (2,):
        if _agree(claims, ranks := seen_ranks(Quick(cell), claims, rng, count)):
            return ranks
    for wait in _WAITS if has_kinks(cell) and not cell.is_discrete and cell.x0 is not None else ():
        if _agree(claims, ranks := seen_ranks(Quick(cell), claims, rng, 16, wait)):
            return ranks
    tally.checked("cells for which floats were not enough")
    if cell.is_discrete or has_kinks(cell):
        with precisely():
            ranks = seen_ranks(Precise(cell), claims, rng, 4 if has_kinks(cell) else 1)
        is_rare = has_kinks(cell) and all(ranks[question] <= upper for question, (_, upper) in claims.items())
        for _ in range(_LAST_RESORTS * is_rare):
            if not _agree(claims, ranks):
                ranks = seen_ranks(Quick(cell), claims, rng, 4096)
        return ranks
    anywhere = list(map(Fraction, rng.uniform(-1, 1, cell.states)))
    ranks = differenced_ranks(cell, anywhere if cell.x0 is None else cell.x0.fractions(), rng)
    generic = ranks[0] if cell.x0 is None or ranks[0] == cell.states else differenced_ranks(cell, anywhere, rng)[0]
    return dict(zip(QUESTIONS, (generic, *ranks), strict=True))


def _cause(cell, question, claims, ranks):
    if cell.is_discrete and cell.inputs is not None and question in ("accessibility", "minimality"):
        return "listed inputs reach only countably many states"
    if question == "minimality" and claims[question][0] == min(upper for _, upper in claims.values()):
        return "the Lie rank is known and short, as with a clock, and no smaller cell is"
    kind = "with kinks" if has_kinks(cell) else "smooth"
    if ranks[question] == cell.states:
        return f"{kind}: no proof of a rank that looks full"
    return f"{kind}: no witness for a rank that looks short"
