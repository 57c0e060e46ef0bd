"""What to say about a weight file that needs an equation: its keys, and equations that fit them or why none does."""

import re
from collections.abc import Mapping

from ratreal.errors import RatrealError
from ratreal.exact.arrays import Shape
from ratreal.formats.arrays.weights import Weights
from ratreal.formats.equations.drafts import draft_equations
from ratreal.formats.equations.roles import NoDraft, is_record
from ratreal.formats.equations.statements import DISCRETE_TIME
from ratreal.models.activations import as_activation

_ACTIVATION = re.compile(r"(.*\.)?(activation|non_?linearity|act|phi)(_?(fn|func|function|name))?", re.IGNORECASE)
# By the number of blocks that the recurrent matrix stacks.
_CELLS = {1: "nn.RNN", 3: "GRU", 4: "LSTM"}
_EXAMPLE = "x' = -x + W @ tanh(x) + B @ u; y = C @ x; x(0) = 0"


def needs_equation(weights: Weights, cause: str) -> RatrealError:
    if {"kind", "format", "model"} <= weights.entries.keys() and "certificate" in str(weights.text("kind")):
        return RatrealError("this is a certificate, not a model. Run: ratreal verify MODEL CERTIFICATE")
    keys = f"Its keys are:\n    {weights.listing(chr(10) + '    ')}"
    shapes = {
        key: entry.shape
        for key, entry in weights.inventory.items()
        if 0 not in entry.shape and not is_record(key, entry.shape, entry.holds() != "other")
    }
    if found := _discrete_cell(shapes):
        key, cell = found
        kind = "a discrete-time" if cell == "nn.RNN" else "a gated, discrete-time"
        return RatrealError(f"the key {key!r} belongs to {kind} cell ({cell}). {DISCRETE_TIME}\n{keys}")
    remedy = "Pass --equation, or write a .rnn file."
    lines = [f"this file needs an equation, because {cause}, and none is ever guessed. {remedy}", keys]
    try:
        if unread := next((key for key in shapes if weights.inventory[key].holds() != "numbers"), None):
            raise NoDraft(f"{unread!r:.60} may belong in it, but is not an array of numbers")
        drafts = draft_equations(shapes, _stored_activation(weights))
    except NoDraft as reason:
        lines += [f"No equation is drafted: {reason}.", f'One looks like: --equation "{_EXAMPLE}"']
    else:
        lines.append("These use every weight. Check form, activation, scales and transposes in the training code:")
        lines += ['    --equation "' + re.sub(r'(["$`\\])', r"\\\1", draft) + '"' for draft in drafts]
    return RatrealError("\n".join(lines))


def _discrete_cell(shapes: Mapping[str, Shape]) -> tuple[str, str] | None:
    """A key of one of PyTorch's cells, or of a gated one of Keras, and the cell's name."""
    matrices = {key: shape for key, shape in shapes.items() if len(shape) == 2}
    # The widest first, since weight_norm keeps a column of lengths under a like name.
    for key in sorted(matrices, key=lambda key: -matrices[key][1]):
        rows, columns = matrices[key]
        if "weight_hh" in key:
            # A projection narrows the matrix.
            layer = re.split(r"parametrizations|weight_hh", key)[0]
            if any(other.startswith(layer) and "weight_hr" in other for other in matrices):
                return key, "LSTM"
            if rows / columns in _CELLS:
                return key, _CELLS[rows // columns]
        elif "recurrent_kernel" in key and columns > rows and columns / rows in _CELLS:
            return key, _CELLS[columns // rows]
    return None


def _stored_activation(weights: Weights) -> str:
    """The one that the file names, or else tanh."""
    names = set()
    for key in filter(_ACTIVATION.fullmatch, weights.entries):
        try:
            names.add(as_activation(str(weights.text(key)).lower()).name)
        except RatrealError:
            raise NoDraft(f"{key!r:.60} does not name a known activation") from None
    if len(names) > 1:
        raise NoDraft(f"the file names several activations: {', '.join(sorted(names))}")
    return names.pop() if names else "tanh"
