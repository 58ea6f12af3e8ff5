"""A VAE of ComfyUI's as a differentiable codec, in the units that the sampling loop sees."""

from collections.abc import Callable
from typing import Any

import torch
from comfy import model_management
from comfy.ldm.ace.vae.music_dcae_pipeline import MusicDCAE
from comfy.pixel_space_convert import PixelspaceConversionVAE
from torch import Tensor

from ...audio.guide.mel_guide import MelCodec
from ...audio.guide.wave_guide import WaveCodec
from ...core.errors import GeodesicError
from ...image.guide.image_guide import ImageCodec
from ...priors.music import Autoencoder
from ...priors.pixels import PixelCheckpoint
from ...priors.prior import AudioCodec
from . import decoders
from .native import MelVae

SMALL_FORMATS = ("SD15",)
"""Latent formats of models trained at 512 pixels; the others' is taken as 1024."""
AUDIO_LOADERS = "Load AudioLDM2 or MusicLDM, or Load Checkpoint with Stable Audio Open or ACE-Step"
IMAGE_LOADERS = "Load Checkpoint with SD 1.5, SDXL or Flux, or Load Pixel-Space Model"


def audio_codec(model: Any, vae: Any) -> AudioCodec:
    _require_matching(model, vae)
    if isinstance(vae, MelVae):
        return _mel_codec(model, vae)
    if not _is_for_audio(vae):
        raise _mismatch(vae, "audio", AUDIO_LOADERS)
    if vae.output_channels != 2:
        raise _mismatch(vae, "stereo audio", AUDIO_LOADERS)
    return WaveCodec(*_maps(model, vae), vae.audio_sample_rate, vae.downscale_ratio)


def image_codec(model: Any, vae: Any) -> ImageCodec:
    _require_matching(model, vae)
    if isinstance(vae, MelVae) or (vae.latent_dim, vae.output_channels) != (2, 3):
        raise _mismatch(vae, "still pictures", IMAGE_LOADERS)
    if isinstance(checkpoint := getattr(model.model, "checkpoint", None), PixelCheckpoint):
        return checkpoint.codec(model.load_device)
    is_small = type(model.get_model_object("latent_format")).__name__ in SMALL_FORMATS
    return ImageCodec(
        *_maps(model, vae),
        multiple=2 * vae.downscale_ratio,
        tile=512 if is_small else 1024,
        is_pixels=isinstance(vae.first_stage_model, PixelspaceConversionVAE),
        downscale=vae.downscale_ratio,
    )


def _mismatch(vae: Any, needed: str, loaders: str) -> GeodesicError:
    return GeodesicError(
        f"The task needs a model for {needed}, and the one that is wired is for {_medium(vae)}. "
        f"Use {loaders}, or unwire model and vae to repair without one."
    )


def _medium(vae: Any) -> str:
    """Say in plain words what a VAE encodes."""
    if isinstance(vae, MelVae):
        return "music"
    if _is_for_audio(vae):
        return "stereo audio" if vae.output_channels == 2 else "another kind of audio or data"
    if vae.latent_dim == 2:
        return "pictures" if vae.output_channels == 3 else "another kind of picture or data"
    return "video or 3D"


def _is_for_audio(vae: Any) -> bool:
    return vae.latent_dim == 1 or isinstance(vae.first_stage_model, MusicDCAE)


def _require_matching(model: Any, vae: Any) -> None:
    if vae is None or vae.first_stage_model is None:
        raise GeodesicError("The checkpoint has no VAE. Load one with Load VAE.")
    channels = model.get_model_object("latent_format").latent_channels
    if vae.latent_channels != channels:
        raise GeodesicError(
            f"The model has {channels} latent channels and the VAE {vae.latent_channels}. "
            "Wire the VAE that belongs to the model."
        )


def _resident(vae: Any, function: decoders.Map) -> Callable[[Tensor], Tensor]:
    """During sampling the VAE is loaded already, with room kept for the backward pass."""

    def call(x: Tensor) -> Tensor:
        if not x.requires_grad and vae.patcher not in model_management.loaded_models():
            with torch.inference_mode():
                model_management.load_models_gpu([vae.patcher], force_full_load=True)
        return decoders.run(vae, function, x.to(vae.device))

    return call


def _mel_codec(model: Any, vae: MelVae) -> MelCodec:
    maps = Autoencoder.encode, Autoencoder.decode, Autoencoder.vocode
    encode, decode, vocode = (_resident(vae, function) for function in maps)
    device = model.load_device
    return vae.checkpoint.codec(
        lambda x: encode(x).to(device),
        lambda x: decode(x).to(device),
        lambda x: vocode(x).to(device),
    )


def _maps(model: Any, vae: Any) -> tuple[Callable[[Tensor], Tensor], Callable[[Tensor], Tensor]]:
    """Encode and decode. `VAE.decode` itself clamps, reloads models and tiles without gradients."""
    latent_format = model.get_model_object("latent_format")
    raw_decode = _resident(vae, _decode)
    is_image = vae.output_channels == 3

    def encode(media: Tensor) -> Tensor:
        # Stable Audio's encoder draws noise, and the same seed must give the same result.
        devices = [vae.device] if vae.device.type == "cuda" else []
        with torch.inference_mode(), torch.random.fork_rng(devices):
            torch.manual_seed(0)
            latent = vae.encode((media / 2 + 0.5 if is_image else media).movedim(1, -1))
        encoded: Tensor = latent_format.process_in(
            latent.to(model.load_device, torch.float32, copy=True)
        )
        return encoded

    def decode(latent: Tensor) -> Tensor:
        return raw_decode(latent_format.process_out(latent)).to(model.load_device)

    return encode, decode


def _decode(network: Any, latent: Tensor) -> Tensor:
    """`MusicDCAE.decode` and its vocoder's are both under no_grad; the modules inside are not."""
    if not isinstance(network, MusicDCAE):
        return network.decode(latent)
    unit = network.dcae.decoder(latent / network.scale_factor + network.shift_factor) / 2 + 0.5
    log_mel = network.min_mel_value + unit * (network.max_mel_value - network.min_mel_value)
    return network.vocoder(log_mel.flatten(0, 1)).view(len(latent), 2, -1)
