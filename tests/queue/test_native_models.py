"""Each model family that ComfyUI loads itself, small and random, queued on a real server."""

import pytest
import torch

from geodesic_guidance.audio.recording import Recording
from tools.server import WorkflowError

AUDIO_FAMILIES = ("stable audio", "ace 1", "ace 1.5")


def wire(job, family, song, photo):
    loader = job.add("SmallModel", family=family)
    if family in AUDIO_FAMILIES:
        loss = job.loss(
            job.audio(Recording(song.samples[:, :20_000], song.rate)), task__times="0.2-0.3"
        )
    else:
        loss = job.loss(job.image(photo), task="inpainting", task__box=16)
    return {"model": loader, "vae": loader.out(1), "loss": loss}, {
        "positive": loader.out(2),
        "negative": loader.out(3),
    }


@pytest.mark.parametrize("family", [*AUDIO_FAMILIES, "sd 1.5", "sdxl", "flux"])
def test_the_loss_falls_and_the_stock_sampler_is_as_it_was(job, family, song, photo):
    guidance, prompts = wire(job, family, song, photo)
    latent = job.add("GeodesicMatchingLatent", **guidance)

    def stock(model, sampler="euler"):
        return job.add(
            "KSampler", model=model, **prompts, latent_image=latent, steps=4, sampler_name=sampler
        )

    [before] = job.tensors(stock(guidance["model"]))
    common = {**guidance, **prompts, "steps": 8, "method": "dgg", "cfg": 2.0}
    variants = [{"strength": 0}, {}, {"method__through_model": True}]
    samplers = [job.add("GuidedSampler", **common, **settings) for settings in variants]
    unguided, frozen, through = job.losses(*samplers)
    assert max(frozen, through) < unguided

    fast = job.add("GuidedSampler", **common, recipe="fast")
    patched = job.add("ApplyGuidance", **guidance, method="dgg")
    restored, steered = job.tensors(fast.out(family not in AUDIO_FAMILIES), stock(patched))
    original = song.samples[:, :20_000] if family in AUDIO_FAMILIES else photo.pixels.movedim(0, -1)
    assert 0.7 < (restored[0] == original).float().mean() < 0.99
    # "ddim" is Euler too, under a name that ComfyUI has no cached result for.
    [after] = job.tensors(stock(guidance["model"], "ddim"))
    assert torch.equal(before, after)
    assert not torch.allclose(before, steered)


def test_a_native_model_asks_for_its_prompt(job, song, photo):
    guidance, _ = wire(job, "sd 1.5", song, photo)
    with pytest.raises(WorkflowError, match="needs a prompt"):
        job.losses(job.add("GuidedSampler", **guidance))


def test_a_model_of_the_wrong_medium_is_refused_by_name(job, song, photo):
    guidance, prompts = wire(job, "sd 1.5", song, photo)
    guidance["loss"] = job.loss(job.audio(song))
    with pytest.raises(WorkflowError, match=r"is wired is for pictures\. Use Load AudioLDM2"):
        job.losses(job.add("GuidedSampler", **guidance, **prompts))


def test_a_latent_of_another_shape_points_to_the_matching_one(job, song, photo):
    guidance, prompts = wire(job, "sd 1.5", song, photo)
    latent = job.add("EmptyLatentImage", width=128, height=128)
    sampler = job.add(
        "KSampler", model=job.add("ApplyGuidance", **guidance), **prompts, latent_image=latent
    )
    with pytest.raises(WorkflowError, match="Matching Latent"):
        job.tensors(sampler)
