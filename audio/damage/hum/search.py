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
POLISHING_ROUNDS = 3
"""Further rounds gain under 0.1 dB."""
PROMINENT, DOMINANT = 3.0, 20.0
"""A line has this many times its rivals' power: the first in a series, the second if alone."""
FEWEST_LINES = 3
"""Music may hold one or two steady partials on a harmonic series by chance."""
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
        for seconds in LOCKING_SECONDS:
            fit.fit_amplitudes(seconds)
            fit.fit_phase()
        fit.fit_amplitudes()
        lines = np.where(fit.significance > PLAIN, fit.prominence(), 0).max(0)
        return cls(fit, lines * (lines > PROMINENT))

    @property
    def evidence(self) -> float:
        """How far its lines stand above their rivals, in dB, summed over the harmonics."""
        return float(10 * np.log10(self.lines.clip(min=1)).sum(0).mean())

    def series(self) -> ndarray:
        """(frames,): the runs of lines that somewhere form a series on the mains or its octave.

        A rectifier hums at the octave. A note on the 7th harmonic has only the 14th with it.
        """
        orders = (self.lines > 0) * self.fit.band.orders.astype(int)
        is_series = (np.count_nonzero(orders, 0) >= FEWEST_LINES) & (np.gcd.reduce(orders) <= 2)
        return ndimage.binary_propagation(is_series, mask=self.lines.any(0))

    def lone(self) -> ndarray:
        """(frames,): where the fundamental or its octave stands out, if it does so throughout."""
        stands_out = (self.lines[:2] > DOMINANT).any(0)
        return self.lines.any(0) & (stands_out.mean() >= LONE_SHARE)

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
        return fit.tone()
