"""Finding a model's folder, and downloading it if it is a hub id that is not here yet."""

import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ..guidance.errors import GeodesicError

STARTER = "starter"
STARTER_FOLDER = Path(__file__).parent / "starter_music"
DEFAULT = "cvssp/audioldm2-music"
PUBLISHED = (DEFAULT, "cvssp/audioldm2", "cvssp/audioldm2-large", "ucsd-reach/musicldm")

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


def components(folder: Path) -> dict[str, str]:
    """Each component that the folder's index lists, and its class."""
    try:
        index = json.loads((folder / INDEX).read_bytes())
    except ValueError as error:
        raise GeodesicError(f"{folder / INDEX} is damaged. Download it again.") from error
    return {name: entry[1] for name, entry in index.items() if isinstance(entry, list) and entry[1]}


def missing_files(folder: Path) -> list[str]:
    if not (folder / INDEX).is_file():
        return [INDEX]
    listed = components(folder)
    patterns = [f"{n}/{f}" for n in NETWORKS if n in listed for f in ("config.json", "*.safetensors")]
    patterns += [f"{name}/{file}" for name, file in _SETTINGS.items() if name in listed]
    patterns += [f"{name}/tokenizer.json" for name in listed if name.startswith("tokenizer")]
    return [pattern for pattern in patterns if not any(folder.glob(pattern))]


def locate(name: str, downloads: Path, progress: Callable[[int, int], None] | None = None) -> Path:
    """The complete folder of `starter`, a path, or a hub id, which is kept below `downloads`."""
    if name == STARTER:
        return STARTER_FOLDER
    if Path(name).is_dir():
        folder = Path(name)
    elif _HUB_ID.fullmatch(name):
        folder = downloads / name
        if missing_files(folder):
            _download(name, folder, progress)
    else:
        raise GeodesicError(
            f"There is no model {name!r}. Give {STARTER}, a folder, or a hub id such as {DEFAULT}."
        )
    if missing := missing_files(folder):
        raise GeodesicError(
            f"The model is incomplete: it lacks {', '.join(missing)}. Put the missing files in "
            f"{folder}. Only safetensors weights are read."
        )
    return folder


def _download(repository: str, folder: Path, progress: Callable[[int, int], None] | None) -> None:
    from huggingface_hub import snapshot_download
    from tqdm.auto import tqdm

    class Bar(tqdm):  # type: ignore[misc]
        def update(self, n: float | None = 1) -> Any:
            drawn = super().update(n)
            if progress and self.total:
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
