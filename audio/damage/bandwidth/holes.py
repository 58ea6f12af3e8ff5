"""The holes that a lossy codec leaves, where it has rounded a patch of the spectrum to zero.

Spectrograms are powers, (bins, frames), and a cell is a few bins of one frame.
"""

import torch
from torch import Tensor

from ...dsp.spectra import pool, smooth
from .regression import fitted, perceptron

CELL_BINS = 4
"""A cell is about 125 Hz wide, which is the size of the smallest holes that matter."""
SURROUNDINGS = ((3, 1), (1, 5), (3, 5), (9, 3), (1, 21), (21, 9), (5, 61))
"""The regression hears a cell's surroundings over these spans, in cells and frames."""
CEILING_SPAN = (9, 21)
DEEPEST_BELS = 3.5
"""A hole counts as no deeper than this under the loudest cell within `CEILING_SPAN`. How far a
decoder's rounding and the window's leakage lie beneath that says nothing about the music."""
HOLE_RATIO = 10
"""A cell is a hole if it lacks this many times the power that it has."""
BELOW_CELLS = (6, 16)
"""It also hears the music so many cells lower, where the codec has spent more bits."""


def cells(powers: Tensor) -> Tensor:
    """Average the bins to cells: (bins, frames) → (cells, frames)."""
    return pool(powers, CELL_BINS).contiguous()


def features(powers: Tensor, spacing: float) -> tuple[Tensor, Tensor]:
    """Return what the regression hears, (cells, frames, features), and the level it is relative
    to, in bels. The bins are `spacing` Hz apart."""
    own = cells(powers)
    loudest = _running_maximum(_running_maximum(own.T, CEILING_SPAN[0]).T, CEILING_SPAN[1])
    floor = loudest * 10**-DEEPEST_BELS
    levels = (own + floor).log10()
    reference = smooth(levels, *SURROUNDINGS[3])
    rows = [levels, loudest.log10(), cells((powers + _to_bins(floor, len(powers))).log10())]
    rows += [smooth(levels, *span) for span in SURROUNDINGS[:3] + SURROUNDINGS[4:]]
    rows += [smooth(own + floor, *span).log10() for span in SURROUNDINGS[2:]]
    index = torch.arange(len(own))
    slow = smooth(reference, frames=SURROUNDINGS[-1][1])
    rows += [
        lower[(index - step).clamp(min=0)] for step in BELOW_CELLS for lower in (reference, slow)
    ]
    pitch = torch.log2((index + 0.5) * CELL_BINS * spacing / 6000)[:, None].expand_as(own)
    heard = torch.stack([*rows, pitch])
    heard[:-1].sub_(reference).clamp_(-DEEPEST_BELS, DEEPEST_BELS)
    return heard.movedim(0, -1), reference


def _running_maximum(values: Tensor, width: int) -> Tensor:
    """Over an odd `width` of the last axis. Each step doubles the reach, or nearly."""
    reach = 0
    while step := min(reach + 1, width // 2 - reach, values.shape[-1] - 1 - reach):
        wider, reach = values.clone(), reach + step
        wider[..., step:].clamp_(min=values[..., :-step])
        wider[..., :-step].clamp_(min=values[..., step:])
        values = wider
    return values


def share(powers: Tensor, lacking: Tensor) -> float:
    """The share of the cells that are holes, given the power that each bin is `missing`."""
    return float((cells(lacking) > HOLE_RATIO * cells(powers)).float().mean())


def missing(powers: Tensor, spacing: float) -> Tensor:
    """Return the power, (bins, frames), that a codec is likely to have dropped."""
    heard, reference = features(powers, spacing)
    before = 10 ** (perceptron(fitted("holes"), heard)[..., 0] + reference)
    return _to_bins((before - cells(powers)).clamp(min=0), len(powers))


def _to_bins(values: Tensor, bins: int) -> Tensor:
    """(cells, frames) → (bins, frames), laid out in memory frame by frame, as spectra are."""
    return values.T.repeat_interleave(CELL_BINS, 1).T[:bins]
