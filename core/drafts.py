"""Files that appear whole or not at all."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .errors import GeodesicError


def require_free(path: Path, overwrite: bool) -> None:
    """Refuse a `path` that exists, unless it is a regular file and `overwrite` is set."""
    if path.exists() and not path.is_file():
        raise GeodesicError(f"{path} is a folder or a device. Name a file.")
    if path.exists() and not overwrite:
        raise _taken(path)


@contextmanager
def scratch(path: Path) -> Iterator[Path]:
    """A name in a hidden folder on the disk of `path`. The folder is removed in the end."""
    beside = Path(os.path.realpath(path)).parent
    if not beside.is_dir():
        raise GeodesicError(f"There is no folder {path.parent}. Create it first.")
    with tempfile.TemporaryDirectory(dir=beside, prefix=".geodesic") as folder:
        yield Path(folder) / "draft"


@contextmanager
def draft_of(path: Path, overwrite: bool) -> Iterator[Path]:
    """A name to write to. If the block succeeds, that file becomes `path` in one step.

    A symbolic link is written through, and a file that is replaced keeps its permissions.
    """
    require_free(path, overwrite)
    target = Path(os.path.realpath(path))
    with scratch(path) as draft:
        yield draft
        with draft.open("r+b") as file:
            os.fsync(file.fileno())
        try:
            # Claim the name with an empty file, which only one of two racing jobs can create. A
            # hard link would do both at once, but exFAT, as on memory cards, has no links.
            target.touch(exist_ok=False)
            claimed = True
        except FileExistsError:
            if not overwrite:
                raise _taken(path) from None
            shutil.copymode(target, draft)
            claimed = False
        try:
            draft.replace(target)
        finally:
            if claimed and draft.exists():
                target.unlink()


def _taken(path: Path) -> GeodesicError:
    return GeodesicError(f"{path} exists. Name another OUT, or add --overwrite.")
