"""A mask cut into pieces, so that the work follows the holes and not the picture's size."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise, product

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor

from ...degradation import Box, cut
from ...picture import size_of

CELL = 16
"""Holes in touching cells of this side, in pixels, are filled together."""
WIDE = 96
"""Where a hole covers a cell of this side, it is filled at half the size, and so on for each
doubling. PatchMatch then never meets a hole much over 200 pixels wide."""
TILE = 256
"""A longer hole is cut into pieces of at most this side, in pixels at the size of its fill."""
LEAST_MARGIN, MARGIN_DEPTHS = 16, 3
"""A piece is filled from so many pixels around it, or so many times its depth if that is more."""


@dataclass(frozen=True, eq=False)
class Piece:
    """A part of the holes, in a crop that holds enough of the picture to fill it from."""

    box: Box
    unknown: Tensor
    """(1, H, W) over the box, true where pixels are lost and no earlier piece has filled them."""
    own: Tensor
    """The part of `unknown` that this piece fills."""
    shrink: int
    """How many times smaller the crop is made for the search."""


def pieces(lost: Tensor) -> Iterator[Piece]:
    """Cover `lost`, (1, H, W), with pieces, the widest first.

    Each continues those before it, so their borders cannot be seen.
    """
    unknown = lost[0].numpy().copy()
    for shrink, cell, cells in _levels(unknown):
        groups, _ = ndimage.label(cells, np.ones((3, 3)))
        for number, bounds in enumerate(ndimage.find_objects(groups), 1):
            for tile in product(*(_split(span, TILE * shrink // cell) for span in bounds)):
                chosen = groups[tile] == number
                if chosen.any():
                    corner = tile[0].start * cell, tile[1].start * cell
                    yield from _take(
                        unknown, corner, chosen.repeat(cell, 0).repeat(cell, 1), shrink
                    )


def _levels(unknown: np.ndarray) -> Iterator[tuple[int, int, np.ndarray]]:
    """Yield each shrink from the largest down, with a cell's side and the cells to fill at it."""
    solid = [_cells(unknown, WIDE).all((1, 3))] if min(unknown.shape) >= WIDE else []
    while solid and solid[-1].any():
        solid.append(_cells(solid[-1], 2).all((1, 3)))
    for level in reversed(range(len(solid))):
        # The hole's rim lies in the cells around the solid ones.
        around = ndimage.binary_dilation(solid[level], np.ones((3, 3)), iterations=2)
        yield 2 << level, WIDE << level, around
    yield 1, CELL, _cells(unknown, CELL).any(1).any(2)


def _cells(mask: np.ndarray, side: int) -> np.ndarray:
    """(H, W) → (rows, side, columns, side), padded with false."""
    padded = np.pad(mask, [(0, -length % side) for length in mask.shape])
    return padded.reshape(len(padded) // side, side, -1, side)


def _split(span: slice, most: int) -> list[slice]:
    """Cut `span` into the fewest equal parts that are no longer than `most`."""
    count = -((span.start - span.stop) // most)
    edges = np.linspace(span.start, span.stop, count + 1).round().astype(int).tolist()
    return [slice(*pair) for pair in pairwise(edges)]


def _take(
    unknown: np.ndarray, corner: tuple[int, int], chosen: np.ndarray, shrink: int
) -> Iterator[Piece]:
    """Make a piece of the unknown pixels under `chosen`, if there are any, and mark them known."""
    (top, left), (height, width) = corner, chosen.shape
    under = unknown[top : top + height, left : left + width]
    own = under & chosen[: under.shape[0], : under.shape[1]]
    if not own.any():
        return
    rows, columns = ndimage.find_objects(own.view(np.uint8))[0]
    tight = (top + rows.start, top + rows.stop), (left + columns.start, left + columns.stop)
    whole = torch.from_numpy(unknown)[None]

    margin = LEAST_MARGIN * shrink
    while cut(whole, _widened(tight, margin, whole)).all() and margin < max(unknown.shape):
        margin *= 2
    near = cut(whole, _widened(tight, margin, whole))[0, ::shrink, ::shrink]
    depth = shrink * max(1, int(ndimage.distance_transform_cdt(near.numpy()).max()))
    box = _widened(tight, max(margin, MARGIN_DEPTHS * depth), whole)

    before = cut(whole, box).clone()
    under &= ~own
    yield Piece(box, before, before & ~cut(whole, box), shrink)


def _widened(box: Box, margin: int, within: Tensor) -> Box:
    rows, columns = (
        (max(0, start - margin), min(length, stop + margin))
        for (start, stop), length in zip(box, size_of(within), strict=True)
    )
    return rows, columns
