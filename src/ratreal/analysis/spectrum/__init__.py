"""How observable and how reachable a network is: what an exact rank cannot say."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from copy import deepcopy

import numpy as np

from ratreal.analysis.check import check
from ratreal.analysis.simulate.request import check_positive
from ratreal.analysis.spectrum.result import KINDS, ExactRank, Spectrum
from ratreal.arguments import checked_integer
from ratreal.errors import RatrealError
from ratreal.exact.rings import Array
from ratreal.models.kinds import require_network
from ratreal.models.network import Network, state_name
from ratreal.numeric import gramians
from ratreal.numeric.gramians import GramianRoots, OutOfReach
from ratreal.numeric.networks import FloatNetwork, in_floats
from ratreal.numeric.resolution import ConfirmedSpectra, confirmed
from ratreal.numeric.schedules import random_schedule
from ratreal.numeric.tangents import RestsOnKink, TangentFlow, state_scales
from ratreal.seeds import resolve_seed
from ratreal.watch import Watch

_SEGMENTS = 8
_RANK_SECONDS = 60
_LEAST_NOISE = 1e-9
_TOLERANCES = (1e-8, 1e-10, 1e-12)  # each confirms the one before, or hands on to the next
# A schedule's steps: seconds of work where a shorter horizon will do, and minutes for one that was asked for.
_STEPS, _STEPS_ASKED_FOR = 20_000, 500_000
_MOST_HALVINGS = 12
_OFF_KINK = 1e-6  # of each state's scale: far above rounding, and below the printed digits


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
    A second computation confirms each value. Where it cannot, as in chaos, the default horizon is
    shortened, and one that was given is an error.

    >>> from ratreal import Network
    >>> spectrum(Network(A=[[-2]], B=[1], C=[1], x0=[0], activation="identity")).hankel.round(9)
    array([0.25])
    """
    require_network(model, "spectrum")
    if not _LEAST_NOISE <= check_positive("noise level", noise) < 1:
        raise RatrealError(f"the noise level is {noise!r}. Give a share of the largest value, from 1e-9 to below 1.")
    schedules = checked_schedules(schedules)
    seed = resolve_seed(seed)
    horizon = None if horizon is None else check_positive("horizon", horizon)
    rng, network = np.random.default_rng(seed), in_floats(model)
    is_driven = len(network.first_input) > 0 and (network.inputs is None or len(network.inputs) > 1)
    count = schedules if is_driven and not gramians.is_linear(network) else 1

    notes = [] if is_driven else ["The input takes one value, so it steers nothing: reachability is zero."]
    x0 = network.x0
    if x0 is None:
        x0 = rng.standard_normal(model.states)
        notes.append("The model has no initial state, so one was drawn at random.")
    try:
        with np.errstate(all="ignore"):
            experiment = _HorizonSearch(network, x0, count, noise, rng, Watch(None, progress))
            found = experiment.by_default() if horizon is None else experiment.over(horizon, _STEPS_ASKED_FOR)
    except OutOfReach as failure:
        remedy = "Try another x0, or rescale the model." if horizon is None else "Shorten the horizon, or leave it out."
        raise RatrealError(f"there are no values to give, because {failure}. {remedy}") from None
    visibility = found.visibility.values
    return Spectrum(
        seed=seed,
        horizon=found.horizon,
        schedules=count,
        noise=float(noise),
        observability=found.observability.values,
        reachability=found.reachability.values,
        hankel=found.hankel.values,
        names=experiment.names,
        visibility=visibility / (visibility.max(initial=0) or 1),
        _ranks=_exact_ranks(model, seed, progress),
        _resolutions=tuple(getattr(found, kind).resolution for kind in KINDS),
        notes=(*notes, *experiment.notes),
    )


