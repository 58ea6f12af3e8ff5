"""Repairing audio as a user of the command does."""

import contextlib
import io
from pathlib import Path

import soundfile

from geodesic_guidance import cli
from geodesic_guidance.audio import files
from geodesic_guidance.audio.recording import Recording
from geodesic_guidance.core.errors import GeodesicError


def restore(damaged: Recording, folder: Path, *options: str) -> tuple[Recording, str]:
    """Restore `damaged` through `folder` with these options, and return it with its report."""
    source, result = folder / "damaged.wav", folder / "restored.wav"
    soundfile.write(source, damaged.samples.T, damaged.rate, "FLOAT")
    with contextlib.redirect_stdout(io.StringIO()) as report:
        if cli.main(["restore", str(source), str(result), "--overwrite", *options]):
            raise GeodesicError("The command failed, as it says above.")
    return files.read(result).recording, report.getvalue()
