"""The pickles of release 0.1.0, which name its internal classes, as stored forms of version 1."""

from collections.abc import Callable
from fractions import Fraction
from itertools import islice
from typing import Any

from ratreal.expressions.expression import flattened
from ratreal.models.network import Network, with_source
from ratreal.pickles.forms import Data, restored
from ratreal.pickles.restricted import Builders, Recorded
from ratreal.proofs.claims import claims_of
from ratreal.proofs.network.fingerprint import fingerprint as network_fingerprint
from ratreal.proofs.ode.certificate import fingerprint as ode_fingerprint

Builder = Callable[[Recorded], Any]

# The classes whose fields were already their stored form: the public module of each, and its old one.
_SAME_FIELDS = {
    "ratreal": ["analysis.claims:Verification"],
    "ratreal.activations": ["symbolic.equations:DifferentialEquation"],
    "ratreal.maps": ["analysis.maps.hankel:LieRank"],
    "ratreal.parts": ["models.differential:DifferentialSystem", "models.ode:Mode"],
    "ratreal.results": [
        "analysis.compare:Comparison",
        "analysis.correspondence:Affine Correspondence",
        "analysis.criteria.results:Criteria Finding LemmaFindings NetworkFindings SystemFindings",
        "analysis.crosscheck:Crosscheck",
        "analysis.dependences:Algebra Relation",
        "analysis.ode.results:IdentifiabilityResult OdeRankResult",
        "analysis.reduce:Reduction",
        "analysis.reduction.removals:Removal",
        "analysis.report:MinimalityResult ObservabilityResult RankResult",
        "analysis.sensors:Sensors",
        "analysis.simulation:Simulation",
        "analysis.spectrum:Spectrum",
        "analysis.sweep.tables:Sweep",
        "models.systems:FirstIntegral",
        "symbolic.closure:Generator",
    ],
}
# Those that become plain data in a stored form or a certificate.
_RECORDS = [
    "analysis.bounds.witnesses:Basis Generators Witness",
    "analysis.certificate:Evidence",
    "analysis.monomials:Count",
    "analysis.ode.certificate:Evidence",
    "analysis.reduction.recipe:Recipe",
    "analysis.sizes.draws:Draw",
    "jets.ode.points:BallPoint ModularPoint",
    "jets.ode.search:Trial",
    "symbolic.letters:Alphabet",
    "trials:BallPoint Batch Point Trial",
]
# What a network's certificate left out when false or absent.
_OPTIONAL = {"kicked", "linearised", "saturated", "saturated_columns", "axes", "forced"}
_OPTIONAL |= {"hankel", "distinct", "poles", "input_values", "regions"}


def _each(lines: list[str]) -> list[str]:
    return [f"{module}:{name}" for module, names in (line.split(":") for line in lines) for name in names.split()]


def _fields(old: Recorded) -> Data:
    return {name.lstrip("_"): value for name, value in old.state.items()}


def _by_fields(name: str) -> Builder:
    return lambda old: restored(name, 1, _fields(old))


def _by_arguments(name: str, *fields: str) -> Builder:
    return lambda old: restored(name, 1, dict(zip(fields, old.arguments, strict=True)))


def _array(operation: str, *fields: str) -> Builder:
    def build(old: Recorded) -> Any:
        operands = (*old.state["operands"], *(old.state[field] for field in fields))
        return restored("ratreal.parts.Exact", 1, {"steps": [(old.state.get("_how", operation), [], operands)]})

    return build


def _network(old: Recorded) -> Any:
    network = Network(**{name: old.state[name] for name in (*"ABCLWEHDbde", "x0", "inputs", "activation")})
    return network if old.state["_source"] is None else with_source(network, old.state["_source"])


def _ode(old: Recorded) -> Any:
    modes, initial = old.state["modes"], old.state["initial"]
    roots = [*(root for mode in modes for root in (*mode.rates, *mode.outputs)), *filter(None, initial)]
    program, places = flattened(roots, lambda step: step.detail)
    at = dict(zip(roots, places, strict=True)).get
    modes = [(mode.values, list(map(at, mode.rates)), list(map(at, mode.outputs))) for mode in modes]
    changed = {"program": program, "modes": modes, "initial": list(map(at, initial))}
    return restored("ratreal.OdeModel", 1, _fields(old) | changed)


