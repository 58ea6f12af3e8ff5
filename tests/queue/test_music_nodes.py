"""Music workflows, queued on a real server."""

import json
import re
import time

import pytest
import soundfile
import torch

from geodesic_guidance import cli
from geodesic_guidance.audio.damage.gaps.degradation import Gaps
from geodesic_guidance.audio.dsp.spectra import low_pass
from geodesic_guidance.audio.recording import Recording
from geodesic_guidance.evaluate import audio_metrics
from tools.server import ROOT, WorkflowError

GAP = {"task": "gaps", "task__times": "0.3-0.5"}
TASKS = {
    "gaps": GAP,
    "super-resolution": {"task": "audio super-resolution"},
    "reverb": {"task": "reverb"},
    "phase": {"task": "phase"},
}


@pytest.fixture
def short(clip):
    return Recording(clip.samples[:, :12_800], clip.rate)


def test_the_quick_start_runs_twice_and_a_new_seed_reloads_nothing(server, song):
    prompt = json.loads((ROOT / "workflows/api/quickstart.json").read_bytes())
    ids = {node["class_type"]: key for key, node in prompt.items()}
    results = []
    for seed in (1, 2):
        prompt[ids["GuidedSampler"]]["inputs"]["seed"] = seed
        entry = server.run(prompt)
        file = server.file(entry["outputs"][ids["GeodesicSaveAudio"]]["audio"][0])
        results.append(torch.tensor(soundfile.read(file, dtype="float32")[0].T))
    cached = next(details for kind, details in entry["status"]["messages"] if "cached" in kind)
    assert {ids[kind] for kind in ("AudioLDM2Loader", "Degrade", "TaskLoss")} <= set(
        cached["nodes"]
    )
    assert not torch.equal(*results)
    for result in results:
        assert torch.equal(result[:, : 2 * song.rate], song.samples[:, : 2 * song.rate])
        assert 0.5 < result[:, 2 * song.rate : 3 * song.rate].std() / song.samples.std() < 2


def test_each_of_the_papers_tasks_is_sampled_in_its_template(job):
    job.nodes = json.loads((ROOT / "workflows/api/paper_tasks.json").read_bytes())
    samplers = [key for key, node in job.nodes.items() if node["class_type"] == "GuidedSampler"]
    for key in samplers:
        job.nodes[key]["inputs"]["steps"] = 2
    reports = job.texts(*([key, 2] for key in samplers))
    assert ["Sampled with dgg" in report for report in reports] == [True] * 4


def test_compare_is_told_the_method_by_the_samplers_audio(job, short):
    measurement = job.add("Degrade", source=job.audio(short), **GAP)
    loss = job.add("TaskLoss", measurement=measurement)
    sampler = job.add("GuidedSampler", **job.music_model(), loss=loss, method="dps", steps=1)
    assert "'geodesic_method': 'DPS'" in job.texts(sampler)[0]


@pytest.mark.parametrize("model", ["starter", "audioldm2", "musicldm"])
def test_node_and_command_give_the_same_audio(job, song, published, tmp_path, model):
    audio = Recording(song.samples[:, :44_100], song.rate)
    soundfile.write(tmp_path / "in.wav", audio.samples.T, audio.rate, "FLOAT")
    options = f"--task gaps --gap 0.3:0.5 --seed 7 --steps 6 --model {published.get(model, model)}"
    options += " --keep model"
    assert (
        cli.main(["restore", str(tmp_path / "in.wav"), str(tmp_path / "out.wav"), *options.split()])
        == 0
    )
    command = torch.tensor(soundfile.read(tmp_path / "out.wav", dtype="float32")[0].T)

    loss = job.loss(job.audio(audio), "DescribeDamage", **GAP)
    [node] = job.tensors(
        job.add("GuidedSampler", **job.music_model(model), loss=loss, seed=7, steps=6, keep="model")
    )
    assert audio_metrics.snr(command, node[0], [(13_230, 22_050)]) > 50


