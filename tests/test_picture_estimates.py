"""Filling holes and undoing blurs with no model."""

import pytest
import torch

from geodesic_guidance.image.damage import deblurring, inpainting
from geodesic_guidance.image.damage.deblurring.degradation import Blur
from geodesic_guidance.image.damage.inpainting import patches
from geodesic_guidance.image.damage.inpainting.degradation import Hole
from geodesic_guidance.image.damage.inpainting.pieces import pieces
from geodesic_guidance.image.degradation import Measurement, cut
from geodesic_guidance.image.picture import Picture, gaussian_blur, luma
from geodesic_guidance.restore.picture_diagnosis import describe


def noise(*shape, seed=0):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed))


def hole(size, *boxes):
    mask = torch.zeros(1, *size, dtype=torch.bool)
    for box in boxes:
        cut(mask, box).fill_(True)
    return Hole(mask)


def filled(pixels, damage):
    return damage.estimate(damage.apply(pixels), 0)


def scene(side=192):
    """Return random texture whose power falls as a sharp photograph's does."""
    cycles = torch.fft.fftfreq(side)
    falloff = (cycles[:, None] ** 2 + cycles**2 + side**-2) ** -0.6
    grey = torch.fft.ifft2(torch.fft.fft2(noise(side, side)) * falloff).real
    return (0.5 + 0.12 * (grey - grey.mean()) / grey.std()).clamp(0, 1).expand(3, -1, -1)


def found(pixels, sigma=None):
    return deblurring.TASK.run(deblurring.TASK.describe, Picture(pixels), sigma=sigma)


def test_a_weave_is_continued_silently_and_the_same_each_time(capfd):
    steps = torch.arange(96.0)
    weave = (0.5 + 0.3 * torch.sin(steps[:, None] * 0.5 + steps * 0.3)).expand(3, -1, -1)
    damage = hole((96, 96), ((36, 60), (36, 60)))
    result, smooth = filled(weave, damage), damage.baseline(damage.apply(weave), 0)
    assert (result - weave).norm() < 0.65 * (smooth - weave).norm()
    assert torch.equal(result, filled(weave, damage))
    assert capfd.readouterr() == ("", "")


def test_a_scratch_is_crossed_by_lines_that_no_patch_repeats(monkeypatch):
    steps = torch.arange(96.0)
    chirp = (0.5 + 0.3 * torch.sin((steps[:, None] ** 2 + steps**2) / 150)).expand(3, -1, -1)
    damage = hole((96, 96), ((46, 52), (10, 86)))
    mended = filled(chirp, damage)
    monkeypatch.setattr(patches, "continue_spectra", lambda pixels, free: pixels)
    assert (mended - chirp).norm() < 0.9 * (filled(chirp, damage) - chirp).norm()


def test_a_hole_that_is_filled_at_half_size_keeps_the_grain():
    grain, box = 0.5 + 0.05 * noise(3, 192, 192), ((32, 144), (32, 144))
    damage = hole((192, 192), box)
    assert next(pieces(damage.mask)).shrink == 2
    assert 0.7 < cut(filled(grain, damage), box).diff().std() / grain.diff().std() < 1.3


def test_a_fill_has_no_steps_of_eight_bits():
    ramp = torch.linspace(0.5, 0.51, 96)[:, None].expand(3, -1, 96)
    assert (filled(ramp, hole((96, 96), ((30, 60), (30, 60)))) - ramp).abs().max() < 0.2 / 255


@pytest.mark.parametrize(
    "lost",
    [
        hole((8, 8), ((0, 8), (0, 7))).mask,
        hole((8, 600), ((0, 8), (0, 590))).mask,
        hole((64, 64), ((0, 20), (0, 20)), ((60, 64), (0, 64))).mask,
        noise(1, 64, 64) > -1,
        noise(1, 200, 200) > 3,
    ],
)
def test_any_mask_is_filled_from_the_rest_which_is_kept(lost):
    pixels = 0.4 + 0.2 * noise(3, *lost.shape[1:]).sigmoid()
    result = filled(pixels, Hole(lost))
    assert torch.equal(result * ~lost, pixels * ~lost)
    assert 0.3 < result.min() <= result.max() < 0.7


def test_the_pieces_of_a_long_scratch_cover_it_once_and_little_else():
    lost = torch.eye(2000, dtype=torch.bool)[None]
    covered, area = torch.zeros_like(lost, dtype=torch.uint8), 0
    for piece in pieces(lost):
        cut(covered, piece.box).add_(piece.own)
        area += piece.own.numel()
    assert torch.equal(covered, lost.byte())
    assert area < 0.15 * lost.numel()


@pytest.mark.parametrize("powers, tolerance", [((1, 1, 1), 0), ((0.8, 1, 1.3), 0.015)])
def test_a_print_keeps_its_tint_whatever_a_model_paints(photo, powers, tolerance):
    powers, damage = torch.tensor(powers)[:, None, None], Hole.box(photo.size, 20, 0)
    toned = luma(photo.pixels) ** powers
    painted = toned + 0.1 * noise(3, *photo.size) * damage.mask
    result = damage.put_back(damage.apply(toned), painted, 0)
    assert (result - result[1] ** powers).abs().quantile(0.999) <= tolerance


def test_a_colour_picture_keeps_the_colours_that_a_model_paints(photo):
    damage = Hole.box(photo.size, 20, 0)
    painted = photo.pixels.flip(0).where(damage.mask, photo.pixels)
    torch.testing.assert_close(damage.put_back(damage.apply(photo.pixels), painted, 0), painted)


def test_an_unpainted_mask_says_how_to_paint_one(photo):
    finding = inpainting.TASK.run(inpainting.TASK.describe, photo, mask=torch.zeros(64, 64))
    assert finding.degradation is None
    assert "mask editor" in finding.report


@pytest.mark.parametrize("sigma", [1.0, 2.0, 3.0])
@pytest.mark.parametrize("deviation", [0, 0.01])
def test_a_blur_is_measured(sigma, deviation):
    pixels = gaussian_blur(scene(), sigma) + deviation * noise(3, 192, 192, seed=1)
    assert found((255 * pixels).round() / 255).degradation.sigma == pytest.approx(sigma, rel=0.1)


def test_a_blur_is_measured_past_a_hole():
    mask = hole((192, 192), ((90, 96), (0, 192))).mask[0].float()
    blurred = Measurement(Picture(gaussian_blur(scene(), 2.0)))
    holed, _ = describe(blurred, [inpainting.TASK], {"inpainting": {"mask": mask}})
    blur = describe(holed, [deblurring.TASK], {})[0].degradations[0]
    assert blur.sigma == pytest.approx(2, rel=0.1)


def test_what_shows_no_blur_is_left_alone():
    for pixels in (scene(), scene(16), torch.zeros(3, 64, 64), 0.5 + 0.1 * noise(3, 64, 64)):
        assert found(pixels).degradation is None


def test_a_typed_sigma_holds_unless_the_picture_rules_it_out():
    blurred = gaussian_blur(scene(), 1.5)
    assert [found(blurred, sigma).degradation for sigma in (1.0, 1.5)] == [Blur(1.0), Blur(1.5)]
    finding = found(blurred, 5.0)
    held, plain = (blur.estimate(blurred, 0) - scene() for blur in (finding.degradation, Blur(5.0)))
    assert held.norm() < 0.5 * plain.norm()
    assert "held back" in finding.report
