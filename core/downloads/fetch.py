"""A download that can be cancelled at any moment, counts its bytes, and leaves no half model."""

import json
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from huggingface_hub.constants import HF_HOME, HF_HUB_DISABLE_PROGRESS_BARS
from tqdm import tqdm

from ..errors import GeodesicError

Progress = Callable[[int, int], None]
"""Takes the bytes so far and in all, both 0 until the hub has answered. It cancels by raising."""

DOWNLOADS = Path(HF_HOME) / "geodesic"
"""Where hub ids are kept outside ComfyUI."""
STAGING = ".download"
"""The subfolder in which files wait until all have arrived."""
POLL_SECONDS = 0.1
"""The time between calls of `Progress`, and so the longest that a cancellation waits."""

_HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*", re.ASCII)
_WORKER = Path(__file__).with_name("worker.py")


def is_hub_id(name: str) -> bool:
    return bool(_HUB_ID.fullmatch(name))


def download(
    repository: str,
    folder: Path,
    choose: Callable[[list[str]], list[str]],
    progress: Progress | None = None,
    *advice: str,
) -> None:
    """Put into `folder` those of the repository's files that `choose` picks by name.

    After a failure or a cancellation, the next call keeps the files that had arrived whole.
    `advice` is added to a failure's message.
    """
    report = progress or (lambda done, total: None)
    try:
        commit, names = _call("listing", [repository], lambda: report(0, 0))
        sizes = _call("sizes", [repository, commit, choose(names)], lambda: report(0, 0))
        lacking = {name: size for name, size in sizes.items() if _size(folder / name) != size}
        _transfer(repository, commit, lacking, folder, report)
    except OSError as error:
        cure = (
            f"Could not download {repository}. Check the name and the connection, and try again. "
            f"Or fetch its settings and weights from https://huggingface.co/{repository} and put "
            f"them, in their subfolders, in {folder}. On a slow line, raise HF_HUB_ETAG_TIMEOUT "
            "and HF_HUB_DOWNLOAD_TIMEOUT."
        )
        raise GeodesicError(" ".join([cure, *advice, f"({error})"])) from error


def _transfer(
    repository: str, commit: str, sizes: dict[str, int], folder: Path, report: Progress
) -> None:
    staging, total = folder / STAGING, sum(sizes.values())
    hidden = HF_HUB_DISABLE_PROGRESS_BARS or None
    bar = tqdm(desc=repository, total=total, unit="B", unit_scale=True, leave=False, disable=hidden)

    def unfinished() -> Iterable[Path]:
        return staging.rglob("*.incomplete")

    def drop_unfinished() -> None:
        """A killed worker leaves partial files, and the hub's client does not resume them."""
        for file in unfinished():
            file.unlink()

    def count() -> None:
        files = [*(staging / name for name in sizes), *unfinished()]
        done = min(total, sum(map(_size, files)))
        bar.update(done - bar.n)
        report(done, total)

    drop_unfinished()
    try:
        with bar:
            _call("fetch", [repository, commit, list(sizes), str(staging)], count)
            count()
    finally:
        drop_unfinished()
    for name in sizes:
        (folder / name).parent.mkdir(exist_ok=True)
        (staging / name).replace(folder / name)
    shutil.rmtree(staging, ignore_errors=True)


def _size(file: Path) -> int:
    with suppress(FileNotFoundError):
        return file.stat().st_size
    return 0


def _call(function: str, arguments: list[Any], meanwhile: Callable[[], None]) -> Any:
    """Run one of the worker's functions, and kill it if `meanwhile` raises."""
    request: bytes | None = json.dumps([function, arguments]).encode()
    settings = {"PYTHONPATH": os.pathsep.join(sys.path), "HF_HUB_DISABLE_PROGRESS_BARS": "1"}
    with subprocess.Popen(
        [sys.executable, "-P", _WORKER],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        env=os.environ | settings,
    ) as worker:
        try:
            while True:
                with suppress(subprocess.TimeoutExpired):
                    result, log = worker.communicate(request, POLL_SECONDS)
                    break
                request = None
                meanwhile()
        finally:
            worker.kill()
            worker.wait()
    if worker.returncode:
        cause = log.decode(errors="replace").strip().rpartition("\n")[2]
        raise OSError(cause or f"The download's process ended with status {worker.returncode}.")
    return json.loads(result)