@pytest.mark.parametrize("task", TASKS)
def test_every_method_lowers_every_tasks_loss(job, short, task):
    common = {
        **job.music_model(),
        "loss": job.loss(job.audio(short), **TASKS[task]),
        "steps": 12,
        "start": 1,
    }
    job.assert_each_lowers_the_loss(cli.arguments.AUDIO_METHODS, common)


def test_an_unwired_prompt_is_the_empty_text_and_a_real_one_counts(job, short):
    model = job.music_model("audioldm2")
    empty, piano = (
        job.add("CLIPTextEncode", clip=model["model"].out(1), text=t) for t in ("", "piano")
    )
    common = {**model, "loss": job.loss(job.audio(short), **GAP), "steps": 3, "render": "envelope"}
    prompts = [{}, {"positive": empty}, {"positive": empty, "negative": empty}, {"positive": piano}]
    unwired, *same, prompted = job.tensors(
        *(job.add("GuidedSampler", **common, **p) for p in prompts)
    )
    assert all(torch.equal(unwired, result) for result in same)
    assert not torch.equal(unwired, prompted)


def test_the_model_is_checked_unless_the_user_is_experimenting(job, clip):
    model, audio = job.music_model("audioldm2"), job.audio(clip)
    made, described = (job.loss(audio, kind, **GAP) for kind in ("Degrade", "DescribeDamage"))
    piano = job.add("CLIPTextEncode", clip=model["model"].out(1), text="piano")
    checked = [{"loss": described}, {"loss": made, "keep": "best"}]
    unchecked = [
        {"loss": made},
        {"loss": described, "keep": "model"},
        {"loss": described, "method": "dgg"},
        {"loss": described, "positive": piano},
    ]
    samplers = [job.add("GuidedSampler", **model, steps=2, **own) for own in checked + unchecked]
    reports = job.texts(*(sampler.out(2) for sampler in samplers))
    assert ["as a check" in report for report in reports] == [True] * 2 + [False] * 4


def test_the_stock_nodes_work_and_guidance_steers_them(job, short):
    model, loss = job.music_model(), job.loss(audio := job.audio(short), **GAP)
    text = job.add("CLIPTextEncode", clip=model["model"].out(1), text="")
    encoded = job.add("VAEEncodeAudio", audio=audio, vae=model["vae"])
    common = {"positive": text, "negative": text, "steps": 20, "cfg": 1.0}
    common["latent_image"] = job.add("GeodesicMatchingLatent", **model, loss=loss)
    plain = job.add("KSampler", model=model["model"], **common)
    guided = job.add("KSampler", model=job.add("ApplyGuidance", **model, loss=loss), **common)
    decoded = job.add("VAEDecodeAudio", samples=encoded, vae=model["vae"])
    tiled = job.add("VAEDecodeAudioTiled", samples=encoded, vae=model["vae"])
    round_trip, in_tiles, start, *ends = job.tensors(
        decoded, tiled, common["latent_image"], guided, plain
    )
    assert audio_metrics.lsd(short.samples, round_trip[0]) < 0.7
    torch.testing.assert_close(in_tiles, round_trip)
    with_guidance, without = ((end - start).norm() for end in ends)
    assert with_guidance < 0.8 * without


def test_a_batch_item_is_restored_as_it_is_alone(job, short):
    other = Recording(0.1 * short.samples.flip(-1), short.rate)
    losses = (job.loss(job.audio(*items), **GAP) for items in ([other, short], [short]))
    both, alone = job.tensors(
        *(job.add("GuidedSampler", **job.music_model(), loss=x, steps=3) for x in losses)
    )
    assert torch.equal(both[1], alone[0])


