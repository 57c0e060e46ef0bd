"""What a rank at a steady state assumes, in words."""

from collections.abc import Collection, Mapping, Sequence

from ratreal.expressions.expression import Expression, symbol, symbols_in
from ratreal.proofs.study.points import RealPoint
from ratreal.proofs.study.sides import STEADY, condition_text
from ratreal.proofs.study.steady.systems import RestSystem, RestSystems
from ratreal.text import listed

_SHOWN_EXPERIMENTS, _SHOWN_VALUES = 3, 6


def convergence(systems: RestSystems, places: Mapping[RestSystem, str]) -> list[str]:
    """`places` has, for each system in use, the words that follow "converges to"."""
    sentences = []
    for table, kind in ((systems.before, "equilibration"), (systems.after, "run with steady outputs")):
        groups: dict[str, list[str]] = {}
        for experiment, system in table.items():
            if system in places:
                groups.setdefault(places[system], []).append(experiment)
        if len(groups) > _SHOWN_EXPERIMENTS and all(" near " in place for place in groups):
            groups = {"the steady state that the certificate encloses": [n for names in groups.values() for n in names]}
        for place, names in groups.items():
            if len(names) < len(table):
                subject = f"The {kind.split()[0]} of {listed(names, _SHOWN_EXPERIMENTS, 'and')}"
            else:
                subject = f"{'The' if len(set(table.values())) == 1 else 'Each'} {kind}"
            sentences.append(f"{subject} converges to {place}.")
    return sentences


def where_positive(system: RestSystem, positive: Collection[str], conditions: Sequence[Expression]) -> str:
    names = [name.partition(STEADY)[0] for name in system.names if name in positive]
    parts = [f"{listed(names, len(names), 'and')} {'is' if len(names) == 1 else 'are'} positive"] if names else []
    parts += [condition_text(condition).replace(" at rest", "") for condition in conditions]
    return f"a steady state where {', and '.join(parts)}" if parts else "a steady state"


def near_state(system: RestSystem, point: RealPoint) -> str:
    return f"the steady state near {_values(point, system.names)}" if system.names else "a steady state"


def continued(system: RestSystem, point: RealPoint, conditions: Sequence[Expression]) -> str:
    if not system.names:
        return "a steady state"
    where = where_positive(system, (), conditions).removeprefix("a steady state")
    return f"the steady state{where} that is near {_values(point, system.names)} at the certificate's point"


def near_unknowns(systems: Collection[RestSystem], point: RealPoint, unknowns: Sequence[str]) -> list[str]:
    read = set(symbols_in(root for system in systems for root in (*system.rates.values(), *system.totals)))
    names = sorted(unknowns, key=lambda name: name not in read)
    return (
        [f"The unknowns are near these values, which the certificate fixes: {_values(point, names)}."] if names else []
    )


def _values(point: RealPoint, names: Sequence[str]) -> str:
    values = point.values([*map(symbol, names)])
    texts = [
        f"{name.partition(STEADY)[0]} = {0 if value.contains(0) else float(value):.3g}"
        for name, value in zip(names, values, strict=True)
    ]
    return listed(texts, _SHOWN_VALUES, "and")
