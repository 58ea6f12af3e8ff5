"""PNG files. Pillow writes no colour of 16 bits, and drops the chunks that it does not know."""

import os
import struct
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL.PngImagePlugin import putchunk

from .properties import Chunk, Properties, Samples

SIGNATURE = b"\x89PNG\r\n\x1a\n"
COLOUR_TYPES = {1: 0, 2: 4, 3: 2, 4: 6}
"""The header's code for each number of channels."""
OF_THE_PIXELS = b"IHDR PLTE IDAT tRNS bKGD sBIT hIST iCCP iDOT acTL fcTL fdAT".split()
"""These chunks depend on how the pixels are stored, so they are made anew or left out."""
TEXTS = (b"tEXt", b"zTXt", b"iTXt")
XMP_HEADER = b"XML:com.adobe.xmp" + bytes(5)
UP_FILTER = b"\2"
"""Each row is stored as its difference from the one above."""
INCHES_A_METRE = 1 / 0.0254
CHECKSUM_BYTES = 4


def read_metadata(path: Path) -> Iterator[Chunk]:
    """Yield the chunks that stay true when the pixels change."""
    with path.open("rb") as file:
        file.seek(len(SIGNATURE))
        while len(header := file.read(8)) == 8:
            length, name = struct.unpack(">I4s", header)
            if name == b"IEND":
                break
            if name in OF_THE_PIXELS:
                file.seek(length, os.SEEK_CUR)
            else:
                yield name, file.read(length)
            file.seek(CHECKSUM_BYTES, os.SEEK_CUR)


def has_text(like: Properties) -> bool:
    """Whether it has text that only a PNG can hold, such as a ComfyUI workflow."""
    return any(name in TEXTS and not data.startswith(XMP_HEADER) for name, data in like.chunks)


def write(file: BinaryIO, samples: Samples, like: Properties) -> None:
    """Write 8 or 16 bits a sample, with the profile and metadata of `like`."""
    height, width, channels = samples.shape
    header = struct.pack(">IIBB3x", width, height, 8 * samples.itemsize, COLOUR_TYPES[channels])
    file.write(SIGNATURE)
    putchunk(file, b"IHDR", header)
    if like.profile:
        putchunk(file, b"iCCP", b"ICC Profile\0\0" + zlib.compress(like.profile))
    for name, data in like.chunks or _converted_metadata(like):
        putchunk(file, name, data)
    for data in filter(None, _compressed(samples)):
        putchunk(file, b"IDAT", data)
    putchunk(file, b"IEND")


def _converted_metadata(like: Properties) -> Iterator[Chunk]:
    if like.exif:
        yield b"eXIf", like.exif
    if like.xmp:
        yield b"iTXt", XMP_HEADER + like.xmp
    if like.dpi:
        yield b"pHYs", struct.pack(">II?", *(round(n * INCHES_A_METRE) for n in like.dpi), True)


def _compressed(samples: Samples) -> Iterator[bytes]:
    """Deflate the rows by run length alone: a photograph has few other repeats to search for."""
    compressor = zlib.compressobj(strategy=zlib.Z_RLE)
    above = np.zeros(samples[0].nbytes, np.uint8)
    for pixels in samples:
        row = np.frombuffer(pixels.astype(f">u{samples.itemsize}").tobytes(), np.uint8)
        yield compressor.compress(UP_FILTER + (row - above).tobytes())
        above = row
    yield compressor.flush()
