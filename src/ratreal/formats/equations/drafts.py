"""What to say about a checkpoint that needs an equation: its keys, and equations that would fit them."""

import math
import re
from collections.abc import Mapping

from ratreal.errors import RatrealError
from ratreal.formats.arrays.weights import Weights
from ratreal.formats.equations.statements import DISCRETE_TIME
from ratreal.models.exact import Shape
from ratreal.models.network import ARRAY_NAMES

_BOOKKEEPING = re.compile(r"adam|optim|exp_avg|mask|connectivity|dale", re.IGNORECASE)
_INPUT = re.compile(r"(?<![a-z])in|inp|i2h|ih|sensor|^w_?i$|^[BE]$", re.IGNORECASE)
_OUTPUT = re.compile(r"out|read|h2o|fc|dec|head|^w_?o$|^[CH]$", re.IGNORECASE)
_START = re.compile(r"[xh]_?0$|init", re.IGNORECASE)
_BIAS = re.compile(r"bias|(?<![a-z])b(?![a-z])", re.IGNORECASE)
_TIME_CONSTANT = re.compile(r"(\w+\.)*taus?")
_CELLS = {1: "nn.RNN", 3: "GRU", 4: "LSTM"}


def needs_equation(weights: Weights) -> RatrealError:
    if {"kind", "format", "model"} <= weights.shapes.keys() and "certificate" in str(weights.text("kind")):
        return RatrealError("this is a certificate, not a model. Run: ratreal verify MODEL CERTIFICATE")
    keys = f"Its keys are:\n    {weights.listing(chr(10) + '    ')}"
    for key, shape in weights.shapes.items():
        if "weight_hh" in key and len(shape) == 2 and shape[1] and shape[0] / shape[1] in _CELLS:
            cell = _CELLS[shape[0] // shape[1]]
            kind = "a discrete-time" if cell == "nn.RNN" else "a gated, discrete-time"
            return RatrealError(f"the key {key!r} belongs to {kind} cell ({cell}). {DISCRETE_TIME}\n{keys}")
    unknown = next(key for key in weights.shapes if key not in (*ARRAY_NAMES, "activation"))
    lines = [
        f"this file needs an equation, because the key {unknown!r:.60} is not one of {' '.join(ARRAY_NAMES)} "
        "activation, and none is ever guessed. Pass --equation, or write a .rnn file.",
        keys,
    ]
    if drafts := draft_equations(weights.shapes):
        lines.append("These fit the shapes. Check the activation and time constant against the training code:")
        lines += ['    --equation "' + re.sub(r'(["$`\\])', r"\\\1", draft) + '"' for draft in drafts]
    else:
        lines.append("""For example: --equation "x' = -x + W @ tanh(x) + B @ u; y = C @ x; x(0) = 0\"""")
    return RatrealError("\n".join(lines))


class _Parts:
    """The keys that may be weights, each matrix to be taken once. `size` is the longest side of any."""

    def __init__(self, shapes: Mapping[str, Shape]) -> None:
        self._shapes = {
            key: shape
            for key, shape in shapes.items()
            if 1 <= len(shape) <= 2 and key.isprintable() and '"' not in key and not _BOOKKEEPING.search(key)
        }
        matrices = {key: shape for key, shape in self._shapes.items() if len(shape) == 2 and not _START.search(key)}
        self.size = max(map(max, matrices.values()), default=0)
        self.unused = {key: shape for key, shape in matrices.items() if self.size in shape}
        self._all_shapes = shapes

    def _weight(self, key: str) -> str:
        """torch.nn.utils.prune keeps a weight as NAME_orig, to be multiplied by NAME_mask."""
        mask = key.removesuffix("_orig") + "_mask"
        is_pruned = key.endswith("_orig") and self._all_shapes.get(mask) == self._shapes[key]
        return f"({_written(key)} * {_written(mask)})" if is_pruned else _written(key)

    def time_constant(self) -> str | None:
        fits = (key for key, shape in self._all_shapes.items() if shape in ((), (1,), (self.size,)))
        return next((_written(key) for key in fits if _TIME_CONSTANT.fullmatch(key)), None)

    def square(self) -> str | None:
        squares = (key for key, shape in self.unused.items() if shape == (self.size, self.size))
        if (key := min(squares, key=_is_named_for_an_end, default=None)) is None:
            return None
        del self.unused[key]
        return self._weight(key)

    def matrix(self, axis: int, pattern: re.Pattern[str] | None = None) -> str | None:
        """Turned so that it has `size` along `axis`."""
        for key in sorted(self.unused, key=lambda key: self.unused[key][axis] != self.size):
            if pattern is None or pattern.search(key):
                return self._weight(key) + ("" if self.unused.pop(key)[axis] == self.size else ".T")
        return None

    def vectors(self, pattern: re.Pattern[str], length: int) -> list[str]:
        fits = (key for key, shape in self._shapes.items() if math.prod(shape) == max(shape) == length)
        return [self._weight(key) for key in fits if key not in ("B", "E") and pattern.search(key)]

    def biases(self, length: int, most: int | None = None) -> str:
        return "".join(f" + {key}" for key in self.vectors(_BIAS, length)[:most])

    def output_offset(self, readout: str) -> str:
        key = readout.removesuffix(".T")
        outputs = next((min(shape) for name, shape in self._shapes.items() if self._weight(name) == key), self.size)
        return "" if outputs == self.size else self.biases(outputs, 1)


def draft_equations(shapes: Mapping[str, Shape]) -> list[str]:
    parts = _Parts(shapes)
    recurrent, into, out = parts.square(), parts.matrix(0, _INPUT), parts.matrix(1, _OUTPUT)
    bias = parts.biases(parts.size)
    if recurrent is None:
        widths = set(map(min, parts.unused.values()))
        tall, wide = parts.matrix(0), parts.matrix(1)
        if tall is None or wide is None or len(widths) > 1:
            return []
        if not (into or out):
            return [f"x' = {wide} @ tanh({tall} @ x{bias}){parts.biases(min(widths))}; y = x"]
        recurrent = f"{tall} @ {wide}"
    into, out = into or parts.matrix(0), out or parts.matrix(1)
    drive = (f" + {into} @ u" if into else "") + bias
    readout, offset = (f"{out} @ ", parts.output_offset(out)) if out else ("", "")
    start = f"; x(0) = {next(iter(parts.vectors(_START, parts.size)), '0')}"
    tau = parts.time_constant()
    forms = {f"-x + tanh({recurrent} @ x{drive})": "x", f"-x + {recurrent} @ tanh(x){drive}": "tanh(x)"}
    return [
        f"x' = {f'({field}) / {tau}' if tau else field}; y = {readout}{signal}{offset}{start}"
        for field, signal in forms.items()
    ]


def _is_named_for_an_end(key: str) -> bool:
    return bool(_INPUT.search(key) or _OUTPUT.search(key))


def _written(key: str) -> str:
    is_plain = re.fullmatch(r"[^\W\d]\w*(\.\w+)*", key) and key not in ("x", "u", "y") and not key.endswith(".T")
    return key if is_plain else f'"{key}"'
