"""Finding a damaged recording's cutoff, and giving a clean one a cutoff."""

from ....core.findings import CERTAIN, Finding, absent, confidence
from ...degradation import Degradation
from ...recording import Recording
from .cutoff import find_cutoff
from .degradation import Bandwidth
from .filter_fit import CLIFF_DB, Cutoff
from .slope.finding import with_slopes

LOWEST_KNEE = 0.9
"""As a share of the cutoff. Everything below is kept as measured, however soft the slope is."""
AGREEMENT = 0.1
"""A found filter within this share of a typed cutoff is taken to be the same one."""
PLAIN_FALL_DB = 40
"""No music's own spectrum falls this far across one frequency."""


def find(audio: Recording, cutoff: float | None = None) -> Finding[Degradation]:
    """Find the lost band, and the gentle filters too unless a cutoff is typed."""
    lost = _find_lost(audio, cutoff)
    return with_slopes(audio, lost) if cutoff is None else lost


def _find_lost(audio: Recording, cutoff: float | None) -> Finding[Bandwidth]:
    """A soft filter also weakens the band just below its cutoff, so the repair starts there."""
    found = find_cutoff(audio) if audio.peak else None
    if cutoff is not None:
        Bandwidth.below(cutoff, audio)
        agrees = found is not None and abs(found.corner / cutoff - 1) < AGREEMENT
        knee = min(found.knee, cutoff) if found and agrees else cutoff
        return _band_lost(Cutoff(cutoff, knee), "Given", CERTAIN)
    if found is None:
        return absent("No cutoff found.")
    return _band_lost(found, "Found", confidence(found.fall, CLIFF_DB, PLAIN_FALL_DB))


def _band_lost(cutoff: Cutoff, how: str, sure: float) -> Finding[Bandwidth]:
    lost = Bandwidth(max(cutoff.knee, LOWEST_KNEE * cutoff.corner), cutoff.corner)
    return Finding(lost, f"{how} a cutoff of {cutoff.corner:.0f} Hz.", sure)


def cut(clean: Recording, seed: int, cutoff: float) -> Bandwidth:
    return Bandwidth.below(cutoff, clean)


def downsample(clean: Recording, seed: int, factor: int) -> Bandwidth:
    return Bandwidth.below(clean.rate / 2 / factor, clean)
