"""TIFF files. Pillow writes no colour of 16 bits, and no EXIF directory if it compresses."""

import zlib
from typing import BinaryIO

import numpy as np
from PIL import Image
from PIL.ExifTags import Base as Tag

from .properties import Properties, Samples

EXIF_PREFIX = b"Exif\0\0"
"""A JPEG, and so Pillow, has this before the TIFF header of its EXIF."""
DEFLATE, HORIZONTAL_PREDICTOR, GREY, RGB, STRAIGHT_ALPHA, INCHES = 8, 2, 1, 2, 2, 2
"""These are the values of TIFF 6.0's tags."""
QUICKEST_LEVEL = 1
PHOTOSHOP_LAYERS = 37724
OF_THE_PIXELS = {
    *range(Tag.NewSubfileType, Tag.FillOrder + 1),
    Tag.StripOffsets,
    *range(Tag.SamplesPerPixel, Tag.MaxSampleValue + 1),
    Tag.PlanarConfiguration,
    *range(Tag.FreeOffsets, Tag.T6Options + 1),
    Tag.Predictor,
    *range(Tag.ColorMap, Tag.JPEGTables + 1),
    *range(Tag.JPEGProc, Tag.ReferenceBlackWhite + 1),
    PHOTOSHOP_LAYERS,
}
"""These tags say how the pixels are stored, or hold a copy of them."""
KEPT_APART = {Tag.XMLPacket, Tag.InterColorProfile}
"""Other formats keep these outside their EXIF, as `Properties` does."""


def read_metadata(image: Image.Image) -> bytes:
    """Return a TIFF's other tags as EXIF."""
    return _serialised(_descriptive(image.getexif()))


def write(file: BinaryIO, samples: Samples, like: Properties) -> None:
    """Write one deflated strip."""
    height, width, channels = samples.shape
    given = Image.Exif()
    given.load(like.exif)
    tags = _descriptive(given)
    differences = np.diff(samples, axis=1, prepend=samples.dtype.type(0))
    ordered = differences.astype(f"{tags.endian or '>'}u{samples.itemsize}")
    strip = zlib.compress(ordered.tobytes(), QUICKEST_LEVEL)
    across, down = like.dpi or (None, None)
    own = {
        Tag.ImageWidth: width,
        Tag.ImageLength: height,
        Tag.BitsPerSample: (8 * samples.itemsize,) * channels,
        Tag.SamplesPerPixel: channels,
        Tag.PhotometricInterpretation: RGB if channels > 2 else GREY,
        Tag.ExtraSamples: None if channels % 2 else STRAIGHT_ALPHA,
        Tag.Compression: DEFLATE,
        Tag.Predictor: HORIZONTAL_PREDICTOR,
        Tag.RowsPerStrip: height,
        Tag.StripOffsets: 0,  # Pillow counts it from the end of the directory.
        Tag.StripByteCounts: len(strip),
        Tag.InterColorProfile: like.profile or None,
        Tag.XMLPacket: like.xmp or None,
        Tag.XResolution: across,
        Tag.YResolution: down,
        Tag.ResolutionUnit: like.dpi and INCHES,
    }
    tags.update({tag: value for tag, value in own.items() if value is not None})
    file.write(_serialised(tags))
    file.write(strip)


def _descriptive(tags: Image.Exif) -> Image.Exif:
    """Return a copy of the tags that stay true when the pixels change, with their directories."""
    copy = Image.Exif()
    copy.load(tags.tobytes())
    for tag in (OF_THE_PIXELS | KEPT_APART) & copy.keys():
        del copy[tag]
    return copy


def _serialised(tags: Image.Exif) -> bytes:
    return tags.tobytes().removeprefix(EXIF_PREFIX) if tags else b""
