"""An embedding as text: the table of formats, JSON, and a summary for the screen."""

import json
from collections.abc import Callable
from typing import Any

from ratreal.expressions.notation import PLAIN
from ratreal.formats.writers.latex import write_latex
from ratreal.formats.writers.listing import TITLES, Embedded, list_embedding
from ratreal.formats.writers.ode_writer import write_system
from ratreal.formats.writers.scripts.content import Content, embedding_content
from ratreal.formats.writers.scripts.julia import write_julia
from ratreal.formats.writers.scripts.macaulay2 import write_macaulay2
from ratreal.formats.writers.scripts.maple import write_maple
from ratreal.formats.writers.scripts.singular import write_singular
from ratreal.text import aside, counted, wrapped

_SHOWN_STATES = 16  # this and the next keep a summary to a few screens
_SHOWN_LINES = 24


def as_json(embedding: Embedded) -> dict[str, Any]:
    system, listing = embedding.system, list_embedding(embedding, PLAIN)
    return {
        "format": 1,
        "kind": embedding.kind,
        "states": list(system.states),
        "inputs": list(system.inputs),
        "input_values": listing.input_values,
        "output_names": list(system.output_names),
        "derived_inputs": listing.derived_inputs,
        "definitions": listing.definitions,
        "fields": listing.fields,
        "outputs": listing.outputs,
        "initial": listing.initial,
        "map": listing.map,
        "first_integrals": [
            {"function": function, "value": value, "rational": integral.is_rational}
            for (function, value), integral in zip(listing.first_integrals, embedding.first_integrals, strict=True)
        ],
    }


def as_summary(embedding: Embedded) -> str:
    """The equations of a small system. Of a large one, the sizes alone."""
    system = embedding.system
    lines = [TITLES[embedding.kind], *aside(system.summary)]
    if system.dimension * len(system.modes) > 4 * _SHOWN_STATES or system.dimension > _SHOWN_STATES:
        names = f"{', '.join(system.states[:3])}, …, {system.states[-1]}"
        return "\n".join([*lines, f"  States {names}", "  Export it as json or latex for the equations."])
    listing = list_embedding(embedding, PLAIN)
    for title, equations in listing.sections(system, PLAIN):
        lines += ["", *wrapped(title)]
        for left, right in equations[:_SHOWN_LINES]:
            lines += wrapped(f"{left} = {right}", 2, hanging=4, most=6)
        if len(equations) > _SHOWN_LINES:
            lines.append(f"  … and {counted(len(equations) - _SHOWN_LINES, 'more line')}")
    return "\n".join(lines)


SCRIPTS: dict[str, Callable[[Content], str]] = {
    "singular": write_singular,
    "macaulay2": write_macaulay2,
    "maple": write_maple,
    "julia": write_julia,
}


def _script_writer(name: str) -> Callable[[Embedded], str]:
    return lambda embedding: SCRIPTS[name](embedding_content(embedding))


# What `--to` may name. A writer returns the whole text of a file.
WRITERS: dict[str, Callable[[Embedded], str]] = {
    "json": lambda embedding: json.dumps(as_json(embedding)) + "\n",
    "latex": write_latex,
    "ode": lambda embedding: write_system(embedding.system),
    **{name: _script_writer(name) for name in SCRIPTS},
}
# The format that an output file's extension stands for.
EXTENSIONS = {
    ".json": "json",
    ".tex": "latex",
    ".ode": "ode",
    ".sing": "singular",
    ".m2": "macaulay2",
    ".mpl": "maple",
    ".jl": "julia",
}
