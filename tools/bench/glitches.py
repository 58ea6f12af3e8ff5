"""Glitches, dips and meant silences put into clean music, and what the command makes of them."""

import tempfile
from argparse import Namespace
from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise
from pathlib import Path
from statistics import fmean

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from geodesic_guidance.audio import files
from geodesic_guidance.audio.damage.gaps.detection.survey import survey
from geodesic_guidance.audio.recording import Recording
from geodesic_guidance.cli.evaluate import files_in
from geodesic_guidance.core.windows import Span
from geodesic_guidance.evaluate.layout import as_markdown
from geodesic_guidance.evaluate.opinion import mos
from geodesic_guidance.evaluate.tables import Table

from .command import restore

Damage = Callable[[Recording, Generator], tuple[Tensor, list[Span]]]

COUNT = 10
HISS = 10 ** (-45 / 20)
PREDICTABLE_SECONDS = 0.012
"""A longer fill is judged by its opinion score, since its waveform cannot be expected to match."""


def _spans(audio: Recording, sizes: list[int], random: Generator) -> list[Span]:
    second = audio.rate
    centres = np.linspace(second // 2, audio.length - second // 2, COUNT).astype(int)
    starts = centres + random.integers(-second // 10, second // 10, COUNT)
    return [(int(start), int(start + random.choice(sizes))) for start in starts]


def _buffers(kind: str, audio: Recording, random: Generator) -> tuple[Tensor, list[Span]]:
    sizes = {"repeated": [128, 256, 512], "single": [1]}.get(kind, [4, 16, 64, 128, 512])
    clean, damaged, spans = audio.samples, audio.samples.clone(), _spans(audio, sizes, random)
    for a, b in spans:
        stand_ins = {"held": clean[:, a - 1 : a], "repeated": clean[:, 2 * a - b : a]}
        damaged[:, a:b] = stand_ins.get(kind, 0)
    return damaged, spans


def _scattered(audio: Recording, random: Generator) -> tuple[Tensor, list[Span]]:
    is_lost = random.random(audio.length) < 1e-3
    spans = [(at, at + 1) for at in np.flatnonzero(is_lost).tolist()]
    return audio.samples * torch.from_numpy(~is_lost), spans


def _turned_down(audio: Recording, spans: list[Span], gain: float, slope: float) -> Tensor:
    times, share = torch.arange(audio.length), torch.ones(audio.length)
    for start, stop in spans:
        outside = torch.maximum(start - times, times - stop + 1)
        share *= (outside / (slope * audio.rate + 1)).clamp(0, 1)
    return audio.samples * (gain + (1 - gain) * share)


def _long(
    audio: Recording,
    random: Generator,
    *,
    gain: float = 0,
    slope: float = 0,
    offset: float = 0,
    hiss: float = 0,
) -> tuple[Tensor, list[Span]]:
    spans = _spans(audio, [audio.rate * ms // 1000 for ms in (30, 80, 200)], random)[::3]
    noise = torch.from_numpy(random.standard_normal(audio.samples.shape, dtype=np.float32))
    return _turned_down(audio, spans, gain, slope) + offset + hiss * noise, spans


DAMAGE: dict[str, Damage] = {
    "4 to 512 zeros": partial(_buffers, "zeros"),
    "4 to 512 held samples": partial(_buffers, "held"),
    "a repeated buffer": partial(_buffers, "repeated"),
    "scattered zeros": _scattered,
    "a lone zero": partial(_buffers, "single"),
    "silence at an offset": partial(_long, offset=0.01),
    "silence under hiss": partial(_long, hiss=HISS),
    "a 20 dB dip": partial(_long, gain=0.1),
    "a 20 dB dip with 5 ms slopes": partial(_long, gain=0.1, slope=0.005),
}


def _outcomes(
    clean: Recording, damage: Damage, seed: int, folder: Path
) -> Iterator[tuple[bool, bool]]:
    """Whether the repair of the 16-bit file changes each event, and brings it nearer the clean."""
    samples, spans = damage(clean, np.random.default_rng(seed))
    damaged = Recording((samples * 2**15).round() / 2**15, clean.rate)
    result, _ = restore(damaged, folder, "--task", "gaps", "--model", "none")
    for start, stop in spans:
        if stop - start < PREDICTABLE_SECONDS * clean.rate:
            before, after = (
                -torch.dist(x.samples[:, start:stop], clean.samples[:, start:stop]).item()
                for x in (damaged, result)
            )
        else:
            before, after = (mos(clean, x, [(start, stop)]) for x in (damaged, result))
        is_found = not result.samples[:, start:stop].equal(damaged.samples[:, start:stop])
        yield is_found, bool(after > before)


def _meant(clips: list[Recording]) -> Iterator[tuple[str, list[Recording]]]:
    for ms in (10, 20):
        stops = ([(c.length // 2, c.length // 2 + c.rate // 2)] for c in clips)
        faded = (_turned_down(c, s, 0, ms / 1000) for c, s in zip(clips, stops, strict=True))
        yield f"a stop with {ms} ms fades", [Recording(x, clips[0].rate) for x in faded]
    pause = torch.zeros(len(clips[0].samples), clips[0].rate)
    joined = (torch.cat([a.samples, pause, b.samples], 1) for a, b in pairwise(clips))
    yield "a second between two hard-cut tracks", [Recording(x, clips[0].rate) for x in joined]


def main(args: Namespace) -> None:
    paths = files_in(args.folder, files.SUFFIXES, args.limit)
    clips = [files.read(path).recording for path in paths]
    halved = [Recording(clip.samples / 2, clip.rate) for clip in clips]
    table: Table = []
    with tempfile.TemporaryDirectory() as folder:
        for name, damage in DAMAGE.items():
            events = [
                event
                for seed, clean in enumerate(halved, start=100)
                for event in _outcomes(clean, damage, seed, Path(folder))
            ]
            found, improved = (f"{fmean(column):.1%}" for column in zip(*events, strict=True))
            table.append(
                {"damage": name, "count": len(events), "found": found, "improved": improved}
            )
    print(as_markdown(table))
    table = []
    for name, recordings in _meant(clips):
        spared = [not (found.lost or found.dips) for found in map(survey, recordings)]
        table.append({"meant": name, "count": len(spared), "left alone": f"{fmean(spared):.1%}"})
    print(as_markdown(table))
