"""Guidance for the stock KSampler and SamplerCustom."""

from functools import partial
from itertools import count
from typing import Any

import torch
from comfy_api.latest import io
from torch import Tensor

from ..audio.guide.losses import Term
from ..core.errors import GeodesicError
from ..core.guide import Guide, over_items
from ..guidance.loop import Problem
from ..guidance.schedule import seeded_noise
from ..priors.prior import Place
from ..restore import images, music
from ..restore.recipes import Choices, Recipe
from .host.codecs import audio_codec, image_codec
from .host.prompts import for_recording
from .host.sampling import Call, patched
from .methods import choices_of, method_inputs
from .sockets import CATEGORY, Loss, for_each, guidance_inputs


def _recipe(loss: Loss, model: Any, vae: Any, choices: Choices) -> Recipe:
    """Building the codec refuses a wrong model now, at this node, and not in the sampler."""
    if isinstance(loss[0][0], Term):
        audio_codec(model, vae)
        return choices.for_music()
    image_codec(model, vae)
    return images.recipe_for(loss[0], choices)


@torch.inference_mode(False)
@torch.no_grad()
def _guides(
    loss: Loss, model: Any, vae: Any, recipe: Recipe, like: Tensor | None, seed: int
) -> list[Guide]:
    """One guide for each item. The latent `like` gives a new picture its size."""
    if isinstance(loss[0][0], Term):
        audio = audio_codec(model, vae)
        return [music.whole_guide(terms, audio, recipe) for terms in loss]
    codec, size = image_codec(model, vae), None
    if like is not None:
        size = like.shape[-2] * vae.downscale_ratio, like.shape[-1] * vae.downscale_ratio
    return [images.whole_guide(terms, codec, recipe, seed, size or codec.tile) for terms in loss]


def _problem(call: Call, guides: list[Guide], recipe: Recipe) -> Problem:
    if guides[0].latent.shape[1:] != call.latent.shape[1:]:
        raise GeodesicError(
            f"The latent is shaped {tuple(call.latent.shape[1:])}, and the loss needs "
            f"{tuple(guides[0].latent.shape[1:])}. Take it from the Matching Latent node."
        )
    each = for_each(guides, len(call.latent), "loss")
    draws = [seeded_noise(item[None], call.seed + i) for i, item in enumerate(call.latent)]
    passes, total = count(), recipe.method.passes(len(call.levels) - 1)

    return Problem(
        call.denoise,
        objective=lambda batch: over_items(each, "loss", batch),
        levels=call.levels,
        noise=lambda number: torch.cat([draw(number) for draw in draws]) if number else call.noise,
        warm=call.latent,
        observe=lambda estimate, loss: call.show(next(passes), estimate, total),
        project=(lambda batch: over_items(each, "project", batch)) if guides[0].project else None,
    )


class ApplyGuidance(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="ApplyGuidance",
            display_name="Apply Guidance",
            category=CATEGORY,
            description="A MODEL that the loss steers in the stock KSampler and SamplerCustom.",
            search_aliases=["guided ksampler", "style guidance", "patch model", "loss guidance"],
            inputs=[*guidance_inputs(), *method_inputs()],
            outputs=[io.Model.Output()],
        )

    @classmethod
    def execute(cls, model: Any, vae: Any, loss: Loss, **settings: Any) -> Any:
        recipe = _recipe(loss, model, vae, choices_of(**settings, start=1))

        def loop(call: Call) -> Tensor:
            guides = _guides(loss, model, vae, recipe, call.latent, call.seed)
            call.reload()
            return recipe.method.solve(_problem(call, guides, recipe))

        adapt = None
        if isinstance(term := loss[0][0], Term):
            # The clip is sampled whole. Times in the prompt are kept: it may be part of a song.
            whole = Place(0, term.measurement.observed.seconds)
            adapt = partial(for_recording, model=model, place=whole, keep_times=True)
        return io.NodeOutput(patched(model, vae, recipe, loop, adapt))


class MatchingLatent(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="GeodesicMatchingLatent",
            display_name="Matching Latent",
            category=CATEGORY,
            description="The classical estimate as a latent of the shape that a loss needs.",
            search_aliases=["empty latent audio", "warm start", "audioldm2 latent"],
            inputs=guidance_inputs(),
            outputs=[io.Latent.Output()],
        )

    @classmethod
    def execute(cls, model: Any, vae: Any, loss: Loss) -> Any:
        guides = _guides(loss, model, vae, _recipe(loss, model, vae, Choices()), None, 0)
        latent = torch.cat([guide.latent for guide in guides])
        return io.NodeOutput({"samples": model.model.process_latent_out(latent).cpu()})
