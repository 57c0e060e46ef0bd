"""Scalings of a study, as linear conditions on their weights, and the upper bound that they give.

Lemma. Multiply each unknown, and each state of each experiment, by a power of λ > 0, its weight. If every rate and
assigned value then scales as its state does, every switch keeps its value, and every output and starting time is
unchanged, then so are the data: trajectories map to trajectories, with the same switches and events at the same times.
Where only a limit is observed, the rates may share one further factor. k independent scalings lower the rank by k.

An unknown d that occurs only as exp(κ d), for a constant κ, is moved so that this is what scales. Under a power x^n
with n unchanged, the degree is n times that of x, so a degree is a sum of weights with such multipliers.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction

from flint import fmpz_mat

from ratreal.expressions.expression import Expression, call, symbols_in
from ratreal.proofs.ode.kinks import proved_ranges
from ratreal.proofs.ode.stand_ins import Monomial, linear_form
from ratreal.proofs.study.folding import ZERO
from ratreal.proofs.study.outline import Dependence
from ratreal.watch import Tick

# A sum of weights that must be 0: by name, its coefficient.
Condition = Mapping[str, Fraction | int]
# By multiplier and name. None is the degree of 0, which fits any.
_Degree = dict[tuple[Monomial, str], Fraction | int]
_ONE: Monomial = frozenset()


@dataclass(frozen=True)
class StudyScaling:
    """The weights of the unknowns, and by experiment those of its states. Any other is 0."""

    unknowns: Mapping[str, int]
    states: Mapping[str, Mapping[str, int]]


class Homogeneity:
    """Gives the conditions of one experiment after another, and then those that are `shared`."""

    def __init__(self, unknowns: Iterable[str]) -> None:
        self._unknowns = frozenset(unknowns)
        # For each unknown the κ of each exp(κ d), and None for any other use.
        self._uses: dict[str, set[Monomial | None]] = defaultdict(set)
        self._degrees: dict[Expression, _Degree | None] = {}
        self._below: dict[Expression, Sequence[Expression]] = {}
        self._own: dict[Expression, list[Condition]] = {}

    @property
    def shifted(self) -> dict[str, Monomial]:
        """The unknowns that are moved by adding to them, each with its κ."""
        return {name: unit for name, uses in self._uses.items() for unit in uses if len(uses) == 1 and unit is not None}

    def shared(self) -> list[Condition]:
        return [{name: 1} for name, uses in self._uses.items() if len(uses) > 1]

    def conditions(self, relations: Sequence[Dependence]) -> Iterator[Condition]:
        scalable = {r.target for r in relations if r.kind in ("rate", "value")} | {r.pace for r in relations}
        roots = [_unlogged(formula) if kind == "fixed" else formula for _, kind, formula, _ in relations]
        for step in self._needed(roots):
            yield from self._own[step]
            if step.operation == "symbol" and step.detail not in scalable and step.detail not in self._unknowns:
                yield {step.detail: 1}  # an input or a switch
        for (target, kind, _, pace), root in zip(relations, roots, strict=True):
            if kind != "sign" and (degree := self._degrees[root]) is not None:
                names = [] if kind == "fixed" else filter(None, (target, pace))
                yield from _split(_combined(degree, {(_ONE, name): 1 for name in names}, -1))

    def _needed(self, roots: Sequence[Expression]) -> Iterable[Expression]:
        """The steps whose degrees those of the roots rest on, each after those that it needs."""
        order: dict[Expression, None] = {}
        pending = list(roots)
        while pending:
            step = pending[-1]
            if step not in self._below:
                self._below[step] = self._factors(step) if step.operation == "exp" else step.operands
            if step not in order and (missing := [below for below in self._below[step] if below not in order]):
                pending += missing
                continue
            if step not in self._degrees:
                self._own[step] = []
                self._degrees[step] = self._degree(step, self._own[step])
            order[pending.pop()] = None
        return order

    def _degree(self, step: Expression, conditions: list[Condition]) -> _Degree | None:
        operation = step.operation
        if operation == "symbol":
            self._uses[step.detail].add(None)
            return {(_ONE, step.detail): 1}
        if operation == "exp":
            return self._of_exponential(step, conditions)
        if not step.operands:
            return None if step is ZERO else {}
        left, right = self._degrees[step.operands[0]], self._degrees[step.operands[-1]]
        if operation in ("+", "-"):
            if left is None or right is None:
                return right if left is None else left
            conditions += _split(_combined(left, right, -1))
            return min(left, right, key=len)
        if operation in ("*", "/"):
            return None if left is None or right is None else _combined(left, right, 1 if operation == "*" else -1)
        if operation in ("^", "sqrt"):
            return None if left is None else _combined({}, left, step.detail or Fraction(1, 2))
        conditions += _split(left or {})
        return {}

    def _terms(self, step: Expression) -> Iterator[tuple[Fraction, Expression | None, Monomial]]:
        """Of an exponential's argument: each coefficient, the logarithm or unknown that may shift, and the rest."""
        for monomial, coefficient in linear_form(step.operands[0]).items():
            variables = [
                (factor, power) for factor, power in monomial if symbols_in([factor]) or _is_log_of_zero(factor)
            ]
            found = [pair for pair in variables if pair[0].operation == "log"] or variables
            factor, power = found[0] if len(found) == 1 else (ZERO, 0)
            may_shift = factor.detail in self._unknowns and all(_is_nonzero(f) for f, _ in monomial - {(factor, 1)})
            if power == 1 and (factor.operation == "log" or may_shift):
                yield coefficient, factor, monomial - {(factor, 1)}
            else:
                yield coefficient, None, monomial

    def _factors(self, step: Expression) -> list[Expression]:
        terms = list(self._terms(step))
        bases = [moving.operands[0] for _, moving, _ in terms if moving is not None and moving.operands]
        return bases + [factor for _, _, rest in terms for factor, _ in rest]

    def _of_exponential(self, step: Expression, conditions: list[Condition]) -> _Degree | None:
        total: _Degree = {}
        is_zero = False
        for coefficient, moving, rest in self._terms(step):
            unchanged: _Degree = {}
            for factor, power in rest:
                unchanged = _combined(unchanged, self._degrees[factor] or {}, power)
            conditions += _split(unchanged)
            if moving is not None and moving.operation == "symbol":
                self._uses[moving.detail].add(rest)
                total = _combined(total, {(_ONE, moving.detail): 1}, coefficient)
            elif moving is not None:
                base = self._degrees[moving.operands[0]]
                is_zero |= base is None  # a power of 0 is 0 where it is defined
                conditions += _split({key: c for key, c in (base or {}).items() if key[0]})
                total = _combined(
                    total, {(rest, name): c for (by, name), c in (base or {}).items() if not by}, coefficient
                )
        return None if is_zero else total


