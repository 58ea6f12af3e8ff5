"""The passes that a model makes over a picture, each at the scale at which it can see the damage.

Detail is sampled in tiles of the picture itself. A hole that a tile cannot see across is filled
from coarse to fine, and colour is chosen once for the whole picture.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import torch
from scipy import ndimage
from torch import Tensor

from ..image.damage.colourisation.degradation import Grey
from ..image.damage.colourisation.saturation import tempered
from ..image.damage.colourisation.upsampling import guided_resize
from ..image.damage.inpainting.degradation import Hole
from ..image.degradation import Box, Measurement, cut
from ..image.guide.image_guide import ImageCodec, ImageGuide, Term
from ..image.picture import SMALLEST_SIDE, Picture, Size, luma, resize, size_of
from . import starts, tiles
from .recipes import Recipe
from .sampling import Sampler

HOLE_SHARE = 0.5
"""A hole up to this share of a tile's side leaves the tile enough around it to go by."""
REFINED_WIDTH = 2
"""A finer pass makes anew what is narrower than so many pixels: one of the coarser pass's."""
RELAID_SHARE = 0.5
"""The coarsest pass makes anew what is narrower than this share of the hole. With the whole width
hidden, a model of centred objects puts one there."""
REFINING_STEPS = 0.2
"""A run that only refines crosses few levels, and so takes this share of the recipe's steps."""
SEEDS = 1000
"""A picture's mean brightness, in so many steps, is added to the seed of its colours."""
ONLY_THE_RIM = (
    "This model only blends the rim of a hole, so the inside is the estimate's. "
    "SD 1.5, SDXL and Flux can fill a wide hole."
)


class Pass(NamedTuple):
    """One recipe, run on so many tiles. `run` takes the picture so far, and returns the next."""

    recipe: Recipe
    tiles: int
    run: Callable[[Tensor, Sampler], Tensor]
    note: str = ""
    """A sentence for the report."""


def canvas(like: Size, side: int, multiple: int) -> Size:
    """Return the shape of `like`, with the area of a square of `side`."""
    scale = side / (like[0] * like[1]) ** 0.5
    least = math.ceil(SMALLEST_SIDE / multiple)
    height, width = (max(least, round(n * scale / multiple)) * multiple for n in like)
    return height, width


def refining(recipe: Recipe) -> Recipe:
    """Return the recipe with the fewer steps that a gentle start needs."""
    return replace(recipe, steps=math.ceil(REFINING_STEPS * recipe.steps))


def lost_colour(measurement: Measurement) -> bool:
    """Whether colourisation is among the measurement's tasks."""
    return any(isinstance(d, Grey) for d in measurement.degradations)


