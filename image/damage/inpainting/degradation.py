"""Pixels that are lost."""

import random
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor
from torch.nn.functional import adaptive_max_pool2d

from ....core.errors import GeodesicError
from ....core.words import counted
from ...degradation import Box, Degradation, cut, scaled
from ...picture import Size, fill_smoothly, size_of
from . import TASK
from .patches import fill_from_patches, meet_rim
from .pieces import pieces
from .tint import keep_tint

TOUCHED = 0.5 / 255
"""A mask's value counts as painted if it would not round to 0 in 8 bits."""
ASPECT_TOLERANCE = 0.02
"""A mask whose shape differs from the picture's by more than this share was made for another."""


@dataclass(frozen=True, eq=False)
class Hole(Degradation):
    """A mask over pixels: those under it are replaced by black."""

    task = TASK
    discards = True

    mask: Tensor
    """(1, H, W), true where pixels are lost. It is stretched to the picture that it meets."""

    @classmethod
    def painted(cls, mask: Tensor, size: Size) -> Self:
        """Make a hole from a painted `mask`, (H, W) from 0 to 1, for a picture of `size`.

        Every pixel that the brush touched is lost, since a half-kept one would leave a rim.
        """
        lost = mask[None] > TOUCHED
        if lost.all():
            raise GeodesicError(
                "The mask covers the whole picture, since all but pure black counts as painted. "
                "Leave some to restore it from."
            )
        height, width = size_of(lost)
        if lost.any() and abs(height * size[1] / (width * size[0]) - 1) > ASPECT_TOLERANCE:
            raise GeodesicError(
                f"The mask is {width}×{height} and the picture {size[1]}×{size[0]}. "
                "Paint the mask on this picture."
            )
        return cls(cls(lost).lost(size))

    @classmethod
    def box(cls, size: Size, side: int, seed: int) -> Self:
        """Hide a square at a random place, with an eighth of the spare room kept at each edge."""
        if side >= min(size):
            raise GeodesicError(
                f"A box of {side} does not fit {size[1]}×{size[0]} pixels. Make it smaller."
            )
        draw = random.Random(seed)
        top, left = (draw.randint((n - side) // 8, (n - side) * 7 // 8) for n in size)
        mask = torch.zeros(1, *size, dtype=torch.bool)
        mask[:, top : top + side, left : left + side] = True
        return cls(mask)

    def describe(self) -> str:
        count = int(np.count_nonzero(self.mask.numpy()))
        share = count / self.mask.numel()
        return f"The damage covers {counted(count, 'pixel')}, {share:.1%} of the picture."

    def lost_width(self) -> float:
        """Return the side of the largest square in it, so a long scratch counts as narrow."""
        return 2.0 * ndimage.distance_transform_cdt(self.mask[0].numpy()).max().item()

    def lost(self, size: Size) -> Tensor:
        if size == size_of(self.mask):
            return self.mask
        return adaptive_max_pool2d(self.mask.float(), size) > 0

    def excerpt(self, box: Box, size: Size) -> Self:
        scale = max(1, round(self.mask.shape[-1] / size[1]))
        return type(self)(cut(self.lost((scale * size[0], scale * size[1])), scaled(box, scale)))

    def apply(self, pixels: Tensor) -> Tensor:
        # A node makes its mask in inference mode, and autograd can keep only a copy of that.
        lost = self.lost(size_of(pixels)).to(pixels.device, copy=pixels.requires_grad)
        return pixels.masked_fill(lost, 0)

    def estimate(self, observed: Tensor, noise: float) -> Tensor:
        """Fill the hole with patches from around it."""
        lost = self.lost(size_of(observed))
        return _finish(fill_from_patches(observed, lost), observed, lost)

    def baseline(self, observed: Tensor, noise: float) -> Tensor:
        """Continue the rim smoothly into the hole."""
        return fill_smoothly(observed, (~self.lost(size_of(observed))).float())

    def put_back(self, observed: Tensor, restored: Tensor, noise: float) -> Tensor:
        """Take only the hole from `restored`, shifted to meet its rim and in a print's tint."""
        lost, filled = self.lost(size_of(observed)), observed.clone()
        for piece in pieces(lost):
            around = cut(filled, piece.box)
            fill = meet_rim(around, cut(restored, piece.box), piece.unknown)
            around.copy_(torch.where(piece.own, fill, around))
        return _finish(filled, observed, lost)


def _finish(filled: Tensor, observed: Tensor, lost: Tensor) -> Tensor:
    """Bring the lost pixels of `filled` into range and into a print's tint, in place."""
    rows, columns = map(torch.from_numpy, np.divmod(np.flatnonzero(lost.numpy()), lost.shape[-1]))
    fill = filled[:, rows, columns].clamp(0, 1)
    filled[:, rows, columns] = keep_tint(fill, observed, lost).clamp(0, 1)
    return filled
