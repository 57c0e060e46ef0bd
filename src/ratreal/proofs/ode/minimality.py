"""Minimality from the other two ranks at x0, where no one jet shows their pairing.

Lemma. An accessible model reaches states as near to x0 as one likes, by a map of full rank from some inputs. If it is
observable at x0, later outputs are an immersion of those states. Together they give a map of full rank from inputs to
outputs, which passes through the state of any rival.
"""

from collections.abc import Mapping, Sequence

from ratreal.models.ode import OdeModel


def minimality_assumes(model: OdeModel, proved: Mapping[str, Sequence[str]]) -> tuple[str, ...] | None:
    """`proved` has the assumptions of each question that is so. None unless minimality follows."""
    # The time is a state for minimality, and is known to observability.
    if model.clock or not {"accessibility", "observability_at_x0"} <= set(proved):
        return None
    fewer, more = sorted((proved["accessibility"], proved["observability_at_x0"]), key=len)
    # Otherwise the two might hold in different regions.
    return tuple(more) if set(fewer) <= set(more) else None
