"""Whether two sounds have the same grain, whatever notes they play."""

from collections.abc import Sequence

import torch
from torch import Tensor

from ...core.windows import Span
from .spectra import TINY, Stft, auditory_bands, power, smooth

WINDOW_SECONDS, HOP_SECONDS = 0.064, 0.012
BANDS, GROUPS = 256, 8
"""Levels are measured in so many bands, and their statistics are pooled in so many groups."""
SLOW_FRAMES, BROAD_BANDS = 9, 15
"""What is quicker than the first is flutter, and what is narrower than the second is a partial."""
FLOOR = 1e-6
"""This share of the mean power keeps what cannot be heard from counting."""
LEAST_DEVIATION = 0.05
"""It keeps the statistics of an empty band finite."""


def texture_distance(reference: Tensor, other: Tensor, spans: Sequence[Span], rate: int) -> float:
    """Compare how far partials stand out, and how much levels flutter, in those `spans`.

    The result is the root mean square of the log ratios, so 0.1 is about a tenth more or less.
    Another passage of the same music comes close, and a blur or a poor vocoder does not.
    """
    stft = Stft.at(rate, WINDOW_SECONDS, HOP_SECONDS)
    bands = auditory_bands(stft, BANDS)
    ours, theirs = (
        torch.cat([bands @ power(stft(audio[:, slice(*span)])) for span in spans], dim=1)
        for audio in (reference, other)
    )
    floor = FLOOR * ours.mean() + TINY
    ratios = _statistics((ours + floor).log()) / _statistics((theirs + floor).log())
    return float(ratios.log().square().mean().sqrt())


def _statistics(levels: Tensor) -> Tensor:
    slow = smooth(levels, frames=SLOW_FRAMES)
    deviations = torch.stack([levels - slow, slow - smooth(slow, bins=BROAD_BANDS)])
    return deviations.abs().reshape(2 * GROUPS, -1).mean(1) + LEAST_DEVIATION
