"""The metadata of the containers that are a list of chunks: WAV, W64, AIFF and CAF."""

import os
import shutil
import struct
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from typing import BinaryIO, ClassVar

from . import id3
from .properties import Chunk, Properties

_INFO_NAMES = {
    "album": b"IPRD",
    "artist": b"IART",
    "comment": b"ICMT",
    "copyright": b"ICOP",
    "date": b"ICRD",
    "genre": b"IGNR",
    "title": b"INAM",
    "track": b"ITRK",
}
_AIFF_NAMES = {"artist": b"AUTH", "comment": b"ANNO", "copyright": b"(c) ", "title": b"NAME"}
_EXTENSIBLE = b"\xfe\xff"
_SUBFORMAT_TAIL = bytes.fromhex("000000001000800000aa00389b71")
_W64_TAIL = bytes.fromhex("f3acd3118cd100c04f8edb8a")
_W64_SUMMARY = bytes.fromhex("bc945f925a52d21186dc00c04f8edb8a")
_CORE_AUDIO_BITMAP = 1 << 16


class Chunked(ABC):
    """A file header, then chunks that each have a name and a size."""

    magics: ClassVar[tuple[bytes, ...]]
    start: ClassVar[int]
    """The size of the file's header."""
    header: ClassVar[struct.Struct]
    counted: ClassVar[int] = 0
    """How much of a chunk's header its size includes."""
    alignment: ClassVar[int] = 2
    audio: ClassVar[bytes] = b"data"
    of_the_encoding: ClassVar[tuple[bytes, ...]]
    """Chunks that describe the encoded samples or only pad them, and so would be stale."""

    @abstractmethod
    def translate(self, properties: Properties) -> list[Chunk]:
        """The tags and pictures as chunks."""

    @abstractmethod
    def _with_speakers(self, chunks: list[Chunk], mask: int) -> list[Chunk]:
        """The encoder's chunks, made to state the channel mask."""

    @abstractmethod
    def _state_size(self, out: BinaryIO, size: int) -> None:
        """Put the finished file's size in its header."""

    def extract(self, file: BinaryIO) -> list[Chunk]:
        if not file.read(self.start).startswith(self.magics):
            return []
        stale = (self.audio, *self.of_the_encoding)
        end = os.fstat(file.fileno()).st_size
        return [
            Chunk(name, file.read(size))
            for name, size in self._walk(file)
            if name not in stale and file.tell() + size <= end
        ]

    def assemble(self, bare: BinaryIO, chunks: Sequence[Chunk], mask: int, out: BinaryIO) -> None:
        out.write(bare.read(self.start))
        own = []
        for name, size in self._walk(bare):
            if name == self.audio:
                bare.seek(-self.header.size, os.SEEK_CUR)
                break
            own.append(Chunk(name, bare.read(size)))
        out.writelines(
            map(self._packed, [*(self._with_speakers(own, mask) if mask else own), *chunks])
        )
        shutil.copyfileobj(bare, out)
        self._state_size(out, out.tell())

    def _walk(self, file: BinaryIO) -> Iterator[tuple[bytes, int]]:
        """Each chunk's name and size, with the file at its body."""
        end = os.fstat(file.fileno()).st_size
        while len(header := file.read(self.header.size)) == self.header.size:
            name, size = self.header.unpack(header)
            body, size = file.tell(), self._true_size(file, name, size - self.counted)
            if size < 0 or not (name == _W64_SUMMARY or _is_a_name(name[:4])):
                return
            yield name, size
            if name == self.audio and not size:  # Never finished: the rest is all samples.
                return
            file.seek(min(end, body + size + -size % self.alignment))

    def _true_size(self, file: BinaryIO, name: bytes, size: int) -> int:
        return size

    def _packed(self, chunk: Chunk) -> bytes:
        size = len(chunk.body)
        padding = bytes(-size % self.alignment)
        return self.header.pack(chunk.name, size + self.counted) + chunk.body + padding


