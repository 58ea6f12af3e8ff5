"""A file into a recording, with its timeline kept where parts of it do not decode."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import av
import numpy as np
import torch

from ...core.errors import GeodesicError
from ...core.windows import Span
from ..damage.reverb import room
from ..recording import Recording, require_within_limits
from ..times import clock
from . import speakers
from .blocks import Source
from .demuxed import opened
from .probing import properties_of, source_of
from .properties import Properties

Limits = Callable[[int, int, int, int], None]
"""Raises if so many channels, of that length so far, rate and size of sample, are too much."""


@dataclass(frozen=True)
class AudioFile:
    """A decoded file, with all that is needed to write one like it."""

    path: Path
    recording: Recording
    properties: Properties
    lost: tuple[Span, ...]
    """The stretches that did not decode. They are silent in the recording."""


def read(path: Path) -> AudioFile:
    """Samples are float32, or float64 where that is needed to hold them exactly."""
    file = _read(path, _not_too_much)
    file.recording.checked()
    return file


def read_response(path: Path) -> Recording:
    """A room's impulse response, which may be only a few samples long."""
    return _read(path, _not_too_long_a_response).recording


def _not_too_much(channels: int, length: int, rate: int, sample_bytes: int) -> None:
    require_within_limits(channels, max(length, rate), rate, sample_bytes)


def _not_too_long_a_response(channels: int, length: int, rate: int, sample_bytes: int) -> None:
    if length > room.LONGEST_SECONDS * rate:
        raise GeodesicError(
            f"The room response is over {room.LONGEST_SECONDS} s long, so it is probably not one. "
            "Give a recorded impulse response, or a decay time instead."
        )


def _read(path: Path, limits: Limits) -> AudioFile:
    if not path.is_file():
        raise GeodesicError(f"There is no file {path}.")
    try:
        with opened(path) as file:
            if not (file.streams.audio and (decoder := file.streams.audio[0].codec_context)):
                raise _unreadable(path, "it holds none in a known codec")
            properties = properties_of(path, file)
            with source_of(path, file) as source:
                return _decode(path, source, decoder.channels, decoder.rate, properties, limits)
    except MemoryError:
        raise
    except av.FFmpegError as error:
        raise _unreadable(path, error.strerror) from error


def _decode(
    path: Path, source: Source, channels: int, rate: int, properties: Properties, limits: Limits
) -> AudioFile:
    """Headers lie about the length or state none, so it is measured before anything is decoded."""
    if not (channels and rate):
        raise _unreadable(path, "its header is damaged")
    kind = np.dtype(np.float64 if properties.subtype in ("PCM_32", "DOUBLE") else np.float32)
    expected = 0
    for expected in source.lengths():
        limits(channels, expected, rate, kind.itemsize)
    # With room to spare. It is trimmed in place, so the audio is never in memory twice.
    samples = np.zeros((channels, expected + rate), kind)

    end, lost, layout = 0, list[Span](), None
    for block in source.blocks():
        if block.stop > samples.shape[1]:
            limits(channels, block.stop, rate, kind.itemsize)
            _resize(samples, block.stop + block.stop // 8)
        if block.start > end:
            lost.append((lost.pop()[0] if lost and lost[-1][1] == end else end, block.start))
        if frame := block.frame:
            if (frame.layout.nb_channels, frame.rate) != (channels, rate):
                raise GeodesicError(
                    f"{path} changes its rate or its number of channels at "
                    f"{clock(block.start / rate)}. Split it there."
                )
            layout = layout or frame.layout
            samples[:, block.start : block.stop] = block.samples().T
        end = block.stop
    if expected and not layout:
        raise _unreadable(path, "none of it decodes")
    _resize(samples, end)
    properties = replace(properties, speakers=speakers.named_in(layout) if layout else ())
    return AudioFile(path, Recording(torch.from_numpy(samples), rate), properties, tuple(lost))


def _resize(samples: np.ndarray, length: int) -> None:
    """Cut or pad each row of (channels, length) in place.

    Interleaved channels would resize more simply, but every pass over them is several times slower.
    """
    channels, old = samples.shape
    kept, grows = min(old, length), length > old
    samples.resize(channels * max(old, length), refcheck=False)
    for row in reversed(range(channels)) if grows else range(channels):
        samples[row * length :][:kept] = samples[row * old :][:kept]
        samples[row * length :][kept:length] = 0
    samples.resize((channels, length), refcheck=False)


def _unreadable(path: Path, cause: str | None) -> GeodesicError:
    return GeodesicError(f"Could not read {path} as audio ({cause}). Convert it to WAV or FLAC.")
