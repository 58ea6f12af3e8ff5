"""Restore Audio and Restore Image on a real server, against the research nodes and the command."""

import json

import numpy as np
import pytest
import soundfile
import torch
from PIL import Image

from geodesic_guidance import cli
from geodesic_guidance.audio.damage.gaps.degradation import Gaps
from geodesic_guidance.audio.damage.hum.operations import add as add_hum
from geodesic_guidance.audio.dsp.spectra import low_pass
from geodesic_guidance.audio.measurement import Measurement
from geodesic_guidance.audio.recording import Recording
from geodesic_guidance.image.picture import Picture, gaussian_blur
from tools.server import WorkflowError

AUDIO, IMAGE = "GeodesicRestoreAudio", "GeodesicRestoreImage"


@pytest.fixture(scope="module")
def clean(song):
    return Recording(song.samples[:, : 3 * song.rate].float(), song.rate)


@pytest.fixture(scope="module")
def dropped(clean):
    return Measurement(clean).degraded_by(Gaps.at([(1, 1.02)], clean)).observed


@pytest.fixture(scope="module")
def scratch():
    mask = torch.zeros(1, 64, 64)
    mask[:, 20:23, 5:50] = 1
    return mask


def changed_tenths(before, samples):
    return set(((before.samples != samples).any(0).nonzero()[:, 0] * 10 // before.rate).tolist())


def test_with_its_defaults_restore_audio_is_the_command_and_the_chain(job, dropped, tmp_path):
    damaged = Measurement(dropped).degraded_by(add_hum(dropped, 0, 50, 10, 0.03)).observed
    damaged.samples[:, 90_000:90_900] = 0
    source, out = tmp_path / "in.wav", tmp_path / "out.wav"
    soundfile.write(source, damaged.samples.T.numpy(), damaged.rate, "FLOAT")
    assert cli.main(["restore", str(source), str(out)]) == 0
    node = job.add(AUDIO, audio=(audio := job.audio(damaged)))
    chain = job.add("GuidedSampler", loss=job.loss(audio, "DescribeDamage", task="auto"))
    restored, removed, chained = job.tensors(node, node.out(1), chain)
    assert torch.equal(restored, chained)
    command = torch.tensor(soundfile.read(out, dtype="float32")[0].T)
    torch.testing.assert_close(restored[0], command, atol=1e-5, rtol=0)
    assert removed.abs().max() > 0.01 and torch.equal(removed, damaged.samples - restored)


def test_each_recording_of_a_batch_is_judged_alone_and_a_clean_one_is_untouched(
    job, clean, dropped
):
    node = job.add(AUDIO, **job.unloadable_model(), audio=job.audio(clean, dropped))
    [restored] = job.tensors(node)
    assert torch.equal(restored[0], clean.samples)
    assert changed_tenths(dropped, restored[1]) == {10}
    first, second = job.report_on(node).split("Item 2.")
    assert "Nothing was found" in first and "0:01.000" in second


def test_the_timeline_gets_the_first_recording_before_and_after(job, server, clean, dropped):
    node = job.add(AUDIO, audio=job.audio(dropped, clean))
    [name] = server.run(job.prompt(server))["outputs"][node.id]["geodesic_timeline"]
    shown = json.loads(next(server.base.rglob(name)).read_bytes())
    assert {"before", "after"} <= shown["audio"]["tracks"].keys()
    assert any(finding["repaired_by_default"] for finding in shown["findings"])


def test_typed_times_add_to_what_is_found_and_one_kind_can_be_chosen(job, dropped):
    audio = job.audio(dropped)
    settings = [{"times": "0.51-0.52"}, {"times": "0.51-0.52", "repair": "only dropouts"}]
    settings.append({"repair": "only hum"})
    results = job.tensors(*(job.add(AUDIO, audio=audio, **own) for own in settings))
    assert [changed_tenths(dropped, result[0]) for result in results] == [{5, 10}, {5}, set()]


def test_what_may_be_meant_waits_for_the_switch_that_the_report_names(job, clean):
    dull = Recording(low_pass(clean.samples, clean.rate, 4000), clean.rate)
    dull.samples[:, 44_100:44_982] = 0
    left = job.add(AUDIO, audio=(audio := job.audio(dull)))
    asked = job.add(AUDIO, audio=audio, restore_treble=True)
    narrow, wide = job.tensors(left, asked)
    assert changed_tenths(dull, narrow[0]) == {10} and len(changed_tenths(dull, wide[0])) == 30
    assert wide[0, :, 44_200:44_900].std() > 0.3 * clean.samples[:, 44_200:44_900].std()
    assert "switch on restore_treble" in job.report_on(left)


def test_hiss_is_lowered_only_on_request(job, clean):
    noise = 0.02 * torch.randn_like(clean.samples)
    audio = job.audio(Recording(clean.samples + noise, clean.rate))
    kept, lowered = job.tensors(*(job.add(AUDIO, audio=audio, reduce_hiss=on) for on in (0, 1)))
    assert torch.equal(kept[0], clean.samples + noise)
    assert (lowered[0] - clean.samples).std() < 0.7 * noise.std()


def test_a_higher_rate_is_given_to_both_outputs(job, clip):
    node = job.add(AUDIO, audio=job.audio(clip), rate=48_000)
    restored, removed = job.tensors(node, node.out(1))
    torch.testing.assert_close(restored[0] + removed[0], clip.at(48_000).samples.float())


def test_a_long_gap_loads_the_model_and_gets_the_chains_repair(job, clip):
    audio, times = job.audio(clip), "1-1.5"
    common = {**job.music_model(), "seed": 3}
    node = job.add(AUDIO, **common, audio=audio, times=times)
    loss = job.loss(audio, "DescribeDamage", task="auto", task__times=times)
    restored, chained = job.tensors(node, job.add("GuidedSampler", **common, loss=loss))
    assert torch.equal(restored, chained)
    job.add(AUDIO, **job.unloadable_model(), audio=audio, times=times)
    with pytest.raises(WorkflowError, match="no such model"):
        job.tensors()


def test_restore_image_fills_the_painted_mask_and_keeps_the_rest(job, photo, scratch):
    scratched = Picture(photo.pixels.where(scratch == 0, 1))
    masks = job.tensor(torch.cat([scratch, 0 * scratch])).out(2)
    node = job.add(IMAGE, image=job.image(scratched, scratched), mask=masks)
    restored, removed = (each.movedim(-1, 1) for each in job.tensors(node, node.out(1)))
    assert (restored[0] - photo.pixels).norm() < 0.3 * (scratched.pixels - photo.pixels).norm()
    assert torch.equal(removed[0].any(0), scratch[0] > 0)
    assert torch.equal(restored[1], scratched.pixels)
    assert torch.equal(removed, (restored - scratched.pixels).abs())


def test_with_nothing_asked_a_picture_is_untouched_and_no_model_is_loaded(job, photo):
    blurred = Picture(gaussian_blur(photo.pixels, 2)[:, :50])
    unpainted = job.tensor(torch.zeros(1, 64, 64)).out(2)
    node = job.add(IMAGE, **job.unloadable_model(), image=job.image(blurred), mask=unpainted)
    assert torch.equal(job.tensors(node)[0][0].movedim(-1, 0), blurred.pixels)
    assert "mask editor" in job.report_on(node)


def test_several_repairs_of_a_picture_at_once_are_the_commands(job, photo, scratch, tmp_path):
    levels = (255 * gaussian_blur(photo.pixels, 1.5)).round().byte()
    source, mask, out = (str(tmp_path / name) for name in ("in.png", "mask.png", "out.png"))
    Image.fromarray(levels.movedim(0, -1).numpy()).save(source)
    Image.fromarray((255 * scratch[0]).byte().numpy()).save(mask)
    tasks = ["--task", "inpainting", "--task", "super-resolution", "--task", "deblurring"]
    assert cli.main(["restore", source, out, *tasks, "--mask", mask, "--factor", "3"]) == 0
    wires = {"image": job.image(Picture(levels / 255)), "mask": job.tensor(scratch).out(2)}
    both, soft = job.tensors(*(job.add(IMAGE, **wires, enlarge=3, deblur=on) for on in (1, 0)))
    with Image.open(out) as written:
        command = torch.tensor(np.array(written))
    assert (255 * both[0] - command).abs().max() < 1 < (255 * soft[0] - command).abs().max()


def test_with_a_model_restore_image_is_the_chain(job, photo):
    image = job.image(Picture(photo.pixels[:, :24, :24]))
    common = {**job.image_model(), "seed": 5}
    loss = job.loss(image, "DescribeDamage", task="image super-resolution")
    restored, chained, estimate = job.tensors(
        job.add(IMAGE, **common, image=image, enlarge=2),
        job.add("GuidedSampler", **common, loss=loss).out(1),
        job.add(IMAGE, image=image, enlarge=2),
    )
    assert torch.equal(restored, chained) and not torch.equal(restored, estimate)


def test_a_stock_model_asks_for_its_prompt_only_when_it_has_work(job, photo):
    loader = job.add("SmallModel", family="sd 1.5")
    wires = {"model": loader, "vae": loader.out(1), "image": job.image(photo)}
    job.tensors(job.add(IMAGE, **wires))
    with pytest.raises(WorkflowError, match="needs a prompt"):
        job.tensors(job.add(IMAGE, **wires, colourise=True))


def test_a_cut_out_keeps_its_transparency_beside_an_opaque_picture(job, photo):
    transparent = torch.zeros(2, 64, 64)
    transparent[0, :, :32] = 1
    wires = {"image": job.image(photo, photo), "mask": job.tensor(transparent).out(2)}
    [restored] = job.tensors(job.add(IMAGE, **wires, mask_is="transparency", enlarge=2))
    assert restored.shape == (2, 128, 128, 4)
    cut, opaque = restored[..., 3]
    assert cut[:, :60].max() == 0 and cut[:, 68:].min() > 0.999 and opaque.min() == 1


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (lambda job, clip: {"audio": job.audio(clip), "times": "soon"}, "soon"),
        (lambda job, clip: {"audio": job.audio(clip), "rate": 100}, "no output rate"),
        (lambda job, clip: {"audio": job.tensor(torch.zeros(1, 1, 8))}, "at least 0.1 s"),
        (lambda job, clip: {"audio": job.audio(clip), "vae": job.music_model()["vae"]}, "both"),
    ],
)
def test_restore_audio_says_what_is_wrong_with_its_inputs(job, clip, settings, message):
    with pytest.raises(WorkflowError, match=message):
        job.tensors(job.add(AUDIO, **settings(job, clip)))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (lambda job: {"colourise": True}, "cannot colourise without a model"),
        (lambda job: {"mask": job.tensor(torch.ones(3, 64, 64)).out(2)}, "mask has 3"),
        (lambda job: {"mask": job.tensor(torch.eye(64)[None, :20]).out(2)}, "64×20"),
    ],
)
def test_restore_image_says_what_is_wrong_with_its_inputs(job, photo, settings, message):
    with pytest.raises(WorkflowError, match=message):
        job.tensors(job.add(IMAGE, image=job.image(photo), **settings(job)))
