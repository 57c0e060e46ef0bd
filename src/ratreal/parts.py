"""The classes of what models are made of. They are read from a model's attributes, and not made by hand."""

from ratreal.exact.arrays import Exact
from ratreal.expressions.differential import DifferentialSystem
from ratreal.expressions.expression import Expression
from ratreal.models.experiments import Event, Experiment, Measurement, Period, Switch
from ratreal.models.ode import Formulas, Mode
from ratreal.variables import Variables

__all__ = [
    "DifferentialSystem",
    "Event",
    "Exact",
    "Experiment",
    "Expression",
    "Formulas",
    "Measurement",
    "Mode",
    "Period",
    "Switch",
    "Variables",
]
