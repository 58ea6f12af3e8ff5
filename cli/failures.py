"""Which exceptions are a user's to mend, and how to word them."""

import errno

from ..core.errors import GeodesicError

_OUT_OF_MEMORY = ("can't allocate memory", "not enough memory", "out of memory", "bad_alloc")
"""How torch's RuntimeError says it: on Unix, on Windows, on a graphics card, and from C++."""


def message_for(error: Exception) -> str | None:
    """The line to print, or None for a fault of our own, which deserves its traceback."""
    if _is_out_of_memory(error):
        return "There is not enough memory. Close other programs, or use a smaller input."
    return str(error) if isinstance(error, GeodesicError | OSError) else None


def _is_out_of_memory(error: Exception) -> bool:
    if isinstance(error, RuntimeError):
        return any(words in str(error) for words in _OUT_OF_MEMORY)
    return isinstance(error, MemoryError) or getattr(error, "errno", None) == errno.ENOMEM
