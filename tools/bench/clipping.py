"""How well clipped peaks are restored, through the command, beside ffmpeg's adeclip."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path
from statistics import fmean
from typing import Any

import soundfile
import torch
from tabulate import tabulate

from geodesic_guidance.audio import files
from geodesic_guidance.audio.damage.clipping.operations import clip
from geodesic_guidance.audio.recording import Recording
from geodesic_guidance.cli.evaluate import files_in
from geodesic_guidance.core.errors import GeodesicError
from geodesic_guidance.evaluate.audio_metrics import snr

from .command import restore

SDRS = (10, 20)
MP3_BITRATE = "192k"


def _ffmpeg(source: Path, result: Path, *options: str) -> Recording:
    command = ["ffmpeg", "-y", "-v", "error", "-filter_threads", "1", "-i", str(source)]
    subprocess.run([*command, *options, result], check=True)
    return files.read(result).recording


def _saved(audio: Recording, folder: Path) -> Path:
    soundfile.write(folder / "clipped.wav", audio.samples.T, audio.rate, "FLOAT")
    return folder / "clipped.wav"


def geodesic(damaged: Recording, folder: Path) -> tuple[Recording, float]:
    began = time.process_time()
    return restore(damaged, folder, "--task", "clipping")[0], time.process_time() - began


def adeclip(damaged: Recording, folder: Path) -> tuple[Recording, float]:
    source, began = _saved(damaged, folder), os.times().children_user
    result = _ffmpeg(source, folder / "peer.wav", "-af", "adeclip", "-c:a", "pcm_f32le")
    return result, os.times().children_user - began


ROWS: dict[str, Callable[[Recording, Path], tuple[Recording, float]]] = {
    row.__name__: row for row in (geodesic, adeclip)
}


def measure(clean: Recording, sdr: float, row: str, is_coded: bool, folder: Path) -> dict[str, Any]:
    """The gain in SDR on the clipped samples, and the CPU time for a second of audio."""
    damaged = Recording(clip(clean, 0, sdr).apply(clean.samples, clean.rate), clean.rate)
    clipped = damaged.samples != clean.samples
    if is_coded:
        damaged = _ffmpeg(_saved(damaged, folder), folder / "coded.mp3", "-b:a", MP3_BITRATE)
    result, seconds = ROWS[row](damaged, folder)
    truth, before, after = (x.samples[clipped][None] for x in (clean, damaged, result))
    return {"gain": snr(truth, after) - snr(truth, before), "CPU": seconds / clean.seconds}


def main(args: Namespace) -> None:
    if not (found := files_in(args.folder, files.SUFFIXES, args.limit)):
        raise GeodesicError(f"{args.folder} holds no audio. Name another folder.")
    rows = args.row or list(ROWS)
    if (args.mp3 or "adeclip" in rows) and not shutil.which("ffmpeg"):
        raise GeodesicError("ffmpeg is not installed. Install it, or give only --row geodesic.")
    torch.set_num_threads(1)
    lines: dict[str, dict[str, float]] = {}
    with tempfile.TemporaryDirectory() as scratch:
        for file in found:
            clean = files.read(file).recording
            lines[file.stem] = {
                f"{row} {sdr} dB: {name}": value
                for row in rows
                for sdr in args.sdr or SDRS
                for name, value in measure(clean, sdr, row, args.mp3, Path(scratch)).items()
            }
            print(file.stem, *(f"{x:.2f}" for x in lines[file.stem].values()), file=sys.stderr)
    lines["all"] = {key: fmean(own[key] for own in lines.values()) for key in lines[found[0].stem]}
    table = [{"file": name} | line for name, line in lines.items()]
    print(tabulate(table, "keys", "github", floatfmt=".2f"))
