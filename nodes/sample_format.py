"""The sample format that AUDIO needs. ComfyUI hands over floats, and forgets the file's own."""

from collections.abc import Callable
from typing import NamedTuple

from torch import Tensor

from ..audio.recording import Recording
from ..core.errors import GeodesicError

FORMATS = ("auto", "flac", "wav")
FLAC_CHANNELS = 8
"""The most that a FLAC stream holds."""
_BLOCK = 1 << 16
"""Samples that are examined at once, so that a long recording is never copied whole."""


class SampleFormat(NamedTuple):
    """A container and sample type to save in, with the sentence that reports the choice."""

    suffix: str
    subtype: str
    """By libsndfile's name."""
    description: str


FLAC_16 = SampleFormat(".flac", "PCM_16", "16-bit FLAC. Every sample is exact.")
FLAC_24 = SampleFormat(".flac", "PCM_24", "24-bit FLAC. Every sample is exact.")
FLAC_ROUNDED = SampleFormat(".flac", "PCM_24", "24-bit FLAC. Finer samples are rounded.")
WAV_32 = SampleFormat(".wav", "FLOAT", "32-bit float WAV. Every sample is exact.")
WAV_64 = SampleFormat(".wav", "DOUBLE", "64-bit float WAV. Every sample is exact.")


def choose(audio: Recording, wanted: str) -> SampleFormat:
    """The smallest format that holds the audio, within the container that `wanted` names.

    `auto` rounds in one case only: a repair that was computed in floats, within audio that came
    from an integer file. At 24 bits that error is 144 dB below full scale.
    """
    if wanted != "wav" and len(audio.samples) <= FLAC_CHANNELS:
        if _everywhere(audio, lambda x: _is_integer(x, 16)):
            return FLAC_16
        if _everywhere(audio, lambda x: _is_integer(x, 24)):
            return FLAC_24
        if wanted == "flac" and _everywhere(audio, Tensor.isfinite):
            return FLAC_ROUNDED
        if audio.peak <= 1 and _came_from_integers(audio):
            return FLAC_ROUNDED
    if wanted == "flac":
        raise GeodesicError(
            f"FLAC holds neither more than {FLAC_CHANNELS} channels nor NaN or infinite samples. "
            "Set format to auto or wav."
        )
    return WAV_32 if _everywhere(audio, lambda x: (x.float() == x) | x.isnan()) else WAV_64


def _is_integer(samples: Tensor, bits: int) -> Tensor:
    """Which samples an integer of so many bits holds exactly."""
    return ((samples * 2 ** (bits - 1)).frac() == 0) & (samples >= -1) & (samples < 1)


def _came_from_integers(audio: Recording) -> bool:
    """Whether most of the telling samples are 24-bit integers; by chance, at most a quarter are.

    Silence tells nothing, nor does the top half of the scale, where float32 is hardly finer.
    """

    def telling(samples: Tensor) -> Tensor:
        return (samples != 0) & (samples.abs() < 0.5)

    return 2 * _count(audio, lambda x: telling(x) & _is_integer(x, 24)) > _count(audio, telling)


def _everywhere(audio: Recording, holds: Callable[[Tensor], Tensor]) -> bool:
    return all(holds(block).all() for block in audio.samples.split(_BLOCK, dim=1))


def _count(audio: Recording, holds: Callable[[Tensor], Tensor]) -> int:
    return sum(int(holds(block).sum()) for block in audio.samples.split(_BLOCK, dim=1))
