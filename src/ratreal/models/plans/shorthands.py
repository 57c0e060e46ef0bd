"""The short ways to state a study, written out: afterwards each experiment is complete, and events are the model's."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from ratreal.expressions.expression import symbol, symbols_in
from ratreal.limits import check_study_size
from ratreal.models.plans.changes import Changes
from ratreal.models.plans.plan import Lines, Plan, Procedure, Stated, rate_key, refuse, start_name, title_of
from ratreal.models.resting import solved_rest
from ratreal.models.terms import ONE, TIME, ZERO, Identifiers, term
from ratreal.reaching import reached


@dataclass
class Additions:
    """The names that were made up.

    `copies` has the experiments' own unknowns for each name. `gates` has, for a state or the time, the setting that
    is 0 while only other states come to rest.
    """

    names: Identifiers
    copies: dict[str, list[str]] = field(default_factory=dict)
    gates: dict[str, str] = field(default_factory=dict)


def write_out(plan: Plan) -> Additions:
    """Changes the plan."""
    model = plan.model
    plan.experiments = plan.experiments or {"default": Procedure(model.place)}
    count = len(plan.experiments)
    periods = sum(len(model.changes) + len(each.changes) + 1 for each in plan.experiments.values())
    shared = sum(len(each or ()) for each in (*model.blocks(), model.outputs, model.steady_outputs))
    shared += len(plan.per_experiment) + len(model.resting)
    check_study_size(experiments=count, periods=periods, terms=count * shared)
    _check_targets(plan)
    taken = set(symbols_in(stated.formula for each in plan.procedures() for stated in each.statements()))
    taken.update(*(lines for each in plan.procedures() for lines in (each.lines, *each.blocks())))
    # The clock may have a name that stands for the time.
    taken.difference_update(name for name, stated in model.lines.items() if stated.formula is symbol(TIME))
    taken.update(*(lines or () for each in plan.procedures() for lines in (each.outputs, each.steady_outputs)))
    additions = Additions(Identifiers([*taken, *plan.states, *plan.inputs, *(plan.parameters or ())]))
    _add_own_unknowns(plan, additions, taken)
    for name, experiment in plan.experiments.items():
        _inherit(experiment, model)
        _share_events(name, experiment, model, additions.names)
    model.equilibration, model.changes = None, []
    for name, copies in additions.copies.items():
        plan.mentioned.update(_copies_in_use(plan, name, set(copies)))
    _solve_for_rest(plan)
    _add_gates(plan, additions, TIME in taken)
    for state in plan.remembered:
        plan.states.append(memory := start_name(state))
        model.lines[rate_key(memory)] = model.starts[memory] = Stated(ZERO, model.place)
    return additions


def _check_targets(plan: Plan) -> None:
    states = set(plan.states)
    rates = set(map(rate_key, states))
    for each in plan.procedures():
        for name, stated in (item for lines in (each.lines, *each.blocks()) for item in lines.items()):
            if name in plan.inputs:
                refuse(stated.place, f"{name} is an input, so it is not set. Drop it from the inputs.")
            if title_of(name) != name and name not in rates:
                refuse(stated.place, f"the model has no {title_of(name)} to replace. Give it one, if only 0.")
        for name in states.intersection(each.lines):
            refuse(each.lines[name].place, f"{name} is a state. Give its initial value, {name}(0), or a time.")
        starts = {name: stated.place for name, stated in each.starts.items()} | each.resting
        for name in (name for name in starts if name not in states):
            refuse(starts[name], f"{name} is not a state. To give a constant its value, write {name} = ...")
        for event in each.events:
            for name in (title_of(name) for name in event.lines if name not in states):
                refuse(
                    event.trigger.place,
                    f"an event changes only states, and {name} is none. Make a constant a state with the rate 0.",
                )
    for name, place in (plan.settings | plan.per_experiment).items():
        if name in states or name in plan.inputs:
            refuse(place, f"{name} is a state or an input, and each experiment has its own anyway. Drop it here.")


def _add_own_unknowns(plan: Plan, additions: Additions, used: set[str]) -> None:
    for name, place in plan.per_experiment.items():
        if name in plan.model.lines or name not in used:
            refuse(place, f"{name} is not an unknown parameter. Drop it here, or check the spelling.")
        copies = additions.copies[name] = []
        for title, experiment in plan.experiments.items():
            if name not in experiment.lines:
                copies.append(additions.names.fresh(f"{name}_{title}"))
                experiment.lines[name] = Stated(symbol(copies[-1]), place)


def _copies_in_use(plan: Plan, name: str, copies: set[str]) -> Iterator[str]:
    """An experiment has no unknown of its own for an output that it does not measure."""
    model = plan.model
    readers = defaultdict(list)
    for key, stated in model.lines.items():
        for used in symbols_in([stated.formula]):
            readers[used].append(key)
    reading = reached([name], readers)
    shared = Procedure(model.place, starts=model.starts, events=model.events)
    in_all = {*map(rate_key, plan.states), *symbols_in(stated.formula for stated in shared.statements())}
    for each in plan.experiments.values():
        if not reading.isdisjoint(in_all) or not reading.isdisjoint(symbols_in(s.formula for s in each.statements())):
            yield from copies.intersection(symbols_in([each.lines[name].formula]))


def _inherit(experiment: Procedure, model: Procedure) -> None:
    if model.equilibration is not None:
        experiment.equilibration = model.equilibration | (experiment.equilibration or {})
    for name, stated in experiment.starts.items() if experiment.equilibration is not None else ():
        refuse(
            stated.place,
            f"{name}(0) could be before the equilibration or after it. Set {name} under equilibrate, or at the time 0.",
        )
    experiment.resting = model.resting | experiment.resting
    experiment.changes = [*model.changes, *experiment.changes]
    experiment.start, experiment.end = experiment.start or model.start, experiment.end or model.end
    if experiment.outputs is None and experiment.steady_outputs is None:
        experiment.outputs, experiment.steady_outputs = model.outputs, model.steady_outputs
    if not experiment.outputs and not experiment.steady_outputs:
        refuse(experiment.place, "this has no output. Add one, such as y = x, or list them as its outputs.")


def _share_events(name: str, experiment: Procedure, model: Procedure, names: Identifiers) -> None:
    if not experiment.events:
        return
    flag = names.fresh(f"in_{name}")
    model.lines[flag], experiment.lines[flag] = Stated(ZERO, model.place), Stated(ONE, experiment.place)
    for event in experiment.events:
        trigger = term("and", term(">", symbol(flag)), term("truth", event.trigger.formula))
        model.events.append(replace(event, trigger=Stated(trigger, event.trigger.place)))
    experiment.events = []


def _solve_for_rest(plan: Plan) -> None:
    """Where a formula gives the rest, that becomes the start. Elsewhere an equilibration is left to find it."""
    resting = [each for each in plan.experiments.values() if each.resting and each.equilibration is None]
    changes = Changes(plan) if resting else None
    for experiment in resting:
        assert changes is not None
        starts = plan.model.starts | experiment.starts
        with next(iter(experiment.resting.values()))():
            solved = solved_rest(changes.rates_at_rest(experiment, starts))
        if solved is not None:
            for name in (name for name in solved if name in starts):
                refuse(starts[name].place, f"{name}'(0) = 0 determines where {name} starts. Keep one of the two.")
            experiment.starts |= {name: Stated(value, experiment.resting[name]) for name, value in solved.items()}
            experiment.resting = {}


def _add_gates(plan: Plan, additions: Additions, uses_time: bool) -> None:
    """States that wait in the same experiments share a gate."""
    partial = {name: each for name, each in plan.experiments.items() if each.resting}
    check_study_size(terms=len(partial) * len(plan.states))
    for experiment in partial.values():
        experiment.equilibration = experiment.equilibration or {}
    groups: dict[tuple[str, ...], list[str]] = defaultdict(list)
    for state in (*plan.states, *[TIME] * uses_time):
        groups[tuple(name for name, each in partial.items() if state not in each.resting)].append(state)
    groups.pop((), None)
    for experiments, states in groups.items():
        gate = additions.names.fresh("running")
        additions.gates |= dict.fromkeys(states, gate)
        plan.model.lines[gate] = Stated(ONE, plan.model.place)
        for experiment in map(partial.__getitem__, experiments):
            closed: Lines = {gate: Stated(ZERO, experiment.place)}
            experiment.equilibration = (experiment.equilibration or {}) | closed
