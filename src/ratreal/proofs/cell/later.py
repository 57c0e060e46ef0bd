"""A small cell of relus is a network whose neurons may read earlier ones, as `proofs.network.later` allows."""

from collections.abc import Sequence

from ratreal.exact.rings import Array
from ratreal.models.cell import Cell
from ratreal.models.network import Network
from ratreal.proofs.cell.affine_forms import relu_forms
from ratreal.proofs.cell.ranks import CellRanks
from ratreal.proofs.network.later.courses import Itinerary
from ratreal.proofs.reading import FRACTION, INTEGER, each, row, structure

EVIDENCE = each(structure(Itinerary, values=each(each(FRACTION)), legs=each(row(INTEGER, INTEGER))))


def as_network(cell: Cell) -> tuple[Network, Array | None]:
    """With the weights by which its neurons read one another, if any do."""
    _, (A, B, nested, b), update, output = relu_forms(cell)
    blocks = [A, B, b, *update, *output]
    arrays = {name: block for name, block in zip("ABbLEWdCDHe", blocks, strict=True) if block.size}
    network = Network(**arrays, x0=cell.x0, inputs=cell.inputs, activation=cell.activations[0])
    return network, nested if nested.any() else None


def replay(cell: Cell, evidence: Sequence[Itinerary]) -> CellRanks:
    """The Hankel rank is left out, as it rules out only rivals that are relu networks."""
    from ratreal.proofs.network.later.ranks import replay_courses

    network, nested = as_network(cell)
    return replay_courses(network, evidence, nested)[0]
