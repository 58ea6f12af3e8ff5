"""Dips: stretches in which the level fell and the music went on, as when tape lifts off a head."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from ...degradation import Region


class Dip(NamedTuple):
    """A loss of gain between two samples. It sets in and ends in straight lines, inside them."""

    start: int
    stop: int
    depth: float
    """In dB, above zero."""
    fall: int = 0
    rise: int = 0
    """The lengths of its two slopes, in samples."""
    channels: tuple[int, ...] | None = None

    def region(self, length: float = math.inf) -> Region:
        """Return the part of it that lies in audio of that length."""
        return Region(max(self.start, 0), int(min(self.stop, length)), channels=self.channels)

    def overlaps(self, other: "Dip") -> bool:
        is_shared = not (self.channels and other.channels) or {*self.channels} & {*other.channels}
        return bool(is_shared) and self.start < other.stop and other.start < self.stop

    def gains(self, times: Tensor) -> Tensor:
        """Return its gain at `times`, which count samples."""
        falling = (times - self.start + 1) / (self.fall + 1)
        rising = (self.stop - times) / (self.rise + 1)
        return 1 - torch.minimum(falling, rising).clamp(0, 1) * (1 - 10 ** (-self.depth / 20))


def with_dips(samples: Tensor, dips: Sequence[Dip], power: int, speed: float = 1) -> Tensor:
    """Return the samples times the dips' gains to that `power`: 1 makes them, and −1 undoes them.

    The samples' rate is `speed` times that at which the dips count.
    """
    result = samples.clone() if dips else samples
    for dip in dips:
        first = max(0, math.floor(dip.start * speed))
        last = max(first, min(math.ceil(dip.stop * speed), samples.shape[-1]))
        gains = dip.gains(torch.arange(first, last, dtype=torch.float64) / speed) ** power
        rows = list(dip.channels) if dip.channels else slice(None)
        result[..., rows, first:last] = result[..., rows, first:last] * gains.to(samples)
    return result
