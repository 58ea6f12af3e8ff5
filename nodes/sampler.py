"""GuidedSampler: the whole repair."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, get_args

import torch
from comfy_api.latest import io

from ..audio.guide.losses import Term
from ..audio.guide.mel_guide import MelCodec
from ..core.errors import GeodesicError
from ..restore import images, music
from ..restore.recipes import MOST_STEPS, Choices, Keep, Recipe, Render
from ..restore.sampling import Restoration, Watcher
from . import plots
from .host.codecs import audio_codec, image_codec
from .host.progress import Progress
from .host.prompts import Prompts
from .host.sampling import HostPrior
from .methods import choices_of, method_inputs
from .sockets import (
    CATEGORY,
    Loss,
    as_audio,
    guidance_inputs,
    join_reports,
    media_outputs,
    seed_input,
)
from .widgets import number

MODEL_INPUTS = ("model", "vae", "positive", "negative")


class Host(NamedTuple):
    """The model, its VAE and its prompts, as they are wired."""

    model: Any
    vae: Any
    prompts: Prompts

    def prior(self, codec: Callable[[Any, Any], Any], recipe: Recipe) -> HostPrior[Any]:
        return HostPrior(self.model, self.vae, codec(self.model, self.vae), recipe, self.prompts)


class GuidedSampler(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        rare = partial(number, advanced=True)
        start = "How far up the noise levels to start: 1 is pure noise. 0 is the recipe's."
        render = "Audio: the classical estimate under the sampled envelope, or the decoder's sound."
        keep = (
            "Audio: best checks the model on hidden audio, and drops what loses to the estimate. "
            "model does not. auto is best, unless you are experimenting."
        )
        return io.Schema(
            node_id="GuidedSampler",
            display_name="Guided Sampler",
            category=CATEGORY,
            description="Restores audio or a picture by steering a diffusion model with a loss.",
            search_aliases=["restore", "repair", "inpaint audio", "dgg", "dps", "diffuseguide"],
            inputs=[
                *guidance_inputs(optional=True, lazy=True),
                seed_input("The same seed gives the same result.", control_after_generate=True),
                number("steps", 0, 0, MOST_STEPS, "Sampling steps a window. 0 is the recipe's."),
                *method_inputs(),
                rare(
                    "cfg",
                    3.5,
                    0,
                    30,
                    "The prompt's scale, where positive and negative differ.",
                    step=0.1,
                ),
                rare("start", 0.0, 0, 1, start),
                rare(
                    "temperature",
                    0.0,
                    0,
                    1,
                    "Below 1, less texture is invented. 0 is the recipe's.",
                ),
                io.Combo.Input(
                    "render", options=list(get_args(Render)), tooltip=render, advanced=True
                ),
                rare(
                    "window_seconds",
                    0.0,
                    0,
                    120,
                    "Audio sampled at once. 0 is the model's.",
                    step=0.5,
                ),
                rare("tile", 0, 0, 4096, "The side, in pixels, sampled at once. 0 is the model's."),
                io.Conditioning.Input(
                    "positive",
                    optional=True,
                    lazy=True,
                    tooltip="The prompt. This pack's own loaders need none.",
                ),
                io.Conditioning.Input(
                    "negative", optional=True, lazy=True, tooltip="What to steer away from."
                ),
                io.Combo.Input(
                    "keep", options=list(get_args(Keep)), optional=True, tooltip=keep, advanced=True
                ),
            ],
            hidden=[io.Hidden.unique_id, io.Hidden.dynprompt],
            outputs=[
                io.Audio.Output(),
                io.Image.Output(),
                io.String.Output("report"),
                io.Image.Output("loss_curve"),
                io.Audio.Output("removed", tooltip="The input minus the output."),
            ],
        )

    @classmethod
    def check_lazy_status(cls, **inputs: Any) -> list[str]:
        """A model's loader runs only for a job that has a use for it. ComfyUI passes None for an
        input that is wired and has not run, and leaves out one that is not wired."""
        rate = cls._model_rate() or math.inf
        settings = {k: v for k, v in inputs.items() if k not in (*MODEL_INPUTS, "loss", "cfg")}
        # Here, and only here, ComfyUI gives a dynamic input's values together with their keys.
        settings["method"] = {name: value for name, (value, _) in settings["method"].items()}
        choices = choices_of(**settings, is_prompted="positive" in inputs)
        if not any(
            music.needs_prior(terms[0].measurement, choices, rate)
            if isinstance(terms[0], Term)
            else images.needs_prior(terms, choices)
            for terms in inputs["loss"]
        ):
            return []
        return [name for name in MODEL_INPUTS if name in inputs and inputs[name] is None]

    @classmethod
    def _model_rate(cls) -> int | None:
        """The wired model's sample rate, where its loader tells that without running."""
        graph = cls.hidden.dynprompt
        wire = graph.get_node(cls.hidden.unique_id)["inputs"].get("vae")
        is_mel = wire is not None and graph.get_node(wire[0])["class_type"] == "AudioLDM2Loader"
        return MelCodec.rate if is_mel else None

    @classmethod
    def execute(cls, loss: Loss, cfg: float, **settings: Any) -> Any:
        if ("model" in settings) != ("vae" in settings):
            raise GeodesicError("Wire both model and vae, or neither to repair without a model.")
        unloaded = cls._model_rate() if "vae" in settings and settings["vae"] is None else None
        model, vae, positive, negative = (settings.pop(name, None) for name in MODEL_INPUTS)
        host = Host(model, vae, Prompts.of(model, positive, negative, cfg)) if model else None
        choices = choices_of(**settings, is_prompted=host is not None and host.prompts.are_chosen)
        progress = Progress(model, len(loss))
        done = [
            _restore(terms, host, choices, partial(progress.show, index), unloaded)
            for index, terms in enumerate(loss)
        ]
        curve = plots.loss_curves([curve for item in done for curve in item.curves])
        report = join_reports([item.report for item in done])
        media = media_outputs([item.result for item in done])
        return io.NodeOutput(*media, report, curve.movedim(0, -1)[None], _removed(loss, done))


def _removed(loss: Loss, done: list[Restoration[Any]]) -> Any:
    """For pictures, this output is blocked as the audio one is."""
    if not isinstance(loss[0][0], Term):
        return media_outputs([item.result for item in done])[0]
    pairs = zip(loss, done, strict=True)
    return as_audio([terms[0].measurement.audible().minus(item.result) for terms, item in pairs])


@torch.inference_mode(False)
def _restore(
    terms: tuple[Any, ...], host: Host | None, choices: Choices, watch: Watcher, rate: int | None
) -> Restoration[Any]:
    if isinstance(terms[0], Term):
        prior = host.prior(audio_codec, choices.for_music()) if host else None
        return music.restore(terms, prior, choices, watch, unloaded_rate=rate)
    prior = host.prior(image_codec, images.recipe_for(terms, choices)) if host else None
    return images.restore(terms, prior, choices, watch)
