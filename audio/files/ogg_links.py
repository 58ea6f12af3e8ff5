"""The timeline of an Ogg Vorbis or Opus file, from the times on its pages.

FFmpeg dates a page by the one before it, so that it puts the first page after a damaged stretch
at the start of that stretch. It also adds samples between the links of a chained file.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from mmap import mmap
from operator import itemgetter

import av

from ...core.errors import GeodesicError
from .blocks import Block, decoded, end_to_end, in_a_row, new_decoder
from .ogg_pages import FIRST, LAST, NO_PACKET_ENDS, Page, headers, lacing_of, pages

_VORBIS, _OPUS = b"\1vorbis", b"OpusHead"
_PRE_SKIP = slice(10, 12)
_LONGEST_PAGE = 255 * 5760
"""In samples: as many packets as fit, each as long as Opus allows."""
_SETTLING = 8192
"""The samples that are wrong after a loss: Vorbis's longest window, and long enough for the error
of Opus, which halves every 20 ms, to fall by about 50 dB."""


@dataclass(frozen=True)
class OggLinks:
    """The `Source` for an Ogg Vorbis or Opus file, whose chained links play one after another."""

    data: mmap

    def lengths(self) -> Iterator[int]:
        total = 0
        for link in self._links():
            previous = 0
            for time in (page.granule for page in link if page.granule > 0):
                if not previous and time > _LONGEST_PAGE:  # A captured broadcast starts late.
                    previous = time
                total, previous = total + max(0, time - previous), time
                yield total

    def blocks(self) -> Iterator[Block]:
        return end_to_end(map(_decode, self._links()))

    def _links(self) -> Iterator[Iterator[Page]]:
        """The pages of each audio stream in the chain."""

        def numbered() -> Iterator[tuple[int, Page]]:
            link, serial, is_open = 0, None, False
            for page in pages(self.data):
                # First pages in a row belong to streams that play together. One is taken.
                if page.flags & FIRST and page.body.startswith((_VORBIS, _OPUS)) and not is_open:
                    link, serial, is_open = link + 1, page.serial, True
                is_open &= bool(page.flags & FIRST)
                if page.serial == serial:
                    yield link, page

        return (map(itemgetter(1), link) for _, link in groupby(numbered(), itemgetter(0)))


def _decode(link: Iterator[Page]) -> Iterator[Block]:
    decoder, pre_skip = _decoder(link)
    origin, end, sound_from = pre_skip, -pre_skip, 0
    number, begun, is_first, is_adrift = None, None, True, False
    for page in link:
        skips = number is not None and page.number != number + 1
        if skips or (page.follows_junk and (is_first or not page.lacing)):
            begun, is_adrift = None, True
        number = page.number
        packets, begun = page.packets(begun)
        if page.granule == NO_PACKET_ENDS:
            continue
        results = [decoded(decoder, av.Packet(packet)) for packet in packets]
        frames = [frame for result in results for frame in result or ()]
        count = sum(frame.samples for frame in frames)
        if is_first and not is_adrift:
            origin += max(0, page.granule - count)
        stop, start = page.granule - origin, end
        if not page.flags & LAST:
            if is_adrift:
                sound_from = max(end, stop - count + _SETTLING)
            start = stop - count if is_adrift or is_first else end
            stop = start + count
        elif is_adrift:  # Its time is that of the audio's end, not of its own, so it has no place.
            frames = []
        else:
            stop = min(stop, start + count)
        if None in results and not is_first:  # Nor has a page of which a packet is missing.
            frames, stop = [], page.granule - origin
        blocks = in_a_row(frames, start)
        yield from filter(None, (block.within(max(0, sound_from), stop) for block in blocks))
        end, is_first, is_adrift = max(end, stop), False, False
    yield Block(max(0, end))


def _decoder(link: Iterator[Page]) -> tuple[av.AudioCodecContext, int]:
    """From the link's headers, and how many of its first samples are not to be played."""
    identity = next(link).body
    is_opus = identity.startswith(_OPUS)
    rest = headers(link, 1 if is_opus else 2)
    decoder = new_decoder("opus" if is_opus else "vorbis")
    if is_opus:  # The decoder is told of no pre-skip, so that its samples match the pages' times.
        decoder.extradata = identity[: _PRE_SKIP.start] + bytes(2) + identity[_PRE_SKIP.stop :]
        return decoder, int.from_bytes(identity[_PRE_SKIP], "little")
    if len(rest) < 2 or not rest[1].startswith(b"\5vorbis"):
        raise GeodesicError("Part of the Ogg file has lost its codebooks. Find another copy.")
    sizes = lacing_of(identity) + lacing_of(rest[0])
    decoder.extradata = b"".join([b"\2", sizes, identity, *rest[:2]])
    return decoder, 0
