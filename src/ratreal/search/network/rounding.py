"""Whether `verify` might not repeat a rank in balls, so that `check` should ask it first.

The two round differently. Where numbers of very different sizes meet, as in saturated neurons, a
difference can keep its sign in one order of operations and lose it in the other, at any precision.
"""

from collections.abc import Sequence

from ratreal.search.network.orders import OrderSearch

# States. The replay is slower than the search, so past this it must have a reason.
_ALWAYS_UP_TO = 16


def is_delicate(searches: Sequence[OrderSearch], precision: int) -> bool:
    """True of every small network too, where asking costs little."""
    if searches[0].system.network.states <= _ALWAYS_UP_TO:
        return True
    from flint import arb

    bounds = (arb(entry).abs_upper() for search in searches for entry in search.span.basis().flat)
    sizes = [size for size in bounds if size > 0]
    # A product of two entries that differ by half the precision uses all of it.
    return bool(sizes) and not max(sizes) < min(sizes) * 2 ** (precision // 2)
