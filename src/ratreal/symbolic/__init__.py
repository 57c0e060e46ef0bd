"""Exact algebra on FLINT's polynomials: rational functions and systems, Lie derivatives, dependences."""

from ratreal.expressions.rational import RationalFunction
from ratreal.models.systems import RationalSystem
from ratreal.symbolic.lie import lie_bracket, lie_derivative

__all__ = ["RationalFunction", "RationalSystem", "lie_bracket", "lie_derivative"]
