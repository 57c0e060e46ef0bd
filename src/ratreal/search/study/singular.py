"""Series from starts that have no Taylor series. They hold at any point, so each is worked out once."""

from collections.abc import Iterator
from itertools import tee

from ratreal.proofs.ode.exponents import RegularStart
from ratreal.proofs.ode.program import Program
from ratreal.search.ode.detours import longer_series
from ratreal.watch import Watch


class SingularSeries:
    def __init__(self, watch: Watch) -> None:
        self._watch = watch
        self._known: dict[object, Iterator[tuple[int, RegularStart]]] = {}

    def of(self, program: Program) -> Iterator[tuple[int, RegularStart]]:
        """Ever longer ones, each with its rounds."""
        key = (program.rates, program.outputs, *program.initial.items())
        fresh = ((detour.rounds, start) for detour, start in longer_series(program, self._watch))
        self._known[key], own = tee(self._known.get(key, fresh))
        return own
