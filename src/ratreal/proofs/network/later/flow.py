"""The motion of a relu network through its linear regions, enclosed in balls with its derivative by the start.

Lemma. Let Λ bound the norm of every Jacobian, and let Λh ≤ 1/2. Over a step h the state moves by at most 2h|f|, so the
velocity changes by at most 2Λh|f|, which encloses each argument. If none that matters can be 0, the step is the
exponential of an affine field, for all starts nearby too. Otherwise, the state has moved by at most 2h|f|, and the step
is the identity plus a map with a Lipschitz constant of at most 2Λh. Such steps are taken only when they are tiny.

The neurons of a deep cell also read earlier ones. Given the sides of those, their arguments are affine too, so the same
holds layer by layer. An argument that is constant in a region cannot leave its side before an earlier one does.
"""

from dataclasses import dataclass
from fractions import Fraction

import numpy as np
from flint import arb, arb_mat, fmpq

from ratreal.exact.decisions import nonzero_rows
from ratreal.exact.rings import Array
from ratreal.models.activations import PiecewiseLinear
from ratreal.models.network import Network
from ratreal.proofs.network.input_values import Values
from ratreal.proofs.reading import Rejected
from ratreal.watch import checkpoint

PRECISION = 256
# Halvings of the longest step. Crossing a kink costs a few steps for each, and leaves an error of the shortest.
_HALVINGS = 48
_MOST_STEPS = 4000

Sides = tuple[bool, ...]


def balls(matrix: Array) -> arb_mat:
    return arb_mat(len(matrix), matrix.shape[1], [fmpq(*entry.as_integer_ratio()) for entry in matrix.flat])


@dataclass(frozen=True)
class AffinePiece:
    """The `field` acts on (x, 1). Its `jacobian`, and the differentials of the `outputs`, end in a column of zeros.

    So do the neurons' `arguments` act. `norms` has the size of each one's differential, if it matters and is not 0.
    """

    field: arb_mat
    jacobian: arb_mat
    outputs: arb_mat
    arguments: arb_mat
    norms: dict[int, arb]
    is_bias_positive: Sides


