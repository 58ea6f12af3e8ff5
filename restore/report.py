"""What a repair of audio tells its user."""

import math

import torch

from ..audio.guide.mel_guide import MelCodec
from ..audio.measurement import Measurement
from ..audio.recording import Recording
from ..core.words import duration
from .check import Comparison, Verdict
from .trial import lost_bands

NOTHING_TO_REPAIR = "Nothing to repair: the audio is unchanged."
FIRST_GUESS = "The first guess, made to agree with what was measured, is the estimate."
BEYOND_THE_PRIOR = (
    "This model stops at 8 kHz, so the band above is continued from the one below, with no prior. "
    "Stable Audio Open and ACE-Step are models that cover it."
)
NO_ROOM = "The model was not checked, since too little is intact to hide any. Listen to its work."
HOW_TO_HEAR = "To hear what was rejected, set keep to model, which in the command is --keep model."
BLOCK = 1 << 16
"""Samples that are compared at once, so that a long recording is never copied whole."""
NEARLY_ALL = 0.99
"""Past this share of the samples, those that stayed did so by chance or by being silent."""


def resampled(rate: int, new_rate: int) -> str:
    return f"Resampled from {rate} Hz to {new_rate} Hz."


def change(given: Measurement, restored: Recording) -> list[str]:
    """How much of the audio changed, and by how much. Both are measured, not assumed."""
    before = (given.resampled or given).observed
    if restored.samples.equal(before.samples):
        return [] if given.resampled else [NOTHING_TO_REPAIR]
    moments, energies = 0, torch.zeros(3, dtype=torch.float64)
    for old, new in zip(*(r.samples.split(BLOCK, 1) for r in (before, restored)), strict=True):
        moments += int((old != new).any(0).sum())
        energies += torch.stack([part.square().sum() for part in (old, new, new - old)])
    level, difference = (10 * (energies[1:] / energies[0]).log10()).tolist()
    size = f"{abs(difference):.1f} dB {'below' if difference < 0 else 'above'} the input"
    if given.resampled or moments > NEARLY_ALL * before.length:
        extent = "The audio changed throughout."
    else:
        extent = f"Changed {duration(moments / before.rate)}, and kept every other sample exactly."
    moved = f"the level {'rose' if level > 0 else 'fell'} by {abs(level):.1f} dB"
    return [
        f"{extent} The change is {size}, and {moved if round(level, 1) else 'the level stayed'}.",
        *_peaks(restored),
    ]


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
    is_beyond = (
        lost_band
        and not measurement.guess
        and prior_rate == MelCodec.rate < measurement.observed.rate
    )
    return [BEYOND_THE_PRIOR] if is_beyond else []


def _peaks(restored: Recording) -> list[str]:
    """A warning, if the result is past full scale."""
    if (peak := restored.peak) <= 1:
        return []
    return [
        f"The result peaks {20 * math.log10(peak):.1f} dB above full scale. Geodesic's own saving "
        "allows for that; other nodes may clip it."
    ]
