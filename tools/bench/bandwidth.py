"""How well lost treble is restored, through the command, with nothing typed but the task."""

import math
import subprocess
import tempfile
import time
from argparse import Namespace
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

import soundfile
import torch
from scipy import signal
from tabulate import tabulate
from torch import Tensor
from torch.nn.functional import pad

from geodesic_guidance.audio import files
from geodesic_guidance.audio.dsp.spectra import TINY, Stft, power
from geodesic_guidance.audio.recording import Recording, resample
from geodesic_guidance.cli.evaluate import files_in
from geodesic_guidance.core.errors import GeodesicError
from geodesic_guidance.evaluate.opinion import mos

from .command import restore

Damage = Callable[[Path, Path], Recording]
"""Takes a clean WAV file and a scratch folder."""


def _run(*command: object) -> None:
    subprocess.run(list(map(str, command)), check=True, capture_output=True)


def _sox(clean: Path, folder: Path, effect: str) -> Recording:
    _run("sox", clean, "-e", "float", "-b", 32, folder / "cut.wav", *effect.split())
    return files.read(folder / "cut.wav").recording


def _lame(clean: Path, folder: Path, options: str) -> Recording:
    _run("lame", *options.split(), clean, folder / "coded.mp3")
    return files.read(folder / "coded.mp3").recording


def _aac(clean: Path, folder: Path, kilobits: int) -> Recording:
    _run("ffmpeg", "-y", "-i", clean, "-c:a", "aac", "-b:a", f"{kilobits}k", folder / "coded.m4a")
    _run("ffmpeg", "-y", "-i", folder / "coded.m4a", "-c:a", "pcm_f32le", folder / "decoded.wav")
    return files.read(folder / "decoded.wav").recording


ROWS: dict[str, tuple[Damage, float | None]] = {
    "4k": (partial(_sox, effect="sinc -4k"), 4000),
    "8k": (partial(_sox, effect="sinc -8k"), 8000),
    "mp3-64": (partial(_lame, options="-b 64"), 11_000),
    "mp3-64-44k": (partial(_lame, options="-b 64 --resample 44.1"), 11_000),
    "mp3-96": (partial(_lame, options="-b 96"), None),
    "aac-64": (partial(_aac, kilobits=64), None),
    "unfiltered": (partial(_sox, effect=""), None),
}
"""Each row's damage, and the frequency above which the new band's level is measured."""


def _aligned(damaged: Recording, clean: Recording) -> Recording:
    """At the original's rate and length, and without a codec's delay."""
    samples = pad(resample(damaged.samples.float(), damaged.rate, clean.rate), (0, clean.rate))
    start = samples[0, : clean.length + clean.rate // 10]
    delay = int(signal.correlate(start, clean.samples[0], "valid", "fft").argmax())
    return Recording(samples[:, delay : delay + clean.length], clean.rate)


def _level(samples: Tensor, rate: int, above: float) -> float:
    stft = Stft.at(rate)
    return 10 * math.log10(power(stft(samples))[stft.hertz > above, 2:-2].sum() + TINY)


def _measure(clean: Recording, row: str, model: str, folder: Path) -> dict[str, float]:
    damage, cutoff = ROWS[row]
    soundfile.write(folder / "clean.wav", clean.samples.T, clean.rate, "PCM_24")
    damaged = _aligned(damage(folder / "clean.wav", folder), clean)
    began = time.process_time()
    result, _ = restore(damaged, folder, "--task", "bandwidth", "--model", model)
    figures = {"seconds": time.process_time() - began}
    if cutoff:
        new, true = (_level(audio.samples, clean.rate, cutoff) for audio in (result, clean))
        figures["error"] = new - true
    is_unchanged = float(result.samples.equal(damaged.samples))
    return figures | {"in": mos(clean, damaged), "out": mos(clean, result), "same": is_unchanged}


def main(args: Namespace) -> None:
    if not (found := files_in(args.folder, files.SUFFIXES, args.limit)):
        raise GeodesicError(f"{args.folder} holds no audio. Name another folder.")
    if unknown := set(args.row or ()) - set(ROWS):
        raise GeodesicError(f"There is no row {unknown.pop()}. Choose from {', '.join(ROWS)}.")
    torch.set_num_threads(1)
    clips = []
    for file in found:
        audio = files.read(file).recording
        samples = audio.samples[:, : round(args.seconds * audio.rate)].float().clone()
        clips.append(Recording(samples, audio.rate))
    table = []
    for row in args.row or ROWS:
        with tempfile.TemporaryDirectory() as scratch:
            lines = [_measure(clip, row, args.model, Path(scratch)) for clip in clips]
        errors = [line["error"] for line in lines if "error" in line]
        summary: dict[str, Any] = {
            "": row,
            "MOS in": fmean(line["in"] for line in lines),
            "MOS out": fmean(line["out"] for line in lines),
            "least gain": min(line["out"] - line["in"] for line in lines),
            "level error, dB": fmean(map(abs, errors)) if errors else None,
            "loudest, dB": max(errors, default=None),
            "unchanged": int(sum(line["same"] for line in lines)),
            "× real time": sum(c.seconds for c in clips) / sum(line["seconds"] for line in lines),
        }
        table.append(summary)
    print(tabulate(table, "keys", "github", floatfmt=".2f"))
