"""The lower bound on a network's size that its first output shows."""

from ratreal.exact.decisions import is_zero
from ratreal.models.network import Network


def needs_a_state(network: Network) -> bool:
    """Whether y(0) is not zero in paper form, where a network without states has no output but zero."""
    return network.is_paper_form and not is_zero(network.C if network.x0 is None else network.C @ network.x0)
