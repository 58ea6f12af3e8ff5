"""What `geodesic inspect` says of a recording."""

import math
from argparse import Namespace
from typing import Any

from ..audio import files
from ..audio.recording import Recording
from ..core import drafts
from ..core.errors import GeodesicError
from ..restore.diagnosis import Entry, diagnose
from ..restore.marks import as_labels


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
    findings = [_as_json(entry, audio) for entry in diagnosis.entries]
    about = {"seconds": audio.seconds, "rate": audio.rate, "channels": len(audio.samples)}
    report = diagnosis.report + (f"\nWrote {args.labels}" if args.labels else "")
    return report, {**about, "findings": findings}


def _as_json(entry: Entry, audio: Recording) -> dict[str, Any]:
    damage = entry.finding.degradation
    return {
        "task": entry.task.name,
        "found": damage is not None,
        "repaired_by_default": entry.is_repaired,
        "confidence": round(entry.finding.confidence, 2),
        "report": entry.report,
        "regions": [
            {
                "start": start / audio.rate,
                "stop": stop / audio.rate,
                "low_hz": low,
                "high_hz": None if high == math.inf else high,
                "channels": [c + 1 for c in channels or range(len(audio.samples))],
            }
            for start, stop, low, high, channels in (damage.regions(audio.length) if damage else ())
        ],
    }
