"""Metadata that counts in samples, converted to another sample rate."""

import struct
from collections.abc import Iterator
from dataclasses import replace

from .properties import Chunk, Properties
from .reading import AudioFile

Field = tuple[str, int]
"""A count of samples, as its `struct` format and its offset in a chunk."""

_FLAC_CUE_SHEET = b"\5"
_SAMPLE_PERIOD = b"smpl", 8
"""This one field is a sample's length in nanoseconds, which shrinks as the rate grows."""


def retimed(source: AudioFile, rate: int) -> Properties:
    """Return the properties with markers, loops and the time reference at their old times."""
    ratio = rate / source.recording.rate
    if ratio == 1:
        return source.properties
    chunks = tuple(_scaled(chunk, ratio) for chunk in source.properties.chunks)
    return replace(source.properties, chunks=chunks)


def _scaled(chunk: Chunk, ratio: float) -> Chunk:
    body = bytearray(chunk.body)
    for layout, offset in _counts(chunk):
        factor = 1 / ratio if (chunk.name, offset) == _SAMPLE_PERIOD else ratio
        if offset + (size := struct.calcsize(layout)) <= len(body):
            [count] = struct.unpack_from(layout, body, offset)
            struct.pack_into(layout, body, offset, min(round(count * factor), 256**size - 1))
    return Chunk(chunk.name, bytes(body))


def _counts(chunk: Chunk) -> Iterator[Field]:
    """The fields of WAV's, AIFF's and FLAC's chunks that depend on the sample rate."""
    name, body = chunk
    if name == b"bext":
        yield "<Q", 338
    elif name == b"cue ":
        yield from (("<I", cue + at) for cue in range(4, len(body), 24) for at in (4, 20))
    elif name == b"smpl":
        yield "<I", _SAMPLE_PERIOD[1]
        loops = range(36, len(body), 24)[: int.from_bytes(body[28:32], "little")]
        yield from (("<I", loop + at) for loop in loops for at in (8, 12))
    elif name == b"LIST" and body.startswith(b"adtl"):
        at = 4
        while at < len(body):
            if body.startswith(b"ltxt", at):
                yield "<I", at + 12
            at += 8 + _even(int.from_bytes(body[at + 4 : at + 8], "little"))
    elif name == b"MARK":
        at = 2
        while at + 6 < len(body):
            yield ">I", at + 2
            at += 6 + _even(1 + body[at + 6])
    elif name == _FLAC_CUE_SHEET:
        yield ">Q", 128
        track = 396
        while track + 36 <= len(body):
            indexes = range(track + 36, track + 36 + 12 * body[track + 35], 12)
            yield from ((">Q", at) for at in (track, *indexes))
            track = indexes.stop


def _even(size: int) -> int:
    return size + size % 2
