"""Measuring a Gaussian blur from how fast a picture's spectrum falls.

A sharp photograph's power falls as a power of the frequency f. A blur of σ multiplies it by
exp(−4π²σ²f²), until it sinks into the noise. Those three shapes are fitted together.
"""

import math
from typing import NamedTuple

import numpy as np
import torch
from scipy.optimize import least_squares
from torch import Tensor
from torch.nn.functional import avg_pool2d

from ...picture import Size, gaussian_blur, luma, size_of

SIDE = 64
"""The spectrum is averaged over squares of this side, in pixels."""
SMALLEST_SIDE = 32
"""A smaller picture has too few frequencies to fit."""
MOST_SQUARES = 64
"""Only the most detailed squares count, so a soft background does not make a portrait blurred."""
LOWEST_RING = 3
"""The window smears the rings of frequency below this one."""
SLOPE, SLOPE_WEIGHT = 2.35, 0.6
"""Photographs' power falls as about f^−2.35, and the fit is drawn that strongly towards it."""
FLATTEST, STEEPEST = 0.0, 5.0
"""No picture's slope lies beyond these."""
LEAST_POWER = 1e-10
"""This floor is far under the noise of 8 bits, and keeps the logarithm finite."""
MOST_CODING_POWER = 3e-6
"""JPEG's blocks add noise that falls as 1/f², to at most this power at the highest frequency."""
NYQUIST, PIVOT = 0.5, 0.1
"""These are the highest frequency and one amid the fit, in cycles a pixel."""
FIRST_VARIANCES = (0.3, 4.0)
"""The fit starts from a slight and from a strong blur, since it can have two minima."""
WIDEST = 4.0
"""A wider blur leaves too few rings above the noise, so it is measured at half the size."""
SCALED_DOWN, FROM_CAMERA = (1e6, 0.02), (6e6, 0.5)
"""A sharp picture of so many pixels shows this σ². The large ones still have the softness of the
camera's lens and colour filter, which scaling down removes."""


class Softness(NamedTuple):
    """What the spectrum shows of a blur."""

    variance: float
    """σ² in square pixels, with what even a sharp picture has."""
    evidence: float
    """How much larger the fit's squared error is with no blur, in nepers squared."""


def natural_variance(size: Size) -> float:
    """Return the σ² that a sharp picture of this size shows."""
    counts, variances = zip(SCALED_DOWN, FROM_CAMERA, strict=True)
    return float(np.interp(math.prod(size), counts, variances))


def measure(pixels: Tensor) -> Softness | None:
    """Fit a blur to (3, H, W), or return None if it is too small to show one."""
    if min(size_of(pixels)) < SMALLEST_SIDE:
        return None
    frequencies, levels = _spectrum(_detailed_squares(luma(pixels)))
    blurred = min(_fit(frequencies, levels, first) for first in FIRST_VARIANCES)
    if blurred[1] > WIDEST**2 and (half := measure(avg_pool2d(pixels, 2))):
        return half._replace(variance=4 * half.variance)
    sharp = _fit(frequencies, levels, None)
    return Softness(blurred[1], sharp[0] - blurred[0])


def _detailed_squares(grey: Tensor) -> Tensor:
    """Return the half-overlapping squares of (1, H, W) with the most detail, as (N, side, side)."""
    quarter = min(SIDE, *size_of(grey)) // 4
    half = avg_pool2d(grey, 2)  # The finest octave of a blurred picture is only noise.
    detail = avg_pool2d((half - gaussian_blur(half, 1.0)).square(), quarter)
    detail = avg_pool2d(detail, 2, stride=1)[0]
    best = detail.flatten().argsort(descending=True, stable=True)[:MOST_SQUARES]
    squares = grey[0].unfold(0, 4 * quarter, 2 * quarter).unfold(1, 4 * quarter, 2 * quarter)
    return squares[torch.unravel_index(best, detail.shape)]


def _spectrum(squares: Tensor) -> tuple[np.ndarray, np.ndarray]:
    """Return frequencies, and the logarithm of the power averaged around the ring of each."""
    side = squares.shape[-1]
    window = torch.hann_window(side)[:, None] * torch.hann_window(side)
    centred = squares - (squares * window).sum((1, 2), keepdim=True) / window.sum()
    power = torch.fft.fft2(centred * window).abs().square().mean(0) / window.square().sum()
    level = np.log(power.numpy().astype(float) + LEAST_POWER)
    cycles = np.fft.fftfreq(side, 1 / side)
    ring, rings = np.hypot(cycles[:, None], cycles).round(), np.arange(LOWEST_RING, side // 2 + 1)
    return rings / side, np.array([level[ring == number].mean() for number in rings])


def _fit(frequencies: np.ndarray, levels: np.ndarray, first: float | None) -> tuple[float, float]:
    """Return the squared error and σ², searched from `first`. With None, σ² is held at 0."""
    weights = np.sqrt(PIVOT / frequencies)  # Each octave counts alike.
    falloff = 0.0 if first is None else (2 * np.pi * frequencies) ** 2

    def errors(parameters: np.ndarray) -> np.ndarray:
        level, slope, variance, white, coding = parameters
        scene = level - slope * np.log(frequencies / PIVOT) - variance * falloff
        noise = np.logaddexp(white, coding - 2 * np.log(frequencies / NYQUIST))
        misfit = weights * (np.logaddexp(scene, noise) - levels)
        return np.append(misfit, SLOPE_WEIGHT * (slope - SLOPE))

    most_coding = math.log(MOST_CODING_POWER)
    level = levels[0] + SLOPE * math.log(frequencies[0] / PIVOT)
    start = level, SLOPE, first or 0, levels[-1] - 1, min(levels[-1], most_coding) - 1
    lowest = -np.inf, FLATTEST, 0, -np.inf, -np.inf
    highest = np.inf, STEEPEST, np.inf, np.inf, most_coding
    best = least_squares(errors, start, bounds=(lowest, highest), ftol=1e-4)
    return 2 * float(best.cost), float(best.x[2])
