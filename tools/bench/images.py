"""The DiffuseGuide paper's comparison (Tables 2 and 3) and ablation (Figure 6), at σ_y 0.05."""

import random
from argparse import Namespace
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import torch
from PIL import Image, ImageDraw
from torch import Tensor, nn
from torchvision.transforms.functional import pil_to_tensor
from torchvision.utils import save_image

from geodesic_guidance.cli import evaluate, models
from geodesic_guidance.evaluate import image_metrics, image_study
from geodesic_guidance.evaluate.image_study import (
    MODEL_FREE_ROWS,
    PICTURE_SIDE,
    ImageRow,
    ImageRows,
)
from geodesic_guidance.evaluate.tables import Scores, Study
from geodesic_guidance.guidance.methods import DGG, DPS, MPGD, DiffuseGuide
from geodesic_guidance.guidance.projection import ILVR, ScoreSDE
from geodesic_guidance.image.damage.inpainting.degradation import Hole
from geodesic_guidance.image.degradation import Measurement
from geodesic_guidance.image.picture import Picture
from geodesic_guidance.priors.checkpoint import Unet
from geodesic_guidance.priors.pixels import PixelCheckpoint
from geodesic_guidance.restore.recipes import Choices

PAPER = Choices("paper")
ABLATED_TASK = "super-resolution"
ABLATED_STEPS = (20, 100)
BOX, STROKES, STROKE_WIDTH, STROKE_ENDS = 64, 4, 6, (20, 236)
"""The damage of `--holes`, in a picture of 256 pixels."""


def image_rows(args: Namespace) -> ImageRows:
    maker = ImageRows(models.checkpoint(PixelCheckpoint, args.model))
    if args.bf16:
        _compute_in_bf16(maker.prior.unet)
        maker.model += " bf16"
    return maker


def _compute_in_bf16(unet: Unet) -> None:
    def narrow(module: nn.Module, inputs: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
        return inputs[0].bfloat16(), *inputs[1:]

    unet.bfloat16().register_forward_pre_hook(narrow)
    unet.register_forward_hook(lambda module, inputs, output: output.float())


def comparison(maker: ImageRows, task: str) -> list[ImageRow]:
    """From noise and with nothing put back, as in the paper."""
    methods = [ScoreSDE(), *[ILVR()] * (task == ABLATED_TASK), DPS(), MPGD(), DGG(), DiffuseGuide()]
    return [maker.sampled(method.name, replace(PAPER, method=method)) for method in methods]


def ablation(maker: ImageRows) -> list[ImageRow]:
    variants = {
        "8 augmentations": (DiffuseGuide(), 8),
        "1 augmentation": (DiffuseGuide(), 1),
        "no augmentation": (DiffuseGuide(), 0),
        "1 augmentation, x̂ only": (DiffuseGuide(descend="estimate"), 1),
        "1 augmentation, ε only": (DiffuseGuide(descend="noise"), 1),
    }
    return [
        maker.sampled(f"{steps} steps, {name}", replace(PAPER, method=method, steps=steps), copies)
        for steps in ABLATED_STEPS
        for name, (method, copies) in variants.items()
    ]


def _box(clean: Picture) -> Measurement:
    """A centred square hole, with no noise."""
    mask, first = torch.zeros(1, *clean.size, dtype=torch.bool), (PICTURE_SIDE - BOX) // 2
    mask[:, first : first + BOX, first : first + BOX] = True
    return Measurement(clean).degraded_by(Hole(mask))


def _strokes(clean: Picture) -> Measurement:
    """Four straight strokes across the picture, two each way, with no noise."""
    mask, draw = Image.new("1", clean.size), random.Random(int(clean.pixels.sum()))
    for index in range(STROKES):
        ends = [(at, draw.randrange(PICTURE_SIDE)) for at in STROKE_ENDS]
        line = [end if index % 2 else end[::-1] for end in ends]
        ImageDraw.Draw(mask).line(line, fill=1, width=STROKE_WIDTH)
    return Measurement(clean).degraded_by(Hole(pil_to_tensor(mask)))


def _saving(row: ImageRow, folder: Path) -> ImageRow:
    """Scores can hide what a glance shows, so every result is also left in `folder`."""
    folder.mkdir(parents=True, exist_ok=True)

    def restore(damaged: image_study.Damaged) -> Picture:
        result = row.restore(damaged)
        save_image(result.pixels, folder / f"{len(list(folder.iterdir())):03}.png")
        return result

    return row._replace(restore=restore)


def main(args: Namespace) -> None:
    maker, lpips = image_rows(args), image_metrics.lpips()

    def rows(task: str) -> list[ImageRow]:
        free = MODEL_FREE_ROWS[-1:] if args.holes else MODEL_FREE_ROWS
        chosen = [*free, maker.sampled("default", Choices(method=DiffuseGuide()))]
        if args.paper:
            chosen += comparison(maker, task) + ablation(maker) * (task == ABLATED_TASK)
        return [_saving(row, args.out / task / row.name) for row in chosen]

    @torch.no_grad()
    def score(clean: Picture, damaged: object, restored: Picture) -> Scores:
        pair = clean.pixels, restored.pixels
        return {**image_metrics.scores(*pair), "LPIPS": lpips(*pair)}

    tasks: dict[str, Callable[[Picture], Measurement]]
    tasks = {task: partial(image_study.degrade, task) for task in args.task or image_study.LINEAR}
    side = maker.side
    if args.holes:
        tasks, side = {"box": _box, "strokes": _strokes}, PICTURE_SIDE
    study = Study(partial(image_study.load, side=side), tasks, rows, score, str(side))
    evaluate.report(
        study, evaluate.files_in(args.folder, image_study.SUFFIXES, args.limit), args.out
    )
