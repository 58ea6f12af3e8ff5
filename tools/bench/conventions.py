"""A music model's round trip, and the two conventions that its published files leave open."""

from statistics import fmean

import torch
from torch import Tensor
from torch.nn.functional import pad

from geodesic_guidance.audio.dsp import mel
from geodesic_guidance.audio.guide.mel_guide import MelCodec
from geodesic_guidance.evaluate import audio_metrics
from geodesic_guidance.evaluate.tables import Table
from geodesic_guidance.guidance.schedule import descend, seeded_noise
from geodesic_guidance.priors.music import MusicCheckpoint
from geodesic_guidance.priors.standalone import StandalonePrior, music_prior

CHANNELS_PER_HEAD = 32
"""In the original UNet. The published configs say eight heads everywhere instead."""


def centred(waveform: Tensor) -> Tensor:
    """The mel as AudioLDM2's inference code pads it: half a hop earlier than its training code."""
    return mel.log_mel(pad(waveform, (mel.HOP // 2, 0), mode="reflect")[:, : waveform.shape[-1]])


def denoising_error(prior: StandalonePrior[MelCodec], log_mels: list[Tensor]) -> float:
    """The mean squared error of ε, as in training, at eight levels under the same noise."""
    errors = []
    for seed, latent in enumerate(map(prior.codec.encode, log_mels)):
        noise = seeded_noise(latent, seed)
        for draw, level in enumerate(descend(prior.levels, 8)[:-1]):
            estimate = prior.denoise(latent + level.s * noise(draw), level)
            errors.append(((estimate - latent) / level.s).square().mean().item())
    return fmean(errors)


@torch.no_grad()
def conventions(checkpoint: MusicCheckpoint, waveforms: list[Tensor]) -> Table:
    prior, log_mels = music_prior(checkpoint), [mel.log_mel(w) for w in waveforms]
    decoded = [prior.codec.decode(prior.codec.encode(m)) for m in log_mels]
    vocoded = [prior.codec.vocode(m).cpu() for m in decoded]
    results = {
        "round trip: mel error, nepers": fmean(
            (a.cpu() - b).abs().mean().item() for a, b in zip(decoded, log_mels, strict=True)
        ),
        "round trip: LSD of the waveform": fmean(map(audio_metrics.lsd, waveforms, vocoded)),
        "denoising error: as the pack runs it": denoising_error(prior, log_mels),
        "denoising error: centred STFT": denoising_error(prior, [centred(w) for w in waveforms]),
    }
    heads = [
        max(1, n // CHANNELS_PER_HEAD) for n in checkpoint.settings("unet")["block_out_channels"]
    ]
    other = StandalonePrior(
        checkpoint, checkpoint.empty_prompt, checkpoint.unet(attention_head_dim=heads), prior.codec
    )
    results[f"denoising error: heads {heads}"] = denoising_error(other, log_mels)
    return [{"check": name, "lower is better": f"{value:.5f}"} for name, value in results.items()]
