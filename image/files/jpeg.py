"""JPEG files, encoded again as they were encoded before."""

import struct
from typing import Any

from PIL.JpegImagePlugin import JpegImageFile, get_sampling

NEW = {"quality": 95, "subsampling": 0}
"""A JPEG from another format keeps all its colour, and loses nothing that can be seen."""
IPTC_SEGMENT, IPTC_MARKER = "APP13", 0xFFED


def read_options(image: JpegImageFile) -> dict[str, Any]:
    """Return Pillow's options for the same tables, subsampling, comment and IPTC record."""
    records = (data for name, data in image.applist if name == IPTC_SEGMENT)
    return {
        "qtables": image.quantization,
        "subsampling": get_sampling(image),
        "progressive": "progressive" in image.info,
        "comment": image.info.get("comment"),
        "extra": b"".join(struct.pack(">HH", IPTC_MARKER, len(r) + 2) + r for r in records),
    }
