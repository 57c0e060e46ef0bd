"""A limit on work that is counted, not timed, so that a seed gives the same result on any machine."""

from ratreal.watch import Tick


class RestEffort:
    """A unit is a few microseconds."""

    def __init__(self, units: float, tick: Tick) -> None:
        self.left, self.tick = units, tick

    def spend(self, units: float) -> None:
        self.left -= units
        self.tick()
