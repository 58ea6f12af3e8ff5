"""Diffusers checkpoints as ComfyUI's own MODEL, CLIP and VAE."""

from typing import Any

import torch
from comfy import conds, latent_formats, model_base, model_management, supported_models_base
from comfy.cli_args import args
from comfy.model_patcher import ModelPatcher
from comfy.utils import tiled_scale_multidim
from torch import Tensor

from ...audio.dsp import mel
from ...audio.guide.view import whole_log_mel
from ...priors.checkpoint import Checkpoint, Prompt
from ...priors.music import MusicCheckpoint
from ...priors.precision import for_denoiser

DECODER_BYTES = 250_000
"""For each latent element, in a forward pass of the published VAE decoder and vocoder."""


class WholePatcher(ModelPatcher):
    """diffusers' layers cannot cast their weights as they run, so they are all loaded or none."""

    def partially_load(self, device_to: Any, extra_memory: float = 0, **options: Any) -> Any:
        return super().partially_load(device_to, 1e32, **options)

    def partially_unload(self, *_: Any, **__: Any) -> int:
        return 0


class MelFormat(latent_formats.LatentFormat):
    """The latent of AudioLDM2 and MusicLDM: a mel spectrogram, four times smaller each way."""

    latent_channels = 8
    spacial_downscale_ratio = 4

    def __init__(self, scale_factor: float) -> None:
        self.scale_factor = scale_factor


class PixelFormat(latent_formats.LatentFormat):
    """The latent of a pixel-space model, which is the RGB picture itself."""

    latent_channels = 3
    spacial_downscale_ratio = 1
    latent_rgb_factors = torch.eye(3).tolist()


def _unet_dtype(checkpoint: Checkpoint) -> torch.dtype:
    """ComfyUI's choice, or bfloat16 on a processor that has it, which ComfyUI does not look for."""
    dtype = model_management.unet_dtype(supported_dtypes=[torch.float16, torch.float32])
    device = model_management.get_torch_device()
    is_free = dtype == torch.float32 and not (args.fp32_unet or args.force_fp32)
    if device.type == "cpu" and is_free and checkpoint.is_large:
        return for_denoiser(device)
    # ComfyUI may ask for fp8 storage, which only its own layers can compute from.
    return dtype if dtype.itemsize > 1 else torch.float32


class DiffusersModel(model_base.BaseModel):
    """A checkpoint's UNet and noise levels as a ComfyUI model, which any sampler can run."""

    def __init__(self, checkpoint: Checkpoint, latent_format: Any) -> None:
        config = supported_models_base.BASE({"disable_unet_model_creation": True})
        config.latent_format = latent_format
        kinds = model_base.ModelType
        super().__init__(config, kinds.V_PREDICTION if checkpoint.predicts_v else kinds.EPS)
        self.model_sampling.set_sigmas(checkpoint.sigmas)
        self.checkpoint = checkpoint
        self.diffusion_model = checkpoint.unet(_unet_dtype(checkpoint))
        # Pixel models work on 64 times the positions that ComfyUI's estimate has in mind.
        self.memory_usage_factor = 0.1 if isinstance(latent_format, PixelFormat) else 1.0

    def apply_model(self, *inputs: Any, **options: Any) -> Tensor:
        return self.checkpoint.clipped(super().apply_model(*inputs, **options))

    def extra_conds(self, **kwargs: Any) -> dict[str, Any]:
        states = {"c_crossattn": kwargs["cross_attn"], "t5_states": kwargs.get("t5_states")}
        return {key: conds.CONDRegular(value) for key, value in states.items() if value is not None}

    def patcher(self) -> ModelPatcher:
        devices = model_management.get_torch_device(), model_management.unet_offload_device()
        return WholePatcher(self, *devices)


def conditioning(prompt: Prompt) -> list[list[Any]]:
    return [[prompt.states, {} if prompt.t5_states is None else {"t5_states": prompt.t5_states}]]


class MusicClip:
    """What CLIPTextEncode needs. The text encoders are loaded for each prompt, then dropped."""

    def __init__(self, checkpoint: MusicCheckpoint) -> None:
        self.checkpoint = checkpoint

    def tokenize(self, text: str) -> str:
        return text

    def encode_from_tokens_scheduled(self, text: str) -> list[list[Any]]:
        return conditioning(self.checkpoint.prompt(text))


class MelVae:
    """What the audio VAE nodes need. Waveforms are (batch, samples, channels)."""

    audio_sample_rate = mel.RATE
    latent_channels = MelFormat.latent_channels
    vae_dtype = torch.float32

    def __init__(self, checkpoint: MusicCheckpoint) -> None:
        half = checkpoint.is_large and not (args.fp32_vae or args.force_fp32)
        self.checkpoint, self.first_stage_model = checkpoint, checkpoint.autoencoder(half)
        self.device = model_management.vae_device()
        offload = model_management.vae_offload_device()
        self.patcher = WholePatcher(self.first_stage_model, self.device, offload)

    def memory_used_decode(self, shape: torch.Size, dtype: torch.dtype) -> int:
        return DECODER_BYTES * shape[2:].numel()

    def encode(self, waveform: Tensor) -> Tensor:
        log_mel = whole_log_mel(waveform.float().mean(-1))
        self._load(DECODER_BYTES * log_mel.numel() // 16)
        return self.first_stage_model.encode(log_mel).to(model_management.intermediate_device())

    def decode(self, latent: Tensor) -> Tensor:
        self._load(len(latent) * self.memory_used_decode(latent.shape, self.vae_dtype))
        waveform = self.first_stage_model.vocode(self.first_stage_model.decode(latent))
        return waveform[..., None].to(model_management.intermediate_device())

    def decode_tiled(self, latent: Tensor, tile_x: int, overlap: int, **_: Any) -> Tensor:
        def decode(flat: Tensor) -> Tensor:
            return self.decode(flat.unflatten(1, (self.latent_channels, -1)).mT).mT

        waveform: Tensor = tiled_scale_multidim(
            latent.mT.flatten(1, 2), decode, (tile_x,), overlap, 4 * mel.HOP, out_channels=1
        )
        return waveform.mT

    def _load(self, working_bytes: int) -> None:
        model_management.load_models_gpu([self.patcher], memory_required=working_bytes)
