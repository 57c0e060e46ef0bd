"""The ranks that the stops of a course show together.

At each stop the network is a switched affine system, with the rows and columns of `proofs.cell.regions`. The motion up
to a stop is a homeomorphism near x0. Each step multiplies the difference of two states nearby by a mean of its own
derivatives, and `flow` encloses every product Φ of such means. Carry the rows back to x0 by Φ, and the columns by its
inverse. A minor whose ball excludes 0 is then not 0 for any such difference, so the map behind it is one-to-one. By
the invariance of domain, its image is open.

Lemma. Let the rows of all stops have rank r, and the columns rank c. Then r samples of the outputs determine r
coordinates of a start near x0, and brief switching at the stops moves the last state in c dimensions. The columns up
to one stop, paired with the rows from that stop on, give a map that factors through the state of any rival. So that
rank bounds the size. So does the Hankel rank at any one stop, against relu networks, as in `sizes.hankel`.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress

import numpy as np
from flint import arb_mat

from ratreal.exact.rings import Array
from ratreal.models.network import Network, has_kinks
from ratreal.precision import working_precision
from ratreal.proofs.cell.ranks import CellRanks, best_ranks
from ratreal.proofs.cell.regions import NEAR_X0
from ratreal.proofs.network.input_values import check_allowed
from ratreal.proofs.network.later import courses
from ratreal.proofs.network.later.courses import Itinerary
from ratreal.proofs.network.later.flow import PRECISION, ValidatedFlow
from ratreal.proofs.network.ranks.balls import independent_rows
from ratreal.proofs.reading import Rejected


def applies_to(network: Network) -> bool:
    is_small = 0 < network.states <= courses.MOST_STATES and network.neurons <= courses.MOST_NEURONS
    return has_kinks(network) and network.x0 is not None and is_small


def replay_courses(
    network: Network, evidence: Sequence[Itinerary], nested: Array | None = None
) -> tuple[CellRanks, int]:
    """The ranks, and the Hankel rank."""
    if evidence and (not applies_to(network) or len(evidence) > courses.MOST_COURSES):
        raise Rejected("only a small relu network can be followed from x0, and only along a few courses")
    found = []
    for course in evidence:
        check_allowed(network, course.values, courses.MOST_VALUES)
        is_sized = all(0 <= value < len(course.values) and duration >= 0 for value, duration in course.legs)
        if not is_sized or len(course.legs) > courses.MOST_LEGS:
            raise Rejected("a course has too many legs, or one that is out of range")
        with working_precision(PRECISION):
            found.append(stops := Stops(network, Itinerary(course.values, ()), nested))
            for leg in course.legs:
                stops.follow(leg)
    return best_ranks([stops.ranks for stops in found]), max((stops.hankel for stops in found), default=0)


class Stops:
    """A course that grows leg by leg, with its `ranks` so far. Use it at `PRECISION`."""

    def __init__(self, network: Network, course: Itinerary, nested: Array | None = None) -> None:
        self.course, self.ranks, self.hankel = course, CellRanks(), 0
        self._network, self._states = network, network.states
        self._flow = ValidatedFlow(network, course.values, nested)
        self._columns = self._none = np.zeros((0, network.states), dtype=object)
        # For each stop, the columns up to it and the rows from it on.
        self._cuts: list[tuple[Array, Array]] = []

    def follow(self, leg: tuple[int, int]) -> None:
        flow = self._flow
        flow.hold(*leg)
        self.course = Itinerary(self.course.values, (*self.course.legs, leg))
        pieces = [piece for value in range(len(self.course.values)) if (piece := flow.piece(value))]
        if not pieces:
            return
        fields = [piece.field for piece in pieces]
        jacobians = [piece.jacobian for piece in pieces]
        rows = self._closed([piece.outputs for piece in pieces], lambda span: [span * each for each in jacobians])
        velocities = [(field * flow.state).transpose() for field in fields]
        products = self._closed(velocities, lambda span: [span * field.transpose() for field in fields])
        self.hankel = max(self.hankel, len(_basis(rows @ products.T)), self._rank_with_state(rows, products))
        with suppress(ZeroDivisionError):
            columns = [flow.sensitivity.solve(each * flow.state).entries() for each in self._lie_algebra(fields)]
            self._columns = _basis(self._columns, np.array(columns, dtype=object)[:, :-1])
        rows = rows @ _array(flow.sensitivity)[:, :-1]
        if len(self._cuts) == 0 or len(self._columns) > len(self._cuts[-1][0]):
            self._cuts.append((self._columns, self._none))
        self._cuts = [(before, _basis(after, rows)) for before, after in self._cuts]
        seen, paired = len(self._cuts[0][1]), max(len(_basis(after @ before.T)) for before, after in self._cuts)
        self.ranks = CellRanks(seen, seen, len(self._columns), paired, {"observability": (NEAR_X0,)})

    def _rank_with_state(self, rows: Array, columns: Array) -> int:
        """In paper form the state is a column too, for the rows that `sizes.hankel` names."""
        network, values = self._network, self.course.values
        if not network.is_paper_form:
            return 0
        if network.inputs is not None:
            resting = (self._flow.piece(number) for number, value in enumerate(values) if not any(value))
            if (piece := next(resting, None)) is None:
                return 0
            rows = np.concatenate([_array(piece.outputs), rows @ _array(piece.jacobian)])
        return len(_basis(rows @ np.concatenate([columns, _array(self._flow.state).T]).T))

    def _closed(self, seeds: list[arb_mat], children: Callable[[arb_mat], list[arb_mat]]) -> Array:
        span, known = _basis(*map(_array, seeds)), 0
        while known < len(span) < self._states:
            span, known = _basis(span, *map(_array, children(arb_mat(span.tolist())))), len(span)
        return span

    def _lie_algebra(self, fields: list[arb_mat]) -> list[arb_mat]:
        """Some of its members: the fields, and nested brackets with them."""
        members, level = list(fields), [field - fields[0] for field in fields[1:]]
        for _ in range(self._states):
            level = [field * other - other * field for other in level for field in fields][: self._states + 2]
            members += level
        return members


def _array(matrix: arb_mat) -> Array:
    return np.array(matrix.entries(), dtype=object).reshape(matrix.nrows(), matrix.ncols())


def _basis(*blocks: Array) -> Array:
    rows = np.concatenate(blocks)
    return independent_rows(rows)[0] if rows.size else rows[:0]
