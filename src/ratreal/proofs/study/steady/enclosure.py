"""A steady state in balls, and the derivatives of any steady state by the unknowns.

Lemma (Krawczyk, 1969). Let F be analytic on a box X around c, and Y any matrix. If c - Y F(c) + (I - Y F'(X)) (X - c)
lies inside X, then it holds the only zero of F in X, where F' is invertible. That zero moves analytically with the
unknowns θ, by dx/dθ = -(∂F/∂x)^-1 ∂F/∂θ. So a rank there is a lower bound near these values of θ.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, TypeVar

from flint import arb, arb_mat, nmod_mat

from ratreal.expressions.expression import Expression
from ratreal.proofs.ode.trials import Singular
from ratreal.proofs.study.points import Dual, Gradient, RealPoint, ResiduePoint
from ratreal.watch import Tick

AnyPoint = TypeVar("AnyPoint", RealPoint, ResiduePoint)

# From a float's accuracy Newton's method needs under ten steps. The rest are for a rough guess.
_MOST_STEPS = 30


def enclosed(
    point: RealPoint, names: Sequence[str], equations: Sequence[Expression], near: Sequence[float], tick: Tick
) -> list[arb]:
    """The zero to which Newton's method leads from `near`. Raises `Singular` if the test fails."""
    with point.arithmetic():
        centre = arb_mat(len(names), 1, list(near))
        radius = (arb(max(map(abs, near)) or 1) / 2 ** (point.precision // 2)).upper()
        for _ in range(_MOST_STEPS):
            tick()
            values, slopes = _linearised(point, names, equations, centre.entries())
            inverse = _solution(slopes.mid(), _identity(len(names)), algorithm="approx").mid()
            if all(abs(entry) * 2**16 < radius for entry in (inverse * values).entries()):
                break
            centre = (centre - inverse * values).mid()
        else:
            raise Singular
        offsets = arb_mat(len(names), 1, [arb(0, radius)] * len(names))
        slopes = _linearised(point, names, equations, (centre + offsets).entries())[1]
        moves = (_identity(len(names)) - inverse * slopes) * offsets - inverse * values
        if not all(abs(entry) < radius for entry in moves.entries()):
            raise Singular
        return list((centre + moves).entries())


def with_rest(
    point: AnyPoint, names: Sequence[str], equations: Sequence[Expression], values: Sequence[Any]
) -> AnyPoint:
    """With the `names` given these values, which are a zero of the equations. Raises `Singular` unless it is simple."""
    gradients: list[Gradient] = [gradient for _, gradient in _duals(point, names, equations, values)]
    columns: list[str] = sorted({name for gradient in gradients for name in gradient}.difference(names))

    def matrix(own: Sequence[str]) -> Any:
        entries: list[Any] = [gradient.get(name, 0) for gradient in gradients for name in own]
        if isinstance(point, ResiduePoint):
            return nmod_mat(len(names), len(own), [*map(int, entries)], point.prime)
        return arb_mat(len(names), len(own), entries)

    with point.arithmetic():
        rows = _solution(-matrix(names), matrix([*columns, ""])).tolist()  # no matrix may be empty
    given = {n: (v, dict(zip(columns, row, strict=False))) for n, v, row in zip(names, values, rows, strict=True)}
    return replace(point, given={**point.given, **given})


def _duals(point: AnyPoint, names: Sequence[str], equations: Sequence[Expression], values: Sequence[Any]) -> list[Dual]:
    own = {name: (value, {name: 1}) for name, value in zip(names, values, strict=True)}
    return replace(point, given={**point.given, **own}).duals(equations)


def _linearised(
    point: RealPoint, names: Sequence[str], equations: Sequence[Expression], values: Sequence[arb]
) -> tuple[arb_mat, arb_mat]:
    duals = _duals(point, names, equations, values)
    slopes = [[gradient.get(name, 0) for name in names] for _, gradient in duals]
    return arb_mat([[value] for value, _ in duals]), arb_mat(slopes)


def _identity(size: int) -> arb_mat:
    return arb_mat([[int(row == column) for column in range(size)] for row in range(size)])


def _solution(matrix: Any, sides: Any, **options: str) -> Any:
    try:
        return matrix.solve(sides, **options)
    except ZeroDivisionError:
        raise Singular from None
