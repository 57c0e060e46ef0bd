"""A random point, at which a Jacobian is taken exactly and then reduced modulo a random prime.

Constants such as tanh(2) and tanh(3) are algebraically dependent, so they never get values of their
own. All are rational in e^(1/D) and e^(i/D), which are independent (Lindemann and Weierstrass), and
those two go to random residues. A generic input u likewise gives u, e^(u/D) and e^(iu/D).
"""

import math
from collections.abc import Callable, Mapping, Sequence
from fractions import Fraction
from random import Random

from flint import fmpq, fmpq_mpoly, fmpz

from ratreal.errors import TooLarge
from ratreal.expressions.expansion import expand
from ratreal.expressions.expression import ARITHMETIC, Expression, evaluate, first_irrational, steps, symbols_in
from ratreal.expressions.rational import RationalFunction

COORDINATE_BITS = 80  # this and the next make `chance_of_zero` negligible at any degree that fits in memory
_PRIME_BITS = 128
# To prove a longer number prime takes more than a second, which no time limit could interrupt.
_MOST_PRIME_BITS = 600
# No polynomial in memory is longer than this, in bits.
_LONGEST = 2**48
_WAVES = ("exp", "tanh", "sin", "cos")


class JacobianPoint:
    """Values for the `states`, and then for the `constants`. A pole raises ZeroDivisionError: draw again."""

    def __init__(
        self, states: Sequence[str], constants: Mapping[str, Expression], rng: Random, tick: Callable[[], None]
    ) -> None:
        self._count, self._rng, self._tick = len(states), rng, tick
        meanings = list(constants.values())
        self._forms = {step: _linear_form(step) for step in steps(meanings) if step.operation in _WAVES}
        weights = [weight for form in self._forms.values() for weight in form.values()]
        self._scale = math.lcm(*(weight.denominator for weight in weights))
        # The degree of a common denominator of the constants, in the exponentials, is below this.
        stretch = int(4 * self._scale * sum(map(abs, weights))) * len(steps(meanings)) + 1
        if stretch.bit_length() > _MOST_PRIME_BITS:
            raise TooLarge("the weights inside the derived inputs are too long to evaluate exactly.")
        self._stretch = stretch
        self.prime = random_prime(_PRIME_BITS + stretch.bit_length(), rng, tick)
        self._bases: dict[tuple[str, bool], int] = {}
        coordinates = [rng.getrandbits(COORDINATE_BITS) for _ in states]
        self.values = [fmpq(value) for value in (*coordinates, *evaluate(meanings, self._residue))]

    def _residue(self, step: Expression, operands: list[int]) -> int:
        prime, operation = self.prime, step.operation
        if operation == "number":
            return self._divide(*step.detail.as_integer_ratio())
        if operation == "symbol":
            return self._rng.getrandbits(COORDINATE_BITS)
        if operation in ("exp", "tanh"):
            growth = self._exponential(step, is_imaginary=False)
            return growth if operation == "exp" else self._divide(growth**2 - 1, growth**2 + 1)
        if operation in ("sin", "cos"):
            turn, unit = self._exponential(step, is_imaginary=True), int(fmpz(prime - 1).sqrtmod(prime))
            return self._divide(*((turn**2 - 1, 2 * unit * turn) if operation == "sin" else (turn**2 + 1, 2 * turn)))
        if operation == "^":
            return pow(operands[0], int(step.detail), prime)
        if operation not in ARITHMETIC:
            raise TooLarge(f"the constant {step!r:.40} has no exact residue.")
        return self._divide(*operands) if operation == "/" else int(ARITHMETIC[operation](*operands) % prime)

    def _exponential(self, step: Expression, *, is_imaginary: bool) -> int:
        self._tick()
        result = 1
        for name, weight in self._forms[step].items():
            base = self._bases.setdefault((name, is_imaginary), self._rng.randrange(1, self.prime))
            result = result * pow(base, int(weight * self._scale), self.prime) % self.prime
        return result

    def _divide(self, above: int, below: int) -> int:
        if below % self.prime == 0:
            raise ZeroDivisionError
        return above * pow(below, -1, self.prime) % self.prime

    def _value(self, polynomial: fmpq_mpoly) -> int:
        self._tick()
        exact = polynomial(*self.values)
        return self._divide(int(exact.p % self.prime), int(exact.q % self.prime))

    def gradient(self, function: RationalFunction) -> list[int]:
        """The derivatives with respect to the states, times the denominator."""

        def partials(polynomial: fmpq_mpoly) -> list[int]:
            degrees = polynomial.degrees()[: self._count]
            return [self._value(polynomial.derivative(place)) if d > 0 else 0 for place, d in enumerate(degrees)]

        if function.is_polynomial:
            return partials(function.numerator)
        value = self._divide(self._value(function.numerator), self._value(function.denominator))
        pairs = zip(partials(function.numerator), partials(function.denominator), strict=True)
        return [(above - value * below) % self.prime for above, below in pairs]

    def chance_of_zero(self, degree: int, rows: int) -> float:
        """That a minor which is not zero vanishes here, if its `rows` functions have degrees that sum to `degree`."""
        by_point = Fraction(4 * degree, 2**COORDINATE_BITS) + Fraction(4 * degree * self._stretch, self.prime - 1)
        # The b-bit primes that are 1 mod 4 number more than 2^b / 4b, and few of them divide one coefficient.
        by_prime = Fraction(16 * rows * _LONGEST, self.prime)
        return float(by_point + by_prime)


def random_prime(bits: int, rng: Random, tick: Callable[[], None] = lambda: None) -> int:
    """Uniform among the primes of this length that are 1 mod 4, so that -1 has a square root."""
    while True:
        tick()
        candidate = fmpz(rng.getrandbits(bits - 3) * 4 + 1 + 2 ** (bits - 1))
        if candidate.is_probable_prime() and candidate.is_prime():
            return int(candidate)


def _linear_form(step: Expression) -> dict[str, Fraction]:
    """The weight of each symbol in a function's argument. The constant term is under the empty name."""
    if first_irrational(step.operands) is None:
        argument = expand(step.operands, symbols_in(step.operands))[0]
        if argument.is_polynomial and argument.degree <= 1:
            return {"".join(powers): weight for powers, weight in argument.terms(argument.numerator)}
    raise TooLarge(f"the constant {step!r:.40} has no exact residue.")