def _is_log_of_zero(step: Expression) -> bool:
    return step.operation == "log" and step.operands[0] is ZERO


def _is_nonzero(constant: Expression) -> bool:
    """False of whatever has a symbol, or is 0 in disguise, as cos(π/2) is."""
    found = None if symbols_in([constant]) else proved_ranges([constant], ()).get(constant)
    return found is not None and found.is_nonzero


def _unlogged(root: Expression) -> Expression:
    """c log(x) + b is unchanged if x exp(b / c) is, for a constant c."""
    top = [root]
    for step in top:
        top += step.operands if step.operation in ("+", "-") and len(top) < _MOST_TERMS else ()
    for term in top:
        log, unit = term.operands if term.operation == "/" else (term, None)
        if log.operation == "log" and (unit is None or _is_nonzero(unit)):
            return call("exp", root if unit is None else root * unit)
    return root


# Of a sum that is searched for a logarithm. An output on a logarithmic scale has two or three.
_MOST_TERMS = 16


def _combined(left: _Degree, right: _Degree, factor: Fraction | int) -> _Degree:
    total = dict(left)
    for key, coefficient in right.items():
        if value := total.get(key, 0) + factor * coefficient:
            total[key] = value
        else:
            total.pop(key, None)
    return total


def _split(degree: _Degree) -> Iterable[Condition]:
    """It is 0 if the part with each multiplier is."""
    parts: dict[Monomial, dict[str, Fraction | int]] = defaultdict(dict)
    for (multiplier, name), coefficient in degree.items():
        parts[multiplier][name] = coefficient
    return parts.values()


def all_hold(
    scalings: Sequence[StudyScaling], outlines: Mapping[str, Sequence[Dependence]], unknowns: Sequence[str], tick: Tick
) -> bool:
    homogeneity, columns = Homogeneity(unknowns), set(unknowns)
    if any(not columns >= each.unknowns.keys() for each in scalings):
        return False

    def are_met(conditions: Iterable[Condition], tables: list[Mapping[str, int]]) -> bool:
        tick()
        sums = (sum(c * table.get(name, 0) for name, c in own.items()) for own in conditions for table in tables)
        return not any(sums)

    for experiment, relations in outlines.items() if scalings else ():
        states = [each.states.get(experiment, {}) for each in scalings]
        if any(not columns.isdisjoint(table) for table in states):
            return False
        tables: list[Mapping[str, int]] = [{**own, **each.unknowns} for own, each in zip(states, scalings, strict=True)]
        if not are_met(homogeneity.conditions(relations), tables):
            return False
    return are_met(homogeneity.shared(), [each.unknowns for each in scalings])


def upper_bound(unknowns: Sequence[str], unseen: Sequence[str], scalings: Sequence[StudyScaling]) -> int:
    """The scalings must be ones that `all_hold`."""
    kept = [name for name in unknowns if name not in unseen]
    weights = [each.unknowns.get(name, 0) for each in scalings for name in kept]
    return len(kept) - int(fmpz_mat(len(scalings), len(kept), weights).rank())


def proved_hidden(unknowns: Sequence[str], unseen: Sequence[str], scalings: Sequence[StudyScaling]) -> tuple[str, ...]:
    moved = {name for each in scalings for name, weight in each.unknowns.items() if weight}.union(unseen)
    return tuple(name for name in unknowns if name in moved)
