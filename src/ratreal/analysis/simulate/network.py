"""Simulating a network, by composing the exact flows of its neurons."""

import math
from collections.abc import Mapping

import numpy as np

from ratreal.analysis.simulate.request import DEFAULT_TOLERANCE, SimulationRequest
from ratreal.analysis.simulate.result import Simulation
from ratreal.errors import RatrealError
from ratreal.models.network import Network
from ratreal.numeric.accuracy import at_fixed_step, within_tolerance
from ratreal.numeric.networks import in_floats
from ratreal.numeric.schemes import as_scheme
from ratreal.numeric.tiles import Job


def simulate_network(network: Network, request: SimulationRequest) -> Simulation:
    if request.parameters is not None and not (isinstance(request.parameters, Mapping) and not request.parameters):
        raise RatrealError("parameters: a network has none. Leave them out.")
    floats, x0 = in_floats(network), request.x0
    inputs = request.inputs(floats.first_input)
    if isinstance(x0, Mapping):
        raise RatrealError("x0: a network's states have no names. List their values in order.")
    if x0 is None and floats.x0 is None:
        request.notes.append("The model has no initial state, so x starts at 0.")
    if x0 is None:
        x0 = np.zeros(network.states) if floats.x0 is None else floats.x0
    starts, scheme = request.starts(x0, network.states), as_scheme(request.scheme)
    step, batch = float(request.step or math.inf), np.atleast_2d(starts)
    job = Job(floats, inputs, request.times, scheme, request.aim, step, request.threads, request.watch)
    found = within_tolerance(job, batch) if request.aim else at_fixed_step(job, batch, DEFAULT_TOLERANCE)
    return request.result(found, scheme.name, starts, inputs, floats.outputs)
