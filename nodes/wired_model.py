"""A node's optional model: when its loader must run, and the repair with or without it."""

import math
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple, Self

import torch
from comfy_api.latest import io

from ..audio.guide.losses import Term
from ..audio.guide.mel_guide import MelCodec
from ..core.errors import GeodesicError
from ..restore import images, music
from ..restore.recipes import Choices, Recipe
from ..restore.sampling import Restoration, Watcher
from .host.codecs import audio_codec, image_codec
from .host.progress import Progress
from .host.prompts import Prompts
from .host.sampling import HostPrior
from .sockets import Loss

MODEL_INPUTS = ("model", "vae", "positive", "negative")
CFG = 3.5

_PROMPT_HELP = {
    "positive": "The prompt. This pack's own loaders need none.",
    "negative": "What to steer away from.",
}


def prompt_input(name: str) -> io.Input:
    return io.Conditioning.Input(name, optional=True, lazy=True, tooltip=_PROMPT_HELP[name])


def without_model(inputs: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in inputs.items() if name not in MODEL_INPUTS}


def _unloaded_rate(node: type[io.ComfyNode]) -> int | None:
    """The sample rate of the wired VAE, if the kind of its loader tells that before it has run."""
    graph = node.hidden.dynprompt
    loader, _ = graph.get_node(node.hidden.unique_id)["inputs"]["vae"]
    return MelCodec.rate if graph.get_node(loader)["class_type"] == "AudioLDM2Loader" else None


class WiredModel(NamedTuple):
    """A node's model, VAE and prompts.

    ComfyUI passes None for a lazy input that is wired and has not run, and leaves out one that is
    not wired.
    """

    wires: dict[str, Any]
    rate: int | None
    """The sample rate of a model that is not loaded, where its loader tells that."""
    cfg: float

    @classmethod
    def of(cls, node: type[io.ComfyNode], inputs: Mapping[str, Any], cfg: float = CFG) -> Self:
        if ("model" in inputs) != ("vae" in inputs):
            raise GeodesicError("Wire both model and vae, or neither to repair without a model.")
        if "vae" not in inputs:
            return cls({}, None, cfg)
        wires = {name: inputs[name] for name in MODEL_INPUTS if name in inputs}
        return cls(wires, _unloaded_rate(node) if wires["vae"] is None else None, cfg)

    @property
    def unloaded(self) -> list[str]:
        """The inputs that are wired and have not run."""
        return [name for name, value in self.wires.items() if value is None]

    @property
    def prompts(self) -> Prompts | None:
        """The conditioning, if the model is loaded."""
        model, _, positive, negative = map(self.wires.get, MODEL_INPUTS)
        return Prompts.of(model, positive, negative, self.cfg) if model else None

    @property
    def is_prompted(self) -> bool:
        """Whether the prompt is the user's own. One that has not run yet may be."""
        if self.unloaded:
            return "positive" in self.wires
        return (prompts := self.prompts) is not None and prompts.are_chosen

    def to_load(self, loss: Loss, choices: Choices) -> list[str]:
        """The inputs that must still run. A loader runs only for a job that has a use for it."""
        needs = (
            music.needs_prior(terms[0].measurement, choices, self.rate or math.inf)
            if isinstance(terms[0], Term)
            else images.needs_prior(terms, choices)
            for terms in loss
        )
        return self.unloaded if self.unloaded and any(needs) else []

    def restore(self, loss: Loss, choices: Choices) -> list[Restoration[Any]]:
        """Restore each item of the batch, under one progress bar."""
        if empty := self.to_load(loss, choices):
            raise GeodesicError(
                f"The node wired to {empty[0]} gave no output. Check its model file."
            )
        prompts = None if self.unloaded else self.prompts
        progress = Progress(self.wires["model"] if prompts else None, len(loss))
        return [
            self._restore(terms, prompts, choices, partial(progress.show, index))
            for index, terms in enumerate(loss)
        ]

    @torch.inference_mode(False)
    def _restore(
        self, terms: tuple[Any, ...], prompts: Prompts | None, choices: Choices, watch: Watcher
    ) -> Restoration[Any]:
        def prior(codec: Callable[[Any, Any], Any], recipe: Recipe) -> HostPrior[Any] | None:
            model, vae = self.wires.get("model"), self.wires.get("vae")
            return HostPrior(model, vae, codec(model, vae), recipe, prompts) if prompts else None

        if isinstance(terms[0], Term):
            audio = prior(audio_codec, choices.for_music())
            return music.restore(terms, audio, choices, watch, unloaded_rate=self.rate)
        picture = prior(image_codec, images.recipe_for(terms, choices))
        return images.restore(terms, picture, choices, watch)
