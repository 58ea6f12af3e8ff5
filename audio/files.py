"""Audio files, read and written so that untouched samples stay as they were."""

import tempfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soundfile
import torch

from ..guidance.errors import GeodesicError
from .recording import Recording, require_within_limits

SUFFIXES = (".wav", ".flac", ".ogg", ".opus", ".mp3", ".aiff", ".aif", ".w64", ".caf")
_CONTAINERS = {"aif": "AIFF", "opus": "OGG"}
_INTEGER_BITS = {"PCM_U8": 8, "PCM_S8": 8, "PCM_16": 16, "PCM_24": 24, "PCM_32": 32}
_BLOCK = 1 << 18


@dataclass(frozen=True)
class AudioFile:
    recording: Recording
    container: str
    subtype: str
    tags: dict[str, str]


def read(path: Path, check: bool = True) -> AudioFile:
    if not path.is_file():
        raise GeodesicError(f"There is no file {path}.")
    try:
        with soundfile.SoundFile(path) as file:
            if check:
                require_within_limits(file.channels, file.frames, file.samplerate)
            wide = file.subtype in ("PCM_32", "DOUBLE")
            samples = file.read(dtype="float64" if wide else "float32", always_2d=True)
            recording = Recording(torch.from_numpy(samples).T, file.samplerate)
            return AudioFile(
                recording.checked() if check else recording,
                file.format,
                file.subtype,
                file.copy_metadata(),
            )
    except soundfile.SoundFileError as error:
        raise GeodesicError(
            f"Could not read {path} as audio ({error}). Convert it to WAV or FLAC."
        ) from error


def output_format(path: Path, like: AudioFile) -> tuple[str, str]:
    """The container that the suffix names, and the sample format nearest to the input's."""
    suffix = path.suffix.lower()
    if suffix not in SUFFIXES:
        raise GeodesicError(f"Cannot write {path.name}. End its name in {', '.join(SUFFIXES)}.")
    container = _CONTAINERS.get(suffix[1:], suffix[1:].upper())
    if container == "WAV" and like.container in ("WAVEX", "RF64"):
        container = like.container
    lossless = like.subtype in (*_INTEGER_BITS, "FLOAT", "DOUBLE")
    narrow = ["PCM_S8", "PCM_U8"] if _INTEGER_BITS.get(like.subtype) == 8 else []
    wanted = [like.subtype] * lossless + [*narrow, "FLOAT", "PCM_24"]
    wanted += ["OPUS" if suffix == ".opus" else "VORBIS", "MPEG_LAYER_III"]
    subtype = next(s for s in wanted if soundfile.check_format(container, s))
    if container == "WAV" and like.recording.samples.numel() * 4 >= 2**32:
        container = "RF64"
    return container, subtype


def write(path: Path, recording: Recording, like: AudioFile) -> int:
    """All or nothing. Returns how many samples were beyond full scale, and so clipped."""
    container, subtype = output_format(path, like)
    clipped, channels = 0, len(recording.samples)
    try:
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=".geodesic") as scratch:
            draft = Path(scratch) / path.name
            with soundfile.SoundFile(
                draft, "w", recording.rate, channels, subtype, format=container
            ) as file:
                for key, value in like.tags.items():
                    with suppress(soundfile.SoundFileError):  # Not every container has every tag.
                        setattr(file, key, value)
                for block in recording.samples.split(_BLOCK, dim=1):
                    samples = block.T.numpy()
                    if bits := _INTEGER_BITS.get(subtype):
                        clipped += int((np.abs(samples) > 1).sum())
                        full = 2 ** (bits - 1)
                        whole = np.rint(samples.astype(np.float64) * full).clip(-full, full - 1)
                        samples = whole.astype(np.int32) << (32 - bits)
                    file.write(samples)
            draft.replace(path)
    except (soundfile.SoundFileError, OSError) as error:
        raise GeodesicError(
            f"Could not write {path} ({error}). Check the folder, or end the name in .wav."
        ) from error
    return clipped


def rehearse(path: Path, like: AudioFile) -> None:
    """Fail now, not after the work, if `path` could not take audio like this."""
    if not path.parent.is_dir():
        raise GeodesicError(f"There is no folder {path.parent}. Create it first.")
    output_format(path, like)
    start = Recording(like.recording.samples[:, :4096], like.recording.rate)
    try:
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=".geodesic") as scratch:
            write(Path(scratch) / path.name, start, like)
    except (GeodesicError, OSError) as error:
        raise GeodesicError(
            f"Cannot write {len(start.samples)} channels at {start.rate} Hz to {path} "
            f"({error.__cause__ or error}). Check the folder, or end the name in .wav."
        ) from error
