"""The pages of an Ogg file, and the packets on them (RFC 3533)."""

import struct
import zlib
from collections.abc import Iterator
from mmap import mmap
from typing import NamedTuple

CONTINUED, FIRST, LAST = 1, 2, 4
NO_PACKET_ENDS = -1
_HEADER = struct.Struct("<5sBqIIIB")
_MAGIC = b"OggS\0"
_FULL = 255
"""The size of a segment that does not end its packet, and the most segments on a page."""
_MIRRORED = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))


class Page(NamedTuple):
    """One page: its header's fields, its segments' sizes (`lacing`), and those segments."""

    flags: int
    granule: int
    """The time, in samples, at the end of the last packet that ends on this page."""
    serial: int
    number: int
    lacing: bytes
    body: bytes
    follows_junk: bool = False

    def packed(self) -> bytes:
        def with_checksum(checksum: int) -> bytes:
            fields = self.flags, self.granule, self.serial, self.number, checksum, len(self.lacing)
            return _HEADER.pack(_MAGIC, *fields) + self.lacing + self.body

        # Ogg's CRC is zlib's with the bits mirrored, and no inversion before or after.
        mirrored = zlib.crc32(with_checksum(0).translate(_MIRRORED), 0xFFFFFFFF) ^ 0xFFFFFFFF
        return with_checksum(int(f"{mirrored:032b}"[::-1], 2))

    def packets(self, begun: bytes | None) -> tuple[list[bytes], bytes | None]:
        """The packets that end here, and the start of the next. None stands for a lost start."""
        pending = begun if self.flags & CONTINUED else b""
        packets, start = [], 0
        for size in self.lacing:
            if pending is not None:
                pending += self.body[start : start + size]
            start += size
            if size < _FULL:
                packets += [pending] if pending else []
                pending = b""
        return packets, pending


def pages(data: mmap) -> Iterator[Page]:
    """Those whose checksum is right. For a damaged end, an empty last page that gives its time."""
    at = expected = 0
    last, samples_per_byte = None, 0.0
    while 0 <= (at := data.find(_MAGIC, at)) <= len(data) - _HEADER.size:
        _, flags, granule, serial, number, _, segments = _HEADER.unpack_from(data, at)
        body = at + _HEADER.size + segments
        lacing = data[body - segments : body]
        stop = body + sum(lacing)
        page = Page(flags, granule, serial, number, lacing, data[body:stop], at != expected)
        if page.packed() == data[at:stop]:
            yield page
            if granule > 0:
                samples_per_byte = (granule - last.granule) / (stop - expected) if last else 0
                last = page
            at = expected = stop
        elif stop > len(data) and at == expected:  # Cut short, which is no damage to what is there.
            samples_per_byte, at = 0, at + len(_MAGIC)
        else:
            if flags & LAST:
                yield (last := _end_at(granule, page))
            at += len(_MAGIC)
    # The last page has lost its header too, so only the size of the junk tells how long it was.
    if (
        last
        and not last.flags & LAST
        and (lost := round((len(data) - expected) * samples_per_byte))
    ):
        yield _end_at(last.granule + lost, last)


def _end_at(granule: int, like: Page) -> Page:
    return like._replace(flags=LAST, granule=granule, lacing=b"", body=b"", follows_junk=True)


def headers(stream: Iterator[Page], count: int) -> list[bytes]:
    """The packets on as many pages as it takes to finish `count` of them."""
    packets: list[bytes] = []
    begun = None
    while len(packets) < count and (page := next(stream, None)):
        ended, begun = page.packets(begun)
        packets += ended
    return packets


def lacing_of(packet: bytes) -> bytes:
    whole, rest = divmod(len(packet), _FULL)
    return bytes([_FULL] * whole + [rest])


def paginate(header: bytes, serial: int) -> Iterator[Page]:
    """The pages of one header packet, not yet numbered."""
    lacing = lacing_of(header)
    for first in range(0, len(lacing), _FULL):
        sizes = lacing[first : first + _FULL]
        granule = NO_PACKET_ENDS if sizes[-1] == _FULL else 0
        body = header[first * _FULL : first * _FULL + sum(sizes)]
        yield Page(CONTINUED if first else 0, granule, serial, 0, sizes, body)
