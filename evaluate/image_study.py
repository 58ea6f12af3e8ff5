"""The DiffuseGuide paper's Tables 2 to 4: its tasks on each picture's centre square."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageOps
from torchvision.transforms.functional import to_tensor

from ..core.errors import GeodesicError
from ..core.tasks import Number, Stage, experiments
from ..guidance.methods import DiffuseGuide
from ..image import damage
from ..image.damage.likeness import networks
from ..image.damage.likeness.distances import Likeness
from ..image.degradation import Measurement
from ..image.guide.augment import Augmentation
from ..image.guide.image_guide import AUGMENTATIONS, Term
from ..image.picture import Picture, require_within_limits, resize
from ..priors.pixels import PixelCheckpoint
from ..priors.standalone import pixel_prior
from ..restore.images import restore
from ..restore.recipes import Choices
from . import image_metrics
from .journal import fingerprint
from .tables import Row, Scores, Study

Damaged = Measurement | Likeness
ImageRow = Row[Damaged, Picture]

SUFFIXES = (".png", ".jpg", ".jpeg", ".webp", ".bmp", ".tif", ".tiff")
METHODS = ("score-sde", "ilvr", "dps", "freedom", "mpgd", "diffuseguide")
PICTURE_SIDE = 256
"""The side of the paper's pictures, in pixels."""
NOISE = 0.025
"""The paper's σ_y of 0.05, which is on a scale from −1 to 1."""
MOST_OVERSHOOT = 0.5
"""Float pictures run from 0 to 1, and filters leave them a little beyond."""
EXPERIMENTS = experiments(damage.TASKS)
NETWORKS = [name for name, (task, _) in EXPERIMENTS.items() if task.stage == Stage.ANALYSIS]
LINEAR = [name for name in EXPERIMENTS if name not in NETWORKS]
TASKS = (*LINEAR, *NETWORKS)
PAPER_TASKS = (
    "inpainting",
    "colourisation",
    "super-resolution",
    "deblurring",
    "parsing",
    "identity",
    "sketch",
)
_ONLY_FOR = {"ilvr": ["super-resolution"], "score-sde": LINEAR, "dps": LINEAR, "freedom": NETWORKS}
"""The tasks on which the paper compares each of these methods."""


def load(path: Path, side: int = PICTURE_SIDE) -> Picture:
    """The centre square of a clean picture, scaled to `side`."""
    try:
        with Image.open(path) as image:
            require_within_limits((image.height, image.width))
            upright = _in_eight_bits(ImageOps.exif_transpose(image))
            square = ImageOps.fit(upright.convert("RGB"), (side, side))
    except (OSError, Image.DecompressionBombError, GeodesicError) as error:
        raise GeodesicError(
            f"Could not use {path}. Take it out of the folder. ({error})"
        ) from error
    return Picture(to_tensor(square))


def _in_eight_bits(image: Image.Image) -> Image.Image:
    """Pillow's own conversion would clip deep grey to white, and round float grey to black."""
    if not image.mode.startswith(("I", "F")):
        return image
    levels = np.asarray(image) / (1 if image.mode == "F" else 2**16 - 1)
    if not -MOST_OVERSHOOT <= levels.min() <= levels.max() <= 1 + MOST_OVERSHOOT:
        raise GeodesicError("Its white level is unclear: save it in 8 or 16 bits.")
    return Image.fromarray((255 * levels.clip(0, 1)).round().astype(np.uint8))


def degrade(name: str, clean: Picture) -> Measurement:
    """The paper's damage. Its sizes shrink with the picture, but not below one pixel."""
    task, operation = EXPERIMENTS[name]
    share = clean.size[0] / PICTURE_SIDE
    sizes = {
        setting.name: type(setting.high)(max(1, share * setting.default))
        for setting in operation.settings
        if isinstance(setting, Number) and setting.unit == "pixels" and setting.default
    }
    degradation = task.run(operation, clean, int(clean.pixels.sum()), **sizes)
    return Measurement(clean).degraded_by(degradation).with_noise(NOISE, 0)


def _likeness(name: str, network: str | None) -> Callable[[Picture], Damaged]:
    """Return a non-linear task's experiment, tried once so that a bad network fails early."""
    task, operation = EXPERIMENTS[name]

    def like(clean: Picture) -> Damaged:
        return task.run(operation, clean, 0, network=network)

    like(Picture(torch.zeros(3, PICTURE_SIDE, PICTURE_SIDE)))
    return like


