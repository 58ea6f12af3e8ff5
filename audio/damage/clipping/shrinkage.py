"""Declipping by social sparsity, under one window length.

Siedenburg, Kowalski and Dörfler (2014) alternate between shrinking a spectrogram by the energy of
each coefficient's neighbours, and making the waveform agree with the measurement. Here the shrunk
components are each frequency's principal axes, so an intact channel tells of a clipped one, and the
frames move in every round, so half overlap does as well as three quarters.
"""

import math

import torch
from torch import Tensor
from torch.nn.functional import pad

from ...dsp.spectra import TINY, Stft

FIRST_DB, LAST_DB = 0.0, -55.0
"""The shrinkage's threshold falls between these powers, relative to the clipping level's."""
NOISE_DB = -15
"""It stops earlier at this power relative to the noise's, below which it would fit the noise."""
TILT_HERTZ, TILT = 500, 0.5
"""Above this frequency the threshold rises by this power of it, since clipping adds treble."""
FRICTION = 8
"""The momentum is one less this over the rounds. Long plateaus rise too slowly with more friction,
and overshoot with less."""
FRAME_WEIGHT, BIN_WEIGHT = 0.7, 0.2
"""A coefficient's neighbours in time and in frequency count this much beside its own energy."""
LASTING_WEIGHT = 0.03
"""So does the mean of its frequency over all frames, since notes come back."""
AXES_ROUNDS = 15
"""The principal axes are found anew after so many rounds."""
AXES_HERTZ = 30
"""They are shared by bands about this wide."""
GOLDEN = 0.618034
"""Moving the frames by this share of a hop in each round spreads their places most evenly."""


def shrink_within(
    start: Tensor, lower: Tensor, upper: Tensor, noise: float, stft: Stft, rounds: int
) -> Tensor:
    """Find a waveform between `lower` and `upper` that is sparse in frames of `stft`'s size.

    All are (channels, length), in units of the clipping level, as is the deviation of the `noise`.
    """
    length, size, hop = start.shape[-1], stft.size, stft.size // 2
    last_db = max(LAST_DB, 10 * math.log10(noise**2 + TINY) + NOISE_DB)
    # What lies beyond the ends is unknown. Silence there would be a step, which is not sparse.
    around = size, size + -length % hop
    lower, upper = pad(lower, around, value=-torch.inf), pad(upper, around, value=torch.inf)
    current = pad(start, around)
    ahead = current.clone()
    window = (torch.hann_window(size) / hop).sqrt()
    tilt = (1 + stft.hertz / TILT_HERTZ) ** TILT
    band = max(1, round(AXES_HERTZ * size / stft.rate))
    for index, decibels in enumerate(torch.linspace(FIRST_DB, last_db, rounds).tolist()):
        threshold = 10 ** (decibels / 10) * tilt
        shift = int(index * GOLDEN % 1 * hop)
        framed = ahead[:, shift : shift - hop]
        spectrum = torch.fft.rfft(framed.unfold(1, size, hop) * window)
        if index % AXES_ROUNDS == 0:
            axes = _principal_axes(spectrum, threshold, band)
            back = axes.transpose(0, 1).conj().resolve_conj()
        components = _mixed(back, spectrum)
        components *= _neighbourhood(components).reciprocal_().mul_(threshold).clamp_(max=1)
        removed = torch.fft.irfft(_mixed(axes, components), size)
        hops = framed.unflatten(1, (-1, hop))
        hops[:, :-1].addcmul_(removed[..., :hop], window[:hop], value=-hop)
        hops[:, 1:].addcmul_(removed[..., hop:], window[hop:], value=-hop)
        ahead.clamp_(lower, upper)
        current, ahead = ahead, current.lerp_(ahead, 2 - FRICTION / rounds)
    return current[:, size : size + length]


def _energy(spectrum: Tensor) -> Tensor:
    return spectrum.real.square().addcmul_(spectrum.imag, spectrum.imag)


def _neighbourhood(spectrum: Tensor) -> Tensor:
    """The mean energy around each coefficient of (channels, frames, bins). It is never zero."""
    energy = _energy(spectrum)
    lasting = LASTING_WEIGHT * energy.mean(1, keepdim=True) + TINY
    total = 1.0
    for axis, weight in ((1, FRAME_WEIGHT), (2, BIN_WEIGHT)):
        pairs, wider = energy.shape[axis] - 1, energy.clone()
        wider.narrow(axis, 1, pairs).add_(energy.narrow(axis, 0, pairs), alpha=weight)
        wider.narrow(axis, 0, pairs).add_(energy.narrow(axis, 1, pairs), alpha=weight)
        energy, total = wider, total * (1 + 2 * weight)
    return torch.add(lasting, energy, alpha=1 / total, out=energy)


def _principal_axes(spectrum: Tensor, floor: Tensor, band: int) -> Tensor:
    """The eigenvectors of each band's covariance, as (channels, components, 1, bins).

    Every coefficient above `floor` has the same say, so that one loud note does not set them.
    """
    directions = spectrum * (_energy(spectrum).sum(0) + floor).rsqrt()
    bins = spectrum.shape[-1]
    banded = pad(directions, (0, -bins % band)).unflatten(-1, (-1, band))
    covariance = torch.einsum("atfk,btfk->fab", banded, banded.conj())
    axes = torch.linalg.eigh(covariance.to(torch.complex128)).eigenvectors.to(spectrum.dtype)
    return axes.repeat_interleave(band, 0)[:bins].permute(1, 2, 0)[:, :, None].contiguous()


def _mixed(matrix: Tensor, spectrum: Tensor) -> Tensor:
    """Multiply the channels of each bin by its matrix. For so few, a loop beats `matmul`."""
    mixed = matrix[:, 0] * spectrum[0]
    for channel in range(1, len(spectrum)):
        mixed.addcmul_(matrix[:, channel], spectrum[channel])
    return mixed
