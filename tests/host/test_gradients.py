"""Gradients inside ComfyUI's sampling call, where every weight is an inference tensor."""

import gc
import weakref
from contextlib import suppress
from dataclasses import replace
from functools import cache

import pytest
import small_models
import torch
from comfy import model_management
from comfy.ldm.models.autoencoder import AutoencoderKL
from nodes import ControlNetApplyAdvanced

from geodesic_guidance.audio import measurement as audio
from geodesic_guidance.audio.damage.gaps.degradation import Gaps
from geodesic_guidance.audio.guide.losses import Term as AudioTerm
from geodesic_guidance.audio.recording import Recording
from geodesic_guidance.core.errors import GeodesicError
from geodesic_guidance.guidance.ditto import Recomputed
from geodesic_guidance.guidance.loop import Problem, differentiate
from geodesic_guidance.guidance.methods import DGG
from geodesic_guidance.guidance.schedule import descend, seeded_noise
from geodesic_guidance.image import degradation as image
from geodesic_guidance.image.damage.deblurring.degradation import Blur
from geodesic_guidance.image.damage.inpainting.degradation import Hole
from geodesic_guidance.image.guide.image_guide import Term as ImageTerm
from geodesic_guidance.nodes.host import decoders, gradients, memory
from geodesic_guidance.nodes.host.codecs import audio_codec, image_codec
from geodesic_guidance.nodes.host.prompts import Prompts
from geodesic_guidance.nodes.host.sampling import HostPrior
from geodesic_guidance.nodes.loaders import AudioLDM2Loader, register_folders
from geodesic_guidance.restore import images, music
from geodesic_guidance.restore.recipes import Choices

THROUGH = Choices(method=DGG(through_model=True))


@cache
@torch.inference_mode()
def load(family):
    if family == "starter":
        register_folders()
        model, _, vae = AudioLDM2Loader.execute("starter").result
        for network in (model.model, vae.first_stage_model):  # As moving to a GPU would leave them.
            network.load_state_dict(
                {k: v.clone() for k, v in network.state_dict().items()}, assign=True
            )
        return model, vae, Prompts.of(model, None, None, 1)
    pair = tuple(small_models.conditioning(family, seed) for seed in (0, 1))
    if family != "sd 1.5, patched":
        return small_models.model(family), small_models.vae(family), Prompts(pair, 2.0)
    model, vae, _ = load("sd 1.5")
    hint = torch.rand(1, 64, 64, 3)
    pair = ControlNetApplyAdvanced().apply_controlnet(
        *pair, small_models.control_net(), hint, 1, 0, 1
    )
    return small_models.with_lora(model), vae, Prompts(pair, 2.0)


@pytest.fixture
def inside(song, photo):
    """Calls `check(problem, x, level)` from within the host's sampling call."""

    @torch.no_grad()
    def run(family, check, change=lambda model: model):
        model, vae, prompts = load(family)
        if family in ("starter", *small_models.AUDIO_FAMILIES):
            short = Recording(song.samples[:, :16_000], song.rate)
            measurement = audio.Measurement(short).degraded_by(Gaps.at([(0.1, 0.2)], short))
            codec, recipe = audio_codec(model, vae), THROUGH.for_music()
            guide = music.whole_guide([AudioTerm(measurement)], codec, recipe)
        else:
            terms = [ImageTerm(image.Measurement(photo).degraded_by(Blur(1)), augmentations=0)]
            codec = image_codec(model, vae)
            recipe = images.recipe_for(terms, THROUGH)
            guide = images.whole_guide(terms, codec, recipe, 0, 64)
        prior = HostPrior(change(model), vae, codec, recipe, prompts)
        levels = descend(prior.levels, 3, 0.5)

        def loop(denoise):
            problem = Problem(denoise, guide.loss, levels, None, guide.latent)
            noise = torch.randn(guide.latent.shape, generator=torch.Generator().manual_seed(0))
            return check(problem, problem.start(noise.to(guide.latent)), levels[0])

        return prior.run(loop, guide.latent, levels)

    return run


def assert_matches_differences(function, x, gradient):
    """Along the gradient, and along it with half its elements zeroed.

    A shorter step drowns in float32 rounding, and a longer one meets the curvature.
    """
    for direction in (gradient, gradient * (torch.rand_like(x) < 0.5)):
        step = 1e-3 * x.norm() * direction / direction.norm()
        measured = (function(x + step) - function(x - step)).item() / 2
        assert (gradient * step).sum().item() == pytest.approx(measured, rel=0.02)


