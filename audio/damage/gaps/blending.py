"""Giving way from what can be predicted in a gap to what can only be made plausible."""

import math

import torch
from scipy import fft
from torch import Tensor

HOLD_SECONDS, HOLD_HERTZ = 0.1, 1500
"""From each edge, a prediction stands alone for about this long in the bass. Above that frequency
the time shrinks with the period, since treble is neither predictable nor loud, and a dull spot
is heard."""
SHORT_SECONDS = 0.15
"""The time also falls by e with each such length of the gap. In a short gap the right waveform
matters, and in a long one an even sound does."""
LEAST_HOLD_SECONDS = 0.002
"""This is enough to meet the neighbour with no click."""
OCTAVES = 5
"""So many bands, from `HOLD_HERTZ` upwards, have a time of their own."""


def give_way(predicted: Tensor, plausible: Tensor, rate: int, edges: tuple[bool, bool]) -> Tensor:
    """Blend two versions of one gap, (channels, length), by frequency and distance from its edges.

    `edges` says whether there is anything to meet before the gap, and after it.
    """
    length = predicted.shape[-1]
    seconds = (torch.arange(length) + 0.5) / rate
    size = fft.next_fast_len(length + rate // HOLD_HERTZ * 8, real=True)
    difference = torch.fft.rfft(plausible - predicted, size)
    octave = (torch.fft.rfftfreq(size, 1 / rate) / HOLD_HERTZ).log2().clamp(0, OCTAVES - 1)
    longest, blend = HOLD_SECONDS * math.exp(-length / rate / SHORT_SECONDS), predicted.clone()
    for index in range(OCTAVES):
        band = torch.fft.irfft(difference * (1 - (octave - index).abs()).relu(), size)[:, :length]
        rise = -torch.expm1(-((seconds / (longest / 3**index + LEAST_HOLD_SECONDS)) ** 2))
        blend += band * (rise if edges[0] else 1) * (rise.flip(0) if edges[1] else 1)
    return blend
