"""Choosing the variables in which the equations of the steady states are block triangular with affine blocks.

The last block is one whose variables no other equation has. Taking it away leaves more variables with that property,
so blocks are peeled off greedily, from the last to the first. States come before unknowns, as they assume less.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from fractions import Fraction
from typing import Any

from flint import nmod, nmod_mat

from ratreal.errors import TooLarge
from ratreal.expressions.expression import Expression, symbols_in
from ratreal.proofs.ode.trials import Singular
from ratreal.proofs.study.points import ResiduePoint
from ratreal.proofs.study.steady.component import AffineBlock, Signs, coefficients, is_regular, point_with
from ratreal.proofs.study.steady.terms import Terms, variables_of
from ratreal.search.study.steady.effort import RestEffort

# Of the sets of variables tried from one seed, and of a block whose determinant must be expanded.
_MOST_SETS, _LARGEST_BLOCK = 60, 12
# Units of effort.
_PER_TERM, _PER_LONG_DETERMINANT = 5, 20_000


class Peeling:
    """Solves for no symbol that is `sheltered` or under a function, and for no exponential if a state is so."""

    def __init__(
        self, polynomials: Mapping[int, Terms], signs: Signs, sheltered: Collection[str], effort: RestEffort
    ) -> None:
        self._polynomials, self._signs, self._effort = polynomials, signs, effort
        effort.spend(_PER_TERM * sum(map(len, polynomials.values())))
        self._variables = {place: variables_of([terms]) for place, terms in polynomials.items()}
        self._reads = {place: signs.states_in(own) for place, own in self._variables.items()}
        everything = variables_of(list(polynomials.values()))
        hidden = {*sheltered, *symbols_in(v for v in everything if v.operands)}
        may_grow = hidden.isdisjoint(signs.states)
        usable = [v for v in everything if (_is_growth(v) and may_grow) or (v.detail and v.detail not in hidden)]
        self._states = {v for v in usable if v.detail in signs.states}
        self._rank = {v: place for place, v in enumerate(sorted(usable, key=self._preference))}
        # The equations that are left, for each variable; and the variables that multiply it, itself among them.
        self._left: dict[Expression, set[int]] = defaultdict(set)
        self._rivals: dict[tuple[Expression, int], set[Expression]] = defaultdict(set)
        for place, terms in polynomials.items():
            for monomial in terms:
                for variable, power in (pair for pair in monomial if pair[0] in self._rank):
                    self._left[variable].add(place)
                    self._rivals[variable, place] |= {v for v, _ in monomial if v is not variable or power > 1}
        # States that gave no block of states. They are tried again once one of their equations is gone.
        self._barren: set[tuple[Expression, int, bool, int]] = set()
        self._refused: set[tuple[frozenset[int], frozenset[Expression]]] = set()

    def blocks(self, *, trusts_fixed: bool) -> list[AffineBlock] | None:
        """If it `trusts_fixed`, it counts on the states that affine blocks fix being solved in just that way."""
        ready = self._fixing_blocks() if trusts_fixed else []
        self._fixed = {variable.detail for block in ready for variable in block.variables}
        left, found = set(self._polynomials), list[AffineBlock]()
        while left:
            peeled = len(found)
            for source in (reversed(ready), *(self._candidates(*kind) for kind in _KINDS)):
                for block in source:
                    own = set(block.equations)
                    if own <= left and all(self._left[variable] <= own for variable in block.variables):
                        found.append(block)
                        left -= own
                        for variable in {v for place in own for v in self._variables[place]}:
                            self._left[variable] -= own
                        if not self._states.issuperset(block.variables):
                            break
                if len(found) > peeled:
                    break
            else:
                return None
        return found[::-1]

    def _preference(self, variable: Expression) -> tuple[bool, bool]:
        return variable not in self._states, bool(variable.operands)

    def _fixing_blocks(self) -> list[AffineBlock]:
        """In order, those that give states in terms of the unknowns alone."""
        matched = _matching({place: sorted(own) for place, own in self._reads.items()})
        symbols = {variable.detail: variable for variable in self._states}
        found, fixed = [], set[str]()
        for names in _components({name: sorted(self._reads[place]) for name, place in matched.items()}):
            if all(name in symbols and self._reads[matched[name]] - fixed <= set(names) for name in names):
                block = AffineBlock(tuple(matched[name] for name in names), tuple(symbols[name] for name in names))
                own = set(block.variables)
                if all(self._fits(variable, own, self._left[variable] & {*block.equations}) for variable in own):
                    found.append(block)
                    fixed.update(names)
        return found

    def _fits(self, variable: Expression, others: Collection[Expression], equations: Collection[int]) -> bool:
        rivals = (self._rivals.get((variable, place), set()) for place in equations)
        return all(variable not in own and own.isdisjoint(others) for own in rivals)

    def _candidates(self, is_states_only: bool, largest: int) -> Iterator[AffineBlock]:
        for seed in self._rank:
            key = seed, len(self._left[seed]), is_states_only, largest
            if self._left[seed] and (seed in self._states or not is_states_only) and key not in self._barren:
                if self._effort.left < 0:
                    return
                if block := self._grown(seed, is_states_only, largest):
                    yield block
                elif is_states_only:
                    self._barren.add(key)

    def _grown(self, seed: Expression, is_states_only: bool, largest: int) -> AffineBlock | None:
        """Adds variables, first those that bring the fewest new equations, until there is one for each equation."""
        pending: list[tuple[Expression, ...]] = [(seed,)] if self._fits(seed, (), self._left[seed]) else []
        seen: set[frozenset[Expression]] = set()
        while pending and len(seen) < _MOST_SETS:
            chosen = pending.pop()
            equations = set[int]().union(*(self._left[variable] for variable in chosen))
            if frozenset(chosen) in seen or len(equations) > largest:
                continue
            seen.add(frozenset(chosen))
            if len(equations) == len(chosen):
                if self._is_regular(block := AffineBlock(tuple(sorted(equations)), chosen)):
                    return block
                continue
            allowed = self._states if is_states_only else self._rank
            nearby = {v for place in equations for v in self._variables[place] if v in allowed and v not in chosen}
            self._effort.spend(5 * len(nearby))
            fitting = [v for v in nearby if self._fits(v, chosen, self._left[v])]
            fitting.sort(key=lambda v: (len(self._left[v] - equations), self._rank[v]), reverse=True)
            pending += [(*chosen, variable) for variable in fitting]
        return None

    def _is_regular(self, block: AffineBlock) -> bool:
        key = frozenset(block.equations), frozenset(block.variables)
        if key not in self._refused:
            rows = coefficients(block, self._polynomials)
            self._effort.spend(_PER_TERM * len(rows) * sum(len(self._polynomials[e]) for e in block.equations))
            try:
                if _has_full_rank(rows) and is_regular(rows, self._signs, self._fixed):
                    return True
            except TooLarge:
                self._effort.spend(_PER_LONG_DETERMINANT)
        self._refused.add(key)
        return False


# Whether a block has only states, and its largest size, in the order in which they are tried.
_KINDS = ((True, 1), (True, _LARGEST_BLOCK), (False, 1), (False, 3), (False, _LARGEST_BLOCK))
_PROBE = ResiduePoint("blocks", True, 1_048_343)


def _is_growth(variable: Expression) -> bool:
    """exp(d), or 10^d."""
    if variable.operation != "exp":
        return False
    argument = variable.operands[0]
    factors = argument.operands if argument.operation == "*" else (argument,)
    return [factor.operation for factor in factors if symbols_in([factor])] == ["symbol"]


def _value(terms: Terms, point: ResiduePoint, value: Any) -> Any:
    found = nmod(0, point.prime)
    for monomial, coefficient in terms.items():
        term = point.number(coefficient)
        for variable, power in monomial:
            term *= value(variable) ** power
        found += term
    return found


def _has_full_rank(rows: Sequence[Sequence[Terms]]) -> bool:
    entries = [_value(entry, _PROBE, lambda v: _PROBE.draw(repr(v))) for row in rows for entry in row[:-1]]
    return nmod_mat(len(rows), len(rows), entries, _PROBE.prime).rank() == len(rows)


def solved_blocks(
    blocks: Sequence[AffineBlock], polynomials: Mapping[int, Terms], signs: Signs, bare: ResiduePoint
) -> dict[Expression, Any]:
    """The residues of their variables. Raises `Singular`."""
    unsolved = {variable: bare.number(Fraction(1)) for block in blocks for variable in block.variables}
    point, solved = point_with(bare, unsolved, signs), dict[Expression, Any]()

    def value(variable: Expression) -> Any:
        return solved[variable] if variable in solved else point.values([variable])[0]

    for block in blocks:
        rows = [[_value(entry, bare, value) for entry in row] for row in coefficients(block, polynomials)]
        matrix, sides = (
            nmod_mat([row[:-1] for row in rows], bare.prime),
            nmod_mat([row[-1:] for row in rows], bare.prime),
        )
        if matrix.rank() < len(rows):
            raise Singular
        solved.update(zip(block.variables, matrix.solve(-sides).entries(), strict=True))
    return solved


def _matching(reads: Mapping[int, Sequence[str]]) -> dict[str, int]:
    """An equation for each of as many states as may be, by augmenting paths."""
    matched: dict[str, int] = {}
    owned: dict[int, str] = {}
    for first in reads:
        sources, pending, end = dict[str, int](), [first], None
        for place in pending:
            new = [name for name in reads[place] if name not in sources]
            sources |= dict.fromkeys(new, place)
            if (end := next((name for name in new if name not in matched), None)) is not None:
                break
            pending += [matched[name] for name in new]
        while end is not None:
            place = matched[end] = sources[end]
            freed = owned.get(place)
            owned[place] = end
            end = freed
    return matched


def _components(reads: Mapping[str, Sequence[str]]) -> list[list[str]]:
    """The strongly connected ones, each after those that it reads."""
    import networkx as nx

    graph = nx.DiGraph()
    graph.add_nodes_from(reads)
    graph.add_edges_from((other, name) for name, own in reads.items() for other in own if other in reads)
    condensed = nx.condensation(graph)
    return [sorted(condensed.nodes[node]["members"]) for node in nx.topological_sort(condensed)]
