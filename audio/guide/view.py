"""A recording as a prior hears it: at its rate, and at the level it was trained on."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor
from torch.nn.functional import pad

from ..dsp import mel
from ..recording import Recording, downmix_weights, resample

FRAMES_PER_LATENT = 4
"""A mel VAE shrinks both the frames and the bands by this factor."""
_SHORTEST = 2 * FRAMES_PER_LATENT * mel.HOP


@dataclass(frozen=True)
class View:
    """One mix and one gain for a whole file, so that its windows agree."""

    rate: int
    mix: Tensor
    """(channels,): the weights of the mono mix."""
    gain: float
    prior_rate: int
    stereo: bool
    """The prior hears both channels, not their mix."""

    @classmethod
    def mono(cls, recording: Recording) -> Self:
        """For a mel prior."""
        mix = downmix_weights(recording.samples).float()
        return cls(recording.rate, mix, mel.PEAK / (recording.peak or mel.PEAK), mel.RATE, False)

    @classmethod
    def full(cls, recording: Recording, prior_rate: int) -> Self:
        """For a stereo prior. Channels that are copies of one sound go as a mix, to stay so."""
        samples, peak = recording.samples, recording.peak or 1.0
        spread = torch.linalg.eigvalsh((samples @ samples.T).double())
        stereo = len(samples) == 2 and bool(spread[0] > 1e-4 * spread[1])
        gain = min(max(peak, 0.25), 1) / peak
        return cls(recording.rate, downmix_weights(samples).float(), gain, prior_rate, stereo)

    def waveform(self, samples: Tensor) -> Tensor:
        """(channels, length) → (1 or 2, length at the prior's rate)."""
        heard = self.gain * (samples if self.stereo else (self.mix @ samples)[None])
        return resample(heard - heard.mean(1, keepdim=True), self.rate, self.prior_rate)

    def log_mel(self, samples: Tensor) -> Tensor:
        return whole_log_mel(self.waveform(samples))

    def lifting(self, estimate: Tensor, device: torch.device) -> Callable[[Tensor], Tensor]:
        """A differentiable map from the prior's waveforms to the file's channels, rate and level.

        What the prior does not hear, the top of the spectrum and what is not in the mix, is taken
        from `estimate`.
        """
        heard, length = self.waveform(estimate).to(device), estimate.shape[-1]
        estimate, polarity = estimate.to(device), self.mix.sign()[:, None].to(device)

        def lift(waveforms: Tensor) -> Tensor:
            change = (waveforms[..., : heard.shape[-1]] - heard) / self.gain
            change = change if self.stereo else polarity * change.mean(1, keepdim=True)
            spectrum = torch.fft.rfft(change, norm="forward")
            return estimate + torch.fft.irfft(spectrum, length, norm="forward")

        return lift

    def native(self, waveform: Tensor, length: int) -> Tensor:
        """The prior's waveform as `length` samples at the file's rate and level."""
        samples = resample(waveform.cpu(), self.prior_rate, self.rate) / self.gain
        return pad(samples, (0, length - samples.shape[-1]))


def whole_log_mel(waveform: Tensor) -> Tensor:
    """The log-mel of (B, length), padded to whole latent frames: the VAE would drop the rest."""
    length = waveform.shape[-1]
    if length < _SHORTEST:
        return mel.log_mel(pad(waveform, (0, _SHORTEST - length)))
    return mel.log_mel(pad(waveform, (0, -length % (FRAMES_PER_LATENT * mel.HOP)), mode="reflect"))
