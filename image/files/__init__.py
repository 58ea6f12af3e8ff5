"""Picture files, read and written so that nothing but the repair changes."""

from .formats import READ_ONLY_SUFFIXES, SUFFIXES, format_of, is_picture
from .masks import read_mask
from .properties import Properties
from .reading import PictureFile, read
from .writing import losses, require_writable, write

__all__ = [
    "READ_ONLY_SUFFIXES",
    "SUFFIXES",
    "PictureFile",
    "Properties",
    "format_of",
    "is_picture",
    "losses",
    "read",
    "read_mask",
    "require_writable",
    "write",
]
