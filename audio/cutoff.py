"""Measuring a recording's cutoff from the recording alone."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.special import ndtr

from .bandwidth import HIGHEST_HERTZ, LOWEST_HERTZ
from .recording import Recording
from .spectra import TINY, Stft

Array = NDArray[np.float64]

CLIFF_DB = 18
"""The least fall across a cutoff, beyond what the spectrum's own slope accounts for."""
FIT_BANDS = 110
SINC_WIDTHS = (0.004, 0.008, 0.015, 0.03, 0.05, 0.08, 0.12)
BUTTERWORTH_ORDERS = (6, 8, 10, 12, 16)
NATURAL_SLOPES = (-24, 3)
"""Decibels an octave that music shows by itself."""


class Cutoff(NamedTuple):
    corner: float
    """Hz, as filters are named: −6 dB for a windowed sinc, −3 dB for a Butterworth."""
    knee: float
    """Hz, where the loss reaches 2 dB."""


def find_cutoff(audio: Recording) -> Cutoff | None:
    """Where a low-pass filter has taken the top off the spectrum."""
    hertz, levels = _long_term_spectrum(audio)
    foot = _foot_of_cliff(levels)
    if foot is None:
        return None
    cutoff = _fit_filter(hertz[: foot + 1][-FIT_BANDS:], levels[: foot + 1][-FIT_BANDS:])
    # Nearer the top than this, the cliff is the recorder's own.
    highest = min(0.9 * audio.rate / 2, 0.95 * HIGHEST_HERTZ)
    return cutoff if cutoff and LOWEST_HERTZ <= cutoff.corner < highest else None


def _long_term_spectrum(audio: Recording) -> tuple[Array, Array]:
    """Centres in Hz and levels in dB of bands that are 1% wide."""
    size = min(audio.length, Stft.at(audio.rate, 0.4).size)
    # A bass-only recording has its treble 100 dB down, so the window must leak less than that.
    window = torch.kaiser_window(size, periodic=False, beta=16, dtype=torch.float64)
    spectra = [torch.fft.rfft(e * window).abs().square().sum(0) for e in audio.excerpts(size, 200)]
    # A quantile, since clicks and clipping splash over the empty band.
    level = 10 * np.log10(np.quantile(np.stack(spectra), 0.7, axis=0) + TINY)
    edges = np.exp(np.arange(np.log(LOWEST_HERTZ / 2), np.log(audio.rate / 2), 0.01))
    bins = (edges * size / audio.rate).round().astype(int)
    return edges[:-1] * 1.005, np.array(
        [level[a : max(b, a + 1)].mean() for a, b in pairwise(bins)]
    )


def _foot_of_cliff(levels: Array) -> int | None:
    """The band at the bottom of the deepest fall from which the spectrum does not come back."""
    ceiling = np.maximum.accumulate(levels[::-1])[::-1]
    tops = np.arange(40, len(levels) - 2)
    shoulders = np.array([np.median(levels[top - 20 : top]) for top in tops])
    own_slope = (
        np.array([np.median(levels[top - 40 : top - 20]) for top in tops]) - shoulders
    ).clip(0)
    narrow, wide = (shoulders - ceiling[np.minimum(tops + n, len(levels) - 1)] for n in (10, 35))
    falls = np.maximum(narrow - own_slope, 0.7 * wide - own_slope)
    best = int(falls.argmax())
    if falls[best] < CLIFF_DB:
        return None
    return int(np.argmax(ceiling <= shoulders[best] - min(0.85 * wide[best], 50)))


def _fit_filter(hertz: Array, levels: Array) -> Cutoff | None:
    """The corner of the windowed-sinc or Butterworth filter that, on a slope, best gives `levels`."""
    corners = hertz[len(hertz) // 4 :]
    ratios = hertz / corners[:, None]
    sincs = [20 * np.log10(ndtr((1 - ratios) / width) + 1e-4) for width in SINC_WIDTHS]
    butterworths = [-10 * np.log10(1 + ratios ** (2 * order)) for order in BUTTERWORTH_ORDERS]
    filters = np.concatenate([*sincs, *butterworths])
    # The last band may lie anywhere on the floor, so no filter is asked to go deeper than it.
    filters = np.maximum(filters, levels[-1] - np.median(levels) - 10)
    octaves = np.log2(hertz) - np.log2(hertz).mean()
    left = levels - filters
    slopes = (left @ octaves / (octaves @ octaves)).clip(*NATURAL_SLOPES)
    misfits = np.std(left - slopes[:, None] * octaves, axis=1)
    best = int(misfits.argmin())
    if filters[best, -1] > -CLIFF_DB:
        return None
    corner = float(corners[best % len(corners)])
    return Cutoff(corner, min(corner, float(np.interp(2, -filters[best], hertz))))
