"""The formats of pictures, by their suffixes and by Pillow's names."""

from pathlib import Path

from ...core.errors import GeodesicError

SUFFIXES = {
    ".png": "PNG",
    ".tif": "TIFF",
    ".tiff": "TIFF",
    ".jpg": "JPEG",
    ".jpeg": "JPEG",
    ".webp": "WEBP",
}
READ_ONLY_SUFFIXES = (".bmp", ".gif", ".avif", ".heic")
"""These name pictures too, which are read if Pillow can, and never written."""
DEEP_FORMATS = ("PNG", "TIFF")
"""These hold 16 bits a sample."""


def is_picture(path: Path) -> bool:
    return path.suffix.lower() in (*SUFFIXES, *READ_ONLY_SUFFIXES)


def format_of(path: Path) -> str:
    """Return the format that the suffix of `path` asks for."""
    if path.suffix.lower() not in SUFFIXES:
        raise GeodesicError(
            f"A picture cannot be written as {path.name}. End its name in {', '.join(SUFFIXES)}."
        )
    return SUFFIXES[path.suffix.lower()]
