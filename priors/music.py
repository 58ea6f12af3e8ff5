"""AudioLDM2, MusicLDM and the starter music prior."""

from collections.abc import Callable
from contextlib import nullcontext
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from ..audio.dsp import mel
from ..audio.guide.mel_guide import MelCodec
from ..audio.guide.view import FRAMES_PER_LATENT
from ..core.errors import GeodesicError
from . import hub
from .checkpoint import Checkpoint, Prompt
from .decoder import streamline
from .precision import has_bfloat16
from .text import encode_prompt


class Autoencoder(nn.Module):
    """A mel model's VAE and vocoder, in float32. Its latents are not yet scaled for the UNet.

    With `half`, a decode that only guides runs in bfloat16 where that is faster. One that is
    rendered never does, since a log-mel of 8 bits is off by a third of a decibel.
    """

    def __init__(self, vae: Any, vocoder: Any, half: bool = False) -> None:
        super().__init__()
        self.guides_in_half = half
        streamline(vae.decoder)
        self.vae, self.vocoder = vae.to(memory_format=torch.channels_last), vocoder

    def encode(self, log_mel: Tensor) -> Tensor:
        """Map a log-mel, (B, frames, bands), to its likeliest latent, (B, C, frames/4, bands/4)."""
        latent: Tensor = self.vae.encode(log_mel[:, None].to(self.vae.device)).latent_dist.mode()
        return latent.contiguous()

    def decode(self, latent: Tensor) -> Tensor:
        """Map a latent back to a log-mel, (B, frames, bands), differentiably."""
        device = self.vae.device
        is_half = self.guides_in_half and latent.requires_grad and has_bfloat16(device)
        with torch.autocast(device.type, torch.bfloat16) if is_half else nullcontext():
            log_mel: Tensor = self.vae.decode(latent.to(device, torch.float32)).sample
        return log_mel[:, 0].float()

    def vocode(self, log_mel: Tensor) -> Tensor:
        """Map a log-mel to a mono waveform at 16 kHz, (B, 160·frames), differentiably."""
        waveform: Tensor = self.vocoder(log_mel)
        return waveform[:, : log_mel.shape[1] * mel.HOP]


class MusicCheckpoint(Checkpoint):
    """A latent diffusion model of log-mel spectrograms: a UNet, a VAE and a vocoder."""

    catalogue = hub.Catalogue(
        starter=Path(__file__).parent / "starter_music",
        published=(
            "cvssp/audioldm2-music",
            "cvssp/audioldm2",
            "cvssp/audioldm2-large",
            "ucsd-reach/musicldm",
        ),
    )

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        if not {"unet", "vae", "vocoder", "scheduler"} <= self.components.keys():
            raise GeodesicError(
                f"{folder} is not an AudioLDM2 or MusicLDM model: its {hub.INDEX} must list "
                "a unet, a vae, a vocoder and a scheduler."
            )

    @cached_property
    def empty_prompt(self) -> Prompt:
        """The empty text through the whole stack, as diffusers has it. Zeros are not the same."""
        return encode_prompt(self, "")

    def prompt(self, text: str) -> Prompt:
        """Encode `text` as the UNet's conditioning."""
        return encode_prompt(self, text) if text else self.empty_prompt

    @property
    def scaling_factor(self) -> float:
        """The factor that takes the VAE's latents to the scale that the UNet was trained on."""
        return float(self.settings("vae")["scaling_factor"])

    @torch.inference_mode(False)
    def autoencoder(self, half: bool = False) -> Autoencoder:
        """Load the VAE and the vocoder."""
        return Autoencoder(self.load("vae"), self.load("vocoder"), half)

    def codec(
        self,
        encode: Callable[[Tensor], Tensor],
        decode: Callable[[Tensor], Tensor],
        vocode: Callable[[Tensor], Tensor],
    ) -> MelCodec:
        """Make the codec from an `Autoencoder`'s three maps, however the host runs them."""
        scale = self.scaling_factor
        frames = self.settings("unet")["sample_size"] * FRAMES_PER_LATENT
        return MelCodec(
            encode=lambda log_mel: encode(log_mel) * scale,
            decode=lambda latent: decode(latent / scale),
            vocode=vocode,
            window_seconds=frames * mel.HOP / mel.RATE,
            has_usable_waveform=not hub.read_json(self.folder / hub.INDEX).get("_small_vocoder"),
        )
