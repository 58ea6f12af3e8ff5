"""A diagnosis as plain data, for `geodesic inspect --json` and for the editor's timeline."""

import math
from typing import Any

from ..audio.recording import Recording
from .diagnosis import Diagnosis, Entry


def summary(diagnosis: Diagnosis, audio: Recording) -> dict[str, Any]:
    """Times are in seconds, and channels count from 1."""
    return {
        "seconds": audio.seconds,
        "rate": audio.rate,
        "channels": len(audio.samples),
        "findings": [_finding(entry, audio) for entry in diagnosis.entries],
    }


def _finding(entry: Entry, audio: Recording) -> dict[str, Any]:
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
