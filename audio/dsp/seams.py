"""Joining two versions of the same stretch of audio."""

import torch
from torch import Tensor

from .spectra import TINY, fade_in, smooth

SEAM_SECONDS = 0.02
"""A splice crossfades over this time. Longer hides a mismatch better, and blurs more."""
MIX_FADES_A_SECOND = 200
"""Each crossfade of `mix_in` lasts 1 / this seconds, which is 5 ms."""


def splice(old: Tensor, new: Tensor, seam: int, rate: int) -> Tensor:
    """Join `old` before sample `seam` to `new` from there on. Both are (channels, length).

    The crossfade ends at the seam. Its gain follows the correlation of the two, so the level does
    not dip.
    """
    width = min(seam, round(SEAM_SECONDS * rate))
    leaving, coming = old[:, seam - width : seam], new[:, seam - width : seam]
    correlation = (leaving * coming).sum() / (leaving.norm() * coming.norm() + TINY)
    rise = fade_in(width)
    loudness = (1 - 2 * rise * (1 - rise) * (1 - correlation.clamp(0, 1))).sqrt()
    blend = torch.where(leaving == coming, leaving, torch.lerp(leaving, coming, rise) / loudness)
    return torch.cat([old[:, : seam - width], blend, new[:, seam:]], dim=-1)


def mix_in(base: Tensor, other: Tensor, chosen: Tensor, rate: int) -> Tensor:
    """Take `other` where the mask `chosen` is true and `base` elsewhere, fading at equal power."""
    share = smooth(chosen[None].float(), frames=rate // MIX_FADES_A_SECOND).clamp(0, 1)
    return base * (1 - share).sqrt() + other * share.sqrt()
