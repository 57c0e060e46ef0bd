"""The reduced model: the same outputs from as many unknowns as the rank.

The outputs do not change along an orbit of the directions, so each orbit may be replaced by one of its points. The
coordinates give that point in terms of the invariants, once the variables that they leave over have constant values.

With no known initial value the invariants hold at all times, and those with states are the new states. Otherwise they
are functions of the start alone, so the equations stay, and start from that point.

A constant may be special, or lie across a kink. So each model is checked, and other constants are tried if it fails.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import islice, product

from ratreal.analysis.identify.comparison import OutputComparison
from ratreal.analysis.identify.experiments import side_by_side
from ratreal.analysis.identify.tidying import tidied
from ratreal.errors import RatrealError
from ratreal.expressions.expression import Expression, derivative, number, steps, substitute, symbol, symbols_in
from ratreal.expressions.notation import formula_text, fresh_names, unused_name
from ratreal.expressions.rational import quotient
from ratreal.formats.writers.ode_writer import write_ode
from ratreal.models.ode import Mode, OdeModel
from ratreal.models.study import Study
from ratreal.proofs.ode.fields import VectorField
from ratreal.proofs.ode.kinks import proved_ranges
from ratreal.proofs.ode.placement import has_regular_start
from ratreal.proofs.ode.problems import Problems
from ratreal.proofs.ode.program import Program
from ratreal.proofs.ode.zero import is_proved_zero
from ratreal.reaching import reached
from ratreal.search.ode.combinations import Invariants
from ratreal.search.ode.combinations.coordinates import CONSTANTS, slot
from ratreal.search.ode.quotients import Quotients
from ratreal.storable import storable
from ratreal.text import listed, wrapped
from ratreal.watch import Tick

# Choices of small whole numbers for the fixed unknowns: all of them, for two unknowns.
_SMALL, _MOST_CHOICES = (1, 0, 2, -1), 16
# In one sentence.
_MOST_NAMES = 6

Section = Mapping[str, Fraction | int]


@storable
@dataclass(frozen=True)
class ReducedModel:
    """`definitions` gives each new parameter, and each new state's initial value, in the unknowns of the original.

    An unknown that it does not name is the original's, unless it is among the `implicit`, which `notes` define.
    `assumes` is that of the original's verdicts.
    """

    model: OdeModel | Study
    definitions: Mapping[str, str]
    implicit: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    assumes: tuple[str, ...] = ()

    @property
    def lines(self) -> list[str]:
        return [f"{formula_text(symbol(name))} = {text}" for name, text in self.definitions.items()]

    def text(self) -> str:
        """As a `.ode` file, whose comments define the new unknowns."""
        comments = ["A reduced model, written by ratreal."]
        if self.definitions:
            comments += ["Its new unknowns in those of the original, where a state stands for its initial value:"]
        comments += [f"  {line}" for line in self.lines] + [line for note in self.notes for line in wrapped(note)]
        if self.assumes:
            comments += wrapped(f"It assumes this of the original. {' '.join(self.assumes)}")
        heading = "".join(f"# {line}\n" for line in comments)
        if isinstance(self.model, Study):
            from ratreal.formats.writers.study_writer import write_study

            return write_study(self.model, heading.rstrip())
        return heading + write_ode(self.model)


def reduced_model(
    problems: Problems,
    blocks: Sequence[Invariants],
    directions: Sequence[VectorField],
    tick: Tick,
    comparison: OutputComparison,
    has_the_rank: Callable[[ReducedModel], bool],
) -> ReducedModel:
    """The `directions` span all that the outputs miss. A `RatrealError` says why there is none."""
    model, dropped, start = problems.model, problems["observability"].dropped, {}
    if problems.asks_for_states:  # they are taken as unknown, and are given their values again at the end
        start = {name: value for name, value in problems.whole.initial.items() if name != model.clock}
        model = replace(model, initial=tuple(None if name in start else number(0) for name in model.states))
    model = _seen_part(side_by_side(model, 1 if problems.model.has_x0 else problems.experiments))
    is_changed = bool(blocks) or not {*model.states, *model.parameters}.isdisjoint(dropped)

    def checked(blocks: Sequence[Invariants]) -> ReducedModel:
        fixed = [name for block in blocks for name in _left_over(block)]
        for preferred in _sections(fixed, comparison):
            reduction = _Reduction(model, directions, preferred, tick)
            with suppress(_NoValue):
                found = reduction.reduced(blocks, dropped)
                assert isinstance(found.model, OdeModel)
                is_right = not is_changed or (
                    (found.implicit or comparison.agrees(model, found.model, reduction.definitions))
                    and has_the_rank(found)
                )
                if is_right:
                    return reduction.started(found, start)
        names = fixed or dropped or [name for block in blocks for name in block.moved] or ["its unknowns"]
        advice = " Rewrite the model in the combinations by hand." * any(block.formulas for block in blocks)
        raise RatrealError(
            f"no values of {listed(names, _MOST_NAMES, 'and')} were found that can be fixed "
            f"and keep the outputs throughout the domain.{advice}"
        )

    with suppress(_StillThere):
        return checked(blocks)
    return checked([replace(b, coordinates=None) if b.coordinates and b.coordinates.equations else b for b in blocks])


def _left_over(block: Invariants) -> Sequence[str]:
    if (solved := block.coordinates) is None:
        return block.pivots
    return [name for name in block.moved if name not in solved.values and name not in solved.equations]


def _sections(names: Sequence[str], comparison: OutputComparison) -> Iterator[Section]:
    """The simplest constants, then other small ones, and then those of a point in the region, rounded."""
    yield {}
    if not names:
        return
    for values in islice(product(_SMALL, repeat=len(names)), _MOST_CHOICES):
        yield dict(zip(names, values, strict=True))
    for point, digits in product(comparison.points[:1], (1, 2, 6)):
        yield {name: Fraction(f"{float(point.draw(name)):.{digits}g}") for name in names}


class _NoValue(Exception):
    """The model is not real and smooth at any constant that was tried for a variable."""


class _StillThere(Exception):
    """A variable in which an invariant has a higher degree could not be eliminated."""


class _Reduction:
    def __init__(self, model: OdeModel, directions: Sequence[VectorField], preferred: Section, tick: Tick) -> None:
        self._model, self._directions, self._preferred, self._tick = model, directions, preferred, tick
        self._taken = {*model.states, *model.parameters, *model.inputs, *model.outputs}
        self._parameter_names = fresh_names("p", self._taken)
        self._definitions: dict[str, Expression] = {}
        self._new_states: dict[str, str] = {}
        self._values: dict[str, Expression] = {}
        self._equations: dict[str, Expression] = {}
        self._implicit: list[str] = []
        self._notes: list[str] = []

    @property
    def definitions(self) -> Mapping[str, Expression]:
        return self._definitions

    def reduced(self, blocks: Sequence[Invariants], dropped: Sequence[str]) -> ReducedModel:
        model = self._model
        explicit = [block for block in blocks if block.coordinates]
        implicit = [block for block in blocks if not block.coordinates]
        keeps_states = bool(implicit) or any(model.initial)
        for block in explicit:
            self._name(block, keeps_states)
        left = [name for block in explicit for name in _left_over(block)]
        present = {*model.states, *model.parameters}
        fixed = self._fix([name for name in dropped if name in present], CONSTANTS[1:]) | self._fix(left, CONSTANTS)
        for block in implicit:
            fixed |= self._cut(block)
        branching = any(step.operation in ("sqrt", "log", "atan") for step in steps(_formulas(model)))
        model = self._from_new_start() if keeps_states else self._in_new_states()
        if branching and (section := {name: value for name, value in fixed.items() if name not in dropped}):
            self._notes += self._assumptions(section)
        definitions = {name: formula_text(formula) for name, formula in self._definitions.items()}
        return ReducedModel(model, definitions, tuple(self._implicit), tuple(self._notes))

    def started(self, reduced: ReducedModel, start: Mapping[str, Expression]) -> ReducedModel:
        """With its domain, and with the initial values that were taken as unknown."""
        model = reduced.model
        assert isinstance(model, OdeModel)
        if start and not model.parameters and not reduced.implicit:
            with suppress(RatrealError):  # a pole
                formulas = [self._definitions.get(name) or symbol(name) for name in model.states]
                pairs = zip(model.initial, substitute(formulas, start), strict=True)
                model = replace(model, initial=tuple(known or value for known, value in pairs))
        return replace(reduced, model=self._with_domain(model))

    def _assumptions(self, section: Section) -> list[str]:
        """A root, logarithm or arctangent may take another branch on a part of the orbit that no path leads to."""
        if not all(_is_multiple(entry, name) for own in self._directions for name, entry in own.entries.items()):
            return [
                f"It sets {_settings(section)}. That no root or logarithm changes its branch on the way is sampled."
            ]
        signs = [f"{n} {'>' if value > 0 else '<'} 0" for n, value in section.items() if n not in self._model.positive]
        return [f"It assumes that {listed(signs, len(signs), 'and')}."] if signs else []

    def _fresh(self, old: str) -> str:
        self._taken.add(new := unused_name(f"{old}_new", self._taken))
        return new

    def _name(self, block: Invariants, keeps_states: bool) -> None:
        assert block.coordinates is not None
        slots, states = {}, self._model.states
        for place, (formula, old) in enumerate(zip(block.formulas, block.coordinates.solved_for, strict=True)):
            held = [name for name in symbols_in([formula]) if name in states]
            if held and not keeps_states:
                new = self._fresh(old := old if old in states else held[0])
                self._new_states[new] = old
            else:
                new = next(self._parameter_names)
            self._definitions[new], slots[slot(place)] = formula, symbol(new)
        self._values |= _put(block.coordinates.values, slots)
        self._equations |= _put(block.coordinates.equations, slots)

    def _fix(
        self, names: Iterable[str], constants: Sequence[int], nonzero: Sequence[Expression] = ()
    ) -> dict[str, Fraction | int]:
        """Give each the first constant at which the model and the definitions have no pole."""
        fixed, starts = {}, dict(zip(self._model.states, self._model.initial, strict=True))
        roots = [*_formulas(self._model), *self._definitions.values(), *(1 / own for own in nonzero)]
        for name in names:
            for constant in [self._preferred[name], *constants] if name in self._preferred else constants:
                with suppress(RatrealError):  # a division by zero
                    values = _put(self._values, {name: number(constant)}) | {name: number(constant)}
                    if self._is_regular(substitute(roots, values), starts):
                        self._values, self._equations = values, _put(self._equations, values)
                        fixed[name] = constant
                        break
            else:
                raise _NoValue
        return fixed

    def _is_regular(self, roots: list[Expression], starts: Mapping[str, Expression | None]) -> bool:
        """At the known initial values too, if the original is so there."""
        known = {name: start for name, start in starts.items() if start is not None}

        def holds(formulas: list[Expression], initial: Mapping[str, Expression]) -> bool:
            names = tuple(dict.fromkeys([*symbols_in([*formulas, *initial.values()]), *initial]))
            return has_regular_start(Program((), names, (), (), tuple(formulas), initial), self._tick)

        original = _formulas(self._model)
        if not known or not holds(original, known):
            return holds(roots, {})
        # The known values are the last of the original's formulas.
        return holds(roots, dict(zip(known, roots[len(original) - len(known) :], strict=False)))

    def _cut(self, block: Invariants) -> Section:
        """Without coordinates, the pivots are fixed, and the other variables are whatever keeps the invariants."""
        pivots = [own.entries[own.pivot] for own in self._directions if own.pivot in block.pivots]
        section: dict[str, Fraction | int] = {}
        for place, name in enumerate(block.pivots):
            # Where no direction can tell whether a value is special, each gets one of its own.
            section |= self._fix([name], CONSTANTS if pivots else range(2 + place, 6 + place), pivots)
        others = [name for name in block.moved if name not in section]
        if not (new := [self._fresh(name) for name in others]):
            return section
        self._values |= dict(zip(others, map(symbol, new), strict=True))
        self._implicit += new
        self._notes.append(
            f"No rational formula was found for {listed(new, _MOST_NAMES, 'and')}: the same outputs come from "
            f"{_settings(section)} with other values of {listed(others, _MOST_NAMES, 'and')}, "
            "which need be neither unique nor real."
        )
        return section

    def _rewritten(self, roots: Sequence[Expression]) -> tuple[Expression, ...]:
        varying = {*self._model.states, *self._model.inputs, *self._new_states}
        found = []
        for old, new in zip(roots, substitute(roots, self._values), strict=True):
            self._tick()
            for name, equation in self._equations.items():
                new = _without(new, name, equation)
            found.append(new if new is old else tidied(new, varying))
        return tuple(found)

    def _in_new_states(self) -> OdeModel:
        model, changed = self._model, self._values | self._equations
        sources = {name: name for name in model.states if name not in changed} | self._new_states
        states = sorted(sources, key=lambda name: model.states.index(sources[name]))
        formulas = [self._definitions.get(name) or symbol(name) for name in states]

        def rewritten(mode: Mode) -> Mode:
            rates = derivative(formulas, dict(zip(model.states, mode.rates, strict=True)))
            return Mode(mode.values, self._rewritten(rates), self._rewritten(mode.outputs))

        return self._finished(states, list(map(rewritten, model.modes)), [None] * len(states))

    def _from_new_start(self) -> OdeModel:
        model = self._model
        moved = {name: self._values.pop(name) for name in model.states if name in self._values}
        # An initial value may hold parameters only, so an unknown start that others need becomes one.
        needed = set(symbols_in([*moved.values(), *self._values.values(), *self._equations.values()]))
        if not self._equations.keys().isdisjoint(model.states):
            raise _StillThere
        starts = {name: symbol(next(self._parameter_names)) for name in model.states if name in needed}
        self._definitions |= {start.detail: symbol(name) for name, start in starts.items()}
        self._values, self._equations = _put(self._values, starts), _put(self._equations, starts)
        starts |= _put(moved, starts)
        initial = {name: starts.get(name, start) for name, start in zip(model.states, model.initial, strict=True)}
        known = {name: start for name, start in initial.items() if start is not None}
        initial |= zip(known, self._rewritten(list(known.values())), strict=True)
        modes = [Mode(mode.values, self._rewritten(mode.rates), self._rewritten(mode.outputs)) for mode in model.modes]
        # A new parameter that only is one state's start is better left as that unknown start.
        renamed = {}
        for name in moved:
            others = [*(start for own, start in initial.items() if start and own != name), *_mode_formulas(modes)]
            start = initial[name]
            if start is not None and start.operation == "symbol" and start.detail not in symbols_in(others):
                if start.detail in self._definitions:
                    renamed[name] = self._fresh(name)
                    self._definitions[renamed[name]] = self._definitions.pop(start.detail)
                elif start.detail in self._implicit:
                    renamed[name] = start.detail
                initial[name] = None if name in renamed else start
        self._new_states = {new: old for old, new in renamed.items()}
        names = {old: symbol(new) for old, new in renamed.items()}
        modes = [Mode(m.values, tuple(substitute(m.rates, names)), tuple(substitute(m.outputs, names))) for m in modes]
        return self._finished([renamed.get(name, name) for name in model.states], modes, list(initial.values()))

    def _finished(self, states: list[str], modes: list[Mode], initial: list[Expression | None]) -> OdeModel:
        model, gone = self._model, self._values | self._equations
        parameters = [name for name in (*model.parameters, *self._definitions, *self._implicit) if name not in gone]
        return replace(
            model,
            states=tuple(states),
            parameters=tuple(name for name in parameters if name not in states),
            modes=tuple(modes),
            initial=tuple(initial),
            lists_parameters=True,
            source=None,
        )

    def _with_domain(self, model: OdeModel) -> OdeModel:
        starts = (name for name, start in zip(model.states, model.initial, strict=True) if start is None)
        free, original = {*model.parameters, *model.inputs, *starts}, self._model

        def shown_positive(given: Iterable[str]) -> list[str]:
            ranges = proved_ranges([*self._definitions.values()], tuple(given))
            return [name for name, own in self._definitions.items() if own in ranges and ranges[own].is_positive]

        positive = shown_positive(model.positive)
        # What is positive only by the default for undeclared unknowns is left to that default.
        usual = shown_positive(name for name in original.states + original.parameters if name not in model.real)
        real = [name for name in (*self._definitions, *self._implicit) if name not in usual]
        return replace(
            model,
            positive=tuple(name for name in (*model.positive, *positive) if name in free),
            real=tuple(name for name in (*model.real, *real) if name in free),
        )


def _put(formulas: Mapping[str, Expression], values: Mapping[str, Expression]) -> dict[str, Expression]:
    return dict(zip(formulas, substitute(list(formulas.values()), values), strict=True))


def _is_multiple(entry: Expression, name: str) -> bool:
    """As in a scaling."""
    return symbols_in([entry]) == [name] and is_proved_zero(derivative([entry / symbol(name)], {name: 1})[0])


def _settings(values: Section) -> str:
    return listed([f"{name} = {value}" for name, value in values.items()], len(values), "and")


def _mode_formulas(modes: Iterable[Mode]) -> list[Expression]:
    return [root for mode in modes for root in (*mode.rates, *mode.outputs)]


def _formulas(model: OdeModel) -> list[Expression]:
    return [*model.roots, *filter(None, model.initial)]


def _without(root: Expression, name: str, equation: Expression) -> Expression:
    """The one value that `root` has at all solutions of the equation in `name`: the resultant is a power then."""
    if name not in symbols_in([root]):
        return root
    ring = Quotients([*symbols_in([root, equation]), '"result'], [root, equation])
    if name in symbols_in(ring.atoms.values()):
        raise _StillThere
    place, result = ring.names.index(name), ring.names.index('"result')
    difference, zero = ring.functions([root - symbol('"result'), equation])
    factors = difference.numerator.resultant(zero.numerator, place).factor_squarefree()[1]
    match [factor for factor, _ in factors if factor.degrees()[result] > 0]:
        case [factor] if factor.degrees()[result] == 1:
            return ring.expression(quotient(ring.names, -factor.subs({result: 0}), factor.derivative(result)))
    raise _StillThere


def _seen_part(model: OdeModel) -> OdeModel:
    """Without the states and parameters that have no path to an output."""
    sources = {
        name: symbols_in([*(mode.rates[place] for mode in model.modes), model.initial[place] or number(0)])
        for place, name in enumerate(model.states)
    }
    seen = reached(symbols_in(output for mode in model.modes for output in mode.outputs), sources)
    places = [place for place, name in enumerate(model.states) if name in seen]
    return replace(
        model,
        states=tuple(model.states[place] for place in places),
        parameters=tuple(name for name in model.parameters if name in seen),
        modes=tuple(replace(mode, rates=tuple(mode.rates[place] for place in places)) for mode in model.modes),
        initial=tuple(model.initial[place] for place in places),
        clock=model.clock if model.clock in seen else None,
    )
