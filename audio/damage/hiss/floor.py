"""The spectrum of the hiss, and the channels in which it is treated."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy import ndarray
from torch import Tensor

from ...dsp.spectra import TINY, Stft, energy

HANN_POWER = 3 / 8
"""The mean square of a Hann window."""


def mid_side(samples: Tensor) -> Tensor:
    """Turn stereo to mid and side, or back. Any other number of channels is left as it is.

    Music gathers in the mid while hiss does not, so the two are easier to part there.
    """
    if len(samples) != 2:
        return samples
    left, right = samples
    return torch.stack([left + right, left - right]) * 0.5**0.5


def density(spectrum: Tensor, stft: Stft) -> Tensor:
    """Each bin's power, scaled so that white noise has its own variance as the mean."""
    return energy(spectrum).div_(HANN_POWER * stft.size)


@dataclass(frozen=True, eq=False)
class Floor:
    """The `density` of the hiss in the `mid_side` channels, which is linear in dB between knots."""

    hertz: ndarray
    """(knots,), rising to half the sample rate."""
    decibels: ndarray
    """(channels, knots)"""

    @classmethod
    def white(cls, variance: float, channels: int, rate: int) -> "Floor":
        return cls(np.array([0, rate / 2]), np.full((channels, 2), 10 * np.log10(variance + TINY)))

    @property
    def variance(self) -> float:
        """Its power in one sample, as a mean over the channels."""
        return self.at(torch.linspace(0, self.hertz[-1], 1024)).mean().item()

    def at(self, hertz: Tensor) -> Tensor:
        """(channels, frequencies, 1): the density there."""
        rows = np.stack([np.interp(hertz.numpy(), self.hertz, row) for row in self.decibels])
        return torch.from_numpy(10 ** (rows / 10)).float()[..., None]
