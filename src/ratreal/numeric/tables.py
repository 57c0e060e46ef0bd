"""Any smooth activation in polynomial pieces, so that one compiled kernel serves them all."""

from functools import lru_cache

import numpy as np

from ratreal.exact.rings import Array
from ratreal.expressions.differential import Z
from ratreal.models.activations import ACTIVATIONS, Activation
from ratreal.numeric.enclosures import Enclosure
from ratreal.numeric.functions import sigma_of

FIRST_OCTAVES = 6
MOST_OCTAVES = 996
_DEGREE = 11
_MOST_PIECES = 2**18
_MOST_HALVINGS = 24
_UNDERFLOW = 1e-280  # near the smallest floats, σ has few digits to fit
_MOST_ENCLOSED = 4096  # pieces at once; more than that are short already, since σ oscillates
_EVEN_POINTS = np.linspace(0, 1, 9)[:, None]
# Chebyshev points of [0, 1], without 0: every other one is interpolated, and the rest check the fit.
_POINTS = np.sin(np.linspace(0, np.pi / 2, 2 * _DEGREE + 1)[1:]) ** 2
_POWERS = _POINTS[:, None] ** np.arange(_DEGREE, 0, -1)


@lru_cache(maxsize=16)
def tabulate(activation: Activation, octaves: int) -> Array:
    """σ for |z| < 2^`octaves`, NaN where it is singular and beyond.

    A row is a piece: its ends, its anchor (the end nearer 0), the reciprocal of its signed width, and
    the coefficients, highest first, of a polynomial on [0, 1] that is exact at the anchor.
    """
    assert activation.system is not None
    sigma = sigma_of(activation)
    accuracy = 2e-15 if activation.system.closed_forms else 2e-13
    program = Enclosure([activation.system.sigma(Z)], ["z"]) if activation.system.closed_forms else None
    may_hide_detail = ACTIVATIONS.get(activation.name) != activation
    edges = np.concatenate([[0], 2.0 ** np.arange(octaves + 1)])
    anchors, widths = (np.concatenate([side, -side]) for side in (edges[:-1], np.diff(edges)))
    scale = np.median(np.nan_to_num(np.abs(sigma(np.linspace(-1, 1, 9)))))
    rows = [_rows(np.array([-edges[-1], edges[-1]]), np.array([-np.inf, np.inf]), np.full((2, _DEGREE + 1), np.nan))]
    for halvings in range(_MOST_HALVINGS + 1):
        with np.errstate(all="ignore"):
            at_anchor = sigma(anchors)[:, None]
            rises = sigma(anchors[:, None] + widths[:, None] * _POINTS) - at_anchor
            fitted = np.linalg.solve(_POWERS[1::2], rises[:, 1::2].T).T
            # A tail that nothing cancels in is fitted in proportion, since it may be all that drives a state.
            floor = scale if program is None else np.minimum(scale, program.terms(anchors[:, None])[:, 0]) + _UNDERFLOW
            # Rounding z alone moves σ by |z σ'| ulps.
            noise = floor + np.abs(at_anchor[:, 0]) + np.abs(rises).max(axis=1) * (1 + np.abs(anchors / widths))
            fits = np.abs(fitted @ _POWERS.T - rises).max(axis=1) <= accuracy * noise
        if program is not None and may_hide_detail and len(anchors) <= _MOST_ENCLOSED:
            for piece in np.flatnonzero(fits):  # a narrow bump could lie between the points
                doubt = program.doubt(anchors[piece] + widths[piece] * _EVEN_POINTS, is_grainy=False)[0]
                fits[piece] = doubt <= accuracy * (scale + noise[piece])
        is_last = halvings == _MOST_HALVINGS or len(anchors) > _MOST_PIECES
        is_done = fits | ~np.isfinite(rises).any(axis=1) | is_last
        coefficients = np.where(fits[:, None], np.hstack([fitted, at_anchor]), np.nan)
        rows.append(_rows(anchors[is_done], widths[is_done], coefficients[is_done]))
        anchors, widths = anchors[~is_done], widths[~is_done] / 2
        anchors, widths = np.concatenate([anchors, anchors + widths]), np.tile(widths, 2)
        if len(anchors) == 0:
            break
    table = np.vstack(rows)
    return table[np.argsort(table[:, 0])]


def _rows(anchors: Array, widths: Array, coefficients: Array) -> Array:
    ends = np.sort([anchors, anchors + widths], axis=0)
    return np.column_stack([*ends, anchors, 1 / widths, coefficients])
