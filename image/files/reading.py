"""Reading a picture as it is shown, with every bit and all its metadata."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import cast

import av
import numpy as np
import torch
from PIL import Image
from PIL.ExifTags import Base as Tag
from PIL.JpegImagePlugin import JpegImageFile
from PIL.TiffImagePlugin import TiffImageFile

from ...core.errors import GeodesicError
from ..picture import MOST_PIXELS, Picture, require_within_limits
from . import jpeg, png, tiff
from .properties import Properties, Samples

FORMATS = ("PNG", "TIFF", "JPEG", "WEBP", "BMP", "GIF", "AVIF")
"""Pillow knows many more, and runs other programs for some."""
GREY_MODES = ("1", "L", "LA", "I;16", "I;16B")
COLOUR_MODES = ("P", "PA", "RGB", "RGBA")
PNG_DEPTH_OFFSET = 24
"""A PNG's bits a sample stand at this byte, and its colour type at the next."""
PREMULTIPLIED = (1,)
"""This value of a TIFF's ExtraSamples says that its colours are multiplied by their alpha."""


@dataclass(frozen=True)
class PictureFile:
    """A decoded picture, with all that is needed to write a file like its own."""

    path: Path
    picture: Picture
    """It is turned as its EXIF orientation says."""
    properties: Properties


def read(path: Path) -> PictureFile:
    """Read a still picture. One beyond the limits is refused before it is decoded."""
    if not path.is_file():
        raise GeodesicError(f"There is no file {path}.")
    Image.init()
    # Given a name, Pillow would map an uncompressed TIFF at the size that it has once turned.
    with (
        _explained(path),
        path.open("rb") as file,
        Image.open(file, formats=[name for name in FORMATS if name in Image.OPEN]) as image,
    ):
        _require_supported(image, path)
        properties = _properties(image, path)
        if properties.bits > 8:
            samples = properties.as_shown(_deep_samples(image, path, properties))
        elif isinstance(image, TiffImageFile):  # Pillow turns these by itself.
            samples = _samples(image, properties)
        else:
            samples = properties.as_shown(_samples(image, properties))
    channels = torch.from_numpy(np.ascontiguousarray(samples.transpose(2, 0, 1), np.float32))
    return PictureFile(path, Picture.of(channels.div_(2**properties.bits - 1)), properties)


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        with warnings.catch_warnings(action="ignore"):  # Of odd tags, and sizes that we refuse.
            yield
    except Image.DecompressionBombError:
        raise GeodesicError(
            f"{path} is too large. Scale it to {MOST_PIXELS // 10**6} megapixels or less."
        ) from None
    except (GeodesicError, PermissionError):
        raise
    except (OSError, SyntaxError, ValueError, EOFError) as error:
        raise _unreadable(path) from error


def _unreadable(path: Path) -> GeodesicError:
    return GeodesicError(
        f"Could not read {path} as a picture: it is damaged, or of a kind that is not supported. "
        "Save it again as PNG."
    )


def _require_supported(image: Image.Image, path: Path) -> None:
    require_within_limits((image.height, image.width))
    if image.mode not in (*GREY_MODES, *COLOUR_MODES):
        kind = {"F": "floating-point", "I": "32-bit"}.get(image.mode[0], image.mode)
        raise GeodesicError(f"{path} has {kind} pixels. Convert it to RGB or grey of 8 or 16 bits.")
    # A camera's JPEG may have further frames, but those are previews and depth maps.
    if getattr(image, "is_animated", False) and not isinstance(image, JpegImageFile):
        raise GeodesicError(f"{path} has several frames or pages. Save each as a file of its own.")


def _properties(image: Image.Image, path: Path) -> Properties:
    tags = image.getexif()
    exif = image.info.get("exif", b"").removeprefix(tiff.EXIF_PREFIX)
    bits, is_grey, xmp = 8, image.mode in GREY_MODES, image.info.get("xmp") or b""
    if isinstance(image, TiffImageFile):
        bits, exif = image.tag_v2.get(Tag.BitsPerSample, (1,))[0], tiff.read_metadata(image)
    elif image.format == "PNG":
        with path.open("rb") as file:
            bits, colour_type = file.read(PNG_DEPTH_OFFSET + 2)[-2:]
        is_grey = colour_type in (png.COLOUR_TYPES[1], png.COLOUR_TYPES[2])
    # Pillow gives a TIFF that states no resolution one dot an inch.
    dpi = tuple(map(float, image.info.get("dpi", (0, 0))))
    return Properties(
        format="JPEG" if isinstance(image, JpegImageFile) else str(image.format),
        bits=16 if bits > 8 else 8,
        is_grey=is_grey,
        has_palette=image.mode.startswith("P"),
        orientation=tags.get(Tag.Orientation, 1),
        profile=image.info.get("icc_profile") or b"",
        exif=exif,
        xmp=xmp.encode() if isinstance(xmp, str) else xmp,
        dpi=(dpi[0], dpi[1]) if all(n > 1 for n in dpi) else None,
        chunks=tuple(png.read_metadata(path)) if image.format == "PNG" else (),
        jpeg=jpeg.read_options(image) if isinstance(image, JpegImageFile) else {},
    )


def _samples(image: Image.Image, properties: Properties) -> Samples:
    mode = ("L" if properties.is_grey else "RGB") + "A" * image.has_transparency_data
    return np.atleast_3d(np.asarray(image if image.mode == mode else image.convert(mode)))


def _deep_samples(image: Image.Image, path: Path, properties: Properties) -> Samples:
    """Pillow cuts colour to 8 bits, so FFmpeg decodes it."""
    if isinstance(image, TiffImageFile) and image.tag_v2.get(Tag.ExtraSamples) == PREMULTIPLIED:
        raise GeodesicError(f"{path} has premultiplied alpha. Save it as PNG, or with plain alpha.")
    decoder = cast(av.VideoCodecContext, av.CodecContext.create(properties.format.lower(), "r"))
    try:
        [frame] = decoder.decode(av.Packet(path.read_bytes()))
    except av.FFmpegError as error:
        raise _unreadable(path) from error
    if len(frame.planes) > 1:  # A TIFF may store one channel after another.
        frame = frame.reformat(format="rgba64le")
    order, data = ">" if frame.format.is_big_endian else "<", memoryview(frame.planes[0])
    rows: Samples = np.frombuffer(data, f"{order}u2").reshape(frame.height, -1)
    stored = len(frame.format.components)
    samples = rows[:, : frame.width * stored].reshape(frame.height, frame.width, stored)
    return samples[..., : (1 if properties.is_grey else 3) + image.has_transparency_data]
