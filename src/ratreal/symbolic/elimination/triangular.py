"""Triangular sets after Wu and Ritt, without their case splits: the true point says which initials vanish."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress

from flint import nmod_mat, nmod_mpoly

from ratreal.errors import TooLarge
from ratreal.symbolic.elimination.polynomials import Pivot, coprime_parts, degree_in, distinct, vanishes, variables_of

# Terms. Past this, looking for factors costs more than it saves.
_LONGEST_SPLIT = 1_500
# Equations of so few terms are kept beside the row echelon form, which may hide them.
_SHORT = 6
# In more variables, carrying the initials along costs more than it saves.
_FEW_VARIABLES = 3
# Entries, each of which passes through Python twice.
_LARGEST_ECHELON = 100_000


def triangular_set(
    equations: Iterable[nmod_mpoly], point: Sequence[int], limit: int, tick: Callable[[], None]
) -> list[Pivot]:
    """Consequences of the equations, each free of the variables of those before it, with initials not 0 at the point.

    Equations past `limit` terms are dropped, so the set may have more zeros than they do, and never fewer.
    """
    return _Triangulation(point, limit, tick).run(list(equations))


class _Triangulation:
    def __init__(self, point: Sequence[int], limit: int, tick: Callable[[], None]) -> None:
        self._point, self._limit, self._tick = point, limit, tick
        self._initials: list[nmod_mpoly] = []

    def run(self, equations: list[nmod_mpoly]) -> list[Pivot]:
        chain, is_tidy = [], False
        while equations := self._affordable(equations):
            self._tick()
            if not is_tidy and not any(len(each) == 2 and each.total_degree() == 1 for each in equations):
                equations = self._tidied(equations)
            place, variable, is_tidy = _cheapest(equations)
            pivot = self._regular(equations.pop(place), variable, equations)
            if pivot is not None:
                pivot, equations = self._eliminate(pivot, equations)
                chain.append(pivot)
                self._initials = list(self._initials_without(pivot))
        return chain

    def _initials_without(self, pivot: Pivot) -> Iterator[nmod_mpoly]:
        """Their zeros are no solutions, and yet they come back as factors of every later resultant."""
        for initial in self._initials:
            if degree_in(initial, pivot.variable) <= 0:
                yield initial
            elif pivot.degree == 1 and len(variables_of(pivot.polynomial)) <= _FEW_VARIABLES:
                self._tick()
                with suppress(TooLarge):
                    yield pivot.remainder(initial, _LONGEST_SPLIT)

    def _affordable(self, equations: list[nmod_mpoly]) -> list[nmod_mpoly]:
        """The shortest, up to ten times the limit in all."""
        kept, terms = [], 0
        for equation in sorted(equations, key=len):
            terms += len(equation)
            if 0 < len(equation) <= self._limit and terms <= 10 * self._limit:
                kept.append(equation)
        return kept

    def _tidied(self, equations: list[nmod_mpoly]) -> list[nmod_mpoly]:
        equations = distinct(map(self._cleaned, equations))
        short = [equation for equation in equations if len(equation) <= _SHORT]
        return distinct([*short, *map(self._cleaned, echelon_form(equations))])

    def _cleaned(self, equation: nmod_mpoly) -> nmod_mpoly:
        """Its shortest factor that vanishes at the point, of those that gcds find."""
        self._tick()
        monomial = equation.term_content()
        for variable in variables_of(monomial):
            if self._point[variable] == 0:
                return equation.context().gen(variable)
        equation = equation / monomial
        if len(equation) > _LONGEST_SPLIT or len(equation) <= 2:
            return equation
        for initial in self._initials:
            while not (common := equation.gcd(initial)).is_one():
                equation = equation / common
        return min((part for part in coprime_parts(equation) if vanishes(part, self._point)), key=len)

    def _regular(self, equation: nmod_mpoly, variable: int, others: list[nmod_mpoly]) -> Pivot | None:
        """An initial that vanishes is an equation of its own, and so is the rest: both join the others."""
        pivot = Pivot(equation, variable)
        if pivot.degree > 0 and not vanishes(pivot.initial, self._point):
            if len(pivot.initial) > 1:
                self._initials.append(pivot.initial)
            return pivot
        others += [pivot.initial, pivot.tail]
        return None

    def _eliminate(self, pivot: Pivot, equations: list[nmod_mpoly]) -> tuple[Pivot, list[nmod_mpoly]]:
        """Euclid's algorithm in the pivot's variable: its last pivot, and the equations that are free of it."""
        free: list[nmod_mpoly] = []
        while True:
            lower = []
            for equation in equations:
                self._tick()
                with suppress(TooLarge):
                    if len(remainder := pivot.remainder(equation, self._limit)) <= self._limit:
                        lower.append(remainder)
            successor = None
            while successor is None:
                free += [equation for equation in lower if degree_in(equation, pivot.variable) <= 0]
                lower = sorted((equation for equation in lower if degree_in(equation, pivot.variable) > 0), key=len)
                if not lower:
                    return pivot, free
                successor = self._regular(self._cleaned(lower.pop(0)), pivot.variable, lower)
            pivot, equations = successor, [*lower, pivot.polynomial]


def _cheapest(equations: Sequence[nmod_mpoly]) -> tuple[int, int, bool]:
    """An equation's place, its variable, and whether no other equation has that, so that the step changes nothing."""
    degrees = [{v: int(degree) for v, degree in enumerate(each.degrees()) if degree > 0} for each in equations]
    uses = Counter(variable for own in degrees for variable in own)

    def cost(choice: tuple[int, int]) -> tuple[int, ...]:
        equation, degree = equations[choice[0]], degrees[choice[0]][choice[1]]
        # A remainder sequence multiplies sizes about as a resultant does.
        growth = len(equation) * int(equation.total_degree()) * (1 if degree == 1 else 8 * degree**2)
        return uses[choice[1]] > 1, growth, choice[1]

    place, variable = min(((place, variable) for place, own in enumerate(degrees) for variable in own), key=cost)
    return place, variable, uses[variable] == 1


def echelon_form(equations: list[nmod_mpoly]) -> list[nmod_mpoly]:
    """The same linear span, with the monomials of high degree eliminated. A large one is left as it is."""
    if len(equations) < 2 or len(equations) * sum(map(len, equations)) > 10 * _LARGEST_ECHELON:
        return equations
    ring, rows = equations[0].context(), [equation.to_dict() for equation in equations]
    monomials = sorted({monomial for row in rows for monomial in row}, key=lambda own: (sum(own), own), reverse=True)
    if len(rows) * len(monomials) > _LARGEST_ECHELON:
        return equations
    places, matrix = (
        dict(zip(monomials, range(len(monomials)), strict=True)),
        nmod_mat(len(rows), len(monomials), ring.modulus()),
    )
    for place, row in enumerate(rows):
        for monomial, coefficient in row.items():
            matrix[place, places[monomial]] = coefficient
    reduced, rank = matrix.rref()
    return [
        ring.from_dict({monomial: int(entry) for monomial, entry in zip(monomials, row, strict=True) if entry})
        for row in reduced.tolist()[:rank]
    ]
