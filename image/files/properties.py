"""All that a picture's file holds besides its pixels."""

from dataclasses import dataclass, field
from typing import Any

from numpy.typing import NDArray

Samples = NDArray[Any]
"""Unsigned integers of 8 or 16 bits, (height, width, channels): grey or RGB, then any alpha."""

Chunk = tuple[bytes, bytes]
"""A chunk of a PNG is its name and its data."""

_TURNS = {
    2: (False, 1, -1),
    3: (False, -1, -1),
    4: (False, -1, 1),
    5: (True, 1, 1),
    6: (True, 1, -1),
    7: (True, -1, -1),
    8: (True, -1, 1),
}
"""To show an EXIF orientation: whether to transpose, then the step through rows and columns."""
_UNTURNED = (False, 1, 1)


@dataclass(frozen=True, kw_only=True)
class Properties:
    """How a file stores its picture, and its metadata."""

    format: str
    bits: int = 8
    is_grey: bool = False
    has_palette: bool = False
    orientation: int = 1
    """EXIF's code for how the stored pixels are turned or mirrored to be shown."""
    profile: bytes = b""
    """The ICC colour profile."""
    exif: bytes = b""
    """A TIFF header and its directories."""
    xmp: bytes = b""
    dpi: tuple[float, float] | None = None
    chunks: tuple[Chunk, ...] = ()
    """A PNG's metadata, as it is stored."""
    jpeg: dict[str, Any] = field(default_factory=dict)
    """Pillow's options that encode a JPEG as this one was, with its comment and IPTC record."""

    def as_shown(self, stored: Samples) -> Samples:
        is_transposed, down, across = _TURNS.get(self.orientation, _UNTURNED)
        return (stored.swapaxes(0, 1) if is_transposed else stored)[::down, ::across]

    def as_stored(self, shown: Samples) -> Samples:
        is_transposed, down, across = _TURNS.get(self.orientation, _UNTURNED)
        stored = shown[::down, ::across]
        return stored.swapaxes(0, 1) if is_transposed else stored
