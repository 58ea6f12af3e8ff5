"""Picture workflows on the starter image prior, queued on a real server."""

import json

import pytest
import torch
from PIL import Image

from geodesic_guidance import cli
from geodesic_guidance.evaluate import image_study
from geodesic_guidance.image.damage.colourisation.degradation import Grey
from geodesic_guidance.image.damage.inpainting.degradation import Hole
from geodesic_guidance.image.degradation import Measurement
from geodesic_guidance.image.guide.image_guide import Term
from geodesic_guidance.image.picture import Picture
from geodesic_guidance.priors.pixels import PixelCheckpoint
from geodesic_guidance.priors.standalone import pixel_prior
from geodesic_guidance.restore.images import restore
from geodesic_guidance.restore.recipes import Choices
from tools.server import ROOT, WorkflowError

TASKS = {
    "inpainting": {"task__box": 24},
    "image super-resolution": {},
    "deblurring": {},
    "colourisation": {},
}


def test_the_quick_start_runs(server):
    prompt = json.loads((ROOT / "workflows/api/image_quickstart.json").read_bytes())
    [save] = (key for key, node in prompt.items() if node["class_type"] == "SaveImage")
    with Image.open(server.file(server.run(prompt)["outputs"][save]["images"][0])) as result:
        assert result.size == (256, 256)
        assert result.entropy() > 5


@pytest.mark.parametrize("task", TASKS)
def test_every_method_lowers_every_tasks_loss(job, photo, task):
    loss = job.loss(job.image(photo), task=task, **TASKS[task], noise=0.025)
    common = {**job.image_model(), "loss": loss, "steps": 10, "start": 1}
    job.assert_each_lowers_the_loss(cli.arguments.METHODS, common)


def test_a_batch_with_alpha_and_a_painted_mask_keeps_every_other_pixel(job, photo):
    pictures = [
        Picture(pixels[:, :61, :47], torch.rand(1, 61, 47))
        for pixels in (photo.pixels, 1 - photo.pixels)
    ]
    mask = torch.zeros(1, 61, 47)
    mask[:, 20:30, 5:40] = torch.linspace(0.01, 1, 35)
    loss = job.loss(
        job.image(*pictures), "DescribeDamage", task="inpainting", mask=job.tensor(mask).out(2)
    )
    [restored] = job.tensors(
        job.add("GuidedSampler", **job.image_model(), loss=loss, steps=4).out(1)
    )
    for result, picture in zip(restored.movedim(-1, 1), pictures, strict=True):
        assert torch.equal((result != picture.channels).any(0), mask[0] > 0)
        assert torch.equal(result[3:], picture.alpha)


@pytest.mark.parametrize(
    "task",
    [
        {"task": "face identity", "task__network": "timm/resnet18.a1_in1k"},
        {"task": "sketch"},
        {"task": "style"},
    ],
    ids=lambda task: task["task"],
)
def test_a_networks_loss_falls_inside_comfyui(job, photo, task):
    reference = Picture(Hole.box(photo.size, 24, 0).apply(photo.pixels + 0.2).clamp(max=1))
    loss = job.loss(job.image(reference), **task)
    job.nodes[loss.id]["inputs"]["augmentations"] = 0
    common = {**job.image_model(), "loss": loss, "steps": 12, "tile": 64}
    guided, unguided = job.losses(*(job.add("GuidedSampler", **common, strength=s) for s in (1, 0)))
    assert guided < unguided


def test_style_steers_the_stock_sampler_at_any_size(job, photo):
    loader = job.add("SmallModel", family="sd 1.5")
    loss = job.loss(
        job.image(photo), "DescribeDamage", task="style", task__network="timm/resnet18.a1_in1k"
    )
    job.nodes[loss.id]["inputs"]["augmentations"] = 1
    patched = job.add("ApplyGuidance", model=loader, vae=loader.out(1), loss=loss)
    common = {"positive": loader.out(2), "negative": loader.out(3), "steps": 3}
    common["latent_image"] = job.add("EmptyLatentImage", width=96, height=64, batch_size=2)
    guided, plain = job.tensors(
        *(job.add("KSampler", model=m, **common) for m in (patched, loader))
    )
    assert guided.shape == plain.shape == (2, 4, 8, 12)
    assert not torch.allclose(guided[0], guided[1])