def _system(old: Recorded) -> Any:
    """Its modes were one step, with every root as an operand and the number of modes as its detail."""
    joined, sizes = old.state["modes"], (len(old.state["states"]), len(old.state["output_names"]))
    program, places = flattened(joined.operands, lambda step: step.detail)
    remaining = iter(places)
    modes = [[list(islice(remaining, size)) for size in sizes] for _ in range(min(joined.detail, len(places)))]
    return restored("ratreal.symbolic.RationalSystem", 1, _fields(old) | {"program": program, "modes": modes})


def _report(old: Recorded) -> Any:
    data = _fields(old)
    evidence = dict(data.pop("evidence"))
    answers = restored("ratreal.Report", 1, data | {"certificate": {}}).to_json()
    claims = claims_of(answers)
    if "network" in evidence:
        model = network_fingerprint(evidence.pop("network"))
        evidence = _as_json(evidence)
    else:
        model = ode_fingerprint(evidence.pop("model"))
        evidence["trials"] = {
            name: old["point"] | {"length": old["length"]} for name, old in evidence["trials"].items()
        }
        evidence["witnesses"] = {name: list(map(dict, found)) for name, found in evidence["witnesses"].items()}
        if "observability" in claims:
            claims["observability"]["unobservable"] = answers["observability"]["proved_unobservable"]
    certificate = {"kind": "ratreal check certificate", "format": 1, "model": model, "claims": claims} | evidence
    return restored("ratreal.Report", 1, data | {"certificate": certificate})


def _as_json(value: Any) -> Any:
    if isinstance(value, dict):
        kept = {name: part for name, part in value.items() if part not in (None, False) or name not in _OPTIONAL}
        return {name: _as_json(part) for name, part in kept.items()}
    if isinstance(value, tuple):
        return list(map(_as_json, value))
    return str(value) if isinstance(value, Fraction) else value


_ACTIVATIONS = ["activations:_Own", "models.activations:Activation Logistic PiecewiseLinear"]
_OLD: Builders = {
    **{
        old: _by_fields(f"{module}.{old.partition(':')[2]}")
        for module, lines in _SAME_FIELDS.items()
        for old in _each(lines)
    },
    **dict.fromkeys(_each(_RECORDS), _fields),
    **dict.fromkeys(_each(_ACTIVATIONS), _by_fields("ratreal.activations.Activation")),
    "analysis.bounds.witnesses:Ties": lambda old: old.state["links"],
    "analysis.embed:_built": _by_arguments("ratreal.results.Embedding", "network", "kind"),
    "analysis.report:Report": _report,
    "analysis.spectrum:ExactRank": _by_arguments("ratreal.results.ExactRank", "rank", "upper_bound"),
    "maps:_of_model": _by_arguments("ratreal.maps.InputOutputMap", "model", "derivatives"),
    "models.exact:Diagonal": _array("diagonal"),
    "models.exact:Height": lambda old: None,  # a cache
    "models.exact:Stored": _array("entries", "values", "denominators"),
    "models.exact:Zeros": _array("zeros", "shape"),
    "models.exact:_Concatenated": _array("concatenate"),
    "models.exact:_Elementwise": _array("*"),
    "models.exact:_MatrixProduct": _array("@"),
    "models.exact:_Rearranged": _array("", "_argument"),
    "models.exact:_Sum": _array("+"),
    "models.expressions:_rebuilt": _by_arguments("ratreal.parts.Expression", "program"),
    "models.network:Network": _network,
    "models.ode:OdeModel": _ode,
    "models.rational:_unpickled": _by_arguments(
        "ratreal.symbolic.RationalFunction", "variables", "numerator", "denominator"
    ),
    "models.systems:Mode": _by_arguments("ratreal.parts.Formulas", "field", "outputs"),
    "models.systems:RationalSystem": _system,
    "numeric.probes:Comparison": _by_fields("ratreal.results.ProbeComparison"),
    "numeric.schedules:Schedule": lambda old: dict(zip(("switches", "values"), old.arguments, strict=True)),
}
BUILDERS: Builders = {
    "ratreal.pickles:restore": lambda new: restored(*new.arguments),
    **{f"ratreal.{name}": builder for name, builder in _OLD.items()},
}
