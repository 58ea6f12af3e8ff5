"""What the model is told about each window, and previews, under both sampling nodes."""

import copy

import folder_paths
import pytest
import small_models
import torch
from comfy.cli_args import LatentPreviewMethod, args
from comfy.taesd import taesd
from node_helpers import conditioning_set_values
from nodes import KSampler
from safetensors.torch import save_file

from geodesic_guidance.nodes.degrade import Degrade
from geodesic_guidance.nodes.host.prompts import for_recording
from geodesic_guidance.nodes.loss import TaskLoss
from geodesic_guidance.nodes.sampler import GuidedSampler
from geodesic_guidance.nodes.stock import ApplyGuidance, MatchingLatent
from geodesic_guidance.nodes.wired_model import MODEL_INPUTS
from geodesic_guidance.priors.prior import Place

DGG = {"method": "dgg"}


@pytest.fixture(autouse=True)
def _as_nodes_run():
    with torch.inference_mode():
        yield


def loss_of(source, **task):
    return TaskLoss.execute(Degrade.execute(source, task, 0, 0)[0], "log-mel", 1.0, 0)[0]


def gaps(song, seconds, times):
    audio = {
        "waveform": song.samples[None, :, : int(seconds * song.rate)],
        "sample_rate": song.rate,
    }
    return loss_of(audio, task="gaps", times=times)


def guided_sampler(model, vae, loss, prompts, method=DGG):
    settings = {"recipe": "fast", "strength": 1.0, "steps": 2, "window_seconds": 1.0}
    wires = dict(zip(MODEL_INPUTS, (model, vae, *prompts), strict=False))
    audio, image, *_ = GuidedSampler.execute(loss, 2.0, method=method, **wires, **settings).result
    return image if torch.is_tensor(image) else audio["waveform"]


def stock_sampler(model, vae, loss, prompts, method=DGG):
    latent = MatchingLatent.execute(model, vae, loss)[0]
    guided = ApplyGuidance.execute(model, vae, loss, recipe="fast", method=method, strength=1.0)[0]
    return KSampler().sample(guided, 0, 2, 2.0, "euler", "simple", *prompts, latent, 0.5)[0][
        "samples"
    ]


@pytest.fixture
def times_told():
    """Runs a sampler on Stable Audio, and gives the times that reach the model's own embedders."""

    def run(sampler, loss, **typed):
        model, vae, *prompts = small_models.SmallModel().build("stable audio")
        prompts = [conditioning_set_values(prompt, typed) for prompt in prompts]
        before, starts, totals = copy.deepcopy(prompts), [], []
        model.model.seconds_start_embedder.register_forward_pre_hook(lambda _, x: starts.extend(*x))
        model.model.seconds_total_embedder.register_forward_pre_hook(lambda _, x: totals.extend(*x))
        sampler(model, vae, loss, prompts)
        torch.testing.assert_close(prompts, before, rtol=0, atol=0)
        return list(zip(starts, totals, strict=True))

    return run


@pytest.mark.parametrize("typed", [{}, {"seconds_start": 0.0, "seconds_total": 47.0}])
def test_stable_audio_is_told_where_each_window_lies(song, times_told, typed):
    told = times_told(guided_sampler, gaps(song, 7.5, "2.6-2.7\n5.6-5.7"), **typed)
    assert told == [(2, 8), (2, 8), (5, 8), (5, 8)]  # Each window has two prompts.


def test_apply_guidance_gives_the_clips_length_unless_times_are_typed(song, times_told):
    loss = gaps(song, 1.5, "0.6-0.7")
    assert set(times_told(stock_sampler, loss)) == {(0, 2)}
    assert set(times_told(stock_sampler, loss, seconds_start=30, seconds_total=90)) == {(30, 90)}


@pytest.mark.parametrize(
    ("start", "told"), [(0, 0), (100, 100), (600, 256), (1100, 412), (1188, 500)]
)
def test_only_a_long_recordings_last_window_ends_the_piece(start, told):
    entry = for_recording({}, small_models.model("stable audio"), Place(start, 1200))
    assert entry == {"seconds_start": told, "seconds_total": 512}


@pytest.mark.parametrize("sampler", [guided_sampler, stock_sampler])
def test_ace_steps_audio_codes_do_not_steer_a_repair(song, sampler):
    model, vae, *prompts = small_models.SmallModel().build("ace 1.5")
    coded = [conditioning_set_values(p, {"audio_codes": [[7, 900, 31, 5, 64]]}) for p in prompts]
    loss = gaps(song, 1, "0.4-0.5")
    assert torch.equal(sampler(model, vae, loss, coded), sampler(model, vae, loss, prompts))
    assert all("audio_codes" in prompt[0][1] for prompt in coded)


@pytest.mark.parametrize("sampler", [guided_sampler, stock_sampler])
def test_ditto_shows_taesd_previews(photo, tmp_path, monkeypatch, sampler):
    weights = small_models.randomised(taesd.Decoder()).state_dict()
    save_file(weights, tmp_path / "taesd_decoder.safetensors")
    folder = [str(tmp_path)], {".safetensors"}
    monkeypatch.setitem(folder_paths.folder_names_and_paths, "vae_approx", folder)
    monkeypatch.setattr(folder_paths, "filename_list_cache", {})
    monkeypatch.setattr(args, "preview_method", LatentPreviewMethod.TAESD)
    sizes = []

    def on_progress(done, total, preview, **_):
        sizes.append(preview and preview[1].size)

    monkeypatch.setattr("comfy.utils.PROGRESS_BAR_HOOK", on_progress)
    model, vae, *prompts = small_models.SmallModel().build("sd 1.5")
    loss = loss_of(photo.pixels[None].movedim(1, -1), task="inpainting", box=16)
    sampler(model, vae, loss, prompts, {"method": "ditto", "rounds": 2})
    assert sizes[0] == (64, 64)  # The latent's own colours would make 8×8.
