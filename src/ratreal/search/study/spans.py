"""The rows found so far at one point, and how a stretch adds to them: modulo a prime, or in balls."""

import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from ratreal.exact.rings import Array
from ratreal.jets.echelon import echelon_of
from ratreal.jets.field import PrimeField
from ratreal.jets.ode.span import Span
from ratreal.jets.study.rows import PlainRows
from ratreal.proofs.ode.program import Program
from ratreal.proofs.study.points import ResiduePoint, StudyPoint
from ratreal.watch import Tick

if TYPE_CHECKING:
    from ratreal.jets.study.tape import Tape

# Estimates of time steer the search, and decide nothing. Loading numba and the cached kernel takes about this long.
_LOADING_SECONDS = 0.5
_SECONDS_A_MULTIPLICATION = 4e-10
# A product of series on FLINT: a call from Python, and then each term. Balls take longer a term.
_SECONDS_A_CALL, _SECONDS_A_TERM, _SECONDS_A_BALL = 1.5e-6, 6e-8, 2e-6


class Source(Protocol):
    """One program at the point. `touched` names the unknowns that its rows can hold."""

    program: Program
    touched: frozenset[str]

    def seconds(self, length: int) -> float: ...

    def add(self, length: int) -> list[int]:
        """Takes in its rows, and returns the places, by order and then by output, of those that were new."""


class StudyBallSpan:
    def __init__(self, point: StudyPoint, unknowns: Sequence[str], tick: Tick) -> None:
        self.point, self.span, self.tick = point, Span(point, unknowns), tick

    @property
    def rank(self) -> int:
        return self.span.rank

    def is_open(self, names: frozenset[str]) -> bool:
        return True

    def kernel(self) -> tuple[frozenset[str], tuple[str, ...]]:
        """The unknowns that it is shown to move, and one for each of its dimensions that meets them all."""
        with self.point.arithmetic():
            kernel = self.span.kernel()
        return frozenset().union(*kernel.values()), tuple(kernel)

    def source(self, program: Program, waiting: int) -> Source:
        return _BallSource(self, program)


class _BallSource:
    def __init__(self, span: StudyBallSpan, program: Program) -> None:
        self._span, self.program = span, program
        with span.point.arithmetic():
            self._rows = PlainRows(program, span.point, span.tick)
        self.touched = frozenset(self._rows.touched)

    def seconds(self, length: int) -> float:
        return _plain_seconds(self.program, length, _SECONDS_A_BALL)

    def add(self, length: int) -> list[int]:
        with self._span.point.arithmetic():
            rows = list(self._rows.rows(length))  # all or none, if time runs out
            return [place for place, row in enumerate(rows) if self._span.span.add(row)]


class StudyResidueSpan:
    """Each stretch is differentiated only along the kernel so far, and not at all if none of that touches it."""

    def __init__(self, point: ResiduePoint, unknowns: Sequence[str], tick: Tick) -> None:
        self.point, self.unknowns, self.tick = point, unknowns, tick
        self.columns = {name: place for place, name in enumerate(unknowns)}
        self.field = PrimeField(point.prime)
        self.echelon = self.field.row_space(len(unknowns))
        self._moved = frozenset(unknowns)
        self._spent = 0.0

    @property
    def rank(self) -> int:
        return self.echelon.rank

    def is_open(self, names: frozenset[str]) -> bool:
        """Whether rows over these unknowns could be new."""
        return not self._moved.isdisjoint(names)

    def kernel(self) -> tuple[frozenset[str], tuple[str, ...]]:
        return self._moved, tuple(self.unknowns[place] for place in self.echelon.free.tolist())

    def source(self, program: Program, waiting: int) -> Source:
        """`waiting` more like it are to come."""
        return _ResidueSource(self, program, waiting)

    def compiles(self, plain_seconds: float, waiting: int = 0) -> bool:
        """As soon as FLINT would have taken as long as loading the kernel does. So neither choice loses much."""
        self._spent += plain_seconds
        if "ratreal.jets.study.kernel" in sys.modules:
            return True
        return self._spent + plain_seconds * waiting > _LOADING_SECONDS

    def directions(self, touched: Array) -> tuple[Array, Array]:
        """The kernel's vectors at these unknowns, but those that are 0 there; and the free column of each."""
        echelon = self.echelon
        vectors = (touched[:, None] == echelon.free).astype(np.float64)
        places, rows = np.nonzero(touched[:, None] == echelon.pivots)
        vectors[places] = -echelon.tail[rows]
        is_kept = vectors.any(axis=0)
        return vectors[:, is_kept], echelon.free[is_kept]

    def add(self, images: Array, free: Array) -> list[int]:
        """`images` are rows times the kernel's vectors of these `free` columns."""
        new = np.sort(echelon_of(self.field, np.ascontiguousarray(images.T)).pivots)
        if len(new):
            rows = np.zeros((len(new), len(self.unknowns)))
            rows[:, free] = images[new]
            self.echelon.add(rows)
            self._moved = frozenset(self.unknowns[place] for place in self.echelon.missing_axes())
        return list(new.tolist())


class _ResidueSource:
    def __init__(self, span: StudyResidueSpan, program: Program, waiting: int) -> None:
        self._span, self.program, self._waiting = span, program, waiting
        self._tape: Tape | None = None
        self._plain: PlainRows | None = None
        if program.states and span.compiles(_plain_seconds(program, 1), 8 * waiting):
            names: Any = (span.unknowns[place] for place in self._compiled().touched)
        else:
            self._plain = PlainRows(program, span.point, span.tick)
            names = self._plain.touched & span.columns.keys()
        self.touched = frozenset(names)
        self._places = np.array(sorted(span.columns[name] for name in self.touched), dtype=np.int64)

    def _compiled(self) -> "Tape":
        from ratreal.jets.study.tape import Tape

        self._tape, self._plain = self._tape or Tape(self.program, self._span.point, self._span.columns), None
        return self._tape

    def seconds(self, length: int) -> float:
        """On the compiled kernel, so that the search goes the same way whether that is loaded or not."""
        program, varying = self.program, self.program.varying
        products = sum(
            step.operation not in ("+", "-") and varying.issuperset(step.operands or [step]) for step in varying
        )
        directions = min(len(self.touched), len(self._span.unknowns) - self._span.rank) + 8
        return (
            (products - len(program.states) + 4 * len(varying) / length)
            * length**2
            * directions
            * _SECONDS_A_MULTIPLICATION
        )

    def add(self, length: int) -> list[int]:
        span, field = self._span, self._span.field
        directions, free = span.directions(self._places)
        if not len(free):
            return []
        if self._plain and not (self.program.states and span.compiles(_plain_seconds(self.program, length))):
            names = [span.unknowns[place] for place in self._places]
            rows = [[int(row.get(name, 0)) for name in names] for row in self._plain.rows(length)]
            return span.add(field.matmul(field.reduce(np.array(rows, dtype=np.float64)), directions), free)
        if len(free) <= len(self._places):
            return span.add(self._compiled().rows(length, directions, span.tick).reshape(-1, len(free)), free)
        partials = self._compiled().rows(length, np.eye(len(self._places)), span.tick)
        return span.add(field.matmul(partials.reshape(-1, len(self._places)), directions), free)


def _plain_seconds(program: Program, length: int, a_term: float = _SECONDS_A_TERM) -> float:
    return len(program.steps) * (4 + length * (1 + len(program.outputs))) * (_SECONDS_A_CALL + a_term * length / 2)
