"""Audio in the form that web/timeline/tracks.js reads, a stretch at a time.

A track's `.pcm` holds interleaved 16-bit samples. Its `.overview` has a row of bytes for every
`HOP` samples: the lowest and the highest of them, and the level of each band.
"""

import hashlib
import math
import os
import uuid
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import fft
from torch import Tensor

from ..audio.recording import Recording

HOP, FRAME, BANDS, RANGE_DB = 2048, 1024, 128, 110
BLOCK = 64 * HOP
"""So many samples are worked on at once, which keeps them in the processor's cache."""
PAGE = 4096
"""Silence of so many bytes is skipped, and takes no room on a disk that has sparse files."""
SMALLEST_SCALE = 1e-6

_WINDOW = np.hanning(FRAME).astype(np.float32)
_FIRST_BINS = (np.arange(BANDS) ** 2 * (FRAME // 2)) // BANDS**2
"""The bands are even in the square root of frequency."""

Samples = NDArray[np.float32]


def write_tracks(folder: Path, before: Recording, after: Recording | None) -> dict[str, Any]:
    """Write the tracks, and return their names and layout. Runs on one input share its files.

    `after` has only an overview, since its samples are those of `before` less those of `removed`.
    """
    before = before.at(after.rate) if after else before
    tracks, scales = {"before": _digest(before)}, {"before": max(before.peak, SMALLEST_SCALE)}
    own = [folder / f"{tracks['before']}.{suffix}" for suffix in ("pcm", "overview")]
    if all(file.exists() for file in own):
        for file in own:
            file.touch()
    else:
        _write(folder / tracks["before"], _blocks(before), scales["before"])
    if after:
        tracks |= {name: uuid.uuid4().hex for name in ("after", "removed")}
        scales["after"] = max(after.peak, SMALLEST_SCALE)
        scales["removed"] = scales["before"] + scales["after"]
        removed = (a - b for a, b in zip(_blocks(before), _blocks(after), strict=True))
        _write(folder / tracks["after"], _blocks(after), scales["after"], has_samples=False)
        _write(folder / tracks["removed"], removed, scales["removed"])
    shape = {"rate": before.rate, "length": before.length, "channels": min(len(before.samples), 2)}
    layout = {"hop": HOP, "frame": FRAME, "bands": BANDS, "range_db": RANGE_DB}
    return {"tracks": tracks, "scales": scales, **shape, **layout}


def _digest(audio: Recording) -> str:
    digest = hashlib.sha1(f"{audio.rate} {audio.samples.shape}".encode(), usedforsecurity=False)
    for row in audio.samples:
        for block in row.split(BLOCK):
            digest.update(block.detach().contiguous().numpy().data)
    return digest.hexdigest()


def _blocks(audio: Recording) -> Iterator[Samples]:
    """Yield (channels, length) in at most two channels, padded with silence to whole hops."""
    for block in audio.samples.detach().split(BLOCK, dim=-1):
        samples = _folded(block).float().numpy()
        missing = -samples.shape[-1] % HOP
        yield np.pad(samples, ((0, 0), (0, missing))) if missing else samples


def _folded(block: Tensor) -> Tensor:
    return block if len(block) <= 2 else torch.stack([block[::2].mean(0), block[1::2].mean(0)])


def _write(stem: Path, blocks: Iterator[Samples], scale: float, has_samples: bool = True) -> None:
    """The overview comes last, so that a track that has one is whole."""
    rows = []
    with ExitStack() as stack:
        pcm = stack.enter_context(stem.with_suffix(".pcm").open("wb")) if has_samples else None
        for block in blocks:
            rows.append(_overview(block, scale))
            if pcm:
                _append(pcm, block, scale)
        if pcm:
            pcm.truncate()
    stem.with_suffix(".overview").write_bytes(b"".join(row.tobytes() for row in rows))


def _append(pcm: BinaryIO, block: Samples, scale: float) -> None:
    steps = np.stack(list(np.rint(block * (32767 / scale)).astype("<i2")), axis=1)
    pages = steps.reshape(-1, PAGE // steps.itemsize)
    for run in np.split(pages, np.flatnonzero(np.diff(pages.any(1))) + 1):
        if run[0].any():
            pcm.write(run.data)
        else:
            pcm.seek(run.nbytes, os.SEEK_CUR)


def _overview(block: Samples, scale: float) -> NDArray[np.uint8]:
    """The extremes run from −scale to scale, and the levels from −`RANGE_DB` to 0 dBFS."""
    hops = block.reshape(len(block), -1, HOP)
    extremes = np.stack([hops.min(2).min(0), hops.max(2).max(0)], axis=1) / scale * 127 + 128
    middle = hops[..., (HOP - FRAME) // 2 : (HOP + FRAME) // 2].mean(0)
    spectrum = np.abs(fft.rfft(middle * _WINDOW)) * (4 / FRAME)
    loudest = np.maximum.reduceat(spectrum, _FIRST_BINS, axis=1)
    levels = 255 + np.log(loudest + 1e-12) * (255 * 20 / math.log(10) / RANGE_DB)
    return np.hstack([extremes, levels]).round().clip(0, 255).astype(np.uint8)
