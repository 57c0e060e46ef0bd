"""A study as the equations of its steady states, and for each period the states that move in it.

Lemma. Let some states enter a period with values in the unknowns and the states at rest. Let their rates be 0 while
they have those values, whatever the others do. If those rates are defined at the entry, and no root or logarithm in
them can come to 0, then they are locally Lipschitz in these states, which therefore rest throughout the period.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache

from ratreal.expressions.expression import Expression, steps, symbol, symbols_in
from ratreal.models.study import Experiment, Formulas
from ratreal.proofs.study.fields.algebra import RestAlgebra
from ratreal.proofs.study.folding import divisors_in, with_settings, with_values
from ratreal.proofs.study.points import real_point
from ratreal.proofs.study.posed import PosedStudy
from ratreal.proofs.study.sides import STEADY, Open, Sides
from ratreal.proofs.study.steady.systems import RestSystems
from ratreal.proofs.study.steady.wording import convergence
from ratreal.proofs.study.stretches import UNSETTLED
from ratreal.reaching import reached
from ratreal.watch import Tick


@dataclass(frozen=True)
class Stage:
    """The states that move in a period and reach an output: their `rates`, and their values at its `entry`.

    Those values are in the states of the period before. The switches in them have the `entry_arguments`, and those in
    the `rates` and `outputs` have the `arguments`.
    """

    entry: Formulas
    entry_arguments: Formulas
    rates: Formulas
    outputs: Sequence[Expression]
    arguments: Formulas


class StagedStudy:
    """The data are the `fixed` values, and the outputs of the stages in `runs`. Raises `Open` where that is not shown.

    The `rests` are the names of the states at rest, which the `algebra` ties to the unknowns. `spoken` has each
    under a name for readers. No divisor of a steady output, or that a system needs, is 0 at any steady state.
    """

    def __init__(self, posed: PosedStudy, work: float, tick: Tick) -> None:
        if posed.events:
            raise Open
        self.posed, self.algebra = posed, RestAlgebra(posed.unknowns, posed.domain.positive, work, tick)
        self._systems = systems = RestSystems(posed, real_point("outline", posed.domain), tick)
        # A certificate's formulas may hold no quote.
        names = {name: name.replace(STEADY, "[rest ") + "]" for system in systems.systems for name in system.names}
        self._renamed = {old: symbol(new) for old, new in names.items()}
        self.rests = list(names.values())
        self.spoken = {names[old]: new for old, new in _spoken(systems)}
        taken = {*posed.unknowns, *posed.states, *posed.study.model.parameters, *posed.inputs}
        if len({*self.rests, *self.spoken.values()} - taken) < 2 * len(names):
            raise Open
        self._is_nonzero = cache(self._is_never_zero)
        for system in systems.systems:
            if system.assumed or system.guards:
                raise Open
            self.algebra.tie([names[name] for name in system.names], with_values(system.on({})[0], self._renamed))
            if not all(map(self._is_nonzero, system.needed_divisors({}))):
                raise Open
        self.fixed = [value for each in posed.experiments.values() for value in self._fixed(each)]
        self.runs = {name: self._stages(each) for name, each in posed.experiments.items() if each.outputs}
        if not all(map(self.algebra.is_constant, self.fixed)):
            raise Open

    @property
    def converging(self) -> list[str]:
        """What the equations of the steady states assume."""
        return convergence(self._systems, dict.fromkeys(self._systems.systems, "a steady state"))

    @property
    def has_one_rest(self) -> bool:
        """Whether no run has a choice of steady states."""
        return all(equation.degrees()[place] == 1 for place, equation in self.algebra.chain.items())

    def _is_never_zero(self, value: Expression) -> bool:
        algebra, (value,) = self.algebra, with_values([value], self._renamed)
        return algebra.is_constant(value) and algebra.is_nonzero(algebra.numerator(value))

    def _fixed(self, experiment: Experiment) -> Iterator[Expression]:
        """Its steady outputs, and the times of its periods, since a jump shows them."""
        starts = [period.start for period in experiment.periods]
        if starts[2:] and any(start.rational is None for start in starts):  # their order is not known
            raise Open
        yield from starts
        if experiment.steady_outputs:
            if experiment.name not in self._systems.after:
                raise Open
            sides = Sides(self.posed, self._systems.real, may_assume=False, hidden=self._renamed)
            outputs, assumed = self._systems.steady_outputs(experiment.name, sides)
            if assumed or not all(map(self._is_nonzero, divisors_in(outputs.values()))):
                raise Open
            yield from with_values(list(outputs.values()), self._renamed)

    def _stages(self, experiment: Experiment) -> list[Stage]:
        posed, stages = self.posed, list[Stage]()
        phases = posed.phases(experiment)[-len(experiment.periods) :]
        arguments = {name: switch.argument for name, switch in posed.switches.items()}
        before = self._start(experiment, phases[0].settings)
        for phase in phases:
            settings = phase.settings
            if not all(map(self.algebra.is_constant, settings.values())):
                raise Open
            jumps = phase.assignments if stages or experiment.equilibration else {}  # or they are in the start
            entry = before | self._put(jumps, settings, before)
            resting = self._resting(self._put(posed.rates, settings, {}), entry)
            rates, outputs, own = (
                self._put(t, settings, resting) for t in (posed.rates, experiment.outputs, arguments)
            )
            stages.append(Stage(entry, self._put(arguments, settings, before), rates, list(outputs.values()), own))
            before = {state: resting.get(state, symbol(state)) for state in posed.states}
        return self._seen(stages)

    def _start(self, experiment: Experiment, settings: Formulas) -> dict[str, Expression]:
        posed = self.posed
        if experiment.equilibration is None:
            values = self._put(posed.initial(experiment), settings, {})
        elif experiment.name in self._systems.before:
            values = self._put(self._systems.before[experiment.name].values, {}, self._renamed)
            values |= {posed.clock: experiment.periods[0].start} if posed.clock else {}
        else:
            raise Open
        return {state: own if self.algebra.is_constant(own) else symbol(UNSETTLED) for state, own in values.items()}

    def _put(self, table: Formulas, settings: Formulas, states: Formulas) -> dict[str, Expression]:
        def is_positive(exponent: Expression) -> bool:
            return self.posed.domain.sign(exponent) > 0

        roots = with_values(with_settings(list(table.values()), settings, is_positive), states, is_positive)
        return dict(zip(table, roots, strict=True))

    def _resting(self, rates: Formulas, entry: Formulas) -> dict[str, Expression]:
        """The largest such set of states, with their values."""
        algebra = self.algebra
        resting = {state: value for state, value in entry.items() if algebra.is_constant(value)}

        def is_regular(step: Expression) -> bool:
            if step.operation not in ("/", "log", "sqrt"):
                return True
            return self._is_nonzero(with_values(step.operands[-1:], entry if step.operation == "/" else resting)[0])

        def rests(rate: Expression) -> bool:
            return all(map(is_regular, steps([rate]))) and algebra.is_zero(with_values([rate], resting)[0])

        while moving := [state for state in resting if not rests(rates[state])]:
            resting = {state: value for state, value in resting.items() if state not in moving}
        return resting

    def _seen(self, stages: Sequence[Stage]) -> list[Stage]:
        """With only the states and switches that reach an output, then or later."""
        found: list[Stage] = []
        later: set[str] = set()
        for stage in reversed(stages):
            seen = reached([*symbols_in(stage.outputs), *later], _reads(stage.rates), _reads(stage.arguments))
            entry = _among(stage.entry, seen)
            read = reached(symbols_in(entry.values()), _reads(stage.entry_arguments))
            if UNSETTLED in read:
                raise Open
            arguments, later = _among(stage.entry_arguments, read), read.intersection(self.posed.states)
            found.append(
                Stage(entry, arguments, _among(stage.rates, seen), stage.outputs, _among(stage.arguments, seen))
            )
        return found[::-1]


def _spoken(systems: RestSystems) -> Iterator[tuple[str, str]]:
    """Of several runs, each is named for the first experiment that has it."""
    runs = {
        system: f" {moment} {name}"
        for moment, table in (("after", systems.after), ("before", systems.before))
        for name, system in reversed(table.items())
    }
    for system, run in runs.items():
        yield from ((name, f"{name.partition(STEADY)[0]} at rest{run * (len(runs) > 1)}") for name in system.names)


def _reads(table: Formulas) -> dict[str, list[str]]:
    return {name: symbols_in([formula]) for name, formula in table.items()}


def _among(table: Mapping[str, Expression], names: set[str]) -> dict[str, Expression]:
    return {name: formula for name, formula in table.items() if name in names}
