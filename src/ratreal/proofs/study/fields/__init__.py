"""Vector fields in a study's unknowns along which no data change.

Lemma. Let a field X move the unknowns and the states at rest, and in each period move the states x by W x + s. Its
entries, with those of W and s, are functions of the unknowns and the states at rest. Let these hold at every steady
state, as identities in the states, inputs and switches:

- X changes no equation of a steady state, no output and no time of a period.
- X f = W f for the rates f of each period, and X J = W J + s for the values J with which the states enter it.
- X multiplies the argument of each comparison, root and logarithm by a constant, and so too that of any other function
  if it may have a pole. It does not change that of a floor.

Then the flow of X maps solutions to solutions with the same outputs and the same switches at the same times. So k
independent fields lower the rank by k. Each has a pivot, an unknown that no other field moves.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from ratreal.errors import RatrealError
from ratreal.expressions.expression import Expression, derivative, is_atom, steps, substitute, symbol, symbols_in
from ratreal.expressions.sums import total
from ratreal.models.study import Formulas
from ratreal.proofs.ode.fields import VectorField
from ratreal.proofs.study.fields.stages import Stage, StagedStudy
from ratreal.proofs.study.folding import ZERO
from ratreal.proofs.study.posed import PosedStudy
from ratreal.proofs.study.sides import Open
from ratreal.watch import Tick

CONTINUES = "Each steady state moves continuously with the unknowns, as an asymptotically stable one does."
_CONVERGES = " converges to "
# In pairs of terms: some seconds.
_WORK = 20_000_000

# By name, an entry of a field. The second argument says whether it lies off the diagonal of a W.
Entries = Callable[[str, bool], Expression]


@dataclass(frozen=True)
class Directions:
    """Checked fields, with just their entries at the unknowns, none of which is 0. They hold as they `assume`.

    The states at rest have their `spoken` names.
    """

    fields: Sequence[VectorField] = ()
    assume: tuple[str, ...] = ()

    @property
    def moved(self) -> set[str]:
        return {name for field in self.fields for name in field.entries}

    def beyond(self, assumed: Sequence[str]) -> tuple[str, ...]:
        """What they assume, without a run's convergence if the `assumed` say where to."""
        stated = {sentence.partition(_CONVERGES)[0] for sentence in assumed}
        return tuple(own for own in self.assume if own.partition(_CONVERGES)[0] not in stated)

    def upper_bound(self, unknowns: Sequence[str], unseen: Sequence[str]) -> int:
        return len(unknowns) - len(unseen) - sum(field.pivot not in unseen for field in self.fields)


def checked_directions(posed: PosedStudy, fields: Sequence[VectorField], tick: Tick) -> Directions | None:
    """None unless the fields hold."""
    if not fields:
        return Directions()
    if len(fields) > len(posed.unknowns):
        return None
    with suppress(Open, RatrealError):
        staged = StagedStudy(posed, _WORK, tick)
        are_apart = all(sum(field.pivot in other.entries for other in fields) == 1 for field in fields)
        if are_apart and all(field_holds(staged, field) for field in fields):
            directions = [_direction(staged, field) for field in fields]
            return Directions(directions, (*staged.converging, *([] if staged.has_one_rest else [CONTINUES])))
    return None


def field_holds(staged: StagedStudy, field: VectorField) -> bool:
    algebra, unknowns = staged.algebra, staged.posed.unknowns
    if field.pivot not in unknowns or field.pivot not in field.entries:
        return False
    for name, entry in field.entries.items():
        above, below = algebra.quotient(entry)
        if not (algebra.is_constant(entry) and below.is_constant()) or (
            name in unknowns and not algebra.is_nonzero(above)
        ):
            return False
    return all(map(algebra.is_zero, conditions(staged, lambda name, _: field.entries.get(name, ZERO))))


def _direction(staged: StagedStudy, field: VectorField) -> VectorField:
    moved = [name for name in staged.posed.unknowns if name in field.entries]
    entries = substitute([field.entries[name] for name in moved], {old: symbol(n) for old, n in staged.spoken.items()})
    return VectorField(field.pivot, dict(zip(moved, entries, strict=True)))


def conditions(staged: StagedStudy, entries: Entries) -> Iterator[Expression]:
    """What the lemma needs to be 0. Each is linear in the `entries`."""
    algebra = staged.algebra
    constants = {name: entries(name, False) for name in (*staged.posed.unknowns, *staged.rests)}
    yield from derivative([*map(algebra.formula, algebra.chain.values()), *staged.fixed], constants)
    for experiment, stages in staged.runs.items():
        before = constants
        for place, stage in enumerate(stages):
            motion = _StageField(staged, stage, f'{experiment}"{place}', entries)
            during = constants | motion.at({state: symbol(state) for state in stage.rates})
            yield from _differences(stage.entry, before, motion.at(stage.entry))
            yield from motion.borders("entry", list(stage.entry.values()), stage.entry_arguments, before)
            yield from _differences(stage.rates, during, motion.linear(stage.rates))
            yield from derivative(stage.outputs, during)
            yield from motion.borders("border", [*stage.rates.values(), *stage.outputs], stage.arguments, during)
            before = during


def _differences(formulas: Formulas, velocities: Formulas, expected: Formulas) -> Iterator[Expression]:
    changes = derivative(list(formulas.values()), velocities)
    return (change - expected[state] for state, change in zip(formulas, changes, strict=True))


class _StageField:
    """How a field moves the states of one stage. The names of these entries begin with the `label`."""

    def __init__(self, staged: StagedStudy, stage: Stage, label: str, entries: Entries) -> None:
        self._staged, self._states, self._label, self._entries = staged, list(stage.rates), label, entries

    def _entry(self, *parts: str, mixes: bool = False) -> Expression:
        return self._entries('"'.join([self._label, *parts]), mixes)

    def linear(self, values: Formulas) -> dict[str, Expression]:
        """W x."""
        return {
            state: total(self._entry("W", state, own, mixes=own != state) * values[own] for own in self._states)
            for state in self._states
        }

    def at(self, values: Formulas) -> dict[str, Expression]:
        """W x + s."""
        return {state: own + self._entry("s", state) for state, own in self.linear(values).items()}

    def borders(
        self, kind: str, formulas: Sequence[Expression], arguments: Formulas, velocities: Formulas
    ) -> Iterator[Expression]:
        """Raises `Open` if a switch could make a divisor 0, for then a branch is no special case of the formula."""
        switches, is_constant = self._staged.posed.switches, self._staged.algebra.is_constant
        yield from derivative([own for name, own in arguments.items() if ">" not in switches[name].kind], velocities)
        scaled = [own for name, own in arguments.items() if ">" in switches[name].kind]
        for step in steps([*formulas, *arguments.values()]):
            if step.operation in ("/", "log", "sqrt") and not switches.keys().isdisjoint(
                symbols_in(step.operands[-1:])
            ):
                raise Open
            divisors = (
                own.operands[1] for own in steps(step.operands if is_atom(step) else ()) if own.operation == "/"
            )
            if step.operation in ("log", "sqrt") or not all(map(is_constant, divisors)):
                scaled.append(step.operands[0])
        for place, (argument, change) in enumerate(zip(scaled, derivative(scaled, velocities), strict=True)):
            yield change - self._entry(kind, str(place)) * argument
