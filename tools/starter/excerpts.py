"""Short excerpts of the training music, in mono at the full rate."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import soundfile
import soxr
import torch
from torch import Tensor

from .corpus import SHORTEST_SECONDS, SOURCES, Source, download, unpack

RATE = 44_100
SECONDS, PER_TRACK = 4, 8
OPUS = Source("warzone2100-music", "games/warzone2100/music/albums/[al]*_soundtrack/*.opus")
"""Too coarsely coded for the starter, but Opus keeps the energy of each band."""


def excerpts(folder: Path) -> Tensor:
    """Return (count, length), each at unit power. Downloads and excerpts are kept in `folder`."""
    folder.mkdir(parents=True, exist_ok=True)
    parts = []
    for source in (*SOURCES, OPUS):
        file = folder / f"{source.package}-excerpts.npy"
        if not file.exists():
            np.save(file, np.stack(list(_cut(source, folder))))
        parts.append(torch.from_numpy(np.load(file)))
    return torch.cat(parts)


def _cut(source: Source, folder: Path) -> Iterator[np.ndarray]:
    with tempfile.TemporaryDirectory() as scratch:
        for track in unpack(source, download(source, folder), Path(scratch)):
            with soundfile.SoundFile(track) as file:
                rate = file.samplerate
                if (
                    "_enhanced" in track.name
                    or rate < RATE
                    or file.frames < SHORTEST_SECONDS * rate
                ):
                    continue
                for start in np.linspace(0, file.frames - SECONDS * rate, PER_TRACK + 2)[1:-1]:
                    file.seek(int(start))
                    mono = file.read(SECONDS * rate, "float32", always_2d=True).mean(1)
                    if mono.any():
                        yield soxr.resample(mono / mono.std(), rate, RATE)
