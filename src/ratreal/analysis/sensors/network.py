"""Which states to record so that a network or a cell becomes observable."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np

from ratreal.analysis.check import check
from ratreal.analysis.check.report import ObservabilityResult, Report
from ratreal.analysis.sensors.cell import only_leaking, states_read
from ratreal.errors import RatrealError
from ratreal.exact.arrays import identity
from ratreal.exact.decisions import is_scalar, nonzero_pattern
from ratreal.exact.rings import Array
from ratreal.models.cell import Cell
from ratreal.models.network import Network, replaced, state_name
from ratreal.proofs.network.subspaces.bounds import UpperBounds
from ratreal.search.network.lifter import SubspaceLifter
from ratreal.search.network.subspaces import SubspaceFinder
from ratreal.storable import storable
from ratreal.text import assumption_lines, counted, filled, listed
from ratreal.watch import Watch

_MOST_SUBSETS = 300
_MOST_PRUNED = 256


@storable
@dataclass(frozen=True, repr=False, kw_only=True)
class Sensors:
    """Recording `states` makes the network observable, and no set smaller than `lower_bound` does.

    `report` is the check with those states as the outputs, and gives the certificate. A cell's have `names`.
    """

    states: tuple[int, ...]
    lower_bound: int
    report: Report
    names: tuple[str, ...] = ()

    @property
    def is_smallest(self) -> bool:
        """Whether that is proved. False leaves it open."""
        return len(self.states) == self.lower_bound

    def to_json(self) -> dict[str, Any]:
        """What `ratreal sensors --json` prints."""
        return {
            "format": 1,
            "seed": self.report.seed,
            "states": list(self.states),
            **({"names": list(self.names)} if self.names else {}),
            "lower_bound": self.lower_bound,
            "is_smallest": self.is_smallest,
            "observability": self.report.to_json()["observability"],
        }

    def __repr__(self) -> str:
        names = listed(self.names or list(map(state_name, self.states)), 40, "and") if self.states else "nothing"
        size = (
            "No smaller set does."
            if self.is_smallest
            else f"It is not known to be the smallest: at least {counted(self.lower_bound, 'state')} must be recorded."
        )
        is_local = self.report.observability and self.report.observability.scope == "linear region"
        where = " in the linear region of x0" if is_local else ""
        noun, assumes = (
            "cell" if self.names else "network",
            self.report.observability and self.report.observability.assumes,
        )
        text = filled(f"Record {names}. That is proved to make the {noun} observable{where}. {size}")
        return "\n".join([text, *assumption_lines(() if is_local else assumes or (), 0)])


def refuse_ode_options(among: object, time_limit: float | None, when: str) -> None:
    if given := [name for name, value in (("among", among), ("the time limit", time_limit)) if value is not None]:
        verb, pronoun = ("are", "them") if given[1:] else ("is", "it")
        raise RatrealError(f"{' and '.join(given)} {verb} for an ODE model or a study. Leave {pronoun} out {when}.")


def for_network(
    network: Network | Cell, among: object, seed: int, time_limit: float | None, progress: Callable[[str], None] | None
) -> Sensors:
    refuse_ode_options(among, time_limit, f"for {network.noun}")
    reports: dict[tuple[int, ...], Report] = {}

    def result(states: Iterable[int]) -> ObservabilityResult:
        if (key := tuple(sorted(states))) not in reports:
            reports[key] = check(network, observe=key, only="observability", seed=seed, progress=progress)
        outcome = reports[key].observability
        assert outcome is not None
        return outcome

    rng, watch = np.random.default_rng(seed), Watch(None, progress)
    if isinstance(network, Cell):
        names, (chosen, lower_bound) = network.state_names, _first_choice_in_cell(network, rng, watch)
    else:
        names, (chosen, lower_bound) = tuple(map(state_name, range(network.states))), _first_choice(network, rng, watch)
    while (outcome := result(chosen)).verdict != "proved":
        others = [state for state in range(network.states) if state not in chosen]
        if not others:
            raise RatrealError(
                f"no set of states can be proved to make this {network.kind} observable. {outcome.reason}"
            )
        unseen = set(outcome.unobservable)
        # With no state to blame, as on a kink, the set doubles so that the search ends soon.
        chosen |= set([s for s in others if names[s] in unseen][:1] or others[: max(1, len(chosen) // 2)])
    for state in sorted(chosen) if len(chosen) <= _MOST_PRUNED else ():
        if len(chosen) > lower_bound and result(chosen - {state}).verdict == "proved":
            chosen.remove(state)
    while len(chosen) > lower_bound and math.comb(network.states, len(chosen) - 1) <= _MOST_SUBSETS:
        subsets = list(combinations(range(network.states), len(chosen) - 1))
        if (smaller := next((s for s in subsets if result(s).verdict == "proved"), None)) is None:
            lower_bound = len(chosen) if all(result(s).verdict == "refuted" for s in subsets) else lower_bound
            break
        chosen = set(smaller)
    states = tuple(sorted(chosen))
    own_names = tuple(names[state] for state in states if isinstance(network, Cell))
    return Sensors(states=states, lower_bound=lower_bound, report=reports[states], names=own_names)


def _first_choice(network: Network, rng: np.random.Generator, watch: Watch) -> tuple[set[int], int]:
    """A start, and a lower bound: from the states that feed no others, and the directions that no neuron reads."""
    bounds = UpperBounds(network, watch.tick)
    SubspaceFinder(bounds, rng, watch).find_ties()
    merged = bounds.network
    reads = nonzero_pattern(merged.W).astype(np.float32) @ nonzero_pattern(merged.A).astype(np.float32)
    components = _sink_components(nonzero_pattern(merged.L) | (reads > 0))
    chosen, lower_bound = set(), len(components)
    if is_scalar(merged.L):
        # Everything observed then lies in the span of the recorded axes and the rows of A.
        all_neurons = UpperBounds(replaced(merged, C=None, D=None, e=None, H=identity(merged.neurons)), watch.tick)
        SubspaceFinder(all_neurons, rng, watch).find_observed()
        lower_bound = max(lower_bound, merged.states - all_neurons.observability)
        lifter = SubspaceLifter(max(merged.A.shape), rng, watch.tick)
        lifter.attempt(lambda: chosen.update(lifter.echelon(merged.A).free.tolist()))
    return chosen | {min(component) for component in components if not component & chosen}, lower_bound


def _first_choice_in_cell(cell: Cell, rng: np.random.Generator, watch: Watch) -> tuple[set[int], int]:
    watch.begin("looking for deficiencies")
    components, (chosen, proved) = _sink_components(states_read(cell)), only_leaking(cell, rng)
    lower_bound = max(len(components), proved)
    return chosen | {min(component) for component in components if not component & chosen}, lower_bound


def _sink_components(reads: Array) -> list[set[int]]:
    """The strongly connected sets of states that no state outside them reads."""
    from scipy.sparse import csgraph, csr_array

    _, labels = csgraph.connected_components(csr_array(reads), connection="strong")
    is_read = np.unique(labels[(reads & (labels[:, None] != labels)).any(axis=0)])
    return [set(np.flatnonzero(labels == label).tolist()) for label in np.setdiff1d(labels, is_read)]
