"""A network's certificate, format 1: evidence to JSON data, and back."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ratreal.models.network import Network
from ratreal.proofs.cell.regions.trials import EVIDENCE as SWITCH_TRIALS
from ratreal.proofs.cell.regions.trials import SwitchTrial
from ratreal.proofs.claims import Claims, claims_of, read_claims
from ratreal.proofs.network.fingerprint import fingerprint
from ratreal.proofs.network.input_values import Values
from ratreal.proofs.network.later.courses import Itinerary
from ratreal.proofs.network.reduction.recipe import Recipe
from ratreal.proofs.network.sizes.draws import SizeDraw
from ratreal.proofs.network.sizes.monomials import MonomialCount
from ratreal.proofs.network.sizes.one_state import HeldJet
from ratreal.proofs.network.sizes.rigidity import Rigidity
from ratreal.proofs.network.subspaces.witnesses import Basis, Generators, Ties, Witness
from ratreal.proofs.network.traps import Trap
from ratreal.proofs.network.trials import BallPoint, Batch, ModularPoint, Trial
from ratreal.proofs.reading import (
    ASCII,
    BOOLEAN,
    FRACTION,
    INTEGER,
    Rejected,
    converted,
    each,
    either,
    nullable,
    omitted_if,
    read_evidence,
    row,
    structure,
    write_certificate,
)


@dataclass(frozen=True)
class NetworkEvidence:
    """`observe` lists the states that replace the outputs of `network`, if any do.

    The `trials` and the `hankel` matrix use only the `input_values`, if there are any. With `regions`, the
    key of a relu network's `Regions`, the trials are repeated in each of those. `switching` gives further ranks,
    from the affine pieces that the inputs reach at once, and `later` from those that they reach in time.
    """

    network: Network
    observe: tuple[int, ...] | None
    trials: tuple[Trial, ...]
    subspaces: Witness
    reduction: Recipe | None
    count: MonomialCount | None = None
    hankel: SizeDraw | None = None
    distinct: SizeDraw | None = None
    poles: SizeDraw | None = None
    input_values: Values | None = None
    regions: str | None = None
    switching: tuple[SwitchTrial, ...] = ()
    one_state: HeldJet | None = None
    rigidity: Rigidity | None = None
    one_axis: Rigidity | None = None
    one_neuron: HeldJet | None = None
    integrals: Rigidity | None = None
    trap: Trap | None = None
    later: tuple[Itinerary, ...] = ()

    def certificate(self, report: Mapping[str, Any]) -> dict[str, Any]:
        return write_certificate(fingerprint(self.network), claims_of(report), self, _EVIDENCE)


def read_certificate(data: Mapping[str, Any], network: Network) -> tuple[Claims, NetworkEvidence]:
    if data.get("model") != fingerprint(network):
        raise Rejected("it was written for another model: a weight, x0, the inputs or the activation differ")
    evidence = NetworkEvidence(network, **read_evidence(data, _EVIDENCE))
    return read_claims(data["claims"]), evidence


_FLAG = omitted_if(False, BOOLEAN)
_INTEGERS, _VECTOR = nullable(each(INTEGER)), nullable(each(FRACTION))
_VALUES = each(each(FRACTION))
_TIES = converted(each(row(INTEGER, INTEGER, INTEGER)), Ties, lambda ties: ties.links)
_BASIS = nullable(structure(Basis, pivots=each(INTEGER), entries=each(row(INTEGER, INTEGER, FRACTION))))
_GENERATORS = structure(Generators, neurons=each(INTEGER), relations=_BASIS, axes=omitted_if(None, each(INTEGER)))
_SPAN = either("neurons", _GENERATORS, _BASIS)
_MODULAR_POINT = structure(ModularPoint, prime=INTEGER, base=INTEGER, state=_INTEGERS, region_input=_INTEGERS)
_BALL_POINT = structure(BallPoint, precision=INTEGER, state=_INTEGERS)
_BATCHES = each(structure(Batch, key=ASCII, count=INTEGER, order=INTEGER, blend=INTEGER, kicked=_FLAG))
_TRIAL = structure(
    Trial,
    point=either("precision", _BALL_POINT, _MODULAR_POINT),
    rows=_BATCHES,
    columns=_BATCHES,
    linearised=_FLAG,
    saturated=_FLAG,
    saturated_columns=_FLAG,
)
_WITNESS = structure(
    Witness,
    ties=_TIES,
    observed=_SPAN,
    ties_from_x0=_TIES,
    reached=_SPAN,
    observed_from_x0=_SPAN,
    steered=_SPAN,
    driven=_SPAN,
    reached_pairing=_BASIS,
    steered_pairing=_BASIS,
    forced=omitted_if(None, _SPAN),
)
_RECIPE = structure(
    Recipe,
    ties=_TIES,
    ties_from_x0=_TIES,
    reached=_SPAN,
    observed=_SPAN,
    shift=_VECTOR,
    unit_gain=_VECTOR,
    carrier=BOOLEAN,
)
_DRAW = omitted_if(None, nullable(structure(SizeDraw, prime=INTEGER, key=ASCII, region_input=_INTEGERS)))
_RIGIDITY = omitted_if(None, structure(Rigidity, point=_MODULAR_POINT, key=ASCII, values=_VALUES, poles=_DRAW))
_EVIDENCE = {
    "observe": _INTEGERS,
    "trials": each(_TRIAL),
    "subspaces": _WITNESS,
    "reduction": nullable(_RECIPE),
    "count": nullable(structure(MonomialCount, point=_MODULAR_POINT, key=ASCII, neurons=INTEGER, weight=INTEGER)),
    "hankel": _DRAW,
    "distinct": _DRAW,
    "poles": _DRAW,
    "input_values": omitted_if(None, nullable(_VALUES)),
    "regions": omitted_if(None, nullable(ASCII)),
    "switching": omitted_if((), SWITCH_TRIALS),
    "one_state": omitted_if(None, structure(HeldJet, point=_MODULAR_POINT, key=ASCII)),
    "rigidity": _RIGIDITY,
    "one_axis": _RIGIDITY,
    "one_neuron": omitted_if(None, structure(HeldJet, point=_BALL_POINT, key=ASCII)),
    "integrals": _RIGIDITY,
    "trap": omitted_if(None, structure(Trap, start=each(FRACTION), subspaces=_WITNESS)),
    "later": omitted_if((), each(structure(Itinerary, values=_VALUES, legs=each(row(INTEGER, INTEGER))))),
}
