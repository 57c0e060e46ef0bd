"""The seed of a computation that draws at random."""

import secrets

from ratreal.arguments import checked_integer

# The most that a probable answer may leave to chance.
ERROR_BOUND = 1e-9


def resolve_seed(seed: object) -> int:
    """The caller's seed, or a fresh one to report. Global random state is never touched."""
    return secrets.randbits(32) if seed is None else checked_integer("the seed", seed, 0)
