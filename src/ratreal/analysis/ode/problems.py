"""From a model and a question to the smallest program that has the same rank."""

import random
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

from ratreal.analysis.ode.exponents import at_integer_exponents
from ratreal.analysis.ode.identities import is_proved_zero
from ratreal.errors import RatrealError
from ratreal.jets.ode.points import Singular
from ratreal.jets.ode.program import Program
from ratreal.jets.ode.search import modular_jet, true_jet
from ratreal.limits import check_variables, checked_experiments
from ratreal.models.expressions import Expression, steps, substitute, symbol, symbols_in
from ratreal.models.ode import OdeModel
from ratreal.watch import Watch


@dataclass(frozen=True)
class Problem:
    """The rank is over `names`. Those that `program` lacks add nothing to it."""

    names: tuple[str, ...]
    program: Program

    @property
    def kept(self) -> tuple[str, ...]:
        present = set(self.program.variables)
        return tuple(name for name in self.names if name in present)

    @property
    def dropped(self) -> tuple[str, ...]:
        present = set(self.program.variables)
        return tuple(name for name in self.names if name not in present)


class Problems:
    def __init__(self, model: OdeModel, experiments: int) -> None:
        self.experiments: int = checked_experiments(experiments)
        check_variables(len(model.states), len(model.parameters), self.experiments)
        self.model: OdeModel = model
        self._single: Program = _with_free_inputs(model)
        self._posed: dict[str, Problem] = {}

    @property
    def applicable(self) -> set[str]:
        model = self.model
        applies = {
            "observability": True,
            "observability_at_x0": bool(self._single.initial),
            "accessibility": bool(model.states),
            "minimality": bool(model.states) and model.has_x0,
        }
        return {question for question, does in applies.items() if does}

    @cached_property
    def is_analytic(self) -> bool:
        """Whether it is shown to be analytic somewhere, with the known initial values put in."""
        return _is_analytic(self._single)

    def for_jets(self, question: str) -> Program | None:
        """A program whose ranks are lower bounds for the question, if there is one."""
        if self.is_analytic:
            return self[question].program
        return self._at_integer_exponents if question == "observability" else None

    @cached_property
    def _at_integer_exponents(self) -> Program | None:
        with suppress(RatrealError):  # a division by zero at x0
            whole = at_integer_exponents(self._single)
            if whole is not None and whole.exponents and not whole.kinks and _is_analytic(whole):
                return at_integer_exponents(self["observability"].program)
        return None

    def refuse_if_undefined(self) -> None:
        """Raises `RatrealError`, with the line if there is one, for a divisor that is always 0."""
        with suppress(Singular):
            modular_jet(self._single, random.Random(0), Watch())
            return
        divisions = (step for step in steps(self._single.roots) if step.operation == "/")
        if (division := next((step for step in divisions if is_proved_zero(step.operands[1])), None)) is None:
            return
        message = f"the divisor {division.operands[1]!r:.60} is always 0. Correct it."
        if self.model.source is None:
            raise RatrealError(message)
        from ratreal.formats.ode import error_at

        raise error_at(self.model.source, division, message)

    def __getitem__(self, question: str) -> Problem:
        if question not in self._posed:
            self._posed[question] = self._pose(question)
        return self._posed[question]

    def _pose(self, question: str) -> Problem:
        if question == "observability_at_x0":
            whole = _repeated(self._single, self.experiments)
            return Problem(whole.variables, _seen_part(whole))
        if question == "observability":
            # From one known state, one experiment under generic inputs shows all that several can.
            count = 1 if self.model.has_x0 else self.experiments
            return Problem(_repeated(self._single, count).unknowns, _seen_part(_repeated(self._moving, count)))
        if question == "accessibility":
            return Problem(self.model.states, replace(self._moving, outputs=()))
        return Problem(self.model.states, _seen_part(self._moving))

    @cached_property
    def _moving(self) -> Program:
        with suppress(RatrealError):  # the values at x0 may be numbers too long to write down
            if self._single.initial and self.is_analytic:
                return _moving_part(self._single)
        return self._single