def test_sampler_custom_takes_the_patched_model_too(job, photo):
    guidance = {**job.image_model(), "loss": job.loss(job.image(photo), task="deblurring")}
    anything = job.add("SmallModel", family="sd 1.5").out(2)
    common = {
        "positive": anything,
        "negative": anything,
        "cfg": 1.0,
        "sampler": job.add("KSamplerSelect"),
    }
    common["sigmas"] = job.add("BasicScheduler", model=guidance["model"])
    common["latent_image"] = job.add("EmptyLatentImage", width=64, height=64)
    models = job.add("ApplyGuidance", **guidance), guidance["model"]
    samples = (job.add("SamplerCustom", model=model, **common) for model in models)
    decoded = job.tensors(*(job.add("VAEDecode", samples=s, vae=guidance["vae"]) for s in samples))
    guided, plain = ((image[0].movedim(-1, 0) - photo.pixels).std() for image in decoded)
    assert guided < 0.5 * plain


def test_inpainting_asks_for_its_mask(job, photo):
    with pytest.raises(WorkflowError, match="needs a mask"):
        job.texts(job.add("DescribeDamage", source=job.image(photo), task="inpainting").out(1))


def test_the_published_ddpm_gives_the_same_picture_in_a_node_as_outside(job, server, ddpm_folder):
    """From noise, where the two agree only if both honour the scheduler's clip_sample."""
    link = server.base / "models/geodesic/google/ddpm-cifar10-32"
    link.parent.mkdir(parents=True, exist_ok=True)
    link.symlink_to(ddpm_folder)
    small = image_study.load(ROOT / "media/example.png", 32)
    loader = job.add("GeodesicPixelModelLoader", model="google/ddpm-cifar10-32")
    loss = job.loss(job.image(small), task="colourisation")
    sampler = job.add("GuidedSampler", model=loader, vae=loader.out(1), loss=loss, steps=10)
    [ours] = job.tensors(sampler.out(1))
    terms = [Term(Measurement(small).degraded_by(Grey()))]
    outside = restore(terms, pixel_prior(PixelCheckpoint(ddpm_folder)), Choices(steps=10)).result
    torch.testing.assert_close(ours[0].movedim(-1, 0), outside.pixels, atol=0.01, rtol=0)


def test_a_cut_out_from_load_image_comes_back_as_one_with_no_fringe(job, server):
    colour = 200, 180, 160
    cut_out = Image.new("RGBA", (56, 40))
    cut_out.paste((*colour, 255), (12, 8, 40, 30))
    cut_out.save(server.base / "input/cut-out.png")
    cut_out.convert("RGB").save(server.base / "input/opaque.png")
    clear, opaque = (job.add("LoadImage", image=name) for name in ("cut-out.png", "opaque.png"))
    joined = job.add("JoinImageWithAlpha", image=clear, alpha=clear.out(1))
    enlarge = {"kind": "DescribeDamage", "task": "image super-resolution"}
    filled = job.add("DescribeDamage", source=clear, task="inpainting", mask=clear.out(1))
    losses = [
        job.loss(clear, **enlarge, mask=clear.out(1)),
        job.loss(joined, **enlarge),
        job.loss(opaque, **enlarge, mask=opaque.out(1)),
        job.loss(filled, **enlarge, mask=clear.out(1)),
    ]
    by_mask, by_join, *solid = job.tensors(
        *(job.add("GuidedSampler", loss=x).out(1) for x in losses)
    )
    assert [result.shape for result in solid] == [(1, 80, 112, 3)] * 2
    for [result] in (by_mask, by_join):
        assert (result[0, 0, 3], round(result[40, 50, 3].item(), 3)) == (0, 1)
        assert (255 * result[result[..., 3] > 0][:, :3] - torch.tensor(colour)).abs().max() < 2


def test_each_item_has_its_own_first_guess_of_its_own_medium(job, photo):
    mask = torch.zeros(1, *photo.size)
    mask[:, 20:40, 20:40] = 1
    other = Picture(photo.pixels.where(mask == 0, 1 - photo.pixels))
    hole = {"task": "inpainting", "mask": job.tensor(mask).out(2)}
    both = job.image(photo, photo)
    loss = job.loss(both, "DescribeDamage", **hole, first_guess=job.image(photo, other))
    [restored] = job.tensors(job.add("GuidedSampler", loss=loss).out(1))
    for result, guess in zip(restored.movedim(-1, 1), (photo, other), strict=True):
        assert (result - guess.pixels).abs().mean() < 0.01

    sound = job.tensor(torch.zeros(1, 1, 8000))
    with pytest.raises(WorkflowError, match="source is a picture, and first_guess is audio"):
        job.texts(job.add("DescribeDamage", source=both, **hole, first_guess=sound).out(1))


def test_a_picture_on_an_audio_task_is_told_the_tasks_that_suit_it(job, photo):
    with pytest.raises(WorkflowError, match="Choose from inpainting, image super-resolution"):
        job.texts(job.add("DescribeDamage", source=job.image(photo), task="auto").out(1))
