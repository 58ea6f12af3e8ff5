"""Colour and wide holes at the model's scale, first guesses, and what the report says of them."""

from dataclasses import replace

import pytest
import torch

from geodesic_guidance.core.errors import GeodesicError
from geodesic_guidance.guidance.schedule import Level
from geodesic_guidance.image.damage.colourisation.degradation import Grey
from geodesic_guidance.image.damage.colourisation.saturation import tempered
from geodesic_guidance.image.damage.colourisation.upsampling import guided_resize
from geodesic_guidance.image.damage.inpainting.degradation import Hole
from geodesic_guidance.image.damage.super_resolution.degradation import Downscale
from geodesic_guidance.image.degradation import Measurement
from geodesic_guidance.image.guide.image_guide import ImageCodec, Term
from geodesic_guidance.image.picture import Picture, gaussian_blur, luma, resize
from geodesic_guidance.restore.images import needs_prior, restore
from geodesic_guidance.restore.recipes import Choices

QUICK = Choices(steps=10)


class SmoothPrior:
    """The exact denoiser for a Gaussian field with a 1/f² spectrum. It records what it samples."""

    levels = tuple(Level(1.0, sigma) for sigma in torch.logspace(-2, 2, 200).tolist())

    def __init__(self, **stated):
        self.codec = ImageCodec(lambda x: x, lambda x: x, 8, tile=32, is_pixels=True, **stated)
        self.runs = []

    def run(self, loop, like, levels, place=None):
        self.runs.append((tuple(like.shape[-2:]), levels[0].s))
        rows, columns = (torch.fft.fftfreq(n) for n in like.shape[-2:])
        power = 0.003 / (rows[:, None] ** 2 + columns**2 + 1e-4)

        def denoise(x, level):
            return torch.fft.ifft2(torch.fft.fft2(x) * power / (power + level.s**2)).real

        return loop(denoise)


def enlarged(photo, size):
    return Picture(resize(photo.pixels, size).clamp(0, 1))


def described(picture, *causes, guess=None):
    measurement = Measurement(picture, guess=guess)
    for cause in causes:
        measurement = measurement.explained_by(cause)
    return [Term(measurement, augmentations=0)]


def chroma(picture):
    return picture.pixels - luma(picture.pixels)


def test_colour_is_carried_up_along_the_edges_of_the_brightness():
    left = (torch.arange(256) < 124).float().expand(1, 256, -1)
    brightness, colour = 0.2 + 0.6 * left, 0.2 * left - 0.1
    small = resize(colour, (32, 32))
    guided, plain = guided_resize(small, brightness), resize(small, (256, 256))
    assert (guided - colour).abs().max() < 0.2 * (plain - colour).abs().max()


def test_a_large_picture_is_colourised_once_and_keeps_its_brightness(photo):
    prior, large = SmoothPrior(), enlarged(photo, (200, 450))
    restoration = restore(described(large, Grey()), prior, QUICK)
    assert [size for size, _ in prior.runs] == [(24, 48)]
    torch.testing.assert_close(luma(restoration.result.pixels), luma(large.pixels))
    assert chroma(restoration.result).abs().mean() > 0.01
    assert "at 48×24 pixels" in restoration.report


@pytest.mark.parametrize(("sampled", "kept"), [(0, 0), (0.01, 0.02), (0.04, 0.06), (0.16, 0.12)])
def test_saturation_moves_halfway_to_a_photographs(sampled, kept):
    colour = sampled * torch.tensor([-1.0, 0, 1]).view(3, 1, 1)
    assert tempered(colour).std(0).item() == pytest.approx(kept)


def test_one_seed_gives_two_pictures_different_colours():
    greys = (Picture(torch.full((3, 32, 32), level)) for level in (0.5, 0.51))
    tints = [chroma(restore(described(g, Grey()), SmoothPrior(), QUICK).result) for g in greys]
    assert (tints[0] - tints[1]).norm() > 0.5 * tints[0].norm()


@pytest.mark.parametrize("has_model", [True, False], ids=["the starter", "no model"])
def test_what_cannot_colourise_says_so_and_names_what_can(photo, image_starter, has_model):
    prior, brief = image_starter if has_model else None, Choices(steps=1, tile=64)
    with pytest.raises(GeodesicError, match=r"cannot colourise.*SDXL"):
        restore(described(photo, Grey()), prior, brief)
    experiment = [Term(Measurement(photo).degraded_by(Grey()))]
    assert "cannot colourise" in restore(experiment, prior, brief).report

    tinted = Picture(photo.pixels * 0.9 + 0.05)
    guessed = restore(described(photo, Grey(), guess=tinted), prior, brief)
    torch.testing.assert_close(luma(guessed.result.pixels), luma(photo.pixels))
    assert (chroma(guessed.result) - chroma(tinted)).norm() < 0.1 * chroma(tinted).norm()
    assert "Started from the first guess" in guessed.report