@pytest.mark.parametrize(
    "family",
    ["starter", *small_models.AUDIO_FAMILIES, *small_models.IMAGE_FAMILIES, "sd 1.5, patched"],
)
def test_gradients_match_finite_differences(inside, family):
    def check(problem, x, level):
        estimate, _, frozen, _ = differentiate(problem, x, level, through=False)
        assert_matches_differences(problem.objective, estimate, frozen)
        through = differentiate(problem, x, level, through=True)[3]
        assert_matches_differences(
            lambda y: problem.objective(problem.denoise(y, level)), x, through
        )

        with torch.enable_grad():
            start = x.clone().requires_grad_()
            loss = problem.objective(Recomputed.apply(start, level, problem.denoise))
            [recomputed] = torch.autograd.grad(loss.sum(), start)
        assert (recomputed - through).norm() < 1e-3 * through.norm()
        return x

    assert next(load(family)[0].model.diffusion_model.parameters()).is_inference()
    inside(family, check)
    assert not model_management.in_training


@pytest.mark.parametrize("family", [*small_models.AUDIO_FAMILIES, "sd 1.5", "flux"])
def test_a_recomputed_decoder_gives_the_same_gradient(inside, monkeypatch, family):
    def check(problem, x, level):
        estimate, loss, plain, _ = differentiate(problem, x, level, through=False)
        monkeypatch.setattr(decoders, "MOST_BYTES", 0)
        monkeypatch.setattr("geodesic_guidance.nodes.host.lean.QUERIES_AT_ONCE", 24)
        _, same_loss, recomputed, _ = differentiate(problem, x, level, through=False)
        torch.testing.assert_close(same_loss, loss)
        assert (recomputed - plain).norm() < 1e-4 * plain.norm()
        assert_matches_differences(problem.objective, estimate, recomputed)
        return x

    def anatomy():
        modules = load(family)[1].first_stage_model.modules()
        return [(dict(module._modules), sorted(vars(module))) for module in modules]

    inside(family, lambda problem, x, level: x)  # ComfyUI marks the layers that it has loaded.
    before = anatomy()
    inside(family, check)
    assert anatomy() == before
    assert not model_management.in_training


@pytest.mark.parametrize("options", [{}, {"attn_resolutions": [32], "tanh_out": True}])
@pytest.mark.parametrize("most_bytes", [0, decoders.MOST_BYTES])
def test_the_gradient_is_that_of_plain_autograd(monkeypatch, most_bytes, options):
    """The decoder narrows, as the published ones do, and its weights are ordinary tensors."""
    monkeypatch.setattr(decoders, "MOST_BYTES", most_bytes)
    vae, layers = small_models.vae("sd 1.5"), small_models.picture_layers("sd 1.5")
    layers |= options
    network = AutoencoderKL(
        ddconfig=layers | {"ch_mult": [1, 2, 2], "num_res_blocks": 2}, embed_dim=4
    )
    vae.first_stage_model = small_models.randomised(network)
    latent = torch.randn(2, 4, 6, 5, requires_grad=True)
    ours, plain = (
        torch.autograd.grad(pixels.square().sum(), latent)[0]
        for pixels in (decoders.run(vae, AutoencoderKL.decode, latent), network.decode(latent))
    )
    assert (ours - plain).norm() < 1e-4 * plain.norm()


@pytest.mark.parametrize("family", ["stable audio", "sd 1.5"])
def test_a_recomputed_gradient_survives_half_precision(monkeypatch, family):
    monkeypatch.setattr(decoders, "MOST_BYTES", 0)
    vae = small_models.vae(family)
    latent = torch.randn((1, 4, 4, 4) if family == "sd 1.5" else (1, 64, 2), requires_grad=True)

    def gradient():
        decoded = decoders.run(vae, lambda network, x: network.decode(x), latent)
        return 1e12 * torch.autograd.grad(1e-12 * decoded.square().sum(), latent)[0]

    full = gradient()
    vae.first_stage_model, vae.vae_dtype = vae.first_stage_model.half(), torch.float16
    assert (gradient() - full).norm() < 0.02 * full.norm()


def test_an_activation_overwritten_against_expectation_is_an_error():
    def overwriting(x):
        result = x.sin()
        x.add_(1)
        return result

    x, networks = torch.randn(4, requires_grad=True), [torch.nn.Identity()]
    [gradient] = torch.autograd.grad(gradients.call(overwriting, x, networks).sum(), x)
    torch.testing.assert_close(gradient, x.detach().cos())
    with pytest.raises(RuntimeError, match="inplace operation"):
        torch.autograd.grad(gradients.call(overwriting, x, networks, overwrites=False).sum(), x)


