"""The timeline of an MP3 file, from its frames.

MP3 has no timestamps. FFmpeg counts the frames that it finds, so that all after a damaged stretch
comes early, and it takes the seam between two joined files for damage.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from itertools import accumulate, pairwise
from mmap import mmap
from typing import NamedTuple

import av

from . import id3, mp3
from .blocks import Block, decoded, end_to_end, in_a_row, new_decoder

_MPEG_1 = 3
_RATES = {3: (44_100, 48_000, 32_000), 2: (22_050, 24_000, 16_000), 0: (11_025, 12_000, 8000)}
_KILOBITS = {
    True: (0, 32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320, 0),
    False: (0, 8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160, 0),
}
_SYNC = re.compile(rb"\xff[\xe2\xe3\xf2\xf3\xfa\xfb]|ID3[\2-\4]\0")
_CONFIRMING_FRAMES = 3
"""So many headers in a row do not occur in junk by chance."""
_DECODER_DELAY = 529
_RESERVOIR_BYTES = 511
"""A frame's data may begin this far back, in the frames before it."""
_OVERLAP = 1152
"""The samples for which the filter banks remember a frame."""
_COUNT_SLACK = 8
"""How many times more frames than their size suggests may be lost. Beyond that, it is cut short."""


class Header(NamedTuple):
    """What a frame's first four bytes say. `size` and `side_info_end` count bytes."""

    size: int
    samples: int
    side_info_end: int
    rate: int


@dataclass
class Track:
    """What one run of an encoder wrote."""

    samples_per_frame: int
    stated_frames: int = 0
    delay: int = 0
    padding: int = 0
    starts: list[int] = field(default_factory=list)
    stops: list[int] = field(default_factory=list)
    junk: dict[int, int] = field(default_factory=dict)
    """How many unreadable bytes follow the first so many frames."""

    @cached_property
    def holes(self) -> dict[int, int]:
        """How many frames are lost after the first so many.

        At a constant bitrate the junk's size tells, and for one hole so does the stated number of
        frames. Otherwise the holes share that number by size, or are estimated.
        """
        count = len(self.starts)
        mean_size = (sum(self.stops) - sum(self.starts)) / count
        sizes = {at: size / mean_size for at, size in self.junk.items()}
        missing = self.stated_frames - count
        if not 0 <= missing <= _COUNT_SLACK * sum(sizes.values()):
            sizes.pop(count, None)  # Nothing shows that what follows the last frame was audio.
            return {at: round(size) for at, size in sizes.items() if round(size)}
        edges = [round(missing * s / sum(sizes.values())) for s in accumulate(sizes.values())]
        return {at: b - a for at, (a, b) in zip(sizes, pairwise([0, *edges]), strict=True) if b > a}

    @property
    def length(self) -> int:
        frames = len(self.starts) + sum(self.holes.values())
        padding = self.padding if frames == self.stated_frames else 0
        return max(0, frames * self.samples_per_frame - self.delay - padding)


@dataclass(frozen=True)
class Mp3Frames:
    """The `Source` for an MP3 file, which may be damaged or joined from several."""

    data: mmap

    def lengths(self) -> Iterator[int]:
        return accumulate(track.length for track in self._tracks)

    def blocks(self) -> Iterator[Block]:
        return end_to_end(map(self._decode, self._tracks))

    def _decode(self, track: Track) -> Iterator[Block]:
        decoder = new_decoder("mp3float")
        time, length, step = -track.delay, track.length, track.samples_per_frame
        sound_from, owed_bytes = 0, 0
        for index, (start, stop) in enumerate(zip(track.starts, track.stops, strict=True)):
            if index in track.holes:
                time, owed_bytes = time + track.holes[index] * step, _RESERVOIR_BYTES
            packet = self.data[start:stop]
            frames = decoded(decoder, av.Packet(packet))
            # The damage most likely began inside the last frame before a hole.
            if frames is None or owed_bytes > 0 or index + 1 in track.holes:
                sound_from = time + step + _OVERLAP
            if header := _header(packet[:4]):
                owed_bytes -= header.size - header.side_info_end
            blocks = in_a_row(frames or (), time)
            yield from filter(None, (block.within(sound_from, length) for block in blocks))
            time += step
        yield Block(length)

    @cached_property
    def _tracks(self) -> list[Track]:
        data, at = self.data, 0
        tracks: list[Track] = []
        end = len(data) - len(mp3.tail(data))
        while at < end:
            if (header := _header(data[at : at + 4])) and at + header.size <= end:
                announced = _announced(data[at : at + header.size], header)
                if announced or not tracks:
                    tracks.append(announced or Track(header.samples))
                if not announced:
                    tracks[-1].starts.append(at)
                    tracks[-1].stops.append(at + header.size)
                at += header.size
            elif size := id3.size(data[at : at + id3.HEADER_SIZE]):
                at += size
            else:
                resumes = self._resynchronise(at + 1, end)
                if tracks and data[at : at + 3] not in (b"TAG", b"APE"):
                    junk, count = tracks[-1].junk, len(tracks[-1].starts)
                    junk[count] = junk.get(count, 0) + resumes - at
                at = resumes
        return [track for track in tracks if track.starts]

    def _resynchronise(self, start: int, end: int) -> int:
        """Where frames or a tag next begin."""
        for match in _SYNC.finditer(self.data, start, end):
            at, rates = match.start(), list[int]()
            while len(rates) < _CONFIRMING_FRAMES and (header := _header(self.data[at : at + 4])):
                at += header.size
                rates.append(header.rate)
            is_confirmed = len(set(rates)) == 1 and (len(rates) == _CONFIRMING_FRAMES or at == end)
            if is_confirmed or match[0].startswith(b"ID3"):
                return match.start()
        return end


@lru_cache
def _header(raw: bytes) -> Header | None:
    """None unless these four bytes start a frame of Layer III."""
    if len(raw) < 4 or raw[0] != 0xFF or raw[1] & 0xE6 != 0xE2:
        return None
    version, rate_index, is_mono = raw[1] >> 3 & 3, raw[2] >> 2 & 3, raw[3] >> 6 == 3
    kilobits = _KILOBITS[version == _MPEG_1][raw[2] >> 4]
    if version not in _RATES or rate_index == 3 or not kilobits:
        return None
    rate, is_padded = _RATES[version][rate_index], raw[2] >> 1 & 1
    samples, side_info = (1152, (32, 17)) if version == _MPEG_1 else (576, (17, 9))
    size = samples * kilobits * 1000 // 8 // rate + is_padded
    return Header(size, samples, 4 + side_info[is_mono], rate)


def _announced(frame: bytes, header: Header) -> Track | None:
    """The track that follows, if this frame is a Xing or VBRI header and not audio."""
    if frame[36:40] == b"VBRI":
        return Track(header.samples, int.from_bytes(frame[50:54]))
    xing = frame[header.side_info_end :]
    if not xing.startswith((b"Xing", b"Info")):
        return None
    flags = int.from_bytes(xing[4:8])
    track = Track(header.samples, int.from_bytes(xing[8:12]) if flags & 1 else 0)
    # The optional fields: frames, bytes, a table for seeking, and quality. LAME's tag follows.
    lame = xing[8 + sum(size for bit, size in enumerate((4, 4, 100, 4)) if flags >> bit & 1) :]
    if lame.startswith((b"LAME", b"Lavf", b"Lavc")):
        delay, padding = divmod(int.from_bytes(lame[21:24]), 1 << 12)
        track.delay, track.padding = delay + _DECODER_DELAY, max(0, padding - _DECODER_DELAY)
    return track
