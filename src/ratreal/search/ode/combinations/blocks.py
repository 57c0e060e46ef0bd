"""Directions that have no variable in common with the others, whose invariants can be sought apart."""

import random
from collections.abc import Iterable, Sequence

from flint import nmod_mat

from ratreal.expressions.expression import Expression, is_atom, number, symbol, symbols_in
from ratreal.expressions.rational import RationalFunction
from ratreal.jets.ode.jet import Jet
from ratreal.jets.ode.measures import unknown_rows
from ratreal.proofs.ode.fields import VectorField, along
from ratreal.proofs.ode.program import Program
from ratreal.proofs.ode.trials import random_key
from ratreal.search.ode.fields import ChosenStart
from ratreal.search.ode.interpolation import random_prime
from ratreal.search.ode.quotients import Quotients, residue, size_of
from ratreal.watch import Tick

Velocities = dict[str, RationalFunction]


class Block:
    """`moved` are the variables that the directions change, and `variables` also those that their entries hold.

    `ring` has these and the model's functions of them. `velocities` has each direction over all the ring's names.
    """

    def __init__(
        self, directions: Sequence[VectorField], program: Program, rng: random.Random, held: Iterable[str] = ()
    ) -> None:
        moved = {name for direction in directions for name in direction.entries}
        entries = [entry for direction in directions for entry in direction.entries.values()]
        atoms = [seed for seed in filter(is_atom, program.seeds) if _is_in(seed, moved, program.unknowns)]
        atoms = list(Quotients((), [*atoms, *entries]).atoms.values())
        used = moved.union(held, symbols_in([*entries, *atoms]))
        self.program, self.rng, self.prime = program, rng, random_prime(rng)
        self.pivots = [direction.pivot for direction in directions]
        self.moved = [name for name in program.unknowns if name in moved]
        self.states = set(program.states)
        # Parameters first, since a product is written so.
        self.variables = [name for name in program.parameters + program.states if name in used]
        slopes = {name: along(atoms, {name: number(1)}, program) for name in self.moved}
        self.ring = Quotients(self.variables, [*atoms, *(slope for row in slopes.values() for slope in row)])
        self.names = self.ring.names[: len(self.variables) + len(atoms)]
        roots = [*map(symbol, self.variables), *atoms]
        self.velocities = [self._functions(along(roots, direction.entries, program)) for direction in directions]
        self._point = self.draw()
        # For each moved variable, how the ring's names change with it at that point.
        self._partials = []
        for name, row in slopes.items():
            values = [self.at(slope, self._point) for slope in self.ring.functions(row)]
            self._partials.append({name: 1, **dict(zip(self.names[len(self.variables) :], values, strict=True))})

    def _functions(self, roots: list[Expression]) -> Velocities:
        return {name: value for name, value in zip(self.names, self.ring.functions(roots), strict=True) if value}

    @property
    def rank(self) -> int:
        """The number of independent invariants, without the variables that stay as they are."""
        return len(self.moved) - len(self.pivots)

    def draw(self) -> list[int]:
        return [self.rng.randrange(1, self.prime) for _ in self.ring.names]

    def at(self, function: RationalFunction, point: Sequence[int]) -> int:
        return residue(function, point, self.prime)

    def velocities_at(self, point: Sequence[int]) -> list[dict[str, int]]:
        return [{name: self.at(velocity, point) for name, velocity in own.items()} for own in self.velocities]

    def mixed_velocity(self, point: Sequence[int]) -> dict[str, int]:
        """Of a random combination of the directions."""
        total = dict.fromkeys(self.names, 0)
        for velocities in self.velocities_at(point):
            weight = self.rng.randrange(self.prime)
            for name, velocity in velocities.items():
                total[name] = (total[name] + weight * velocity) % self.prime
        return total

    def slopes(self, function: RationalFunction, point: Sequence[int]) -> dict[str, int]:
        return {name: self.at(function.derivative(name), point) for name in function.support}

    def seems_invariant(self, function: RationalFunction) -> bool:
        velocity, slopes = self.mixed_velocity(self._point), self.slopes(function, self._point)
        return slopes.keys() <= velocity.keys() and sum(velocity[n] * s for n, s in slopes.items()) % self.prime == 0

    def independent(self, functions: Iterable[RationalFunction]) -> list[RationalFunction]:
        """The first that are so as functions of the moved variables, up to `rank` of them."""
        chosen: list[RationalFunction] = []
        rows: list[list[int]] = []
        for function in functions:
            if len(chosen) == self.rank:
                break
            slopes = self.slopes(function, self._point)
            row = [sum(slopes.get(name, 0) * value for name, value in own.items()) for own in self._partials]
            if nmod_mat([*rows, row], self.prime).rank() > len(rows):
                chosen.append(function)
                rows.append(row)
        return chosen

    def most_in_parameters(self) -> int:
        """A bound on the number of invariants that hold no state."""
        names = [name for name in self.moved if name not in self.states]
        rows = [[own.get(name, 0) for name in names] for own in self.velocities_at(self._point)]
        return len(names) - nmod_mat(rows, self.prime).rank() if names else 0

    def cost(self, function: RationalFunction) -> tuple[int, int]:
        """Fewer states are better, and then a shorter text."""
        size = size_of(function.numerator) + size_of(function.denominator)
        size += 2 * sum(name in self.ring.atoms for name in function.support)
        return len(self.ring.variables_in(function) & self.states), size


