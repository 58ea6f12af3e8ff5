"""DiffuseGuide at one setting against baselines at several, at σ_y 0.05 and 100 steps."""

from argparse import Namespace
from dataclasses import replace
from functools import partial
from pathlib import Path

from torchvision.transforms.functional import center_crop

from geodesic_guidance import commands
from geodesic_guidance.guidance.methods import DPS, MPGD, DiffuseGuide
from geodesic_guidance.image import metrics
from geodesic_guidance.image.picture import Picture
from geodesic_guidance.priors.pixels import PixelCheckpoint
from geodesic_guidance.restore import image_study
from geodesic_guidance.restore.evaluation import Scores, Study, sampled_rows
from geodesic_guidance.restore.recipes import Choices

BASE = Choices(method=DiffuseGuide(), steps=100)
STRENGTHS = (0.1, 0.4, 1.6)


def cropped(path: Path, side: int) -> Picture:
    return Picture(center_crop(image_study.load(path).pixels, [side, side]))


def main(args: Namespace) -> None:
    maker = image_study.ImageRows(commands.checkpoint(PixelCheckpoint, args.model))
    lpips = metrics.lpips()

    def rows(task: str) -> list[image_study.ImageRow]:
        chosen = [*maker.fixed, maker.sampled("diffuseguide", BASE)]
        if not args.tuned:
            return chosen
        chosen += [maker.sampled(*row) for row in sampled_rows(BASE, []).items()]
        for method in (MPGD(), DPS()):
            for strength in STRENGTHS:
                choices = replace(BASE, method=method, strength=strength)
                chosen.append(maker.sampled(f"{method.name} ×{strength}", choices))
        if task == "super-resolution":
            chosen += [
                maker.sampled(
                    "x̂ term only", replace(BASE, method=DiffuseGuide(descend="estimate"))
                ),
                maker.sampled("ε term only", replace(BASE, method=DiffuseGuide(descend="noise"))),
                maker.sampled("1 augmentation", BASE, augmentations=1),
            ]
        if task in ("super-resolution", "deblurring"):
            chosen.append(maker.sampled("temperature 1", replace(BASE, temperature=1)))
        return chosen

    def score(clean: Picture, damaged: object, restored: Picture) -> Scores:
        pair = clean.pixels, restored.pixels
        return {**metrics.scores(*pair), "LPIPS": lpips(*pair)}

    tasks = {task: partial(image_study.degrade, task) for task in args.task or image_study.LINEAR}
    study = Study(partial(cropped, side=args.side), tasks, rows, score, str(args.side))
    commands.report(
        study, commands.files_in(args.folder, image_study.SUFFIXES, args.limit), args.out
    )
