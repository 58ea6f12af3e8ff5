"""How well gentle filters are undone, through the command, with nothing typed but the task."""

import subprocess
import tempfile
from argparse import Namespace
from pathlib import Path
from statistics import fmean
from typing import Any

import soundfile
import torch
from tabulate import tabulate

from geodesic_guidance.audio import files
from geodesic_guidance.audio.recording import Recording
from geodesic_guidance.cli.evaluate import files_in
from geodesic_guidance.core.errors import GeodesicError
from geodesic_guidance.evaluate.opinion import mos

from .command import restore

ROWS = {
    "unfiltered": ("", "16"),
    "two-pole": ("lowpass 2000", "16"),
    "float": ("lowpass 2000", "float"),
    "mp3": ("lowpass 2000", "mp3"),
    "low": ("lowpass 700", "16"),
    "high": ("lowpass 5000", "16"),
    "one-pole": ("lowpass -1 1000", "16"),
    "four-pole": ("lowpass 3000 lowpass 3000", "16"),
    "telephone": ("highpass 300 lowpass 3400", "16"),
    "sinc": ("sinc 300-3400", "16"),
}
"""Each row's effects in SoX, and how its file is stored. The MP3 has 128 kbit/s."""


def filtered(clean: Recording, effects: str, storage: str, folder: Path) -> Recording:
    source, result, coded = (folder / name for name in ("clean.wav", "filtered.wav", "coded.mp3"))
    soundfile.write(source, clean.samples.T, clean.rate, "FLOAT")
    depth = ("-b", "16") if storage == "16" and effects else ()
    subprocess.run(["sox", "-R", "-V1", source, *depth, result, *effects.split()], check=True)
    if storage == "mp3":
        subprocess.run(["lame", "--quiet", "-b", "128", result, coded], check=True)
    samples = files.read(coded if storage == "mp3" else result).recording.samples
    return Recording(samples[:, : clean.length].float(), clean.rate)


def _row(name: str, found: list[Path], args: Namespace, folder: Path) -> dict[str, Any]:
    before, after, raised, changed = [], [], 0, 0
    for file in found:
        audio = files.read(file).recording
        length = round((args.seconds or audio.seconds) * audio.rate)
        clean = Recording(audio.samples[:, :length].float(), audio.rate)
        damaged = filtered(clean, *ROWS[name], folder)
        result, report = restore(damaged, folder, "--task", "bandwidth", "--model", args.model)
        is_changed = not result.samples.equal(damaged.samples)
        before.append(mos(clean, damaged))
        after.append(mos(clean, result) if is_changed else before[-1])
        raised, changed = raised + ("is raised by" in report), changed + is_changed
        print(f"{name}, {file.name}: {before[-1]:.2f} to {after[-1]:.2f}", flush=True)
    gains = [new - old for old, new in zip(before, after, strict=True)]
    counts = {"": name, "files": len(found), "filter undone": raised, "changed": changed}
    return counts | {"input": fmean(before), "gain": fmean(gains), "least gain": min(gains)}


def main(args: Namespace) -> None:
    if not (found := files_in(args.folder, files.SUFFIXES, args.limit)):
        raise GeodesicError(f"{args.folder} holds no audio. Name another folder.")
    if unknown := set(args.row or ()) - set(ROWS):
        raise GeodesicError(f"There is no row {unknown.pop()}. Choose from {', '.join(ROWS)}.")
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as scratch:
        table = [_row(name, found, args, Path(scratch)) for name in args.row or ROWS]
    print(tabulate(table, "keys", "github", floatfmt=".2f"))
