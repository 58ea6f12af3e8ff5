"""The DiffuseGuide paper's comparison (Tables 2 and 3) and ablation (Figure 6), at σ_y 0.05."""

from argparse import Namespace
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import torch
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
from geodesic_guidance.priors.pixels import PixelCheckpoint
from geodesic_guidance.restore.recipes import Choices

from .pictures import box, strokes

PAPER = Choices("paper")
ABLATED_TASK = "super-resolution"
ABLATED_STEPS = (20, 100)


def image_rows(args: Namespace) -> ImageRows:
    maker = ImageRows(models.checkpoint(PixelCheckpoint, args.model))
    if args.bf16:
        maker.prior.unet.bfloat16()
        maker.model += " bf16"
    return maker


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


def _holed(hole: Callable[[int], Hole], clean: Picture) -> Measurement:
    """With no noise. The picture itself seeds its hole."""
    return Measurement(clean).degraded_by(hole(int(clean.pixels.sum())))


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
        tasks, side = (
            {hole.__name__: partial(_holed, hole) for hole in (box, strokes)},
            PICTURE_SIDE,
        )
    study = Study(partial(image_study.load, side=side), tasks, rows, score, str(side))
    evaluate.report(
        study, evaluate.files_in(args.folder, image_study.SUFFIXES, args.limit), args.out
    )
