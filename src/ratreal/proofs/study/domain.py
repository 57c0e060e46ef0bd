"""Where a study's unknowns lie, and the signs that follow from that."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from fractions import Fraction

from ratreal.errors import RatrealError
from ratreal.expressions.enclosures import ball
from ratreal.expressions.expression import Expression, symbols_in
from ratreal.expressions.ranges import LINE, POSITIVE, End, MayBeSingular, Range, between, ranges
from ratreal.models.study import Study
from ratreal.precision import working_precision

Interval = tuple[Fraction | None, Fraction | None]

# Fixed, so that the search and the checker find the same signs.
_INTERVAL_BITS = 128
_ABOVE_ZERO: Interval = (Fraction(0), None)


@dataclass(frozen=True)
class StudyDomain:
    """A box. Its intervals are open, since a result holds for almost all values anyway.

    The study says nothing of the unknowns in `by_default`. They are real, and positive where a result says so.
    """

    stated: Mapping[str, Interval]
    by_default: frozenset[str]

    @staticmethod
    def of(study: Study, starts: Mapping[str, str]) -> StudyDomain:
        """`starts` has the state of each unknown initial value."""
        model, stated = study.model, {}
        origins = {name: name for name in (*study.parameters, *model.free_inputs)} | dict(starts)
        positive, real = set(model.positive), set(model.real)
        for name, origin in origins.items():
            low, high = study.bounds.get(origin, (None, None))
            low = max(low or Fraction(0), Fraction(0)) if origin in positive else low
            if low is not None and high is not None and low >= high:
                raise RatrealError(f"the bounds of {origin} leave no interval. Widen them, or give it a known value.")
            if origin in real or (low, high) != (None, None):
                stated[name] = (low, high)
        return StudyDomain(stated, frozenset(origins.keys() - stated.keys() - set(model.free_inputs)))

    def interval(self, name: str) -> Interval:
        """With the default. Points lie in these."""
        return self.stated.get(name, _ABOVE_ZERO if name in self.by_default else (None, None))

    @property
    def positive(self) -> frozenset[str]:
        """Those that are stated to be."""
        return frozenset(name for name, (low, _) in self.stated.items() if low is not None and low >= 0)

    def defaults_in(self, *roots: Expression) -> frozenset[str]:
        return self.by_default.intersection(symbols_in(roots))

    def range_of(
        self, root: Expression, positive: Collection[str] = (), closed: Mapping[str, Interval] | None = None
    ) -> Range | None:
        """On the stated box, with further `positive` symbols and `closed` intervals. None if it may be singular."""
        with working_precision(_INTERVAL_BITS):
            symbols = {}
            for name in symbols_in([root]):
                if closed and name in closed:
                    symbols[name] = _range(closed[name], is_open=False)
                else:
                    symbols[name] = _range(self.stated[name], is_open=True) if name in self.stated else LINE
                    symbols[name] = POSITIVE if name in positive and name not in self.stated else symbols[name]
            try:
                return ranges([root], symbols)[0]
            except MayBeSingular:
                return None

    def sign(
        self, root: Expression, positive: Collection[str] = (), closed: Mapping[str, Interval] | None = None
    ) -> int:
        """1 or -1 if intervals show that sign throughout, and otherwise 0."""
        if root.rational is not None:
            return (root.rational > 0) - (root.rational < 0)
        found = self.range_of(root, positive, closed)
        with working_precision(_INTERVAL_BITS):
            return 0 if found is None or not found.is_nonzero else 1 if found.is_positive else -1


def _range(interval: Interval, *, is_open: bool) -> Range:
    low, high = (whole if end is None else End(ball(end), is_open) for end, whole in zip(interval, LINE, strict=True))
    return between(low, high)
