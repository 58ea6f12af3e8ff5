"""Joining the gentle filters that a recording shows to the cutoff that was found in it."""

from dataclasses import replace

import numpy as np

from .....core.findings import Finding, absent, confidence
from ....degradation import Degradation
from ....recording import Recording
from ..degradation import Bandwidth
from .degradation import Slope
from .detection import LEAST_EVIDENCE, PLAIN_EVIDENCE, find_filters
from .filters import HighPass, gain_db
from .profile import CLIFF_SHARE, EDGES, profile

FULL_BAND_HERTZ = 13_000
"""Nothing is invented above music that reaches so far."""
STEEPEST_BASS_DB = 30
"""A high-pass that is further down an octave under its corner has taken the bass away."""
DARK_SOLO = "The treble is faint, but a solo instrument's often is, so it is not raised."


def with_slopes(audio: Recording, cutoff: Finding[Degradation]) -> Finding[Degradation]:
    """Add the gentle filters, which are undone first, to what the search for a `cutoff` found.

    That search may take a gentle low-pass for a cutoff. So under a low-pass, the lost band starts
    only where the music ends, and a dark solo loses no band under its true cliff.
    """
    spectrum = profile(audio) if audio.peak else None
    if spectrum is None:
        return cutoff
    low_pass, high_pass, evidence, is_dark_solo = find_filters(spectrum, audio.rate)
    if is_dark_solo:
        lost = cutoff.degradation
        is_early = isinstance(lost, Bandwidth) and lost.cutoff < CLIFF_SHARE * spectrum.end
        if is_early and spectrum.has_cliff:
            cutoff = absent("No cutoff found.")
        return replace(cutoff, doubts=(*cutoff.doubts, DARK_SOLO))
    if high_pass and _is_steep(high_pass):
        gone = f"The bass under about {high_pass.corner:.0f} Hz is gone, and none is invented."
        cutoff, high_pass = replace(cutoff, doubts=(*cutoff.doubts, gone)), None
    if not (low_pass or high_pass):
        return cutoff

    highest = CLIFF_SHARE * audio.rate / 2
    top = min(spectrum.end, highest, float(EDGES[-1]))
    slope = Slope(low_pass, high_pass, top, spectrum.floor / (audio.rate / 2))
    if cutoff.degradation and not low_pass:
        return replace(cutoff, later=(*cutoff.later, slope))
    sure = confidence(evidence, LEAST_EVIDENCE, PLAIN_EVIDENCE)
    found = Finding[Degradation](slope, "Found a gentle filter.", sure, doubts=cutoff.doubts)
    if low_pass and spectrum.end < min(FULL_BAND_HERTZ, highest):
        return replace(found, degradation=Bandwidth(spectrum.end), later=(slope,))
    return found


def _is_steep(high_pass: HighPass) -> bool:
    return bool(gain_db(high_pass, np.array([high_pass.corner / 2]))[0] < -STEEPEST_BASS_DB)
