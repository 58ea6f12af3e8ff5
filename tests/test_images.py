"""Picture degradations, network losses, and the whole job on the starter image prior."""

from dataclasses import replace

import numpy as np
import pytest
import timm
import torch
import transformers
from declared import DEGRADED_PICTURES, fitted
from PIL import Image
from safetensors.torch import save_file
from scipy import ndimage

from geodesic_guidance.core.errors import GeodesicError
from geodesic_guidance.guidance.methods import DiffuseGuide, FreeDoM
from geodesic_guidance.image.damage.colourisation.degradation import Grey
from geodesic_guidance.image.damage.deblurring.degradation import Blur
from geodesic_guidance.image.damage.inpainting.degradation import Hole
from geodesic_guidance.image.damage.likeness import networks
from geodesic_guidance.image.damage.likeness.distances import Identity, Parsing, Sketch, Style
from geodesic_guidance.image.damage.super_resolution.degradation import Downscale
from geodesic_guidance.image.degradation import Measurement
from geodesic_guidance.image.guide.augment import Augmentation
from geodesic_guidance.image.guide.image_guide import Term
from geodesic_guidance.image.picture import Picture, estimate_noise, luma, resize
from geodesic_guidance.restore.images import restore, whole_guide
from geodesic_guidance.restore.recipes import RECIPES, Choices

QUICK = Choices(steps=4)
HOLE = Hole.box((64, 64), 20, 0)
each = pytest.mark.parametrize("name", DEGRADED_PICTURES)


def restored(measurement, prior, choices=QUICK):
    return restore([Term(measurement)], prior, choices).result


def test_the_maps_are_the_libraries(photo):
    red = photo.pixels[0].numpy()
    blurred = ndimage.gaussian_filter(red, 2.0, mode="mirror")
    np.testing.assert_allclose(Blur(2.0).apply(photo.pixels)[0], blurred, atol=1e-5)
    smaller = Image.fromarray(red).resize((16, 16), Image.Resampling.BICUBIC)
    np.testing.assert_allclose(Downscale(4).apply(photo.pixels)[0], smaller, atol=1e-5)
    colour = Image.fromarray((255 * photo.pixels).round().byte().movedim(0, -1).numpy())
    np.testing.assert_allclose(255 * luma(photo.pixels)[0], colour.convert("L"), atol=1.1)


def test_a_fill_that_is_too_bright_leaves_no_rim(photo):
    measurement = Measurement(photo).degraded_by(HOLE)
    torch.testing.assert_close(measurement.put_back(photo.pixels + 0.2), photo.pixels)


def test_noise_is_measured_from_the_picture():
    ramp = torch.linspace(0, 1, 128).expand(3, 128, -1)
    assert estimate_noise(ramp + 0.03 * torch.randn_like(ramp)) == pytest.approx(0.03, rel=0.05)


def test_the_loss_stops_at_the_noise(photo, image_starter):
    measurement = Measurement(photo).degraded_by(Blur(2.0)).with_noise(0.05, 0)
    recipe = QUICK.for_images(by_network=False)
    guide = whole_guide([Term(measurement)], image_starter.codec, recipe, 0, 64)
    truth = 2 * photo.pixels[None].to(guide.latent) - 1
    assert guide.loss(truth) < 0.02 * guide.loss(truth.flip(-1))


def test_augmentations_are_linear_and_blank_what_they_say(photo):
    augment = Augmentation.draw(8, torch.Generator().manual_seed(0))
    x, y = photo.pixels[None] + 0.1, torch.rand(1, 3, 64, 64)
    torch.testing.assert_close(augment(x) - augment(y), augment(x - y))
    copies = augment(x)
    assert torch.equal((copies != 0).any(1, keepdim=True), augment.visible(copies) > 0)
    assert len({copy.sum().item() for copy in copies}) == 8
    assert torch.equal(Augmentation([])(x), x)


@each
@pytest.mark.parametrize("recipe", ["default", "fast", "paper"])
def test_any_size_comes_back_at_that_size_with_its_alpha(name, recipe, photo, image_starter):
    picture = Picture(resize(photo.pixels, (77, 131)).clamp(0, 1), torch.ones(1, 77, 131))
    measurement = Measurement(picture).degraded_by(fitted(name, picture))
    result = restored(measurement, image_starter, Choices(recipe, steps=2, tile=64))
    assert result.size == picture.size
    torch.testing.assert_close(result.alpha, picture.alpha)


@each
def test_guidance_lowers_the_loss_of_each_task(name, photo, image_starter):
    """From noise, so that the estimate cannot do the guidance's work."""
    terms = [Term(Measurement(photo).degraded_by(fitted(name, photo)))]
    guided, unguided = (
        restore(terms, image_starter, Choices(steps=10, start=1, strength=s, tile=64)).loss
        for s in (1, 0)
    )
    assert guided < 0.5 * unguided


def test_tiles_leave_no_seams(photo, image_starter):
    large = Picture(resize(photo.pixels, (160, 160)).clamp(0, 1))
    measurement = Measurement(large).degraded_by(Blur(2.0))
    tiled, whole = (
        restored(measurement, image_starter, Choices(steps=10, tile=tile)).pixels - large.pixels
        for tile in (64, 160)
    )
    assert tiled.norm() < 1.12 * whole.norm()
    for axis in (1, 2):
        ours, theirs = (x.diff(dim=axis).abs().mean((0, 3 - axis)) for x in (tiled, whole))
        assert (ours / theirs).max() < 1.8


