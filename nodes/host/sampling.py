"""Running our loop inside ComfyUI's sampling call, through a patched clone of the MODEL."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from comfy import model_management, sample, samplers
from comfy.ldm.modules.attention import attention_pytorch
from comfy.patcher_extension import WrappersMP
from torch import Tensor

from ...core.errors import GeodesicError
from ...guidance.loop import Denoiser
from ...guidance.schedule import Level
from ...priors.prior import Place
from ...restore.recipes import Recipe
from . import gradients, memory
from .prompts import Entry, Prompts, for_recording

KEY = "geodesic"
_NO_BACKWARD = (
    "derivative for",
    "autograd formula",
    "automatic differentiation",
    "inplace operation",
)


@dataclass(frozen=True)
class Call:
    """What ComfyUI's sampling call brings. Latents are in the model's units."""

    denoise: Denoiser
    levels: list[Level]
    noise: Tensor
    latent: Tensor
    seed: int
    show: Callable[[int, Tensor, int], None]
    """The host's own progress and preview: the pass, its estimate, and the passes in all."""
    reload: Callable[[], None]
    """Brings the models back, should an encoder have pushed them off the device."""


def levels_at(sampling: Any, sigmas: Tensor) -> list[Level]:
    """Every kind of model mixes linearly, so probing with ones and zeros gives a and s."""
    sigmas = sigmas.cpu().float()
    ones, zeros = torch.ones_like(sigmas), torch.zeros_like(sigmas)
    a = sampling.noise_scaling(sigmas, zeros.clone(), ones)
    s = sampling.noise_scaling(sigmas, ones.clone(), zeros)
    return [Level(*pair) for pair in zip(a.tolist(), s.tolist(), strict=True)]


def patched(
    model: Any,
    vae: Any,
    recipe: Recipe,
    loop: Callable[[Call], Tensor],
    adapt: Callable[[Entry], Entry] | None = None,
) -> Any:
    """A clone whose every sampler is `loop`, which returns x0 as `Method.solve` does.

    `adapt` replaces each entry of the conditioning, for the length of one sampling call.
    """
    through = recipe.method.differentiates_model

    def adapt_conditioning(executor: Any, *args: Any, **kwargs: Any) -> Any:
        guider = executor.class_obj
        if adapt:
            guider.conds = {name: list(map(adapt, cond)) for name, cond in guider.conds.items()}
        return executor(*args, **kwargs)

    def sample_instead(executor: Any, guider: Any, *args: Any) -> Any:
        sigmas, extra_args, callback, noise, latent = args[:5]

        @torch.inference_mode()  # ComfyUI's previewers expect it, and DITTO has autograd on.
        def show(done: int, estimate: Tensor, total: int) -> None:
            if callback:
                callback(done, estimate, estimate, total)

        def run(host_model: Any, *_: Any, **__: Any) -> Tensor:
            reload = partial(memory.load, guider, vae, noise.shape, through)
            reload()
            with torch.inference_mode(False), torch.no_grad(), _explained():
                denoise, levels = _denoiser(guider.inner_model, host_model, sigmas, extra_args)
                seed = extra_args.get("seed") or 0
                call = Call(denoise, levels, noise.clone(), latent.clone(), seed, show, reload)
                return loop(call) * levels[-1].n

        return samplers.KSAMPLER(run).sample(guider, *args)

    clone = model.clone()
    wrappers = {
        WrappersMP.OUTER_SAMPLE: adapt_conditioning,
        WrappersMP.SAMPLER_SAMPLE: sample_instead,
    }
    for kind, wrapper in wrappers.items():
        clone.remove_wrappers_with_key(kind, KEY)
        clone.add_wrapper_with_key(kind, KEY, wrapper)
    if through:
        # Of ComfyUI's attention kernels, PyTorch's own is the one sure to have a backward.
        options = clone.model_options["transformer_options"]
        options["optimized_attention_override"] = lambda _, *a, **k: attention_pytorch(*a, **k)
        if model.model.model_config.quant_config:
            clone.set_model_compute_dtype(model.model.get_dtype_inference())
    return clone


def _denoiser(
    model: Any, host_model: Any, sigmas: Tensor, extra_args: dict[str, Any]
) -> tuple[Denoiser, list[Level]]:
    levels = levels_at(model.model_sampling, sigmas)
    sigma_of = dict(zip(levels, sigmas.tolist(), strict=True))
    network = model.diffusion_model

    def require_gradient(module: Any, inputs: Any, output: Any) -> None:
        # x̂ mixes x with this output, so it would have a gradient, and a wrong one, regardless.
        if isinstance(output, Tensor) and not output.requires_grad:
            raise gradients.refusal("diffusion model", "it runs under no_grad")

    def denoise(x: Tensor, level: Level) -> Tensor:
        model_management.throw_exception_if_processing_interrupted()

        def predict(x: Tensor) -> Tensor:
            estimate: Tensor = host_model(x, x.new_full((len(x),), sigma_of[level]), **extra_args)
            return estimate

        if not (torch.is_grad_enabled() and x.requires_grad):
            return gradients.call(predict, x, [network])
        with network.register_forward_hook(require_gradient):
            return gradients.call(predict, x, [network])

    return denoise, levels


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        if model_management.is_oom(error):
            raise GeodesicError(
                "Out of memory while guiding. Lower window_seconds (audio) or tile (pictures), "
                "turn through_model off, or choose the fast recipe, which decodes least."
            ) from None
        if any(sign in str(error) for sign in _NO_BACKWARD):
            raise GeodesicError(
                f"The model or its VAE gives no gradients ({error}). Turn "
                "through_model off, start ComfyUI with --use-pytorch-cross-attention, or choose "
                "another model."
            ) from error
        raise


class HostPrior[Codec]:
    """ComfyUI's MODEL and VAE under fixed conditioning."""

    def __init__(
        self, model: Any, vae: Any, codec: Codec, recipe: Recipe, prompts: Prompts
    ) -> None:
        self.model, self.vae, self.codec = model, vae, codec
        self.recipe, self.prompts = recipe, prompts
        sampling = model.get_model_object("model_sampling")
        self.levels = levels_at(sampling, sampling.sigmas)
        self._sigma_of = dict(zip(self.levels, sampling.sigmas.tolist(), strict=True))

    def run(
        self,
        loop: Callable[[Denoiser], Tensor],
        like: Tensor,
        levels: Sequence[Level],
        place: Place | None = None,
    ) -> Tensor:
        results: list[Tensor] = []

        def keep(call: Call) -> Tensor:
            results.append(loop(call.denoise))
            return results[0]

        adapt = partial(for_recording, model=self.model, place=place) if place else None
        guided = patched(self.model, self.vae, self.recipe, keep, adapt)
        sigmas = torch.tensor([self._sigma_of[level] for level in levels])
        blank, prompts = torch.zeros_like(like), self.prompts
        with torch.inference_mode():
            euler = samplers.ksampler("euler")
            sample.sample_custom(
                guided, blank, prompts.cfg, euler, sigmas, *prompts.pair, blank, seed=0
            )
        return results[0]
