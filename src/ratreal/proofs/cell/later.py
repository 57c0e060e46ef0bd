"""A small cell of relus is a network whose neurons may read earlier ones, as `proofs.network.later` allows."""

from collections.abc import Sequence

import numpy as np

from ratreal.exact.arrays import Exact
from ratreal.exact.rings import Array
from ratreal.models.activations import Activation
from ratreal.models.cell import Cell, run_cell
from ratreal.models.network import Network
from ratreal.proofs.cell.ranks import CellRanks
from ratreal.proofs.cell.regions.program import LinearSteps, TwoSidedProgram
from ratreal.proofs.network.later.courses import MOST_NEURONS, MOST_STATES, Itinerary
from ratreal.proofs.reading import FRACTION, INTEGER, Rejected, each, row, structure

EVIDENCE = each(structure(Itinerary, values=each(each(FRACTION)), legs=each(row(INTEGER, INTEGER))))


class _AffineForms(LinearSteps):
    """Each entry is a row of coefficients: of x, of u, of the neurons' values, and of 1."""

    def __init__(self, cell: Cell) -> None:
        self._ends = np.cumsum([cell.states, cell.input_count, cell.neurons])
        self.x, self.u, self._neurons, self._one = np.split(np.eye(self._ends[-1] + 1, dtype=object), self._ends)
        self.arguments = self._one[:0]

    def constant(self, vector: Exact) -> Array:
        return np.asarray(vector.fractions()[:, None] * self._one)

    def matmul(self, matrix: Exact, value: Array) -> Array:
        return np.asarray(matrix.fractions() @ value)

    def activate(self, activation: Activation, value: Array, place: int) -> Array:
        self.arguments = np.concatenate([self.arguments, value])
        return self._neurons[len(self.arguments) - len(value) : len(self.arguments)]

    def blocks(self, rows: Array) -> list[Array]:
        *matrices, offsets = np.split(rows, self._ends, axis=1)
        return [*matrices, offsets[:, 0]]


def as_network(cell: Cell) -> tuple[Network, Array | None]:
    """With the weights by which its neurons read one another, if any do."""
    if cell.states > MOST_STATES or cell.neurons > MOST_NEURONS or len(cell.activations) != 1:
        raise Rejected("only a small cell with one activation can be followed as a network")
    linear = TwoSidedProgram.of(cell)
    forms = _AffineForms(linear.cell)
    values = run_cell(linear.cell, forms, forms.x, forms.u)
    A, B, nested, b = forms.blocks(forms.arguments)
    if not linear.is_piecewise_linear:
        raise Rejected("only relus can be followed as a network")
    blocks = [A, B, b, *forms.blocks(values[linear.cell.update]), *forms.blocks(values[linear.cell.output])]
    arrays = {name: block for name, block in zip("ABbLEWdCDHe", blocks, strict=True) if block.size}
    network = Network(**arrays, x0=cell.x0, inputs=cell.inputs, activation=cell.activations[0])
    return network, nested if nested.any() else None


def replay(cell: Cell, evidence: Sequence[Itinerary]) -> CellRanks:
    """The Hankel rank is left out, as it rules out only rivals that are relu networks."""
    from ratreal.proofs.network.later.ranks import replay_courses

    network, nested = as_network(cell)
    return replay_courses(network, evidence, nested)[0]
