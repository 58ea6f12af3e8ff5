"""An AudioLDM2 or MusicLDM folder, loaded component by component.

diffusers' pipelines for both fail on current transformers, and would load the text encoders.
"""

import importlib
import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from ..audio import mel
from ..audio.view import FRAMES_PER_LATENT
from ..guidance.errors import GeodesicError
from . import hub

# The index names classes, but only these are ever built: a folder cannot bring code of its own.
_LIBRARIES = {
    "AudioLDM2UNet2DConditionModel": "diffusers",
    "UNet2DConditionModel": "diffusers",
    "AudioLDM2ProjectionModel": "diffusers",
    "AutoencoderKL": "diffusers",
    "SpeechT5HifiGan": "transformers",
    "ClapModel": "transformers",
    "T5EncoderModel": "transformers",
    "GPT2Model": "transformers",
    "GPT2LMHeadModel": "transformers",
}


class Prompt(NamedTuple):
    """One encoded prompt, unpadded."""

    states: Tensor
    """GPT-2's eight vectors (AudioLDM2) or CLAP's one (MusicLDM), (B, _, width)."""
    t5_states: Tensor | None = None


class Unet(nn.Module):
    """One call for the three kinds of conditioning."""

    def __init__(self, network: Any, takes_prompts: bool) -> None:
        super().__init__()
        self.network, self.takes_prompts = network, takes_prompts

    @property
    def dtype(self) -> torch.dtype:
        return next(self.parameters()).dtype

    def forward(
        self, x: Tensor, t: Tensor, context: Tensor, t5_states: Tensor | None = None, **_: object
    ) -> Tensor:
        """The signature is ComfyUI's, which also passes options meant for its own networks."""
        if t5_states is not None:
            output = self.network(x, t, context, encoder_hidden_states_1=t5_states)
        elif self.takes_prompts:
            output = self.network(x, t, None, class_labels=context[:, 0])
        else:
            output = self.network(x, t, None)
        prediction: Tensor = output.sample
        return prediction


class Codec(nn.Module):
    """Log-mel ↔ latent, and log-mel → waveform, in float32. Latents are not yet scaled."""

    def __init__(self, vae: Any, vocoder: Any) -> None:
        super().__init__()
        self.vae, self.vocoder = vae, vocoder

    def encode(self, log_mel: Tensor) -> Tensor:
        latent: Tensor = self.vae.encode(log_mel[:, None].to(self.vae.device)).latent_dist.mode()
        return latent

    def decode(self, latent: Tensor) -> Tensor:
        log_mel: Tensor = self.vae.decode(latent.to(self.vae.device, torch.float32)).sample
        return log_mel[:, 0]

    def vocode(self, log_mel: Tensor) -> Tensor:
        waveform: Tensor = self.vocoder(log_mel)
        return waveform[:, : log_mel.shape[1] * mel.HOP]


@dataclass(frozen=True)
class Checkpoint:
    folder: Path

    def __post_init__(self) -> None:
        if not {"unet", "vae", "vocoder", "scheduler"} <= self.components.keys():
            raise GeodesicError(
                f"{self.folder} is not an AudioLDM2 or MusicLDM model: its {hub.INDEX} must list "
                "a unet, a vae, a vocoder and a scheduler."
            )

    @cached_property
    def components(self) -> dict[str, str]:
        return hub.components(self.folder)

    def settings(self, file: str) -> dict[str, Any]:
        settings: dict[str, Any] = json.loads((self.folder / file).read_bytes())
        return settings

    @property
    def takes_prompts(self) -> bool:
        return "text_encoder" in self.components

    @cached_property
    def has_good_vocoder(self) -> bool:
        return not self.settings(hub.INDEX).get("_small_vocoder")

    @cached_property
    def window_seconds(self) -> float:
        latent_frames = int(self.settings("unet/config.json")["sample_size"])
        return latent_frames * FRAMES_PER_LATENT * mel.HOP / mel.RATE

    @cached_property
    def scaling_factor(self) -> float:
        return float(self.settings("vae/config.json")["scaling_factor"])

    @cached_property
    def _scheduler(self) -> Any:
        from diffusers import DDIMScheduler

        return DDIMScheduler.from_config(self.settings("scheduler/scheduler_config.json"))

    @property
    def predicts_v(self) -> bool:
        return bool(self._scheduler.config.prediction_type == "v_prediction")

    @cached_property
    def sigmas(self) -> Tensor:
        """k-diffusion's σ for each timestep."""
        alpha_bar: Tensor = self._scheduler.alphas_cumprod.double()
        return ((1 - alpha_bar) / alpha_bar).sqrt().float()

    def load(self, component: str, dtype: torch.dtype = torch.float32) -> Any:
        name = self.components[component]
        if name not in _LIBRARIES:
            raise GeodesicError(
                f"{self.folder} has a {name} as its {component}, which is not supported. "
                f"Choose a music model such as {hub.DEFAULT}."
            )
        kind = getattr(importlib.import_module(_LIBRARIES[name]), name)
        try:
            with torch.inference_mode(False):
                network = kind.from_pretrained(
                    self.folder / component, torch_dtype=dtype, use_safetensors=True
                )
        except Exception as error:
            raise GeodesicError(
                f"Could not load the {component}; its files may be cut short. "
                f"Put whole copies in {self.folder / component}. ({error})"
            ) from error
        return network.eval().requires_grad_(False)

    def unet(self, dtype: torch.dtype = torch.float32) -> Unet:
        network = self.load("unet", dtype).to(memory_format=torch.channels_last)
        return Unet(network, self.takes_prompts)

    def codec(self) -> Codec:
        return Codec(self.load("vae"), self.load("vocoder"))
