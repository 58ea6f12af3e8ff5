"""Short-time spectra and filters at any sample rate."""

from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np
import torch
from scipy import fft, ndimage, signal
from torch import Tensor
from torch.nn.functional import pad

TINY = 1e-20
"""A power far below any recording's, which keeps logarithms and ratios of silence finite."""
KAISER_BETA, KAISER_HALF_LENGTH = 10, 3.2
"""Kaiser's design for 100 dB: the window's β, and its half length times the slope's width over the
sample rate."""
KNEE_HERTZ, TOP_BAND_HERTZ = 300, 16_000
"""Auditory bands are even in Hz below the knee and in octaves above it. The last holds all that
lies above the top."""


@dataclass(frozen=True)
class Stft:
    """The short-time Fourier transform, (..., length) ↔ (..., bins, frames), under a Hann window.

    `size` and `hop` count samples at `rate` Hz, and frame f is centred on sample f·hop.
    """

    rate: int
    size: int
    hop: int

    @classmethod
    def at(cls, rate: int, seconds: float = 0.064, hop_seconds: float | None = None) -> Self:
        """Choose a fast size of about `seconds`. The hop is a quarter of it unless it is given."""
        size = 4 * fft.next_fast_len(round(seconds * rate / 4), real=True)
        return cls(rate, size, round(hop_seconds * rate) if hop_seconds else size // 4)

    def __call__(self, samples: Tensor) -> Tensor:
        window = torch.hann_window(self.size).to(samples)
        edge = "reflect" if samples.shape[-1] > self.size // 2 else "constant"
        return torch.stft(
            samples, self.size, self.hop, window=window, pad_mode=edge, return_complex=True
        )

    def inverse(self, spectrum: Tensor, length: int) -> Tensor:
        """Return the `length` samples whose transform is nearest to `spectrum`. CPU only."""
        window = torch.hann_window(self.size)
        return torch.istft(spectrum, self.size, self.hop, window=window, length=length)

    @property
    def hertz(self) -> Tensor:
        """Each bin's frequency, in Hz."""
        return torch.fft.rfftfreq(self.size, 1 / self.rate)

    def times(self, frames: int) -> Tensor:
        """Return each frame's centre, in seconds."""
        return torch.arange(frames) * self.hop / self.rate


def power(spectrum: Tensor) -> Tensor:
    """Sum |X|² over the channels: (channels, bins, frames) → (bins, frames), never quite zero.

    A gain that is taken from this sum leaves the stereo image as it is.
    """
    return (spectrum.real.square() + spectrum.imag.square()).sum(0) + TINY


def smooth(values: Tensor, bins: int = 1, frames: int = 1) -> Tensor:
    """Average (..., bins, frames) under a Hann window of so many points on each axis.

    An even width is rounded up. It runs on the CPU, and is not differentiable.
    """
    array = values.numpy()
    for axis, width in ((-2, bins), (-1, frames)):
        if width > 1:
            weights = np.hanning((width | 1) + 2)[1:-1]
            array = ndimage.correlate1d(array, weights / weights.sum(), axis, mode="nearest")
    return torch.from_numpy(array)


def convolve(samples: Tensor, response: Tensor, lead: int = 0) -> Tensor:
    """Convolve along the last axis, keeping the length. Sample `lead` of `response` is time zero.

    This is not scipy's `fftconvolve` because the losses differentiate through it, on any device.
    """
    length = samples.shape[-1]
    size = fft.next_fast_len(length + response.shape[-1], real=True)
    product = torch.fft.rfft(samples, size) * torch.fft.rfft(response.to(samples), size)
    return torch.fft.irfft(product, size)[..., lead : lead + length]


def low_pass(samples: Tensor, rate: int, cutoff: float, width: float = 0.015) -> Tensor:
    """Filter (..., length) by a Kaiser-windowed sinc with no delay. It is differentiable.

    The gain is one half at `cutoff` Hz, and falls by 100 dB over a slope of `width` × cutoff.
    """
    if cutoff >= rate / 2:
        return samples
    half = round(KAISER_HALF_LENGTH * rate / (width * cutoff))
    taps = signal.firwin(2 * half + 1, cutoff, window=("kaiser", KAISER_BETA), fs=rate)
    margin = min(half, samples.shape[-1] - 1)
    padded = pad(samples, (margin, margin), mode="reflect")
    filtered = convolve(padded, torch.from_numpy(taps), half)
    return filtered[..., margin : margin + samples.shape[-1]]


def fade_in(length: int) -> Tensor:
    """Return a raised cosine that rises from 0 to 1. One minus it is the matching fade out."""
    return (torch.pi / 2 * (torch.arange(length) + 0.5) / length).sin().square()


@cache
def auditory_bands(stft: Stft, count: int) -> Tensor:
    """Return triangular weights, (count, bins), that sum to one in every bin.

    The bands widen upwards as the ear's do, and none is narrower than a bin. The matrix pools bins
    into bands, and its transpose interpolates a value for each band back to the bins.
    """
    hertz = stft.hertz.clamp(max=TOP_BAND_HERTZ)
    pitch = torch.log1p(hertz / KNEE_HERTZ)
    centres = torch.linspace(0, float(pitch[-1]), count)[:, None]
    width = (stft.hertz[1] / (KNEE_HERTZ + hertz)).clamp(min=float(centres[1]))
    weights = (1 - (pitch - centres).abs() / width).clamp(min=0)
    return weights / weights.sum(0)