def _if_available[Loaded](load: Callable[[], Loaded], what: str) -> Loaded | None:
    try:
        return load()
    except GeodesicError as error:
        logging.warning("%s is left out. %s", what, error)
        return None


def _linear(damaged: Damaged) -> Measurement:
    assert isinstance(damaged, Measurement)
    return damaged


def without_model(damaged: Damaged) -> Picture:
    """The whole job with no prior, so that a model is not credited with the signal processing."""
    return restore([Term(damaged)], None, Choices()).result


MODEL_FREE_ROWS: list[ImageRow] = [
    Row("untouched", lambda m: Picture(resize(m.observed.pixels, _linear(m).size))),
    Row("classical", lambda m: Picture(_linear(m).baseline().clamp(0, 1))),
    Row("no model", without_model),
]
"""These rows are only for the linear tasks, since nothing but a model makes a new picture."""


class ImageRows:
    """This loads one prior, and makes the rows of a table that sample from it."""

    def __init__(self, checkpoint: PixelCheckpoint) -> None:
        self.prior = pixel_prior(checkpoint)
        self.side = min(self.prior.codec.tile, PICTURE_SIDE)
        self.model = fingerprint(*checkpoint.weight_files("unet"))

    def sampled(self, name: str, choices: Choices, augmentations: int | None = None) -> ImageRow:
        """Make a row. As in the paper, only DiffuseGuide augments, unless a count is given."""
        if augmentations is None:
            augmentations = AUGMENTATIONS if isinstance(choices.method, DiffuseGuide) else 0
        copies = augmentations
        if self.side < self.prior.codec.tile:  # A new picture must have its reference's size.
            choices = replace(choices, tile=self.side)

        def run(damaged: Damaged) -> Picture:
            # With one seed for all, every picture would be given the same colours.
            own = replace(choices, seed=choices.seed + int(damaged.observed.pixels.sum()))
            return restore([Term(damaged, augmentations=copies)], self.prior, own).result

        return Row(name, run, f"{self.model} {choices} {copies}")


def study(
    checkpoint: PixelCheckpoint | None,
    tasks: Sequence[str],
    rows: Mapping[str, Choices],
    network: str | None = None,
) -> Study[Picture, Damaged]:
    """Set up the study of `rows` on `tasks`. `network` replaces the non-linear tasks' own.

    With no checkpoint, the table has only the tasks and the rows that need none.
    """
    maker = ImageRows(checkpoint) if checkpoint else None
    side = maker.side if maker else PICTURE_SIDE
    lpips = _if_available(image_metrics.lpips, "LPIPS")
    inception = _if_available(partial(networks.embedder, image_metrics.FID_NETWORK), "FID")
    chosen: dict[str, Callable[[Picture], Damaged]] = {}
    for task in tasks:
        if task in LINEAR:
            chosen[task] = partial(degrade, task)
        elif maker is None:
            logging.warning("%s is left out. Only a model can make a new picture.", task)
        elif found := _if_available(partial(_likeness, task, network), task):
            chosen[task] = found

    def rows_of(task: str) -> list[ImageRow]:
        if maker is None:
            return MODEL_FREE_ROWS
        names = [name for name in rows if task in _ONLY_FOR.get(name, TASKS)]
        if task in NETWORKS:  # There is no estimate to start warm from.
            return [maker.sampled(name, rows[name]) for name in names if name != "warm only"]
        return [*MODEL_FREE_ROWS, *(maker.sampled(name, rows[name]) for name in names)]

    @torch.no_grad()
    def score(clean: Picture, damaged: Damaged, restored: Picture) -> Scores:
        scores: Scores
        if isinstance(damaged, Likeness):
            scores = {"distance": damaged.distance(restored.pixels[None], Augmentation([])).item()}
        else:
            scores = image_metrics.scores(clean.pixels, restored.pixels)
        if lpips:
            scores["LPIPS"] = lpips(clean.pixels, restored.pixels)
        if inception:
            scores["FID"] = [inception(p.pixels[None]).tolist() for p in (restored, clean)]
        return scores

    settings = f"{side} {network} {bool(lpips)} {bool(inception)}"
    return Study(partial(load, side=side), chosen, rows_of, score, settings)
