"""A hole is painted by the user or, in an experiment, placed at random."""

from torch import Tensor

from ....core.errors import GeodesicError
from ....core.findings import Finding, absent, given
from ...picture import Picture
from .degradation import Hole

UNPAINTED = (
    "The mask is empty. Paint over the damage: right-click Load Image and open the mask editor, "
    "or give a mask that is white where pixels are lost."
)


def describe(picture: Picture, mask: Tensor | None) -> Finding[Hole]:
    if mask is None:
        raise GeodesicError(
            "Inpainting needs a mask. Paint one on Load Image, and wire it to mask."
        )
    hole = Hole.painted(mask, picture.size)
    return given(hole, source="") if hole.mask.any() else absent(UNPAINTED)


def degrade(clean: Picture, seed: int, mask: Tensor | None, box: int) -> Hole:
    return Hole.box(clean.size, box, seed) if mask is None else Hole.painted(mask, clean.size)
