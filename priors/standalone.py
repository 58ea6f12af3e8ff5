"""The prior of the command: diffusers components under the empty prompt, with no ComfyUI."""

from collections.abc import Callable

import torch
from torch import Tensor

from ..guidance.loop import Denoiser
from ..guidance.schedule import Level
from .checkpoint import Checkpoint
from .text import TextEncoder


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


class StandalonePrior:
    def __init__(self, checkpoint: Checkpoint, device: torch.device | None = None) -> None:
        self.checkpoint, self.device = checkpoint, device or best_device()
        self.window_seconds = checkpoint.window_seconds
        self.has_good_vocoder = checkpoint.has_good_vocoder
        self.levels = [Level(1.0, sigma) for sigma in checkpoint.sigmas.tolist()]
        self.prompt = [s.to(self.device) for s in TextEncoder(checkpoint).empty if s is not None]
        self.unet = checkpoint.unet().to(self.device)
        self.codec = checkpoint.codec().to(self.device)

    def encode(self, log_mel: Tensor) -> Tensor:
        return self.codec.encode(log_mel) * self.checkpoint.scaling_factor

    def decode(self, latent: Tensor) -> Tensor:
        return self.codec.decode(latent / self.checkpoint.scaling_factor)

    def vocode(self, log_mel: Tensor) -> Tensor:
        return self.codec.vocode(log_mel)

    def run(self, loop: Callable[[Denoiser], Tensor], like: Tensor) -> Tensor:
        return loop(self.denoise)

    def denoise(self, x: Tensor, level: Level) -> Tensor:
        timestep = torch.full((len(x),), float(self.levels.index(level)), device=self.device)
        prompt = (states.expand(len(x), -1, -1) for states in self.prompt)
        prediction: Tensor = self.unet(x / level.n, timestep, *prompt)
        if self.checkpoint.predicts_v:
            return x / level.n**2 - prediction * (level.s / level.n)
        return x - prediction * level.s
