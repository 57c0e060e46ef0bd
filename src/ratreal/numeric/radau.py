"""Radau IIA collocation of high order, for stiff models at tight tolerances (Hairer and Wanner, 1999).

There SciPy's implicit solvers, of order 5, take ten times as many steps. The error of a step is judged by the defect
of its polynomial between the nodes, so the bound holds for the values inside a step too, even those of fast states.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.polynomial import legendre

from ratreal.exact.rings import Array
from ratreal.numeric.scales import ROUNDING

_STAGES = 9
RADAU = f"Radau{2 * _STAGES - 1}"  # its order
_MOST_ITERATIONS = 12
_CONVERGED, _STALLED = 0.01, 0.3  # in tolerances: what Newton's method may leave, and may if rounding stops it
_ROOM = 16  # above the floors. A step grows only if its error is well below 1, and rounding must not prevent that
_QUICK = 1e-2  # a Jacobian that shrinks the corrections by this factor is kept
_LEAST_CHANGE, _MOST_CHANGE = 1.2, 8.0  # of the step. A smaller gain is not worth new factors
_FOLLOWED = 5.0  # the step times the rate of a growing mode, up to which the method gets its growth right
_EXAMINED = 32  # steps between looks for such a mode, or as many as there are states, unless the step grows fourfold
_SPURIOUS = 1e-10  # of the fastest rate: rounding may give a conserved total this much growth
_DENSE = 80  # states, up to which dense factors are faster than sparse ones


def _nodes() -> Array:
    series = np.append(np.zeros(_STAGES - 1), [-1, 1])
    roots = np.sort(legendre.legroots(series).real)[:-1]
    roots -= legendre.legval(roots, series) / legendre.legval(roots, legendre.legder(series))
    return np.concatenate([[0], (1 + roots) / 2, [1]])


_NODES = _nodes()
_OTHERS = np.array([np.delete(_NODES, place) for place in range(len(_NODES))])
_WEIGHTS = 1 / (_NODES[:, None] - _OTHERS).prod(axis=1)


def _basis(shares: Array) -> Array:
    """Lagrange's, at these shares of a step, without the polynomial of its start."""
    return np.asarray((shares[:, None, None] - _OTHERS[1:]).prod(axis=2) * _WEIGHTS[1:])


def _differentiation() -> Array:
    slopes = _WEIGHTS / _WEIGHTS[:, None] / (_NODES[:, None] - _NODES + np.diag(np.full(len(_NODES), np.inf)))
    return np.asarray((slopes - np.diag(slopes.sum(axis=1)))[1:, 1:])


