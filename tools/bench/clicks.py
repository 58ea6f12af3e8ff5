"""How well clicks are found and taken out, through the command, beside any peers on the PATH."""

import os
import random
import shutil
import subprocess
import tempfile
from argparse import Namespace
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import fmean

import soundfile
import torch
from tabulate import tabulate
from torch import Tensor

from geodesic_guidance.audio import files
from geodesic_guidance.audio.recording import Recording, resample
from geodesic_guidance.cli.evaluate import files_in
from geodesic_guidance.core.errors import GeodesicError
from geodesic_guidance.evaluate.audio_metrics import snr
from geodesic_guidance.evaluate.opinion import mos

from .command import restore

PEERS = {
    "grooveclean": "grooveclean clean {source} -o {result} --device cpu",
    "ffmpeg": "ffmpeg -v error -i {source} -af adeclick -c:a pcm_f32le {result}",
}
"""By their programs' names."""
LEVEL = 0.5
"""The music is turned down, which leaves the clicks room under full scale."""
TICKS_PER_SECOND, LONGEST_TICK, TICK_HEIGHTS = 2, 8, (0.1, 0.4)
"""A digital tick adds a constant to a few samples of one channel."""


def with_record_clicks(clean: Recording, record: Recording, decibels: float) -> Tensor:
    """`record` holds clicks alone. It is looped, and added so far under the music."""
    clicks = resample(record.samples.float(), record.rate, clean.rate)
    looped = clicks.repeat(len(clean.samples), clean.length // clicks.shape[-1] + 1)
    looped = looped[: len(clean.samples), : clean.length]
    return clean.samples + looped * clean.samples.norm() / looped.norm() * 10 ** (-decibels / 20)


def with_ticks(clean: Recording) -> Tensor:
    draw, damaged = random.Random(0), clean.samples.clone()
    for start in draw.sample(range(clean.length), round(TICKS_PER_SECOND * clean.seconds)):
        height = draw.choice((-1, 1)) * draw.uniform(*TICK_HEIGHTS)
        draw.choice(damaged)[start : start + draw.randint(1, LONGEST_TICK)] += height
    return damaged


def _geodesic(damaged: Recording, folder: Path) -> Recording:
    return restore(damaged, folder, "--task", "clicks")[0]


def _peer(command: str, damaged: Recording, folder: Path) -> Recording:
    source, result = folder / "source.wav", folder / "result.wav"
    soundfile.write(source, damaged.samples.T, damaged.rate, "FLOAT")
    words = [word.format(source=source, result=result) for word in command.split()]
    subprocess.run(words, check=True, capture_output=True)
    return files.read(result).recording


Repair = Callable[[Recording, Path], Recording]


def _scores(clean: Recording, damaged: Recording, repair: Repair) -> tuple[float, float, float]:
    """SNR, MOS, and the CPU time of this process and its children for each second of audio."""
    with tempfile.TemporaryDirectory() as scratch:
        began = sum(os.times()[:4])
        result = repair(damaged, Path(scratch))
        seconds = sum(os.times()[:4]) - began
    return snr(clean.samples, result.samples), mos(clean, result), seconds / clean.seconds


def main(args: Namespace) -> None:
    if not (found := files_in(args.folder, files.SUFFIXES, args.limit)):
        raise GeodesicError(f"{args.folder} holds no audio. Name another folder.")
    torch.set_num_threads(1)
    damage: Callable[[Recording], Tensor] = with_ticks
    if args.clicks:
        record = files.read(args.clicks).recording
        damage = partial(with_record_clicks, record=record, decibels=args.snr)
    repairs: dict[str, Repair] = {"Input": lambda damaged, _: damaged, "Geodesic": _geodesic}
    if args.peers:
        repairs |= {
            name: partial(_peer, line) for name, line in PEERS.items() if shutil.which(name)
        }
    scores: dict[str, list[tuple[float, float, float]]] = {name: [] for name in repairs}
    for file in found:
        whole = files.read(file).recording
        clean = Recording(LEVEL * whole.samples.float(), whole.rate)
        damaged = Recording(damage(clean), clean.rate)
        for name, repair in repairs.items():
            scores[name].append(_scores(clean, damaged, repair))
    rows = [
        (name, *map(fmean, zip(*own, strict=True)), min(own)[0]) for name, own in scores.items()
    ]
    print(tabulate(rows, ("", "SNR", "MOS", "CPU s a second", "Least SNR"), "github", ".3f"))
