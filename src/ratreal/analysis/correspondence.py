"""How the states of two networks with the same input-output map go together."""

from dataclasses import dataclass
from fractions import Fraction
from itertools import islice
from typing import Any

import numpy as np

from ratreal.exact.scalars import fraction_text
from ratreal.proofs.network.reduction.steps import Affine
from ratreal.storable import storable

_SHOWN_LINES = 6
_SHOWN_TERMS = 3


@storable
@dataclass(frozen=True, repr=False)
class Correspondence:
    """Under the same input, the first state is x = `x`(s) and the second z = `z`(s) for one s(t).

    `parameters` names the entries of s. Most are states of one of the networks.
    """

    parameters: tuple[str, ...]
    x: Affine
    z: Affine

    def to_json(self) -> dict[str, Any]:
        sides = {"x": self.x, "z": self.z}
        return {"parameters": list(self.parameters)} | {
            letter: [{name: fraction_text(value) for name, value in row.items()} for row in side.rows(self.parameters)]
            for letter, side in sides.items()
        }

    def __repr__(self) -> str:
        lines = []
        own = set(self.parameters)
        for letter, side in (("z", self.z), ("x", self.x)):
            others = [index for index in range(len(side.offset)) if f"{letter}[{index}]" not in own]
            shown = np.array(others[: _SHOWN_LINES // 2 + (len(others) == _SHOWN_LINES // 2 + 1)], dtype=np.int64)
            rows = Affine(side.matrix[shown], side.offset[shown]).rows(self.parameters)
            lines += [f"  {letter}[{index}] {_written(row)}" for index, row in zip(shown, rows, strict=True)]
            if len(others) > len(shown):
                lines.append(f"  … and {len(others) - len(shown)} more of {letter}, which --json gives")
        if "s[0]" in own:
            lines.append("  The s[k] are coordinates on the subspace in which both networks move.")
        return "\n".join(lines)


def _written(row: dict[str, Fraction]) -> str:
    terms, relation = [], "="
    for name, value in islice(row.items(), _SHOWN_TERMS):
        size = fraction_text(abs(value))
        if len(size) > 9:
            size, relation = _approximately(abs(value)), "≈"
        terms.append(
            f"{'-' if value < 0 else '+'} {size if name == '1' else name if size == '1' else f'{size} {name}'}"
        )
    text = " ".join(terms).removeprefix("+ ") or "0"
    return f"{relation} {'-' + text[2:] if text.startswith('- ') else text}{' + …' * (len(row) > _SHOWN_TERMS)}"


def _approximately(value: Fraction) -> str:
    return f"{float(value):.4g}" if 1e-300 < value < 1e300 else "(…)"
