"""The generated networks. Each is a function of the campaign's seed and its own index."""

from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from fractions import Fraction
from unittest.mock import patch

import numpy as np

import ratreal
from ratreal.exact.rings import Residues
from ratreal.models.shapes import AXES

STATES = {1: 12, 2: 33, 3: 33, 4: 20, 5: 2}
FORMS = {"paper": 45, "leaky rates": 20, "leaky voltages": 15, "general": 20}
INPUT_VALUES = {None: 30, 1: 15, 2: 45, 3: 10}
ACTIVATIONS = {"tanh": 46, "sigmoid": 20, "identity": 12, "relu": 8, "leaky_relu(1/8)": 4}
ACTIVATIONS |= dict.fromkeys(["softplus", "sin", "erf", "silu", "isru"], 2)


@dataclass(frozen=True)
class Case:
    """`seed` is the one given to `check`. `primes` are those that were multiplied into the weights."""

    index: int
    family: str
    arguments: dict
    seed: int
    is_compiled: bool
    takes_shortcuts: bool
    primes: frozenset = frozenset()

    def network(self):
        return ratreal.Network(**self.arguments)

    @contextmanager
    def engine(self):
        """Set the engine's switches for this case. Yields the set of primes that it goes on to use."""
        used, initialise = set(), Residues.__init__

        def recording(ring, prime, *arguments, **options):
            used.add(prime)
            initialise(ring, prime, *arguments, **options)

        with ExitStack() as stack:
            if self.family == "primes":
                stack.enter_context(patch.object(Residues, "__init__", recording))
            if self.is_compiled:
                stack.enter_context(patch("ratreal.jets.field.COMPILE_FROM", 0))
            if not self.takes_shortcuts:
                stack.enter_context(patch("ratreal.search.network.ranks.RankFinder.glance", lambda *_: False))
                stack.enter_context(patch("ratreal.proofs.network.ranks.saturation.Saturation._held", None))
            yield used

    def __str__(self):
        written = (f"{name}={_typed(value)!r}" for name, value in self.arguments.items())
        return f"check(Network({', '.join(written)}), seed={self.seed})"


def _typed(value):
    if np.ndim(value):
        return [_typed(item) for item in value]
    if isinstance(value, Fraction):
        return int(value) if value.denominator == 1 else str(value)
    return float(value) if isinstance(value, float) else value


def generate(seed, index):
    rng = np.random.default_rng([seed, index])
    family = list(FAMILIES)[index % len(FAMILIES)]
    draft = Draft(rng, density=rng.choice([0.3, 0.5, 0.7]) if family == "sparse" else 0.9)
    FAMILIES[family](draft)
    case = Case(index, family, draft.arguments(), int(rng.integers(2**32)), rng.random() < 0.25, rng.random() < 0.5)
    return _with_its_own_primes(case, draft) if family == "primes" else case


class Draft:
    """A network's arrays of fractions, for a family to edit."""

    def __init__(self, rng, density):
        self.rng, self._density = rng, density
        self.form, self.activation, states = (self._weighted(table) for table in (FORMS, ACTIVATIONS, STATES))
        neurons = int(rng.integers(1, 5)) if self.form == "general" else states
        inputs, outputs = 1 + (rng.random(2) < 0.2)
        self.sizes = {"states": states, "neurons": neurons, "inputs": int(inputs), "outputs": int(outputs)}
        self.arrays = self._of_its_form()
        self._has_floats = rng.random() < 0.75
        self.fixed = {"leaky rates": "L", "leaky voltages": "AL"}.get(self.form, "")
        if rng.random() < 0.8:
            self.arrays["x0"] = self.numbers(states)
        if count := self._weighted(INPUT_VALUES):
            grid = np.array(list(np.ndindex(*[4] * inputs))) - 1
            self.arrays["inputs"] = rng.choice(grid, count, replace=False).astype(object) * Fraction(1)

    def _weighted(self, table):
        return list(table)[self.rng.choice(len(table), p=np.array([*table.values()]) / sum(table.values()))]

    def _of_its_form(self):
        unit = np.eye(self.sizes["states"], dtype=object) * Fraction(1)
        if self.form == "paper":
            return self._drawn("ABC")
        if self.form == "leaky rates":
            return self._drawn("ABC" + self._some("b")) | {"L": -unit}
        if self.form == "leaky voltages":
            return self._drawn("WE" + self.rng.choice(["C", "H"]) + self._some("d")) | {"A": unit, "L": -unit}
        return self._drawn("ABCW" + self._some("LEHDbde"))

    def _some(self, names):
        return "".join(name for name in names if self.rng.random() < 0.5)

    def _drawn(self, names):
        return {name: self.numbers(*(self.sizes[axis] for axis in AXES[name])) for name in names}

    def numbers(self, *shape):
        rng = self.rng
        numerators = rng.choice([-3, -2, -1, 1, 2, 3], shape) * (rng.random(shape) < self._density)
        return np.frompyfunc(Fraction, 2, 1)(numerators.astype(object), rng.choice([1, 1, 2], shape).astype(object))

    def pick(self, names):
        """One of the named arrays that the network has, and that its form leaves free."""
        return self.arrays[self.rng.choice([name for name in names if name in self.arrays and name not in self.fixed])]

    def edit_entries(self, edit):
        """Replace one to three entries anywhere in the weights, x0 or the input values."""
        for _ in range(self.rng.integers(1, 4)):
            array = self.pick(self.arrays)
            place = self.rng.integers(array.size)
            array.flat[place] = edit(array.flat[place])

    def copy_row(self, sign):
        """Make the last neuron, the last state, or both, follow the first."""
        axes = [["neurons"], ["states"], ["neurons", "states"]][self.rng.integers(3)]
        for name, array in self.arrays.items():
            is_free = name != "inputs" and name not in self.fixed and len(array) > 1
            if is_free and (AXES[name][0] in axes or (AXES[name][0] == "neurons" and "W" not in self.arrays)):
                array[-1] = sign * array[0]

    def arguments(self):
        arrays = {name: array.copy() for name, array in self.arrays.items()}
        if "inputs" in arrays:
            arrays["inputs"] = np.array(list(dict.fromkeys(map(tuple, arrays["inputs"]))))
        if self._has_floats:
            arrays = {name: _in_floats(array) for name, array in arrays.items()}
        return arrays | {"activation": self.activation}


