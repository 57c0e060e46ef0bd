"""Moving x0 along the directions that the exact bounds call unobservable, and watching the outputs."""

import numpy as np

from ratreal.errors import RatrealError
from ratreal.exact.arrays import Exact
from ratreal.exact.rings import Array
from ratreal.models.network import Network, has_kinks
from ratreal.numeric.networks import FloatNetwork, floats, in_floats
from ratreal.numeric.probes import COPIES, Tally, Window, composed, disturbed, patterns, spread
from ratreal.proofs.network.subspaces.bounds import UpperBounds
from ratreal.search.network.subspaces import SubspaceFinder
from ratreal.watch import Watch

_SUBJECT = "unobservable"
_DIRECTIONS = 2
_NUDGE = 1e-3
_WORST_CONDITION = 1e5


def check_unseen(
    model: Network, x0: Array, windows: list[Window], tally: Tally, rng: np.random.Generator, watch: Watch
) -> list[str]:
    """Returns notes on what could not be tried."""
    bounds, network = UpperBounds(model, watch.tick), in_floats(model)
    SubspaceFinder(bounds, rng, watch).find(outputs=True, x0=model.x0 is not None)
    trials = [(bounds.observed, check_everywhere)] if bounds.observability < model.states else []
    # With relu, a nudge could wake a neuron that is silent only very near x0.
    if bounds.observability_at_x0 < bounds.observability and not has_kinks(model):
        trials.append((bounds.observed_from_x0, check_at_x0))
    notes = []
    for rows, trial in trials:
        if (kernel := _kernel(rows)) is None:
            notes.append("The unobservable directions are too ill-conditioned to find in floating point.")
            continue
        for weights in rng.standard_normal((_DIRECTIONS, len(kernel))):
            trial(network, x0, weights @ kernel / np.linalg.norm(weights), windows, tally, rng)
    return notes


def _kernel(rows: Exact) -> Array | None:
    """Orthonormal rows, as many as the exact bound says there are."""
    values = floats(rows)
    sizes = np.abs(values).max(axis=1, initial=0)
    _, singular, right = np.linalg.svd(values[sizes > 0] / sizes[sizes > 0, None])
    rank = min(rows.rank_bound, len(singular))
    return None if rank and singular[0] > _WORST_CONDITION * singular[rank - 1] else right[rank:]


def _outputs(network: FloatNetwork, starts: Array, windows: list[Window], rng: np.random.Generator) -> Array:
    """(start, copy, sample), for as long as every solution lasts."""
    x = disturbed(starts[:, None], patterns(rng, starts.shape[1])).reshape(-1, starts.shape[1])
    samples = [network.outputs(x, windows[0].u)]
    for window in windows:
        try:
            states = composed(network, window, x)[:, 1:]
        except RatrealError:
            break
        x = states[:, -1]
        samples.append(network.outputs(states, window.u).reshape(len(x), -1))
    return np.hstack(samples).reshape(len(starts), COPIES, -1)


def check_everywhere(
    network: FloatNetwork, x0: Array, direction: Array, windows: list[Window], tally: Tally, rng: np.random.Generator
) -> None:
    still, moved = _outputs(network, np.array([x0, x0 + direction]), windows, rng)
    tally.compare(_SUBJECT, "outputs unchanged", still, moved)


def check_at_x0(
    network: FloatNetwork, x0: Array, direction: Array, windows: list[Window], tally: Tally, rng: np.random.Generator
) -> None:
    """The derivative vanishes. Central differences at two sizes cancel their leading error, and bound the rest."""
    nudge = _NUDGE / max(1.0, float(np.abs(network.A @ direction).max(initial=0)))
    outputs = _outputs(network, x0 + nudge * np.outer([1, -1, 2, -2, 0], direction), windows, rng)
    fine, coarse = (outputs[0] - outputs[1]) / (2 * nudge), (outputs[2] - outputs[3]) / (4 * nudge)
    scale = np.maximum(1, np.abs(outputs[4, 0]))
    # The copies are disturbed a hundred times harder than rounding and the integrator do it.
    doubts = np.abs(fine[0] - coarse[0]) / 10 + (spread(outputs[4]) + 1e-11 * scale) / (100 * nudge)
    doubts = np.maximum.accumulate(doubts / scale)
    tally.record(_SUBJECT, "outputs unchanged to first order", np.abs(4 * fine[0] - coarse[0]) / (3 * scale), doubts)
