"""The fine ripple that a room's reflections put on every spectrum.

The room stays while the notes change, so the ripple is what the frames of a recording have in
common. Frames that are like noise show it best, and count most.
"""

import torch
from scipy import ndimage
from torch import Tensor

from ...dsp.spectra import TINY, Stft, convolve, power, smooth
from ...recording import Recording, resample

EXCERPT_SECONDS = 10
EVIDENCE_EXCERPTS, EQUALISER_EXCERPTS = 4, 12
"""At most so many excerpts are read, so the cost does not grow with the recording."""
TREND_HERTZ = 65
"""Ripple is what varies within this span. Anything broader may be the music's own colour."""
DEPTH_HERTZ = 250
"""The depth of the ripple is measured over this span."""
NOISE_PREFERENCE, LEAST_ROUGHNESS = 4, 0.2
"""A frame's weight is (the variance of its log power + LEAST_ROUGHNESS)^−NOISE_PREFERENCE."""
SILENT_ROUGHNESS = 0.01
"""A frame that is smoother than this is digital silence, and shows nothing."""

EVIDENCE_RATE, EVIDENCE_WINDOW_SECONDS = 16_000, 0.256
LOWEST_HERTZ, BAND_HERTZ = 500, 500
"""The evidence is taken in bands of this width. Below them, the notes of a key recur too often."""
TOP_SHARE = 0.94
"""Above this share of the Nyquist frequency lies a resampler's slope."""
BAND_QUANTILE = 0.3
"""A room is in every band, and an instrument's own resonances in some, so a low quantile counts."""
MOST_COVARIANCE = 1.0
"""A band whose frames have more in common than this holds steady partials, which no room makes."""
LEAST_MOVEMENT = 0.2
"""A spectrum that typically departs less than this share from its median is one held chord. It is
periodic, so even its rounding errors have a fixed ripple."""
FAINT, CLEAR, PLAIN = 0.03, 0.045, 0.08
"""The evidence that a room needs if the user says that it is there, the evidence that it needs
otherwise, and what is beyond doubt."""

EQUALISER_WINDOW_SECONDS = 0.512
"""A longer window resolves the ripple of later reflections, and more of the music's partials."""
MOST_VARIANCE = 0.4
"""Where the log power varies more than this, the ripple is the music's own and is scaled down."""


def excerpts(audio: Recording, most: int, rate: int) -> list[Tensor]:
    """Up to `most` audible excerpts, at that rate."""
    pieces = audio.excerpts(min(audio.length, EXCERPT_SECONDS * audio.rate), most)
    return [resample(piece.float(), audio.rate, rate) for piece in pieces]


def local_mean(values: Tensor, hertz: float, spacing: float) -> Tensor:
    """Average (bins, ...) over so many Hz, where the bins lie `spacing` Hz apart."""
    width = round(hertz / spacing) | 1
    return torch.from_numpy(ndimage.uniform_filter1d(values.numpy(), width, axis=0))


def fine_structure(energy: Tensor, spacing: float) -> Tensor:
    """The log of a power spectrum, (bins, ...), less its trend."""
    level = energy.log()
    return level - local_mean(level, TREND_HERTZ, spacing)


def _weighted(energy: Tensor, stft: Stft) -> Tensor:
    """(2, bins, frames): each frame's fine structure times its weight, and that weight."""
    spacing = stft.rate / stft.size
    fine = fine_structure(energy, spacing)
    roughness = smooth(local_mean(smooth(fine, 3).square(), 2 * TREND_HERTZ, spacing), frames=3)
    weights = (roughness + LEAST_ROUGHNESS) ** -NOISE_PREFERENCE * (roughness > SILENT_ROUGHNESS)
    return torch.stack([fine * weights, weights])


def _common(weighted: Tensor) -> Tensor:
    """(bins,): the weighted mean over the frames."""
    total, weight = weighted.sum(-1)
    return total / (weight + TINY)


def evidence(audio: Recording) -> float:
    """The covariance of the ripple in a recording's first half with that in its second.

    Held notes share their peaks too, so only the notches count.
    """
    rate = min(audio.rate, EVIDENCE_RATE)
    stft = Stft.at(rate, EVIDENCE_WINDOW_SECONDS, EVIDENCE_WINDOW_SECONDS / 2)
    pieces = excerpts(audio, EVIDENCE_EXCERPTS, rate)
    energy = torch.cat([power(stft(piece)) for piece in pieces], -1)
    usual = energy.median(1, keepdim=True).values
    if (energy - usual).abs().sum(0).median() <= LEAST_MOVEMENT * usual.sum():
        return 0.0
    frames = _weighted(energy, stft)
    middle = frames.shape[-1] // 2
    halves = torch.stack([_common(frames[..., :middle]), _common(frames[..., middle + 1 :])])
    width = round(BAND_HERTZ * stft.size / rate)
    heard = (stft.hertz >= LOWEST_HERTZ) & (stft.hertz <= TOP_SHARE * rate / 2)
    bands = halves[:, heard].unfold(1, width, width)
    notches = (bands - bands.median(-1, keepdim=True).values).clamp(max=0)
    shared = (notches - notches.mean(-1, keepdim=True)).prod(0).mean(-1)
    is_steady = bands.prod(0).mean(-1) > MOST_COVARIANCE
    return float(torch.where(is_steady, 0, shared).quantile(BAND_QUANTILE))


def equaliser(audio: Recording, lifter_seconds: float) -> Tensor:
    """A causal filter that flattens the ripple, and keeps the recording's level."""
    rate = audio.rate
    stft, pieces = (
        Stft.at(rate, EQUALISER_WINDOW_SECONDS),
        excerpts(audio, EQUALISER_EXCERPTS, rate),
    )
    sums = [_weighted(power(stft(piece)), stft).sum(-1) for piece in pieces]
    ripple = _common(torch.stack(sums, -1))
    variance = local_mean(ripple.square(), DEPTH_HERTZ, rate / stft.size).clamp(min=TINY)
    ripple *= (MOST_VARIANCE / variance).clamp(max=1)
    # A room with a strong direct sound is close to minimum phase: its cepstrum is causal.
    cepstrum = torch.fft.irfft(ripple)[: stft.size // 2]
    cepstrum *= torch.exp(-torch.arange(len(cepstrum)) / (lifter_seconds * rate))
    cepstrum[0] = 0
    inverse: Tensor = torch.fft.irfft(torch.exp(-torch.fft.rfft(cepstrum, 2 * stft.size)))
    inverse = inverse[: stft.size]
    before = torch.stack([piece.norm() for piece in pieces])
    after = torch.stack([convolve(piece, inverse).norm() for piece in pieces])
    return inverse * float(before.norm() / after.norm())
