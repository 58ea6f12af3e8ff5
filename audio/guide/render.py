"""From what a prior sampled back to every channel and band of the recording."""

import torch
from torch import Tensor
from torch.nn.functional import pad

from ..dsp import mel
from ..dsp.spectra import TINY, Stft, smooth
from .view import View

LARGEST_GAIN = 3.5
"""No band moves by more than so many nepers, which is 30 dB. That also keeps silence silent."""
TOP_BANDS = 4
"""Frequencies above the mel's range take the mean log gain of so many top bands."""
USABLE_SHARE = 0.475
"""Once it is resampled, a decoder's waveform reaches up to this share of its sample rate."""


def _interpolate(values: Tensor, knots: Tensor, points: Tensor) -> Tensor:
    """Linearly along the last axis, and constant past the ends."""
    right = torch.searchsorted(knots, points).clamp(1, len(knots) - 1)
    share = ((points - knots[right - 1]) / (knots[right] - knots[right - 1])).clamp(0, 1)
    return torch.lerp(values[..., right - 1], values[..., right], share)


def _to_bins(log_gains: Tensor, centres: Tensor, hertz: Tensor) -> Tensor:
    """(frames, bands) → (bins, frames). What lies above the bands follows the top ones."""
    log_gains = log_gains.clamp(-LARGEST_GAIN, LARGEST_GAIN)
    log_gains = torch.cat([log_gains, log_gains[:, -TOP_BANDS:].mean(1, keepdim=True)], dim=1)
    knots = pad(centres, (0, 1), value=float(2 * centres[-1] - centres[-2]))
    return _interpolate(log_gains, knots, hertz).T


def by_mel(estimate: Tensor, log_mel: Tensor, view: View) -> Tensor:
    """The classical estimate, filtered so that its mix has this mel. All channels alike."""
    stft, own = mel.stft_at(view.rate), view.log_mel(estimate)[0]
    spectrum = stft(estimate)
    gains = _to_bins(log_mel[0, : len(own)].cpu() - own, mel.band_centres(), stft.hertz)
    gains = _interpolate(gains, mel.frame_times(len(own)), stft.times(spectrum.shape[-1]))
    return stft.inverse(spectrum * gains.exp(), estimate.shape[-1])


def by_waveform(estimate: Tensor, waveform: Tensor, view: View, use_waveform: bool) -> Tensor:
    """The estimate under the envelope of the decoder's waveform, or that waveform itself."""
    stft, length = mel.stft_at(view.rate), estimate.shape[-1]
    top = USABLE_SHARE * view.prior_rate if view.rate > view.prior_rate else view.rate / 2
    spectrum, decoded = stft(estimate), stft(view.native(waveform, length))

    def render(own: Tensor, mix: Tensor, voice: Tensor) -> Tensor:
        shaped = own * _envelope(voice, _mixed(own, mix), stft, top)
        return _swap_in(voice, shaped, mix, stft.hertz <= top) if use_waveform else shaped

    if view.stereo:
        parts = [render(spectrum[c : c + 1], torch.ones(1), decoded[c]) for c in range(2)]
        return stft.inverse(torch.cat(parts), length)
    return stft.inverse(render(spectrum, view.mix, decoded.mean(0)), length)


def _mixed(spectrum: Tensor, mix: Tensor) -> Tensor:
    return torch.einsum("c,cbf->bf", mix.to(spectrum), spectrum)


def _envelope(wanted: Tensor, own: Tensor, stft: Stft, top: float) -> Tensor:
    """The gains, (bins, frames), that give `own` the mel-band levels of `wanted` below `top`."""
    filters = mel.triangular_filters(len(own), stft.rate, top)
    wanted_levels, own_levels = ((s.abs().mT @ filters + TINY).log() for s in (wanted, own))
    centres = stft.hertz @ filters / filters.sum(0)
    return _to_bins(wanted_levels - own_levels, centres, stft.hertz).exp()


def _swap_in(voice: Tensor, shaped: Tensor, mix: Tensor, covered: Tensor) -> Tensor:
    """`voice`, the decoder's spectrum, in place of the mix, panned band by band as `shaped` is.

    What it cannot supply, the sound that is not in the mix and the top of the spectrum, stays.
    That already has the voice's envelope, so all of it moves together.
    """
    own = _mixed(shaped, mix)
    loudest = 2 * own.abs().square().sum(0).sqrt()
    voice = voice * (loudest / (voice.abs().square().sum(0).sqrt() + TINY)).clamp(max=1)
    shared = smooth((shaped * own.conj()).real, bins=9, frames=51)
    panning = shared / (smooth(own.abs().square(), bins=9, frames=51) + TINY)
    return shaped + covered[:, None] * panning.clamp(-8, 8) * (voice - own)