def _is_analytic(program: Program) -> bool:
    try:
        true_jet(program, random.Random(0), Watch(), at_x0=True)
    except Singular:
        return False
    return True


def _with_free_inputs(model: OdeModel) -> Program:
    """Free weights blend the fields of the finite inputs' values: f_0 + Σ w_a (f_a - f_0) has the same ranks."""
    first, *others = model.modes
    rates, weights = list(first.rates), []
    for place, mode in enumerate(others):
        if mode.rates != first.rates:
            weights.append(f'"weight {place}')
        for state, (rate, base) in enumerate(zip(mode.rates, first.rates, strict=True)):
            if rate is not base:
                rates[state] += symbol(weights[-1]) * (rate - base)
    return Program(
        states=model.states,
        parameters=model.parameters,
        inputs=(*model.free_inputs, *weights),
        rates=tuple(rates),
        outputs=tuple(dict.fromkeys(output for mode in model.modes for output in mode.outputs)),
        initial={name: value for name, value in zip(model.states, model.initial, strict=True) if value is not None},
    )


def _repeated(program: Program, count: int) -> Program:
    """Copies x[1], x[2], ... of the states and inputs, which share the parameters."""
    if count == 1:
        return program
    copies = [{name: f"{name}[{run + 1}]" for name in program.states + program.inputs} for run in range(count)]
    if clashes := {name for copy in copies for name in copy.values()} & set(program.parameters):
        raise RatrealError(f"{min(clashes)} is the name of a variable in one experiment. Rename the parameter.")

    def copied(roots: tuple[Expression, ...]) -> tuple[Expression, ...]:
        renamings = ({name: symbol(new) for name, new in copy.items()} for copy in copies)
        return tuple(root for renaming in renamings for root in substitute(roots, renaming))

    return Program(
        states=tuple(copy[name] for copy in copies for name in program.states),
        parameters=program.parameters,
        inputs=tuple(copy[name] for copy in copies for name in program.inputs),
        rates=copied(program.rates),
        outputs=copied(program.outputs),
        initial={copy[name]: value for copy in copies for name, value in program.initial.items()},
    )


def _moving_part(program: Program) -> Program:
    """Without the largest set of states that keep their known initial values, whatever the others do."""
    rates, resting = dict(zip(program.states, program.rates, strict=True)), dict(program.initial)
    while True:
        speeds = zip(resting, substitute([rates[name] for name in resting], resting), strict=True)
        still = {name: resting[name] for name, speed in speeds if is_proved_zero(speed)}
        if len(still) == len(resting):
            break
        resting = still
    states = tuple(name for name in program.states if name not in resting)
    return replace(
        program,
        states=states,
        rates=tuple(substitute([rates[name] for name in states], resting)),
        outputs=tuple(substitute(program.outputs, resting)),
        initial={name: value for name, value in program.initial.items() if name not in resting},
    )


def _seen_part(program: Program) -> Program:
    """Without the states and parameters that have no path to an output."""
    rates = dict(zip(program.states, program.rates, strict=True))
    sources = {name: symbols_in([rate, program.initial.get(name, rate)]) for name, rate in rates.items()}
    seen = reachable(symbols_in(program.outputs), sources)
    return replace(
        program,
        states=tuple(name for name in program.states if name in seen),
        parameters=tuple(name for name in program.parameters if name in seen),
        rates=tuple(rate for name, rate in rates.items() if name in seen),
        initial={name: value for name, value in program.initial.items() if name in seen},
    )


def reachable(start: Iterable[str], edges: dict[str, list[str]]) -> set[str]:
    found, pending = set(), list(start)
    while pending:
        if (name := pending.pop()) not in found:
            found.add(name)
            pending += edges.get(name, ())
    return found
