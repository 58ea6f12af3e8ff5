"""Finding the levels at which a recording's peaks are cut off, for each channel and sign.

In intact music, louder samples are rarer. Clipping piles them up at one level, with next to none
beyond it. A change of gain only moves that pile, and a lossy codec or hiss widens it.
"""

import math
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import ndimage
from torch import Tensor

from ...recording import Recording

SIGNS = (1, -1)
BLOCK = 2**18
"""So many samples of a channel are looked at in one go, which bounds the memory."""
BINS = 8192
"""The histogram of a channel's magnitudes has so many bins up to its peak."""
WIDTHS = (0.002, 0.005, 0.01, 0.02, 0.04, 0.08)
"""A pile that ripples is sought at each of these widths, as shares of its level."""
FLAT_CONTRAST, FLAT_SAMPLES = 5, 12
"""A flat plateau's bin holds so many times more than those below it, and at least so many."""
RIPPLED_CONTRAST, RIPPLED_SAMPLES = 1.15, 200
"""The same for a pile that ripples. A limiter leaves a shoulder, whose contrast is under 1."""
LEAST_SIGNIFICANCE = 5
"""A pile exceeds the band below it by so many of its count's standard deviations."""
MOST_BEYOND = 0.3
"""Beyond a pile lie only clicks and the tail of its ripple: at most this share of its count."""
MOST_SHARE_BEYOND = 0.1
"""They are also at most this share of all samples, which rules out the pile around silence."""
RIPPLE_QUANTILE = 0.9
"""The ripple is read from this quantile of the samples above the level, which are all clipped."""
RIPPLE_REACH = 3
"""A sample within so many of the ripple's deviations of the level is taken to be clipped."""
WIDEST_RIPPLE = 0.1
"""As a share of the level. It leaves most of the range below the level to be trusted."""
MOST_GATHERED = 10**6
"""So many of a pile's samples are enough to measure it."""

Counts = NDArray[np.float64]


class Plateau(NamedTuple):
    """Where the peaks of one sign are cut off in one channel."""

    level: float = math.inf
    """A magnitude, which is infinite if these peaks are not clipped."""
    ripple: float = 0.0
    """The deviation of the clipped samples from it."""

    @property
    def onset(self) -> float:
        """The least magnitude of a sample that is taken to be clipped."""
        return self.level - RIPPLE_REACH * self.ripple


Plateaus = tuple[tuple[Plateau, ...], ...]
"""For each channel, its upper and its lower plateau, in the order of `SIGNS`."""


def find_plateaus(audio: Recording) -> Plateaus:
    """Find the clipping levels of each channel and sign.

    A side with too few clipped samples to tell is clipped if it ends at another's level.
    """
    found = [_of_channel(channel) for channel in audio.samples]
    flat = {plateau.level for pair in found for plateau in pair if not plateau.ripple}
    return tuple(
        tuple(
            Plateau(peak) if peak in flat else plateau
            for plateau, peak in zip(pair, _peaks(channel), strict=True)
        )
        for pair, channel in zip(found, audio.samples, strict=True)
    )


def plateaus_at(audio: Recording, level: float) -> Plateaus:
    """The plateaus at a level that is known, with the ripple that they are found to have."""
    level = float(np.float32(level))
    return tuple(
        tuple(_rippled(level, _gather(channel, sign, level, 2 * level)) for sign in SIGNS)
        for channel in audio.samples
    )


def _peaks(channel: Tensor) -> tuple[float, float]:
    return float(channel.max().float()), -float(channel.min().float())


