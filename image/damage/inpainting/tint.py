"""Keeping a fill in the one tint of a black-and-white or toned print."""

import math

import numpy as np
import torch
from torch import Tensor

from ...picture import luma

MOST_SAMPLES = 100_000
"""So many known pixels, evenly spread, are enough to tell a print's tint."""
TONES = 24
"""The tint is measured at so many levels of brightness, since toning differs between them."""
PRINT_SPREAD = 0.025
"""A print's colours stray from its tint by less than this deviation, which allows for a scanner's
noise and JPEG. Few colour photographs do."""
STRAY_SHARE, STRAY = 0.002, 0.12
"""If more than this share of pixels stray so far, something in the picture has its own colour."""


def keep_tint(fill: Tensor, pixels: Tensor, lost: Tensor) -> Tensor:
    """Give `fill`, (3, N), the colour that the known `pixels` have at each brightness.

    In a colour picture, where brightness does not determine hue, `fill` is returned as it is.
    """
    stride = math.ceil(math.sqrt(lost.numel() / MOST_SAMPLES))
    known = pixels[:, ::stride, ::stride][:, ~lost[0, ::stride, ::stride]]
    if known.shape[1] < TONES:
        return fill
    tone, wanted = _brightness(known), _brightness(fill)
    if (known == known[0]).all():
        return wanted.expand_as(fill)

    levels = (tone * TONES).round()
    curve = torch.stack([known[:, levels == level].mean(1) for level in levels.unique()], 1)
    strays = (known - _toned(tone, curve)).norm(dim=0)
    spread = strays.square().mean().sqrt()
    if spread > PRINT_SPREAD or (strays > STRAY).float().mean() > STRAY_SHARE:
        return fill
    # A fill may stray as far as the print itself does, to match its stains.
    toned = _toned(wanted, curve)
    stray = fill - toned
    share = spread / stray.norm(dim=0).clamp(min=torch.finfo(fill.dtype).tiny)
    return toned + stray * share.clamp(max=1)


def _brightness(colours: Tensor) -> Tensor:
    return luma(colours[..., None]).flatten()


def _toned(brightness: Tensor, curve: Tensor) -> Tensor:
    """Return the colours, (3, N), of that `brightness` on a `curve` from dark to light."""
    tones = _brightness(curve)
    tints = [np.interp(brightness, tones, channel) for channel in curve - tones]
    return brightness + torch.from_numpy(np.stack(tints)).to(curve)
