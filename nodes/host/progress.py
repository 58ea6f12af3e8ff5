"""One progress bar over a whole batch, with a live spectrogram or ComfyUI's latent preview."""

import time
from typing import Any

import latent_preview
import torch
from comfy import model_management, utils

from ...audio.guide.mel_guide import MelGuide
from ...audio.guide.wave_guide import WaveGuide
from ...restore.sampling import Update
from .. import plots

SECONDS_BETWEEN_PREVIEWS = 0.25


class Progress:
    """The running node's bar for a batch of `items`. Each update also checks for Cancel."""

    def __init__(self, model: Any, items: int) -> None:
        self.bar, self.items, self.shown = utils.ProgressBar(items), items, 0.0
        self.previewer = None
        if model is not None:
            latent_format = model.model.latent_format
            self.previewer = latent_preview.get_previewer(model.load_device, latent_format)

    def show(self, item: int, update: Update) -> None:
        model_management.throw_exception_if_processing_interrupted()
        preview = None
        if time.monotonic() - self.shown > SECONDS_BETWEEN_PREVIEWS:
            preview, self.shown = self._preview(update), time.monotonic()
        self.bar.update_absolute(
            item * update.total + update.done, self.items * update.total, preview
        )

    @torch.inference_mode()
    def _preview(self, update: Update) -> Any:
        """DITTO reports with autograd on, under which a TAESD previewer cannot run."""
        guide, estimate = update.guide, update.estimate
        if estimate is not None and isinstance(guide, MelGuide | WaveGuide):
            return (
                "JPEG",
                plots.live_spectrogram(guide, estimate),
                latent_preview.MAX_PREVIEW_RESOLUTION,
            )
        if estimate is not None and self.previewer:
            return self.previewer.decode_latent_to_preview_image("JPEG", estimate)
        return None