_SLOPES = _differentiation()
_PROBES = np.array([_NODES[1] / 2, _NODES[_STAGES // 2 : _STAGES // 2 + 2].mean()])
_AT_PROBES = _basis(_PROBES)
# The derivative has one degree less, so its values at the stages determine it.
_SLOPES_AT_PROBES = _AT_PROBES * _NODES[1:] / _PROBES[:, None] @ _SLOPES
# Newton's equations split by the eigenvalues of _SLOPES: a real one, first, and one of each conjugate pair.
_values, _vectors = np.linalg.eig(_SLOPES)
_kept = np.argsort(_values.imag)[_STAGES // 2 :]
_SHIFTS, _SPLIT = _values[_kept], np.linalg.inv(_vectors)[_kept]
_JOIN = _vectors[:, _kept] * np.where(_SHIFTS.imag > 0, 2, 1)


class RadauSolver:
    """With the part of the interface of SciPy's solvers that `Walk` uses. `field` takes one state a row.

    `jacobian` is asked for at the start of a step only. The array `floors` is read anew at each step.
    """

    def __init__(
        self,
        field: Callable[[Array], Array],
        jacobian: Callable[[], Array],
        start: Array,
        span: float,
        first_step: float,
        tolerance: float,
        floors: Array,
    ) -> None:
        self.t, self.t_old, self.y, self.status = 0.0, 0.0, start, "running"
        self._field, self._jacobian, self._span, self._tolerance, self._floors = (
            field,
            jacobian,
            span,
            tolerance,
            floors,
        )
        self._next, self._slopes, self._is_fresh = first_step, jacobian(), True
        self._start, self._moves = start, np.zeros((_STAGES, len(start)))
        self._factored: tuple[float, Callable[[Array], Array]] | None = None
        self._wants_slopes = False
        self._longest, self._examined, self._unexamined = np.inf, 0.0, 0

    def step(self) -> str | None:
        """None, or why no step could be taken."""
        step, most = self._limited(self._next), _MOST_CHANGE
        while step > 8 * ROUNDING * self.t and step > 1e-305:
            if self._wants_slopes and not self._is_fresh:
                self._slopes, self._is_fresh, self._factored = self._jacobian(), True, None
            is_last = self.t + 1.01 * step >= self._span
            step = self._span - self.t if is_last else (self.t + step) - self.t
            if (moves := self._collocated(step)) is None:
                step, most, self._wants_slopes = step / 3 if self._is_fresh else step, 1, True
                continue
            error = self._error(step, moves)
            change = min(most, max(0.85 * max(error, 1e-12) ** (-1 / (_STAGES + 1)), 1 / _MOST_CHANGE))
            if error > 1:
                step, most = step * change, 1
                continue
            self.t_old, self.t = self.t, self._span if is_last else self.t + step
            self._start, self._moves, self.y, self._is_fresh = self.y, moves, self.y + moves[-1], False
            self._next = step if 0.95 < change < _LEAST_CHANGE else step * change
            self._wants_slopes |= self._next != step
            self.status = "finished" if is_last else "running"
            return None
        return "the step is too short"

    def _limited(self, step: float) -> float:
        """A long step damps even a mode that grows, and no error shows while that is still below the tolerance."""
        size, self._unexamined = len(self.y), self._unexamined + 1
        is_due = self._unexamined > max(_EXAMINED, size) / (8 if step > self._longest else 1)
        if is_due or (min(step, self._longest) > 4 * self._examined and self._unexamined > size / _EXAMINED):
            moves = np.flatnonzero(self._moves.any(axis=0) | (self._field(self.y[None])[0] != 0))
            matrix, self._longest = self._jacobian()[np.ix_(moves, moves)], np.inf
            if step * np.abs(matrix).sum(axis=0).max(initial=0) > _FOLLOWED:
                rates = np.linalg.eigvals(matrix)
                least = max(1 / (self._span - self.t), _SPURIOUS * np.abs(rates).max())
                self._longest = _FOLLOWED / np.abs(rates[rates.real > least]).max(initial=1e-300)
                self._examined = step
            self._unexamined = 0
        return min(step, self._longest)

    def dense_output(self) -> Callable[[Array], Array]:
        """The states in columns, at times within the last step."""
        start, moves, since, step = self._start, self._moves, self.t_old, self.t - self.t_old
        return lambda times: (start + _basis((times - since) / step) @ moves).T

    def _scales(self, moves: Array) -> Array:
        sizes = np.maximum(np.abs(self.y), np.abs(self.y + moves[-1]))
        return np.asarray(_ROOM * self._floors + self._tolerance * sizes)

    def _collocated(self, step: float) -> Array | None:
        """The moves from the start to each stage, or None if Newton's method fails."""
        if self._factored is None or abs(self._factored[0] - step) > 1e-6 * step:
            try:
                self._factored = step, _factors(step * self._slopes)
            except RuntimeError:  # singular
                return None
        solve, moves, last = self._factored[1], np.zeros_like(self._moves), np.inf
        if 0 < step < 2 * (self.t - self.t_old):  # further on, a polynomial of this degree is a poor guess
            moves = _basis(1 + _NODES[1:] * step / (self.t - self.t_old)) @ self._moves - self._moves[-1]
        for iteration in range(_MOST_ITERATIONS):
            correction = (_JOIN @ solve(_SPLIT @ (step * self._field(self.y + moves) - _SLOPES @ moves))).real
            moves += correction
            size = float((np.abs(correction) / self._scales(moves)).max())
            if iteration == 1:
                self._wants_slopes = size > _QUICK * last
            if size < _CONVERGED or (size < _STALLED and size > last / 2):
                return moves
            if iteration > 0 and size < last and size * size < _CONVERGED * (last - size) and size < 1:
                return moves
            if not size < (np.inf if iteration < 3 else last):
                return None
            last = size
        return None

    def _error(self, step: float, moves: Array) -> float:
        assert self._factored is not None
        defects = step * self._field(self.y + _AT_PROBES @ moves) - _SLOPES_AT_PROBES @ moves
        # The first system is real, so it solves both at once.
        errors = self._factored[1]((defects[0] + 1j * defects[1])[None])
        error = float((np.abs(errors) / self._scales(moves)).max())
        return error if error < np.inf else np.inf


def _factors(matrix: Array) -> Callable[[Array], Array]:
    """Solves (shift - matrix) x = row, for each of some rows and as many of the first shifts.

    The pivots stay on the diagonal. Exchanging rows would spill the rounding errors of large states into small ones,
    and into those that are exactly 0. A poor pivot only makes Newton's method fail, and a shorter step has good ones.
    """
    if len(matrix) <= _DENSE:
        from ratreal.numeric.radau_kernels import factored, solved

        return partial(solved, factored(np.ascontiguousarray(matrix), _SHIFTS))
    from scipy.sparse import csc_array
    from scipy.sparse.linalg import splu

    is_kept = matrix.T != 0
    np.fill_diagonal(is_kept, True)
    columns, places = np.nonzero(is_kept)
    entries, ends = matrix[places, columns], columns.searchsorted(np.arange(len(matrix) + 1))
    shifted = csc_array((entries + 0j, places.astype(np.intc), ends.astype(np.intc)), shape=matrix.shape)
    factors = []
    for shift in _SHIFTS:
        shifted.data = shift * (places == columns) - entries
        factors.append(splu(shifted, permc_spec="MMD_AT_PLUS_A", diag_pivot_thresh=0, relax=1, panel_size=1))
    return lambda rows: np.array([factor.solve(row) for factor, row in zip(factors, rows, strict=False)])
