"""What travels along the wires, and ComfyUI's media to and from ours. Batches are tuples."""

from collections.abc import Sequence
from typing import Any

import torch
from comfy_api.latest import io
from comfy_execution.graph_utils import ExecutionBlocker
from torch import Tensor

from ..audio import measurement as audio
from ..audio.recording import Recording
from ..core.errors import GeodesicError
from ..core.words import counted
from ..image import degradation as image
from ..image.damage.likeness.distances import Likeness
from ..image.picture import Picture, resize, size_of

CATEGORY = "geodesic"

MeasurementSocket = io.Custom("GEODESIC_MEASUREMENT")
LossSocket = io.Custom("GEODESIC_LOSS")

Measured = audio.Measurement | image.Measurement | Likeness
Loss = tuple[tuple[Any, ...], ...]
"""For each item of a batch, the terms to add: all of them audio's, or all of them image's."""


def source_input(tooltip: str) -> io.Input:
    return io.MultiType.Input("source", [io.Audio, io.Image, MeasurementSocket], tooltip=tooltip)


def seed_input(tooltip: str, **more: Any) -> io.Input:
    return io.Int.Input("seed", default=0, min=0, max=2**63 - 1, tooltip=tooltip, **more)


def guidance_inputs(**model_options: bool) -> list[io.Input]:
    return [
        io.Model.Input("model", tooltip="The diffusion model. It is not changed.", **model_options),
        io.Vae.Input("vae", tooltip="The model's VAE.", **model_options),
        LossSocket.Input("loss", tooltip="From Task Loss."),
    ]


def join_reports(reports: Sequence[str]) -> str:
    if len(reports) == 1:
        return reports[0]
    return "\n\n".join(f"Item {n}. {report}" for n, report in enumerate(reports, start=1))


def recordings(value: dict[str, Any] | None, check: bool = True) -> list[Recording]:
    if value is None:
        raise GeodesicError("There is no audio: its source may be a video with no sound.")
    items = [Recording(item.cpu().float(), int(value["sample_rate"])) for item in value["waveform"]]
    return [item.checked() if check else item for item in items]


def pictures(value: Tensor) -> list[Picture]:
    return [Picture.of(item.cpu().float().movedim(-1, 0)) for item in value]


def masks(value: Tensor) -> list[Tensor]:
    return list(value.cpu().float().reshape(-1, *value.shape[-2:]))


def cut_out(picture: Picture, mask: Tensor | None) -> Picture:
    """Load Image sends transparency through its MASK, which is 64×64 zeros if there is none."""
    if mask is None or not mask.any():
        return picture
    if size_of(mask) != picture.size:
        (height, width), (own_height, own_width) = size_of(mask), picture.size
        if abs(height * own_width / (width * own_height) - 1) > image.SHAPE_TOLERANCE:
            raise GeodesicError(
                f"The mask is {width}×{height} and the picture {own_width}×{own_height}. For this "
                "task it is the picture's transparency, so wire its own MASK, or none."
            )
        mask = resize(mask, picture.size)
    return Picture(picture.pixels, (1 - mask[None]).clamp(0, 1))


def measurements(source: Any) -> Sequence[Measured]:
    """AUDIO and IMAGE are measurements with no damage yet."""
    if isinstance(source, tuple):
        return source
    if isinstance(source, Tensor):
        return [image.Measurement(picture) for picture in pictures(source)]
    return [audio.Measurement(recording) for recording in recordings(source)]


def for_each(values: Sequence[Any], count: int, name: str) -> Sequence[Any]:
    """One value serves a whole batch."""
    if len(values) not in (1, count):
        allowed = "1" if count == 1 else f"1 or {count}"
        raise GeodesicError(
            f"The batch has {counted(count, 'item')} and {name} has {len(values)}. Give {allowed}."
        )
    return values if len(values) == count else [values[0]] * count


def as_audio(items: Sequence[Recording]) -> dict[str, Any]:
    samples = [item.samples for item in items]
    waveform = samples[0][None] if len(items) == 1 else torch.stack(samples)  # A stack is a copy.
    return {"waveform": waveform, "sample_rate": items[0].rate}


def as_image(items: Sequence[Picture]) -> Tensor:
    """If only some of the pictures have transparency, the others get an opaque alpha."""
    planes = [item.channels for item in items]
    count = max(map(len, planes))
    planes = [p if len(p) == count else torch.cat([p, torch.ones_like(p[:1])]) for p in planes]
    return torch.stack([each.movedim(0, -1) for each in planes])


def media_outputs(items: Sequence[Any]) -> tuple[Any, Any]:
    """AUDIO and IMAGE. Wiring the one that the task does not fill is an error that says so."""
    if isinstance(items[0], Recording):
        return as_audio(items), ExecutionBlocker("This task is on audio. Wire the audio output.")
    return ExecutionBlocker("This task is on a picture. Wire the image output."), as_image(items)
