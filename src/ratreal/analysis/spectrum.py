"""How observable and how reachable a network is: what an exact rank cannot say."""

from collections.abc import Callable

import numpy as np

from ratreal.analysis.check import check
from ratreal.analysis.simulate import check_positive
from ratreal.analysis.singular_values import ExactRank, Spectrum
from ratreal.arguments import checked_integer
from ratreal.errors import RatrealError
from ratreal.models.kinds import require_network
from ratreal.models.network import Network, state_name
from ratreal.models.rings import Array
from ratreal.numeric import gramians
from ratreal.numeric.networks import FloatNetwork, in_floats
from ratreal.numeric.schedules import constant, random_schedule
from ratreal.numeric.schemes import AUTOMATIC
from ratreal.numeric.tiles import Job, run_batch
from ratreal.seeds import resolve_seed
from ratreal.watch import Watch

_SEGMENTS = 8
_RANK_SECONDS = 60
_LEAST_NOISE = 1e-9
_FINER_NUDGE, _MOST_DISAGREEMENT = 1e-7, 0.05
_UNRELIABLE = (
    "Warning: these values are unreliable, because the outputs do not respond in proportion to a small change of x0. "
    "Chaos, an unstable equilibrium or a kink can cause that. Try a shorter horizon, or another x0."
)


def checked_schedules(schedules: object) -> int:
    return checked_integer("the number of schedules", schedules, 1, 10_000)


def spectrum(
    model: Network,
    *,
    noise: float = 1e-3,
    horizon: float | None = None,
    schedules: int = 1,
    seed: int | None = None,
    progress: Callable[[str], None] | None = None,
) -> Spectrum:
    """Observability, reachability and Hankel singular values at x0, under one random schedule or several.

    They are numerical, and depend on the units of the states and on the `horizon`: by default ten
    time constants, or for a stable linear network long enough to give the Lyapunov Gramians.

    >>> from ratreal import Network
    >>> spectrum(Network(A=[[-2]], B=[1], C=[1], x0=[0], activation="identity")).hankel.round(9)
    array([0.25])
    """
    require_network(model, "spectrum")
    if not _LEAST_NOISE <= check_positive("noise level", noise) < 1:
        raise RatrealError(f"the noise level is {noise!r}. Give a share of the largest value, from 1e-9 to below 1.")
    schedules = checked_schedules(schedules)
    seed = resolve_seed(seed)
    rng, network = np.random.default_rng(seed), in_floats(model)
    scales = gramians.time_scales(network)
    if horizon is not None:
        scales = scales._replace(horizon=check_positive("horizon", horizon))
    is_driven = len(network.first_input) > 0 and (network.inputs is None or len(network.inputs) > 1)
    count = schedules if is_driven and not gramians.is_linear(network) else 1

    notes = [] if is_driven else ["The input takes one value, so it steers nothing: reachability is zero."]
    x0 = network.x0
    if x0 is None:
        x0 = rng.standard_normal(model.states)
        notes.append("The model has no initial state, so one was drawn at random.")
    seen, reached, is_reliable = _roots(network, x0, scales, count, rng, Watch(None, progress))
    if not is_reliable:
        notes.append(_UNRELIABLE)
    names, visibility = _visibility(network, seen, scales.first)
    return Spectrum(
        seed=seed,
        horizon=float(scales.horizon),
        schedules=count,
        noise=float(noise),
        observability=np.linalg.svdvals(seen),
        reachability=np.linalg.svdvals(reached),
        hankel=np.linalg.svdvals(seen @ reached.T),
        names=names,
        visibility=visibility / (visibility.max(initial=0) or 1),
        _ranks=_exact_ranks(model, seed, progress),
        notes=tuple(notes),
    )


def _roots(
    network: FloatNetwork, x0: Array, scales: gramians.Scales, count: int, rng: np.random.Generator, watch: Watch
) -> tuple[Array, Array, bool]:
    """Square roots of the observability and reachability Gramians, and whether the differences were derivatives."""
    is_reliable = True
    seen = reached = np.zeros((len(x0), len(x0)))
    is_linear, width = gramians.is_linear(network), len(network.first_input)
    for index in range(count):
        watch.begin(f"schedule {index + 1} of {count}")
        if is_linear:
            schedule = constant(np.zeros(width))
        else:
            schedule = random_schedule(rng, network.inputs, width, scales.horizon, _SEGMENTS)
        times, weights = gramians.quadrature(scales, schedule.switches, 8 if is_linear else 4)
        job = Job(network, schedule, times, AUTOMATIC, gramians.TOLERANCE, watch=watch)
        pushes = gramians.input_directions(network, x0, schedule.values[0])
        with np.errstate(all="ignore"):
            shown = gramians.responses(job, x0, np.eye(len(x0)), of_outputs=True).T
            moved = gramians.responses(job, x0, pushes, of_outputs=False)
        if not max(np.abs(shown).max(initial=0), np.abs(moved).max(initial=0)) < 1e150:
            raise RatrealError("the sensitivities overflow: the network is unstable. Shorten the horizon.")
        is_reliable = is_reliable and (is_linear or _is_proportional(job, x0, shown))
        seen = gramians.extended(seen, shown, weights / count)
        reached = gramians.extended(reached, moved, weights / count)
    return seen, reached, is_reliable


def _is_proportional(job: Job, x0: Array, shown: Array) -> bool:
    """Whether a finer nudge confirms the largest response in `shown`, which is (output, time, state)."""
    if not shown.any():
        return True
    state = np.abs(shown).max(axis=(0, 1)).argmax()
    nudge = _FINER_NUDGE * max(1.0, abs(x0[state]) / 100)
    starts = np.array([x0, x0])
    starts[:, state] += [nudge, -nudge]
    above, below = job.network.outputs(run_batch(job, starts).states, job.schedule.at(job.times))
    coarse = shown[:, :, state].T
    return bool(np.abs((above - below) / (2 * nudge) - coarse).max() <= _MOST_DISAGREEMENT * np.abs(coarse).max())


def _visibility(network: FloatNetwork, seen: Array, duration: float) -> tuple[tuple[str, ...], Array]:
    """Of the states, unless the neurons are others: then of a pulse of this duration in each one's rate."""
    neurons, states = network.A.shape
    if neurons in (0, states):
        return tuple(map(state_name, range(states))), np.linalg.norm(seen, axis=0)
    pulses = np.vstack([duration * seen @ network.W, duration**0.5 * network.H])
    return tuple(f"neuron {index}" for index in range(neurons)), np.linalg.norm(pulses, axis=0)


def _exact_ranks(model: Network, seed: int, progress: Callable[[str], None] | None) -> tuple[ExactRank, ...]:
    report = check(model, seed=seed, time_limit=_RANK_SECONDS, progress=progress)
    seen, reached = (
        ExactRank(0, model.states) if result is None else ExactRank(result.rank, result.upper_bound)
        for result in (report.observability_at_x0 or report.observability, report.accessibility)
    )
    least = report.minimality
    most = min(seen.upper_bound, reached.upper_bound, least.upper_bound if least else model.states)
    return seen, reached, ExactRank(least.lie_rank if least else 0, most)
