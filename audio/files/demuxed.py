"""Audio in any container whose timestamps FFmpeg keeps right across damage."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer

from .blocks import Block, decoded, in_a_row, new_decoder

_LENIENT: dict[str, Any] = (
    {"metadata_errors": "surrogateescape"}
    if hasattr(av.container.Container, "metadata_errors")
    else {}
)
"""Older versions of PyAV refuse a file for a tag that is not UTF-8, unless told otherwise."""
_MOST_PADDING = 2048
"""An AAC encoder fills up its last frame, and older versions of FFmpeg play the filling."""
_LOSSY_MARGIN = 2048
"""Lossy frames overlap and have no checksum, so this many samples beside a loss are lost too."""
_TAIL_SLACK = 4
"""How many times denser than the rest a damaged end may be. Beyond that, the file is cut short."""


def opened(path: Path) -> InputContainer:
    """By the absolute path, so that FFmpeg takes no name with a colon for a protocol."""
    return av.open(str(path.absolute()), "r", **_LENIENT)


@dataclass(frozen=True)
class Demuxed:
    """The `Source` for any file that FFmpeg's own demuxer keeps in time."""

    path: Path

    def lengths(self) -> Iterator[int]:
        with opened(self.path) as file:
            stream, ticks = file.streams.audio[0], 0
            scale = _samples_per_tick(stream)
            for packet in file.demux(stream):
                ticks += packet.duration or 0
                yield round(ticks * scale)

    def blocks(self) -> Iterator[Block]:
        with opened(self.path) as file:
            stream = file.streams.audio[0]
            decoder, scale = stream.codec_context, _samples_per_tick(stream)
            # FLAC numbers its frames and has a checksum in each. Elsewhere timestamps may be
            # coarse, so they are consulted only after a packet has failed.
            is_flac = file.format.name == "flac"
            decoder.options = {"err_detect": "crccheck+explode"} if is_flac else {}
            stated = round((stream.duration or 0) * scale)
            origin = 0 if is_flac else stream.start_time or 0
            end = good_bytes = bad_bytes = sound_from = 0
            held: list[Block] = []  # Until it is known that no damage follows.

            for packet in file.demux(stream):
                if (frames := decoded(decoder, packet)) is None:
                    bad_bytes += packet.size
                    decoder = _cleansed(decoder)
                if not frames:
                    continue
                start, pts = end, frames[0].pts
                if pts is not None and is_flac and not (good_bytes or bad_bytes):
                    origin = pts  # It may have been cut from a longer stream.
                if pts is not None and (is_flac or bad_bytes):
                    start = max(end, round((pts - origin) * scale))
                blocks = list(in_a_row(frames, start))
                if start > end and not decoder.codec.lossless:
                    held, sound_from = [], start + _LOSSY_MARGIN
                held += (block for block in blocks if block.start >= sound_from)
                while held and held[0].stop <= blocks[-1].stop - _LOSSY_MARGIN:
                    yield held.pop(0)
                end, good_bytes, bad_bytes = blocks[-1].stop, good_bytes + packet.size, 0

            is_padded = "mp4" in file.format.name and 0 < end - stated < _MOST_PADDING
            has_lost_its_end = 0 < (stated - end) * good_bytes <= _TAIL_SLACK * bad_bytes * end
            length = stated if is_padded or (has_lost_its_end and good_bytes) else end
            yield from filter(None, (block.within(0, length) for block in held))
            yield Block(length)


def _cleansed(decoder: av.AudioCodecContext) -> av.AudioCodecContext:
    """Junk can reconfigure a decoder of AAC, which then spoils all the frames that follow."""
    if decoder.name != "aac":
        return decoder
    fresh = new_decoder("aac")
    fresh.extradata = decoder.extradata
    return fresh


def _samples_per_tick(stream: av.AudioStream) -> float:
    return float(stream.time_base or 0) * stream.codec_context.sample_rate
