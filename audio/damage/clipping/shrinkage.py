"""Declipping by social sparsity, under one window length.

Siedenburg, Kowalski and Dörfler (2014) alternate between shrinking a spectrogram by the energy of
each coefficient's neighbours, and making the waveform agree with the measurement. Here the shrunk
components are each frequency's principal axes, so an intact channel tells of a clipped one, and the
frames move in every round, so half overlap does as well as three quarters.

Spectra are (channels, frames, bins) in NumPy, which takes magnitudes faster than torch does.
"""

import math

import numpy as np
import torch
from numpy import ndarray
from scipy import fft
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
"""The momentum is 1 − FRICTION / rounds. Long plateaus rise too slowly with more friction, and
overshoot with less."""
FRAME_WEIGHT, BIN_WEIGHT = 0.7, 0.2
"""A coefficient's neighbours in time and in frequency count this much beside its own energy."""
LASTING_WEIGHT = 0.03
"""So does the mean of its frequency over all frames, since notes come back."""
AXES_ROUNDS = 15
"""The principal axes are found anew after so many rounds."""
AXES_HERTZ = 30
"""They are shared by bands about this wide."""
BAND_MARGIN = 10
"""The bins above the last one whose peak is this many times the threshold are removed unseen, and
in early rounds that is most of them. At 50, dense music comes back 0.4 dB worse."""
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
    tilt = ((1 + stft.hertz / TILT_HERTZ) ** TILT).numpy()
    band = max(1, round(AXES_HERTZ * size / stft.rate))
    powers = (10 ** (np.linspace(FIRST_DB, last_db, rounds) / 10)).tolist()
    frames = ahead.new_empty(len(ahead), ahead.shape[1] // hop - 2, size)
    for index, power in enumerate(powers):
        shift, threshold = int(index * GOLDEN % 1 * hop), power * tilt
        framed = ahead[:, shift : shift - hop]
        spectrum = fft.rfft(torch.mul(framed.unfold(1, size, hop), window, out=frames).numpy())
        if index % AXES_ROUNDS == 0:
            energy = _energy(spectrum).sum(0)
            peaks = _neighbourhood(energy[None]).max((0, 1)) / (BAND_MARGIN * tilt)
            bins = _bins_over(peaks, powers[: index + AXES_ROUNDS][-1])
            axes = _principal_axes(spectrum[..., :bins], energy[:, :bins] + threshold[:bins], band)
        bins = _bins_over(peaks, power)
        _take_out_kept(spectrum[..., :bins], axes[..., :bins], threshold[:bins])
        removed = torch.from_numpy(fft.irfft(spectrum, size))
        hops = framed.unflatten(1, (-1, hop))
        hops[:, :-1].addcmul_(removed[..., :hop], window[:hop], value=-hop)
        hops[:, 1:].addcmul_(removed[..., hop:], window[hop:], value=-hop)
        ahead.clamp_(lower, upper)
        current, ahead = ahead, current.lerp_(ahead, 2 - FRICTION / rounds)
    return current[:, size : size + length]


def _bins_over(peaks: ndarray, power: float) -> int:
    """How many bins it takes to include all whose `peaks` exceed that power."""
    return 1 + int(np.flatnonzero(peaks > power).max(initial=0))


def _take_out_kept(spectrum: ndarray, axes: ndarray, threshold: ndarray) -> None:
    """Leave in `spectrum` what the empirical Wiener rule removes of its components on those axes.

    The channels are mixed in loops, which for so few beat `matmul`.
    """
    channels, basis = torch.from_numpy(spectrum), torch.from_numpy(axes)
    back = basis.conj_physical()
    components = back[0] * channels[0]
    for row, channel in zip(back[1:], channels[1:], strict=True):
        components.addcmul_(row, channel)
    values = components.numpy()
    share = _neighbourhood(_energy(values))
    values *= np.divide(threshold, np.maximum(share, threshold, out=share), out=share)
    torch.mul(basis[:, 0], components[0], out=channels)
    for index in range(1, len(components)):
        channels.addcmul_(basis[:, index], components[index])


def _energy(spectrum: ndarray) -> ndarray:
    magnitudes = np.abs(spectrum)
    return np.asarray(np.square(magnitudes, out=magnitudes))


def _neighbourhood(energies: ndarray) -> ndarray:
    """The mean energy around each coefficient. It is never zero."""
    energy = torch.from_numpy(energies)
    lasting = LASTING_WEIGHT * energy.mean(1, keepdim=True) + TINY
    total = 1.0
    for axis, weight in ((1, FRAME_WEIGHT), (2, BIN_WEIGHT)):
        pairs, wider = energy.shape[axis] - 1, energy.clone()
        wider.narrow(axis, 1, pairs).add_(energy.narrow(axis, 0, pairs), alpha=weight)
        wider.narrow(axis, 0, pairs).add_(energy.narrow(axis, 1, pairs), alpha=weight)
        energy, total = wider, total * (1 + 2 * weight)
    return torch.add(lasting, energy, alpha=1 / total, out=energy).numpy()


def _principal_axes(spectrum: ndarray, loudness: ndarray, band: int) -> ndarray:
    """The eigenvectors of each band's covariance, as (channels, components, 1, bins).

    Each coefficient is divided by its `loudness`, a power, so that one loud note does not set them.
    """
    bins, weighted = spectrum.shape[-1], spectrum.conj() * (1 / loudness)
    products = np.stack([(row * weighted).sum(1) for row in spectrum]).astype(complex)
    covariance = np.add.reduceat(products, np.arange(0, bins, band), axis=-1).transpose(2, 0, 1)
    axes = np.linalg.eigh(covariance).eigenvectors.astype(spectrum.dtype)
    return axes.transpose(1, 2, 0).repeat(band, -1)[:, :, None]