def test_real_damage_is_found_chained_and_repaired(job, song):
    dull = low_pass(song.samples[:, :88_200], song.rate, 3000)
    audio = Recording(Gaps.at([(1, 1.2)], song).apply(dull, song.rate), song.rate)
    gaps = job.add("DescribeDamage", source=job.audio(audio), task="gaps")
    band = job.add("DescribeDamage", source=gaps, task="bandwidth")
    sampler = job.add(
        "GuidedSampler", **job.music_model(), loss=job.add("TaskLoss", measurement=band), steps=5
    )
    found_gaps, found_band = job.texts(gaps.out(1), band.out(1))
    assert "0:01.000 - 0:01.200" in found_gaps
    assert float(re.search(r"(\d+) Hz", found_band)[1]) == pytest.approx(3000, rel=0.05)
    [[restored]] = job.tensors(sampler)
    assert restored[:, 44_200:52_800].std() > 0.3 * dull.std()
    assert (restored - low_pass(restored, song.rate, 4000)).std() > 1e-4


def test_a_report_pasted_into_either_node_names_the_same_samples(job, song):
    lost = Gaps(((20_011, 24_007),), song.rate).apply(song.samples, song.rate)
    damaged = job.audio(Recording(lost, song.rate))
    [found] = job.texts(job.add("DescribeDamage", source=damaged, task="gaps").out(1))
    pasted = {"task": "gaps", "task__times": found}
    [given] = job.texts(job.add("DescribeDamage", source=damaged, **pasted).out(1))
    assert given == found.replace("Found", "As given")
    [[cut]] = job.tensors(job.add("Degrade", source=job.audio(song), **pasted).out(1))
    assert torch.equal(cut, lost)


def test_degradations_chain_losses_add_and_compare_scores(job, short):
    clean, response = job.audio(short), job.tensor(torch.tensor([[[0, 1, 0, 0, 0.5]]]))
    wet = job.add("Degrade", source=clean, task="reverb", room=response)
    both = job.add("Degrade", source=wet, task="periodic gaps", task__interval=0.4, noise=0.001)
    loss = job.add("TaskLoss", measurement=both)
    loss = job.add("TaskLoss", measurement=both, distance="waveform", weight=5.0, add_to=loss)
    sampler = job.add("GuidedSampler", **job.music_model(), loss=loss, steps=3)
    compare = job.add("GeodesicCompare", measurement=both, restored=sampler, clean=clean)
    damaged, restored = (
        float(line.split()[2][:-1]) for line in job.texts(compare.out(1))[0].splitlines()
    )
    assert restored < damaged
    heard, picture, curve = job.tensors(both.out(1), compare, sampler.out(3))
    assert heard[..., :1600].std() == pytest.approx(0.001, rel=0.1)
    assert picture.std() > 0.1 and curve.std() > 0.02


@pytest.mark.parametrize(
    ("task", "message"),
    [
        ({"task": "deblurring"}, "is for a picture, and the source is audio"),
        ({"task": "gaps", "task__times": "0:06"}, "a clock time or a range"),
        ({"task": "gaps", "task__times": "5-6"}, "past the end"),
    ],
)
def test_mistakes_are_named(job, short, task, message):
    sampler = job.add(
        "GuidedSampler", **job.music_model(), loss=job.loss(job.audio(short), **task), steps=1
    )
    with pytest.raises(WorkflowError, match=message):
        job.tensors(sampler)


def test_a_refused_or_half_copied_model_names_its_folder(job, published):
    folder = published["audioldm2"].parent / "half"
    folder.mkdir(exist_ok=True)
    (folder / "model_index.json").write_bytes(
        (published["audioldm2"] / "model_index.json").read_bytes()
    )
    with pytest.raises(WorkflowError, match=r"lacks unet/config.json.*half"):
        job.texts(job.add("AudioLDM2Loader", model="half"))


def test_cancel_stops_a_run_and_the_next_one_works(job, server, short):
    common = {**job.music_model(), "loss": job.loss(job.audio(short), **GAP)}
    endless = job.add("GuidedSampler", **common, steps=1000, method="ditto", method__rounds=1000)
    job.add("PreviewAny", source=endless.out(2))
    running = server.queue(job.prompt(server))
    time.sleep(3)
    server.call("/interrupt", {})
    messages = dict(server.wait(running)["status"]["messages"])
    assert messages["execution_interrupted"]["node_id"] == endless.id
    job.nodes[endless.id]["inputs"].update(steps=2, method="dgg")
    assert job.losses(endless)[0] > 0
