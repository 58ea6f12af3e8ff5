"""Audio files, read and written so that nothing but the repair changes."""

from .containers import SUFFIXES
from .properties import Properties
from .reading import AudioFile, read, read_response
from .retiming import retimed
from .writing import can_copy, copy, losses, lowered, rehearse, write

__all__ = [
    "SUFFIXES",
    "AudioFile",
    "Properties",
    "can_copy",
    "copy",
    "losses",
    "lowered",
    "read",
    "read_response",
    "rehearse",
    "retimed",
    "write",
]
