"""Restoring a picture: estimate it, sample it tile by tile, and put the measured data back."""

from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor

from ..core.errors import GeodesicError
from ..core.windows import Window, merge, plan
from ..image.degradation import Measurement, crop, cut, scaled
from ..image.guide.image_guide import ImageCodec, ImageGuide, Term
from ..image.picture import Picture, Size
from ..priors.prior import Prior
from . import starts
from .recipes import Choices, Recipe
from .sampling import NO_MODEL, Restoration, Sampler, Watcher, unwatched

NOTHING_TO_REPAIR = "Nothing to repair: the picture is unchanged."
MOST_WHOLE_PIXELS = 2048**2
"""A picture that cannot be tiled may have so many pixels, since all are differentiated at once."""
SMALLEST_OBSERVED_TILE = 8
"""A tile spans at least so many observed pixels a side, however much they are enlarged."""
MID_GREY = 0.5
"""A new picture has no estimate, and this level stands in for one."""

Tile = tuple[Window, Window]
"""A tile is a window over the observed picture's rows, and one over its columns."""


def needs_prior(terms: Sequence[Term], choices: Choices) -> bool:
    """Whether a model has anything to do. If not, `restore` gives the same result without one."""
    linear = _linear(terms)
    return not linear or bool(linear[0].lost().any())


def recipe_for(terms: Sequence[Term], choices: Choices) -> Recipe:
    """Return the recipe before a model is known. It starts from noise unless a start is typed."""
    linear = _linear(terms)
    recipe = choices.for_images(by_network=len(linear) < len(terms))
    return recipe if linear else replace(recipe, keeps_measured=False)


def recipe_on(codec: ImageCodec, terms: Sequence[Term], choices: Choices) -> Recipe:
    """Return the recipe with the start and temperature that suit this damage and this model."""
    recipe = recipe_for(terms, choices)
    if not recipe.keeps_measured:
        return recipe
    start = starts.for_picture(_linear(terms)[0], codec)
    return replace(recipe, start=start, temperature=choices.temperature or codec.temperature)


@torch.inference_mode(False)
@torch.no_grad()
def restore(
    terms: Sequence[Term],
    prior: Prior[ImageCodec] | None,
    choices: Choices,
    watch: Watcher = unwatched,
) -> Restoration[Picture]:
    """Restore the first linear measurement or, with none, make a picture like the references."""
    linear = _linear(terms)
    if not needs_prior(terms, choices):
        return Restoration(linear[0].observed, [], [NOTHING_TO_REPAIR])
    if prior is None:
        return _by_estimate(terms)
    codec = prior.codec
    recipe, side = recipe_on(codec, terms, choices), choices.tile or codec.tile
    if recipe.published:
        terms = [_noiseless(term) for term in terms]
    findings = [line for term in terms for line in _describe(term)]

    if len(linear) < len(terms):  # A network judges the whole picture.
        sampler = Sampler(prior, recipe, choices.seed, 1, watch)
        guide = whole_guide(terms, codec, recipe, choices.seed, side)
        pixels = guide.pixels(sampler.sample(guide))[0].cpu()
    else:
        tiles = _tiles(linear[0], side, everything=not recipe.keeps_measured)
        sampler = Sampler(prior, recipe, choices.seed, len(tiles), watch)
        pixels = _sample_tiles(terms, codec, tiles, sampler)

    if not linear:
        return sampler.finish(Picture(pixels.clamp(0, 1)), findings, "tile")
    first = linear[0]
    pixels = first.put_back(pixels) if recipe.keeps_measured else pixels
    restored = first.observed.with_pixels(crop(pixels, first.size).clamp(0, 1))
    return sampler.finish(restored, findings, "tile")


def _by_estimate(terms: Sequence[Term]) -> Restoration[Picture]:
    """Restore the picture with no model."""
    linear = _linear(terms)
    if len(linear) < len(terms):
        raise GeodesicError("Only a model can make a new picture. Wire model and vae.")
    first = linear[0]
    pixels = crop(first.put_back(first.estimate().clamp(0, 1)), first.size).clamp(0, 1)
    return Restoration(first.observed.with_pixels(pixels), _describe(terms[0]), [NO_MODEL])


def whole_guide(
    terms: Sequence[Term], codec: ImageCodec, recipe: Recipe, seed: int, size: Size | int
) -> ImageGuide:
    """Make a guide that takes all of a picture as one tile.

    `size` counts only where no measurement gives one. A single number is the side of a square whose
    area the picture gets, in the shape of the first reference.
    """
    linear = _linear(terms)
    if isinstance(size, int):
        size = _canvas(terms[0].measurement.observed.size, size, codec.multiple)
    height, width = linear[0].size if linear else size
    if height * width > MOST_WHOLE_PIXELS:
        raise GeodesicError(
            f"{width}×{height} pixels are too many to guide in one piece. Scale the picture to "
            "2048×2048 or less; GuidedSampler takes any size when no network judges it."
        )
    estimate = linear[0].estimate() if linear else torch.full((3, height, width), MID_GREY)
    settled = torch.zeros_like(estimate[:1], dtype=torch.bool)
    return ImageGuide(codec, terms, recipe.space, estimate, settled, seed)


def _linear(terms: Sequence[Term]) -> list[Measurement]:
    """Return the terms' linear measurements, which must all be of one size."""
    linear = [t.measurement for t in terms if isinstance(t.measurement, Measurement)]
    if len({(m.observed.size, m.scale) for m in linear}) > 1:
        raise GeodesicError(
            "The added losses measure pictures of different sizes. "
            "Give each a version of the same picture."
        )
    return linear


def _noiseless(term: Term) -> Term:
    """The paper's loss has no floor at the noise level."""
    if isinstance(term.measurement, Measurement):
        return replace(term, measurement=replace(term.measurement, noise=0))
    return term


def _describe(term: Term) -> list[str]:
    measurement = term.measurement
    causes = measurement.degradations if isinstance(measurement, Measurement) else [measurement]
    return [cause.describe() for cause in causes]


def _canvas(like: Size, side: int, multiple: int) -> Size:
    """The shape of `like`, with the area of a square of `side`."""
    scale = side / (like[0] * like[1]) ** 0.5
    height, width = (max(1, round(n * scale / multiple)) * multiple for n in like)
    return height, width


def _tiles(measurement: Measurement, side: int, everything: bool) -> list[Tile]:
    """Cover what was lost, or `everything`, with tiles of `side` restored pixels, row by row."""
    lost = measurement.lost()[0] | everything
    side = max(SMALLEST_OBSERVED_TILE, side // measurement.scale)

    def along(marked: Tensor) -> list[Window]:
        spans = merge([(i, i + 1) for i in marked.nonzero()[:, 0].tolist()])
        return plan(spans, len(marked), side)

    bands = along(lost.any(1))
    return [(rows, columns) for rows in bands for columns in along(lost[slice(*rows.keep)].any(0))]


def _sample_tiles(
    terms: Sequence[Term], codec: ImageCodec, tiles: list[Tile], sampler: Sampler
) -> Tensor:
    """Each tile starts from the finished ones above and beside it, then the classical estimate."""
    linear = _linear(terms)
    scale, pixels = linear[0].scale, linear[0].estimate().clamp(0, 1)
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