@dataclass(frozen=True)
class Planner:
    """Plans the passes for linear `terms`, on a model that takes tiles of `side` pixels."""

    terms: Sequence[Term]
    first: Measurement
    """The first term's measurement, which is the one that is restored."""
    codec: ImageCodec
    recipe: Recipe
    side: int

    def plan(self) -> list[Pass]:
        """Return the passes in order. Colour comes last, so that it covers the other repairs.

        Only one measurement can be shrunk. Added losses and the paper's recipe are sampled in one
        pass, at the picture's own size.
        """
        first = self.first
        if len(self.terms) > 1 or not self.recipe.keeps_measured:
            return [*self._detail(first.lost() | (not self.recipe.keeps_measured), self.recipe)]
        wide, holes = self._wide_holes()
        narrow = replace(
            first,
            degradations=tuple(
                replace(d, mask=d.mask & ~wide.lost(size_of(d.mask)))
                if wide and isinstance(d, Hole)
                else d
                for d in first.degradations
                if not isinstance(d, Grey)
            ),
        )
        recipe = replace(self.recipe, start=starts.for_picture(narrow, self.codec))
        return [*self._detail(narrow.lost(), recipe), *holes, *self._colour()]

    def _detail(self, lost: Tensor, recipe: Recipe) -> Iterator[Pass]:
        """Sample the tiles that cover `lost`, at the picture's own size."""
        first, codec = self.first, self.codec
        is_steered = bool(recipe.typed_start) or not recipe.keeps_measured
        is_cautious = not (is_steered or math.isinf(codec.fill_reach))
        share = self._within_reach() if is_cautious else None
        if share is not None and first.is_masked:
            lost = lost & (share > 0)
        keeps_colour = not (is_steered or codec.knows_colour) and (
            first.is_masked or first.guess is not None
        )
        covering = tiles.cover(lost, self.side, first.scale)

        def run(pixels: Tensor, sampler: Sampler) -> Tensor:
            new = tiles.sample(self.terms, pixels, covering, codec, sampler)
            if keeps_colour:
                new.copy_(luma(new.sub_(pixels))).add_(pixels)
            if share is None:
                return new
            return (first.put_back(new) if first.is_masked else new).lerp_(pixels, 1 - share)

        if covering:
            is_deep = share is not None and not share.all()
            yield Pass(recipe, len(covering), run, ONLY_THE_RIM if is_deep else "")

    def _depths(self) -> Tensor | None:
        """Return each restored pixel's depth in a hole, (1, H, W), or None if there is no hole."""
        first = self.first
        size = first.observed.size[0] * first.scale, first.observed.size[1] * first.scale
        masks = [d.lost(size) for d in first.degradations if isinstance(d, Hole)]
        if not masks:
            return None
        return torch.from_numpy(ndimage.distance_transform_cdt(torch.cat(masks).any(0)))[None]

    def _within_reach(self) -> Tensor | None:
        """Return a weak model's share of each pixel. From half its reach on, that fades to 0."""
        depths = self._depths()
        return None if depths is None else (2 - 2 * depths / self.codec.fill_reach).clamp_(0, 1)

    def _colour(self) -> Iterator[Pass]:
        """Sample the whole picture at the model's size, and take only its colour."""
        first, codec = self.first, self.codec
        if not lost_colour(first) or (first.guess is not None and not codec.knows_colour):
            return
        size = canvas(first.size, self.side, codec.multiple)
        noise = first.noise * min(1, size[0] / first.observed.size[0])

        def run(pixels: Tensor, sampler: Sampler) -> Tensor:
            small = resize(pixels, size).clamp(0, 1)
            grey = Measurement(Picture(Grey().apply(small)), (Grey(),), noise)
            terms = [replace(self.terms[0], measurement=grey)]
            nothing = torch.zeros(1, *size, dtype=torch.bool)
            guide = ImageGuide(codec, terms, self.recipe.space, small, nothing, sampler.seed)
            # Under one seed, every picture in a folder would be given the same tint.
            own = replace(sampler, seed=sampler.seed + round(SEEDS * small.mean().item()))
            sample = guide.pixels(own.sample(guide))[0].cpu()
            colour = sample - luma(sample)
            if self.recipe.from_noise:  # Nothing of a guess's colour is left to keep.
                brightness = luma(pixels)
                return guided_resize(tempered(colour), brightness).add_(brightness)
            return guided_resize(colour - (small - luma(small)), luma(pixels)).add_(pixels)

        note = f"Chose the colours for the whole picture at {size[1]}×{size[0]} pixels."
        yield Pass(self.recipe, 1, run, note)

    def _wide_holes(self) -> tuple[Hole | None, list[Pass]]:
        """Return the parts of the holes that a tile cannot see across, and their passes."""
        widest = HOLE_SHARE * self.side
        keeps_layout = self.first.guess is not None or math.isfinite(self.codec.fill_reach)
        if keeps_layout or max(self.first.size) <= self.side or (depths := self._depths()) is None:
            return None, []
        size, widths = size_of(depths), 2 * depths[0].numpy()
        if widths.max() <= widest:
            return None, []
        wide = (widths > 0) & ndimage.maximum_filter(widths > widest, self.side + 1)
        labels, _ = ndimage.label(wide)
        passes: list[Pass] = []
        for label, bounds in enumerate(ndimage.find_objects(labels), start=1):
            own = labels[bounds] == label
            shrink = min(widths[bounds][own].max() / widest, max(size) / self.side)
            passes += self._pyramid(torch.from_numpy(own)[None], bounds, size, max(1, shrink))
        return Hole(torch.from_numpy(wide)[None]), passes

    def _pyramid(
        self, own: Tensor, bounds: tuple[slice, ...], size: Size, shrink: float
    ) -> Iterator[Pass]:
        """Fill one hole `shrink` times smaller, and refine it at up to twice the size each time.

        `own` is its mask within its `bounds`, in a picture of `size`.
        """
        finer = math.ceil(math.log2(shrink))
        gentle = replace(
            refining(self.recipe), start=starts.hiding(REFINED_WIDTH, self.codec), typed_start=0
        )
        for level in range(finer + 1):
            factor = shrink ** (1 - level / max(1, finer))
            box, mask = _with_surroundings(own, bounds, size, round(factor * self.side))
            height, width = (max(SMALLEST_SIDE, round(n / factor)) for n in size_of(mask))
            hole = Hole(Hole(mask).lost((height, width)))
            covering = tiles.cover(hole.mask, self.side)
            run = partial(self._fill, box, mask, hole, covering)
            if level:
                yield Pass(gentle, len(covering), run)
            else:
                width = hole.lost_width() * (RELAID_SHARE if finer else 1)
                recipe = replace(self.recipe, start=starts.hiding(width, self.codec))
                note = f"Filled a wide hole from coarse to fine, at {finer + 1} sizes."
                yield Pass(recipe, len(covering), run, note if finer else "")

    def _fill(
        self,
        box: Box,
        mask: Tensor,
        hole: Hole,
        covering: list[tiles.Tile],
        pixels: Tensor,
        sampler: Sampler,
    ) -> Tensor:
        """Shrink `box` to the size of `hole`, sample that, and add the change under `mask`.

        The enlarged sample would be a blur. Adding only its change keeps the estimate's finer
        texture, for the next pass to fit to the new layout. `pixels` is changed in place.
        """
        around = cut(pixels, box)
        small = resize(around, size_of(hole.mask)).clamp(0, 1)
        holed = Measurement(Picture(small)).degraded_by(hole)
        terms = [replace(self.terms[0], measurement=holed)]
        filled = holed.put_back(tiles.sample(terms, small, covering, self.codec, sampler))
        around += mask * resize(filled - small, size_of(mask))
        return pixels


def _with_surroundings(
    own: Tensor, bounds: tuple[slice, ...], size: Size, margin: int
) -> tuple[Box, Tensor]:
    """Widen `bounds` by `margin` within a picture of `size`. Return that box, and `own` in it."""
    rows, columns = (
        (max(0, span.start - margin), min(n, span.stop + margin))
        for span, n in zip(bounds, size, strict=True)
    )
    (top, bottom), (left, right) = (
        (span.start - start, stop - span.stop)
        for span, (start, stop) in zip(bounds, (rows, columns), strict=True)
    )
    return (rows, columns), torch.nn.functional.pad(own, (left, right, top, bottom))
