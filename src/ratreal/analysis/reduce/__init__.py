"""The smaller network or cell with the same input-output map."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any

import numpy as np

from ratreal.analysis.correspondence import Correspondence
from ratreal.analysis.reduce.measurement import output_difference
from ratreal.analysis.reduce.removals import REASONS, Removal, removals
from ratreal.errors import RatrealError
from ratreal.models.cell import Cell
from ratreal.models.kinds import require_network
from ratreal.models.model import Model, for_kind
from ratreal.models.network import Network, state_name
from ratreal.proofs.network.reduction.recipe import Recipe
from ratreal.proofs.network.subspaces.witnesses import Basis
from ratreal.search.network.reduction import shrink
from ratreal.seeds import resolve_seed
from ratreal.storable import storable
from ratreal.text import counted, listed, wrapped
from ratreal.watch import TimeUp, Watch

_NEEDS_BIAS = (
    "The result needs a bias that no shift of the state absorbs, so it is not of the form x' = σ(Ax + Bu), y = Cx."
)


@storable
@dataclass(frozen=True, repr=False, kw_only=True)
class Reduction:
    """`network` has exactly the original's input-output map. `map` ties its state z to the original's x.

    `output_difference` is the largest seen in a floating-point simulation of both, or None if there was none. A cell's
    `explanation` says what went and why. Where the values of a narrow layer have become its state, `map` is None.
    """

    network: Network | Cell
    original_states: int
    original_neurons: int
    removals: tuple[Removal, ...]
    map: Correspondence | None
    needs_bias: bool
    output_difference: float | None
    seed: int
    explanation: tuple[str, ...] = ()

    def to_json(self) -> dict[str, Any]:
        """What `ratreal reduce --json` prints."""
        return {
            "format": 1,
            "seed": self.seed,
            "before": {"states": self.original_states, "neurons": self.original_neurons},
            "after": {"states": self.network.states, "neurons": self.network.neurons},
            "paper_form": isinstance(self.network, Network) and self.network.is_paper_form,
            "needs_bias": self.needs_bias,
            "removals": [
                {name: list(value) if isinstance(value, tuple) else value for name, value in asdict(removal).items()}
                for removal in self.removals
            ],
            "map": self.map and self.map.to_json(),
            "output_difference": self.output_difference,
        } | ({"explanation": list(self.explanation)} if isinstance(self.network, Cell) else {})

    def __repr__(self) -> str:
        after = self.network
        lines = [f"States {self.original_states} -> {after.states}, neurons {self.original_neurons} -> {after.neurons}"]
        if not self.removals and not self.explanation:
            return f"{lines[0]}\nNothing can be removed by the reductions that ratreal knows."
        for text in self.explanation or map(_removal_text, self.removals):
            lines += wrapped(text, 2, hanging=2)
        lines += wrapped(_NEEDS_BIAS) if self.needs_bias else []
        if isinstance(after, Network) and repr(self.map):
            lines += ["The new state z and the old state x:", repr(self.map)]
        if self.output_difference is not None:
            lines.append(f"In simulation the outputs differ by {self.output_difference:.1e}; exactly, they are equal.")
        return "\n".join(lines)


def _removal_text(removal: Removal) -> str:
    parts = [counted(removal.states, "state dimension")] if removal.states else []
    if removal.neurons:
        names = [str(neuron) for neuron in removal.neurons]
        if removal.follows:
            names = [f"{name} (as {leader})" for name, leader in zip(names, removal.follows, strict=True)]
        parts.append(f"neuron{'s' * (len(names) > 1)} {listed(names, 6 if removal.follows else 14, 'and')}")
    return f"{REASONS[removal.reason]}: {', with '.join(parts)}"


def reduce(
    model: Model,
    *,
    error: float | None = None,
    states: int | None = None,
    whole_units: bool = False,
    schedules: Any = None,
    every: float | None = None,
    keep_form: bool = True,
    measure: bool = True,
    seed: int | None = None,
    time_limit: float | None = None,
    progress: Callable[[str], None] | None = None,
) -> Any:
    """Remove every state and neuron that provably does not matter to the input-output map from x0.

    A network of the form x' = σ(Ax + Bu), y = Cx stays in it where it can, unless `keep_form` is
    false, and a standard RNN, GRU or LSTM from which whole units can go keeps its architecture and its keys.
    Only if it is false may the time take the place of a cell's states.
    Without x0, only what no output sees is removed. `measure` also simulates both networks.

    With an `error`, such as 0.05, or a number of `states`, the result is a numerical `Approximation` and not a
    `Reduction`. It is fitted and measured under `schedules`, or else random ones: a list of schedules as `simulate`
    takes them, or of arrays with a row of inputs for `every` so much time. `whole_units` keeps the architecture.
    At the `time_limit`, in seconds, it gives the smallest approximation so far, or else an error.

    An ODE model or a rational system gives a `Realization`: its observable quotient, on the variety that holds its
    reachable set. A child process searches, and gives the best so far after `time_limit`, or 60, seconds.

    >>> from ratreal import load
    >>> reduce(load("lowrank"), measure=False).network
    <Network: 4 states, 128 tanh neurons, 2 free inputs, 2 outputs>
    """
    is_exact = not whole_units and all(option is None for option in (error, states, schedules, every))
    if not isinstance(model, Network | Cell):
        if is_exact:
            from ratreal.analysis.reduce.rational import reduce_rational

            return for_kind("reduce", model, {"ode": reduce_rational, "study": reduce_rational})(
                seed, time_limit, progress
            )
        model = require_network(model, "an approximate reduction")
    seed, watch = resolve_seed(seed), Watch(time_limit, progress)
    exactly = partial(_reduce_exactly, seed=seed, watch=watch)
    try:
        with watch.running():
            if is_exact:
                return exactly(model, keep_form=keep_form, measure=measure)
            from ratreal.analysis.reduce.approximate import approximate

            goal: dict[str, Any] = {"error": error, "states": states, "whole_units": whole_units}
            first = partial(exactly, keep_form=False, measure=False, is_affine=True)
            return approximate(model, first, watch, **goal, schedules=schedules, every=every, seed=seed)
    except TimeUp:
        raise RatrealError("the time limit came before there was a result. Allow more time.") from None


def _reduce_exactly(
    model: Network | Cell, *, keep_form: bool, measure: bool, seed: int, watch: Watch, is_affine: bool = False
) -> Reduction:
    rng = np.random.default_rng(seed)
    if isinstance(model, Cell):
        from ratreal.analysis.reduce.cell import reduce_cell

        fields = reduce_cell(model, rng, watch, keep_form=keep_form, measure=measure, is_affine=is_affine)
        return Reduction(original_states=model.states, original_neurons=model.neurons, seed=seed, **fields)
    network = require_network(model, "reduce")
    paper_form = keep_form and network.is_paper_form
    reducer, recipe = shrink(network, rng, watch, paper_form=paper_form)
    needs_bias = paper_form and not reducer.network.is_paper_form
    if needs_bias:  # the form is lost anyway, so every reduction is open
        reducer, recipe = shrink(network, rng, watch, paper_form=False)
    smaller = reducer.network
    is_measured = measure and smaller is not network
    parameters = _parameters(recipe, reducer.restricted.states)
    return Reduction(
        network=smaller,
        original_states=network.states,
        original_neurons=network.neurons,
        removals=removals(reducer, recipe),
        map=Correspondence(parameters, reducer.old_state, reducer.new_state),
        needs_bias=needs_bias,
        output_difference=output_difference(network, smaller, reducer.new_state, rng, watch) if is_measured else None,
        seed=seed,
    )


def _parameters(recipe: Recipe, count: int) -> tuple[str, ...]:
    """The names of the state between the two steps, which is often part of the old state or all of the new."""
    span = recipe.reached
    if span is None or isinstance(span, Basis):
        return tuple(map(state_name, range(count) if span is None else span.pivots))
    letter = "z" if recipe.observed is None and recipe.shift is None else "s"
    return tuple(f"{letter}[{index}]" for index in range(count))
