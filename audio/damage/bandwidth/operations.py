"""Finding a damaged recording's cutoff, and giving a clean one a cutoff."""

import math
from dataclasses import replace

from ....core.findings import Finding, absent, confidence, given
from ...degradation import Degradation
from ...recording import Recording
from .codec import FEWEST_ALONE, PLAIN_HOLES, find_holes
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


def find(audio: Recording, cutoff: float | None = None, treble: float = 0) -> Finding[Degradation]:
    """Find the lost band, and the gentle filters too unless a cutoff is typed."""
    lost = _find_lost(audio, cutoff)
    found = with_slopes(audio, lost) if cutoff is None else lost
    if isinstance(found.degradation, Bandwidth):
        return replace(found, degradation=replace(found.degradation, treble=treble))
    return found


def _find_lost(audio: Recording, cutoff: float | None) -> Finding[Degradation]:
    """Find the cutoff unless it is typed, and the holes that a codec has left below it."""
    if cutoff is not None:
        Bandwidth.below(cutoff, audio)
        found = find_cutoff(audio) if audio.peak else None
        agrees = found is not None and abs(found.corner / cutoff - 1) < AGREEMENT
        knee = min(found.knee, cutoff) if found and agrees else cutoff
        return given(_band_lost(Cutoff(cutoff, knee), cutoff))
    found, holes = find_holes(audio) if audio.peak else (None, None)
    if found:
        lost = _band_lost(found, found.corner if found.is_mirrored else math.inf)
        sure = confidence(found.fall, CLIFF_DB, PLAIN_FALL_DB)
        return Finding(lost, "Found:", sure, later=(holes,) if holes else ())
    if holes:
        sure = confidence(holes.share, FEWEST_ALONE, PLAIN_HOLES)
        return Finding(holes, "No cutoff found.", sure)
    return absent("No cutoff found.")


def _band_lost(cutoff: Cutoff, survives_to: float) -> Bandwidth:
    """A soft filter also weakens the band just below its cutoff, so the repair starts there."""
    start = max(cutoff.knee, LOWEST_KNEE * cutoff.corner)
    return Bandwidth(start, cutoff.corner, survives_to)


def cut(clean: Recording, seed: int, cutoff: float) -> Bandwidth:
    return Bandwidth.below(cutoff, clean)


def downsample(clean: Recording, seed: int, factor: int) -> Bandwidth:
    return Bandwidth.below(clean.rate / 2 / factor, clean)