class _HorizonSearch:
    """Chooses a horizon and a start for which the values can be confirmed, and notes what it changed."""

    def __init__(
        self, network: FloatNetwork, x0: Array, count: int, noise: float, rng: np.random.Generator, watch: Watch
    ) -> None:
        self._network, self._x0, self._count, self._noise, self._watch = network, x0, count, noise, watch
        self._rng, self._rate, self._is_moved = rng, gramians.fastest_rate(network), False
        self.names, *self._kicks = _kicks(network, 1 / self._rate)
        self.notes: list[str] = []

    def by_default(self) -> ConfirmedSpectra:
        network = self._network
        if gramians.is_linear(network) and len(self._x0):
            with suppress(OutOfReach):
                if (decayed := gramians.decay_horizon(network)) is not None:
                    return confirmed(self._linear_runs(decayed, until_settled=True), self._noise, *self._kicks)
            self.notes.append("The network is not stable beyond rounding, so these are not Lyapunov's Gramians.")
        horizon, failures = gramians.default_horizon(network), list[str]()
        while True:
            try:
                found = self.over(horizon, _STEPS)
                break
            except OutOfReach as failure:
                failures.append(f"The horizon was shortened from {horizon:.3g}, because {failure}.")
                if len(failures) > _MOST_HALVINGS or failure.time == 0:
                    raise
                horizon = float(f"{min(horizon, failure.time) / 2:.3g}")
        self.notes += failures[:1]
        return found

    def over(self, horizon: float, most_steps: int) -> ConfirmedSpectra:
        is_linear = gramians.is_linear(self._network) or not len(self._x0)
        runs = self._linear_runs(horizon) if is_linear else self._tangent_runs(horizon, most_steps)
        try:
            return confirmed(runs, self._noise, *self._kicks)
        except RestsOnKink:
            if self._is_moved:
                raise
        scales = state_scales(self._network, self._x0, self._rate)
        self._x0, self._is_moved = self._x0 + _OFF_KINK * scales * self._other_rng().standard_normal(len(scales)), True
        self.notes.append(
            "From x0 a neuron rests on its kink, where there is no derivative. The values are for a random "
            "state just beside x0, and depend on its side: try other seeds."
        )
        return self.over(horizon, most_steps)

    def _other_rng(self) -> np.random.Generator:
        """Independent of the schedules, and the same at each call."""
        return np.random.default_rng(deepcopy(self._rng).integers(2**63))

    def _linear_runs(self, horizon: float, until_settled: bool = False) -> Iterator[GramianRoots]:
        self._watch.begin("the Gramians")
        roots = gramians.linear_roots(self._network, horizon, self._watch.tick, until_settled=until_settled)
        yield gramians.linear_roots(self._network, roots.horizon, self._watch.tick, disturbance=self._other_rng())
        yield roots

    def _tangent_runs(self, horizon: float, most_steps: int) -> Iterator[GramianRoots]:
        network, empty = self._network, np.zeros((0, len(self._x0)))
        for tolerance in _TOLERANCES:
            flow, rng = TangentFlow(network, self._rate, tolerance, most_steps), deepcopy(self._rng)
            seen = reached = empty
            for index in range(self._count):
                self._watch.begin(f"schedule {index + 1} of {self._count}, to {tolerance:g}")
                schedule = random_schedule(rng, network.inputs, len(network.first_input), horizon, _SEGMENTS)
                roots = flow.roots(self._x0, schedule, horizon, self._watch.tick)
                seen, reached = gramians.root_of([seen, roots.seen]), gramians.root_of([reached, roots.reached])
            yield GramianRoots(seen / self._count**0.5, reached / self._count**0.5, horizon)


def _kicks(network: FloatNetwork, duration: float) -> tuple[tuple[str, ...], Array, Array]:
    """To the states, unless the neurons are others: then a pulse of this duration in each one's rate.

    These are their names, what they add to x0, and what they add to the outputs at once.
    """
    neurons, states = network.A.shape
    if neurons in (0, states):
        return tuple(map(state_name, range(states))), np.eye(states), np.zeros((0, states))
    return tuple(f"neuron {index}" for index in range(neurons)), duration * network.W, duration**0.5 * network.H


def _exact_ranks(model: Network, seed: int, progress: Callable[[str], None] | None) -> tuple[ExactRank, ...]:
    report = check(model, seed=seed, time_limit=_RANK_SECONDS, progress=progress)
    seen, reached = (
        ExactRank(0, model.states) if result is None else ExactRank(result.rank, result.upper_bound)
        for result in (report.observability_at_x0 or report.observability, report.accessibility)
    )
    least = report.minimality
    most = min(seen.upper_bound, reached.upper_bound, least.upper_bound if least else model.states)
    return seen, reached, ExactRank(least.lie_rank if least else 0, most)
