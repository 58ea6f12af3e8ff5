"""Finding a damaged recording's clipping, and clipping a clean one."""

import math

import scipy

from ....core.errors import GeodesicError
from ....core.findings import CERTAIN, Finding, absent, confidence
from ...recording import Recording
from .degradation import Clipping
from .plateaus import BLOCK, SIGNS, Plateau, find_plateaus, plateaus_at
from .severity import Severity, severity

MEANT_DB = 25
"""Clipping that leaves more SDR than this is common in loud masters, and may be meant."""
FAINTEST_DB = 60
"""What leaves more than this cannot be heard, and is as likely the crest of a steady tone."""
LEAST_RISE = 1.5
"""Crests that a repair raises by less than so many times their ripple were round, and not cut."""
SQUARE_STEEPNESS = 1.0
"""A waveform that crosses zero in steps as large as its plateaus' level is a square wave."""
LEAST_SYMMETRY = 0.2
"""A cut peak has two corners. A filtered square wave settles onto its plateau, and has only one."""
NONE_FOUND = "No clipping found."


def find(audio: Recording, clip_level: float | None = None) -> Finding[Clipping]:
    plateaus = find_plateaus(audio) if clip_level is None else plateaus_at(audio, clip_level)
    is_any = any(plateau.level < math.inf for pair in plateaus for plateau in pair)
    if not (is_any and (clipping := Clipping.of(audio, plateaus)).spans):
        if clip_level is None:
            return absent(NONE_FOUND)
        return absent(f"No sample reaches {clip_level:g}: the peak is {audio.peak:.4g}.")
    harm = severity(audio, clipping)
    extent = (
        f"clipping in {100 * harm.share:.2g}% of the samples, "
        f"which leaves about {min(harm.sdr, FAINTEST_DB):.0f} dB of SDR."
    )
    if clip_level is not None:
        return Finding(clipping, f"Given {extent}", CERTAIN)
    if not _is_clipping(harm):
        return absent(NONE_FOUND)
    sure = confidence(harm.rise, LEAST_RISE, 2 * LEAST_RISE)
    return Finding(clipping, f"Found {extent}", sure, may_be_meant=harm.sdr > MEANT_DB)


def _is_clipping(harm: Severity) -> bool:
    """Steady tones and square waves pile their samples up at one level too."""
    is_square = harm.steepness > SQUARE_STEEPNESS or harm.symmetry < LEAST_SYMMETRY
    return harm.sdr < FAINTEST_DB and harm.rise > LEAST_RISE and not is_square


def clip(clean: Recording, seed: int, clip_sdr: float) -> Clipping:
    """Clip both signs of all channels at the one level that leaves `clip_sdr` dB."""
    if not (peak := clean.peak):
        raise GeodesicError("The audio is silent, so it has no peaks to clip. Bring some music.")
    blocks = clean.samples.split(BLOCK, dim=-1)

    def distortion(share: float) -> float:
        return sum(float((b.abs() / peak - share).relu().square().sum()) for b in blocks)

    wanted = distortion(0) * 10 ** (-clip_sdr / 10)
    level = peak * scipy.optimize.brentq(lambda share: distortion(share) - wanted, 0, 1, xtol=1e-7)
    return Clipping.of(clean, ((Plateau(level),) * len(SIGNS),) * len(clean.samples))
