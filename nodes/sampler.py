"""GuidedSampler: the repair of a measurement, with every choice of method open."""

from functools import partial
from typing import Any, get_args

from comfy_api.latest import io

from ..audio.guide.losses import Term
from ..restore.recipes import MOST_STEPS, Choices, Keep, Render
from ..restore.sampling import Restoration
from . import plots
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
from .wired_model import CFG, WiredModel, prompt_input, without_model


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
                    CFG,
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
                prompt_input("positive"),
                prompt_input("negative"),
                io.Combo.Input(
                    "keep", options=list(get_args(Keep)), optional=True, tooltip=keep, advanced=True
                ),
            ],
            hidden=[io.Hidden.unique_id, io.Hidden.dynprompt],
            has_intermediate_output=True,
            outputs=[
                io.Audio.Output(),
                io.Image.Output(),
                io.String.Output("report"),
                io.Image.Output("loss_curve"),
                io.Audio.Output("removed", tooltip="The input minus the output."),
            ],
        )

    @classmethod
    def check_lazy_status(cls, loss: Loss, cfg: float, **inputs: Any) -> list[str]:
        model, settings = WiredModel.of(cls, inputs, cfg), without_model(inputs)
        # Here, and only here, ComfyUI gives a dynamic input's values together with their keys.
        settings["method"] = {name: value for name, (value, _) in settings["method"].items()}
        return model.to_load(loss, choices_of(**settings, is_prompted=model.is_prompted))

    @classmethod
    def execute(cls, loss: Loss, cfg: float, **inputs: Any) -> Any:
        model = WiredModel.of(cls, inputs, cfg)
        choices = choices_of(**without_model(inputs), is_prompted=model.is_prompted)
        done = model.restore(loss, choices)
        curves, method = [curve for item in done for curve in item.curves], _method(loss, choices)
        curve = plots.loss_curves(curves, method, plots.tasks_of(loss[0][0].measurement))
        report = join_reports([item.report for item in done])
        audio, image = media_outputs([item.result for item in done])
        if isinstance(audio, dict):
            audio[plots.METHOD] = method if curves else "signal processing"
        plot = curve.movedim(0, -1)[None]
        outputs = audio, image, report, plot, _removed(loss, done)
        return io.NodeOutput(*outputs, ui={"geodesic_report": [report]})


def _method(loss: Loss, choices: Choices) -> str:
    """The name of the method that samples, as its paper spells it."""
    is_audio = isinstance(loss[0][0], Term)
    recipe = choices.for_music() if is_audio else choices.for_images(by_network=False)
    return type(recipe.method).__name__


def _removed(loss: Loss, done: list[Restoration[Any]]) -> Any:
    """The input audio minus the output. For pictures it is blocked, as the audio output is."""
    if not isinstance(loss[0][0], Term):
        return media_outputs([item.result for item in done])[0]
    pairs = zip(loss, done, strict=True)
    return as_audio([terms[0].measurement.audible().minus(item.result) for terms, item in pairs])