def _of_channel(channel: Tensor) -> list[Plateau]:
    step = max(_peaks(channel)) / (BINS - 1)
    if step < torch.finfo(torch.float32).tiny:
        return [Plateau() for _ in SIGNS]
    counts = torch.zeros(2 * BINS, dtype=torch.int64)
    for block in channel.split(BLOCK):
        counts += (block / step).add_(BINS).short().bincount(minlength=2 * BINS)
    sides = counts[BINS:].double().numpy(), counts[:BINS].flip(0).double().numpy()
    plateaus = []
    for sign, side in zip(SIGNS, sides, strict=True):
        pile = _flat_pile(side) or _rippled_pile(side)
        plateaus.append(_measured(channel, sign, *(step * b for b in pile)) if pile else Plateau())
    return plateaus


def _flat_pile(counts: Counts) -> tuple[float, float] | None:
    """The edges, in bins, of a bin that towers over the rest. Coarse formats leave many empty."""
    [used] = counts.nonzero()
    own = counts[used]
    # Dither spreads a plateau over its neighbours, so the comparison starts three bins down.
    below = np.pad(ndimage.maximum_filter1d(own, 5), (5, 0), constant_values=np.inf)[:-5]
    beyond = own.sum() - own.cumsum()
    is_pile = (own >= np.maximum(FLAT_CONTRAST * below, FLAT_SAMPLES)) & (
        beyond <= MOST_BEYOND * own
    )
    if not is_pile.any():
        return None
    best = int(used[(own * is_pile).argmax()])
    return best, best + 1


def _rippled_pile(counts: Counts) -> tuple[float, float] | None:
    """The edges of the band that most surely holds more than an equal one a little below it."""
    edges = np.arange(len(counts) + 1)
    total, used = (np.pad(x.cumsum(dtype=np.float64), (1, 0)) for x in (counts, counts > 0))
    centres = edges[None, 1:]
    widths = np.array(WIDTHS)[:, None] * centres

    def within(sums: Counts, low: float, high: float) -> Counts:
        first, last = (np.interp(centres + at * widths, edges, sums) for at in (low, high))
        return np.asarray(last - first)

    own, beyond = within(total, -0.5, 0.5), within(total, 1.5, BINS / min(WIDTHS))
    # In a coarse format, a band may hold more only because more of its values can occur.
    values, values_below = within(used, -0.5, 0.5), within(used, -2, -1)
    below = within(total, -2, -1) * np.maximum(values / np.maximum(values_below, 1), 1)
    significance = (own - below) / np.sqrt(own + below + 1)
    significance *= (
        (own >= np.maximum(RIPPLED_CONTRAST * below, RIPPLED_SAMPLES))
        & (beyond <= np.minimum(MOST_BEYOND * own, MOST_SHARE_BEYOND * total[-1]))
        & (values_below >= 1)
    )
    if significance.max() < LEAST_SIGNIFICANCE:
        return None
    row, column = np.unravel_index(significance.argmax(), significance.shape)
    centre, half = centres[0, column], widths[row, column] / 2
    return centre - half, centre + half


def _measured(channel: Tensor, sign: int, low: float, high: float) -> Plateau:
    """The plateau whose pile lies between two magnitudes."""
    width = high - low
    values = _gather(channel, sign, low - width / 8, high + 3 * width)
    level = float(values[values <= high + width / 8].median())
    return _rippled(level, values[values >= level])


def _rippled(level: float, above: Tensor) -> Plateau:
    excess = float(np.quantile(above.numpy() - level, RIPPLE_QUANTILE)) if len(above) else 0.0
    ripple = excess / NormalDist().inv_cdf((1 + RIPPLE_QUANTILE) / 2)
    return Plateau(level, min(ripple, WIDEST_RIPPLE * level))


def _gather(channel: Tensor, sign: int, low: float, high: float) -> Tensor:
    """The magnitudes between `low` and `high` of one sign, or an even sample of them."""
    blocks, parts = channel.split(BLOCK), []
    for block in blocks:
        values = sign * block.float().numpy()
        values = values[(values >= low) & (values <= high)]
        parts.append(values[:: 1 + len(values) * len(blocks) // MOST_GATHERED].copy())
    return torch.from_numpy(np.concatenate(parts))
