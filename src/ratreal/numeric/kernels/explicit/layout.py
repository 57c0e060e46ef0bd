"""The data that the Runge-Kutta kernel shares with Python.

A tile has 32 lanes, or 2 for a few trajectories. Each lane is a run with its own time, steps and input, and takes the
next run when it is done. Entry i of a vector is at `width` i + lane from the vector's place in one flat workspace. So
work on each entry alike is the same in both widths, 32 floats at a time.
"""

from typing import NamedTuple

from ratreal.exact.rings import Array

NARROW = 2

# An instruction is a row of these. It writes `SIZE` entries, and reads `COLUMNS` if it is a product.
KIND, TARGET, FIRST, SECOND, SIZE, COLUMNS, NUMBERS, INDICES, WATCH = range(9)
# The kinds. SINGLE is DENSE with a matrix in float32, and a wide DENSE adds SECOND unless that is 0.
# TANH likewise adds a multiple of it. Those from TANH on are activations, and those from RELU on have a kink.
# DIVISOR is the identity, as an activation so that its argument is watched.
COPY, ADD, SUBTRACT, MULTIPLY, DIVIDE, ADD_MULTIPLE, DENSE, SINGLE, SPARSE = range(9)
TANH, SIGMOID, SILU, SOFTPLUS, EXP, ISRU, ERF, GELU, ARCTAN, ARCSINH, SIN, DIVISOR, RELU, ELU = range(9, 23)
RATES = -1  # as a target: wherever this evaluation's rates are wanted

# Rows of 32 floats at the start of the workspace, with one for each lane, repeated if there are fewer.
LENGTH, IS_FRESH, SHARE, NUDGE, JITTER, TOP, FIFTH, THIRD, LARGEST, STRIDE, SCRATCH = range(0, 11 * 32, 32)
ROWS_END = 11 * 32
# Then come vectors of the state's size, `pitch` apart. The program reads ARGUMENT.
ARGUMENT, X, NEXT, ERROR, PEAK, FLOOR, STAGES = range(7)
FIRST_STAGE, STEP_STAGES, ALL_STAGES, DENSE_TERMS = 0, 12, 16, 7
POLYNOMIAL = STAGES + ALL_STAGES
VECTORS = POLYNOMIAL + DENSE_TERMS
# Once a step is done, the stages' room holds vectors of one lane, with their entries side by side.
GATHERED, GATHERED_START, GATHERED_TERMS = range(3)
# Each activation keeps these of its own size: its arguments at some stages, and for kinks each side and crossing.
NODES, SAMPLES = 5, 7
SIDES, CROSSINGS = SAMPLES, SAMPLES + 1

# What each lane remembers. RUN is twice the trajectory, plus 1 for its shadow, or -1.
RUN, TIME, ARRIVAL, PLANNED, OUTPUT, SEGMENT, STEPS, WORST, HAS_FAILED, DOUBTS, CUT, IS_UNCLEAR = range(12)
OPENING = 12  # the step that suited the start of this segment
LANE_SIZE = 13


class LaneProgram(NamedTuple):
    """A cell's update, for tiles of one width. The first `fixed` instructions do not read the state."""

    instructions: Array
    fixed: int
    numbers: Array  # matrices, and the activations' parameters
    singles: Array  # the matrices that float32 holds exactly, for a narrow tile, which waits on memory
    indices: Array  # of a sparse matrix: where each row ends, and then the columns
    width: int
    states: int
    pitch: int
    input_place: int


class Tableau(NamedTuple):
    """The rows of `stages` are weights of the rates so far. Row 12 gives the step's result."""

    stages: Array
    errors: Array  # the estimates of order 5 and 3
    dense: Array  # the last four terms of the interpolant
    samples: Array  # for each stage, which sample of the activations' arguments it gives, or -1
    quartic: Array  # from the samples: the powers of the polynomial through the nodes, and its misses of the others
    hull: Array  # from the nodes: its Bernstein coefficients


class Route(NamedTuple):
    times: Array
    switches: Array  # the end of each segment; the last is infinite
    inputs: Array
    first_step: float
    longest_step: float
    depth: float  # a state's errors are relative to its size, down to this share of its peak


class RunPairs(NamedTuple):
    """Trajectories, each run once for the result and once more roughly, as its shadow."""

    starts: Array
    floors: Array  # the least size that each state's errors are measured against
    tolerances: Array  # of a step of the shadow; infinite for steps of a fixed length
    states: Array  # [trajectory, time], to be filled
    shadows: Array  # likewise
    peaks: Array  # [trajectory, block]: the largest sizes so far at the first of each `block` times, and at the end
    block: int
    records: Array  # [trajectory]: its steps, and the largest error of any
