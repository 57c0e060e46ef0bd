"""The evidence for a lower bound from first stretches and steady states, and the programs that it speaks of."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from ratreal.errors import RatrealError
from ratreal.expressions.expression import Expression, symbol, symbols_in
from ratreal.proofs.ode.assumptions import region_sentence
from ratreal.proofs.ode.domain import domain_of
from ratreal.proofs.ode.exponents import RegularStart
from ratreal.proofs.ode.program import Program
from ratreal.proofs.ode.singular_starts import Detour, regular_start
from ratreal.proofs.ode.trials import Singular
from ratreal.proofs.study.hooks import AtRest
from ratreal.proofs.study.points import RealPoint, ResiduePoint, StudyPoint
from ratreal.proofs.study.posed import PosedStudy
from ratreal.proofs.study.sides import Assumed, Open, Sides, joined
from ratreal.proofs.study.stretches import Stretch, first_stretch
from ratreal.watch import Tick


@dataclass(frozen=True)
class StudyJet:
    """The first `length` coefficients of some outputs of an experiment. If it `is_steady`, of its steady outputs.

    From a start with no Taylor series, the terms from so many `rounds` of Picard's iteration stand for the outputs.
    """

    experiment: str
    outputs: tuple[str, ...]
    length: int
    is_steady: bool = False
    rounds: int = 0


@dataclass(frozen=True, kw_only=True)
class StudyTrial:
    """A real point, from `key`, chooses the sides of the switches. The `jets` are taken there, or modulo `prime`.

    If there is evidence of steady states, in `rest`, they are taken at its point.
    """

    key: str
    precision: int
    spread: int = 0
    moves: Mapping[str, float] = field(default_factory=dict)
    prime: int | None = None
    may_assume: bool = False
    rest: Any = None
    jets: tuple[StudyJet, ...] = ()


@dataclass(frozen=True)
class Expandable:
    """A program whose rows are the study's, given what is `assumed`, in the region that its `kinks` bound."""

    program: Program
    assumed: Assumed
    kinks: tuple[Expression, ...] = ()


class Footing:
    """A trial's points, and its stretches there."""

    def __init__(self, posed: PosedStudy, trial: StudyTrial, rest: AtRest | None = None) -> None:
        self.posed, self.trial, self.rest = posed, trial, rest
        self.real = RealPoint(trial.key, True, trial.precision, trial.spread, trial.moves, domain=posed.domain)
        self.point: StudyPoint = self.real if trial.prime is None else ResiduePoint(trial.key, True, trial.prime)
        hidden, positive = set[str](), frozenset[str]()
        if rest is not None:
            self.point, self.real, positive = rest.point, rest.real, rest.positive
            hidden = set() if rest.point is self.real else set(rest.point.given)
        self.sides = Sides(posed, self.real, may_assume=trial.may_assume, hidden=hidden, positive=positive)

    def stretch(self, experiment: str, outputs: Sequence[str], *, is_steady: bool = False) -> Stretch:
        """Raises `Open`."""
        if not is_steady:
            starts = self.rest.starts.get(experiment) if self.rest else None
            return first_stretch(self.sides, self.posed.experiments[experiment], outputs, starts)
        known = self.rest.outputs.get(experiment, {}) if self.rest else {}
        return Stretch({}, {}, {n: known[n] for n in outputs if n in known}, frozenset(), {}, {}, Assumed(), self.sides)

    def expandable(self, stretch: Stretch, outputs: Sequence[str]) -> Expandable:
        """Raises `Open` or `Singular`."""
        if not stretch.outputs.keys() >= set(outputs):
            raise Open
        program = stretch.program(outputs)
        program = replace(program, outputs=tuple(map(unwrapped, program.outputs)))
        try:
            _ = program.slopes
        except RatrealError:  # a logarithm of 0 is left, perhaps for want of an exponent's sign
            raise (Singular if self.trial.may_assume else Open) from None
        return self._in_region(program, stretch.assumed)

    def from_series(self, stretch: Stretch, start: RegularStart) -> Expandable:
        """For what `series_of` gave. Raises `Open`."""
        signs = [self.sides.sign(condition) for condition in (*map(symbol, start.assumed), *start.conditions)]
        if any(sign <= 0 for sign, _ in signs):
            raise Open
        return self._in_region(start.program, joined([stretch.assumed, *(assumed for _, assumed in signs)]))

    def _in_region(self, program: Program, assumed: Assumed) -> Expandable:
        if isinstance(self.point, ResiduePoint) or self.rest is not None:  # steady states name their own region
            return Expandable(program, assumed)
        domain = domain_of(program)
        if (domain.assumed or domain.kinks) and not self.trial.may_assume:
            raise Open
        return Expandable(program, assumed | Assumed(frozenset(domain.assumed)), domain.kinks)

    def assumptions(self, used: Sequence[Expandable]) -> tuple[str, ...]:
        found = joined(each.assumed for each in used).sentences(self.posed.unknowns)
        if kinks := list(dict.fromkeys(kink for each in used for kink in each.kinks)):
            found.append(region_sentence(kinks, self.real))
        return tuple(dict.fromkeys((*found, *(self.rest.assumes if self.rest and used else ()))))


def series_of(program: Program, rounds: int, tick: Tick) -> RegularStart | None:
    return regular_start(program, Detour(tuple(range(len(program.outputs))), rounds), tick)


def unwrapped(output: Expression) -> Expression:
    """A logarithm or root, or a known multiple of one, tells just what its argument does."""
    inner = output
    if output.operation == "/" and not symbols_in([output.operands[1]]) and output.operands[1].operation == "log":
        base = output.operands[1].operands[0].rational
        inner = output.operands[0] if base is not None and base > 1 else output
    return unwrapped(inner.operands[0]) if inner.operation in ("log", "sqrt") else output
