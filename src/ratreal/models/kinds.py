"""Telling the kinds of model apart."""

from ratreal.errors import RatrealError
from ratreal.models.network import Network
from ratreal.models.ode import OdeModel


def require_network(model: object, purpose: str) -> Network:
    if isinstance(model, Network):
        return model
    if isinstance(model, OdeModel):
        raise RatrealError(f"{purpose} works on the neurons of a network, and an ODE model has none. Try check.")
    raise RatrealError(f"{purpose} takes a model, not {type(model).__name__}. Use ratreal.load(path) or Network(...).")


def require_model(model: object, purpose: str) -> None:
    from ratreal.models.systems import RationalSystem  # which loads FLINT, as a check need not

    if not isinstance(model, Network | OdeModel | RationalSystem):
        raise RatrealError(
            f"{purpose} takes a network, ODE model or rational system, not {type(model).__name__}. "
            "Use ratreal.load(path), or an embedding's .system."
        )
