"""Reverberation by a room of which only the decay time is known."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from typing import Self

import torch
from torch import Tensor

from ...degradation import Degradation, Region, Traits
from ...dsp import mel
from ...dsp.spectra import Stft, convolve, power, smooth
from ...recording import Recording
from . import TASK, ripple
from .baseline import wpe
from .room import convolve_bands

REVERB_SHARE = 0.25
"""This share of the power is taken to be reverb. Many rooms have more, but taking more away costs
more music than reverb."""
FIRST_REFLECTION_SECONDS = 0.01
"""The reverb starts so long after the direct sound."""
LATE_BINS, LATE_FRAMES = 17, 3
"""The power that predicts the late reverb is averaged over these spans."""
LIFTER_SHARE, LIFTER_SECONDS = 0.15, (0.1, 0.25)
"""Later reflections are measured less surely, so their correction fades. Its time constant is this
share of the decay time, within these limits."""
NOTHING_SHOWN = (
    "The recording shows too little of that room to remove it safely, so the estimate leaves the "
    "sound as it is. Give the room's impulse response."
)
PARTLY_REMOVED = (
    "Only the colouring of the early reflections is reduced. To remove the ringing too, give the "
    "room's impulse response."
)


@dataclass(frozen=True)
class UnknownRoom(Degradation):
    """Polack's model of a room: a direct sound, and then noise that decays exponentially."""

    task = TASK
    traits = Traits(linear=True, hides=False, phase="unknown", noise=0, spaces=("mel", "output"))
    wants_model = False

    seconds: float
    """RT60: the time in which the reverb falls by 60 dB."""
    equaliser: Tensor | None = field(default=None, compare=False, repr=False)
    """The filter that undoes the early reflections, if `prepare` has found any."""

    def describe(self) -> str:
        return f"Reverb from an unknown room with a decay time of {self.seconds:.2f} s."

    def regions(self, length: int) -> list[Region]:
        return [Region(0, length)]

    def prepare(self, whole: Recording, later: Sequence[Degradation] = ()) -> Self:
        """Measure the early reflections on the whole recording, if it shows any."""
        if ripple.evidence(whole) < ripple.FAINT:
            return self
        shortest, longest = LIFTER_SECONDS
        lifter = min(max(LIFTER_SHARE * self.seconds, shortest), longest)
        return replace(self, equaliser=ripple.equaliser(whole, lifter))

    def remarks(self) -> list[str]:
        return [NOTHING_SHOWN if self.equaliser is None else PARTLY_REMOVED]

    def _arrival(self, step: float) -> Tensor:
        """Return the share of power in each interval of `step` seconds, until it is 40 dB down."""
        times = torch.arange(0, FIRST_REFLECTION_SECONDS + 2 * self.seconds / 3, step)
        late = 10 ** (-6 * times / self.seconds) * (times >= FIRST_REFLECTION_SECONDS - step / 2)
        arrival = REVERB_SHARE * late / late.sum()
        arrival[0] = 1 - REVERB_SHARE
        return arrival

    def apply(self, samples: Tensor, rate: int) -> Tensor:
        """Convolve with one fixed draw from the model, which is only typical of the room."""
        envelope = self._arrival(1 / rate).sqrt()
        signs = torch.randn(len(envelope), generator=torch.Generator().manual_seed(0)).sign()
        return convolve(samples, envelope * signs * signs[0])

    @cached_property
    def _arrival_on(self) -> Callable[[torch.device], Tensor]:
        """It is copied to a device once, since each copy waits for that device."""
        return cache(self._arrival(mel.HOP / mel.RATE).to)

    def apply_mel(self, log_mel: Tensor) -> Tensor:
        arrival = self._arrival_on(log_mel.device)
        return convolve_bands(log_mel, arrival.expand(log_mel.shape[-1], -1))

    def estimate(self, observed: Tensor, rate: int) -> Tensor:
        """Equalise the early reflections.

        The late reverb stays: on music, subtracting or predicting it costs more than it gains.
        """
        return observed if self.equaliser is None else convolve(observed, self.equaliser)

    def baseline(self, observed: Tensor, rate: int) -> Tensor:
        return wpe(observed, rate)

    def put_back(self, observed: Tensor, restored: Tensor, rate: int) -> Tensor:
        """The direct sound counts as measured: `restored` has a say only where reverb dominates."""
        stft = Stft.at(rate)
        classical = self.estimate(observed, rate)
        change = stft(restored - classical) * self._late(observed, stft)
        return classical + stft.inverse(change, observed.shape[-1])

    def _late(self, observed: Tensor, stft: Stft) -> Tensor:
        """(bins, frames): the share of the observed power that is late reverb."""
        wet = smooth(power(stft(observed)), LATE_BINS, LATE_FRAMES).double()
        tail = self._arrival(stft.hop / stft.rate)
        tail[0] = 0
        return (convolve(wet, tail) / wet).clamp(0, 1).float()
