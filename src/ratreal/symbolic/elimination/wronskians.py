"""Putting the data into a relation Σ c_i(θ) m_i = 0, whose m_i are monomials in the signals' derivatives.

Each power of t gives a linear condition on the c_i that every solution meets. The c_i themselves need not be
determined: one trajectory may keep several such sums at 0.
"""

from collections.abc import Callable, Iterable, Sequence

from flint import nmod_mat, nmod_mpoly, nmod_poly

from ratreal.symbolic.elimination.polynomials import Monomial, by_monomial, check_terms, monic
from ratreal.symbolic.elimination.states import Derivative, StateElimination

# A signal's series, right in at least so many terms.
Courses = Callable[[int, int], nmod_poly]

# Rows beyond the number of columns. Too few rows lose equations, and never give a wrong one.
_SPARE_ROWS = 3
# Terms in all the equations from one relation. The shortest are taken.
_MOST_TERMS = 30_000


class MonomialSeries:
    """The first `length` terms of monomials in the given derivatives."""

    def __init__(self, derivatives: Iterable[Derivative], courses: Courses, length: int, prime: int) -> None:
        self._length, self._factors = length, []
        for signal, order in derivatives:
            series = courses(signal, length + order)
            for _ in range(order):
                series = series.derivative()
            self._factors.append(series.truncate(length))
        self._known = {(0,) * len(self._factors): nmod_poly([1], prime)}

    def __getitem__(self, monomial: Monomial) -> nmod_poly:
        pending = []
        while monomial not in self._known:
            place = max(place for place, power in enumerate(monomial) if power)
            pending.append((monomial, place))
            monomial = (*monomial[:place], monomial[place] - 1, *monomial[place + 1 :])
        series = self._known[monomial]
        for higher, place in reversed(pending):
            self._known[higher] = series = series.mul_low(self._factors[place], self._length)
        return series


def conditions(
    columns: Sequence[Sequence[tuple[Monomial, int]]],
    derivatives: Iterable[Derivative],
    courses: Courses,
    prime: int,
    tick: Callable[[], None],
) -> dict[int, dict[int, int]]:
    """The reduced Wronskian of sums of monomials: for each pivot column, its row's entries in the free columns."""
    length = len(columns) + _SPARE_ROWS
    series, matrix = MonomialSeries(derivatives, courses, length, prime), nmod_mat(length, len(columns), prime)
    for column, terms in enumerate(columns):
        tick()
        total = sum((series[monomial] * factor for monomial, factor in terms), nmod_poly([], prime))
        for row, entry in enumerate(total.coeffs()):
            matrix[row, column] = entry
    del series
    reduced, rank = matrix.rref()
    pivots: list[int] = []
    free: list[int] = []
    for column in range(len(columns)):
        (pivots if len(pivots) < rank and reduced[len(pivots), column] else free).append(column)
    return {
        pivot: {column: value for column in free if (value := int(reduced[row, column]))}
        for row, pivot in enumerate(pivots)
    }


def equations_from(
    relation: nmod_mpoly, run: StateElimination, courses: Courses, most_columns: int, tick: Callable[[], None]
) -> list[nmod_mpoly]:
    """In the symbolic constants. Monomials with proportional coefficients share a column."""
    derivatives = run.derivatives_in(relation)
    shared: dict[str, tuple[nmod_mpoly, list[tuple[Monomial, int]]]] = {}
    for monomial, coefficient in by_monomial(relation, list(derivatives.values()), 3 * most_columns).items():
        own = monic(coefficient)
        shared.setdefault(str(own), (own, []))[1].append((monomial, int(coefficient.leading_coefficient())))
    check_terms(len(shared), most_columns)
    # The free columns, which enter every row, are then those with the shortest coefficients.
    columns = sorted(shared.values(), key=lambda column: (len(column[0]), column[0].total_degree()), reverse=True)
    rows = conditions([terms for _, terms in columns], derivatives, courses, run.ring.modulus(), tick)
    equations: list[nmod_mpoly] = []
    terms = 0
    for pivot, entries in reversed(rows.items()):
        tick()
        equation = sum((columns[free][0] * entry for free, entry in entries.items()), columns[pivot][0])
        if (terms := terms + len(equation)) > _MOST_TERMS and equations:
            break
        equations.append(run.exported(equation))
    return equations


def vanishes_along(polynomial: nmod_mpoly, run: StateElimination, courses: Courses, length: int) -> bool:
    """Whether a polynomial in the derivatives alone has `length` terms that are 0."""
    derivatives, prime = run.derivatives_in(polynomial), run.ring.modulus()
    series, total = MonomialSeries(derivatives, courses, length, prime), nmod_poly([], prime)
    for powers, factor in polynomial.terms():
        total += series[tuple(int(powers[slot]) for slot in derivatives.values())] * factor
    return bool(total.is_zero())
