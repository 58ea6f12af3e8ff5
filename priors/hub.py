"""Finding a model's folder, and downloading it if it is a hub id that is not here yet."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..guidance.errors import GeodesicError

Progress = Callable[[int, int], None]

STARTER = "starter"
INDEX = "model_index.json"
NETWORKS = (
    "unet",
    "vae",
    "vocoder",
    "text_encoder",
    "text_encoder_2",
    "language_model",
    "projection_model",
)
_SETTINGS = {
    "scheduler": "scheduler_config.json",
    "tokenizer": "tokenizer_config.json",
    "tokenizer_2": "tokenizer_config.json",
    "feature_extractor": "preprocessor_config.json",
}
_HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*")


@dataclass(frozen=True)
class Catalogue:
    """The models of one kind that are known by name."""

    starter: Path
    published: tuple[str, ...]

    @property
    def default(self) -> str:
        return self.published[0]

    def locate(self, name: str, downloads: Path, progress: Progress | None = None) -> Path:
        """The complete folder of `starter`, a path, or a hub id, kept below `downloads`."""
        if name == STARTER:
            return self.starter
        if Path(name).is_dir():
            folder = Path(name)
        elif _HUB_ID.fullmatch(name):
            folder = downloads / name
            if missing_files(folder):
                _download(name, folder, progress)
        else:
            raise GeodesicError(
                f"There is no model {name!r}. "
                f"Give {STARTER}, a folder, or a hub id such as {self.default}."
            )
        if missing := missing_files(folder):
            raise GeodesicError(
                f"The model is incomplete: it lacks {', '.join(missing)}. Put the missing files in "
                f"{folder}. Only safetensors weights are read."
            )
        return folder


def read_json(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (ValueError, TypeError) as error:
        raise GeodesicError(f"{path} is damaged. Download it again.") from error


def components(folder: Path) -> dict[str, str]:
    """Each component that the folder's index lists, and its class."""
    index = read_json(folder / INDEX)
    return {name: entry[1] for name, entry in index.items() if isinstance(entry, list) and entry[1]}


def subfolder(folder: Path, component: str) -> Path:
    """The earliest diffusers models keep their one network and its schedule beside the index."""
    return folder if (folder / _SETTINGS["scheduler"]).exists() else folder / component


def missing_files(folder: Path) -> list[str]:
    if not (folder / INDEX).is_file():
        return [INDEX]
    listed = components(folder)
    needed = [(n, file) for n in NETWORKS for file in ("config.json", "*.safetensors")]
    needed += [*_SETTINGS.items(), *((n, "tokenizer.json") for n in ("tokenizer", "tokenizer_2"))]
    return [
        f"{name}/{file}"
        for name, file in needed
        if name in listed and not any(subfolder(folder, name).glob(file))
    ]


def _download(repository: str, folder: Path, progress: Progress | None) -> None:
    from huggingface_hub import snapshot_download
    from tqdm.auto import tqdm

    class Bar(tqdm):
        """Newer hubs count bytes in bars of their own. Once one has, files are not counted."""

        counts_bytes = False

        def update(self, n: float | None = 1) -> Any:
            drawn, in_bytes = super().update(n), getattr(self, "unit", "") == "B"
            Bar.counts_bytes |= in_bytes
            if progress and self.total and in_bytes == Bar.counts_bytes:
                progress(int(self.n), int(self.total))
            return drawn

    try:
        snapshot_download(
            repository,
            local_dir=folder,
            allow_patterns=["*.json", "*.txt", "*.model", "*.safetensors"],
            tqdm_class=Bar,
        )
    except Exception as error:
        cause = str(error).strip().partition("\n")[0] or type(error).__name__
        raise GeodesicError(
            f"Could not download {repository} ({cause}). Try again, or fetch its .json, .txt, "
            f".model and .safetensors files from https://huggingface.co/{repository} and put "
            f"them, in their subfolders, in {folder}. The model '{STARTER}' needs no download."
        ) from error
