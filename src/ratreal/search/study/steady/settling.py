"""Following a run to its steady state, in floats. This only proposes: a checker encloses what it finds."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from ratreal.exact.rings import Array
from ratreal.expressions.expression import ARITHMETIC, Expression, depending_on, steps, symbol, symbols_in
from ratreal.proofs.ode.trials import Singular
from ratreal.proofs.study.points import RealPoint
from ratreal.proofs.study.steady.systems import RestSystem
from ratreal.search.study.steady.effort import RestEffort

# A run that needs more steps is taken to oscillate or to grow. Those of published models need about a hundred.
# A large model gets only as many as take this effort, some seconds, but no fewer than the least.
_MOST_STEPS, _LEAST_STEPS, _EFFORT_OF_A_RUN = 1_500, 300, 1e6
# No state may change by more than this share in a step, so that the run stays in its basin.
_LARGEST_CHANGE = 0.25
# A change is measured against the state, plus this share of the largest value of any state so far.
_FLOOR = 1e-4
# Steps longer than this, in units of the fastest time scale, would let rounding errors move the conserved totals.
_LONGEST_STEP = 1e12
# A run that gets here has no steady state in sight.
_LARGEST_STATE = 1e60
# An oscillation that loses less than this share in a radian does not die out: only the method has damped it.
_LEAST_DAMPING = 1e-8
# The imaginary step that gives derivatives.
_NUDGE = 1e-100


def _erf(values: Any) -> Any:
    from scipy.special import erf

    return erf(values)


_FUNCTIONS: dict[str, Callable[..., Any]] = ARITHMETIC | {"atan": np.arctan, "erf": _erf}
_FUNCTIONS |= {name: getattr(np, name) for name in ("exp", "log", "sqrt", "sin", "cos", "tanh")}


class _Motion:
    """The rates and their Jacobian, with each guard on the side where the state lies."""

    def __init__(self, system: RestSystem, point: RealPoint) -> None:
        self._states, self._rates = [*map(symbol, system.motion)], list(system.motion.values())
        self._guards = {symbol(guard.name): guard.argument for guard in system.guards}
        roots = [*(root for pair in self._guards.items() for root in pair[::-1]), *self._rates]
        moving = depending_on([*system.motion, *(guard.name for guard in system.guards)], roots)
        self._steps = [step for step in steps(roots) if step in moving and (step.operands or step in self._guards)]
        fixed = [step for step in (*roots, *(o for step in self._steps for o in step.operands)) if step not in moving]
        self._values: dict[Expression, Any] = dict(zip(fixed, map(np.float64, point.values(fixed)), strict=True))
        if any(step.operands and step.operation not in (*_FUNCTIONS, "^") for step in self._steps):
            raise Singular

        self.cost = 30 + len(self._steps) + len(self._states) ** 3 / 1_000

    @property
    def sides(self) -> dict[str, int]:
        return {guard.detail: int(self._values[guard]) for guard in self._guards}

    def at(self, state: Array) -> tuple[Array, Array]:
        values = self._values
        values.update(zip(self._states, state[:, None] + 1j * _NUDGE * np.eye(len(state)), strict=True))
        for step in self._steps:
            if not step.operands:
                values[step] = float(np.ravel(values[self._guards[step]])[0].real > 0)
            elif step.operation == "^":
                values[step] = values[step.operands[0]] ** step.detail
            else:
                operands = [values[operand] for operand in step.operands]
                # A branch that is not taken may be undefined.
                is_off = self._guards and step.operation == "*" and any(type(v) is float and not v for v in operands)
                values[step] = 0.0 if is_off else _FUNCTIONS[step.operation](*operands)
        rates = np.empty((len(state), len(state)), dtype=complex)
        for row, rate in enumerate(self._rates):
            rates[row] = values[rate]
        return rates[:, 0].real, rates.imag / _NUDGE


def settled(system: RestSystem, point: RealPoint, effort: RestEffort) -> tuple[Mapping[str, int], tuple[float, ...]]:
    """The sides of the guards at the end, and the values of the system's `names`. Raises `Singular`."""
    motion, known = _Motion(system, point), {*point.given, *point.domain.stated, *point.domain.by_default}
    state = np.array([float(point.values([x])[0]) if known >= {*symbols_in([x])} else 1 for x in system.start.values()])
    with np.errstate(all="ignore"):
        try:
            state = _limit(motion, state.astype(float), effort) if len(state) else state
        except (np.linalg.LinAlgError, ArithmeticError):
            raise Singular from None
    values = dict(zip(system.motion, state.tolist(), strict=True))
    return motion.sides, tuple(values[name] for name in system.names)


def _limit(motion: _Motion, state: Array, effort: RestEffort) -> Array:
    """By the linearly implicit Euler method, with ever longer steps that never damp a growing mode."""
    rates, slopes = motion.at(state)
    if not np.isfinite(slopes).all() or not np.isfinite(rates).all():  # as for a power of a state that starts at 0
        rates, slopes = motion.at(state := state + 1e-9 * (state == 0))
    largest, fastest, growth = np.abs(state).max(), np.abs(slopes).max(), _growth(slopes)
    length = 1e-3 / (fastest or 1)
    for _ in range(min(_MOST_STEPS, max(_LEAST_STEPS, int(_EFFORT_OF_A_RUN / motion.cost)))):
        effort.spend(motion.cost)
        if not rates.any() or largest > _LARGEST_STATE:
            break
        length = min(length, 0.5 / growth if growth else length)
        inverse = np.linalg.inv(np.eye(len(state)) / length - slopes)
        move = inverse @ rates
        after, scale = motion.at(state + move), np.abs(state) + _FLOOR * largest if largest else 8 * np.abs(move).max()
        # The second is what one more of Newton's steps would add. It is large where the Jacobian misleads.
        change = np.max(np.abs([move, inverse @ (after[0] - move / length)]) / scale)
        # Where the Jacobian stays the same, there is no other basin to step into.
        risk = 0 if not motion.sides and np.allclose(after[1], slopes, rtol=1e-12, atol=0) else change
        if not (risk <= 2 * _LARGEST_CHANGE and np.isfinite(after[1]).all()):
            length /= 4
            continue
        state, (rates, slopes) = state + move, after
        largest, fastest = max(largest, np.abs(state).max()), max(fastest, np.abs(slopes).max())
        if length * fastest >= _LONGEST_STEP and change < 1e-2:
            return _attracting(state, slopes)
        length, growth = length * min(4, _LARGEST_CHANGE / (risk or 1e-300)), _growth(slopes)
    if rates.any():
        raise Singular
    return _attracting(state, slopes)


def _attracting(state: Array, slopes: Array) -> Array:
    values = np.linalg.eigvals(slopes)
    swings = np.abs(values.imag)
    if ((swings > _LEAST_DAMPING * np.abs(values).max()) & (-values.real < _LEAST_DAMPING * swings)).any():
        raise Singular
    return state


def _growth(slopes: Array) -> float:
    """The size of the largest eigenvalue that grows. Rounding moves those of conserved totals a little off 0."""
    noise = 1e-13 * len(slopes) * np.abs(slopes).max()
    if (np.abs(slopes).sum(axis=0) + 2 * np.minimum(slopes.diagonal(), 0) <= noise).all():  # by Gershgorin's discs
        return 0
    values = np.linalg.eigvals(slopes)
    return float(np.abs(values[values.real > noise]).max(initial=0))
