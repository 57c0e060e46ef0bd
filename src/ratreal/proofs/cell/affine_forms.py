"""A small cell of relus as matrices: its arguments, update and output are affine in x, u and the neurons' values."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ratreal.exact.arrays import Exact
from ratreal.exact.rings import Array
from ratreal.models.activations import Activation
from ratreal.models.cell import Cell, run_cell
from ratreal.proofs.cell.regions.program import LinearSteps, TwoSidedProgram
from ratreal.proofs.network.later.courses import MOST_NEURONS, MOST_STATES
from ratreal.proofs.reading import Rejected


class FormInNeurons(NamedTuple):
    """Arrays of fractions, with a row for each entry."""

    of_state: Array
    of_input: Array
    of_neurons: Array
    offset: Array


class ReluForms(NamedTuple):
    """The neurons are in the order of the steps of `program`, so each argument reads only earlier ones."""

    program: Cell
    arguments: FormInNeurons
    update: FormInNeurons
    output: FormInNeurons


class _Coefficients(LinearSteps):
    """Each entry is a row of coefficients: of x, of u, of the neurons' values, and of 1."""

    def __init__(self, cell: Cell) -> None:
        self._ends = np.cumsum([cell.states, cell.input_count, cell.neurons])
        self.x, self.u, self._neurons, self._one = np.split(np.eye(self._ends[-1] + 1, dtype=object), self._ends)
        self.arguments = self._one[:0]

    def constant(self, vector: Exact) -> Array:
        return np.asarray(vector.fractions()[:, None] * self._one)

    def matmul(self, matrix: Exact, value: Array) -> Array:
        return np.asarray(matrix.fractions() @ value)

    def activate(self, activation: Activation, value: Array, place: int) -> Array:
        self.arguments = np.concatenate([self.arguments, value])
        return self._neurons[len(self.arguments) - len(value) : len(self.arguments)]

    def form(self, rows: Array) -> FormInNeurons:
        of_state, of_input, of_neurons, offsets = np.split(rows, self._ends, axis=1)
        return FormInNeurons(of_state, of_input, of_neurons, offsets[:, 0])


def relu_forms(cell: Cell) -> ReluForms:
    if cell.states > MOST_STATES or cell.neurons > MOST_NEURONS or len(cell.activations) != 1:
        raise Rejected("only a small cell with one activation can be written as a network")
    linear = TwoSidedProgram.of(replace(cell, is_discrete=False))
    if not linear.is_piecewise_linear or not linear.cell.neurons:
        raise Rejected("only relus can be written as a network")
    rows = _Coefficients(program := linear.cell)
    values = run_cell(program, rows, rows.x, rows.u)
    return ReluForms(program, *map(rows.form, (rows.arguments, values[program.update], values[program.output])))
