"""Samples into a bare file, with no metadata, by libsndfile."""

import os
import struct
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import soundfile

from ..recording import Recording
from . import containers, speakers
from .properties import FLOATS, INTEGER_BITS, Properties

_BLOCK = 1 << 16
_LARGEST_RIFF = 2**32 - 2**26
"""The bytes of samples that 32-bit sizes can count, with room left for metadata."""
_AIFF_HEADER = 128
"""More bytes than libsndfile puts before integer samples."""
_HIGHEST_BITRATE: dict[str, dict[str, float | str]] = {
    "VORBIS": {"compression_level": 0.0},
    "OPUS": {"compression_level": 0.0},
    "MPEG_LAYER_III": {"compression_level": 0.0, "bitrate_mode": "CONSTANT"},
}
"""A second encoding adds its noise to the first one's, so it is given all the bits there are."""


@dataclass(frozen=True)
class Encoding:
    """A container and a sample format, by libsndfile's names."""

    container: str
    subtype: str

    @classmethod
    def nearest(cls, path: Path, like: Properties) -> Self:
        """The container that the suffix names, and its sample format nearest to the input's."""
        container = containers.named_by(path)
        wanted = [] if like.is_lossy else [like.subtype]
        wanted += ["PCM_S8", "PCM_U8"] if INTEGER_BITS.get(like.subtype) == 8 else []
        opus = path.suffix.lower() == ".opus" or like.subtype == "OPUS"
        wanted += ["FLOAT", "PCM_24", "OPUS" if opus else "VORBIS", "MPEG_LAYER_III"]
        return cls(container, next(s for s in wanted if soundfile.check_format(container, s)))

    def gain_for(self, recording: Recording) -> float:
        """The one gain at which nothing clips, here or in a player. Floats need none."""
        if self.subtype in FLOATS or (peak := recording.peak) <= 1:
            return 1.0
        step = 2.0 ** (1 - INTEGER_BITS[self.subtype]) if self.subtype in INTEGER_BITS else 0
        return (1 - step) / peak

    def encode(
        self, path: Path, recording: Recording, layout: tuple[str, ...], gain: float
    ) -> None:
        channels, bits = len(recording.samples), INTEGER_BITS.get(self.subtype)
        arrange = speakers.vorbis_order if self.container == "ogg" else speakers.wave_order
        order = arrange(layout, channels)
        size = recording.samples.numel() * (bits or (64 if self.subtype == "DOUBLE" else 32)) // 8
        with soundfile.SoundFile(
            path if os.name == "nt" else os.fsencode(path),  # soundfile encodes only valid UTF-8.
            "w",
            recording.rate,
            channels,
            self.subtype,
            format="RF64" if self.container == "wav" and size > _LARGEST_RIFF else self.container,
            **_HIGHEST_BITRATE.get(self.subtype, {}),
        ) as file:
            for block in recording.samples.split(_BLOCK, dim=1):
                samples = block[order].T.double().numpy() * gain
                if bits:
                    full = 2 ** (bits - 1)
                    # Integers stop one step short of +1, so that is where +1 itself goes.
                    whole = np.minimum(np.rint(samples * full), full - 1)
                    samples = whole.astype(np.int32) << (32 - bits)
                file.write(samples)
        if self.container == "aiff" and size % 2:
            _discount_padding(path, recording.length, size)


def _discount_padding(aiff: Path, length: int, size: int) -> None:
    """libsndfile counts the byte that pads an odd size as audio: at 8 bits, as one more sample."""
    with aiff.open("r+b") as file:
        header = file.read(_AIFF_HEADER)
        file.seek(header.index(b"COMM") + struct.calcsize(">4sIH"))  # Name, size and channels.
        file.write(length.to_bytes(4))
        file.seek(header.index(b"SSND") + len(b"SSND"))
        file.write((struct.calcsize(">II") + size).to_bytes(4))  # Two fields precede the samples.
