"""A stretch's rows on FLINT, at any point: the ODE engine's series, with the start's own gradient chained in."""

from collections.abc import Callable, Iterator
from typing import Any

from ratreal.expressions.expression import symbol
from ratreal.jets.ode.jet import Jet
from ratreal.jets.ode.measures import advanced
from ratreal.proofs.ode.program import Program
from ratreal.proofs.study.points import StudyPoint


class PlainRows:
    """Raises `Singular`. Use it within the point's `arithmetic`."""

    def __init__(self, program: Program, point: StudyPoint, tick: Callable[[], None]) -> None:
        self._jet = Jet(program, point, tick)
        starts = [program.initial.get(name, symbol(name)) for name in program.variables]
        self._chain = {name: row for name, (_, row) in zip(program.variables, point.duals(starts), strict=True)}
        self.touched = {name for row in self._chain.values() for name in row}

    def rows(self, length: int) -> Iterator[dict[str, Any]]:
        """The gradients of the outputs' derivatives by the unknowns: by order, and then by output."""
        jet, program = self._jet, self._jet.program
        jet.extend(length)
        gradients = [
            {name: series for name, series in jet.gradient(root).items() if name in self._chain}
            for root in (*program.rates, *program.outputs)
        ]
        jacobian, vectors = dict(zip(program.states, gradients, strict=False)), gradients[len(program.states) :]
        for left in reversed(range(length)):
            for place, vector in enumerate(vectors):
                jet.tick()
                row: dict[str, Any] = {}
                for name, series in vector.items():
                    first = series[0]
                    for unknown, entry in self._chain[name].items():
                        row[unknown] = row.get(unknown, 0) + first * entry
                yield row
                vectors[place] = advanced(jet, vector, jacobian, left)
