"""Simulating an ODE model, by SciPy's integrators."""

from collections.abc import Mapping

import numpy as np

from ratreal.analysis.simulate.request import SimulationRequest
from ratreal.analysis.simulate.result import Simulation
from ratreal.errors import RatrealError, located
from ratreal.models.ode import OdeModel
from ratreal.numeric.ode_accuracy import solve
from ratreal.numeric.odes import FloatOde, named_values


def simulate_ode(model: OdeModel, request: SimulationRequest) -> Simulation:
    floats, x0 = FloatOde(model, request.parameters), request.x0
    inputs = request.inputs(floats.first_input)
    if x0 is None or isinstance(x0, Mapping):
        with located("x0"):
            x0 = floats.initial_state(named_values(x0 or {}, floats.states))
    starts = request.starts(x0, len(floats.states))
    if request.step is not None:
        raise RatrealError("step: an ODE model is integrated with steps that adapt. Give a tolerance instead.")
    batch = floats.with_clock(np.atleast_2d(starts))
    scheme, found = solve(floats, inputs, request.times, batch, request.aim, request.scheme, request.watch)
    return request.result(found, scheme, starts, inputs, floats.outputs, (floats.states, model.inputs, model.outputs))
