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
PRINT_SPREAD = 0.012
"""A print's colours stray from its tint by less than this deviation, which allows for a scanner's
noise and JPEG. Colour photographs stray by 0.02 or more."""
STRAY_SHARE, STRAY = 0.001, 0.08
"""If more than this share of pixels stray so far, something in the picture has its own colour."""
ALLOWED_SPREADS = 2
"""A fill may stray from the tint by so many of the print's own deviations, to match its stains."""


def keep_tint(fill: Tensor, pixels: Tensor, lost: Tensor) -> Tensor:
    """Give `fill`, (3, N), the colour that the known `pixels` have at each brightness.

    It is returned as it is if the picture is in colour, so that brightness does not tell the hue.
    """
    stride = math.ceil(math.sqrt(lost.numel() / MOST_SAMPLES))
    known = pixels[:, ::stride, ::stride][:, ~lost[0, ::stride, ::stride]]
    if known.shape[1] < TONES:
        return fill
    tone, wanted = _brightness(known), _brightness(fill)
    if (known == known[0]).all():
        return wanted.expand_as(fill)

    groups = [known[:, group].mean(1) for group in tone.argsort().tensor_split(TONES)]
    curve = torch.stack([torch.zeros(3), *groups, torch.ones(3)], 1)
    curve = curve[:, _brightness(curve).argsort()]
    strays = (known - _toned(tone, curve)).norm(dim=0)
    spread = strays.square().mean().sqrt()
    if spread > PRINT_SPREAD or (strays > STRAY).float().mean() > STRAY_SHARE:
        return fill
    toned = _toned(wanted, curve)
    stray = fill - toned
    share = ALLOWED_SPREADS * spread / stray.norm(dim=0).clamp(min=torch.finfo(fill.dtype).tiny)
    return toned + stray * share.clamp(max=1)


def _brightness(colours: Tensor) -> Tensor:
    return luma(colours[..., None]).flatten()


def _toned(brightness: Tensor, curve: Tensor) -> Tensor:
    """Return the colours, (3, N), of that `brightness` on a `curve` from dark to light."""
    channels = [np.interp(brightness, _brightness(curve), channel) for channel in curve]
    return torch.from_numpy(np.stack(channels)).to(curve)
