"""From a sampled mono 16 kHz mel back to every channel and band of the recording."""

import torch
from torch import Tensor
from torch.nn.functional import pad

from . import mel
from .spectra import TINY, Stft, smooth
from .view import View, whole_log_mel

LARGEST_GAIN = 3.5
"""Nepers, or 30 dB. It also keeps silence silent."""
TOP_BANDS = 4
DECODER_HERTZ = 7_600
"""Where a 16 kHz decoder's waveform ends once it is resampled."""


def _stft(rate: int) -> Stft:
    return Stft.at(rate, mel.N_FFT / mel.RATE, hop_seconds=mel.HOP / mel.RATE)


def _interpolate(values: Tensor, knots: Tensor, points: Tensor) -> Tensor:
    """Linearly along the last axis, and constant past the ends."""
    right = torch.searchsorted(knots, points).clamp(1, len(knots) - 1)
    share = ((points - knots[right - 1]) / (knots[right] - knots[right - 1])).clamp(0, 1)
    return torch.lerp(values[..., right - 1], values[..., right], share)


def _shaped_spectrum(estimate: Tensor, log_mel: Tensor, view: View) -> Tensor:
    stft, own = _stft(view.rate), view.log_mel(estimate)[0]
    spectrum = stft(estimate)
    gains = (log_mel[0, : len(own)] - own).clamp(-LARGEST_GAIN, LARGEST_GAIN)
    # What lies above the mel follows its top bands.
    gains = torch.cat([gains, gains[:, -TOP_BANDS:].mean(1, keepdim=True)], dim=1)
    knots = pad(mel.band_hertz()[0], (0, 1), value=mel.RATE / 2)
    gains = _interpolate(gains, knots, stft.hertz).T
    gains = _interpolate(gains, mel.frame_times(len(own)), stft.times(spectrum.shape[-1]))
    return spectrum * gains.exp()


def by_envelope(estimate: Tensor, log_mel: Tensor, view: View) -> Tensor:
    """The classical estimate, filtered so that its mix has this mel. All channels alike."""
    return _stft(view.rate).inverse(_shaped_spectrum(estimate, log_mel, view), estimate.shape[-1])


def by_decoder(estimate: Tensor, waveform: Tensor, view: View) -> Tensor:
    """The decoder's waveform, panned band by band as the estimate is.

    What it cannot supply, the sound that is not in the mix and the top of the spectrum, is the
    estimate's, under the waveform's own envelope, so all of it moves together.
    """
    stft, length = _stft(view.rate), estimate.shape[-1]
    shaped = _shaped_spectrum(estimate, whole_log_mel(waveform), view)
    mix = torch.einsum("c,cbf->bf", view.mix.to(shaped), shaped)
    voiced = stft(view.native(waveform, length))[0]
    loudest = 2 * mix.abs().square().sum(0).sqrt()
    voiced *= (loudest / (voiced.abs().square().sum(0).sqrt() + TINY)).clamp(max=1)

    shared = smooth((shaped * mix.conj()).real, bins=9, frames=51)
    panning = shared / (smooth(mix.abs().square(), bins=9, frames=51) + TINY)
    covered = stft.hertz < (DECODER_HERTZ if view.rate > mel.RATE else torch.inf)
    return stft.inverse(shaped + covered[:, None] * panning.clamp(-8, 8) * (voiced - mix), length)


def mix_in(base: Tensor, other: Tensor, chosen: Tensor, rate: int) -> Tensor:
    """`other` at the samples `chosen`, `base` elsewhere, crossfaded at equal power."""
    share = smooth(chosen[None].float(), frames=rate // 200).clamp(0, 1)
    return base * (1 - share).sqrt() + other * share.sqrt()
