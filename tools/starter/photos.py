"""Training the starter image prior: a small pixel-space UNet, on crops of photographs."""

import random
from pathlib import Path

import torch
from diffusers import DDPMScheduler, UNet2DModel
from torch import Tensor
from torchvision.io import ImageReadMode, decode_image

from .fitting import DEVICE, fit, resume, velocity_loss, write_index

INDEX: dict[str, object] = {
    "_class_name": "DDPMPipeline",
    "_highest_start": 2.0,
    "_highest_fill_start": 0.03,
    "_highest_guess_start": 0.03,
    "_fill_reach": 2,
    "_knows_colour": False,
    "_temperature": 0.85,
    "scheduler": ["diffusers", "DDPMScheduler"],
    "unet": ["diffusers", "UNet2DModel"],
}


def network() -> UNet2DModel:
    """With no attention, it takes pictures of any size at a cost that follows their area."""
    return UNet2DModel(
        sample_size=256,
        down_block_types=("DownBlock2D",) * 4,
        up_block_types=("UpBlock2D",) * 4,
        block_out_channels=(16, 24, 48, 64),
        layers_per_block=1,
        add_attention=False,
        norm_num_groups=1,
        resnet_time_scale_shift="scale_shift",
    )


def crop(photo: Tensor, size: int) -> Tensor:
    top, left = (random.randint(0, side - size) for side in photo.shape[1:])
    piece = photo[:, top : top + size, left : left + size] / 127.5 - 1
    return piece.flip(-1) if random.random() < 0.5 else piece


def train(corpus: Path, folder: Path, minutes: float) -> None:
    photos = [decode_image(str(file), ImageReadMode.RGB) for file in sorted(corpus.glob("*.jpg"))]
    unet = resume(network(), folder / "unet").to(memory_format=torch.channels_last)
    scheduler = DDPMScheduler(prediction_type="v_prediction")
    scheduler.save_pretrained(folder / "scheduler")
    write_index(folder, INDEX)

    def loss() -> Tensor:
        # Large crops too, since the normalisation layers see the whole picture.
        count, size = random.choice([(12, 48), (8, 64), (8, 64), (3, 128)])
        clean = torch.stack([crop(photo, size) for photo in random.sample(photos, count)])
        return velocity_loss(unet, scheduler, clean.to(DEVICE))

    fit(unet, loss, 4e-3, minutes, folder / "unet")
