"""The methods on google/ddpm-cifar10-32. It predicts ε, and shows faults that the starters hide."""

from functools import cache

import pytest
import torch

from geodesic_guidance.evaluate import image_metrics, image_study
from geodesic_guidance.guidance.ditto import DITTO
from geodesic_guidance.guidance.methods import DGG, DPS, DiffuseGuide
from geodesic_guidance.image.damage.colourisation.degradation import Grey
from geodesic_guidance.image.damage.inpainting.degradation import Hole
from geodesic_guidance.image.damage.likeness import networks
from geodesic_guidance.image.damage.likeness.distances import Style
from geodesic_guidance.image.degradation import Measurement
from geodesic_guidance.image.guide.augment import Augmentation
from geodesic_guidance.image.guide.image_guide import Term
from geodesic_guidance.image.picture import Picture
from geodesic_guidance.priors.checkpoint import Checkpoint
from geodesic_guidance.priors.pixels import PixelCheckpoint
from geodesic_guidance.priors.standalone import DEVICE, pixel_prior
from geodesic_guidance.restore.images import restore
from geodesic_guidance.restore.recipes import METHODS, Choices
from tools.bench import stability
from tools.server import ROOT

SMALL = image_study.load(ROOT / "media/example.png", 32)
CASES = [stability.Case(task, SMALL) for task in image_study.LINEAR]
HOLED = Measurement(SMALL).degraded_by(Hole.box(SMALL.size, 16, 0))
STEPS = Choices("fast").for_music().steps
"""The fewest that any recipe takes. `dev.py bench stability` has longer runs."""
RUNS = [
    (kind(), start)
    for kind in METHODS.values()
    if kind is not DITTO
    for start in stability.STARTS.values()
]
RUNS += [(DGG(through_model=True), 1.0), (DPS(through_model=True), 1.0), (DITTO(rounds=2), 1.0)]


@pytest.fixture(scope="module")
def ddpm(ddpm_folder):
    return pixel_prior(PixelCheckpoint(ddpm_folder), half=True)


@cache
def unguided(prior, start, method):
    return stability.run(prior, CASES, Choices(method=method, strength=0, steps=STEPS, start=start))


def relative(name, picture):
    restored, clean = image_metrics.scores(SMALL.pixels, picture.pixels)[name]
    return restored / clean


@pytest.mark.parametrize(("method", "start"), RUNS, ids=repr)
def test_no_method_diverges_on_any_linear_task(ddpm, method, start):
    outcome = stability.run(ddpm, CASES, Choices(method=method, steps=STEPS, start=start))
    plain = unguided(ddpm, start, method if isinstance(method, DITTO) else DGG())
    assert not outcome.diverged(plain).any()
    assert outcome.loss.sum() < 0.9 * plain.loss.sum()


def test_the_steps_of_fast_are_as_good_as_twice_as_many(ddpm):
    start = stability.STARTS["low"]
    few, many = (
        stability.run(ddpm, CASES, Choices(method=DGG(), steps=steps, start=start))
        for steps in (STEPS, 2 * STEPS)
    )
    assert few.psnr.mean() > many.psnr.mean() - 0.3
    assert few.loss.sum() < 1.1 * many.loss.sum() < 0.9 * unguided(ddpm, start, DGG()).loss.sum()


def test_the_measure_sees_an_unclipped_run_at_four_times_the_step_diverge(ddpm, monkeypatch):
    plain = unguided(ddpm, 1.0, DGG())
    monkeypatch.setattr(Checkpoint, "clipped", lambda self, estimate: estimate)
    reckless = Choices(method=DiffuseGuide(), strength=4, steps=STEPS, start=1)
    assert stability.run(ddpm, CASES, reckless).diverged(plain).any()


def test_the_estimate_is_clipped_as_the_scheduler_asks(ddpm):
    top = ddpm.levels[-1]
    estimate = ddpm.denoise(2 * top.n * torch.randn(1, 3, 32, 32).to(DEVICE), top)
    assert estimate.abs().max() == 1


@pytest.mark.parametrize("start", [0, 1], ids=["default", "from noise"])
def test_a_hole_is_filled_with_a_picture_and_neither_noise_nor_blur(ddpm, start):
    result = restore([Term(HOLED)], ddpm, Choices(start=start)).result
    assert (
        image_metrics.scores(SMALL.pixels, result.pixels)["PSNR"] > 16
    )  # Saturated noise gives 12.
    lost = HOLED.lost()[0, :, 1:] & HOLED.lost()[0, :, :-1]
    filled, clean = (p.pixels.diff(dim=-1)[:, lost].abs().mean() for p in (result, SMALL))
    assert 0.5 < filled / clean < 1.6


def test_colourisation_is_about_as_colourful_as_the_truth(ddpm):
    """The truths are the model's own samples, whose colours it can be expected to know."""
    free = Choices(strength=0, steps=25, start=1)
    truths = stability.run(ddpm, CASES, free).pixels.clamp(0, 1)

    def colourfulness(start):
        results = []
        for seed, truth in enumerate(truths, start=len(truths)):
            grey = Measurement(Picture(truth)).degraded_by(Grey())
            results.append(restore([Term(grey)], ddpm, Choices(steps=25, seed=seed, start=start)))
        return torch.stack([r.result.pixels for r in results]).std(1).mean() / truths.std(1).mean()

    assert colourfulness(start=0.4) < 0.7 < colourfulness(start=0) < 1.6


def test_style_lowers_its_loss_and_leaves_a_natural_picture(ddpm):
    style = Style(SMALL, networks.layers("timm/resnet18.a1_in1k"))
    guided, plain = (
        restore([Term(style, augmentations=2 * s)], ddpm, Choices(strength=s)).result
        for s in (1, 0)
    )
    near, far = (style.distance(p.pixels[None], Augmentation([])) for p in (guided, plain))
    assert near < 0.95 * far
    assert relative("detail", guided) < stability.MOST_DETAIL
    assert ((guided.pixels == 0) | (guided.pixels == 1)).float().mean() < 0.1
