"""Restoring a picture: estimate it, sample it pass by pass, and put the measured data back."""

from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor

from ..core.errors import GeodesicError
from ..image.degradation import Measurement, crop
from ..image.guide.image_guide import ImageCodec, ImageGuide, Term
from ..image.picture import Picture, Size, in_range
from ..priors.prior import Prior
from . import picture_report, starts
from .passes import Pass, Planner, canvas, lost_colour, refining
from .recipes import Choices, Recipe
from .sampling import NO_MODEL, Restoration, Sampler, Update, Watcher, unwatched

MOST_WHOLE_PIXELS = 2048**2
"""A picture that cannot be tiled may have so many pixels, since all are differentiated at once."""
GENTLE_START = 0.25
"""A run from below this ratio of noise to signal only refines the estimate."""
MID_GREY = 0.5
"""A new picture has no estimate, and this level stands in for one."""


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
    """Return the recipe with the start, steps and temperature for this damage and this model."""
    recipe = recipe_for(terms, choices)
    if not recipe.keeps_measured:
        return recipe
    start = starts.for_picture(_linear(terms)[0], codec)
    if start < GENTLE_START and not (choices.steps or choices.start):
        recipe = refining(recipe)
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
        return Restoration(linear[0].observed, [], [picture_report.NOTHING_TO_REPAIR])
    if prior is None:
        return _by_estimate(terms)
    codec = prior.codec
    recipe, side = recipe_on(codec, terms, choices), choices.tile or codec.tile
    notes = [] if codec.knows_colour else _without_colour(terms, recipe.published, has_model=True)
    if recipe.published:
        terms = [_noiseless(term) for term in terms]
    findings = [line for term in terms for line in _describe(term)]

    if len(linear) < len(terms):  # A network judges the whole picture.
        sampler = Sampler(prior, recipe, choices.seed, 1, watch)
        guide = whole_guide(terms, codec, recipe, choices.seed, side)
        pixels = guide.pixels(sampler.sample(guide))[0].cpu()
    elif passes := Planner(terms, linear[0], codec, recipe, side).plan():
        pixels, sampler = _run(passes, linear[0].estimate().clamp(0, 1), prior, choices.seed, watch)
        notes += dict.fromkeys(each.note for each in passes if each.note)
    else:
        return _by_estimate(terms, *notes)

    if not linear:
        return sampler.finish(Picture(pixels.clamp(0, 1)), findings, "tile")
    first = linear[0]
    restored = _finished(first, first.put_back(pixels) if recipe.keeps_measured else pixels)
    if first.guess is not None and not recipe.from_noise:
        notes.append(picture_report.USED_THE_GUESS)
    elif first.guess is not None:
        notes.append(picture_report.IGNORED_THE_GUESS)
    change = picture_report.change(first, restored)
    return sampler.finish(restored, findings, "tile", change, *notes)


def _run(
    passes: Sequence[Pass], pixels: Tensor, prior: Prior[ImageCodec], seed: int, watch: Watcher
) -> tuple[Tensor, Sampler]:
    """Make the passes in turn. Their samplers share one list of curves, and one count of progress.

    Return the pixels, and the sampler that takes the most steps, to report on them all.
    """
    curves: list[list[float]] = []
    done = 0

    def count(update: Update) -> None:
        nonlocal done
        done += 1
        watch(update._replace(done=done, total=total))

    samplers = [Sampler(prior, each.recipe, seed, each.tiles, count, curves) for each in passes]
    total = sum(sampler.total for sampler in samplers)
    for each, sampler in zip(passes, samplers, strict=True):
        pixels = each.run(pixels, sampler)
    return pixels, max(samplers, key=lambda sampler: len(sampler.levels))


def _by_estimate(terms: Sequence[Term], *notes: str) -> Restoration[Picture]:
    """Restore the picture with no model."""
    linear = _linear(terms)
    if len(linear) < len(terms):
        raise GeodesicError("Only a model can make a new picture. Wire model and vae.")
    first = linear[0]
    notes += tuple(_without_colour(terms[:1], published=False, has_model=False))
    if first.guess is not None:
        notes += (picture_report.USED_THE_GUESS,)
    estimate = in_range(first.estimate())
    restored = _finished(first, estimate if first.is_masked else first.put_back(estimate))
    outcome = [picture_report.change(first, restored), *notes, NO_MODEL]
    return Restoration(restored, _describe(terms[0]), outcome)


def _without_colour(terms: Sequence[Term], published: bool, has_model: bool) -> list[str]:
    """Refuse to colourise where nothing can choose the colours. An experiment is only warned.

    An experiment has the paper's recipe, or damage that Degrade made. An added loss may bring the
    colours itself.
    """
    first = terms[0].measurement
    if len(terms) > 1 or not isinstance(first, Measurement) or not lost_colour(first):
        return []
    if first.guess is not None and not published:
        return [picture_report.COLOURS_OF_THE_GUESS] * has_model
    message = picture_report.cannot_colourise(has_model)
    if not published and first.clean_size is None:
        raise GeodesicError(message)
    return [message]


def _finished(measurement: Measurement, pixels: Tensor) -> Picture:
    return measurement.observed.with_pixels(in_range(crop(pixels, measurement.size)))


def whole_guide(
    terms: Sequence[Term], codec: ImageCodec, recipe: Recipe, seed: int, size: Size | int
) -> ImageGuide:
    """Make a guide that takes all of a picture as one tile.

    `size` counts only where no measurement gives one. A single number is the side of a square whose
    area the picture gets, in the shape of the first reference.
    """
    linear = _linear(terms)
    if isinstance(size, int):
        size = canvas(terms[0].measurement.observed.size, size, codec.multiple)
    height, width = linear[0].size if linear else size
    if height * width > MOST_WHOLE_PIXELS:
        raise GeodesicError(
            f"{width}×{height} pixels are too many to guide in one piece. Scale the picture to "
            "2048×2048 or less; Guided Sampler takes any size when no network judges it."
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
