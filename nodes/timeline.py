"""What the editor's timeline shows, as files in ComfyUI's temp folder. web/timeline/ reads them."""

import json
import logging
import uuid
from contextlib import suppress
from pathlib import Path
from typing import Any

import folder_paths

from ..audio.damage import TASKS
from ..audio.recording import Recording
from ..restore.diagnosis import Diagnosis
from ..restore.summary import summary
from .timeline_tracks import write_tracks

SUBFOLDER = "geodesic"
MOST_BYTES = 2 * 10**9
"""Past this, the files of the oldest runs are deleted. ComfyUI deletes the rest when it starts."""


def timeline(
    diagnosis: Diagnosis, before: Recording, after: Recording | None = None
) -> dict[str, Any]:
    """Return a node's ui output, which only names a file. A full disk does not fail the node."""
    folder = Path(folder_paths.get_temp_directory(), SUBFOLDER)
    index = folder / f"{uuid.uuid4().hex}.json"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        audio = write_tracks(folder, before, after)
        index.write_text(json.dumps({"audio": audio, **_damage(diagnosis, before)}), "utf-8")
    except OSError as error:
        logging.warning("Geodesic could not write its timeline into %s: %s", folder, error)
        _prune(folder, spared=set(), most_bytes=0)
    else:
        _prune(folder, {index.stem, *audio["tracks"].values()}, MOST_BYTES)
    return {"geodesic_timeline": [index.name]}


def _damage(diagnosis: Diagnosis, audio: Recording) -> dict[str, Any]:
    typed = diagnosis.typed
    return {
        **summary(diagnosis, audio),
        "events": [name for name, task in TASKS.items() if task.has_events],
        "times": typed.text,
        "typed": [[region.start / audio.rate, region.stop / audio.rate] for region in typed.gaps],
        "typed_is_instead": typed.is_instead,
    }


def _prune(folder: Path, spared: set[str], most_bytes: int) -> None:
    total = 0
    with suppress(OSError):  # Windows cannot delete a file that is being served.
        for file in sorted(folder.iterdir(), key=lambda file: -file.stat().st_mtime):
            total += file.stat().st_size
            if total > most_bytes and file.stem not in spared:
                file.unlink()
