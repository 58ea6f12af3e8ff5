"""The starter's training music: openly licensed tracks from Debian 12, as 16 kHz mono."""

import re
import subprocess
import tempfile
import zipfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soundfile
import soxr
import torch
from torch import Tensor

from geodesic_guidance.audio.dsp import mel

OPEN_LICENCE = re.compile(r"^License: .*(CC-BY|public-domain)", re.MULTILINE)
SHORTEST_SECONDS = 20


@dataclass(frozen=True)
class Source:
    """A Debian package of music, and where its tracks lie."""

    package: str
    tracks: str
    """A glob below usr/share, or inside `archive`."""
    archive: str | None = None
    mixed_licences: bool = False
    """The package also holds GPL-only tracks, so its copyright file decides."""


# freecol stays out: the example recording is cut from it.
SOURCES = (
    Source("singularity-music", "games/singularity/music/**/*.ogg"),
    Source("naev-data", "naev/dat/snd/music/*.ogg", mixed_licences=True),
    Source("ufoai-music", "music/*.ogg", "games/ufoai/base/0music.pk3", mixed_licences=True),
    Source("0ad-data", "audio/music/*.ogg", "games/0ad/mods/public/public.zip"),
)


def openly_licensed(copyright_text: str) -> set[str]:
    """The tracks that a Debian copyright file lists as CC BY, CC BY-SA or public domain."""
    stanzas = filter(OPEN_LICENCE.search, re.split(r"\n\s*\n", copyright_text))
    return {name for stanza in stanzas for name in re.findall(r"music/(\S+\.ogg)", stanza)}


def unpack(source: Source, deb: Path, scratch: Path) -> list[Path]:
    subprocess.run(["dpkg-deb", "-x", deb, scratch], check=True)
    share = scratch / "usr/share"
    if source.archive:
        with zipfile.ZipFile(share / source.archive) as archive:
            archive.extractall(share, [n for n in archive.namelist() if n.endswith(".ogg")])
    tracks = sorted(share.glob(source.tracks))
    if not source.mixed_licences:
        return tracks
    allowed = openly_licensed((share / "doc" / source.package / "copyright").read_text())
    return [track for track in tracks if track.name in allowed]


def download(source: Source, folder: Path) -> Path:
    """Return the package's file in `folder`, after fetching it if it is not there."""
    pattern = f"{source.package}_*.deb"
    if not any(folder.glob(pattern)):
        subprocess.run(["apt-get", "download", source.package], cwd=folder, check=True)
    return next(folder.glob(pattern))


def prepare(source: Source, folder: Path) -> None:
    """Download one package into `folder` and leave its music there as one array."""
    pieces = []
    with tempfile.TemporaryDirectory() as scratch:
        for track in unpack(source, download(source, folder), Path(scratch)):
            samples, rate = soundfile.read(track, dtype="float32", always_2d=True)
            if len(samples) > SHORTEST_SECONDS * rate:
                mono = soxr.resample(samples.mean(1), rate, mel.RATE)
                pieces.append((mono * (32767 / np.abs(mono).max())).astype(np.int16))
    np.save(folder / f"{source.package}.npy", np.concatenate(pieces))


class Corpus:
    """Draws clips at random, each with its own speed, colour and level."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        for source in SOURCES:
            if not (folder / f"{source.package}.npy").exists():
                prepare(source, folder)
        self.samples = np.concatenate([np.load(folder / f"{s.package}.npy") for s in SOURCES])
        self.random = np.random.default_rng(torch.initial_seed())

    def clips(self, count: int, frames: int) -> Tensor:
        """(count, 160·frames)."""
        return torch.stack([self._clip(frames * mel.HOP) for _ in range(count)])

    def _clip(self, length: int) -> Tensor:
        # Only faster: slowing down would leave an empty band under 8 kHz.
        speed = self.random.uniform(1, 1.35)
        needed = int(length * speed) + 8
        start = self.random.integers(len(self.samples) - needed)
        clip = self.samples[start : start + needed].astype(np.float32) / 32767
        clip = soxr.resample(clip, speed * mel.RATE, mel.RATE, "VHQ")[:length]

        # Game music is darker and quieter than records are, so the colour leans bright.
        knots_hz = [0, 100, 300, 1000, 2500, 5000, 8000]
        knots_db = self.random.normal(0, 3, 7) + self.random.uniform(-3, 14) * np.linspace(0, 1, 7)
        hertz = np.fft.rfftfreq(length, 1 / mel.RATE)
        colour = 10 ** (np.interp(hertz, knots_hz, knots_db) / 20)
        clip = np.fft.irfft(np.fft.rfft(clip) * colour, length)

        peak = mel.PEAK * 10 ** (-self.random.exponential(4) / 20)
        return torch.from_numpy(clip * peak / np.abs(clip).max(initial=0.05)).float()
