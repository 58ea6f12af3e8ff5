"""Compare: clean, damaged and restored audio as spectrograms, with scores."""

from typing import Any

import torch
from comfy_api.latest import io, ui

from ..audio.measurement import Measurement
from ..core.errors import GeodesicError
from ..evaluate.scores import summary
from . import plots
from .sockets import CATEGORY, Measured, MeasurementSocket, for_each, join_reports, recordings


class Compare(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="GeodesicCompare",
            display_name="Compare Spectrograms",
            category=CATEGORY,
            description="Shows damaged and restored audio, and scores both against the clean.",
            search_aliases=["spectrogram", "before and after", "lsd", "snr", "score audio"],
            inputs=[
                MeasurementSocket.Input("measurement", tooltip="The damaged audio."),
                io.Audio.Input("restored", tooltip="From Guided Sampler."),
                io.Audio.Input(
                    "clean", optional=True, tooltip="The original. Without it, no scores."
                ),
            ],
            outputs=[io.Image.Output(), io.String.Output("scores")],
            is_output_node=True,
        )

    @classmethod
    def execute(cls, measurement: tuple[Measured, ...], restored: Any, clean: Any = None) -> Any:
        count, pictures, reports = len(measurement), [], []
        results = for_each(recordings(restored), count, "restored")
        originals = for_each(recordings(clean) if clean else [None], count, "clean")
        method = restored.get(plots.METHOD)
        restored_title = f"Restored by {method}" if method else "Restored"
        for measured, result, original in zip(measurement, results, originals, strict=True):
            if not isinstance(measured, Measurement):
                raise GeodesicError("This node compares audio. For pictures, use Image Compare.")
            versions = {"damaged": measured.audible(), "restored": result}
            titles = [f"Damaged: {plots.tasks_of(measured)}", restored_title]
            if original:
                scores = {name: summary(original, measured, v) for name, v in versions.items()}
                titles = [f"{t}\n{s}" for t, s in zip(titles, scores.values(), strict=True)]
                reports.append("\n".join(f"{name}: {line}" for name, line in scores.items()))
            panels = {"Clean": original} if original else {}
            panels |= dict(zip(titles, versions.values(), strict=True))
            pictures.append(plots.spectrograms(panels, measured.spans()).movedim(0, -1))
        image = torch.stack(pictures)
        return io.NodeOutput(image, join_reports(reports), ui=ui.PreviewImage(image, cls=cls))
