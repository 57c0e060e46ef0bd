"""Every way to damage one place in JSON data. Nothing here knows a field's name, so new fields are covered too."""

import copy
from collections import defaultdict
from decimal import Decimal
from fractions import Fraction
from typing import Any, NamedTuple

REMOVED = object()
_OTHER_TYPES = (
    None,
    True,
    False,
    0,
    0.5,
    Decimal("0.5"),
    float("nan"),
    "",
    "x",
    "\ud800",
    [],
    [[]],
    [None],
    {},
    {"": 0},
)
_REPEATS = 20_000
_NUMBERS = (0, 1, 2, 7, 23, 100, 2**13, 2**14, 2**20, 2**62 - 57, 2**63, 10**5000, -(2**62) + 1)
_FRACTIONS = ("0", "1/0", "1e999999999", "9" * 4000, f"1/{'9' * 4000}", "1/1048343", "١", " 1")


class Edit(NamedTuple):
    """`value` goes to `path`. The `kind` and the path without its indices say what has been covered."""

    path: tuple
    kind: str
    value: Any

    @property
    def field(self):
        return field_of(self.path)

    def applied(self, data):
        data = holder = copy.deepcopy(data)
        for key in self.path[:-1]:
            holder = holder[key]
        if self.value is REMOVED:
            del holder[self.path[-1]]
        else:
            holder[self.path[-1]] = copy.deepcopy(self.value)
        return data


def field_of(path):
    return ".".join(key if isinstance(key, str) else "*" for key in path)


def places(data, path=()):
    yield path, data
    if isinstance(data, dict | list):
        for key in data if isinstance(data, dict) else range(len(data)):
            yield from places(data[key], (*path, key))


class Donors:
    """The values that honest certificates hold, by field, and the keys that each kind of object may have."""

    def __init__(self, certificates):
        self.values, self.keys = defaultdict(dict), defaultdict(set)
        for certificate in certificates:
            for path, value in places(certificate):
                self.values[field_of(path)][repr(value)] = value
                self.keys[field_of(path)].update(value if isinstance(value, dict) else ())

    def some(self, path, rng, count):
        values = list(self.values[field_of(path)].values())
        return rng.sample(values, min(count, len(values)))


def edits(data, donors, rng):
    for path, value in places(data):
        if isinstance(value, dict):
            yield Edit((*path, "extra"), "invent", 1)
            for key in sorted(donors.keys[field_of(path)] - set(value)):
                yield from (Edit((*path, key), "insert", new) for new in donors.some((*path, key), rng, 2))
        if path:
            yield Edit(path, "delete", REMOVED)
            yield from (Edit(path, f"retype {place}", new) for place, new in enumerate(_OTHER_TYPES))
            yield from (Edit(path, f"perturb {place}", new) for place, new in enumerate(_perturbed(value)))
            yield from (Edit(path, "transplant", new) for new in donors.some(path, rng, 4) if new != value)
        if path and isinstance(value, list | dict):
            yield from (Edit(path, kind, new) for kind, new in _rearranged(value, rng))


def _perturbed(value):
    if isinstance(value, bool):
        return [not value]
    if isinstance(value, int):
        return [value + 1, value - 1, -value, 2 * value, value // 2, str(value), float(value), *_NUMBERS]
    if isinstance(value, float):
        return [-value, 0.0, 1e308, 5e-324, float("inf"), Decimal("1e999999"), Decimal("sNaN")]
    if not isinstance(value, str):
        return []
    try:
        number = Fraction(value) if len(value) < 4000 and "e" not in value else None
    except ValueError:
        number = None
    if number is None:
        return [value[:-1], value + "0", value.upper(), value * 1000]
    return [str(number + 1), str(-number), str(number + Fraction(1, 2**80)), *_FRACTIONS]


def _rearranged(value, rng):
    keys = list(value) if isinstance(value, dict) else range(len(value))
    for _ in range(min(6, len(keys) * (len(keys) - 1) // 2)):
        first, second = rng.sample(keys, 2)
        swapped, copied = copy.copy(value), copy.copy(value)
        swapped[first], swapped[second], copied[first] = value[second], value[first], value[second]
        yield from (("swap", swapped), ("copy a neighbour", copied))
    if isinstance(value, list) and value:
        yield from (("duplicate", value + value), ("duplicate one", [*value, rng.choice(value)]))
        yield "repeat", value[:1] * _REPEATS
