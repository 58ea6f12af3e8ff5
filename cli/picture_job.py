"""One picture through `geodesic restore`: read it, repair it, write it, and say what was done."""

import shutil
from argparse import Namespace
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..core import drafts
from ..core.errors import GeodesicError
from ..core.tasks import Attachment, Setting
from ..image import files
from ..image.damage.colourisation import TASK as COLOURISATION
from ..image.damage.inpainting import TASK as INPAINTING
from ..image.degradation import Measurement
from ..image.guide.image_guide import ImageCodec, Term
from ..image.picture import Picture
from ..priors.prior import Prior
from ..restore import images
from ..restore.picture_diagnosis import describe
from ..restore.sampling import Restoration
from . import options
from .arguments import NO_MODEL
from .job import Done, Job, progress_bar
from .media import PICTURE

ASK_FOR_A_TASK = (
    "Say what to do with a picture: --mask FILE fills what is white in FILE, --factor N enlarges, "
    "--task deblurring sharpens, and --task colourisation adds colour."
)
"""Softness and grey may be meant and a scratch cannot be found, so nothing is done unasked."""


class PictureJob(Job[ImageCodec]):
    """Restores pictures, with no model unless one is named: a pixel model knows one subject."""

    medium = PICTURE
    suffixes = files.SUFFIXES
    read_only_suffixes = files.READ_ONLY_SUFFIXES
    lossless_suffix = ".png"

    def __init__(self, args: Namespace) -> None:
        super().__init__(args)
        implied = [task for task in PICTURE.tasks.values() if options.is_implied(args, task)]
        self._tasks = self._tasks or implied
        self._has_model = args.model not in (None, NO_MODEL)
        if not self._tasks:
            raise GeodesicError(ASK_FOR_A_TASK)
        if INPAINTING in self._tasks and not args.mask:
            raise GeodesicError("Inpainting needs --mask FILE, in which the lost pixels are white.")
        if args.method and not self._has_model:
            raise GeodesicError("A method needs a model. Leave out --method, or name a --model.")

    def _value(self, setting: Setting, typed: Any) -> Any:
        return files.read_mask(typed) if typed and isinstance(setting, Attachment) else typed

    def _restore(self, path: Path, output: Path, removed: Path | None, overwrite: bool) -> Done:
        source = files.read(path)
        measurement, report = describe(Measurement(source.picture), self._tasks, self._settings)
        if guess := self._args.first_guess:
            measurement = replace(measurement, guess=files.read(guess).picture.bled())
        files.require_writable(output, measurement.observed)
        restoration = self._repair(measurement)
        is_changed = restoration.result is not measurement.observed
        lines = [report, *restoration.outcome]

        if not is_changed and files.format_of(output) == source.properties.format:
            with drafts.draft_of(output, overwrite) as draft:
                shutil.copyfile(path, draft)
        else:
            is_grey = source.properties.is_grey and COLOURISATION not in self._tasks
            like = replace(source.properties, is_grey=is_grey)
            files.write(output, restoration.result, like, overwrite)
            lines += files.losses(output, like)
        return Done("\n".join(lines), is_changed)

    def _repair(self, measurement: Measurement) -> Restoration[Picture]:
        terms = [Term(measurement)]
        is_needed = self._has_model and images.needs_prior(terms, self._choices)
        prior = self._prior() if is_needed else None
        with progress_bar() as watch:
            return images.restore(terms, prior, self._choices, watch)

    def _load(self) -> Prior[ImageCodec]:
        """The imports are late, since they take longer than a repair with no model."""
        from ..priors.pixels import PixelCheckpoint
        from ..priors.standalone import pixel_prior
        from .models import checkpoint

        return pixel_prior(checkpoint(PixelCheckpoint, self._args.model), not self._args.fp32)
