"""Recordings with their damage marked, and the passages that are cut from them."""

from bisect import bisect_left, bisect_right
from dataclasses import dataclass
from itertools import pairwise
from operator import itemgetter
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad

from ....core.windows import Span
from ...dsp.spectra import Stft

FRAME_CORE = 3 / 4
"""This middle share of a Hann window holds over 99% of its energy. A frame is intact if that is."""


class Passage(NamedTuple):
    """Audio, (..., channels, length), which is silent where `intact`, (..., length), is false."""

    samples: Tensor
    intact: Tensor

    def intact_frames(self, stft: Stft) -> Tensor:
        """Tell, for each of the `stft`'s frames, whether it lies clear of damage."""
        length, half = self.intact.shape[-1], round(FRAME_CORE * stft.size / 2)
        damaged_before = pad((~self.intact).cumsum(-1, dtype=torch.int32), (1, 0))
        centres = torch.arange(0, length + 1, stft.hop)
        first, last = (centres - half).clamp(min=0), (centres + half).clamp(max=length)
        return damaged_before[..., first] == damaged_before[..., last]

    def neighbours(self, start: int, stop: int) -> tuple[slice, slice]:
        """Return the unbroken stretches that end at `start` and begin at `stop`."""
        damaged = (~self.intact).nonzero()[:, 0]
        earlier, later = damaged[damaged < start], damaged[damaged >= stop]
        first = int(earlier[-1]) + 1 if len(earlier) else 0
        return slice(first, start), slice(stop, int(later[0]) if len(later) else None)


@dataclass(frozen=True, eq=False)
class Track:
    """A recording, (channels, length), and the stretches of it that must never be read."""

    samples: Tensor
    damaged: list[Span]
    """In order and apart."""
    is_reference: bool = False

    @property
    def length(self) -> int:
        return self.samples.shape[-1]

    @property
    def longest_intact(self) -> int:
        """The length of the longest stretch with no damage."""
        fences = [(0, 0), *self.damaged, (self.length, self.length)]
        return max(start - stop for (_, stop), (start, _) in pairwise(fences))

    def cut(self, start: int, stop: int) -> Passage:
        """Copy out a stretch. What lies beyond the recording's ends counts as damaged."""
        first, last = (min(max(edge, 0), self.length) for edge in (start, stop))
        samples = torch.zeros(len(self.samples), stop - start)
        intact = torch.zeros(stop - start, dtype=torch.bool)
        if first < last:
            samples[:, first - start : last - start] = self.samples[:, first:last]
            intact[first - start : last - start] = True
        earliest = bisect_right(self.damaged, start, key=itemgetter(1))
        for a, b in self.damaged[earliest : bisect_left(self.damaged, stop, key=itemgetter(0))]:
            lost = slice(max(a - start, 0), b - start)
            samples[:, lost], intact[lost] = 0, False
        return Passage(samples, intact)


class Place(NamedTuple):
    """Where a passage that could fill a gap begins."""

    track: Track
    start: int
