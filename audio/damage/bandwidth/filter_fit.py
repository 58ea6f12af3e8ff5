"""Which low-pass filter leaves the likeliest spectrum of music. Levels are dB, in 1% bands."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr

Array = NDArray[np.float64]

CLIFF_DB = 15
"""The least fall across a cutoff, beyond what the spectrum's own slope accounts for."""
SINC_WIDTHS = (0.004, 0.008, 0.015, 0.025)
"""The windowed sincs that are tried, by the width of their slope as a share of the cutoff."""
RESAMPLER_WIDTHS = (0.01, 0.025, 0.04, 0.06, 0.08, 0.1, 0.13, 0.17)
"""The same for a resampler's filter."""
STOPBAND_GAIN = 1e-4
"""A modelled sinc levels out at this gain, −80 dB, which keeps its logarithm finite."""
BUTTERWORTHS = ((6, 1), (8, 1), (10, 1), (12, 1), (16, 1), (4, 2), (6, 2), (8, 2), (10, 2))
"""The Butterworth filters that are tried, by order and passes. Zero phase takes two passes."""
KNEE_DB, FOOT_DB = 2, 20
"""These losses define a filter's knee, and the corner of a sinc."""

# The Gaussian process that stands for music. Wider spreads credit more of a fall to the music.
LEVEL_SPREAD_DB = 100
"""The overall level has so large a deviation that it plays no part in the choice."""
TYPICAL_SLOPE, SLOPE_SPREAD = -6, 5
"""The music's own slope has this mean and deviation, in dB an octave."""
BUMP_DB, BUMP_OCTAVES = 4, 1.5
"""Broad bumps on that slope have this deviation, and are correlated over so many octaves."""
PARTIAL_DB = 3.5
"""Single partials move each band by itself, with this deviation."""
BELOW_FLOOR_DB = 10
"""A filter is modelled to so far below the last band, which may lie anywhere on the noise floor."""
MISFIT_GROWTH_DB = 60
"""Each so many decibels down a cliff, the filters are a worse model of what is left."""


class Cutoff(NamedTuple):
    """A low-pass filter, as the frequencies that a repair needs to know of it."""

    corner: float
    """Its nominal frequency in Hz: a Butterworth's corner, a former Nyquist, or a sinc's foot."""
    knee: float
    """The frequency in Hz at which its loss reaches `KNEE_DB`."""
    fall: float = 0.0
    """How many dB the octave above lies under the octave below, where that was measured."""
    is_mirrored: bool = False
    """Whether what lies above the corner is a resampler's mirror image, and so no music."""


def fit_low_pass(hertz: Array, levels: Array, rate: int) -> Cutoff | None:
    """Choose the likeliest sinc or Butterworth filter for bands at `hertz` with `levels` in dB.

    Each band in the upper three quarters is tried as the corner. The result is None if the best
    filter takes less than `CLIFF_DB` off the last band.
    """
    middles = hertz[len(hertz) // 4 :]
    sincs = [_sinc(hertz / middles[:, None], width) for width in SINC_WIDTHS]
    warped = np.tan(np.pi * hertz / rate) / np.tan(np.pi * middles / rate)[:, None]
    butterworths = [-10 * n * np.log10(1 + warped ** (2 * order)) for order, n in BUTTERWORTHS]
    filters = np.concatenate([*sincs, *butterworths])
    best = _likeliest(hertz, levels, filters)
    if filters[best, -1] > -CLIFF_DB:
        return None
    knee, far_down = np.interp([KNEE_DB, FOOT_DB], -filters[best], hertz).tolist()
    is_sinc = best < len(sincs) * len(middles)
    return Cutoff(far_down if is_sinc else float(middles[best % len(middles)]), knee)


def fit_resampler(hertz: Array, levels: Array, nyquist: float) -> Cutoff:
    """Find the knee of a resampler that took the audio down to twice `nyquist` and up again.

    Its filter acts twice, and what lies above `nyquist` is the mirror image of what lies below.
    """
    ratios = hertz / nyquist
    mirrored = np.minimum(ratios, 2 - ratios)
    filters = np.stack([_sinc(ratios, w) + _sinc(mirrored, w) for w in RESAMPLER_WIDTHS])
    knee = np.interp(KNEE_DB, -filters[_likeliest(hertz, levels, filters)], hertz)
    return Cutoff(nyquist, float(knee), is_mirrored=True)


def _sinc(ratios: Array, width: float) -> Array:
    """A windowed sinc's gain in dB, at these multiples of its half-amplitude frequency."""
    return np.asarray(20 * np.log10(ndtr((1 - ratios) / width) + STOPBAND_GAIN))


def _likeliest(hertz: Array, levels: Array, filters: Array) -> int:
    """Return the index of the row of `filters`, gains in dB, that leaves the likeliest music.

    Music is a Gaussian process over octaves, with any level, a typical slope, bumps and partials.
    The likeliest has the least Mahalanobis distance, mᵀC⁻¹m, with m = levels − filter − slope.
    """
    filters = np.maximum(filters, levels[-1] - np.median(levels) - BELOW_FLOOR_DB)
    octaves = np.log2(hertz / hertz[-1])
    bumps = BUMP_DB**2 * np.exp(-np.abs(octaves - octaves[:, None]) / BUMP_OCTAVES)
    covariance = LEVEL_SPREAD_DB**2 + SLOPE_SPREAD**2 * np.outer(octaves, octaves) + bumps
    misfit = 1 + (np.median(levels) - levels).clip(0) / MISFIT_GROWTH_DB
    covariance += np.diag((PARTIAL_DB * misfit) ** 2)
    music = levels - filters - TYPICAL_SLOPE * octaves
    return int((music * np.linalg.solve(covariance, music.T).T).sum(1).argmin())
