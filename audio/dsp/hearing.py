"""How alike two sounds are to the ear, on the opinion scale of Google's Zimtohrli.

The measure is the structural similarity of two auditory spectrograms (NSIM; Hines and Harte, 2012),
as Zimtohrli's is. This one takes its bands from a short-time spectrum and does not warp time, so it
is quick and needs no compiled library. Its constants were fitted to Zimtohrli's scores.
"""

import math
from functools import cache

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import ndimage
from torch import Tensor

from .spectra import Stft

Levels = NDArray[np.float32]

WINDOW_SECONDS, HOP_SECONDS = 0.04, 0.012
BANDS, LOWEST_HERTZ, HIGHEST_HERTZ = 128, 25, 20_000
"""The bands are spaced evenly in ERBs, which count the ear's own filters."""
ERB_KNEE_HERTZ = 228.8
"""Glasberg and Moore's ERB number is proportional to log(f + this)."""
BAND_WIDTH = 1.5
"""Each band is a filter of three poles, which lie so many band spacings from its centre."""
THRESHOLD_HERTZ = (50, 300, 1000, 4000, 12_000)
THRESHOLD_DB = (-70, -88, -86, -91, -109)
"""What is quieter than this at those frequencies, against a full-scale sine, is not heard."""
EMPHASIS = (0.52, 0.45, 0.28, 0.77, 0.76)
"""How much a change of level counts at the same frequencies."""
PATCH = (5, 8)
"""Structure is compared over so many bands and frames."""
FLAT_VARIANCE = 2.7
"""A patch whose levels vary much less than this has no structure to compare."""
LEAST_CORRELATION = 0.905
"""Below this, patches are simply unlike, and a further fall is not heard."""
PLAIN_LEVEL_CHANGE = 1.37
"""A difference of emphasised level counts by its square up to this, and ever less beyond."""
STRUCTURE_WEIGHT, LEVEL_WEIGHT, EXPONENT = 23.5, 0.64, 0.89
"""These map the two kinds of difference to the opinion scale."""


def opinion(reference: Tensor, other: Tensor, rate: int) -> float:
    """Score `other` against `reference`, from 1 (unlike) to 5 (the same), by their mono mixes.

    Both are (channels, length) on the CPU. Level matters: what is too quiet to hear counts little.
    """
    ours, theirs = _levels(reference, rate), _levels(other, rate)
    ours_mean, theirs_mean = _local_mean(ours), _local_mean(theirs)
    ours, theirs = ours - ours_mean, theirs - theirs_mean
    spread = np.sqrt(np.abs(_local_mean(ours**2) * _local_mean(theirs**2)))
    correlation = (_local_mean(ours * theirs) + FLAT_VARIANCE) / (spread + FLAT_VARIANCE)
    structure = -np.log(correlation.clip(LEAST_CORRELATION, 1)).mean()
    level = np.log1p(np.square((ours_mean - theirs_mean) / PLAIN_LEVEL_CHANGE)).mean()
    distance = float(STRUCTURE_WEIGHT * structure + LEVEL_WEIGHT * level)
    return 1 + 4 * math.exp(-(distance**EXPONENT))


def _levels(samples: Tensor, rate: int) -> Levels:
    """The auditory spectrogram, (bands, frames): emphasised log powers over the threshold."""
    stft = Stft.at(rate, WINDOW_SECONDS, HOP_SECONDS)
    spectrum = stft(samples.detach().float().mean(0))
    filters, emphasis = _ear(stft)
    return (emphasis * (filters @ (spectrum.real**2 + spectrum.imag**2)).log1p()).numpy()


@cache
def _ear(stft: Stft) -> tuple[Tensor, Tensor]:
    """Filters, (bands, bins), that give power in thresholds, and each band's emphasis."""
    shifted = np.geomspace(LOWEST_HERTZ + ERB_KNEE_HERTZ, HIGHEST_HERTZ + ERB_KNEE_HERTZ, BANDS)
    centres, widths = (shifted - ERB_KNEE_HERTZ)[:, None], np.gradient(shifted)[:, None]
    threshold, emphasis = (
        np.interp(np.log(centres), np.log(THRESHOLD_HERTZ), curve)
        for curve in (THRESHOLD_DB, EMPHASIS)
    )
    response = (1 + ((stft.hertz.numpy() - centres) / (BAND_WIDTH * widths)) ** 2) ** -3
    full_scale = (stft.size / 4) ** 2
    filters = response / (full_scale * 10 ** (threshold / 10))
    return torch.from_numpy(filters).float(), torch.from_numpy(emphasis).float()


def _local_mean(levels: Levels) -> Levels:
    mean: Levels = ndimage.uniform_filter(levels, PATCH, mode="nearest")
    return mean
