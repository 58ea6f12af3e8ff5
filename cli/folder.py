"""A folder of recordings or pictures, restored file by file."""

import sys
import traceback
from argparse import Namespace
from collections import Counter
from collections.abc import Collection
from pathlib import Path
from typing import Any

from tqdm import tqdm

from ..core.errors import GeodesicError
from ..core.tasks import Times
from ..core.words import counted
from ..image.files import is_picture
from . import options
from .failures import message_for
from .job import Job, medium_of
from .media import AUDIO, PICTURE

OUTCOMES = REPAIRED, UNCHANGED, SKIPPED, FAILED = "repaired", "unchanged", "done before", "failed"


def restore_folder(args: Namespace, kinds: list[type[Job[Any]]]) -> None:
    """A result appears whole or not at all, so a run resumes by passing over those that exist."""
    targets = [args.output, *filter(None, [args.removed])]
    _require_suitable(args, targets, [suffix for kind in kinds for suffix in kind.suffixes])
    names = _names(args.input, kinds, [*targets, *filter(is_picture, options.inputs(args))])
    jobs = {kind.medium: kind(args) for kind in kinds}
    counts, failed = Counter[str](), []
    for name in tqdm(names, unit="file", disable=None):
        try:
            outcome = _restore(jobs[medium_of(name)], name, args)
        except Exception as error:  # Whatever one file does, the others are still restored.
            outcome, why = FAILED, message_for(error) or traceback.format_exc()
            tqdm.write(f"geodesic: {name}: {why}", file=sys.stderr)
            failed.append(str(name))
        counts[outcome] += 1
    summary = ", ".join(f"{counts[outcome]} {outcome}" for outcome in OUTCOMES if counts[outcome])
    print(f"{counted(len(names), 'file')}: {summary}.")
    if failed:
        raise GeodesicError(f"Not restored: {', '.join(failed)}. Run it again to retry only these.")


def _restore(job: Job[Any], name: Path, args: Namespace) -> str:
    is_writable = name.suffix.lower() in job.suffixes
    written = name if is_writable else name.with_name(name.name + job.lossless_suffix)
    output, removed = (folder and folder / written for folder in (args.output, args.removed))
    if output.exists() and not args.overwrite:
        return SKIPPED
    for target in filter(None, (output, removed)):
        target.parent.mkdir(parents=True, exist_ok=True)
    done = job.run(args.input / name, output, removed, args.overwrite)
    tqdm.write(f"{name}\n{done.report}\n")
    return REPAIRED if done.is_changed else UNCHANGED


def _require_suitable(args: Namespace, targets: list[Path], suffixes: Collection[str]) -> None:
    if args.labels or options.given(args, Times):
        raise GeodesicError(
            "Typed times belong to one recording, and IN is a folder. Restore that file by itself."
        )
    if args.first_guess:
        raise GeodesicError(
            "A first guess belongs to one file, and IN is a folder. Restore that file by itself."
        )
    for target in targets:
        if target.is_file() or target.suffix.lower() in suffixes:
            raise GeodesicError(f"IN is a folder, so {target} must be one too. Name a folder.")
        if args.input.resolve().is_relative_to(target.resolve()):
            raise GeodesicError(
                f"{target} holds the inputs, which are never overwritten. Name another folder."
            )


def _names(folder: Path, kinds: list[type[Job[Any]]], others: list[Path]) -> list[Path]:
    """Every file for those jobs below `folder`, relative to it.

    Hidden files are left out, and so are the `others`: earlier results, and a mask.
    """
    suffixes = {suffix for kind in kinds for suffix in (*kind.suffixes, *kind.read_only_suffixes)}
    excluded = [path.resolve() for path in others]
    names = (
        path.relative_to(folder)
        for path in folder.rglob("*")
        if path.suffix.lower() in suffixes
        and not path.is_dir()
        and not any(map((path.parent.resolve() / path.name).is_relative_to, excluded))
    )
    if found := sorted(n for n in names if not any(p.startswith(".") for p in n.parts)):
        return found
    if kinds[-1].medium is AUDIO:
        raise GeodesicError(
            f"{folder} holds no audio. Name another folder, or for pictures give a --task: "
            f"{', '.join(PICTURE.tasks)}."
        )
    raise GeodesicError(f"{folder} holds no pictures. Name another folder.")
