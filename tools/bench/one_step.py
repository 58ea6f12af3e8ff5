"""The command with no task: does it leave intact music alone, and undo a chain of damage?"""

import tempfile
import time
from argparse import Namespace
from pathlib import Path
from statistics import fmean
from typing import Any

from tabulate import tabulate

from geodesic_guidance.audio import files
from geodesic_guidance.audio.damage.clipping.operations import clip
from geodesic_guidance.audio.damage.gaps.degradation import Gaps
from geodesic_guidance.audio.damage.hum.operations import add as add_hum
from geodesic_guidance.audio.measurement import Measurement
from geodesic_guidance.audio.recording import Recording
from geodesic_guidance.cli.evaluate import files_in
from geodesic_guidance.core.errors import GeodesicError
from geodesic_guidance.evaluate.audio_metrics import snr
from geodesic_guidance.restore.diagnosis import diagnose

from .command import restore

HUM_DB, CLIPPING_DB, DROPOUT_SECONDS = 15, 15, 0.05


def intact(clean: Recording, folder: Path) -> dict[str, Any]:
    began = time.process_time()
    entries = [entry for entry in diagnose(clean).entries if entry.finding.degradation]
    return {
        "repaired": ", ".join(entry.task.name for entry in entries if entry.is_repaired),
        "reported": ", ".join(entry.task.name for entry in entries if not entry.is_repaired),
        "times real time": clean.seconds / (time.process_time() - began),
    }


def chain(whole: Recording, folder: Path) -> dict[str, Any]:
    """At half its level, the music gets hum, then clipping, and then a dropout in the middle."""
    clean, middle = Recording(whole.samples.float() / 2, whole.rate), whole.seconds / 2
    made = Measurement(clean).degraded_by(add_hum(clean, 0, 50, HUM_DB, drift=0.03))
    made = made.degraded_by(clip(made.observed, 0, CLIPPING_DB))
    damaged = made.degraded_by(Gaps.at([(middle, middle + DROPOUT_SECONDS)], clean)).observed
    result, _ = restore(damaged, folder, "--model", "none")
    before, after = (snr(clean.samples, audio.samples) for audio in (damaged, result))
    return {"SNR before": before, "after": after, "gain": after - before}


def main(args: Namespace) -> None:
    if not (found := files_in(args.folder, files.SUFFIXES, args.limit)):
        raise GeodesicError(f"{args.folder} holds no audio. Name another folder.")
    part = chain if args.chain else intact
    with tempfile.TemporaryDirectory() as scratch:
        lines = [part(files.read(file).recording, Path(scratch)) for file in found]
    numeric = (name for name, value in lines[0].items() if isinstance(value, float))
    mean = {name: fmean(line[name] for line in lines) for name in numeric}
    named = zip([*(file.stem for file in found), "mean"], [*lines, mean], strict=True)
    print(tabulate([{"file": n} | line for n, line in named], "keys", "github", floatfmt=".1f"))