def test_only_the_tiles_around_a_scratch_are_sampled(photo, image_starter):
    large, mask = Picture(resize(photo.pixels, (900, 1200)).clamp(0, 1)), torch.zeros(900, 1200)
    mask[400:404, 100:140] = mask[895:, 1190:] = 1
    measurement = Measurement(large).explained_by(Hole.painted(mask, large.size))
    restoration = restore([Term(measurement)], image_starter, replace(QUICK, tile=64))
    assert len(restoration.curves) == 2
    assert torch.equal((restoration.result.pixels != large.pixels).any(0), mask > 0)


def test_real_damage_chains_in_any_order(photo, image_starter):
    sepia = Picture(luma(photo.pixels) * torch.tensor([1, 0.9, 0.7])[:, None, None])
    causes, results = [HOLE, Downscale(2), Grey()], []
    for order in (causes, causes[::-1]):
        measurement = Measurement(sepia, guess=photo)
        for cause in order:
            measurement = replace(measurement.explained_by(cause), noise=0.001)
        results.append(restored(measurement, image_starter).pixels)
    assert results[0].shape == (3, 128, 128)
    torch.testing.assert_close(*results)


def test_masks_that_cannot_be_meant(photo, image_starter):
    nothing = Measurement(photo).explained_by(Hole.painted(torch.zeros(8, 30), photo.size))
    assert "Nothing to repair" in restore([Term(nothing)], image_starter, QUICK).report
    with pytest.raises(GeodesicError, match="whole picture"):
        Hole.painted(torch.ones(64, 64), photo.size)
    with pytest.raises(GeodesicError, match="Paint the mask on this picture"):
        Hole.painted(torch.eye(20, 64), photo.size)


def test_the_paper_recipe_for_networks():
    recipe = Choices("paper").for_images(by_network=True)
    assert (recipe.method, recipe.steps) == (DiffuseGuide(repeats=3, clip=0.2), 100)
    freedom = (Choices(r, FreeDoM()).for_images(by_network=True) for r in RECIPES)
    assert [recipe.method.passes(1) for recipe in freedom] == [2, 2, 3]


@pytest.fixture
def random_parser(tmp_path):
    config = transformers.SegformerConfig(
        depths=[1] * 4, hidden_sizes=[8, 16, 40, 16], decoder_hidden_size=16
    )
    transformers.SegformerForSemanticSegmentation(config).save_pretrained(tmp_path)
    transformers.SegformerImageProcessor(size={"height": 64, "width": 64}).save_pretrained(tmp_path)
    return str(tmp_path)


@pytest.fixture
def random_sketcher(tmp_path):
    from spandrel.architectures.Compact import Compact

    save_file(Compact(num_feat=8, num_conv=1, upscale=1).state_dict(), tmp_path / "a.safetensors")
    return str(tmp_path)


@pytest.mark.parametrize(
    ("kind", "load", "name"),
    [
        (Identity, networks.embedder, "timm/resnet18.a1_in1k"),
        (Identity, networks.embedder, "facebook/dinov2-small"),
        (Style, networks.layers, "timm/resnet18.a1_in1k"),
        (Style, networks.layers, "facebook/dinov2-small"),
        (Parsing, networks.parser, "random_parser"),
        (Sketch.of, networks.sketcher, ""),
        (Sketch.of, networks.sketcher, "random_sketcher"),
    ],
)
def test_each_networks_loss_falls_under_guidance(request, photo, image_starter, kind, load, name):
    photo = Picture(HOLE.apply(photo.pixels + 0.2).clamp(max=1))  # With clear lines.
    likeness = kind(photo, load(request.getfixturevalue(name) if "random" in name else name))
    plain, distances = Augmentation([]), []
    for strength in (1, 0):
        terms = [Term(likeness, augmentations=strength)]
        result = restore(terms, image_starter, Choices(steps=16, strength=strength, tile=64)).result
        distances.append(likeness.distance(result.pixels[None], plain).item())
    assert distances[0] < distances[1]
    if kind != Sketch.of:
        assert likeness.distance(photo.pixels[None], plain).item() == pytest.approx(0, abs=1e-4)


def test_preprocessing_is_the_networks_own(photo):
    name, pixels = "timm/resnet18.a1_in1k", resize(photo.pixels, (224, 224))[None]
    theirs = timm.create_model(f"hf-hub:{name}", pretrained=True, num_classes=0).eval()
    normalise = timm.data.create_transform(
        **timm.data.resolve_model_data_config(theirs)
    ).transforms[-1]
    torch.testing.assert_close(
        networks.embedder(name)(pixels), theirs(normalise(pixels)), atol=1e-3, rtol=0
    )


def test_a_network_without_safetensors_is_refused(tmp_path):
    (tmp_path / "pytorch_model.bin").touch()
    with pytest.raises(GeodesicError, match=r"no \.safetensors"):
        networks.embedder(str(tmp_path))
