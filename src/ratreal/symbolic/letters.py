"""The alphabet of a system's words: finitely many vector fields, and the functions that they act on."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from operator import or_
from typing import Any

from ratreal.errors import TooLarge
from ratreal.expressions.expansion import expand
from ratreal.expressions.expression import Expression, Operand, as_expression, evaluate, steps, substitute, symbol
from ratreal.expressions.notation import unused_name, write
from ratreal.expressions.polynomials import polynomial_ring
from ratreal.expressions.rational import RationalFunction, quotient
from ratreal.expressions.sums import product
from ratreal.models.ode import Formulas
from ratreal.models.systems import Functions, RationalSystem, by_mode
from ratreal.variables import symbols_of, with_symbols
from ratreal.watch import Watch


@dataclass(frozen=True)
class Alphabet:
    """Named `fields` and `outputs` in the `states`, followed by the `constants`.

    A constant is a derived input at one input value, given by its meaning, or else a generic input
    value, whose meaning is its own symbol. `is_complete` is False if further generic values may matter.
    """

    states: tuple[str, ...]
    fields: dict[str, Functions]
    outputs: dict[str, RationalFunction]
    meanings: dict[str, str]
    constants: dict[str, Expression]
    is_complete: bool = True


def alphabet_of(system: RationalSystem, max_terms: int, watch: Watch, generic_values: int = 1) -> Alphabet:
    """A letter for each input value. Free inputs give one for each of their monomials, or `generic_values`."""
    if system.input_values is not None:
        return _by_value(system, system.input_values, max_terms, watch)
    if not system.derived_inputs:
        mode = system.modes[0]
        functions = expand([*mode.field, *mode.outputs], (*system.states, *system.inputs), max_terms, watch.tick)
        if not any(degree > 0 for f in functions for degree in f.denominator.degrees()[system.dimension :]):
            return _by_monomial(system, functions, watch)
    taken = (*system.states, *system.inputs)
    values = [
        [symbol(unused_name(f"{name}_{index + 1}", taken)) for name in system.inputs] for index in range(generic_values)
    ]
    return _by_value(system, values, max_terms, watch)


def _by_value(system: RationalSystem, values: Sequence[Sequence[Operand]], max_terms: int, watch: Watch) -> Alphabet:
    constants = {entry.detail: entry for value in values for entry in value if isinstance(entry, Expression)}
    modes: list[Formulas] = list(system.modes)
    if len(system.variables) > system.dimension:
        if len(values) * len(steps(system.roots)) > 5 * max_terms:
            raise TooLarge(f"the fields of all input values would pass {max_terms:,} terms. Use a smaller system.")
        modes = [_at(system, index, value, constants, watch) for index, value in enumerate(values)]
    roots = [root for mode in modes for part in mode for root in part]
    variables = with_symbols((*system.states, *constants), symbols_of(system.states))
    parts = by_mode(system, expand(roots, variables, max_terms, watch.tick), len(modes))
    names = [f"{index + 1}" for index in range(len(modes))]
    shown = [", ".join(write([as_expression(entry) for entry in value])) for value in values]
    meanings = [f"u = {row}" if len(system.inputs) == 1 else f"u = ({row})" for row in shown]
    return Alphabet(
        system.states,
        {name: field for name, (field, _) in zip(names, parts, strict=True)},
        _labelled(system.output_names, {name: outputs for name, (_, outputs) in zip(names, parts, strict=True)}),
        dict(zip(names, meanings, strict=True)) if system.inputs and len(modes) == len(values) else {"1": "time"},
        constants,
        is_complete=system.input_values is not None,
    )


def _at(
    system: RationalSystem, index: int, value: Sequence[Operand], constants: dict[str, Expression], watch: Watch
) -> Formulas:
    """The mode at one input value. Its irrational derived inputs join `constants`, unless they are there."""
    watch.tick()
    given = dict(zip(system.inputs, value, strict=True))
    known = {meaning: name for name, meaning in constants.items()}
    for name, meaning in system.derived_inputs:
        given[name] = constant = substitute([meaning], given)[0]
        if constant.rational is None:
            fresh = unused_name(f"{name}_{index + 1}", (*system.states, *constants))
            constants[known.setdefault(constant, fresh)] = constant
            given[name] = symbol(known[constant])
    return system.modes[index if len(system.modes) > 1 else 0].substituted(given)


def _by_monomial(system: RationalSystem, functions: Functions, watch: Watch) -> Alphabet:
    """Fields that are polynomial in u span what their coefficients span: the drift, and one for each monomial."""
    count, ring = system.dimension, polynomial_ring(system.dimension)
    zero = RationalFunction.constant(0, system.states)
    split: dict[tuple[int, ...], list[RationalFunction]] = defaultdict(lambda: [zero] * len(functions))
    split[(0,) * len(system.inputs)] = [zero] * len(functions)
    for place, function in enumerate(functions):
        watch.tick()
        terms: dict[tuple[int, ...], dict[Any, Any]] = defaultdict(dict)
        for powers, coefficient in function.numerator.terms():
            terms[tuple(map(int, powers[count:]))][powers[:count]] = coefficient
        below = ring.from_dict({powers[:count]: value for powers, value in function.denominator.terms()})
        for monomial, above in terms.items():
            split[monomial][place] = quotient(system.states, ring.from_dict(above), below)
    order = sorted(split, key=lambda monomial: (sum(monomial), [-power for power in monomial]))
    monomials = write([product(symbol(u) ** k for u, k in zip(system.inputs, m, strict=True)) for m in order])
    parts = {f"{index}": split[monomial] for index, monomial in enumerate(order)}
    return Alphabet(
        system.states,
        {name: part[:count] for name, part in parts.items()},
        _labelled(
            system.output_names,
            {name: part[count:] for name, part in parts.items() if name == "0" or any(part[count:])},
        ),
        {name: "the drift" if name == "0" else f"the factor of {u}" for name, u in zip(parts, monomials, strict=True)},
        {},
    )


def _labelled(names: Sequence[str], by_letter: dict[str, Functions]) -> dict[str, RationalFunction]:
    """An output that changes with the letter is one function for each: y1[1], y1[2], ..."""
    outputs = {}
    for name, versions in zip(names, zip(*by_letter.values(), strict=True), strict=True):
        if all(version == versions[0] for version in versions):
            outputs[name] = versions[0]
        else:
            outputs |= {f"{name}[{letter}]": version for letter, version in zip(by_letter, versions, strict=True)}
    return outputs


def influences(system: RationalSystem) -> tuple[list[int], int]:
    """Bit masks of the states that each state's future depends on, itself included, and that the outputs' does."""
    bits = {name: 1 << place for place, name in enumerate(system.states)}

    def rule(step: Expression, masks: list[int]) -> int:
        return bits.get(step.detail, 0) if step.operation == "symbol" else reduce(or_, masks, 0)

    masks, width = evaluate(system.roots, rule), system.dimension + len(system.output_names)
    direct = [reduce(or_, masks[place::width]) for place in range(width)]
    reach = [own | mask for own, mask in zip(bits.values(), direct, strict=False)]
    for place, own in enumerate(bits.values()):
        reach = [mask | reach[place] if mask & own else mask for mask in reach]
    return reach, closed(reach, reduce(or_, direct[system.dimension :], 0))


def closed(reach: Sequence[int], mask: int) -> int:
    """The states that the derivatives of a function of the states in `mask` can see."""
    return reduce(or_, (own for place, own in enumerate(reach) if mask >> place & 1), 0)
