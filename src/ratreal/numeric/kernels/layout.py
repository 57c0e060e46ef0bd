"""The data that the kernels share with Python.

A tile is up to 32 trajectories, one a lane, that take the same steps. Four or fewer are packed: each
has eight lanes, in which the sequences of an extrapolation run side by side.
"""

from typing import NamedTuple

from ratreal.exact.rings import Array

WIDTH = 32
PACKED_WIDTH = 4
MOST_SEQUENCES = WIDTH // PACKED_WIDTH
LEVELS = MOST_SEQUENCES + 2

# The kinds of neuron.
TANH, KINKED, TABULATED = range(3)
# The kinds of L.
SCALAR, DIAGONAL, DENSE = range(3)
# The matrices of a `Splitting`, by their place in `spans`.
READ, WRITE, LINEAR, COUPLING = range(4)
# Why `advance` returned.
FINISHED, PAUSED, OVERFLOWED, STALLED, OFF_TABLE = range(5)
# The entries of the clock. LEVEL is 0 until a tile has begun.
TIME, STEP, LEVEL, OUTPUT, SEGMENT, STEPS, ERRORS = range(7)  # the last is the root of the steps' summed squares
# The latest attempt: its length (0 if it tells nothing), and its errors in units of what was allowed.
LAST_STEP, LAST_ERROR, LAST_COARSER = range(7, 10)
POLE_RATE, EASE, HAS_FAILED = range(10, 13)
# These outlast a tile: its first trajectory, and the greatest STEPS and ERRORS so far.
FIRST, MOST_STEPS, MOST_ERRORS = range(13, 16)
CLOCK_SIZE = 16

# The slots of a tile's workspace, each with a row for every state or neuron.
X, Z = 0, 1  # the state and the pre-activations at the start of a step
VELOCITY, Z_VELOCITY = 2, 3  # what the affine field alone does to them there
NEXT_X, NEXT_Z, ERROR = 4, 5, 6
HALF_SUMS = 7  # what the previous sweep knew of each pre-activation
GROWTH, LEAK_GROWTH = 8, 9  # exprel(μ) of each neuron, and below the kink
SCRATCH, MORE_SCRATCH = 10, 11
SERIES = 12  # in place of lanes, the coefficients of each neuron's flow, and what else all lanes share
NOTES = 13  # its rows are named below
PEAK, FLOOR, SIZE = 14, 15, 16  # each state's largest size so far, and what its errors are measured against
SPEED, NEXT_SPEED = 17, 18  # of the pre-activations under the whole field
UNSEEN = 19  # how far each state may be moved by what no sequence saw
MOVES = 20  # from here on, how far each sequence has moved
IS_SHADOW, ARGUMENTS, DURATIONS, TABLEAU, LEFT_TABLE = range(5)


class Splitting(NamedTuple):
    """A network as a sum of fields with known flows: the affine part, and one for each neuron.

    If `coupling` (A W) is there, L is scalar and a step moves by W q for one number q a neuron. The
    two sweeps of a leapfrog then share one product with `coupling`, a triangle each.
    """

    kind: int
    leak: float  # the slope below the kink
    linear_kind: int
    linear_norm: float
    read: Array  # A
    write: Array  # W beside `coupling`, else its transpose
    linear: Array  # L
    coupling: Array
    spans: Array  # for each matrix and row, where its non-zero entries start and stop
    gains: Array  # the diagonal of A W
    speeds: Array  # the sums along the rows of |A W|, if `coupling` is there
    drives: Array  # times (u, 1): B u + b, then E u + d, then A (E u + d)
    table: Array  # σ in polynomial pieces


class Method(NamedTuple):
    """A step runs several sequences of equal substeps of a scheme, and combines their moves.

    Each way to do so is a level: level `LEVELS` m + k runs k sequences, of m + 1 to m + k substeps.
    `counts` and `weights` are indexed by level, pass and lane.
    """

    stages: Array  # the weights of the sweeps of a substep: forward, backward, and so on in pairs
    counts: Array  # [level, pass]: the substeps
    weights: Array  # [3 level + (0, 1, 2), pass]: to the move, its error, and the error one level down
    orders: Array  # [level]: the power of the step in that error
    costs: Array  # [level], infinite where the level is not allowed
    scales: Array  # [level]: among levels of one order, that error is in proportion to this
    first_level: int
    most_planned: int  # sequences; a step that misses may add one more
    is_packed: bool
    has_series: bool  # whether `batch_sweeps` may stand in for the leapfrogs


class Course(NamedTuple):
    """Where to stop, and how closely to follow."""

    times: Array
    switches: Array  # the end of each segment; the last is infinite
    inputs: Array  # (u, 1) for each segment
    first_step: float
    longest_step: float  # for each substep of the first sequence
    tolerance: float  # 0 for steps of a fixed length
    stride: float  # the share of its planned length that a step takes, unless it reaches a stop
    depth: float  # a state's errors are relative to its size, down to this share of its peak


class LaneBatch(NamedTuple):
    """Trajectories that are all packed in one tile, or none of them packed."""

    starts: Array
    floors: Array  # the least size that each state's errors are measured against
    states: Array  # [trajectory, time], to be filled
    peaks: Array  # likewise, with the largest sizes so far, unless it has no times
    is_shadow: bool
