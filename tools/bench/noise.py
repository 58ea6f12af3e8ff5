"""How well hum and hiss are removed, through the command, beside ffmpeg and the textbook."""

import math
import shutil
import subprocess
import tempfile
import time
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
import soundfile
import torch
from scipy import signal
from tabulate import tabulate
from torch import Tensor

from geodesic_guidance.audio import files
from geodesic_guidance.audio.damage.hiss import operations as hiss_task
from geodesic_guidance.audio.damage.hum import operations as hum_task
from geodesic_guidance.audio.damage.hum.baseline import notched
from geodesic_guidance.audio.dsp.spectra import Stft
from geodesic_guidance.audio.recording import Recording
from geodesic_guidance.cli.evaluate import files_in
from geodesic_guidance.core.errors import GeodesicError
from geodesic_guidance.evaluate.audio_metrics import snr
from geodesic_guidance.evaluate.opinion import mos

from .command import restore

Row = tuple[str, Tensor, dict[str, float]]
"""A method's name, its result, and any figures that only it can give."""

HEADROOM = 0.5
"""The music is taken at this gain, so that the noise clips nothing."""
HUMS = ((50.0, 15, 0.03), (60.0, 15, 0.03), (50.0, 5, 0.03), (60.0, 25, 0.03), (50.0, 15, 0.1))
"""The fundamental in Hz, the SNR in dB, and the drift in Hz."""
HISS_SNR = 25
LEAD_SECONDS = 3
"""Musical noise is measured on so much hiss alone, before the music."""


def _by_command(damaged: Recording, task: str, folder: Path) -> tuple[Tensor, dict[str, float]]:
    began = time.process_time()
    result, _ = restore(damaged, folder, "--task", task)
    return result.samples, {"CPU s a second": (time.process_time() - began) / damaged.seconds}


def hum(clean: Recording, folder: Path) -> Iterator[Row]:
    for seed, (mains, level, drift) in enumerate(HUMS):
        made = hum_task.add(clean, seed, mains, level, drift)
        damaged = Recording(made.apply(clean.samples, clean.rate), clean.rate)
        case = f"{mains:g} ± {drift:g} Hz, {level} dB"
        if seed == 0:
            yield f"{case}: input", damaged.samples, {}
            yield f"{case}: notches", notched(damaged.samples, clean.rate, mains), {}
        yield f"{case}: Geodesic", *_by_command(damaged, "hum", folder)


def _afftdn(damaged: Recording, level: float, folder: Path) -> Tensor:
    """Told the level of the noise, in dBFS, and with its delay taken off."""
    source, result = folder / "in.wav", folder / "out.wav"
    soundfile.write(source, damaged.samples.T, damaged.rate, "FLOAT")
    chain = f"apad=pad_dur=0.1,afftdn=nf={min(max(level, -80), -20):.1f}"
    options = "-v", "error", "-y", "-i", source, "-af", chain, "-c:a", "pcm_f32le", result
    subprocess.run(["ffmpeg", *map(str, options)], check=True)
    output = files.read(result).recording.samples
    delay = signal.correlate(output[0], damaged.samples[0], "valid", "fft").argmax()
    return output[:, delay : delay + damaged.length]


def _hiss_rows(damaged: Recording, level: float, folder: Path) -> Iterator[Row]:
    yield "input", damaged.samples, {}
    if shutil.which("ffmpeg"):
        yield "ffmpeg afftdn, told the level", _afftdn(damaged, level, folder), {}
    found = hiss_task.find(damaged, reduction=1).degradation
    textbook = found.baseline(damaged.samples, damaged.rate) if found else damaged.samples
    yield "spectral subtraction", textbook, {}
    yield "Geodesic", *_by_command(damaged, "hiss", folder)


def _kurtosis(noise: Tensor, rate: int) -> float:
    """Of the power in each bin over time. Gaussian noise has 1, and warbling noise far more."""
    power = Stft.at(rate)(noise).abs().double().square()
    return (power.square().mean(-1) / power.mean(-1).square() / 2).mean().item()


def hiss(clean: Recording, folder: Path) -> Iterator[Row]:
    """Tape-like: white noise, a little stronger in the bass."""
    rate, lead = clean.rate, LEAD_SECONDS * clean.rate
    white = np.random.default_rng(0).standard_normal((len(clean.samples), lead + clean.length))
    noise = torch.from_numpy(white + signal.lfilter([0.15], [1, -0.95], white)).float()
    level = 10 * math.log10(clean.samples.square().mean()) - HISS_SNR
    noise *= 10 ** (level / 20) / noise.std()
    led = Recording(noise + torch.nn.functional.pad(clean.samples, (lead, 0)), rate)
    residues = [x[:, rate // 2 : lead - rate // 2] for _, x, _ in _hiss_rows(led, level, folder)]
    rows = _hiss_rows(Recording(led.samples[:, lead:], rate), level, folder)
    for (name, result, figures), residue in zip(rows, residues, strict=True):
        ratio = _kurtosis(residue, rate) / _kurtosis(residues[0], rate)
        lowered = 20 * math.log10(residues[0].norm() / residue.norm())
        yield name, result, {"kurtosis ratio": ratio, "lowered, dB": lowered} | figures


PARTS = {part.__name__: part for part in (hum, hiss)}


def main(args: Namespace) -> None:
    if not (found := files_in(args.folder, files.SUFFIXES, args.limit)):
        raise GeodesicError(f"{args.folder} holds no audio. Name another folder.")
    torch.set_num_threads(1)
    lines: dict[str, list[dict[str, float]]] = {}
    with tempfile.TemporaryDirectory() as scratch:
        for file in found:
            audio = files.read(file).recording
            clean = Recording(HEADROOM * audio.samples.float(), audio.rate)
            for name, result, figures in PARTS[args.part](clean, Path(scratch)):
                opinion = mos(clean, Recording(result, clean.rate))
                scores = {"SNR": snr(clean.samples, result), "MOS": opinion}
                lines.setdefault(name, []).append(scores | figures)
    table: list[dict[str, Any]] = [
        {"": name, "worst SNR": min(line["SNR"] for line in own)}
        | {key: fmean(line[key] for line in own) for key in own[0]}
        for name, own in lines.items()
    ]
    print(tabulate(table, "keys", "github", floatfmt=".3f"))
