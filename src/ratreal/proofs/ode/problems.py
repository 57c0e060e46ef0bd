"""From a model and a question to the smallest program that has the same rank."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

from ratreal.errors import RatrealError
from ratreal.expressions.expression import Expression, substitute, symbol
from ratreal.limits import check_variables, checked_experiments
from ratreal.models.ode import OdeModel
from ratreal.proofs.ode.corners import is_lipschitz
from ratreal.proofs.ode.domain import input_limits
from ratreal.proofs.ode.exponents import RegularStart, at_integer_exponents
from ratreal.proofs.ode.faces import states_never_zero
from ratreal.proofs.ode.placement import has_regular_start, limiting_arguments
from ratreal.proofs.ode.program import Program, seen_part
from ratreal.proofs.ode.resting import moving_part
from ratreal.proofs.ode.singular_starts import moving_start
from ratreal.watch import Tick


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
    """Until `prepare` has run, nothing is taken to rest and no start to be regular, which is on the safe side.

    `assumed_at_rest` names the parameters that were taken to be positive in order to show that a state rests, and
    `steep_at_rest` the exponents that were taken to be above 1.
    Where the start is singular, `regular_starts` may hold a program that gives lower bounds for a question.
    """

    def __init__(self, model: OdeModel, experiments: int) -> None:
        self.experiments: int = checked_experiments(experiments)
        check_variables(len(model.states), len(model.parameters), self.experiments)
        self.model: OdeModel = model
        self.whole: Program = _with_free_inputs(model)
        self.assumed_at_rest: tuple[str, ...] = ()
        self.steep_at_rest: tuple[str, ...] = ()
        self.regular_starts: dict[str, RegularStart | None] = {}
        self._moving = self.whole
        self._analytic: set[str] = set()
        self._posed: dict[str, Problem] = {}

    @property
    def applicable(self) -> set[str]:
        states = set(self.model.states) - {self.model.clock}
        applies = {
            "observability": True,
            "observability_at_x0": not states.isdisjoint(self.whole.initial),
            "accessibility": bool(states),
            "minimality": bool(states) and self.model.has_x0,
        }
        return {question for question, does in applies.items() if does}

    @cached_property
    def asks_for_states(self) -> bool:
        """With nothing unknown, observability is that of the states, as it is for a network."""
        return not self.whole.unknowns and "observability_at_x0" in self.applicable

    @property
    def has_resting_states(self) -> bool:
        return len(self._moving.states) < len(self.whole.states)

    def prepare(self, tick: Tick, *, keeps_resting_states: bool = False) -> None:
        whole = self.whole
        is_regular = has_regular_start(whole, tick)
        with suppress(RatrealError):  # a division by zero at x0, or numbers too long to write down
            if not keeps_resting_states:
                self._moving, self.assumed_at_rest, self.steep_at_rest = moving_part(whole, is_regular, tick)
        self._posed.clear()
        if is_regular:
            self._analytic = self.applicable
        elif self._moving is not whole and has_regular_start(self._moving, tick):
            self._analytic = self.applicable - {"observability_at_x0"}
        elif "accessibility" in self.applicable and has_regular_start(self["accessibility"].program, tick):
            self._analytic = {"accessibility"}  # only an output is singular
        if self.asks_for_states:
            self._analytic.discard("observability")
            self._analytic |= {"observability"} if has_regular_start(self["observability"].program, tick) else set()
        self._take_integer_exponents(tick)
        self._take_first_motion(tick)

    def _take_integer_exponents(self, tick: Tick) -> None:
        # The start itself is not varied, as a base might then be negative.
        left = self.applicable - self._analytic - {"observability_at_x0", *["observability"] * self.asks_for_states}
        with suppress(RatrealError):
            for question in sorted(left) if left and at_integer_exponents(self._moving, tick) else ():
                self.regular_starts[question] = at_integer_exponents(self[question].program, tick)

    def _take_first_motion(self, tick: Tick) -> None:
        """Rank 1 settles a model of one state. Mere kinks are left to `leaving`, which names their sides better."""
        for question in ("accessibility", "minimality") if len(self.model.states) == 1 else ():
            program = self[question].program
            if program.initial and self.for_jets(question) is None and not is_lipschitz(program, {}, (), tick):
                outputs = program.outputs or tuple(map(symbol, program.states))
                self.regular_starts[question] = moving_start(replace(program, outputs=outputs), tick)

    def is_analytic(self, question: str) -> bool:
        """Whether that is shown of some start that the question is about."""
        return question in self._analytic

    def for_jets(self, question: str) -> Program | None:
        """A program whose ranks are lower bounds for the question, if there is one."""
        if self.is_analytic(question):
            return self[question].program
        return start.program if (start := self.regular_starts.get(question)) else None

    def __getitem__(self, question: str) -> Problem:
        if question not in self._posed:
            self._posed[question] = self._pose(question)
        return self._posed[question]

    def _pose(self, question: str) -> Problem:
        whole = self.whole
        if question == "observability_at_x0":
            whole = _repeated(whole, self.experiments)
            return Problem(whole.variables_but_time, seen_part(whole))
        if question == "observability" and self.asks_for_states:
            # A model cannot state the sign of a state whose start it gives, so none is assumed.
            clocks = {name: whole.initial[name] for name in whole.clocks}
            whole = replace(whole, initial=clocks, real=whole.real.union(whole.states))
            return Problem(whole.unknowns, seen_part(whole))
        if question == "observability":
            # From one known state, one experiment under generic inputs shows all that several can.
            count = 1 if self.model.has_x0 else self.experiments
            return Problem(_repeated(whole, count).unknowns, seen_part(_repeated(self._moving, count)))
        if question == "accessibility":
            return Problem(self.model.states, replace(self._moving, outputs=()))
        return Problem(self.model.states, seen_part(self._moving))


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
    program = Program(
        states=model.states,
        parameters=model.parameters,
        inputs=(*model.free_inputs, *weights),
        rates=tuple(rates),
        outputs=tuple(dict.fromkeys(output for mode in model.modes for output in mode.outputs)),
        initial={name: value for name, value in zip(model.states, model.initial, strict=True) if value is not None},
        weights=tuple(weights),
        is_switched=bool(others),
        positive=frozenset(model.positive),
        real=frozenset(model.real),
        clocks=() if model.clock is None else (model.clock,),
    )
    program = replace(program, never_zero=states_never_zero(program), start_limits=tuple(limiting_arguments(program)))
    return replace(program, input_limits=input_limits(program)) if model.free_inputs else program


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

    def renamed(names: Iterable[str]) -> tuple[str, ...]:
        return tuple(copy.get(name, name) for copy in copies for name in names)

    return Program(
        states=renamed(program.states),
        parameters=program.parameters,
        inputs=renamed(program.inputs),
        rates=copied(program.rates),
        outputs=copied(program.outputs),
        initial={copy[name]: value for copy in copies for name, value in program.initial.items()},
        weights=renamed(program.weights),
        is_switched=program.is_switched,
        input_limits=copied(program.input_limits),
        start_limits=copied(program.start_limits),
        positive=frozenset(renamed(program.positive)),
        real=frozenset(renamed(program.real)),
        clocks=renamed(program.clocks),
        never_zero=frozenset(renamed(program.never_zero)),
        omits_resting_states=program.omits_resting_states,
    )
