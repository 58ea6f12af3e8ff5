"""Finding a recording's hiss, and giving a clean one hiss."""

import math

from ....core.errors import GeodesicError
from ....core.findings import CERTAIN, Finding, absent, confidence
from ....core.windows import Span, merge
from ...dsp.spectra import TINY
from ...extents import WHOLE
from ...labels import parse_labels
from ...recording import Recording
from .degradation import Hiss
from .estimation import found_floor, sampled_floor
from .floor import Floor

FAINTEST_DB, FAINTEST_DBFS = 55.0, -90.0
"""A floor further under the music than the first is not heard. One under the second is dither."""
PLAIN_SHARE = 0.4
"""A floor that is seen in this share of the bands is beyond doubt."""
SHORTEST_SAMPLE_SECONDS = 0.2
"""A shorter sample gives too rough a spectrum."""
LOUD_SAMPLE_DB = 6.0
"""A sample that is less than this under the whole recording probably holds music."""


def find(audio: Recording, reduction: float, noise_sample: str = "") -> Finding[Hiss]:
    if noise_sample.strip():
        return _from_sample(audio, reduction, noise_sample)
    if found := found_floor(audio):
        floor, share = found
        if _headroom(audio, floor) < FAINTEST_DB and floor.variance > 10 ** (FAINTEST_DBFS / 10):
            return Finding(Hiss(floor, reduction), "Found:", confidence(share, 0, PLAIN_SHARE))
    return absent("No hiss found.")


def _from_sample(audio: Recording, reduction: float, times: str) -> Finding[Hiss]:
    spans = _spans(times, audio)
    if not any(audio.samples[:, start:stop].any() for start, stop in spans):
        raise GeodesicError("The noise sample is digital silence. Name a stretch that hisses.")
    floor = sampled_floor(audio, spans)
    doubt = "The noise sample is nearly as loud as the whole recording, so it may hold music."
    doubts = (doubt,) * (_headroom(audio, floor) < LOUD_SAMPLE_DB)
    return Finding(Hiss(floor, reduction), "From the noise sample:", CERTAIN, doubts=doubts)


def _spans(times: str, audio: Recording) -> list[Span]:
    labels = parse_labels(times)
    if not labels or any(label.extent != WHOLE for label in labels):
        raise GeodesicError("Give the noise sample as a range of time alone, such as 0-1.5.")
    for label in labels:
        if round(min(label.stop, audio.seconds) - label.start, 6) < SHORTEST_SAMPLE_SECONDS:
            raise GeodesicError(
                f"The noise sample from {label.start:g} s to {label.stop:g} s holds too little of "
                f"the audio, which is {audio.seconds:.1f} s long. Name a stretch of at least "
                f"{SHORTEST_SAMPLE_SECONDS} s within it."
            )
    return merge([(round(x.start * audio.rate), round(x.stop * audio.rate)) for x in labels])


def _power(audio: Recording) -> float:
    """The mean square, summed a second at a time so that nothing is copied whole."""
    blocks = audio.samples.split(audio.rate, dim=-1)
    return sum(block.square().sum().item() for block in blocks) / audio.samples.numel()


def _headroom(audio: Recording, floor: Floor) -> float:
    """How far the recording lies above its floor, in dB."""
    return 10 * math.log10((_power(audio) + TINY) / floor.variance)


def add(clean: Recording, seed: int, hiss_snr: float) -> Hiss:
    """White noise, drawn apart for each channel."""
    if not clean.peak:
        raise GeodesicError("The audio is silent, so hiss has no level to lie under. Bring music.")
    variance = _power(clean) * 10 ** (-hiss_snr / 10)
    return Hiss(Floor.white(variance, len(clean.samples), clean.rate), noise_seed=seed)
