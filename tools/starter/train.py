"""Train one network of the starter music prior, going on from the weights in the folder.

Order: vae, then unet; vocoder at any time. A new VAE needs a new UNet.
"""

import argparse
import copy
import json
import random
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import l1_loss, mse_loss
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

from geodesic_guidance.audio import mel

from . import models
from .corpus import Corpus
from .muon import Muon

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
CHECKPOINT_SECONDS = 180
TYPICAL_MEL = -5.0
LATENT_NOISE = 0.05


def resume(fresh: Any, folder: Path) -> Any:
    network = type(fresh).from_pretrained(folder) if folder.exists() else fresh
    return network.float().to(DEVICE)


def fit(network: Any, loss: Callable[[], Tensor], rate: float, minutes: float, folder: Path) -> None:
    """Warm up, hold, then decay to zero as the time runs out. Saves a moving average."""
    optimiser = Muon(network.train())
    average = AveragedModel(network, multi_avg_fn=get_ema_multi_avg_fn(0.99))
    spent, saved, step, recent = 0.0, 0.0, 0, []
    while spent < 60 * minutes:
        began = time.process_time() if DEVICE.type == "cpu" else time.monotonic()
        value = loss()
        network.zero_grad()
        value.backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        step += 1
        optimiser.step(rate * min(step / 50, 1, (1 - spent / (60 * minutes)) / 0.7))
        average.update_parameters(network)
        recent.append(value.item())
        spent += (time.process_time() if DEVICE.type == "cpu" else time.monotonic()) - began
        if spent - saved > CHECKPOINT_SECONDS or spent >= 60 * minutes:
            copy.deepcopy(average.module).half().save_pretrained(folder)
            print(f"{spent / 60:.0f} min, step {step}: {sum(recent) / len(recent):.4f}", flush=True)
            saved, recent = spent, []


def mels(corpus: Corpus, count: int, frames: int) -> Tensor:
    return mel.log_mel(corpus.clips(count, frames).to(DEVICE))[:, None]


def train_vae(corpus: Corpus, folder: Path, minutes: float) -> None:
    """A fixed posterior width keeps strong features strong, which suits a small denoiser."""
    fresh = models.vae()
    with torch.no_grad():
        first = fresh.encoder.conv_in
        first.weight /= 2
        first.bias -= TYPICAL_MEL * first.weight.sum((1, 2, 3))
        fresh.decoder.conv_out.bias.fill_(TYPICAL_MEL)
    vae = resume(fresh, folder / "vae")

    def loss() -> Tensor:
        target = mels(corpus, *random.choice([(6, 64), (3, 128), (2, 256)]))
        posterior = vae.encode(target).latent_dist
        decoded = vae.decode(posterior.mean + LATENT_NOISE * torch.randn_like(posterior.mean))
        width = (posterior.logvar - torch.tensor(LATENT_NOISE**2).log()).abs().mean()
        return l1_loss(decoded.sample, target) + 0.01 * (posterior.mean.square().mean() + width)

    fit(vae, loss, 6e-3, minutes, folder / "vae")
    with torch.no_grad():
        latents = vae.encode(mels(corpus, 64, 256)).latent_dist.mean
    vae.register_to_config(scaling_factor=1 / latents.std().item())
    vae.save_config(folder / "vae")


def train_vocoder(corpus: Corpus, folder: Path, minutes: float) -> None:
    """Spectral losses only: an adversary would need a GPU."""
    fresh = models.vocoder()
    fresh.mean.fill_(TYPICAL_MEL)
    fresh.scale.fill_(2.0)
    vocoder = resume(fresh, folder / "vocoder")

    def log_spectrum(waveform: Tensor, size: int) -> Tensor:
        window = torch.hann_window(size, device=DEVICE)
        spectrum = torch.stft(waveform, size, window=window, return_complex=True)
        return (spectrum.abs() + 1e-4).log()

    def loss() -> Tensor:
        clips = corpus.clips(8, 48).to(DEVICE)
        target = mel.log_mel(clips)
        voiced = vocoder(target)
        fine = sum(l1_loss(log_spectrum(voiced, n), log_spectrum(clips, n)) for n in (256, 1024))
        return l1_loss(mel.log_mel(voiced), target) + fine / 2

    fit(vocoder, loss, 3e-3, minutes, folder / "vocoder")


def train_unet(corpus: Corpus, folder: Path, minutes: float) -> None:
    vae = resume(models.vae(), folder / "vae")
    unet = resume(models.unet(), folder / "unet").to(memory_format=torch.channels_last)
    scheduler = models.scheduler()
    scheduler.save_pretrained(folder / "scheduler")
    write_index(folder)

    @torch.no_grad()
    def encode() -> Tensor:
        return vae.encode(mels(corpus, 1, 1024)).latent_dist.mean[0] * vae.config.scaling_factor

    # Encoding costs as much as a training step's share, so each clip serves several steps.
    pool = [encode() for _ in range(300)]

    def loss() -> Tensor:
        pool[random.randrange(len(pool))] = encode()
        frames = random.choice([64, 128, 128, 256])
        clips = random.sample(pool, 1280 // frames)
        clean = torch.stack([c.narrow(1, random.randint(0, 256 - frames), frames) for c in clips])
        strata = (torch.arange(len(clean)) + torch.rand(len(clean))) / len(clean)
        # Restoration spends its steps at low and middle noise, so training does too.
        t = (1000 * strata**1.4).long().clamp(max=999).to(DEVICE)
        noise = torch.randn_like(clean)
        predicted = unet(scheduler.add_noise(clean, noise, t), t, None).sample
        return mse_loss(predicted, scheduler.get_velocity(clean, noise, t))

    fit(unet, loss, 2.5e-3, minutes, folder / "unet")


def write_index(folder: Path) -> None:
    index = {
        "_class_name": "AudioLDM2Pipeline",
        "_small_vocoder": True,
        "scheduler": ["diffusers", "DDIMScheduler"],
        "unet": ["audioldm2", "AudioLDM2UNet2DConditionModel"],
        "vae": ["diffusers", "AutoencoderKL"],
        "vocoder": ["transformers", "SpeechT5HifiGan"],
    }
    (folder / "model_index.json").write_text(json.dumps(index, indent=2) + "\n")


def main() -> None:
    trainers = {"vae": train_vae, "vocoder": train_vocoder, "unet": train_unet}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("network", choices=trainers)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--minutes", type=float, required=True, help="on a CPU, of processor time")
    parser.add_argument("--corpus", type=Path, default=Path(".cache/corpus"))
    parser.add_argument("--seed", type=int, default=0, help="change it when you go on training")
    args = parser.parse_args()
    random.seed(args.seed)
    torch.manual_seed(args.seed)
    trainers[args.network](Corpus(args.corpus), args.folder, args.minutes)


if __name__ == "__main__":
    main()
