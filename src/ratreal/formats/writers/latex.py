"""An embedding as a LaTeX fragment. It needs the amsmath package."""

import re

from ratreal.expressions.notation import POWER, Notation, Piece, split_name
from ratreal.formats.writers.listing import Embedded, list_embedding

_LINE = 160  # characters of source, which are about a line of print
_FUNCTIONS = {"atan": r"\arctan", "erf": r"\operatorname{erf}"}


class _Latex(Notation):
    pi = r"\pi"
    times = r" \cdot "

    def name(self, name: str) -> str:
        stem, indices = split_name(name)
        return f"{stem}_{{{','.join(indices)}}}" if indices else stem

    def call(self, function: str, argument: str) -> str:
        if function == "sqrt":
            return rf"\sqrt{{{argument}}}"
        name = _FUNCTIONS.get(function, rf"\xi_{{{function[2:]}}}" if function.startswith("xi") else f"\\{function}")
        return name + self.bracket(argument)

    def power(self, base: str, exponent: int) -> str:
        return f"{base}^{{{exponent}}}"

    def divide(self, above: Piece, below: Piece) -> str:
        if max(len(above.text), len(below.text)) > _LINE:
            return f"{self.operand(above, POWER)} / {self.operand(below, POWER)}"
        return rf"\frac{{{above.text}}}{{{below.text}}}"


def write_latex(embedding: Embedded) -> str:
    notation = _Latex()
    lines = [f"% The {embedding.kind} embedding: {embedding.system.summary}. Needs amsmath.", r"\allowdisplaybreaks"]
    for title, equations in list_embedding(embedding, notation).sections(embedding.system, notation):
        rows = [f"  {left} &= {_broken(right)}" for left, right in equations]
        lines += ["", re.sub(r"\bu = .*|\b[uF]\b|(?<=among ).*", r"$\g<0>$", title) + ":", r"\begin{align*}"]
        lines += [" \\\\\n".join(rows), r"\end{align*}"]
    # A product needs its dot only before a number.
    return re.sub(r" \\cdot (?!\d|\\frac\{\d)", r" \\, ", "\n".join(lines)) + "\n"


def _broken(text: str) -> str:
    """A long formula over several lines, broken before a sign that is outside all braces."""
    lines, depth = [""], 0
    for part in re.split(r"(?= [+-] )", text):
        if depth == 0 and lines[-1] and len(lines[-1]) + len(part) > _LINE:
            lines.append("")
        lines[-1] += part
        depth += part.count("{") - part.count("}")
    return " \\\\\n    &\\quad".join(lines)
