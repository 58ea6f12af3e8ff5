"""A recording as a mel prior hears it: mono, 16 kHz, at the level it was trained on."""

from dataclasses import dataclass
from typing import Self

from torch import Tensor
from torch.nn.functional import pad

from . import mel
from .recording import Recording, downmix_weights, resample

FRAMES_PER_LATENT = 4
_SHORTEST = 2 * FRAMES_PER_LATENT * mel.HOP


@dataclass(frozen=True)
class View:
    """One mix and one gain for a whole file, so that its windows agree."""

    rate: int
    mix: Tensor
    """(channels,)"""
    gain: float

    @classmethod
    def of(cls, recording: Recording) -> Self:
        mix = downmix_weights(recording.samples).float()
        return cls(recording.rate, mix, mel.PEAK / (recording.peak or mel.PEAK))

    def waveform(self, samples: Tensor) -> Tensor:
        """(channels, length) → (1, length at 16 kHz)."""
        mono = self.gain * (self.mix @ samples)[None]
        return resample(mono - mono.mean(), self.rate, mel.RATE)

    def log_mel(self, samples: Tensor) -> Tensor:
        return whole_log_mel(self.waveform(samples))

    def native(self, waveform: Tensor, length: int) -> Tensor:
        """The prior's (1, _) waveform as the mix of `length` samples of the file."""
        mono = resample(waveform, mel.RATE, self.rate) / self.gain
        return pad(mono, (0, length - mono.shape[-1]))


def whole_log_mel(waveform: Tensor) -> Tensor:
    """Of (B, length), lengthened to whole latent frames: the VAE would drop a part of one."""
    length = waveform.shape[-1]
    if length < _SHORTEST:
        return mel.log_mel(pad(waveform, (0, _SHORTEST - length)))
    return mel.log_mel(pad(waveform, (0, -length % (FRAMES_PER_LATENT * mel.HOP)), mode="reflect"))
