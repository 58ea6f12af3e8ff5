"""A diffusers folder, loaded component by component.

diffusers' audio pipelines fail on current transformers, and would load the text encoders.
"""

import importlib
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import torch
from torch import Tensor, nn

from ..core.errors import GeodesicError
from . import hub

SAFE_UNPICKLING = "2.6"
"""Both libraries read a .bin by `torch.load(weights_only=True)`, which could be made to run code
before this version of torch (CVE-2025-32434)."""
SMALL_BYTES = 50 * 10**6
"""A UNet with weights up to this size, such as a starter's, gains no speed from 16 bits."""

# The index names classes, but only these are ever built: a folder cannot bring code of its own.
_LIBRARIES = {
    "AudioLDM2UNet2DConditionModel": "diffusers",
    "UNet2DConditionModel": "diffusers",
    "UNet2DModel": "diffusers",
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
    """T5's vector for each token, (B, tokens, width). Only AudioLDM2 has them."""

    @classmethod
    def blank(cls) -> "Prompt":
        """Return the placeholder for a model that takes no prompt."""
        return cls(torch.zeros(1, 1, 1))


class Unet(nn.Module):
    """A diffusers UNet behind one signature, whichever kind of prompt it takes, if any."""

    def __init__(self, network: Any, takes_prompts: bool) -> None:
        super().__init__()
        self.network, self.takes_prompts = network, takes_prompts

    @property
    def dtype(self) -> torch.dtype:
        return next(self.parameters()).dtype

    def forward(
        self, x: Tensor, t: Tensor, context: Tensor, t5_states: Tensor | None = None, **_: object
    ) -> Tensor:
        """Predict ε or v, shaped as the noisy latent `x`, at the timesteps `t`.

        The signature is ComfyUI's, which also passes options meant for its own networks.
        """
        given, own = x.dtype, self.dtype
        x = x.to(own, memory_format=torch.channels_last)
        if t5_states is not None:
            output = self.network(x, t, context.to(own), encoder_hidden_states_1=t5_states.to(own))
        elif self.takes_prompts:
            output = self.network(x, t, None, class_labels=context[:, 0].to(own))
        else:
            output = self.network(x, t, None)
        prediction: Tensor = output.sample
        return prediction.to(given).contiguous()


@dataclass(frozen=True)
class Checkpoint(ABC):
    """A pretrained model on disk, as a folder in diffusers' layout.

    It reads settings and builds networks on request, and keeps none of their weights. A subclass
    stands for one family of models, and its `catalogue` lists those that are known by name.
    """

    catalogue: ClassVar[hub.Catalogue]

    folder: Path

    @cached_property
    def components(self) -> dict[str, str]:
        """The class name of each component that the folder's index lists."""
        return hub.components(self.folder)

    def settings(self, component: str, file: str = "config.json") -> dict[str, Any]:
        """Read a component's JSON configuration."""
        path = hub.subfolder(self.folder, component) / file
        return hub.read_json(path)

    def weight_files(self, *networks: str) -> list[Path]:
        """List the files that these networks are read from, whatever their format."""
        return [file for name in networks for file in hub.weight_files(self.folder, name)]

    @property
    def is_large(self) -> bool:
        """Whether 16 bits make it faster. A starter's time goes to overhead, and not arithmetic."""
        return sum(file.stat().st_size for file in self.weight_files("unet")) > SMALL_BYTES

    @property
    def takes_prompts(self) -> bool:
        return "text_encoder" in self.components

    @property
    @abstractmethod
    def empty_prompt(self) -> Prompt:
        """The conditioning when there is no prompt."""

    @cached_property
    def _scheduler(self) -> Any:
        from diffusers import DDIMScheduler

        return DDIMScheduler.from_config(self.settings("scheduler", "scheduler_config.json"))

    @property
    def predicts_v(self) -> bool:
        """Whether the UNet predicts the velocity v = a·ε − s·x0, and not the noise ε."""
        kind = self._scheduler.config.prediction_type
        if kind not in ("epsilon", "v_prediction"):
            raise GeodesicError(f"{self.folder} predicts {kind}. Choose an ε or v model.")
        return bool(kind == "v_prediction")

    def clipped(self, estimate: Tensor) -> Tensor:
        """Clamp an estimate of x0, if the scheduler's `clip_sample` asks for that."""
        config = self._scheduler.config
        bound = config.clip_sample_range
        return estimate.clamp(-bound, bound) if config.clip_sample else estimate

    @cached_property
    def sigmas(self) -> Tensor:
        """k-diffusion's σ = √((1 − ᾱ)/ᾱ) for each timestep, quietest first."""
        alpha_bar: Tensor = self._scheduler.alphas_cumprod.double()
        return ((1 - alpha_bar) / alpha_bar).sqrt().float()

    @torch.inference_mode(False)
    def load(self, component: str, dtype: torch.dtype = torch.float32, **overrides: Any) -> Any:
        """Build one component on the CPU, frozen. `overrides` replace its stored settings."""
        name, folder = self.components[component], hub.subfolder(self.folder, component)
        if name not in _LIBRARIES:
            raise GeodesicError(
                f"{self.folder} has a {name} as its {component}, which is not supported. "
                f"Choose a model such as {self.catalogue.default}."
            )
        is_pickled = any(file.suffix == ".bin" for file in self.weight_files(component))
        if is_pickled and torch.__version__ < SAFE_UNPICKLING:
            raise GeodesicError(
                f"The {component} in {folder} has only .bin weights, which torch "
                f"{torch.__version__} cannot read safely. Update torch to {SAFE_UNPICKLING} or "
                "newer, or choose a model with safetensors weights."
            )
        kind = getattr(importlib.import_module(_LIBRARIES[name]), name)
        try:
            network = kind.from_pretrained(
                folder, torch_dtype=dtype, use_safetensors=not is_pickled, **overrides
            )
        except Exception as error:
            doubt = ", or hold more than weights, which is refused" if is_pickled else ""
            raise GeodesicError(
                f"Could not load the {component}; its files may be cut short{doubt}. "
                f"Put whole copies in {folder}. ({error})"
            ) from error
        return network.eval().requires_grad_(False)

    @torch.inference_mode(False)
    def unet(self, dtype: torch.dtype = torch.float32, **overrides: Any) -> Unet:
        """Load the denoising network."""
        network = self.load("unet", dtype, **overrides).to(memory_format=torch.channels_last)
        return Unet(network, self.takes_prompts)
