"""Writing a picture like the file that it came from."""

from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

import numpy as np
import torch
from PIL import Image

from ...core import drafts
from ...core.errors import GeodesicError
from ..picture import Picture, luma
from . import jpeg, png, tiff
from .formats import DEEP_FORMATS, format_of
from .properties import Properties, Samples

PROFILE_SPACE = slice(16, 20)
"""These bytes of an ICC profile name the colour space that it describes."""
QUICKEST_WEBP = {"lossless": True, "exact": True, "quality": 0, "method": 1}
"""`exact` keeps the colour under transparent pixels."""


def require_writable(path: Path, picture: Picture) -> None:
    """Refuse now what `write` would refuse after the repair."""
    if format_of(path) == "JPEG" and picture.alpha is not None and picture.alpha.min() < 1:
        raise GeodesicError("The picture has transparency, which a JPEG cannot hold. Write a PNG.")
    with drafts.scratch(path):
        pass


def write(path: Path, picture: Picture, like: Properties, overwrite: bool = False) -> None:
    """Write all or nothing, in the format that the suffix names."""
    require_writable(path, picture)
    written = _nearest(path, like)
    encode = {"PNG": png.write, "TIFF": tiff.write}.get(written.format, _write_by_pillow)
    with drafts.draft_of(path, overwrite) as draft, draft.open("wb") as file:
        try:
            encode(file, written.as_stored(_quantised(picture, written)), written)
        except ValueError as error:
            raise GeodesicError(f"Could not write {path} ({error}). Write a PNG.") from error


def losses(path: Path, like: Properties) -> list[str]:
    """For the report: what writing to `path` does even to pixels that were not repaired."""
    written = _nearest(path, like)
    quality = "with its own tables" if like.jpeg else f"at quality {jpeg.NEW['quality']}"
    remarks = {
        f"A JPEG is lossy, so all of it was encoded again, {quality}. To keep every other pixel "
        "as it was, write a PNG.": written.format == "JPEG",
        "Rounded from 16 bits to 8. PNG and TIFF hold all of them.": written.bits < like.bits,
        "The palette was replaced by full colour.": like.has_palette,
        "The colour profile does not fit the result, and was left out.": (
            written.profile != like.profile
        ),
        "The PNG's text was left out.": png.has_text(like) and written.format != "PNG",
    }
    return [remark for remark, applies in remarks.items() if applies]


def _nearest(path: Path, like: Properties) -> Properties:
    """Return as much of `like` as the format of `path` can hold."""
    name = format_of(path)
    is_grey = like.is_grey and name != "WEBP"
    fits = (like.profile[PROFILE_SPACE] == b"GRAY") == is_grey
    bits = like.bits if name in DEEP_FORMATS else 8
    return replace(like, format=name, bits=bits, is_grey=is_grey, profile=like.profile * fits)


def _quantised(picture: Picture, written: Properties) -> Samples:
    channels = picture.channels
    colour, alpha = channels[:3], () if written.format == "JPEG" else channels[3:]
    planes = [*(luma(colour) if written.is_grey else colour), *alpha]
    samples = np.empty((*picture.size, len(planes)), f"uint{written.bits}")
    scaled = torch.empty(picture.size)
    for index, plane in enumerate(planes):
        torch.clamp(plane, 0, 1, out=scaled)
        samples[..., index] = scaled.mul_(2**written.bits - 1).round_().numpy()
    return samples


def _write_by_pillow(file: BinaryIO, samples: Samples, like: Properties) -> None:
    options = QUICKEST_WEBP if like.format == "WEBP" else like.jpeg or jpeg.NEW
    Image.fromarray(samples[..., 0] if samples.shape[2] == 1 else samples).save(
        file,
        like.format,
        icc_profile=like.profile,
        exif=like.exif and tiff.EXIF_PREFIX + like.exif,
        xmp=like.xmp,
        dpi=like.dpi or (0, 0),
        **options,
    )
