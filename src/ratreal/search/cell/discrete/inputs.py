"""Real inputs for a past. With relu, the columns cannot outnumber the units that are active."""

import numpy as np

from ratreal.exact.rings import Array
from ratreal.models.cell import Cell
from ratreal.numeric.cells import float_cell
from ratreal.proofs.cell.conditions import has_kink
from ratreal.proofs.cell.discrete.trials import INPUT_DENOMINATOR, RealRun
from ratreal.watch import checkpoint

# This many trajectories are tried at each step, and the better half goes on.
_POPULATION = 64


def drawn_inputs(rng: np.random.Generator, spread: int, rows: int, size: int) -> Array:
    scales = 2.0 ** rng.integers(-spread, spread + 1, (rows, 1))
    return np.asarray(np.rint(rng.uniform(-1, 1, (rows, size)) * scales * INPUT_DENOMINATOR), dtype=np.int64)


def random_inputs(cell: Cell, steps: int, spread: int, rng: np.random.Generator) -> tuple[int, ...]:
    return tuple(drawn_inputs(rng, spread, steps, cell.input_count).ravel().tolist())


def waking_inputs(cell: Cell, steps: int, key: str, spread: int, rng: np.random.Generator) -> tuple[int, ...]:
    """Those of a trajectory that keeps many units on the positive side of their kinks, as floats see it."""
    floats = float_cell(cell)
    start = RealRun(spread=spread).drawn(key, "start", 1, cell.states) if cell.x0 is None else cell.x0.floats()
    x, history = np.broadcast_to(start, (_POPULATION, cell.states)), []
    arguments = [step.operands[0] for step in cell.steps if has_kink(step.activation)]
    for _ in range(steps):
        checkpoint()
        u = drawn_inputs(rng, spread, _POPULATION, cell.input_count)
        point = floats.at(x, u / INPUT_DENOMINATOR)
        awake = sum(((point.values[place] > 0).sum(axis=-1) for place in arguments), np.zeros(_POPULATION))
        parents = np.repeat(np.argsort(-awake, kind="stable")[: _POPULATION // 2], 2)
        x = np.broadcast_to(point.update, x.shape)[parents]
        history.append((u, parents))
    chosen, inputs = 0, []
    for u, parents in reversed(history):
        chosen = parents[chosen]
        inputs.append(u[chosen])
    return tuple(np.concatenate(inputs[::-1]).tolist())
