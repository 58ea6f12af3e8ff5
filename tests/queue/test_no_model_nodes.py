"""Guided Sampler without a model, and with one that it has no use for."""

import pytest
import torch

from geodesic_guidance.audio.damage.gaps.degradation import Gaps
from geodesic_guidance.audio.guide.losses import Term
from geodesic_guidance.audio.measurement import Measurement
from geodesic_guidance.restore.music import restore
from geodesic_guidance.restore.recipes import Choices
from tools.server import WorkflowError


def test_with_nothing_wired_the_result_is_the_estimate(job, clip):
    sampler = job.add("GuidedSampler", loss=job.loss(job.audio(clip), task__times="1-1.5"))
    measurement = Measurement(clip).degraded_by(Gaps.at([(1, 1.5)], clip))
    [restored] = job.tensors(sampler)
    expected = restore([Term(measurement)], None, Choices()).result.samples
    torch.testing.assert_close(restored[0], expected, atol=1e-4, rtol=0)


def test_a_loader_runs_only_for_damage_that_its_model_can_hear(job, song):
    def report(kind, **task):
        loss = job.loss(job.audio(song), kind, **task)
        return job.texts(job.add("GuidedSampler", **job.unloadable_model(), loss=loss).out(2))[0]

    assert "Nothing to repair" in report("DescribeDamage", task="gaps")
    assert "stops at 8 kHz" in report("Degrade", task="bandwidth", task__cutoff=11_000)
    with pytest.raises(WorkflowError, match="no such model"):
        report("Degrade", task="bandwidth", task__cutoff=4000)


def test_a_model_without_its_vae_is_refused(job, clip):
    model = job.music_model()["model"]
    with pytest.raises(WorkflowError, match="Wire both model and vae"):
        job.tensors(
            job.add("GuidedSampler", model=model, loss=job.loss(job.audio(clip), task="phase"))
        )


def test_a_picture_is_filled_without_a_model_but_none_is_made_anew(job, photo):
    holed = job.loss(job.image(photo), task="inpainting", task__box=8)
    [filled] = job.tensors(job.add("GuidedSampler", loss=holed).out(1))
    assert 0 < (filled[0].movedim(-1, 0) - photo.pixels).norm() < 0.3 * 8 * 3**0.5
    with pytest.raises(WorkflowError, match="Only a model"):
        job.tensors(job.add("GuidedSampler", loss=job.loss(job.image(photo), task="sketch")).out(1))


def test_auto_repairs_a_dropout_with_no_model_and_gives_the_removed_part(job, song):
    damaged = Measurement(song).degraded_by(Gaps.at([(2, 2.05)], song)).observed
    loss = job.loss(job.audio(damaged), "DescribeDamage", task="auto")
    sampler = job.add("GuidedSampler", **job.unloadable_model(), loss=loss)
    [restored], [removed] = job.tensors(sampler), job.tensors(sampler.out(4))
    assert removed[0, :, 2 * song.rate :].any() and not removed[0, :, : 2 * song.rate].any()
    torch.testing.assert_close(restored[0] + removed[0], damaged.samples.float())


def test_a_higher_rate_is_filled_with_treble(job, clip):
    loss = job.loss(job.audio(clip), "DescribeDamage", task="auto", rate=48_000)
    sampler = job.add("GuidedSampler", loss=loss)
    [restored], [removed] = job.tensors(sampler), job.tensors(sampler.out(4))
    torch.testing.assert_close(restored[0] + removed[0], clip.at(48_000).samples.float())
    assert removed.abs().max() > 1e-4


def test_a_wired_reference_is_borrowed_from(job, clip):
    damaged = Measurement(clip).degraded_by(Gaps.at([(1, 1.5)], clip)).observed
    loss = job.loss(job.audio(damaged), "DescribeDamage", task="gaps", reference=job.audio(clip))
    assert "0:01.0 in the reference" in job.texts(job.add("GuidedSampler", loss=loss).out(2))[0]