def test_a_fused_vae_is_refused_only_where_its_gradient_is_needed(monkeypatch, photo):
    """ComfyUI 0.30 has no fused VAE, so it is given the two names by which later ones mark it."""
    model, vae, prompts = load("flux")
    served = "comfy.ldm.modules.diffusionmodules.model.fused_norm_served"
    monkeypatch.setattr(vae.first_stage_model.decoder, "fused_norm", True, raising=False)
    hole = [ImageTerm(image.Measurement(photo).degraded_by(Hole.box((64, 64), 16, 0)))]

    def restore(recipe):
        choices = Choices(recipe, steps=1)
        prior = HostPrior(
            model, vae, image_codec(model, vae), images.recipe_for(hole, choices), prompts
        )
        return images.restore(hole, prior, choices).report

    monkeypatch.setattr(served, lambda device, dtype: True, raising=False)
    with pytest.raises(GeodesicError, match=r"^Flux\.2's VAE gives no gradients.*--fp32-vae.*\.$"):
        restore("default")
    assert "recipe fast" in restore("fast")
    monkeypatch.setattr(served, lambda device, dtype: False)
    assert "recipe default" in restore("default")


def test_lora_and_control_net_act(inside):
    plain, patched = (
        inside(f, lambda p, x, level: p.denoise(x, level)) for f in ("sd 1.5", "sd 1.5, patched")
    )
    assert not torch.allclose(plain, patched, atol=1e-2)


def test_weights_that_are_cast_as_they_run_give_the_same_gradient(inside):
    def low_vram(model):
        clone = model.clone()
        clone.set_model_compute_dtype(torch.float32)
        return clone

    def gradient(problem, x, level):
        return differentiate(problem, x, level, through=True)[3]

    cast = inside("sd 1.5, patched", gradient, low_vram)
    torch.testing.assert_close(cast, inside("sd 1.5, patched", gradient), rtol=1e-3, atol=1e-5)


def test_the_users_model_is_left_as_it_was(inside):
    model = load("sd 1.5")[0]
    before = repr((model.model_options, model.wrappers, model.object_patches))
    inside("sd 1.5", lambda problem, x, level: differentiate(problem, x, level, through=True)[3])
    assert repr((model.model_options, model.wrappers, model.object_patches)) == before
    assert not model.model.diffusion_model._forward_hooks
    assert all(weight.grad is None for weight in model.model.parameters())


@pytest.mark.parametrize(("part", "name"), [("model", "diffusion model"), ("vae", "VAE")])
def test_a_network_without_gradients_is_refused_by_name(inside, monkeypatch, part, name):
    model, vae, _ = load("sd 1.5")
    network = model.model.diffusion_model if part == "model" else vae.first_stage_model.decoder
    monkeypatch.setattr(network, "forward", torch.no_grad()(network.forward))
    with pytest.raises(GeodesicError, match=f"{name} gives no gradients"):
        inside("sd 1.5", lambda problem, x, level: differentiate(problem, x, level, through=True))


def test_running_out_of_memory_names_the_settings(inside):
    def exhaust(*_):
        raise torch.OutOfMemoryError

    with pytest.raises(GeodesicError, match=r"Out of memory.*window_seconds.*tile"):
        inside("sd 1.5", exhaust)


def test_room_is_reserved_for_the_backward_pass(inside, monkeypatch):
    asked, load_models = [], model_management.load_models_gpu

    def watched(models, memory_required=0, **options):
        asked.append((models, memory_required))
        return load_models(models, memory_required, **options)

    monkeypatch.setattr(model_management, "load_models_gpu", watched)
    inside("sd 1.5", lambda problem, x, level: x)
    (_, hosts_own), (models, ours) = asked[-2:]
    assert load("sd 1.5")[1].patcher in models
    model, vae, _ = load("sd 1.5")
    assert (
        ours >= memory.working_bytes(model.model, vae, torch.Size([1, 4, 8, 8]), True) > hosts_own
    )


def test_tiny_gradients_survive_half_precision():
    layer, x = (
        torch.nn.Linear(8, 8).half().requires_grad_(False),
        torch.randn(1, 8, requires_grad=True),
    )
    [gradient] = torch.autograd.grad(
        1e-12 * gradients.call(lambda y: layer(y.half()), x, [layer]).sum(), x
    )
    torch.testing.assert_close(1e12 * gradient[0], layer.weight.float().sum(0), rtol=0, atol=0.01)


def test_equal_prompts_cost_one_pass():
    model, _, prompts = load("sd 1.5")
    same = small_models.conditioning("sd 1.5", 0)
    assert Prompts.of(model, prompts.pair[0], same, 3.5).cfg == 1
    assert Prompts.of(model, *prompts.pair, 3.5).cfg == 3.5


def test_cancel_takes_effect_within_a_step_and_frees_the_run(inside):
    passes = []

    def cancelled(problem, x, level):
        def observe(estimate, loss):
            passes.append(weakref.ref(estimate))
            model_management.interrupt_current_processing()

        noise = seeded_noise(x, 0)
        return DGG(through_model=True).solve(replace(problem, noise=noise, observe=observe))

    with suppress(model_management.InterruptProcessingException):
        inside("sd 1.5", cancelled)
    gc.collect()
    assert [estimate() for estimate in passes] == [None]
    assert not model_management.in_training
