"""The containers that can be written, and what each does with metadata."""

from collections.abc import Sequence
from pathlib import Path
from typing import BinaryIO, Protocol

from ...core.errors import GeodesicError
from . import chunked, flac, mp3, ogg
from .properties import Chunk, Properties


class Container(Protocol):
    """A file format's way of reading and writing metadata around the encoded samples."""

    def extract(self, file: BinaryIO) -> list[Chunk]:
        """All of a file's metadata that stays true when its samples are encoded again."""

    def translate(self, properties: Properties) -> list[Chunk]:
        """Tags and pictures from elsewhere, in this container's form."""

    def assemble(self, bare: BinaryIO, chunks: Sequence[Chunk], mask: int, out: BinaryIO) -> None:
        """Copy the encoder's bare file to `out`, adding the metadata and the channel mask."""


CONTAINERS: dict[str, Container] = {
    "wav": chunked.Wave(),
    "flac": flac,
    "ogg": ogg,
    "mp3": mp3,
    "aiff": chunked.Aiff(),
    "w64": chunked.Wave64(),
    "caf": chunked.CoreAudio(),
}
"""By the name that FFmpeg and libsndfile both give it."""
_WRITTEN = {f".{name}": name for name in CONTAINERS} | {".opus": "ogg", ".aif": "aiff"}
SUFFIXES = (*_WRITTEN, ".m4a")
"""Those by which audio is recognised in a folder."""


def named_by(path: Path) -> str:
    """The container that a new file's suffix asks for."""
    if path.suffix.lower() not in _WRITTEN:
        raise GeodesicError(f"Cannot write {path.name}. End its name in {', '.join(_WRITTEN)}.")
    return _WRITTEN[path.suffix.lower()]
