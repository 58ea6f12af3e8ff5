"""A folder of recordings, restored file by file."""

import sys
import traceback
from argparse import Namespace
from collections import Counter
from pathlib import Path

from tqdm import tqdm

from ..audio import files
from ..core.errors import GeodesicError
from ..core.tasks import Times
from . import options
from .failures import message_for
from .job import Job

READ_ONLY_SUFFIXES = (".m4a", ".aac", ".wma", ".wv", ".ape", ".mp2", ".oga", ".ac3", ".au")
"""These are read and not written, so `.flac` is added to their names."""
OUTCOMES = REPAIRED, UNCHANGED, SKIPPED, FAILED = "repaired", "unchanged", "done before", "failed"


def restore_folder(args: Namespace) -> None:
    """A result appears whole or not at all, so a run resumes by passing over those that exist."""
    targets = [args.output, *filter(None, [args.removed])]
    _require_suitable(args, targets)
    job, names, counts = Job(args), _recordings(args.input, targets), Counter[str]()
    failed = []
    for name in tqdm(names, unit="file", disable=None):
        try:
            outcome = _restore(job, name, args)
        except Exception as error:  # Whatever one file does, the others are still restored.
            outcome, why = FAILED, message_for(error) or traceback.format_exc()
            tqdm.write(f"geodesic: {name}: {why}", file=sys.stderr)
            failed.append(str(name))
        counts[outcome] += 1
    summary = ", ".join(f"{counts[outcome]} {outcome}" for outcome in OUTCOMES if counts[outcome])
    print(f"{len(names)} file{'s' * (len(names) != 1)}: {summary}.")
    if failed:
        raise GeodesicError(f"Not restored: {', '.join(failed)}. Run it again to retry only these.")


def _restore(job: Job, name: Path, args: Namespace) -> str:
    is_writable = name.suffix.lower() in files.SUFFIXES
    written = name if is_writable else name.with_name(f"{name.name}.flac")
    output, removed = (folder and folder / written for folder in (args.output, args.removed))
    if output.exists() and not args.overwrite:
        return SKIPPED
    for target in filter(None, (output, removed)):
        target.parent.mkdir(parents=True, exist_ok=True)
    done = job.run(args.input / name, output, removed, args.overwrite)
    tqdm.write(f"{name}\n{done.report}\n")
    return REPAIRED if done.is_changed else UNCHANGED


def _require_suitable(args: Namespace, targets: list[Path]) -> None:
    if args.labels or options.given(args, Times):
        raise GeodesicError(
            "Typed times belong to one recording, and IN is a folder. Restore that file by itself."
        )
    for target in targets:
        if target.is_file() or target.suffix.lower() in files.SUFFIXES:
            raise GeodesicError(f"IN is a folder, so {target} must be one too. Name a folder.")
        if args.input.resolve().is_relative_to(target.resolve()):
            raise GeodesicError(
                f"{target} holds the inputs, which are never overwritten. Name another folder."
            )


def _recordings(folder: Path, targets: list[Path]) -> list[Path]:
    """Every audio file below `folder`, relative to it, but for hidden ones and earlier results."""
    results, suffixes = [t.resolve() for t in targets], (*files.SUFFIXES, *READ_ONLY_SUFFIXES)
    names = (
        path.relative_to(folder)
        for path in folder.rglob("*")
        if path.suffix.lower() in suffixes
        and not path.is_dir()
        and not any(path.parent.resolve().is_relative_to(result) for result in results)
    )
    if not (found := sorted(n for n in names if not any(p.startswith(".") for p in n.parts))):
        raise GeodesicError(f"{folder} holds no audio. Name another folder.")
    return found
