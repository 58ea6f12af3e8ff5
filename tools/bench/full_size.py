"""AudioLDM2 at its published size with random weights: good for timing, and for nothing else."""

import json
from pathlib import Path
from typing import Any

import torch

from geodesic_guidance.priors import hub
from geodesic_guidance.priors.checkpoint import Prompt
from geodesic_guidance.priors.music import MusicCheckpoint

CONFIGS = Path(__file__).parent / "configs"


def config(component: str) -> dict[str, Any]:
    return hub.read_json(CONFIGS / f"{component}.json")


class FullSize(MusicCheckpoint):
    """The empty prompt's conditioning is random too, in its true shapes."""

    @classmethod
    def save(cls, folder: Path) -> "FullSize":
        from diffusers import AudioLDM2UNet2DConditionModel, AutoencoderKL, DDIMScheduler
        from transformers import SpeechT5HifiGan, SpeechT5HifiGanConfig

        torch.manual_seed(0)
        parts = {
            "unet": AudioLDM2UNet2DConditionModel.from_config(config("unet")),
            "vae": AutoencoderKL.from_config(config("vae")),
            "vocoder": SpeechT5HifiGan(SpeechT5HifiGanConfig(**config("vocoder"))),
            "scheduler": DDIMScheduler.from_config(config("scheduler")),
        }
        for name, part in parts.items():
            part.save_pretrained(folder / name)
        index = {name: ["", type(part).__name__] for name, part in parts.items()}
        (folder / hub.INDEX).write_text(json.dumps(index))
        return cls(folder)

    @property
    def empty_prompt(self) -> Prompt:
        generator = torch.Generator().manual_seed(0)
        shapes = (1, 8, 768), (1, 1, 1024)
        return Prompt(*(torch.randn(shape, generator=generator) for shape in shapes))
