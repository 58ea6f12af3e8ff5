"""What a repair of audio tells its user."""

import math

from ..audio.guide.mel_guide import MelCodec
from ..audio.measurement import Measurement
from ..audio.recording import Recording
from .check import Comparison, Verdict
from .trial import lost_bands

NOTHING_TO_REPAIR = "Nothing to repair: the audio is unchanged."
NO_MODEL = "Repaired without a model."
BEYOND_THE_PRIOR = (
    "This model stops at 8 kHz, so the band above is continued from the one below, with no prior. "
    "Stable Audio Open and ACE-Step are models that cover it."
)
NO_ROOM = "The model was not checked, since too little is intact to hide any. Listen to its work."
HOW_TO_HEAR = "To hear what was rejected, set keep to model, which in the command is --keep model."


def without_model(measurement: Measurement) -> str:
    """Only damage that hides something leaves the rest as it was measured."""
    is_kept = all(degradation.traits.hides for degradation in measurement.degradations)
    return NO_MODEL + " What was measured is kept." * is_kept


def verdict(given: Verdict) -> list[str]:
    """What the check kept and why, and how to hear anything that it rejected."""
    kinds = {"the gaps": given.gaps, "the lost band": given.band}
    compared = {damage: comparison for damage, comparison in kinds.items() if comparison}
    lines = [_comparison(damage, comparison) for damage, comparison in compared.items()]
    if any(comparison.kept is not given.asked for comparison in compared.values()):
        lines.append(HOW_TO_HEAR)
    return lines or [NO_ROOM]


def _comparison(damage: str, comparison: Comparison) -> str:
    scores = ", ".join(f"{s.value} {own.mean():.2f}" for s, own in comparison.scores.items())
    return (
        f"Kept {comparison.kept.value} for {damage}. "
        f"Scores out of 5 on intact audio that was hidden as a check: {scores}."
    )


def unheard_band(measurement: Measurement, prior_rate: int | None) -> list[str]:
    """A note, if a lost band reaches above the model's. With no model chosen, the rate is None."""
    lost_band = any(low for low, _ in lost_bands(measurement))
    is_beyond = lost_band and prior_rate == MelCodec.rate < measurement.observed.rate
    return [BEYOND_THE_PRIOR] if is_beyond else []


def peaks(restored: Recording) -> list[str]:
    """A warning, if the result is past full scale."""
    if (peak := restored.peak) <= 1:
        return []
    return [
        f"The result peaks {20 * math.log10(peak):.1f} dB above full scale. Geodesic's own saving "
        "allows for that; other nodes may clip it."
    ]
