"""Hum as a tone that is added to the music, and is undone by subtracting it."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor

from ....core.windows import Span
from ...degradation import Degradation, Region, Traits
from ...times import clock
from . import TASK
from .baseline import notched
from .tone import Tone

SILENCE_SECONDS = 0.002
"""Samples that stay at zero for this long hold no hum, so none is subtracted from them."""


@dataclass(frozen=True, eq=False)
class Hum(Degradation):
    """y = x + h, where h is `tone` within `spans`. It acts at its recording's own rate."""

    task = TASK
    traits = Traits(linear=False, hides=False, phase="kept", noise=0, spaces=("output",))
    wants_model = False
    is_final = True

    tone: Tone
    rate: int
    spans: tuple[Span, ...]
    """Where it sounds, in samples of the whole recording."""
    window: Span
    """The part of that recording on which it acts."""

    @classmethod
    def of(cls, tone: Tone, rate: int, length: int) -> Self:
        """The tone, wherever its gain is not zero in a recording of that length."""
        knots = (tone.times * rate).round().clip(0, length).astype(int)
        steps = ndimage.label((tone.gain[:-1] > 0) | (tone.gain[1:] > 0))[0]
        ends = ((knots[run.start], knots[run.stop]) for (run,) in ndimage.find_objects(steps))
        return cls(tone, rate, tuple((int(a), int(b)) for a, b in ends if a < b), (0, length))

    @property
    def seconds(self) -> float:
        """How long it sounds in all."""
        return sum(stop - start for start, stop in self.spans) / self.rate

    @property
    def mains(self) -> float:
        """The fundamental's mean, in Hz."""
        return float(np.average(self.tone.hertz(), weights=self.tone.gain))

    def describe(self) -> str:
        where = ""
        if self.spans != (self.window,):
            start = clock(self.spans[0][0] / self.rate, 1)
            where = f", for {self.seconds:.1f} s in all, first at {start}"
        return f"Hum at {self.mains:.2f} Hz, with a level of {self.tone.level():.0f} dBFS{where}."

    def regions(self, length: int) -> list[Region]:
        first, last = self.window[0], min(self.window[1], self.window[0] + length)
        cut = ((max(start, first), min(stop, last)) for start, stop in self.spans)
        return [Region(start - first, stop - first) for start, stop in cut if start < stop]

    def only(self, kept: Collection[Region]) -> Self | None:
        spans = tuple(span for span in self.spans if Region(*span) in kept)
        return replace(self, spans=spans) if spans else None

    def excerpt(self, start: int, stop: int) -> Self | None:
        part = replace(self, window=(self.window[0] + start, self.window[0] + stop))
        return part if part.regions(stop - start) else None

    def apply(self, samples: Tensor, rate: int) -> Tensor:
        return samples + self._waveform[:, : samples.shape[-1]].to(samples)

    def estimate(self, observed: Tensor, rate: int) -> Tensor:
        repaired = observed - self._waveform
        for row, is_zero in zip(repaired, observed.numpy() == 0, strict=True):
            silences = np.flatnonzero(np.diff(is_zero, prepend=False, append=False)).reshape(-1, 2)
            for start, stop in silences[np.diff(silences)[:, 0] >= SILENCE_SECONDS * rate]:
                row[start:stop] = 0
        return repaired

    def put_back(self, observed: Tensor, restored: Tensor, rate: int) -> Tensor:
        """Nothing was lost, so the model has no say."""
        return self.estimate(observed, rate)

    def baseline(self, observed: Tensor, rate: int) -> Tensor:
        return notched(observed, rate, self.mains)

    @cached_property
    def _waveform(self) -> Tensor:
        """(channels, length): the hum within the window."""
        first, last = self.window
        waveform = np.zeros((len(self.tone.amplitudes), last - first), "f4")
        for start, stop, *_ in self.regions(last - first):
            waveform[:, start:stop] = self.tone.render(first + start, first + stop, self.rate)
        return torch.from_numpy(waveform)
