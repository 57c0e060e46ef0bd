"""Networks written as equations: `.rnn` files and `--equation`."""

import itertools
from collections.abc import Sequence
from contextlib import nullcontext

from ratreal.errors import limits_only
from ratreal.exact.arrays import Exact, Zeros, concatenate
from ratreal.exact.conversion import as_exact
from ratreal.formats.arrays.weights import Weights
from ratreal.formats.equations import signals
from ratreal.formats.equations.evaluation import Evaluator
from ratreal.formats.equations.signals import Signal, Source
from ratreal.formats.equations.sizes import SizeClues
from ratreal.formats.equations.statements import Statements
from ratreal.formats.grammar import syntax
from ratreal.formats.grammar.syntax import Node, TextError, names_in, pointing_at
from ratreal.limits import check_input_count, check_shape, shape_text
from ratreal.models.activations import IDENTITY
from ratreal.models.network import Network

Columns = Sequence[tuple[Source, int]]


def build_network(statements: Statements, weights: Weights | None) -> Network:
    if weights is not None:
        weights.check_limits(statements.named_keys())
    # Reading the numbers may take minutes and gigabytes, and most limits show in the shapes alone.
    with limits_only():
        network = _network(statements, rehearsal := Evaluator(weights, is_rehearsal=True))
        if not rehearsal.has_unread:
            return network
    return _network(statements, Evaluator(weights))


def _network(statements: Statements, evaluator: Evaluator) -> Network:
    varying = _define_constants(statements, evaluator)
    states, inputs, rows = _sizes_and_input_values(statements, evaluator, varying)
    evaluator.names |= {"x": Signal.of("x", states), "u": Signal.of("u", inputs)}
    for name, node in varying.items():
        evaluator.names[name] = evaluator.value(node)
    arrays = _weights(statements, evaluator, states, inputs)
    if (start := statements.roles.get("x(0)")) is not None:
        arrays["x0"] = _initial_state(evaluator.constant(start, "x(0)"), states, start)
    values = statements.input_values
    with nullcontext() if values is None else pointing_at(values.offset):
        return Network(**arrays, inputs=rows, activation=evaluator.activation or IDENTITY)


def _define_constants(statements: Statements, evaluator: Evaluator) -> dict[str, Node]:
    """Returns the other definitions, which use x or u."""
    varying: dict[str, Node] = {}
    for name, node in statements.definitions_in_order().items():
        if any(used in ("x", "u") or used in varying for used in names_in(node)):
            varying[name] = node
        else:
            evaluator.names[name] = evaluator.value(node)
    for fixed, role in ((statements.roles.get("x(0)"), "x(0)"), (statements.input_values, "the input values")):
        if fixed is not None and not names_in(fixed).isdisjoint({"x", "u", *varying}):
            raise TextError(fixed.offset, f'{role} cannot depend on x or u. To mean a key, quote it: "x".')
    return varying


def _sizes_and_input_values(
    statements: Statements, evaluator: Evaluator, varying: dict[str, Node]
) -> tuple[int, int, Exact | None]:
    values, clues = statements.input_values, SizeClues(evaluator, varying)
    states = clues.states(statements.roles["x'"], statements.roles.get("x(0)"))
    shape = () if values is None else evaluator.shape(values)
    inputs = clues.inputs(states, shape[1] if len(shape) == 2 else None)
    check_shape((states, inputs))
    if values is None:
        return states, inputs, None
    if not clues.uses_input:
        raise TextError(values.offset, "input values are listed, but no equation uses u. Use u, or drop this line.")
    with pointing_at(values.offset):
        if not isinstance(values, syntax.SetLiteral):
            check_input_count(max(shape[:1], default=1))
        listed = evaluator.constant(values, "the input values")
        is_range = isinstance(values, syntax.SetLiteral) and listed.ndim == 1
        return states, inputs, _combinations(listed, inputs) if is_range else listed


def _weights(statements: Statements, evaluator: Evaluator, states: int, inputs: int) -> dict[str, Exact]:
    velocity, output = (_signal(evaluator, statements.roles[role]) for role in ("x'", "y"))
    if velocity.size != states:
        problem = f"x' is {shape_text(velocity.shape)}, but the weights take {states} states. Check the shapes."
        raise TextError(statements.roles["x'"].offset, problem)
    layers = list(evaluator.layers)
    neurons = [(index, layer.size) for index, layer in enumerate(layers)]
    check_shape((sum(size for _, size in neurons),))
    x, u = [("x", states)], [("u", inputs)]
    return {
        **dict(zip("ABb", (_block(layers, x), _block(layers, u), _offsets(layers)), strict=True)),
        **dict(zip("LWEd", _parts(velocity, x, neurons, u), strict=True)),
        **dict(zip("CHDe", _parts(output, x, neurons, u), strict=True)),
    }


def _signal(evaluator: Evaluator, node: Node) -> Signal:
    with pointing_at(node.offset):
        return signals.as_signal(evaluator.value(node))


def _parts(signal: Signal, *groups: Columns) -> list[Exact]:
    return [*(_block([signal], group) for group in groups), signal.offset]


def _block(rows: list[Signal], columns: Columns) -> Exact:
    """The matrix with a block of rows for each signal, and a block of columns for each source."""
    if not rows or not columns:
        return Zeros((sum(row.size for row in rows), sum(size for _, size in columns)))
    blocks = ([row.terms.get(source, Zeros((row.size, size))) for source, size in columns] for row in rows)
    return concatenate([parts[0] if len(parts) == 1 else concatenate([p.T for p in parts]).T for parts in blocks])


def _offsets(layers: list[Signal]) -> Exact:
    return concatenate([Zeros((0,)), *(layer.offset for layer in layers)])


def _initial_state(value: Exact, states: int, node: Node) -> Exact:
    vector = signals.as_vector(value)
    if vector is None or vector.size not in (1, states):
        problem = f"x(0) is {shape_text(value.shape)}, but there are {states} states. Give one number, or one each."
        raise TextError(node.offset, problem)
    return vector.broadcast_to((states,))


def _combinations(listed: Exact, inputs: int) -> Exact:
    """A set of numbers is the range of each input on its own."""
    levels = list(dict.fromkeys(listed.fractions().tolist()))
    check_input_count(len(levels) ** min(inputs, 64))
    return as_exact(list(itertools.product(levels, repeat=inputs)))
