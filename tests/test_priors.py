import json
import shutil

import diffusers
import pytest
import torch
import transformers
from torch.autograd.graph import saved_tensors_hooks

from geodesic_guidance.core.errors import GeodesicError
from geodesic_guidance.guidance.loop import Problem, sample
from geodesic_guidance.guidance.schedule import descend, seeded_noise
from geodesic_guidance.priors.music import MusicCheckpoint
from geodesic_guidance.priors.pixels import PixelCheckpoint
from geodesic_guidance.priors.standalone import DEVICE, music_prior

CATALOGUE = MusicCheckpoint.catalogue


def tokenizer(checkpoint, name):
    return transformers.AutoTokenizer.from_pretrained(checkpoint.folder / name)


@pytest.mark.parametrize("text", ["", "a slow piano"])
def test_audioldm2s_conditioning_is_diffusers(published, text):
    checkpoint = MusicCheckpoint(published["audioldm2"])
    names = "vae", "text_encoder", "text_encoder_2", "projection_model", "unet", "vocoder"
    pipeline = diffusers.AudioLDM2Pipeline(
        **{name: checkpoint.load(name) for name in names},
        **{name: tokenizer(checkpoint, name) for name in ("tokenizer", "tokenizer_2")},
        # diffusers' generation loop needs the class with a head, which the folder does not name.
        language_model=transformers.GPT2LMHeadModel.from_pretrained(
            checkpoint.folder / "language_model"
        ),
        feature_extractor=None,
        scheduler=diffusers.DDIMScheduler(),
    )
    t5_states, _, generated = pipeline.encode_prompt(text, "cpu", 1, False, max_new_tokens=8)
    torch.testing.assert_close(tuple(checkpoint.prompt(text)), (generated, t5_states))


@pytest.mark.parametrize("name", ["audioldm2", "musicldm", "starter"])
@torch.no_grad()
def test_an_unguided_run_is_diffusers_ddim(published, name):
    checkpoint = MusicCheckpoint(published.get(name, CATALOGUE.starter))
    unet, (states, t5_states) = checkpoint.load("unet"), checkpoint.empty_prompt
    conditioning = {
        "audioldm2": {"encoder_hidden_states": states, "encoder_hidden_states_1": t5_states},
        "musicldm": {"encoder_hidden_states": None, "class_labels": states[:, 0]},
        "starter": {"encoder_hidden_states": None},
    }[name]
    scheduler = diffusers.DDIMScheduler.from_pretrained(checkpoint.folder / "scheduler")
    scheduler.set_timesteps(5)
    noise = seeded_noise(torch.empty(1, 8, 16, 16, device=DEVICE), 0)
    x = noise(0).cpu()
    for t in scheduler.timesteps:
        x = scheduler.step(unet(x, t, **conditioning).sample, t, x).prev_sample

    prior = music_prior(checkpoint)
    problem = Problem(prior.denoise, None, descend(prior.levels, 5), noise)
    ours = sample(problem, problem.start(noise(0)), None, eta=0).cpu()
    assert (ours - x).norm() / x.norm() < 1e-3


def test_the_streamlined_decoder_has_diffusers_values_and_gradients_and_keeps_half_as_much():
    checkpoint, latent = MusicCheckpoint(CATALOGUE.starter), torch.randn(1, 8, 64, 16)
    vae, direction = checkpoint.load("vae"), torch.randn(1, 256, 64)

    def differentiated(decode):
        x, kept = latent.clone().requires_grad_(), []
        with saved_tensors_hooks(lambda t: (kept.append(t.numel()), t)[1], lambda t: t):
            log_mel = decode(x)
        return log_mel, torch.autograd.grad(log_mel, x, direction)[0], sum(kept)

    *theirs, they_keep = differentiated(lambda x: vae.decode(x).sample[:, 0])
    *ours, we_keep = differentiated(checkpoint.autoencoder().decode)
    torch.testing.assert_close(ours[0], theirs[0], atol=1e-4, rtol=0)
    torch.testing.assert_close(ours[1], theirs[1], atol=1e-3, rtol=1e-3)
    assert we_keep < they_keep / 2


def test_in_bfloat16_the_decoder_guides_the_same_way_and_renders_the_same(monkeypatch):
    monkeypatch.setattr("geodesic_guidance.priors.music.has_bfloat16", lambda device: True)
    checkpoint = MusicCheckpoint(CATALOGUE.starter)
    latent = torch.randn(1, 8, 16, 16, device=DEVICE, requires_grad=True)
    decoders = [checkpoint.autoencoder(half).to(DEVICE).decode for half in (False, True)]
    exact, half = (torch.autograd.grad(decode(latent).norm(), latent)[0] for decode in decoders)
    assert 0 < (half - exact).norm() < 0.1 * exact.norm()
    assert torch.equal(*(decode(latent.detach()) for decode in decoders))


@pytest.mark.parametrize(("kind", "megabytes"), [(MusicCheckpoint, 20), (PixelCheckpoint, 8)])
def test_the_starters_are_small_and_have_model_cards(kind, megabytes):
    folder = kind.catalogue.starter
    assert sum(file.stat().st_size for file in folder.rglob("*")) < megabytes * 1e6
    assert "CC BY-SA 4.0" in (folder / "README.md").read_text("utf-8")


def test_missing_cut_short_and_foreign_parts_are_named(published, tmp_path):
    folder = shutil.copytree(published["audioldm2"], tmp_path / "model")
    weights = folder / "vocoder/model.safetensors"
    weights.write_bytes(weights.read_bytes()[:1000])
    with pytest.raises(GeodesicError, match=r"Could not load the vocoder.*cut short"):
        MusicCheckpoint(folder).autoencoder()
    weights.rename(weights.with_suffix(".fp16.safetensors"))
    with pytest.raises(GeodesicError, match="lacks the vocoder's weights"):
        CATALOGUE.locate(str(folder), tmp_path)
    index = json.loads((folder / "model_index.json").read_text())
    (folder / "model_index.json").write_text(json.dumps({**index, "unet": ["mine", "MyOwnCode"]}))
    with pytest.raises(GeodesicError, match="MyOwnCode as its unet"):
        MusicCheckpoint(folder).unet()
    with pytest.raises(GeodesicError, match="not a pixel-space model"):
        PixelCheckpoint(folder)


def test_a_pixel_model_loads_from_the_flat_layout_of_the_first_ddpm_repositories(tmp_path):
    starter = PixelCheckpoint.catalogue.starter
    for file in starter.rglob("*.*"):
        shutil.copy(file, tmp_path)
    flat = PixelCheckpoint(PixelCheckpoint.catalogue.locate(str(tmp_path), tmp_path))
    torch.testing.assert_close(
        flat.unet().state_dict(), PixelCheckpoint(starter).unet().state_dict()
    )
