"""An SBML file by itself, as a study of one experiment that runs for ever."""

import re
from collections.abc import Sequence
from fractions import Fraction
from pathlib import Path

from ratreal.errors import RatrealError, located
from ratreal.exact.scalars import parse_number
from ratreal.expressions.expression import Expression, number, symbol
from ratreal.formats.biology.assembly import assemble
from ratreal.formats.biology.choices import SbmlChoices
from ratreal.formats.biology.sbml import SbmlModel, read_sbml
from ratreal.formats.biology.unknowns import Unknown
from ratreal.formats.biology.vocabulary import Vocabulary
from ratreal.models.study import Experiment, Study
from ratreal.models.terms import ONE, TIME, Meanings, is_undefined
from ratreal.text import listed

_NAMED = re.compile(r"([A-Za-z_]\w*)\s*=(?!=)(.*)", re.DOTALL)


def read_bare_sbml(path: Path, choices: SbmlChoices) -> Study:
    model = read_sbml(path)
    words = Vocabulary(model)
    if not model.names:
        raise RatrealError("the model has no species, compartment or parameter. Export it again.")
    with located("observe"):
        outputs = _default_outputs(model) if choices.observe is None else _outputs(words, choices.observe)
    with located("fix"):
        fixed = [_fixed(words, item) for item in _words(choices.fix or ())]
    if choices.unknown is None:
        used = model.influences(outputs.values()) - model.moving - model.initially_assigned - set(fixed)
        names = [name for name in model.parameters if name in used and name not in model.rules]
    else:
        with located("unknown"):
            names = list(dict.fromkeys(_valued(words, name) for name in _words(choices.unknown)))
            if both := [name for name in names if name in fixed]:
                raise RatrealError(f"{both[0]} is fixed too. Name it in one of the two.")
    _complete_sizes(model, names, outputs)
    others = model.influences(outputs.values()) - set(names) - set(model.parameters).difference(model.moving)
    names += [name for name in (*model.species, *model.parameters) if name in others and _lacks_value(model, name)]
    values = Meanings(lambda name: number(0) if name == TIME else model.rules.get(name) or model.starts.get(name))
    unknowns = [_unknown(name, values(symbol(name)).rational) for name in names]
    return assemble(model, unknowns, [Experiment(name="default", outputs=outputs)])


def _words(items: Sequence[str]) -> list[str]:
    return [word for item in items for word in re.sub(r"\s*=\s*", "=", item).split()]


def _default_outputs(model: SbmlModel) -> dict[str, Expression]:
    varying = model.moving | model.rules.keys()
    others = [*model.compartments, *model.parameters]
    names = model.species or [name for name in others if name in varying] or others
    return {name: symbol(name) for name in names}


def _outputs(words: Vocabulary, items: Sequence[str]) -> dict[str, Expression]:
    if not items:
        raise RatrealError("it is empty. List what is measured, as in A,B+C.")
    outputs: dict[str, Expression] = {}
    for item in items:
        named = _NAMED.fullmatch(item)
        name, formula = (named[1], words.formula(named[2])) if named else ("".join(item.split()), words.formula(item))
        if name in words and formula is not symbol(name):
            raise RatrealError(f"the model has its own {name}. Give this output another name.")
        if outputs.setdefault(name, formula) is not formula:
            raise RatrealError(f"two outputs are called {name}. Rename one.")
    return outputs


def _valued(words: Vocabulary, name: str) -> str:
    if name in words.model.rules:
        raise RatrealError(f"{name} is given by a rule or a kinetic law. Name the parameters in that.")
    if name not in words:
        raise RatrealError(words.why_unknown(name))
    return name


def _fixed(words: Vocabulary, item: str) -> str:
    name, has_value, value = item.partition("=")
    if name[:1].isdigit():
        raise RatrealError(f"{item!r:.40} has no name. Write NAME=VALUE, with a decimal point.")
    _valued(words, name)
    if has_value:
        words.model.starts[name] = number(parse_number(value))
    elif _lacks_value(words.model, name):
        raise RatrealError(f"the file has no finite value for {name}. Write {name}=VALUE.")
    return name


def _lacks_value(model: SbmlModel, name: str) -> bool:
    return name in model.starts and is_undefined(model.starts[name])


def _complete_sizes(model: SbmlModel, unknowns: Sequence[str], outputs: dict[str, Expression]) -> None:
    used = model.influences(outputs.values()) - set(unknowns)
    if sizeless := [name for name in model.compartments if name in used and _lacks_value(model, name)]:
        model.starts |= dict.fromkeys(sizeless, ONE)
        model.warnings.append(f"There is no size for {listed(sizeless, 5, 'and')}, so it counts as 1.")


def _unknown(name: str, value: Fraction | None) -> Unknown:
    """It is positive, unless the file's value is negative."""
    return Unknown(name, value, (None if value is not None and value < 0 else Fraction(0), None))
