"""Unconditional diffusion models in pixel space, and the starter image prior."""

from pathlib import Path

import torch

from ..core.errors import GeodesicError
from ..image.guide.image_guide import ImageCodec
from . import hub
from .checkpoint import Checkpoint, Prompt

STATED = (
    "highest_start",
    "highest_fill_start",
    "highest_guess_start",
    "fill_reach",
    "knows_colour",
    "temperature",
)
"""A folder's index may state these fields of `ImageCodec`, each with an underscore before it."""


class PixelCheckpoint(Checkpoint):
    """An unconditional diffusion model of RGB pixels, such as a DDPM: one UNet and its schedule."""

    catalogue = hub.Catalogue(
        starter=Path(__file__).parent / "starter_image",
        published=("google/ddpm-celebahq-256", "google/ddpm-cifar10-32"),
    )

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        is_plain = self.components.keys() == {"unet", "scheduler"}
        if not is_plain or {self.settings("unet")[f"{e}_channels"] for e in ("in", "out")} != {3}:
            raise GeodesicError(
                f"{folder} is not a pixel-space model: its {hub.INDEX} must list a scheduler and a "
                "unet of three channels, and no more. Latent models have ComfyUI's own loaders."
            )

    @property
    def empty_prompt(self) -> Prompt:
        return Prompt.blank()

    def codec(self, device: torch.device) -> ImageCodec:
        """Make the codec, whose latent is the pixels themselves on `device`."""
        settings, index = self.settings("unet"), hub.read_json(self.folder / hub.INDEX)
        return ImageCodec(
            encode=lambda pixels: pixels.to(device),
            decode=lambda latent: latent,
            multiple=2 ** (len(settings["block_out_channels"]) - 1),
            tile=int(torch.tensor(settings["sample_size"]).min()),
            is_pixels=True,
            **{name: index[f"_{name}"] for name in STATED if f"_{name}" in index},
        )