def _in_floats(array):
    """The same numbers as float64, if that holds them all."""
    is_held = all(abs(value) < 2**1023 and Fraction(float(value)) == value for value in array.flat)
    return array.astype(float) if is_held else array


def _singular(draft):
    for _ in range(draft.rng.integers(1, 3)):
        array = draft.pick("AWL")
        rank = max(min(array.shape) - int(draft.rng.integers(1, 3)), 1)
        array[:] = draft.numbers(len(array), rank) @ draft.numbers(rank, array.shape[1])


def _tied(draft):
    """Clones and sign flips; half of the time, also two states that everything reads alike."""
    sign = int(draft.rng.choice([1, -1]))
    if draft.rng.random() < 0.5:
        for name in "ACWH":
            if name in draft.arrays and name not in draft.fixed:
                draft.arrays[name][:, -1] = sign * draft.arrays[name][:, 0]
    draft.copy_row(sign)


def _saturated(draft):
    for _ in range(draft.rng.integers(1, 3)):
        draft.pick(["x0", "x0", "A", "B", "b", "E"])[...] *= int(draft.rng.choice([20, 40, 400, 10**4]))


def _equilibrium(draft):
    """x0 at rest for one input value, or for all. Paper-form sigmoids, for example, can only start at z = 0."""
    arrays, rng = draft.arrays, draft.rng
    states, inputs = draft.sizes["states"], draft.sizes["inputs"]
    x0 = arrays["x0"] = draft.numbers(states) * int(draft.form != "paper" and rng.random() < 0.5)
    if rng.random() < 0.4:
        for name in {"B", "E"} & set(arrays):
            arrays[name] *= 0
    if "inputs" in arrays:
        arrays["inputs"][0] = [Fraction(0)] * inputs
    if draft.form != "paper":
        rest = ratreal.Network(A=[[1]], activation=draft.activation).activation.value_at_zero or 0
        arrays["b"] = -arrays["A"] @ x0
        arrays["d"] = -rest * arrays.get("W", np.eye(states, dtype=object)).sum(axis=1) + Fraction(0)
        arrays["d"] -= arrays["L"] @ x0 if "L" in arrays else 0


def _extreme(draft):
    """Powers of two out to the ends of float64, as factors or as the only difference between two weights."""
    rng = draft.rng
    if rng.random() < 0.5:
        draft.copy_row(1)

    def edit(value):
        scale = Fraction(2) ** int(rng.choice([-1074, -300, -149, -53, -24, 53, 127, 300, 1020]))
        return value + scale if scale < 1 and rng.random() < 0.5 else value * scale

    draft.edit_entries(edit)


def _nearly_tied(draft):
    if draft.rng.random() < 0.5:
        draft.copy_row(1)


def _with_its_own_primes(case, draft):
    """Check the network once to learn which primes its seed draws, and then spoil weights with those."""
    with case.engine() as used:
        ratreal.check(case.network(), seed=case.seed)
    rng, planted = draft.rng, set()

    def edit(value):
        chosen = [prime for prime in sorted(used) if rng.random() < 0.6] or sorted(used)[:1]
        planted.update(chosen)
        factor = int(np.prod(np.array(chosen, dtype=object)))
        return [value * factor, value + factor, value / factor][rng.integers(3)]

    draft.edit_entries(edit)
    return replace(case, arguments=draft.arguments(), primes=frozenset(planted))


FAMILIES = {
    "sparse": lambda draft: None,
    "singular": _singular,
    "tied": _tied,
    "saturated": _saturated,
    "equilibrium": _equilibrium,
    "primes": _nearly_tied,
    "extreme": _extreme,
}
