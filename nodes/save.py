"""SaveAudio: AUDIO into a lossless file, with every channel and bit, and the workflow."""

import json
import os
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from typing import Any

import folder_paths
import torch
from comfy.cli_args import args
from comfy_api.latest import io, ui
from server import PromptServer

from ..audio import files
from ..audio.recording import Recording
from ..core.errors import GeodesicError
from . import sample_format
from .sockets import CATEGORY


class SaveAudio(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="GeodesicSaveAudio",
            display_name="Save Lossless Audio",
            category=CATEGORY,
            description="Saves and plays audio, keeping its bits and channels, and the workflow.",
            search_aliases=["save audio", "export audio", "24-bit", "wav", "flac", "surround"],
            inputs=[
                io.Audio.Input("audio", tooltip="Any number of channels. A file for each item."),
                io.String.Input(
                    "filename_prefix",
                    default="audio/restored",
                    tooltip="Within the output folder. A number is added, so nothing is replaced.",
                ),
                io.Combo.Input(
                    "format",
                    options=list(sample_format.FORMATS),
                    tooltip="auto: FLAC for audio from a 16-bit or 24-bit file, else float WAV.",
                ),
                io.Custom("AUDIO_UI").Input(
                    "audioUI", optional=True, tooltip="Plays the first file."
                ),
            ],
            hidden=[io.Hidden.prompt, io.Hidden.extra_pnginfo, io.Hidden.unique_id],
            is_output_node=True,
        )

    @classmethod
    def execute(cls, audio: Any, filename_prefix: str, format: str, audioUI: Any = None) -> Any:
        output, tags = Path(folder_paths.get_output_directory()), _workflow_tags(cls.hidden)
        saved, lines = [], []
        for item, recording in enumerate(_whole_recordings(audio)):
            chosen = sample_format.choose(recording, format)
            name = _free_name(output, filename_prefix, item, chosen.suffix)
            gain = files.write(output / name, recording, files.Properties(chosen.subtype, tags))
            subfolder = name.parent.as_posix() if name.parent.name else ""
            saved.append(ui.SavedResult(name.name, subfolder, io.FolderType.output))
            lines += [name.name, chosen.description, *files.lowered(gain)]
        report = "\n".join(lines)
        # The editor draws no `text` on a pack's node, so that is for the API's history alone.
        PromptServer.instance.send_progress_text(report, cls.hidden.unique_id)
        return io.NodeOutput(ui={"audio": saved, "text": [report]})


def _whole_recordings(audio: dict[str, Any] | None) -> Iterator[Recording]:
    """Unlike audio to repair, these keep any precision beyond float32, and have no limits."""
    if audio is None or not audio["waveform"].numel():
        raise GeodesicError("There is no audio to save: its source may be a video with no sound.")
    precision = torch.promote_types(audio["waveform"].dtype, torch.float32)
    for samples in audio["waveform"]:
        yield Recording(samples.detach().to("cpu", precision), int(audio["sample_rate"]))


def _workflow_tags(hidden: Any) -> dict[str, str]:
    """The tags that ComfyUI's own save nodes write, and its editor reads."""
    if args.disable_metadata:
        return {}
    parts = {"prompt": hidden.prompt, **(hidden.extra_pnginfo or {})}
    return {name: json.dumps(part) for name, part in parts.items()}


def _free_name(output: Path, prefix: str, item: int, suffix: str) -> Path:
    """From `output`, numbered as ComfyUI's own save nodes number their files."""
    try:
        _, stem, first, subfolder, _ = folder_paths.get_save_image_path(
            prefix.replace("%batch_num%", str(item)), str(output)
        )
    except Exception as error:  # ComfyUI raises no narrower class for a folder outside its own.
        cause = error.strerror if isinstance(error, OSError) else "it leaves the output folder"
        raise GeodesicError(
            f"Cannot save under the filename_prefix {prefix!r} ({cause}). "
            "Write one such as audio/restored."
        ) from error
    names = (Path(subfolder, f"{stem}_{number:05}{suffix}") for number in count(first))
    return next(name for name in names if not os.path.lexists(output / name))
