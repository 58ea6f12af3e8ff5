"""Taking clicks out of one channel, where their places are known.

The music x is autoregressive, with prediction-error matrix A and error variance σ². A click c is
Gaussian, with a variance v for each of its samples. Given y = x + c, the expected click solves

    (AᵀA / σ² + diag(1 / v)) c = AᵀA y / σ²

on the clicks' samples. With v infinite, that is least-squares interpolation, which discards them.
With v re-estimated from c, a click's faint edges, and the bass under it, still count as evidence.
"""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft, linalg

from ...dsp.autoregression import Array
from .prediction import QUIETEST_POWER, around, autocorrelation, fit, frame_size, in_samples
from .spans import Indices, lengths, positions


class Effort(NamedTuple):
    """The length of the autoregressive model, and how often it is fitted again."""

    order_seconds: float
    rounds: int


ROUGH = Effort(0.0007, 2)
"""Enough for the detector to see what lies under a click."""
THOROUGH = Effort(0.0022, 4)
"""For the repair itself."""
LEAST_ORDER, MOST_ORDER = 24, 192
"""In samples. Low rates still need to resolve a chord, and high ones hold little more music."""
ENVELOPE_SECONDS = 0.00016
"""A click's variance is its power, smoothed over about one cycle of its ringing."""
BANDS_A_BATCH = 16
"""Groups are solved together if their counts of bands agree to within this."""
TRUST = 0.5
"""The variance is this share of that power, since part of the power is the estimate's error."""


def bridge(row: Array, spans: Indices) -> Array:
    """`row` with a straight line across each of the `spans`."""
    ends = (spans + np.array([-1, 0])).ravel()
    ends, at, bridged = ends[(ends >= 0) & (ends < len(row))], positions(spans), row.copy()
    if len(ends):
        bridged[at] = np.interp(at, ends, row[ends])
    return bridged


def interpolate(row: Array, spans: Indices, rate: int, effort: Effort = THOROUGH) -> Array:
    """`row` with the clicks in `spans` taken out. No other sample changes."""
    # A model that had heard the clicks would take them for music, so they start out bridged.
    at, music = positions(spans), bridge(row, spans)
    if len(at) in (0, len(row)):
        return music
    order = min(in_samples(effort.order_seconds, rate, LEAST_ORDER), MOST_ORDER)
    group, centres = _groups(spans, order, frame_size(rate))
    batches = [(own, _lags(at[own], group[own], order)) for own in _alike(at, group, order)]
    context = around(row, at, 2 * order + 1)
    both_sides = context[:, order:] + context[:, order::-1]
    both_sides[:, 0] /= 2
    kernel = np.hanning(2 * in_samples(ENVELOPE_SECONDS / 2, rate) + 3)[1:-1]

    for _ in range(effort.rounds):
        filters, error = fit(around(music.astype(np.float32), centres, frame_size(rate)), order)
        size = fft.next_fast_len(2 * order + 1, real=True)
        precision = autocorrelation(filters, order, size) / error[:, None]
        power = np.convolve((row[at] - music[at]) ** 2, kernel / kernel.sum())
        variance = TRUST * power[len(kernel) // 2 :][: len(at)] + QUIETEST_POWER
        evidence = np.einsum("ij,ij->i", both_sides, precision[group])
        entries = np.append(precision, 0)
        for own, lags in batches:
            bands = entries[lags]
            bands[:, 0] += 1 / variance[own]
            factor = linalg.cholesky_banded(bands.T, True, lower=True, check_finite=False)
            click = linalg.cho_solve_banded((factor, True), evidence[own], check_finite=False)
            music[at[own]] = row[at[own]] - click
    return music


def _groups(spans: Indices, order: int, longest: int) -> tuple[Indices, Indices]:
    """Clicks within a model's reach of each other share it, and are solved together.

    Returns the group of each of their samples, and each group's centre. A chain of clicks is cut
    wherever it has lasted `longest`, since the music moves on.
    """
    starts, stops = spans.T
    is_first = np.append(True, starts[1:] - stops[:-1] >= order)
    age = starts - np.maximum.accumulate(starts * is_first)
    is_first[1:] |= np.diff(age // longest) > 0
    centres = (starts[is_first] + stops[np.roll(is_first, -1)]) // 2
    return np.repeat(np.cumsum(is_first) - 1, lengths(spans)), centres


def _reaches(at: Indices, group: Indices, order: int) -> Indices:
    """For each sample, how many of its group lie from it to `order` after it."""
    apart = at + group * order
    return np.searchsorted(apart, apart + order, "right") - np.arange(len(at))


def _alike(at: Indices, group: Indices, order: int) -> list[Indices]:
    """Sort the samples into batches of groups whose matrices have about as many bands.

    A solve takes time in the square of its widest band, which one long click would set for all.
    """
    firsts = np.flatnonzero(np.diff(group, prepend=-1))
    kinds = (np.maximum.reduceat(_reaches(at, group, order), firsts) // BANDS_A_BATCH)[group]
    return [np.flatnonzero(kinds == kind) for kind in np.unique(kinds)]


def _lags(at: Indices, group: Indices, order: int) -> Indices:
    """(samples, bands): where each entry of the banded matrix is in the groups' flat precisions.

    Samples that do not bear on each other get −1.
    """
    # Moving the groups apart puts each out of the others' reach.
    apart = at + group * order
    width = int(_reaches(at, group, order).max())
    beyond = np.full(width - 1, apart[-1] + order + 1)
    lags = sliding_window_view(np.append(apart, beyond), width) - apart[:, None]
    return np.where(lags <= order, lags + (order + 1) * group[:, None], -1)
