"""The refusal of the commands that take networks alone."""

from ratreal.errors import RatrealError
from ratreal.models.model import require_model
from ratreal.models.network import Network


def require_network(model: object, command: str) -> Network:
    if not isinstance(model, Network):
        noun = require_model(model, command).noun
        raise RatrealError(f"{command} works on the neurons of a network, and {noun} has none. Try check.")
    return model
