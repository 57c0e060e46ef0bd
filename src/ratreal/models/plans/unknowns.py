"""What a plan says of its unknowns: which there are, where they lie, and their nominal values."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from ratreal.models.ode import OdeModel, domain_names, in_natural_order, why_no_domain
from ratreal.models.ode_names import likely_slips
from ratreal.models.plans.plan import Place, Plan, refuse


def with_stated_unknowns(
    plan: Plan, model: OdeModel, used: set[str], copies: Mapping[str, list[str]], unset: set[str]
) -> dict[str, Any]:
    """Fields of the study. Its formulas have the `used` unknowns, among them those that are `unset` somewhere.

    What is said of a name holds for its `copies`.
    """
    listed = {name for name in plan.parameters or () if name not in copies} | plan.mentioned
    for name in sorted(unset - listed) if plan.parameters is not None else ():
        refuse(_first_line(plan, name), f"{name} has no value where this does not hold. Give it one, or list it.")
    for name in (name for name in plan.noise_parameters if name in model.parameters or name in model.states):
        refuse(plan.noise_parameters[name], f"{name} is in the model, so it is no noise parameter. Drop it here.")
    idle = in_natural_order(listed - used - plan.noise_parameters.keys())
    model = replace(model, parameters=(*model.parameters, *idle), lists_parameters=plan.parameters is not None)
    allowed = domain_names(model) - (set(model.parameters) - used - listed) | plan.noise_parameters.keys()

    def meant(name: str, place: Place) -> list[str]:
        if name in copies:
            return [copy for copy in copies[name] if copy in allowed]
        if name not in allowed and (name in plan.model.lines or name in model.parameters):
            refuse(place, f"{name} has a given value, so it is not unknown. Drop it here, or name its parameters.")
        if name not in allowed:
            refuse(place, why_no_domain(model, name))
        return [name]

    def spread(table: Mapping[str, tuple[Any, Place]]) -> dict[str, Any]:
        """What is said of one copy comes before what is said of all."""
        ordered = sorted(table.items(), key=lambda item: item[0] not in copies)
        return {each: value for name, (value, place) in ordered for each in meant(name, place)}

    signs = spread({name: (name in plan.positive, place) for name, place in (plan.positive | plan.real).items()})
    for name, ((low, high), place) in plan.bounds.items():
        if high is not None and ((low is not None and low >= high) or (name in plan.positive and high <= 0)):
            refuse(place, f"the bounds of {name} leave no interval. Widen them, or give it a known value.")
    assumed = {
        each: sign for name, sign in plan.assumed.items() for each in copies.get(name, [name]) if each in allowed
    }
    signs = {name: sign for name, sign in (assumed | signs).items() if name not in plan.noise_parameters}
    model = replace(
        model,
        positive=tuple(name for name in signs if signs[name]),
        real=tuple(name for name in signs if not signs[name]),
    )
    return {
        "model": model,
        "bounds": spread(plan.bounds),
        "nominal": spread(plan.nominal),
        "noise_parameters": tuple(plan.noise_parameters),
        "warnings": tuple(_warnings(plan, model, used, idle, unset)),
    }


def _first_line(plan: Plan, name: str) -> Place:
    blocks = (lines for each in plan.experiments.values() for lines in (each.lines, *each.blocks()))
    return next((lines[name].place for lines in blocks if name in lines), None) or plan.settings[name]


def _warnings(plan: Plan, model: OdeModel, used: set[str], idle: tuple[str, ...], unset: set[str]) -> Iterator[str]:
    if idle:
        yield f"No equation depends on {', '.join(idle)}. Drop what is not needed, or check the spelling."
    if plan.parameters is None:
        for name in in_natural_order(unset.difference(plan.positive, plan.real, plan.bounds, plan.nominal)):
            yield f"{name} is read as an unknown constant wherever it is not set. If it is known, give it a default."
        states = set(model.states) - {model.clock}
        yield from likely_slips(in_natural_order(used - unset), states, model.inputs, model.roots)
