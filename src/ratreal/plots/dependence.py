"""The dependence graph, a generator a row: the tree of derivatives, then its circuit, then the states it sees.

Circuits are nearly complete bipartite graphs, which arrows would turn into a tangle; so they are dots.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from ratreal.plots import new_figure
from ratreal.symbolic.closure import Generator

_BASIS, _DEPENDENT, _SEEN, _GRID = "#1f5fa8", "#c4561d", "#4d4d4d", "#e3e3e3"
_MOST_ROWS = 80
_MOST_NAMED = 48
_CELL = 0.24
# Users' names are text, whatever signs they hold.
_TEXT = {"parse_math": False, "fontsize": 9}


def draw_dependences(
    generators: Sequence[Generator], states: Sequence[str], letters: Mapping[str, str], title: str
) -> Any:
    if not generators:
        return _draw_nothing(title)
    rows = _depth_first(generators[:_MOST_ROWS])
    basis = [generator.label for generator in rows if generator.circuit is None]
    has_circuits = any(generator.circuit for generator in rows)
    indent = min(0.42, 4 / (1 + max((len(generator.word) for generator in rows), default=0)))
    tree_width = max((indent * len(g.word) + 0.085 * len(g.label) + 0.5 for g in rows), default=0)
    widths = [max(tree_width, 1.8), *([_width(basis)] if has_circuits else []), _width(states)]
    labels = [*(basis if has_circuits else ()), *states]
    figure = new_figure(max(sum(widths) + 0.6, 7), _CELL * len(rows) + 1.7 + 0.075 * max(map(len, labels), default=0))
    panels = figure.subplots(1, len(widths), width_ratios=widths, sharey=True)
    _draw_tree(panels[0], rows, indent, widths[0])
    if has_circuits:
        needs = [generator.circuit or () for generator in rows]
        _draw_dots(panels[1], basis, needs, "Basis elements needed", _DEPENDENT, "o")
    _draw_dots(panels[-1], states, [generator.states for generator in rows], "States seen", _SEEN, "s")
    panels[0].set_ylim(max(len(rows), 1) - 0.5, -0.5)
    cut = f"; the first {len(rows)} of {len(generators)} generators" if len(rows) < len(generators) else ""
    figure.suptitle(title + cut, fontsize=12, parse_math=False)
    handles = [
        panels[0].plot([], [], "o", color=color, markerfacecolor=face, label=label)[0]
        for color, face, label in ((_BASIS, _BASIS, "basis"), (_DEPENDENT, "white", "dependent"))
    ]
    handles += [panels[0].plot([], [], " ", label=f"L{name}: {text}")[0] for name, text in list(letters.items())[:6]]
    legend = figure.legend(handles=handles, loc="outside lower center", ncols=4, frameon=False, fontsize=9)
    for text in legend.get_texts():
        text.set_parse_math(False)
    return figure


def _draw_nothing(title: str) -> Any:
    figure = new_figure(7, 1.5)
    figure.suptitle(title, fontsize=12, parse_math=False)
    reason = "No generator to draw: there is no output, or the budget or the time ran out before the first."
    figure.text(0.5, 0.4, reason, ha="center", **_TEXT)
    return figure


def _width(columns: Sequence[str]) -> float:
    return max(1.7, _CELL * min(len(columns), _MOST_NAMED))


def _depth_first(generators: Sequence[Generator]) -> list[Generator]:
    outputs = {generator.output: place for place, generator in enumerate(generators) if not generator.word}
    return sorted(generators, key=lambda generator: (outputs[generator.output], [*map(int, generator.word)]))


def _draw_tree(panel: Any, rows: list[Generator], indent: float, width: float) -> None:
    places = {generator.label: (indent * len(generator.word), row) for row, generator in enumerate(rows)}
    for generator in rows:
        x, y = places[generator.label]
        if generator.parent is not None:
            above, start = places[generator.parent]
            panel.plot([above, above, x], [start, y, y], color="#8a8a8a", linewidth=1, zorder=1)
        color, face = (_BASIS, _BASIS) if generator.circuit is None else (_DEPENDENT, "white")
        panel.plot(x, y, "o", color=color, markerfacecolor=face, markersize=7, markeredgewidth=1.5, zorder=2)
        panel.text(x + 0.12, y, generator.label, va="center", **_TEXT)
    panel.set_xlim(-0.15, width - 0.15)
    panel.set_title("Derivatives", fontsize=10, loc="left")
    panel.set_axis_off()


def _draw_dots(
    panel: Any, columns: Sequence[str], rows: Sequence[Sequence[str]], title: str, color: str, marker: str
) -> None:
    places = {name: place for place, name in enumerate(columns)}
    dots = [(places[name], row) for row, names in enumerate(rows) for name in names if name in places]
    stride = 1 + max(len(columns) - 1, 0) // _MOST_NAMED
    panel.hlines(range(len(rows)), -0.5, len(columns) - 0.5, color=_GRID, linewidth=0.8, zorder=0)
    panel.scatter([x for x, _ in dots], [y for _, y in dots], s=45 / stride**2, color=color, marker=marker)
    panel.set_xticks(range(0, len(columns), stride), columns[::stride], rotation=90, **_TEXT)
    panel.set_xlim(-0.5, max(len(columns), 1) - 0.5)
    panel.grid(axis="x", color=_GRID, linewidth=0.8)
    panel.set_axisbelow(True)
    panel.tick_params(left=False, labelleft=False, length=0)
    panel.spines[:].set_visible(False)
    panel.set_title(title, fontsize=10, loc="left")
