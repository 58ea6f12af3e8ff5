"""What `geodesic inspect` says of a recording."""

from argparse import Namespace
from typing import Any

from ..audio import files
from ..core import drafts
from ..core.errors import GeodesicError
from ..restore.diagnosis import diagnose
from ..restore.marks import as_labels
from ..restore.summary import summary


def inspect(args: Namespace) -> tuple[str, dict[str, Any]]:
    """Return the report, and the same for JSON. Write the labels if they are asked for."""
    if args.labels:
        if args.labels.exists() and args.input.exists() and args.labels.samefile(args.input):
            raise GeodesicError(f"{args.labels} is the input. Name another file for the labels.")
        drafts.require_free(args.labels, args.overwrite)
    source = files.read(args.input)
    audio = source.recording
    diagnosis = diagnose(audio, undecoded=source.lost)

    if args.labels:
        lines = (
            line
            for entry in diagnosis.entries
            if (damage := entry.finding.degradation)
            for line in as_labels(damage, audio, entry.is_repaired)
        )
        with drafts.draft_of(args.labels, args.overwrite) as draft:
            draft.write_text("".join(f"{line}\n" for line in lines), "utf-8")
    report = diagnosis.report + (f"\nWrote {args.labels}" if args.labels else "")
    return report, summary(diagnosis, audio)
