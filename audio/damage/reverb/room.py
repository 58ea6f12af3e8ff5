"""Reverberation by a known impulse response."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Self

import torch
from torch import Tensor
from torch.nn.functional import conv1d, pad

from ....core.errors import GeodesicError
from ...degradation import Degradation, Region, Traits
from ...dsp import mel
from ...dsp.spectra import TINY, Stft, convolve
from ...recording import Recording, resample
from . import TASK
from .baseline import wiener
from .deconvolution import WienerFilter

LONGEST_SECONDS = 20
"""A longer file is taken to be something other than an impulse response."""
HANN_OVERLAP_POWER = 1.5
"""The squares of Hann windows that lie a quarter of their length apart add up to this."""


@dataclass(frozen=True, eq=False)
class Room(Degradation):
    """Reverberation as y = h ∗ x, where the room's impulse response h is known."""

    task = TASK
    traits = Traits(linear=True, hides=False, phase="kept", noise=0, spaces=("mel", "output"))

    response: Recording
    """h has the audio's rate and unit energy, and one channel or one for each of the audio's."""
    lead: int = 0
    """The sample of the direct sound. It counts as time zero, so the audio keeps its alignment."""
    from_rest: bool = True
    """The room was silent when the audio began."""

    @classmethod
    def measured(cls, response: Recording, audio: Recording) -> Self:
        """Adapt a recorded impulse response to the audio's rate and channels.

        The direct sound is the peak within 1 ms of where the response first reaches half its
        maximum.
        """
        samples = response.samples.float()
        if not samples.isfinite().all() or not samples.any():
            raise GeodesicError(
                "The room response is silent, empty or has NaN samples. "
                "Give a recorded impulse response, or a decay time instead."
            )
        if response.seconds > LONGEST_SECONDS:
            raise GeodesicError(
                f"The room response is {response.seconds:.0f} s long, so it is probably not one. "
                f"Give an impulse response of at most {LONGEST_SECONDS} s."
            )
        if len(samples) != len(audio.samples) or not samples.any(1).all():
            samples = samples.mean(0, keepdim=True) if samples.mean(0).any() else samples[:1]
        # 10 ms of silence on each side leave room for the resampler's own ringing.
        margin = 0 if response.rate == audio.rate else response.rate // 100
        samples = resample(pad(samples, (margin, margin)), response.rate, audio.rate)
        strength = samples.abs().amax(0)
        onset = int((strength >= strength.max() / 2).nonzero()[0])
        lead = onset + int(strength[onset : onset + audio.rate // 1000].argmax())
        return cls(Recording(_unit_energy(samples), audio.rate), lead)

    @classmethod
    def synthetic(cls, rate: int, seconds: float, decay: float, seed: int) -> Self:
        """Make a room of Gaussian noise whose amplitude is multiplied by `decay` every 1 ms."""
        milliseconds = torch.arange(max(1, round(seconds * rate))) * 1000 / rate
        noise = torch.randn(1, len(milliseconds), generator=torch.Generator().manual_seed(seed))
        return cls(Recording(_unit_energy(noise * decay**milliseconds), rate))

    def describe(self) -> str:
        return f"Reverb from a known room response of {self.response.seconds:.2f} s."

    def regions(self, length: int) -> list[Region]:
        return [Region(0, length)]

    def excerpt(self, start: int, stop: int) -> Self:
        return replace(self, from_rest=self.from_rest and not start)

    def apply(self, samples: Tensor, rate: int) -> Tensor:
        return convolve(samples, *self._response(rate, len(samples)))

    def _response(self, rate: int, channels: int) -> tuple[Tensor, int]:
        """The same filter at another rate, and its lead."""
        response, scale = self.response.samples, rate / self.response.rate
        if len(response) != channels:
            response = _unit_energy(response.mean(0, keepdim=True))
        return resample(response, self.response.rate, rate) / scale, round(self.lead * scale)

    @cached_property
    def _band_decay(self) -> Tensor:
        """(64, frames): how much of each mel band's power arrives so many frames late."""
        response, lead = self._response(mel.RATE, 1)
        tail = pad(response[0, max(0, lead - mel.HOP // 4) :], (0, mel.HOP))
        slices = tail.unfold(0, mel.HOP, mel.HOP)
        filters = mel.filterbank()
        filters = filters / filters.sum(0)
        arrival = torch.fft.rfft(slices, mel.N_FFT).abs().square() @ filters + TINY
        whole = Stft(mel.RATE, mel.N_FFT, mel.N_FFT // 4)(pad(tail, (mel.N_FFT, mel.N_FFT)))
        gain = whole.abs().square().sum(-1) / HANN_OVERLAP_POWER @ filters
        return (arrival * gain / arrival.sum(0)).T

    @cached_property
    def _band_decay_on(self) -> Callable[[torch.device], Tensor]:
        """It is copied to a device once, since each copy waits for that device."""
        return cache(self._band_decay.to)

    def apply_mel(self, log_mel: Tensor) -> Tensor:
        return convolve_bands(log_mel, self._band_decay_on(log_mel.device))

    def estimate(self, observed: Tensor, rate: int) -> Tensor:
        """Deconvolve by a Wiener filter, as `put_back` does when it starts from silence."""
        return self.put_back(observed, torch.zeros_like(observed), rate)

    def baseline(self, observed: Tensor, rate: int) -> Tensor:
        return wiener(observed, self.response.samples, self.lead)

    def put_back(self, observed: Tensor, restored: Tensor, rate: int) -> Tensor:
        """Add the Wiener deconvolution of what `restored` leaves unexplained."""
        return self.corrected(observed, restored, self.inverse(observed, rate), rate)

    def inverse(self, observed: Tensor, rate: int) -> WienerFilter:
        """The filter that undoes this room in `observed`, as far as its noise allows."""
        return WienerFilter.fitted(observed, *self._response(rate, len(observed)), self.from_rest)

    def corrected(self, observed: Tensor, dry: Tensor, inverse: WienerFilter, rate: int) -> Tensor:
        """One step of iterated Tikhonov regularisation, from `dry`."""
        return dry + inverse(observed - self.apply(dry, rate))


def convolve_bands(log_mel: Tensor, band_decay: Tensor) -> Tensor:
    """Reverberate a log-mel, (B, frames, bands), by convolving each band's power over time.

    `band_decay`, (bands, delays), is the share of a band's power that arrives so many frames late.
    """
    kernel = band_decay.flip(-1)[:, None].to(log_mel)
    energy = pad((2 * log_mel.mT).exp(), (kernel.shape[-1] - 1, 0))
    return conv1d(energy, kernel, groups=len(kernel)).clamp(min=mel.FLOOR**2).log().mT / 2


def _unit_energy(response: Tensor) -> Tensor:
    return response / response.square().sum(-1).mean().sqrt()
