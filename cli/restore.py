"""`geodesic restore`: one recording or picture, or a folder of them."""

from argparse import Namespace
from typing import Any

from ..core.errors import GeodesicError
from . import options
from .folder import restore_folder
from .job import Job, medium_of
from .media import AUDIO, MEDIA, PICTURE, Medium


def main(args: Namespace) -> None:
    if args.input.is_dir():
        # A picture needs a task, so the cover beside an album is passed over unless one is given.
        asked = [medium for medium in MEDIA if options.typed_for(args, medium)]
        restore_folder(args, [_job(medium) for medium in asked or [AUDIO]])
    else:
        medium = medium_of(args.input)
        _require_suited(args, medium)
        job = _job(medium)(args)
        print(job.run(args.input, args.output, args.removed, args.overwrite).report)


def _job(medium: Medium) -> type[Job[Any]]:
    """Each medium's code is imported only for a run that needs it."""
    if medium is PICTURE:
        from .picture_job import PictureJob

        return PictureJob
    from .audio_job import AudioJob

    return AudioJob


def _require_suited(args: Namespace, medium: Medium) -> None:
    for other in MEDIA:
        if other is not medium and (typed := options.typed_for(args, other)):
            raise GeodesicError(
                f"{typed[0]} is for {other.noun}, and {args.input} is {medium.noun}. "
                f"The tasks for that are {', '.join(medium.tasks)}."
            )
