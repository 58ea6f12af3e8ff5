"""The priors of the command: diffusers components under the empty prompt, with no ComfyUI."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from ..audio.guide.mel_guide import MelCodec
from ..guidance.loop import Denoiser
from ..guidance.schedule import Level
from ..image.guide.image_guide import ImageCodec
from .checkpoint import Checkpoint, Prompt, Unet
from .music import MusicCheckpoint
from .pixels import PixelCheckpoint
from .precision import for_denoiser
from .prior import Place

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")


class StandalonePrior[Codec]:
    """A `Prior` that keeps its UNet on `DEVICE`. Its levels are k-diffusion's, x = x0 + σ·ε."""

    def __init__(self, checkpoint: Checkpoint, prompt: Prompt, unet: Unet, codec: Codec) -> None:
        self.checkpoint, self.codec, self.unet = checkpoint, codec, unet.to(DEVICE)
        self.prompt = [states.to(DEVICE) for states in prompt if states is not None]
        self.levels = [Level(1.0, sigma) for sigma in checkpoint.sigmas.tolist()]

    def run(
        self,
        loop: Callable[[Denoiser], Tensor],
        like: Tensor,
        levels: Sequence[Level],
        place: Place | None = None,
    ) -> Tensor:
        return loop(self.denoise)

    def denoise(self, x: Tensor, level: Level) -> Tensor:
        """Return x̂, which is x − σ·ε if the model predicts ε, and x/n² − σ·v/n if it predicts v."""
        timestep = torch.full((len(x),), float(self.levels.index(level)), device=DEVICE)
        prompt = (states.expand(len(x), -1, -1) for states in self.prompt)
        prediction: Tensor = self.unet(x / level.n, timestep, *prompt)
        if self.checkpoint.predicts_v:
            return self.checkpoint.clipped(x / level.n**2 - prediction * (level.s / level.n))
        return self.checkpoint.clipped(x - prediction * level.s)


def music_prior(checkpoint: MusicCheckpoint, half: bool = False) -> StandalonePrior[MelCodec]:
    """Load a music model's networks onto `DEVICE`. `half` allows 16 bits where they are faster."""
    prompt = checkpoint.empty_prompt  # First, so that the text encoders are gone before the rest.
    autoencoder = checkpoint.autoencoder(half and checkpoint.is_large).to(DEVICE)
    codec = checkpoint.codec(autoencoder.encode, autoencoder.decode, autoencoder.vocode)
    return StandalonePrior(checkpoint, prompt, _unet(checkpoint, half), codec)


def pixel_prior(checkpoint: PixelCheckpoint, half: bool = False) -> StandalonePrior[ImageCodec]:
    """Load a pixel model's network onto `DEVICE`. `half` allows 16 bits where they are faster."""
    codec = checkpoint.codec(DEVICE)
    return StandalonePrior(checkpoint, checkpoint.empty_prompt, _unet(checkpoint, half), codec)


def _unet(checkpoint: Checkpoint, half: bool) -> Unet:
    return checkpoint.unet(for_denoiser(DEVICE) if half and checkpoint.is_large else torch.float32)
