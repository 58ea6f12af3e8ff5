"""The scores of one restored recording."""

from ..audio.measurement import Measurement
from ..audio.recording import Recording
from ..core.errors import GeodesicError
from ..core.windows import Span
from . import audio_metrics, opinion
from .tables import Scores, formatted, summarise


def score(clean: Recording, measurement: Measurement, restored: Recording) -> Scores:
    """The scores that need no optional library. Local damage has its SNR taken over itself."""
    pair = clean.samples, restored.samples
    gaps = _local_damage(measurement)
    scores: Scores = {"LSD": audio_metrics.lsd(*pair)}
    if gaps:
        scores["LSD in gap"] = audio_metrics.lsd(*pair, gaps)
        variation = [audio_metrics.variation(samples, gaps) for samples in reversed(pair)]
        if None not in variation:
            scores["movement"] = variation
    if measurement.has_phase:
        scores["SNR"] = audio_metrics.snr(*pair, gaps)
    return scores


def score_with_mos(clean: Recording, measurement: Measurement, restored: Recording) -> Scores:
    """The MOS, then the scores of `score`. For local damage, it is taken over that alone."""
    heard = opinion.mos(clean, restored, _local_damage(measurement))
    return {"MOS": heard, **score(clean, measurement, restored)}


def _local_damage(measurement: Measurement) -> list[Span]:
    return measurement.spans() if measurement.is_local else []


def summary(clean: Recording, measurement: Measurement, restored: Recording) -> str:
    """One line of scores, for a node to show."""
    alike = (clean, restored, measurement.observed)
    if len({(audio.samples.shape, audio.rate) for audio in alike}) > 1:
        raise GeodesicError(
            "The clean, damaged and restored audio differ in length, rate or channels, so they "
            "cannot be scored. Wire three versions of one recording, or unwire clean."
        )
    clean.require_short("scored")
    scores = summarise([score(clean, measurement, restored)])
    return ", ".join(f"{name} {formatted(name, value)}" for name, value in scores.items())
