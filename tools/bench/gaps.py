"""How well gaps are filled, through the command: long ones, short ones and one channel's."""

import math
import re
import tempfile
import time
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path
from statistics import correlation, fmean
from typing import Any

import torch
from tabulate import tabulate

from geodesic_guidance.audio import files
from geodesic_guidance.audio.damage.gaps.baseline import textbook_fill
from geodesic_guidance.audio.damage.gaps.borrowing import CONTEXT_SECONDS
from geodesic_guidance.audio.damage.gaps.degradation import Gaps
from geodesic_guidance.audio.damage.gaps.search import Library
from geodesic_guidance.audio.damage.gaps.tracks import Track
from geodesic_guidance.audio.degradation import Region
from geodesic_guidance.audio.dsp import mel
from geodesic_guidance.audio.dsp.texture import texture_distance
from geodesic_guidance.audio.recording import Recording, resample
from geodesic_guidance.cli.evaluate import files_in
from geodesic_guidance.core.errors import GeodesicError
from geodesic_guidance.core.windows import Span
from geodesic_guidance.evaluate.audio_metrics import snr, variation
from geodesic_guidance.evaluate.opinion import mos

from .command import restore

Line = dict[str, Any]

LONG = tuple(zip((0.22, 0.33, 0.44, 0.55, 0.66, 0.77), (0.3, 1, 3) * 2, strict=True))
SHORT = tuple(zip((0.21, 0.33, 0.46, 0.55, 0.64, 0.77), (0.02, 0.05, 0.08) * 2, strict=True))
ONE_CHANNEL = ((0.22, 0.25), (0.56, 0.25), (0.81, 0.25))
"""Each gap starts at a share of the recording, and lasts so many seconds."""


def _placed(plan: tuple[tuple[float, float], ...], clean: Recording) -> list[Region]:
    starts = [int(share * clean.length) for share, _ in plan]
    return [Region(a, a + int(s * clean.rate)) for a, (_, s) in zip(starts, plan, strict=True)]


def _repair(clean: Recording, gaps: Gaps, model: str, folder: Path) -> tuple[Recording, str]:
    damaged = Recording(gaps.apply(clean.samples, clean.rate), clean.rate)
    return restore(damaged, folder, "--task", "gaps", "--gap", gaps.describe(), "--model", model)


def _swing(audio: Recording, span: Span) -> float:
    """The study's measure of movement, which takes mono audio at its own rate."""
    mono = resample(audio.samples[:, slice(*span)].mean(0, keepdim=True), audio.rate, mel.RATE)
    return variation(mono, [(0, mono.shape[-1])]) or math.nan


def long(clean: Recording, model: str, folder: Path) -> Iterator[Line]:
    gaps = Gaps(tuple(_placed(LONG, clean)), clean.rate)
    result, report = _repair(clean, gaps, model, folder)
    expected = re.findall(r"Expect (\d\.\d)", report)
    for span, (_, seconds), hope in zip(gaps.ranges, LONG, expected, strict=True):
        yield {
            "seconds": seconds,
            "MOS": mos(clean, result, [span]),
            "expected": float(hope),
            "movement": _swing(result, span) / _swing(clean, span),
            "texture": texture_distance(clean.samples, result.samples, [span], clean.rate),
        }


def short(clean: Recording, model: str, folder: Path) -> Iterator[Line]:
    gaps = Gaps(tuple(_placed(SHORT, clean)), clean.rate)
    janssen = Recording(textbook_fill(clean.samples, clean.rate, gaps.ranges), clean.rate)
    rows = {"": _repair(clean, gaps, model, folder)[0], "Janssen ": janssen}
    for span, (_, seconds) in zip(gaps.ranges, SHORT, strict=True):
        line = {f"{name}SDR": snr(clean.samples, x.samples, [span]) for name, x in rows.items()}
        line |= {f"{name}MOS": mos(clean, x, [span]) for name, x in rows.items()}
        yield {"seconds": seconds} | line


def channel(clean: Recording, model: str, folder: Path) -> Iterator[Line]:
    lost = [r._replace(channels=(i % 2,)) for i, r in enumerate(_placed(ONE_CHANNEL, clean))]
    result, _ = _repair(clean, Gaps(tuple(lost), clean.rate), model, folder)
    for index, (start, stop, *_) in enumerate(lost):
        own, other, span = [index % 2], [1 - index % 2], [(start, stop)]
        yield {
            "seconds": ONE_CHANNEL[index][1],
            "SDR": snr(clean.samples[own], result.samples[own], span),
            "copying SDR": snr(clean.samples[own], clean.samples[other], span),
        }


def speed(clean: Recording, model: str, folder: Path) -> Iterator[Line]:
    """CPU seconds for the search, and for all of six fills, with the song looped to each length."""
    torch.set_num_threads(1)
    for minutes in (4, 40):
        length = 60 * minutes * clean.rate
        song = Recording(
            clean.samples.repeat(1, length // clean.length + 1)[:, :length], clean.rate
        )
        gaps, began = Gaps(tuple(_placed(LONG, song)), song.rate), time.process_time()
        track, context = Track(song.samples, gaps.gaps()), round(CONTEXT_SECONDS[1] * song.rate)
        library = Library([track], song.rate)
        for start, stop in gaps.ranges:
            own = track.cut(start - context, stop + context)
            library.find(own, (context, context + stop - start))
        searched = time.process_time()
        gaps.prepare(song)
        filled = time.process_time()
        yield {"seconds": 60 * minutes, "search": searched - began, "all": filled - searched}


PARTS = {part.__name__: part for part in (long, short, channel, speed)}


def _means(lines: list[Line], key: str) -> list[Line]:
    groups = {line[key]: [own for own in lines if own[key] == line[key]] for line in lines}
    scores = [name for name in lines[0] if name not in ("file", "seconds")]
    return [
        {key: name} | {score: fmean(line[score] for line in own) for score in scores}
        for name, own in (groups | {"all": lines}).items()
    ]


def main(args: Namespace) -> None:
    if not (found := files_in(args.folder, files.SUFFIXES, args.limit)):
        raise GeodesicError(f"{args.folder} holds no audio. Name another folder.")
    with tempfile.TemporaryDirectory() as scratch:
        lines: list[Line] = [
            {"file": file.stem} | line
            for file in found
            for line in PARTS[args.part](files.read(file).recording, args.model, Path(scratch))
        ]
    for key in ("file", "seconds"):
        print(tabulate(_means(lines, key), "keys", "github", floatfmt=".2f"), end="\n\n")
    if args.part == "long":
        true, expected = ([line[name] for line in lines] for name in ("MOS", "expected"))
        error = fmean(abs(a - b) for a, b in zip(true, expected, strict=True))
        print(f"Expected MOS: r = {correlation(true, expected):.2f}, off by {error:.2f}.")
