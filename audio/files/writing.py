"""A recording and its metadata into a file: all of it, or nothing."""

import math
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import av
import numpy as np
import soundfile

from ...core import drafts
from ...core.errors import GeodesicError
from ...core.words import counted
from ..recording import Recording
from . import containers, speakers
from .demuxed import opened
from .encoding import Encoding
from .probing import source_of
from .properties import FLOATS, Properties
from .reading import AudioFile

_REHEARSED_SAMPLES = 4096
_LOSSY_HEADROOM = 0.99
"""A lossy codec overshoots a little differently each time, so a second try aims this low."""


def write(path: Path, recording: Recording, like: Properties, overwrite: bool = False) -> float:
    """Write the container that the suffix names, keeping all of `like` that it can hold.

    Returns the gain that was applied. It is below 1 only where the audio is beyond full scale,
    or would be once decoded, and the format is not float. Nothing is clipped.

        gain = write(Path("take.flac"), recording, Properties("PCM_24", {"title": "Take one"}))
    """
    encoding = Encoding.nearest(path, like)
    gain = encoding.gain_for(recording)
    with _explained(path), drafts.draft_of(path, overwrite) as draft:
        while True:
            _compose(draft, recording, like, encoding, gain)
            peak = _verified_peak(draft, recording)
            if peak <= 1 or encoding.subtype in FLOATS:
                return gain
            gain *= _LOSSY_HEADROOM / peak


def can_copy(source: AudioFile, path: Path) -> bool:
    """Whether the source is already the kind of file that the suffix of `path` names."""
    fits = path.suffix.lower() != ".opus" or source.properties.subtype == "OPUS"
    return fits and containers.named_by(path) == source.properties.container


def losses(path: Path, like: Properties) -> list[str]:
    """For the report: what writing to `path` does even to samples that were not repaired."""
    written = Properties(Encoding.nearest(path, like).subtype)
    if written.is_lossy:
        return ["Saving in a lossy format changes all of it slightly. A .flac or .wav would not."]
    if written.subtype == "PCM_24" and like.subtype in ("PCM_32", *FLOATS):
        return ["Rounded to 24 bits. To keep all of the input's, end the name in .wav."]
    return []


def lowered(gain: float) -> list[str]:
    """For the report: the gain that `write` applied, if it applied any."""
    if gain == 1:
        return []
    return [f"Lowered by {-20 * math.log10(gain):.3g} dB, so that no sample is clipped."]


def copy(source: AudioFile, path: Path, overwrite: bool = False) -> None:
    """The same bytes, all or nothing."""
    with _explained(path), drafts.draft_of(path, overwrite) as draft:
        shutil.copyfile(source.path, draft)


def rehearse(path: Path, recording: Recording, like: Properties, rate: int) -> None:
    """Fail now, not after the work, if `path` could not take audio like this at that `rate`."""
    encoding = Encoding.nearest(path, like)
    length = _REHEARSED_SAMPLES * recording.rate // rate
    start = Recording(recording.samples[:, :length], recording.rate).at(rate)
    with _explained(path), drafts.scratch(path) as draft:
        try:
            _compose(draft, start, like, encoding, encoding.gain_for(start))
        except soundfile.LibsndfileError as error:
            raise GeodesicError(
                f"Cannot write {counted(len(start.samples), 'channel')} at {start.rate} Hz "
                f"to {path} ({error.error_string}). End the name in .wav."
            ) from error


def _compose(
    draft: Path, recording: Recording, like: Properties, encoding: Encoding, gain: float
) -> None:
    container, bare = containers.CONTAINERS[encoding.container], draft.with_name("bare")
    encoding.encode(bare, recording, like.speakers, gain)
    is_native = like.chunks and like.container == encoding.container
    chunks = like.chunks if is_native else container.translate(like)
    if not bare.stat().st_size:
        raise OSError("the encoder wrote nothing")
    with bare.open("rb") as source, draft.open("w+b") as out:
        container.assemble(source, chunks, speakers.mask(like.speakers), out)


def _verified_peak(draft: Path, recording: Recording) -> float:
    """Decode it all, since libsndfile does not report a failure to write its last bytes."""
    end, peak = 0, 0.0
    with opened(draft) as file, source_of(draft, file) as source:
        rate = file.streams.audio[0].codec_context.rate  # Opus always decodes at 48 kHz.
        for block in source.blocks():
            if block.start != end:
                break
            end = block.stop
            peak = max(peak, np.abs(block.samples()).max()) if block.frame else peak
    if end * recording.rate != recording.length * rate:
        raise OSError("it does not read back whole")
    return float(peak)


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except (soundfile.LibsndfileError, av.FFmpegError, OSError) as error:
        cause = getattr(error, "strerror", None) or getattr(error, "error_string", error)
        raise GeodesicError(
            f"Could not write {path} ({cause}). Check that the disk has room and is writable."
        ) from error
