"""The part of a stretch of audio that lies in a band of frequencies."""

import math

import torch
from torch import Tensor

from ...dsp.spectra import fade_in

SLOPE = 0.04
"""The filter falls to nothing over this share of each edge's frequency, outside the band."""
FADE_SECONDS = 0.005
"""The band fades in and out over this time. Shorter would click outside the band."""


def in_band(stretch: Tensor, rate: int, low: float, high: float) -> Tensor:
    """Return what (..., length) holds from `low` to `high` Hz, faded at its two ends.

    The stretch is mirrored, so nothing around it has a say. It is linear and differentiable.
    """
    length = stretch.shape[-1]
    hertz = torch.fft.rfftfreq(2 * length, 1 / rate)
    outside = torch.zeros_like(hertz)
    if low:
        outside += (1 - hertz / low).relu()
    if high < math.inf:
        outside += (hertz / high - 1).relu()
    gain = (1 + (torch.pi * (outside / SLOPE).clamp(max=1)).cos()) / 2
    spectrum = torch.fft.rfft(torch.cat([stretch, stretch.flip(-1)], dim=-1))
    band = torch.fft.irfft(spectrum * gain.to(stretch))[..., :length]
    rise = fade_in(min(round(FADE_SECONDS * rate), length // 4))
    return band * torch.cat([rise, torch.ones(length - 2 * len(rise)), rise.flip(0)]).to(stretch)
