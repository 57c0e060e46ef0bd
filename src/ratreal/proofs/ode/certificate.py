"""The certificate of an ODE model, format 1: evidence to JSON data, and back with every field checked."""

import hashlib
import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from decimal import Decimal
from typing import Any

from flint import fmpz

from ratreal.expressions.expression import Expression, number, steps
from ratreal.limits import MAX_EXPERIMENTS
from ratreal.models.ode import OdeModel
from ratreal.proofs.claims import CLAIM_FIELDS, Claims, claims_of, read_claims
from ratreal.proofs.ode.trials import MAX_PRECISION, PRIME_BITS, SPREADS, BallStart, ModularStart, OdeTrial, Start
from ratreal.proofs.ode.witnesses import Weights, Witnesses
from ratreal.proofs.reading import FORMAT, KIND, Rejected, items, malformed, record


@dataclass(frozen=True)
class OdeEvidence:
    """`assumes` has each question's assumptions. It is None in what 0.1.0 wrote."""

    model: OdeModel
    experiments: int
    witnesses: Witnesses
    trials: Mapping[str, OdeTrial]
    assumes: Mapping[str, Sequence[str]] | None = None

    def certificate(self, report: Mapping[str, Any]) -> dict[str, Any]:
        claims = claims_of(report)
        if "observability" in claims:
            claims["observability"]["unobservable"] = report["observability"]["proved_unobservable"]
        assumes = {} if self.assumes is None else {"assumes": {q: list(own) for q, own in self.assumes.items() if own}}
        return {
            "kind": KIND,
            "format": FORMAT,
            "model": fingerprint(self.model),
            "claims": claims,
            **assumes,
            "experiments": self.experiments,
            "trials": {name: _trial_data(trial) for name, trial in self.trials.items()},
            "witnesses": {name: [dict(weights) for weights in found] for name, found in self.witnesses.items()},
        }


def _trial_data(trial: OdeTrial) -> dict[str, Any]:
    data: dict[str, Any] = asdict(trial.point) | {"length": trial.length}
    if others := data.pop("other_inputs", None):
        data["other_inputs"] = list(others)
    return data


def fingerprint(model: OdeModel) -> str:
    """SHA-256 of the names and the program. Certificates hold it, so it may not change within a format.

    The domain is left out: `verify` tests the point against that of the model that it is given.
    """
    roots = [root for mode in model.modes for root in (*map(number, mode.values), *mode.rates, *mode.outputs)]
    order = steps([*roots, *filter(None, model.initial)])
    places: dict[Expression | None, int] = {step: place for place, step in enumerate(order)}
    names = (model.states, model.parameters, model.inputs, model.finite_inputs, model.outputs)
    program = [(step.operation, _detail(step), [places[operand] for operand in step.operands]) for step in order]
    content = (names, program, [places.get(root) for root in (*roots, *model.initial)])
    return f"sha256:{hashlib.sha256(ascii(content).encode()).hexdigest()}"


def _detail(step: Expression) -> Any:
    return step.detail if step.rational is None else [hex(part) for part in step.rational.as_integer_ratio()]


def read_certificate(data: Mapping[str, Any], model: OdeModel) -> tuple[Claims, OdeEvidence]:
    if data.get("model") != fingerprint(model):
        if model.clock and "assumes" not in data:
            raise Rejected(
                f"it was written for another model, perhaps by release 0.1.0 with {model.clock} as a parameter"
            )
        raise Rejected("it was written for another model: an equation, a name, an initial value or the inputs differ")
    fields = ("kind", "format", "model", "claims", "experiments", "trials", "witnesses")
    record(data, "the certificate", *fields, *["assumes"] * ("assumes" in data))
    assumes = _by_question(data["assumes"], "assumes") if "assumes" in data else None
    if not all(isinstance(sentence, str) for own in (assumes or {}).values() for sentence in items(own, "assumes")):
        raise malformed("assumes")
    trials = {question: _trial(trial) for question, trial in _by_question(data["trials"], "trials").items()}
    witnesses = {
        question: [_weights(weights) for weights in items(found, "witnesses")]
        for question, found in _by_question(data["witnesses"], "witnesses").items()
    }
    experiments = _within(data["experiments"], 1, MAX_EXPERIMENTS, "the number of experiments")
    return read_claims(data["claims"]), OdeEvidence(model, experiments, witnesses, trials, assumes)


def _by_question(data: Any, what: str) -> Mapping[str, Any]:
    if not isinstance(data, Mapping) or not set(data) <= set(CLAIM_FIELDS):
        raise malformed(what)
    return data


def _weights(data: Any) -> Weights:
    if not isinstance(data, Mapping) or not all(type(weight) is int for weight in data.values()):
        raise malformed("a witness")
    return data


def _moves(data: Any) -> Mapping[str, float]:
    """A file's decimals arrive as typed. Any point serves a lower bound, so rounding them is harmless."""
    if isinstance(data, Mapping) and all(
        isinstance(v, float | Decimal) and Decimal(v).is_finite() for v in data.values()
    ):
        moves = {name: float(value) for name, value in data.items()}
        if all(map(math.isfinite, moves.values())):
            return moves
    raise malformed("a trial")


def _within(value: Any, least: int, most: int, what: str) -> int:
    if type(value) is not int or not least <= value <= most:
        raise malformed(what)
    return value


def _trial(data: Any) -> OdeTrial:
    is_modular = isinstance(data, Mapping) and "prime" in data
    if isinstance(data, Mapping) and not is_modular:
        data = {"moves": {}, "other_inputs": [], **data}
    own_fields = ["prime"] if is_modular else ["precision", "spread", "moves", "other_inputs"]
    record(data, "a trial", "key", "at_x0", "length", *own_fields)
    key, at_x0 = data["key"], data["at_x0"]
    if not isinstance(key, str) or not key.isascii() or type(at_x0) is not bool:
        raise malformed("a trial")
    point: Start
    if is_modular:
        point = ModularStart(key, at_x0, _within(data["prime"], 2 ** (PRIME_BITS - 1), 2**PRIME_BITS, "a prime"))
        if not fmpz(point.prime).is_prime():
            raise Rejected(f"{point.prime} is not a prime")
    else:
        precision = _within(data["precision"], 2, MAX_PRECISION, "a precision")
        spread, others = _within(data["spread"], 0, SPREADS - 1, "a trial"), items(data["other_inputs"], "a trial")
        point = BallStart(key, at_x0, precision, spread, _moves(data["moves"]), tuple(map(_moves, others)))
    return OdeTrial(point, _within(data["length"], 1, 2**20, "the length of a jet"))
