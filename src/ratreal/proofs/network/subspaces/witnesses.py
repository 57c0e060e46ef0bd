"""The evidence for an upper bound, as plain data."""

from dataclasses import dataclass
from fractions import Fraction


@dataclass(frozen=True)
class Ties:
    """Each (neuron, leader, sign) says z_neuron = sign · z_leader.

    Sign 0 says that z_neuron = 0 or, from the x0 of a relu network, that it is never above 0.
    """

    links: tuple[tuple[int, int, int], ...] = ()


NO_TIES = Ties()


@dataclass(frozen=True)
class Basis:
    """A subspace in reduced echelon form: a row for each pivot, and (row, column, value) off the pivots."""

    pivots: tuple[int, ...]
    entries: tuple[tuple[int, int, Fraction], ...]


@dataclass(frozen=True)
class Generators:
    """The span of a relaxed closure's seeds and of these neurons' weights, whose echelon form may be enormous.

    `relations` is the echelon form of their transpose, which says how a few of them give the rest.
    Sparse ones come with `axes` instead: those join the span, and replace each generator that lies in them.
    """

    neurons: tuple[int, ...]
    relations: Basis | None = None
    axes: tuple[int, ...] | None = None


Subspace = Basis | Generators


@dataclass(frozen=True)
class Witness:
    """Everything found about one network. None stands for the whole space."""

    ties: Ties = NO_TIES
    observed: Subspace | None = None
    ties_from_x0: Ties = NO_TIES
    reached: Subspace | None = None
    observed_from_x0: Subspace | None = None
    steered: Subspace | None = None
    driven: Subspace | None = None
    reached_pairing: Basis | None = None
    steered_pairing: Basis | None = None
    forced: Subspace | None = None
