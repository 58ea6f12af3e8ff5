"""Restoring clipped peaks under the window lengths that suit the music at each moment.

A short window follows drums, and a long one resolves a held note. Each length gets a weight by how
few bits it needs to describe the music there. The results are averaged, which is better than the
best of them alone, since their errors differ.
"""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import avg_pool1d, interpolate, max_pool1d

from ...dsp.spectra import TINY, Stft, power
from .shrinkage import shrink_within

WINDOW_SECONDS = (0.023, 0.046, 0.093, 0.186, 0.372)
SKETCH_SECONDS, SKETCH_ROUNDS = 0.093, 30
"""The window and the rounds of the quick repair on which the lengths are compared."""
ROUNDS, MOST_ROUNDS = 300, 200
"""The windows that run at an instant share these rounds, and one takes at most so many. Tonal
music, which needs the most, is also where the fewest windows run."""
CODED_POWER = 0.01
"""A coefficient costs bits for its power above this, relative to the clipping level's."""
CHOICE_SECONDS = 0.5
"""The bits are counted over this time."""
SHARPNESS = 7
"""A window's weight falls with this power of its bits."""
LEAST_WEIGHT = 0.1
"""A window is not run where its weight is below this."""
LIFT = 0.4
"""Shrinkage leaves a peak too low where it is least sure. Each sample is raised by this share of
the deviation between the windows' results."""
CONTEXT_WINDOWS = 1.5
"""Audio further from a clipped sample than so many windows has no bearing on it, and is skipped."""
BLOCK = 256
"""Weights and skipping are decided for blocks of so many samples."""


class Bounds(NamedTuple):
    """What a clipped recording tells of each sample. Both are (channels, length)."""

    lower: Tensor
    upper: Tensor
    level: float
    """The typical level of the plateaus."""
    noise: float
    """The deviation of the noise that came after the clipping."""

    @property
    def clipped(self) -> Tensor:
        """(length,): the instants at which any channel is clipped."""
        return (self.lower < self.upper).any(0)

    @property
    def least(self) -> Tensor:
        """The smallest waveform within the bounds, which is the clipped one."""
        return torch.zeros_like(self.lower).clamp(self.lower, self.upper)


def declip(bounds: Bounds, rate: int) -> Tensor:
    """Restore the clipped samples. The others come back exactly."""
    stfts = [Stft.at(rate, seconds) for seconds in WINDOW_SECONDS]
    weights = _weights(sketch(bounds, rate) / bounds.level, stfts)
    least, clipped = bounds.least, bounds.clipped
    running = (weights[:, clipped] > 0).sum() / clipped.sum().clamp(min=1)
    rounds = round(ROUNDS / max(float(running), ROUNDS / MOST_ROUNDS))
    mean, square = torch.zeros_like(least), torch.zeros_like(least)
    for stft, weight in zip(stfts, weights, strict=True):
        rise = _rise(clipped & (weight > 0), bounds, stft, rounds)
        mean.addcmul_(rise, weight)
        square.addcmul_(rise.square(), weight)
    spread = (square - mean.square()).relu().sqrt()
    return (least + mean + LIFT * spread * least.sign()).clamp(bounds.lower, bounds.upper)


def sketch(bounds: Bounds, rate: int) -> Tensor:
    """A rough `declip`, in a tenth of its time."""
    stft = Stft.at(rate, SKETCH_SECONDS)
    return bounds.least + _rise(bounds.clipped, bounds, stft, SKETCH_ROUNDS)


def _rise(wanted: Tensor, bounds: Bounds, stft: Stft, rounds: int) -> Tensor:
    """What the `wanted` instants lost, solved on the stretches around them joined end to end."""
    reach = round(CONTEXT_WINDOWS * stft.size / BLOCK)
    blocks = max_pool1d(wanted[None].float(), BLOCK, ceil_mode=True)
    near = max_pool1d(blocks, 2 * reach + 1, 1, reach)[0].bool()
    near, rise = near.repeat_interleave(BLOCK)[: len(wanted)], torch.zeros_like(bounds.lower)
    if near.any():
        parts = bounds.least, bounds.lower, bounds.upper
        start, lower, upper = (part[:, near] / bounds.level for part in parts)
        solved = shrink_within(start, lower, upper, bounds.noise / bounds.level, stft, rounds)
        rise[:, near] = bounds.level * (solved - start)
    return rise


def _weights(samples: Tensor, stfts: list[Stft]) -> Tensor:
    """(windows, length): each window's share of the result. They sum to one at every instant."""
    length = samples.shape[-1]
    bits = torch.cat([_bits(samples, stft, -(-length // BLOCK)) for stft in stfts])
    reach = round(CHOICE_SECONDS * stfts[0].rate / BLOCK / 2)
    bits = avg_pool1d(bits, 2 * reach + 1, 1, reach)
    weights = ((-SHARPNESS * (bits + TINY).log()).softmax(0) - LEAST_WEIGHT).relu()
    return interpolate((weights / weights.sum(0))[None], length, mode="linear")[0]


def _bits(samples: Tensor, stft: Stft, blocks: int) -> Tensor:
    """(1, blocks): what a coefficient costs on average, by Shannon's rate for a Gaussian."""
    floor = CODED_POWER * len(samples) * torch.hann_window(stft.size).square().sum()
    bits = (power(stft(samples)) / floor).log1p().mean(0)
    return interpolate(bits[None, None], blocks, mode="linear", align_corners=True)[0]
