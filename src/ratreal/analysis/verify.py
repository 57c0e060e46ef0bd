"""Rechecking a certificate: no search, no randomness, and nothing taken on trust."""

from collections.abc import Mapping
from typing import Any

from ratreal.analysis.bounds.witnesses import Rejected
from ratreal.analysis.claims import Verification
from ratreal.analysis.fields import check_header
from ratreal.analysis.network_verify import verify_network
from ratreal.analysis.ode.verify import verify_ode
from ratreal.models.kinds import require_network
from ratreal.models.network import Network
from ratreal.models.ode import OdeModel


def verify(model: Network | OdeModel, certificate: Mapping[str, Any]) -> Verification:
    """Recheck `certificate`, the data of a certificate file or `Report.certificate()`, against `model`.

    A false, damaged or foreign certificate gives a result that is not valid. Data that is no
    certificate at all raises `RatrealError`.
    """
    check_header(certificate)
    try:
        if isinstance(model, OdeModel):
            claims, setting = verify_ode(model, certificate)
        else:
            claims, setting = verify_network(require_network(model, "verify"), certificate)
    except Rejected as rejection:
        return Verification(False, f"The certificate is rejected: {rejection}.", {})
    reason, observe = f"The certificate is valid for this model{setting}. It shows:", certificate.get("observe")
    observe = None if observe is None else tuple(observe)
    return Verification(True, reason, claims, observe, certificate.get("experiments", 1))
