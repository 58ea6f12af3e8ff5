"""The other lines near each harmonic. Music has them, and hum has none between its harmonics."""

import numpy as np
from numpy import ndarray
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft, ndimage

from ...dsp.spectra import TINY
from .baseband import HOP_CYCLES, WINDOW_CYCLES, Baseband

NEAREST_HERTZ = 0.4
"""Anything nearer to a harmonic is its own drift."""
NEIGHBOUR_HERTZ = 5.0
"""Up to this distance, one line is a rival."""
FASTEST_BEAT_HERTZ = 10.5
"""Up to this distance, two lines that flank the harmonic are. A sequencer's loop, or a roll on a
sampled drum, has a line at every multiple of its rate, and one of those may be the mains'."""
LINE = 3.5
"""The weaker of a pair has this many times the mean amplitude around it, which noise never has."""


def rivals(band: Baseband, weighted: ndarray, weights: ndarray, seconds: float) -> ndarray:
    """(2, channels, harmonics, frames): the power of the strongest neighbour, and flanking pair.

    `weighted` is the band without its hum, times the `weights`. Lines are means over `seconds`.
    """
    size = band.frames(2 * seconds)
    hop, points = size // 8, fft.next_fast_len(2 * size)
    hertz = fft.fftfreq(points, band.hop)
    bins = np.flatnonzero((hertz > NEAREST_HERTZ) & (hertz < FASTEST_BEAT_HERTZ))
    is_neighbour = hertz[bins] < NEIGHBOUR_HERTZ
    response = _hann_response(hertz[bins] * band.hop * WINDOW_CYCLES / HOP_CYCLES)
    window = np.hanning(size).astype("f4")

    def segments(values: ndarray) -> ndarray:
        padded = np.pad(values, ((0, 0), (0, 0), (size // 2, size // 2 + hop)))
        return np.moveaxis(sliding_window_view(padded, size, axis=-1)[:, :, ::hop], 2, 0)

    found = []
    for segment, weight in zip(segments(weighted), segments(weights), strict=True):
        spectrum = np.abs(fft.fft(segment * window, points))
        above, below = spectrum[..., bins], spectrum[..., -bins]
        neighbour = np.maximum(above, below)[..., is_neighbour].max(-1)
        pairs = np.minimum(above, below)
        floor = ndimage.uniform_filter1d(pairs, len(bins) // 4)
        pair = (pairs * (pairs > LINE * floor) / response).max(-1)
        found.append((np.stack([neighbour, pair]) / (weight @ window + TINY)) ** 2)
    return np.stack(found, axis=-1).astype("f4")[
        ..., (np.arange(len(band.times)) + hop // 2) // hop
    ]


def _hann_response(bins: ndarray) -> ndarray:
    """The gain of a Hann window for a tone that is so many bins off centre."""
    return np.sinc(bins) + (np.sinc(bins - 1) + np.sinc(bins + 1)) / 2