class Wave(Chunked):
    """WAV, and its 64-bit forms RF64 and BW64."""

    magics = (b"RIFF", b"RF64", b"BW64")
    start = 12
    header = struct.Struct("<4sI")
    of_the_encoding = (b"fmt ", b"fact", b"ds64", b"PEAK", b"levl", b"MD5 ", b"JUNK", b"PAD ")
    # RF64 states its sizes in its first chunk instead.
    _SEE_DS64, _FILE_SIZE_AT, _AUDIO_SIZE_AT = 2**32 - 1, 20, 28

    def translate(self, properties: Properties) -> list[Chunk]:
        """INFO is the more widely read, and ID3 holds the rest."""
        texts = _named(properties.tags, _INFO_NAMES)
        info = b"".join(self._packed(Chunk(name, text.encode() + b"\0")) for name, text in texts)
        chunks = Chunk(b"LIST", info and b"INFO" + info), Chunk(b"id3 ", id3.tag(properties))
        return [chunk for chunk in chunks if chunk.body]

    def _with_speakers(self, chunks: list[Chunk], mask: int) -> list[Chunk]:
        return _with_extensible_format(chunks, mask)

    def _state_size(self, out: BinaryIO, size: int) -> None:
        out.seek(0)
        place, width = (4, 4) if out.read(4) == b"RIFF" else (self._FILE_SIZE_AT, 8)
        out.seek(place)
        out.write((size - self.header.size).to_bytes(width, "little"))

    def _true_size(self, file: BinaryIO, name: bytes, size: int) -> int:
        if (name, size) != (self.audio, self._SEE_DS64):
            return size
        body = file.tell()
        file.seek(self.start)
        if file.read(4) == b"ds64":
            file.seek(self._AUDIO_SIZE_AT)
            size = int.from_bytes(file.read(8), "little")
        file.seek(body)
        return size


class Wave64(Chunked):
    """Sony's W64: WAV with GUIDs for names, and 64-bit sizes."""

    magics = (b"riff",)
    start = 40
    header = struct.Struct("<16sQ")
    counted = header.size
    alignment = 8
    audio = b"data" + _W64_TAIL
    of_the_encoding = tuple(name + _W64_TAIL for name in (b"fmt ", b"fact", b"levl", b"junk"))

    def translate(self, properties: Properties) -> list[Chunk]:
        texts = [(n, f"{t}\0".encode("utf-16-le")) for n, t in _named(properties.tags, _INFO_NAMES)]
        entries = b"".join(name + struct.pack("<I", len(text)) + text for name, text in texts)
        return [Chunk(_W64_SUMMARY, struct.pack("<I", len(texts)) + entries)] if texts else []

    def _with_speakers(self, chunks: list[Chunk], mask: int) -> list[Chunk]:
        return _with_extensible_format(chunks, mask)

    def _state_size(self, out: BinaryIO, size: int) -> None:
        out.seek(16)
        out.write(struct.pack("<Q", size))


class Aiff(Chunked):
    """AIFF and AIFF-C."""

    magics = (b"FORM",)
    start = 12
    header = struct.Struct(">4sI")
    audio = b"SSND"
    of_the_encoding = (b"COMM", b"FVER", b"PEAK", b"CHAN", b"wave")

    def translate(self, properties: Properties) -> list[Chunk]:
        chunks = [Chunk(name, text.encode()) for name, text in _named(properties.tags, _AIFF_NAMES)]
        return [c for c in (*chunks, Chunk(b"ID3 ", id3.tag(properties))) if c.body]

    def _with_speakers(self, chunks: list[Chunk], mask: int) -> list[Chunk]:
        return [*chunks, Chunk(b"CHAN", _core_audio_layout(mask))]

    def _state_size(self, out: BinaryIO, size: int) -> None:
        out.seek(4)
        out.write(struct.pack(">I", size - self.header.size))


class CoreAudio(Chunked):
    """Apple's CAF."""

    magics = (b"caff",)
    start = 8
    header = struct.Struct(">4sq")
    alignment = 1
    of_the_encoding = (b"desc", b"pakt", b"kuki", b"peak", b"ovvw", b"chan", b"free")

    def translate(self, properties: Properties) -> list[Chunk]:
        tags = properties.tags
        entries = "".join(f"{name}\0{text}\0" for name, text in tags.items()).encode()
        return [Chunk(b"info", struct.pack(">I", len(tags)) + entries)] if tags else []

    def _with_speakers(self, chunks: list[Chunk], mask: int) -> list[Chunk]:
        return [*chunks, Chunk(b"chan", _core_audio_layout(mask))]

    def _state_size(self, out: BinaryIO, size: int) -> None:
        """CAF states none."""


def _is_a_name(name: bytes) -> bool:
    return name.isascii() and name.decode().isprintable()


def _named(tags: Mapping[str, str], names: Mapping[str, bytes]) -> list[tuple[bytes, str]]:
    return [(names[name], text) for name, text in tags.items() if name in names]


def _core_audio_layout(mask: int) -> bytes:
    return struct.pack(">III", _CORE_AUDIO_BITMAP, mask, 0)


def _with_extensible_format(chunks: list[Chunk], mask: int) -> list[Chunk]:
    def extensible(old: bytes) -> bytes:
        kind = old[24:26] if old.startswith(_EXTENSIBLE) else old[:2]
        extension = old[14:16] + struct.pack("<I", mask) + kind + _SUBFORMAT_TAIL
        return _EXTENSIBLE + old[2:16] + struct.pack("<H", len(extension)) + extension

    return [Chunk(c.name, extensible(c.body)) if c.name[:4] == b"fmt " else c for c in chunks]
