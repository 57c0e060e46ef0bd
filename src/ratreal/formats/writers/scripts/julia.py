"""StructuralIdentifiability.jl, whose models have one field and free inputs.

Several fields become f1 + s2 (f2 - f1) + ..., with new inputs s2, ... That system's fields span what
f1, f2, ... span, so the same functions of the state are observable in both.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice

from ratreal.expressions.notation import fresh_names
from ratreal.expressions.rational import RationalFunction
from ratreal.formats.writers.scripts.content import Content, Spelling, expanded_modes, header, listed, mode_labels
from ratreal.formats.writers.scripts.names import string
from ratreal.models.systems import RationalSystem

_ALL_ANSWERS = ["println(assess_local_identifiability(ode))"]
# What free inputs cannot show, tied ones cannot either. The converse fails.
_HIDDEN_ALONE = [
    'println("Not observable: ", [name for (name, is_seen) in assess_local_identifiability(ode) if !is_seen])',
    'println("The rest is undecided here, since the inputs are not free. Use ratreal check.")',
]


class _Julia(Spelling):
    over = "//"

    def switched(self, versions: Sequence[RationalFunction], selectors: Sequence[str], names: dict[str, str]) -> str:
        """One function that is each of the `versions` when its selector is 1."""
        first, *others = versions
        changes = [
            f"{names[selector]}*({self.function(other - first, names)})"
            for selector, other in zip(selectors, others, strict=True)
            if other != first
        ]
        return self.join([self.function(first, names), *changes])

    def equations(self, outputs: Sequence[str], selectors: Sequence[str]) -> list[str]:
        system = self.content.system
        fields, output_maps = expanded_modes(system)
        rates, parameters = zip(system.states, zip(*fields, strict=True), strict=True), _parameters(system)
        timed = {name: new if name in parameters else f"{new}(t)" for name, new in self.names.items()}
        sides = [(f"{self.name(name)}'(t)", versions) for name, versions in rates if name not in parameters]
        sides += zip((timed[name] for name in outputs), zip(*output_maps, strict=True), strict=True)
        return [f"    {left} = {self.switched(versions, selectors, timed)}" for left, versions in sides]

    def element(self, function: RationalFunction) -> str:
        """The macro defines only the model's own variables, so a function of a constant is a string."""
        text = self.function(function)
        return text if set(function.support) <= set(self.content.system.states) else f'"{text}"'


def write_julia(content: Content) -> str:
    system = content.system
    letter_labels = content.field_labels if content.letters else ()
    content = replace(
        content,
        field_labels=mode_labels(system),
        output_labels=system.output_names,
        meanings={**dict(system.derived_inputs), **content.meanings},
    )
    variables = {*content.variables, *system.variables, *system.inputs, *content.meanings}
    taken = variables | set(system.output_names)
    selectors = list(islice(fresh_names("s", taken, 2), len(system.modes) - 1))
    # An output may be a state itself, and needs a name of its own here.
    spare = fresh_names("y", taken)
    outputs = [next(spare) if name in variables else name for name in system.output_names]
    spelling = _Julia(content, "_", lambda name: None if name == "t" else name, [*outputs, *selectors])

    equations = spelling.equations(outputs, selectors)
    # The equations leave out the states that became parameters, so they do not give the order of initial_values.
    lists = {"state_variables": list(map(spelling.name, system.states))}
    lists |= {name: list(map(spelling.element, functions)) for name, functions in spelling.function_lists().items()}
    lists |= dict(spelling.tables(listed), letter_labels=list(map(string, letter_labels)))
    lines = [*header(content, "#", *_notes(system, selectors)), "using StructuralIdentifiability", ""]
    lines += ["ode = @ODEmodel(", ",\n".join(equations), ")", ""]
    lines += [f"{name} = Any{listed(items)}" for name, items in lists.items()]
    return "\n".join([*lines, "", *(_HIDDEN_ALONE if _has_tied_inputs(system) else _ALL_ANSWERS), ""])


def _parameters(system: RationalSystem) -> set[str]:
    """States that never move. One that occurs nowhere stays a state, or the macro would not know it."""
    occurring = {name for part in (*system.fields, *system.outputs) for function in part for name in function.support}
    still = {name for name, *rates in zip(system.states, *system.fields, strict=True) if not any(rates)}
    return still & occurring if len(still) < system.dimension else set()


def _notes(system: RationalSystem, selectors: Sequence[str]) -> list[str]:
    if selectors:
        return [f"The inputs {', '.join(selectors)} select a field: all 0 for the first, or one 1 for a later one."]
    if _has_tied_inputs(system):
        return ["Caution: the package takes inputs as free and independent. Here they are not, so it may see more."]
    return []


def _has_tied_inputs(system: RationalSystem) -> bool:
    """Whether the formulas hold inputs that are not free: finite ones, or functions of others."""
    return len(system.variables) > system.dimension and (bool(system.derived_inputs) or system.input_values is not None)
