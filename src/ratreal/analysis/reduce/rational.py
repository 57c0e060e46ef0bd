"""The smallest realization that is found of an ODE model or a rational system."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from random import Random
from typing import Any

from ratreal.analysis.check.ode import check_ode
from ratreal.analysis.plain_study import plain_model
from ratreal.analysis.reduce.realization import Realization
from ratreal.child import FINISHED, OUT_OF_TIME, ChildJob, ending_text, job_seconds, run_job
from ratreal.errors import RatrealError, TooLarge
from ratreal.expressions.expression import Expression, steps, substitute, symbol, symbols_in
from ratreal.expressions.notation import fresh_names, unused_name
from ratreal.expressions.rational import from_polynomial
from ratreal.formats.ode_quotes import written_term
from ratreal.models.ode import Mode, OdeModel
from ratreal.models.study import Study
from ratreal.proofs.ode.placement import has_regular_start
from ratreal.proofs.ode.problems import Problems
from ratreal.proofs.ode.realizations import states_needed
from ratreal.proofs.reading import Rejected
from ratreal.search.ode.quotients import Quotients
from ratreal.search.ode.realize import THOROUGH, MapChain, RealizationSearch, function_of_a_state
from ratreal.search.ode.realize.expanded import ExpandedModel, start_name
from ratreal.seeds import resolve_seed
from ratreal.symbolic.fields.jacobians import gradient_at, independent_places
from ratreal.text import cause_of
from ratreal.variables import symbols_of, with_symbols
from ratreal.watch import Watch


def reduce_rational(
    given: OdeModel | Study, seed: int | None, time_limit: float | None, progress: Callable[[str], None] | None
) -> Realization:
    model = plain_model(given, "reduce") if isinstance(given, Study) else given
    if (step := function_of_a_state(model)) is not None:
        raise RatrealError(
            f"{written_term(model, step):.60} is not rational, and reduce needs a model that is rational in its "
            "states. If it is smooth, make it a state, with its derivative as its equation. "
            "'ratreal identify -o' merges the unknowns of the model as it is."
        )
    seconds = job_seconds(time_limit)
    unchanged = Realization(
        model=model,
        map={name: symbol(name) for name in model.states},
        vanishing=(),
        equations=(),
        original_states=model.state_count,
        dimension=model.state_count,
        lower_bound=0,
        is_observable=False,
        seed=resolve_seed(seed),
    )
    job = ChildJob(_Realizing(unchanged), seconds)
    last, ending = run_job(job, progress)
    found: Realization = last or unchanged
    return (
        found
        if ending == FINISHED
        else replace(found, left_open=ending_text(job, ending), timed_out=ending == OUT_OF_TIME)
    )


@dataclass(frozen=True)
class _Realizing:
    unchanged: Realization

    def __call__(self, watch: Watch) -> Iterator[Realization]:
        model, seed = self.unchanged.model, self.unchanged.seed
        if not has_regular_start(Problems(model, 1).whole, watch.tick):
            raise RatrealError("the model is not defined at its start. Move the initial values, or leave them unknown.")
        least = _lower_bound(model, seed, watch)
        yield (best := replace(self.unchanged, lower_bound=least))
        try:
            watch.begin("expanding the equations")
            search = RealizationSearch(model, least, THOROUGH, Random(seed), watch)
        except TooLarge as error:
            yield replace(best, left_open=f"Nothing was searched, because {cause_of(error)}.")
            return
        reached, witness = None, None
        for chain in search.improvements():
            if (own := chain.witness) == witness:
                yield (best := replace(best, is_observable=chain.is_observable))
                continue
            with suppress(Rejected, TooLarge):
                states_needed(model, own, watch.tick_if_due)
                if (found := _realization(chain, best, model)).dimension <= best.dimension:
                    yield (best := found)
                    reached, witness = chain.model, own
        # Unknown initial values and the passing of time may do together what neither does alone.
        if reached is not None and best.dimension > least and _reaches_an_open_set(reached):
            pairs = zip(best.model.states, best.model.initial, strict=True)
            freed = replace(best.model, initial=tuple(own if name == model.clock else None for name, own in pairs))
            yield replace(best, lower_bound=max(least, _rank_of_starts(freed, seed, watch)))


def _reaches_an_open_set(model: ExpandedModel) -> bool:
    """Names for functions are taken as independent, which they need not be."""
    return not model.meanings and model.reaches_an_open_set


def _lower_bound(model: OdeModel, seed: int, watch: Watch) -> int:
    """The Lie rank, or the dimension of the outputs as the unknown initial values vary. A rival may use the time."""
    ranks, unknown = [0], [name for name, own in zip(model.states, model.initial, strict=True) if own is None]
    ranks += [_rank_of_starts(model, seed, watch)] if unknown else []
    if len(unknown) < model.state_count:
        starts = _start_parameters(model, unknown)
        initial = tuple(own or symbol(starts[name]) for name, own in zip(model.states, model.initial, strict=True))
        given = replace(model, parameters=(*model.parameters, *starts.values()), initial=initial, source="")
        lie = check_ode(given, questions=["minimality"], seed=seed, watch=watch, allowance=0).minimality
        ranks += [lie.lie_rank - bool(model.clock)] if lie and not lie.assumes else []
    watch.tick()
    return max(ranks)


def _rank_of_starts(model: OdeModel, seed: int, watch: Watch) -> int:
    """That of observability, with the parameters known."""
    names = fresh_names("known", {*model.states, *model.parameters, *model.inputs, *model.outputs})
    modes = tuple(replace(own, outputs=(*own.outputs, *map(symbol, model.parameters))) for own in model.modes)
    # With a source, a report does not write out the equations.
    told = replace(model, outputs=(*model.outputs, *(next(names) for _ in model.parameters)), modes=modes, source="")
    rank = check_ode(told, questions=["observability"], seed=seed, watch=watch, allowance=0).observability
    return rank.rank - len(model.parameters) if rank and not rank.assumes else 0


def _start_parameters(model: OdeModel, states: Sequence[str]) -> dict[str, str]:
    taken, names = {*model.states, *model.parameters, *model.inputs, *model.outputs}, {}
    for state in states:
        names[state] = unused_name(f"{state}_0", taken)
        taken.add(names[state])
    return names


def _realization(chain: MapChain, before: Realization, original: OdeModel) -> Realization:
    images: dict[str, Expression] = {name: symbol(name) for name in original.states}
    vanishing: list[Expression] = []
    for own in chain.maps:
        vanishing += _composed([root for _, root in own.equations], images)
        images = dict(zip(dict(own.images), _composed([root for _, root in own.images], images), strict=True))
    model = _as_model(chain.model, original, images) if chain.maps else original
    old = _divisors(original.roots, original.states)
    new = (
        [*_divisors(list(images.values()), original.states), *_divisors(model.roots, model.states)]
        if chain.maps
        else []
    )
    return replace(
        before,
        model=model,
        divisors=tuple(own for own in dict.fromkeys(new) if own not in old),
        map=images,
        vanishing=tuple(own for own in vanishing if own.rational is None),
        equations=tuple(chain.model.polynomial_formula(own) for _, own in chain.equations),
        dimension=chain.dimension - bool(chain.model.clock),
        is_observable=chain.is_observable and chain.model.has_untied_names,
    )


def _divisors(roots: Sequence[Expression], states: Sequence[str]) -> list[Expression]:
    """The irreducible factors of the denominators that hold a state."""
    below = list(dict.fromkeys(step.operands[1] for step in steps(roots) if step.operation == "/"))
    ring = Quotients(sorted(symbols_in(below)), below)
    factors = (own for function in ring.functions(below, THOROUGH.terms) for own, _ in function.numerator.factor()[1])
    functions = (from_polynomial(ring.names, own) for own in factors)
    return [ring.expression(own) for own in functions if not set(own.support).isdisjoint(states)]


def _composed(roots: Sequence[Expression], images: Mapping[str, Expression]) -> list[Expression]:
    whole = substitute(roots, images)
    with suppress(TooLarge):
        ring = Quotients(dict.fromkeys([*symbols_in(images.values()), *symbols_in(whole)]), whole)
        return [
            old if new is old else ring.expression(*ring.functions([new]))
            for old, new in zip(roots, whole, strict=True)
        ]
    return whole


def _as_model(found: ExpandedModel, original: OdeModel, images: Mapping[str, Expression]) -> OdeModel:
    """Initial values that depend on unknown ones are unknown. If they are tied together, those become parameters."""
    first = len(found.variables) - len(found.unknowns)
    varying = [own for own in found.start if not set(own.support).isdisjoint(found.unknowns)]
    are_free = len(independent_places([gradient_at(own, found.start_point)[first:] for own in varying])) == len(varying)
    starts = _start_parameters(original, [name for name in original.states if start_name(name) in found.unknowns])
    named = {start_name(state): symbol(name) for state, name in starts.items()}
    initial = tuple(
        None if are_free and own in varying else substitute([found.formula(own)], named)[0] for own in found.start
    )
    modes = tuple(
        Mode(mode.values, tuple(map(found.formula, rates)), tuple(map(found.formula, outputs)))
        for mode, rates, outputs in zip(original.modes, found.rates, found.outputs, strict=True)
    )
    used = set(symbols_in([*(root for own in modes for root in (*own.rates, *own.outputs)), *filter(None, initial)]))
    parameters = [name for name in (*original.parameters, *starts.values()) if name in used]
    kept = [
        name for name, own in zip(found.states, initial, strict=True) if own is None and images[name] is symbol(name)
    ]
    domains: dict[str, Any] = {
        title: tuple(
            new
            for name in getattr(original, title)
            for new in (name, starts.get(name))
            if new in (*parameters, *kept, *original.inputs)
        )
        for title in ("positive", "real")
    }
    return replace(
        original,
        states=with_symbols(found.states, symbols_of(original.states)),
        parameters=tuple(parameters),
        modes=modes,
        initial=initial,
        clock=found.clock,
        source=None,
        **domains,
    )
