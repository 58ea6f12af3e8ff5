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

CLIFF_DB = 15
"""The least fall across a cutoff, beyond what the spectrum's own slope accounts for."""
FIT_BANDS = 180
SINC_WIDTHS = (0.004, 0.008, 0.015, 0.025)
RESAMPLER_WIDTHS = (0.04, 0.06, 0.08, 0.1, 0.13)
BUTTERWORTH_ORDERS = (6, 8, 10, 12, 16)
TYPICAL_SLOPE, SLOPE_SPREAD = -9, 5
"""Decibels an octave that music shows by itself."""
BUMP_DB, BUMP_OCTAVES, PARTIAL_DB = 4, 0.5, 3.5
DOUBT_DB = 25
"""Each so many decibels down a cliff, the filters are a worse model of what is left."""


class Cutoff(NamedTuple):
    corner: float
    """Hz, as filters are named: a Butterworth's −3 dB, a low Nyquist, or a steep one's foot."""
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
    depth = shoulders[best] - ceiling[min(tops[best] + 60, len(levels) - 1)]
    return int(np.argmax(ceiling <= shoulders[best] - min(0.9 * depth, 50)))


def _sinc(ratios: Array, width: float) -> Array:
    """A windowed sinc's gain in dB, at these multiples of its half-amplitude frequency."""
    return np.asarray(20 * np.log10(ndtr((1 - ratios) / width) + 1e-4))


def _fit_filter(hertz: Array, levels: Array) -> Cutoff | None:
    """The filter that leaves the likeliest spectrum of music."""
    middles = hertz[len(hertz) // 4 :]
    ratios = hertz / middles[:, None]
    sincs = [_sinc(ratios, width) for width in SINC_WIDTHS]
    butterworths = [-10 * np.log10(1 + ratios ** (2 * order)) for order in BUTTERWORTH_ORDERS]
    # Resampled down and up again, what lies above the low Nyquist is the mirror of what is below.
    mirrored = np.minimum(ratios, 2 - ratios)
    resamplers = [_sinc(ratios, width) + _sinc(mirrored, width) for width in RESAMPLER_WIDTHS]
    filters = np.concatenate([*sincs, *butterworths, *resamplers])
    # The last band may lie anywhere on the floor, so no filter is asked to go deeper than it.
    filters = np.maximum(filters, levels[-1] - np.median(levels) - 10)

    # Music is a Gaussian process over octaves: any level, a typical slope, bumps and partials.
    octaves = np.log2(hertz / hertz[-1])
    bumps = BUMP_DB**2 * np.exp(-np.abs(octaves - octaves[:, None]) / BUMP_OCTAVES)
    covariance = 100**2 + SLOPE_SPREAD**2 * np.outer(octaves, octaves) + bumps
    doubt = 1 + (np.median(levels) - levels).clip(0) / DOUBT_DB
    covariance += np.diag((PARTIAL_DB * doubt) ** 2)
    music = levels - filters - TYPICAL_SLOPE * octaves
    best = int((music * np.linalg.solve(covariance, music.T).T).sum(1).argmin())
    if filters[best, -1] > -CLIFF_DB:
        return None
    knee, far_down = np.interp([2, 20], -filters[best], hertz).tolist()
    is_sinc = best < len(sincs) * len(middles)
    return Cutoff(far_down if is_sinc else float(middles[best % len(middles)]), knee)
