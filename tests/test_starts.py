"""A recipe's start is a ratio of noise to signal, and a typed one a share of the model's levels."""

import math
from dataclasses import replace

import pytest
import torch

from geodesic_guidance.guidance.schedule import Level, descend
from geodesic_guidance.image.damage.colourisation.degradation import Grey
from geodesic_guidance.image.damage.deblurring.degradation import Blur
from geodesic_guidance.image.damage.inpainting.degradation import Hole
from geodesic_guidance.image.damage.super_resolution.degradation import Downscale
from geodesic_guidance.image.degradation import Measurement
from geodesic_guidance.image.guide.image_guide import ImageCodec, Term
from geodesic_guidance.image.picture import Picture
from geodesic_guidance.restore import starts
from geodesic_guidance.restore.images import recipe_on
from geodesic_guidance.restore.recipes import Choices

PIXELS = ImageCodec(None, None, multiple=8, tile=256, is_pixels=True)
LATENT = ImageCodec(None, None, multiple=16, tile=512, downscale=8)
SCHEDULES = {
    "geometric": [Level(1, sigma) for sigma in torch.logspace(-1.5, 2.7, 1000).tolist()],
    "flow": [Level(1 - i / 1000, i / 1000) for i in range(1, 1001)],
}


def damaged(*degradations, side=256):
    measurement = Measurement(Picture(torch.rand(3, side, side)))
    for degradation in degradations:
        measurement = measurement.degraded_by(degradation)
    return measurement


def start(*degradations, codec=PIXELS, side=256):
    return starts.for_picture(damaged(*degradations, side=side), codec)


@pytest.mark.parametrize("levels", SCHEDULES.values(), ids=SCHEDULES)
def test_a_recipe_starts_at_the_same_noise_in_any_schedule(levels):
    top = Choices(steps=100).for_music().levels(levels)[0]
    assert top.s / top.a == pytest.approx(starts.AUDIO, rel=0.05)


@pytest.mark.parametrize("share", [0.2, 1])
def test_a_typed_start_is_a_share_of_the_levels(share):
    choices, levels = Choices(start=share, steps=10), SCHEDULES["geometric"]
    for recipe in (choices.for_music(), recipe_on(PIXELS, [Term(damaged(Grey()))], choices)):
        assert recipe.levels(levels) == descend(levels, 10, share)
        assert recipe.from_noise == (share == 1)


def test_the_start_follows_how_much_was_lost():
    scratch = torch.zeros(1, 256, 256, dtype=torch.bool)
    scratch[:, 100:104] = True
    assert start(Hole(scratch)) == start(Downscale(4)) == start(Blur(2.0)) == 0.5
    assert start(Hole.box((256, 256), 64, 0)) == 8
    assert start(Downscale(2), Hole.box((128, 128), 32, 0)) == 8
    assert start(Blur(2.0), Grey()) == math.inf


def test_the_start_follows_the_models_resolution():
    def half(side, codec):
        return start(Hole.box((side, side), side // 2, 0), codec=codec, side=side)

    assert (half(32, replace(PIXELS, tile=32)), half(256, PIXELS), half(512, LATENT)) == (2, 16, 8)
    assert start(Downscale(2), codec=LATENT) == 0.5


def test_the_starter_states_its_own_gentler_settings(image_starter):
    terms = [Term(damaged(Grey()))]
    gentle, usual = (recipe_on(codec, terms, Choices()) for codec in (image_starter.codec, PIXELS))
    assert (gentle.start, gentle.temperature) == (2, 0.85)
    assert (usual.from_noise, usual.temperature) == (True, 1)
    hole = recipe_on(image_starter.codec, [Term(damaged(Hole.box((256, 256), 64, 0)))], Choices())
    assert (hole.start, hole.steps) == (0.03, 10)
