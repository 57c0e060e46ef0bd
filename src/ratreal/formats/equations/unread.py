"""Stand-ins for arrays whose numbers have not been read, over which an equation is rehearsed to check its limits."""

from ratreal.errors import RatrealError
from ratreal.exact.arrays import Exact, Shape
from ratreal.exact.rings import Array, Ring

# Depth passes from operands to results, so one beyond all others marks whatever is computed from a stand-in.
_DEPTH = 2**62


class Unread(Exact):
    def __init__(self, shape: Shape) -> None:
        super().__init__(shape)
        self.depth = _DEPTH

    def evaluate(self, ring: Ring, *operands: Array) -> Array:
        raise RatrealError("the numbers are needed here, which ends the rehearsal.")


def is_unread(array: Exact) -> bool:
    return array.depth >= _DEPTH
