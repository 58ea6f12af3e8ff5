"""The model that --model names."""

import os

from huggingface_hub.utils.tqdm import are_progress_bars_disabled, enable_progress_bars

from ..core.downloads.fetch import DOWNLOADS
from ..priors.checkpoint import Checkpoint


def checkpoint[Kind: Checkpoint](kind: type[Kind], name: str | None) -> Kind:
    _quieten_libraries()
    return kind(kind.catalogue.locate(name or kind.catalogue.default, DOWNLOADS))


def _quieten_libraries() -> None:
    """transformers draws a bar for each network, even into a log. The hub's stay as they are."""
    from transformers.utils.logging import disable_progress_bar

    os.environ.setdefault("DIFFUSERS_VERBOSITY", "error")
    if not are_progress_bars_disabled():
        disable_progress_bar()
        enable_progress_bars()