class ValidatedFlow:
    """`state` is the column (x, 1), and `sensitivity` has its derivative by x0 at the top left. Use `PRECISION`.

    `nested` times the neurons' values is added to their arguments. Only what lies below its diagonal counts.
    """

    def __init__(self, network: Network, values: Values, nested: Array | None = None) -> None:
        assert isinstance(network.activation, PiecewiseLinear)
        assert network.x0 is not None
        self._leak, self._size = network.activation.leak, network.states + 1
        m = self._arrays = {name: getattr(network, name).fractions() for name in "ABCLWEHbd"}
        inputs = [np.array(value, dtype=object) for value in values]
        self._arguments = [np.column_stack([m["A"], m["B"] @ u + m["b"]]) for u in inputs]
        self._drifts = [np.column_stack([m["L"], m["E"] @ u + m["d"]]) for u in inputs]
        self._argument_balls = list(map(balls, self._arguments))
        links = np.zeros((network.neurons,) * 2, dtype=object) if nested is None else np.tril(nested, -1)
        self._links = [[(k, row[k]) for k in np.flatnonzero(row).tolist()] for row in links]
        self._feeds = nonzero_rows(network.W.T) | nonzero_rows(network.H.T) | (links != 0).any(axis=0)
        steepest, gains = max(1, abs(self._leak)), abs(m["A"])
        for neuron, own in enumerate(self._links):
            gains[neuron] += sum(steepest * abs(weight) * gains[k] for k, weight in own)
        norm = (abs(m["L"]) + steepest * abs(m["W"]) @ gains).sum(axis=1).max()
        # Time is counted in steps of this length, for which Λh = 1/2.
        self._unit = arb(fmpq(*(1 / (2 * Fraction(norm or 1))).as_integer_ratio()))
        self._pieces: dict[tuple[int, Sides], AffinePiece] = {}
        self._exponentials: dict[tuple[int, Sides, int], arb_mat] = {}
        self._steps, self._last_sides = 0, [(False,) * network.neurons] * len(values)
        self.state = balls(np.array([*network.x0.fractions(), 1], dtype=object)[:, None])
        self.sensitivity = balls(np.eye(self._size, dtype=object))

    def piece(self, value: int) -> AffinePiece | None:
        """That of the present state under the input with this number, unless it may lie on a kink."""
        sides = self._sides(value)
        return None if sides is None else self._piece(value, sides)

    def hold(self, value: int, duration: int) -> None:
        left, halvings = duration << _HALVINGS, 0
        while left:
            checkpoint()
            self._steps += 1
            if self._steps > _MOST_STEPS:
                raise Rejected("the motion is too long, or stays too near a kink, to be followed")
            halvings = max(halvings - 2, 0, _HALVINGS + 1 - left.bit_length())
            halvings = self._step(value, halvings)
            left -= 1 << (_HALVINGS - halvings)

    def _step(self, value: int, least_halvings: int) -> int:
        """Take the longest step that stays in one region, or else the shortest. Returns its halvings."""
        sides = self._sides(value)
        velocity = self._velocity_at_kink(value) if sides is None else self._piece(value, sides).field * self.state
        speed = arb(max(abs(entry).upper() for entry in velocity.entries()))
        if sides is not None:
            piece = self._piece(value, sides)
            z, slopes = ((piece.arguments * column).entries() for column in (self.state, velocity))
            for halvings in range(least_halvings, _HALVINGS + 1):
                share = arb(2) ** -halvings
                step, change = self._unit * share, speed * share * arb(0, 1)
                ends = (z[j].union(z[j] + step * (slopes[j] + norm * change)) for j, norm in piece.norms.items())
                if all(end > 0 or end < 0 for end in ends):
                    if (key := (value, sides, halvings)) not in self._exponentials:
                        self._exponentials[key] = (piece.field * step).exp()
                    self.state = self._exponentials[key] * self.state
                    self.sensitivity = self._exponentials[key] * self.sensitivity
                    return halvings
        share = arb(2) ** -_HALVINGS
        step, change = self._unit * share, speed * share * arb(0, 1)
        self.state += velocity * step + self._blur(1, step * change)
        self.sensitivity += self._blur(self._size, share * arb(0, 1)) * self.sensitivity
        return _HALVINGS

    def _blur(self, width: int, ball: arb) -> arb_mat:
        return arb_mat([[ball] * width] * (self._size - 1) + [[arb(0)] * width])

    def _velocity_at_kink(self, value: int) -> arb_mat:
        leak, rates = fmpq(*self._leak.as_integer_ratio()), list[arb]()
        for direct, own in zip((self._argument_balls[value] * self.state).entries(), self._links, strict=True):
            z = sum((fmpq(*weight.as_integer_ratio()) * rates[k] for k, weight in own), direct)
            rates.append(leak * z + (1 - leak) * z.nonnegative_part())
        moves = balls(self._drifts[value]) * self.state + balls(self._arrays["W"]) * arb_mat(len(rates), 1, rates)
        return arb_mat([[entry] for entry in (*moves.entries(), arb(0))])

    def _sides(self, value: int) -> Sides | None:
        """A neuron that does not read the state is on the side of its bias, and one that feeds nothing on any.

        Each round puts one more layer right, and sides that give themselves again are the true ones.
        """
        while True:
            piece = self._piece(value, guess := self._last_sides[value])
            z = (piece.arguments * self.state).entries()
            sides = tuple(z[j] > 0 if j in piece.norms else side for j, side in enumerate(piece.is_bias_positive))
            if sides == guess:
                return sides if all(z[j] > 0 or z[j] < 0 for j in piece.norms) else None
            self._last_sides[value] = sides

    def _piece(self, value: int, sides: Sides) -> AffinePiece:
        if (value, sides) not in self._pieces:
            m, arguments = self._arrays, self._arguments[value].copy()
            slopes = np.array([1 if side else self._leak for side in sides], object)
            for neuron, own in enumerate(self._links):
                arguments[neuron] += sum(weight * slopes[k] * arguments[k] for k, weight in own)
            rates, sizes = slopes[:, None] * arguments, abs(arguments[:, :-1]).sum(axis=1)
            field = np.vstack([self._drifts[value] + m["W"] @ rates, np.zeros(self._size, dtype=object)])
            outputs = np.column_stack([m["C"] + m["H"] @ rates[:, :-1], np.zeros(len(m["C"]), dtype=object)])
            jacobian = field * (np.arange(self._size) < self._size - 1)
            norms = {j: size for j, size in enumerate(balls(sizes[:, None]).entries()) if sizes[j] and self._feeds[j]}
            self._pieces[value, sides] = AffinePiece(
                balls(field), balls(jacobian), balls(outputs), balls(arguments), norms, tuple(arguments[:, -1] > 0)
            )
        return self._pieces[value, sides]
