"""Sampling a picture in tiles of the model's size, each joined to those that are finished."""

from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor

from ..core.windows import Window, merge, plan
from ..image.degradation import Measurement, cut, scaled
from ..image.guide.image_guide import ImageCodec, ImageGuide, Term
from .sampling import Sampler

SMALLEST_OBSERVED_TILE = 8
"""A tile spans at least so many observed pixels a side, however much they are enlarged."""

Tile = tuple[Window, Window]
"""A tile is a window over the observed picture's rows, and one over its columns."""


def cover(lost: Tensor, side: int, scale: int = 1) -> list[Tile]:
    """Cover the observed pixels that are `lost`, (1, H, W), row by row.

    A tile has `side` restored pixels, of which there are `scale` to each observed one.
    """
    side = max(SMALLEST_OBSERVED_TILE, side // scale)

    def along(marked: Tensor) -> list[Window]:
        spans = merge([(i, i + 1) for i in marked.nonzero()[:, 0].tolist()])
        return plan(spans, len(marked), side)

    bands = along(lost[0].any(1))
    return [(rows, across) for rows in bands for across in along(lost[0, slice(*rows.keep)].any(0))]


def sample(
    terms: Sequence[Term], estimate: Tensor, tiles: list[Tile], codec: ImageCodec, sampler: Sampler
) -> Tensor:
    """Sample each tile from the finished ones above and beside it, and elsewhere the `estimate`.

    The terms are all linear, and of one size.
    """
    linear = [t.measurement for t in terms if isinstance(t.measurement, Measurement)]
    scale, pixels = linear[0].scale, estimate.clone()
    finished = torch.zeros_like(pixels[:1], dtype=torch.bool)
    for rows, columns in tiles:
        box = (rows.start, rows.stop), (columns.start, columns.stop)
        local = [replace(t, measurement=m.excerpt(box)) for t, m in zip(terms, linear, strict=True)]
        old, settled = (cut(whole, scaled(box, scale)) for whole in (pixels, finished))
        guide = ImageGuide(codec, local, sampler.recipe.space, old, settled.clone(), sampler.seed)
        new = guide.pixels(sampler.sample(guide))[0].cpu()
        # Over finished pixels the new tile fades in; elsewhere it is a better start than before.
        share = _fade_in(rows, scale)[:, None] * _fade_in(columns, scale)
        old.copy_(torch.lerp(old, new, torch.where(settled, share, 1)))
        kept = (rows.start, rows.keep[1]), (columns.start, columns.keep[1])
        cut(finished, scaled(kept, scale)).fill_(True)
    return pixels


def _fade_in(window: Window, scale: int) -> Tensor:
    """Return weights that rise from 0, halfway through the finished part, to 1 at its end."""
    positions = (torch.arange((window.stop - window.start) * scale) + 0.5) / scale
    if not window.settled:
        return torch.ones_like(positions)
    return (2 * positions / window.settled - 1).clamp(0, 1)
