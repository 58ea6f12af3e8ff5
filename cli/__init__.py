"""The `geodesic` command. Its work is imported late, so that --help answers at once."""

import atexit
import ctypes
import gc
import importlib
import io
import signal
import sys
from collections.abc import Sequence

from .arguments import parser
from .failures import message_for

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3
"""The numbers of glibc's settings, from malloc.h."""
LARGEST_REUSED_BYTES, MOST_IDLE_BYTES = 32 << 20, 256 << 20
"""glibc's mmap threshold, at its maximum, and a trim threshold that holds one window's memory."""


def main(arguments: Sequence[str] | None = None) -> int:
    args = parser().parse_args(arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):  # A file's name need not be valid in any encoding.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        importlib.import_module(f".{args.command}", __name__).main(args)
    except Exception as error:
        if (message := message_for(error)) is None:
            raise
        print(f"geodesic: {message}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("geodesic: interrupted.", file=sys.stderr)
        return 130
    return 0


def _reuse_freed_memory() -> None:
    """By default glibc hands each freed spectrogram back, and the next one faults its pages in."""
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        mallopt(M_MMAP_THRESHOLD, LARGEST_REUSED_BYTES)
        mallopt(M_TRIM_THRESHOLD, MOST_IDLE_BYTES)


def _skip_last_collection() -> None:
    """Triton, which comes with a model, would list what is not collected as its own leaks."""
    if "triton" not in sys.modules:
        gc.freeze()


def run() -> int:
    """`main`, in a process of its own."""
    # Collecting among the million objects of torch and diffusers is a fifth of a short run.
    gc.set_threshold(100_000)
    atexit.register(_skip_last_collection)
    _reuse_freed_memory()
    # By default SIGTERM ends Python at once, which would leave a draft of OUT behind.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    return main()
