"""The networks' search for later linear regions, for a cell that is such a network."""

from collections.abc import Iterator, Mapping

import numpy as np

from ratreal.models.cell import Cell
from ratreal.proofs.cell.later import as_network
from ratreal.proofs.cell.ranks import CellRanks
from ratreal.proofs.network.later.courses import Itinerary
from ratreal.proofs.reading import Rejected
from ratreal.search.network.later import LaterRanks, follow_courses
from ratreal.watch import Watch


def find_ranks(
    cell: Cell, wanted: Mapping[str, int], rng: np.random.Generator, watch: Watch
) -> Iterator[tuple[tuple[Itinerary, ...], CellRanks]]:
    try:
        network, nested = as_network(cell)
    except Rejected:
        return
    follow_courses(network, dict.fromkeys(wanted, 0), found := LaterRanks(), rng, watch, nested)
    if found.courses:
        yield found.courses, found.ranks
