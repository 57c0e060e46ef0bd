"""One generated case of each command. It raises `Disagreement`, or returns its outcomes to be counted."""

import json
from contextlib import suppress
from itertools import combinations

import ratreal
from property_tests.stress import models, series
from ratreal.analysis.report import QUESTIONS
from ratreal.formats.ode import read_ode
from ratreal.models.network import ARRAY_NAMES, replaced

_SECONDS = 20


class Disagreement(AssertionError):
    pass


def require(holds, what, *subjects):
    if not holds:
        raise Disagreement("\n".join([what, *map(written, subjects)]))


def written(model):
    """Text from which the model can be made again."""
    if not isinstance(model, ratreal.Network):
        return getattr(model, "source", None) or str(model)
    arrays = {
        name: a.fractions().astype(str).tolist() for name in ARRAY_NAMES if (a := getattr(model, name)) is not None
    }
    return json.dumps(arrays | {"activation": model.activation.name})


def ode_case(rng):
    try:
        model = read_ode(models.ode_text(rng, rng.choice(models.ODE_KINDS)))
        experiments = rng.choice([1] * 7 + [2])
        report = ratreal.check(model, seed=rng.getrandbits(32), experiments=experiments, time_limit=_SECONDS)
    except ratreal.RatrealError:
        return ["refused"]
    verification = ratreal.verify(model, json.loads(json.dumps(report.certificate())))
    require(verification.valid, verification.reason, model)
    results = {question: result for question in QUESTIONS if (result := getattr(report, question))}
    outcomes = ["not confirmed"]
    for low in (0.3, -2, -2):
        seed = rng.getrandbits(32)
        with suppress(series.Undefined):
            slow = series.ranks(model, seed, low=low, experiments=experiments)
            if next(_contradictions(results, slow), None):
                slow = series.ranks(model, seed, low=low, experiments=experiments, effort=12)
            for text, needs_precision in _contradictions(results, slow):
                require(needs_precision and series.is_saturated(model), text, model, f"experiments: {experiments}")
            outcomes = []
    return outcomes + [result.verdict for result in results.values()]


def _contradictions(results, slow):
    """What is wrong at one point, and whether too low a slow rank would explain it."""
    for question, result in results.items():
        found, likely = getattr(slow, question), getattr(result, "likely_rank", None)
        least = result.lie_rank if question == "minimality" else result.rank
        if found > (result.upper_bound if likely is None else likely):
            yield f"{question} has a rank of {found} or more, against {result}", False
        elif found < least and result.scope is None:
            yield f"{question} has a rank of only {found}, against {result}", True
        elif question == "observability" and result.scope is None:
            if set(result.unobservable) - slow.hidden or set(result.observable) & slow.hidden:
                yield f"the hidden variables are {sorted(slow.hidden)}, against {result}", True
        elif question == "observability" and set(result.proved_unobservable) - slow.hidden:
            yield f"the hidden variables are {sorted(slow.hidden)}, against {result}", True


def powers_case(rng):
    model, solved = map(read_ode, models.powers_from_zero(rng))
    report = ratreal.check(model, seed=rng.getrandbits(32), only="observability")
    require(ratreal.verify(model, report.certificate()).valid, "the certificate is rejected", model)
    found, rank = report.observability, series.rank_over_time(solved.modes[0].outputs[0], model.parameters, 0)
    require(found.rank <= rank <= (found.likely_rank or found.upper_bound), f"the rank is {rank}: {found}", model)
    return [found.verdict] + ["undecided, at the true rank"] * (found.verdict == "undecided" and found.rank == rank)


def compare_case(rng):
    first = models.network(rng, rng.choice(models.NETWORK_KINDS), has_x0=True)
    if rng.random() < 0.15:
        first = replaced(first, C=0 * first.C.fractions())
    second = first if rng.random() < 0.2 else models.mutated(rng, first)
    if rng.random() < 0.5:
        second = ratreal.reduce(second, measure=False, seed=0).network
    result = ratreal.compare(first, second, seed=rng.getrandbits(32), time_limit=_SECONDS)
    pair = [series.as_equations(network) for network in (first, second)]
    with suppress(series.Undefined):
        if result.verdict == "refuted":
            order = series.order_of_difference(*pair, result.word, result.durations, result.output, result.order)
            is_found = order == result.order
            require(is_found or any(map(series.is_saturated, pair)), f"the order is {order}: {result}", first, second)
            return [result.verdict] + ["not confirmed"] * (not is_found)
        differ = series.outputs_differ(*pair, rng.getrandbits(32))
        require(not differ or result.verdict == "undecided", f"the outputs differ: {result}", first, second)
        return [result.verdict] + ["undecided, though they differ"] * differ
    return [result.verdict, "not confirmed"]


def sensors_case(rng):
    network = models.network(rng, rng.choice(models.NETWORK_KINDS), most_states=4)
    try:
        found = ratreal.sensors(network, seed=rng.getrandbits(32))
    except ratreal.RatrealError:
        return ["refused"]
    require(ratreal.verify(network, found.report.certificate()).valid, "the certificate is rejected", network)
    outcomes = ["smallest" if found.is_smallest else "perhaps not smallest"]

    def is_observable(states, effort=1):
        model, generic = series.as_equations(network, states), found.report.observability.scope is None
        return (
            series.ranks(model, 0, effort=effort, generic=generic, low=-1, counts_x0=True).observability
            == network.states
        )

    with suppress(series.Undefined):
        for states in combinations(range(network.states), found.lower_bound - 1) if found.lower_bound else ():
            require(not is_observable(states), f"{states} is enough: {found}", network)
        if is_observable(found.states):
            return outcomes
        if not series.is_saturated(series.as_equations(network)):
            require(is_observable(found.states, effort=12), f"they are not enough: {found}", network)
            return outcomes
    return [*outcomes, "not confirmed"]


CASES = {"ode": ode_case, "powers": powers_case, "compare": compare_case, "sensors": sensors_case}
