"""Looking for hum near one frequency, and telling it from music."""

from dataclasses import dataclass

import numpy as np
from numpy import ndarray
from scipy import ndimage

from .baseband import HOP_CYCLES, LockIn
from .fitting import PLAIN, TIMBRE_SECONDS, Fit
from .tone import Tone
from .tracking import frame_times, rough_phase

TRACKED_HARMONICS, MOST_HARMONICS = 16, 60
"""Hum is found by its low harmonics, and then fitted up to 3 kHz or more, where buzz lies."""
USABLE_BAND = 0.45
"""No harmonic is fitted above this share of the sample rate."""
LOCKING_SECONDS = (3.0, 3.0, 6.0, 6.0, 12.0, TIMBRE_SECONDS)
"""The amplitudes are averaged for longer as the phase becomes good enough to allow it."""
SHORT_ROUNDS = 2
"""The first of those rounds see little enough to tell where the hum starts and stops."""
POLISHING_ROUNDS = 3
"""Further rounds gain under 0.1 dB."""
PROMINENT, DOMINANT = 3.0, 20.0
"""A line has this many times its rivals' power: the first in a series, the second if alone."""
FEWEST_LINES, LEAST_EVIDENCE_DB = 3, 30.0
"""Music may hold two steady partials on a harmonic series by chance, or three faint ones."""
LONE_SHARE = 0.8
"""Fewer lines than that count only if they run through this share of the recording."""


@dataclass(frozen=True, eq=False)
class Candidate:
    """The steadiest series of harmonics near one fundamental, which need not be hum."""

    fit: Fit
    lines: ndarray
    """(harmonics, frames): each harmonic's prominence where it is plain, and elsewhere 0."""

    @classmethod
    def near(cls, hertz: float, lock_in: LockIn) -> "Candidate":
        band = lock_in(lock_in.steady(hertz), TRACKED_HARMONICS)
        fit = Fit(band, rough_phase(band), np.ones(len(band.times), "f4"))
        for done, seconds in enumerate(LOCKING_SECONDS, 1):
            fit.fit_amplitudes(seconds)
            fit.fit_phase()
            if done == SHORT_ROUNDS:
                fit.find_absence()
        fit.fit_amplitudes()
        lines = np.where(fit.significance > PLAIN, fit.prominence(), 0).max(0)
        return cls(fit, lines * (lines > PROMINENT))

    def evidence(self) -> ndarray:
        """(frames,): how far its lines stand above their rivals, in dB, summed over harmonics."""
        return 10 * np.log10(self.lines.clip(min=1)).sum(0)

    def heard(self) -> ndarray:
        """(frames,): where it has any line at all."""
        return self.lines.max(0) > 0

    def series(self) -> ndarray:
        """(frames,): the runs of lines that somewhere form a series on the mains or its octave.

        A rectifier hums at the octave. A note on the 7th harmonic has only the 14th with it.
        """
        orders = (self.lines > 0) * self.fit.band.orders.astype(int)
        is_series = (np.count_nonzero(orders, 0) >= FEWEST_LINES) & (np.gcd.reduce(orders) <= 2)
        is_series &= self.evidence() >= LEAST_EVIDENCE_DB
        return ndimage.binary_propagation(is_series, mask=self.heard())

    def lone(self) -> ndarray:
        """(frames,): where the fundamental or its octave stands out, if it does so throughout."""
        stands_out = (self.lines[:2] > DOMINANT).any(0)
        return self.heard() & (stands_out.mean() >= LONE_SHARE)

    def merit(self) -> float:
        """Its evidence over all the frames in which it is like hum."""
        return float(self.evidence()[self.series() | self.lone()].sum())

    def polished(self, lock_in: LockIn, allowed: ndarray) -> Tone:
        """Demodulate again along the phase that was found, and fit the level and all harmonics."""
        rough, audio = self.fit, lock_in.audio
        allowed = ndimage.maximum_filter1d(allowed, rough.band.frames(TIMBRE_SECONDS))
        rough.fit_gain(allowed)
        times = frame_times(rough.band, rough.phase, audio.seconds)
        usable = int(USABLE_BAND * audio.rate * rough.band.hop / HOP_CYCLES)
        nearest = np.searchsorted(rough.band.times, times).clip(max=len(allowed) - 1)
        band = lock_in(times, min(MOST_HARMONICS, usable))
        fit = Fit(band, np.zeros(len(times)), rough.gain[nearest])
        fit.fit_amplitudes()
        for _ in range(POLISHING_ROUNDS):
            fit.fit_phase()
            fit.fit_gain(allowed[nearest])
            fit.fit_amplitudes()
        fit.spare_loops()
        return fit.tone()