class SampledBlock(Block):
    """For a rational program whose directions are too long to be written down: each value comes from a jet.

    `terms` of it show the rank, and the kernel moves the `moved`. Whatever is found here is sampled, and not proved.
    """

    def __init__(
        self, moved: Sequence[str], pivots: Sequence[str], terms: int, program: Program, rng: random.Random, tick: Tick
    ) -> None:
        outlines = [VectorField(pivot, dict.fromkeys(moved, number(1))) for pivot in pivots]
        super().__init__(outlines, program, rng, program.unknowns)
        self.velocities, self._terms, self._tick = [], terms, tick
        self._kernels: dict[tuple[int, ...], list[dict[str, int]]] = {}

    def velocities_at(self, point: Sequence[int]) -> list[dict[str, int]]:
        if (key := tuple(point)) not in self._kernels:
            values = dict(zip(self.ring.names, point, strict=True))
            start = ChosenStart(random_key(self.rng), bool(self.program.initial), self.prime, values)
            jet = Jet(self.program, start, self._tick)
            jet.extend(self._terms)
            kernel = unknown_rows(jet, len(self.program.variables)).span.kernel()
            self._kernels[key] = [{name: int(value) for name, value in own.items()} for own in kernel.values()]
        return self._kernels[key]


def _is_in(atom: Expression, moved: set[str], unknowns: Sequence[str]) -> bool:
    names = set(symbols_in([atom]))
    return not names.isdisjoint(moved) and names <= set(unknowns)


def blocks_of(directions: Sequence[VectorField], program: Program, rng: random.Random) -> list[Block]:
    """Two directions share a block if one moves a variable that the other moves or holds, or a function has both."""
    moved = {name for direction in directions for name in direction.entries}
    under = [moved.intersection(symbols_in([seed])) for seed in filter(is_atom, program.seeds)]
    groups: list[tuple[set[str], list[VectorField]]] = []
    for direction in directions:
        names, members = moved & {*direction.entries, *symbols_in(direction.entries.values())}, [direction]
        names.update(*(own for own in under if not own.isdisjoint(names)))
        for group in [group for group in groups if not group[0].isdisjoint(names)]:
            groups.remove(group)
            names, members = names | group[0], group[1] + members
        groups.append((names, members))
    return [Block(members, program, rng) for _, members in groups]