def test_a_wide_hole_is_laid_out_in_one_tile_and_then_only_refined(photo):
    prior, large, updates = SmoothPrior(), enlarged(photo, (160, 160)), []
    mask = torch.zeros(1, 160, 160, dtype=torch.bool)
    mask[:, 40:104, 50:114] = mask[:, 150:152, 10:20] = True
    terms = described(large, Hole(mask))
    restoration = restore(terms, prior, QUICK, updates.append)
    assert sum(start > 0.5 for _, start in prior.runs) == 1 < len(prior.runs)
    assert torch.equal((restoration.result.pixels != large.pixels).any(0), mask[0])
    assert [u.done for u in updates] == list(range(1, updates[-1].total + 1))
    assert "at 3 sizes" in restoration.report
    assert "Changed 4,116 of 25,600 pixels" in restoration.report

    change = restoration.result.pixels - terms[0].measurement.estimate()
    for axis in (1, 2):
        steps = change[:, 42:102, 52:112].diff(dim=axis).abs().mean((0, 3 - axis))
        assert steps.max() < 1.6 * steps.median()


def test_a_model_that_knows_no_colour_leaves_a_holes_colour_to_the_patches(photo):
    terms = described(photo, Hole.box(photo.size, 12, 0))
    estimate = restore(terms, None, QUICK).result
    blind, seeing = (
        (chroma(restore(terms, SmoothPrior(knows_colour=knows), QUICK).result) - chroma(estimate))
        for knows in (False, True)
    )
    assert blind.norm() < 0.2 * seeing.norm()


def test_the_starter_mends_a_holes_rim_gently_and_leaves_its_inside(photo, image_starter):
    mask = torch.zeros(1, 64, 64, dtype=torch.bool)
    mask[:, 16:48, 16:48] = True
    terms = described(photo, Hole(mask))
    mended, estimate = (restore(terms, prior, Choices(steps=4)) for prior in (image_starter, None))
    change = (mended.result.pixels - estimate.result.pixels).abs()
    assert change[:, 24:40, 24:40].mean() < 0.3 * change[:, 16:19, 16:48].mean() < 0.3 * 0.05
    assert "only blends the rim" in mended.report


@pytest.mark.parametrize("cause", [Grey(), Hole.box((64, 64), 30, 0)], ids=["colour", "hole"])
def test_a_model_refines_a_guess_and_does_not_discard_it(photo, cause):
    guess = Picture(gaussian_blur(photo.pixels, 1.0))
    guessed, unaided = (
        restore(described(photo, cause, guess=g), SmoothPrior(), QUICK).result.pixels
        for g in (guess, None)
    )
    assert (guessed - photo.pixels).norm() < 0.6 * (unaided - photo.pixels).norm()
    assert not guessed.equal(
        restore(described(photo, cause, guess=guess), None, QUICK).result.pixels
    )


def test_a_guess_of_another_size_is_resized_and_made_to_agree(photo):
    small = Picture(Downscale(2).apply(photo.pixels).clamp(0, 1))
    too_dark = Picture(0.8 * enlarged(photo, (128, 128)).pixels)
    guessed, unaided = (
        restore(described(small, Downscale(2), guess=g), None, QUICK) for g in (too_dark, None)
    )
    assert (Downscale(2).apply(guessed.result.pixels) - small.pixels).abs().mean() < 1 / 255
    errors = [(r.result.pixels - photo.pixels).norm() for r in (guessed, unaided)]
    assert errors[0] < 0.6 * errors[1]
    assert "Enlarged from 32×32 to 64×64 pixels." in guessed.report


def test_a_guess_of_another_shape_is_refused(photo):
    with pytest.raises(GeodesicError, match="first guess is 80×64 and the picture 64×64"):
        replace(Measurement(photo), guess=enlarged(photo, (64, 80)))


def test_no_model_is_needed_where_nothing_is_lost(photo):
    unpainted = Hole.painted(torch.zeros(64, 64), photo.size)
    assert not needs_prior(described(photo, unpainted), QUICK)
    assert needs_prior(described(photo, Downscale(2)), QUICK)
