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
DEPTH_CELLS = 2
"""Where a hole is n times so many cells deep, it is filled at 1/n of the size, for n a power of
two. PatchMatch then never meets a hole much over 140 pixels wide."""
TILE = 176
"""A longer hole is cut into pieces of at most this side, in pixels at the size of its fill."""
LEAST_MARGIN, MOST_MARGIN, MARGIN_DEPTHS = 16, 96, 3
"""A piece is filled from a margin of three times its depth, within these limits at that size."""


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
    for shrink, cells in _levels(unknown):
        groups, _ = ndimage.label(cells, np.ones((3, 3)))
        for number, bounds in enumerate(ndimage.find_objects(groups), 1):
            for tile in product(*(_split(span, TILE * shrink // CELL) for span in bounds)):
                chosen = groups[tile] == number
                if chosen.any():
                    corner = tile[0].start * CELL, tile[1].start * CELL
                    yield from _take(
                        unknown, corner, chosen.repeat(CELL, 0).repeat(CELL, 1), shrink
                    )


def _levels(unknown: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """Yield each shrink from the largest down, with a mask of the cells to fill at it."""
    padded = np.pad(unknown, [(0, -length % CELL) for length in unknown.shape])
    rows = padded.reshape(-1, CELL, padded.shape[1]).sum(1, dtype=np.uint16)
    counts = rows.reshape(len(rows), -1, CELL).sum(2)
    depths = ndimage.distance_transform_cdt(np.pad(counts == CELL**2, 1))[1:-1, 1:-1]
    for level in range(int(depths.max() // DEPTH_CELLS).bit_length() - 1, 0, -1):
        deep = DEPTH_CELLS << level
        yield 1 << level, (ndimage.distance_transform_cdt(depths < deep) <= 2 * deep) & (counts > 0)
    yield 1, counts > 0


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
    box = _widened(tight, max(margin, min(MARGIN_DEPTHS * depth, MOST_MARGIN * shrink)), whole)

    before = cut(whole, box).clone()
    under &= ~own
    yield Piece(box, before, before & ~cut(whole, box), shrink)


def _widened(box: Box, margin: int, within: Tensor) -> Box:
    rows, columns = (
        (max(0, start - margin), min(length, stop + margin))
        for (start, stop), length in zip(box, size_of(within), strict=True)
    )
    return rows, columns
