"""Phase retrieval: only the magnitudes of the short-time spectrum are known."""

from dataclasses import dataclass

import torch
from torch import Tensor

from .degradation import Degradation
from .spectra import TINY, Stft, power

MOMENTUM = 0.99
CENTRING, PULL = 4, 0.01


def _stft(rate: int) -> Stft:
    """At 16 kHz, the DGG paper's 1024 points with a hop of 160."""
    return Stft.at(rate, 0.064, hop_seconds=0.01)


def _griffin_lim(magnitudes: Tensor, start: Tensor, stft: Stft, rounds: int) -> Tensor:
    """Phases for `magnitudes`, from those of the waveform `start` (Perraudin et al., 2013)."""
    previous = spectrum = stft(start)
    # Magnitudes say nothing of the phase between channels, and left alone it drifts apart. A sound
    # that is equally loud in each is taken to be centred.
    centred = (magnitudes / (magnitudes.amax(0) + TINY)) ** CENTRING
    for _ in range(rounds):
        wanted = magnitudes * spectrum.sgn()
        if len(wanted) > 1:
            wanted = magnitudes * (spectrum.sgn() + PULL * centred * wanted.sum(0).sgn()).sgn()
        consistent = stft(stft.inverse(wanted, start.shape[-1]))
        spectrum, previous = torch.lerp(previous, consistent, 1 + MOMENTUM), consistent
    return spectrum.sgn()


def _random_phases(shape: torch.Size) -> Tensor:
    turns = torch.rand(shape, generator=torch.Generator().manual_seed(0))
    return torch.polar(torch.ones(shape), 2 * torch.pi * turns)


@dataclass(frozen=True)
class LostPhase(Degradation):
    """The waveform stays as the smallest carrier of its magnitudes, and only they are read."""

    keeps_phase = False

    def describe(self) -> str:
        return "Phase lost: only the magnitudes are used."

    def apply(self, samples: Tensor, rate: int) -> Tensor:
        return samples

    def audible(self, observed: Tensor, rate: int) -> Tensor:
        stft = _stft(rate)
        magnitudes = stft(observed).abs()
        scrambled = magnitudes * _random_phases(magnitudes.shape[1:])
        # Frames with unrelated phases add in power, not in amplitude.
        return stft.inverse(scrambled, observed.shape[-1]) * (stft.size / stft.hop) ** 0.5

    def estimate(self, observed: Tensor, rate: int) -> Tensor:
        """One phase for all channels: from separate starts they would smear the stereo image."""
        stft, length = _stft(rate), observed.shape[-1]
        spectrum = stft(observed)
        together = power(spectrum).sqrt()[None]
        start = stft.inverse(together * _random_phases(together.shape), length)
        return stft.inverse(spectrum.abs() * _griffin_lim(together, start, stft, 48), length)

    def put_back(self, observed: Tensor, restored: Tensor, rate: int) -> Tensor:
        stft = _stft(rate)
        magnitudes = stft(observed).abs()
        phases = _griffin_lim(magnitudes, restored, stft, 96)
        return stft.inverse(magnitudes * phases, observed.shape[-1])
