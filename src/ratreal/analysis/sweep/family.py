"""Families of random networks."""

import numbers
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ratreal.analysis.sweep.tasks import FamilyMember, Settings, Task
from ratreal.arguments import checked_integer
from ratreal.errors import RatrealError
from ratreal.limits import check_shape
from ratreal.models.activations import as_activation
from ratreal.models.network import Network
from ratreal.seeds import resolve_seed

MAX_SEEDS = 10**9


def random_network(size: int, *, sparsity: float = 0, seed: int = 0, activation: str = "tanh") -> Network:
    """The member of a sweep's family: x' = σ(A x + B u), y = C x, with u in {0, 1} and one output.

    A, B, C and x0 are normal with variance 1/size, in float32. Each entry of A is then set to zero
    with probability `sparsity`.

    >>> random_network(16, sparsity=0.5, seed=3)
    <Network: 16 states, 16 tanh neurons, 1 input taking 2 values, 1 output>
    """
    size, sparsity = _size(size), _sparsity(sparsity)
    rng = np.random.default_rng([size, resolve_seed(seed)])
    shapes = (size, size), (size, 1), (1, size), (size,)
    A, B, C, x0 = ((rng.standard_normal(shape) / np.sqrt(size)).astype(np.float32) for shape in shapes)
    A[rng.random(A.shape) < sparsity] = 0
    return Network(A=A, B=B, C=C, x0=x0, inputs=[0, 1], activation=activation)


@dataclass(frozen=True)
class Family:
    sizes: Sequence[int]
    sparsities: Sequence[float]
    seeds: Sequence[int]
    activation: str

    def __len__(self) -> int:
        return len(self.sizes) * len(self.sparsities) * len(self.seeds)

    def tasks(self, settings: Settings) -> Iterator[Task]:
        suffix = "" if self.activation == "tanh" else f", activation={self.activation!r}"
        for size in self.sizes:
            for sparsity in self.sparsities:
                for seed in self.seeds:
                    name = f"random_network({size}, sparsity={sparsity}, seed={seed}{suffix})"
                    yield Task(name, FamilyMember(size, sparsity, seed, self.activation), settings)


def family_of(sizes: object, sparsity: object, seeds: object, activation: object) -> Family:
    if sizes is None:
        if any(option is not None for option in (sparsity, seeds, activation)):
            raise RatrealError("sparsity, seeds and activation describe random networks. Give their sizes too.")
        return Family((), (), (), "tanh")
    if not isinstance(activation, str | None):
        raise RatrealError("a sweep takes an activation by its name, such as 'sigmoid'.")
    family = Family(
        list(dict.fromkeys(map(_size, _several(sizes)))),
        list(dict.fromkeys(map(_sparsity, _several(0 if sparsity is None else sparsity)))),
        _seeds(1 if seeds is None else seeds),
        as_activation("tanh" if activation is None else activation).name,
    )
    if not family:
        raise RatrealError("the family is empty. Give at least one size, sparsity and seed.")
    return family


def _several(value: object) -> Iterable[object]:
    return value if isinstance(value, Iterable) and not isinstance(value, str) else [value]


def _size(value: object) -> int:
    size = checked_integer("a size", value, 1)
    check_shape((size,))
    return size


def _sparsity(value: object) -> float:
    if not isinstance(value, numbers.Real) or value < 0 or not value <= 1:
        raise RatrealError(
            f"a sparsity is {value!r:.40}. Give the fraction of connections that are absent, from 0 to 1."
        )
    return abs(float(value))


def _seeds(value: object) -> Sequence[int]:
    """A range stays a range, so that a long one takes no memory."""
    seeds = range(int(value)) if isinstance(value, numbers.Integral) else value
    if not isinstance(seeds, range):
        return list(dict.fromkeys(resolve_seed("None" if seed is None else seed) for seed in _several(seeds)))
    if seeds[MAX_SEEDS:]:
        raise RatrealError(f"there are more seeds than the limit of {MAX_SEEDS:,}. Give fewer.")
    for end in (*seeds[:1], *seeds[-1:]):
        resolve_seed(end)
    return seeds
