"""Singular values beside the exact ranks."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ratreal.exact.rings import Array
from ratreal.plots import new_figure
from ratreal.text import bounds_text

_FLOOR = 1e-16


class SpectrumPanel(NamedTuple):
    kind: str
    values: Array
    resolution: float
    above_noise: int
    rank_name: str
    rank: int
    upper_bound: int


def draw_spectrum(
    panels: Sequence[SpectrumPanel], noise: float, names: Sequence[str], visibility: Array, faintest: Sequence[str]
) -> Any:
    figure = new_figure(10, 7)
    figure.suptitle("Numerical singular values; only the marked ranks are exact")
    *first, last = figure.subplots(2, 2).flat
    for axes, panel in zip(first, panels, strict=True):
        _draw_values(axes, panel, noise)
    shares, places = np.maximum(visibility, _FLOOR), list(map(names.index, faintest))
    least = ", ".join(name.removeprefix("neuron ") for name in faintest)
    last.semilogy(shares, ".", color="C0")
    last.semilogy(places, shares[places], "o", color="C3")
    last.set_title(f"Visibility\nleast, in red: {least}", fontsize="medium")
    last.set(xlabel="neuron", ylabel="share of the most visible")
    for axes in (*first, last):
        axes.xaxis.get_major_locator().set_params(integer=True, min_n_ticks=1)
        axes.grid(alpha=0.3)
    return figure


def _draw_values(axes: Any, panel: SpectrumPanel, noise: float) -> None:
    largest, resolved = panel.values.max(initial=0) or panel.resolution or 1, np.count_nonzero(panel.values)
    indices = np.arange(1, len(panel.values) + 1)
    label = f"exact {panel.rank_name} {bounds_text(panel.rank, panel.upper_bound)}"
    axes.semilogy(indices[:resolved], panel.values[:resolved] / largest, ".-", color="C0", linewidth=0.7)
    if len(rest := indices[resolved:]):
        bounds = np.full(len(rest), max(panel.resolution / largest, _FLOOR))
        axes.semilogy(rest, bounds, "v", color="C7", fillstyle="none", label="below the resolution")
    axes.axhline(noise, color="C1", linestyle=":", label=f"noise {noise:g}: {panel.above_noise} above")
    axes.axvline(panel.rank, color="C3", linestyle="--", label=label)
    if panel.upper_bound > panel.rank:
        axes.axvspan(panel.rank, panel.upper_bound, color="C3", alpha=0.1)
    axes.legend(fontsize="small")
    axes.set(title=panel.kind.capitalize(), xlabel="index", ylabel="share of the largest")
