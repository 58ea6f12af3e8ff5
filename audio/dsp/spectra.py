"""Short-time spectra and filters at any sample rate."""

from dataclasses import dataclass
from functools import cache, reduce
from typing import Self

import numpy as np
import scipy
import torch
from scipy import fft
from torch import Tensor
from torch.nn.functional import pad

TINY = 1e-20
"""A power far below any recording's, which keeps logarithms and ratios of silence finite."""
KAISER_BETA, KAISER_HALF_LENGTH = 10, 3.2
"""Kaiser's design for 100 dB: the window's β, and its half length times the slope's width over the
sample rate."""
BLOCK_RESPONSES = 3
"""A long signal is convolved in blocks of at least so many times the response's length."""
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
        frames = torch.fft.irfft(spectrum.mT, self.size)
        ones = frames.new_ones(1).expand(frames.shape[-2:])
        kept = slice(self.size // 2, self.size // 2 + length)
        weight = self._overlapped(ones, window.square())[kept]
        samples = self._overlapped(frames, window)[..., kept] / weight.clamp(min=TINY)
        return pad(samples, (0, length - samples.shape[-1]))

    def _overlapped(self, frames: Tensor, window: Tensor) -> Tensor:
        """Add up (..., frames, size) under the window, several times faster than `torch.istft`."""
        count, windows = frames.shape[-2], window.split(self.hop)
        hops = frames.new_zeros(*frames.shape[:-2], count + len(windows) - 1, self.hop)
        for index, (part, own) in enumerate(zip(frames.split(self.hop, -1), windows, strict=True)):
            hops[..., index : index + count, : len(own)].addcmul_(part, own)
        return hops.flatten(-2)

    @property
    def hertz(self) -> Tensor:
        """Each bin's frequency, in Hz."""
        return torch.fft.rfftfreq(self.size, 1 / self.rate)

    def times(self, frames: int) -> Tensor:
        """Return each frame's centre, in seconds."""
        return torch.arange(frames) * self.hop / self.rate


def energy(spectrum: Tensor) -> Tensor:
    """Return |X|². Here and below, a result is laid out in memory as the input is."""
    real, imaginary = spectrum.real, spectrum.imag
    return (real * real).addcmul_(imaginary, imaginary)


def power(spectrum: Tensor) -> Tensor:
    """Sum |X|² over the channels: (channels, bins, frames) → (bins, frames), never quite zero.

    A gain that is taken from this sum leaves the stereo image as it is.
    """
    return reduce(torch.add, map(energy, spectrum)) + TINY


def smooth(values: Tensor, bins: int = 1, frames: int = 1) -> Tensor:
    """Average (..., bins, frames) under a Hann window of so many points on each axis.

    An even width is rounded up, and the values at the edges are carried on beyond them.
    """
    for axis, width in ((-2, bins), (-1, frames)):
        if width > 1:
            values = _smoothed(values.transpose(axis, -1), width // 2).transpose(axis, -1)
    return values


def _smoothed(values: Tensor, reach: int) -> Tensor:
    """Along the last axis. Adding shifted copies is much faster than scipy's `correlate1d`."""
    weights = np.hanning(2 * reach + 3)[reach + 1 : -1] / (reach + 1)
    total, length = values * weights[0], values.shape[-1]
    for lag in range(1, min(reach + 1, length)):
        total[..., lag:].add_(values[..., :-lag], alpha=weights[lag])
        total[..., :-lag].add_(values[..., lag:], alpha=weights[lag])
    beyond = values.new_tensor(weights[:0:-1].cumsum()[::-1][:length].copy())
    total[..., :reach].addcmul_(values[..., :1], beyond)
    total[..., -reach:].addcmul_(values[..., -1:], beyond.flip(0))
    return total


def pool(values: Tensor, bins: int = 1, frames: int = 1) -> Tensor:
    """Average (..., bins, frames) in cells of that size. The last on each axis may be smaller."""
    for axis, width in ((-1, frames), (-2, bins)):
        if width > 1:
            values = _pooled(values.transpose(axis, -1), width).transpose(axis, -1)
    return values


def _pooled(values: Tensor, width: int) -> Tensor:
    length, total = values.shape[-1], values[..., ::width].clone()
    for offset in range(1, min(width, length)):
        part = values[..., offset::width]
        total[..., : part.shape[-1]].add_(part)
    return total.div_((length - torch.arange(0, length, width)).clamp(max=width))


def convolve(samples: Tensor, response: Tensor, lead: int = 0) -> Tensor:
    """Convolve along the last axis, keeping the length. Sample `lead` of `response` is time zero.

    This is not scipy's `fftconvolve` because the losses differentiate through it, on any device.
    """
    length, taps = samples.shape[-1], response.shape[-1]
    size = 1 << (BLOCK_RESPONSES * taps).bit_length()
    if length < 2 * size:
        size = fft.next_fast_len(length + taps, real=True)
        product = torch.fft.rfft(samples, size) * torch.fft.rfft(response.to(samples), size)
        return torch.fft.irfft(product, size)[..., lead : lead + length]
    step = size - taps  # Overlap-save, whose transforms stay in the cache.
    blocks = pad(samples, (taps - lead, lead + -length % step)).unfold(-1, size, step)
    product = torch.fft.rfft(blocks) * torch.fft.rfft(response.to(samples), size)[..., None, :]
    return torch.fft.irfft(product, size)[..., taps:].flatten(-2)[..., :length]


def low_pass(samples: Tensor, rate: int, cutoff: float, width: float = 0.015) -> Tensor:
    """Filter (..., length) by a Kaiser-windowed sinc with no delay. It is differentiable.

    The gain is one half at `cutoff` Hz, and falls by 100 dB over a slope of `width` × cutoff.
    """
    if cutoff >= rate / 2:
        return samples
    half = round(KAISER_HALF_LENGTH * rate / (width * cutoff))
    taps = scipy.signal.firwin(2 * half + 1, cutoff, window=("kaiser", KAISER_BETA), fs=rate)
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
