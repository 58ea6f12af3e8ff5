"""Fitting the hum under the music, by iteratively reweighted least squares.

Near each harmonic the music is taken for noise whose power changes from frame to frame. Each frame
weighs as the inverse of that power, so the hum is measured in the moments between notes.
"""

import numpy as np
from numpy import ndarray
from scipy import ndimage

from ...dsp.spectra import TINY
from .baseband import HOP_CYCLES, WINDOW_CYCLES, Baseband
from .rivals import rivals
from .tone import Tone
from .tracking import LOUDNESS_SECONDS, best_path, smoothed_phase

TIMBRE_SECONDS = 16.0
"""Each harmonic's amplitude and phase are averaged for this long, which few notes last."""
TIMBRE_STEP_SECONDS = 1.0
"""The step at which those averages are kept."""
NOTE_SECONDS = 0.6
"""The music's leak into a harmonic is taken to be correlated for this long."""
MISMATCH = 1e-3
"""No frame is trusted to show a harmonic with less than this share of its power in error."""
QUIETEST = 1e-14
"""A power far under that of 16-bit rounding in a harmonic's band. It keeps the weights finite."""
FRAME_SHARE = 2 * HOP_CYCLES / WINDOW_CYCLES
"""Frames overlap, so each counts for this share of an independent one."""
FAINT, PLAIN = 4.0, 12.0
"""An amplitude's power over its variance. Under `FAINT` it is left alone, and over `PLAIN` it is
more than chance."""
COMPANY = 5
"""A harmonic is subtracted only if one among so many, centred on it, is plain."""
LEAKAGE = 1e-5
"""An exact, loud tone leaks this share of its power through the window onto other harmonics."""
LOOP_MARGIN = 4.0
"""A loop's line on a harmonic may have this many times the power of the two that flank it."""
GAINS = np.append(0, 10 ** (np.arange(-18, 7, 1.5) / 20)).astype("f4")
"""The levels between which the hum may move as a whole, as it does in a fade or at an edit."""
ABSENT = 0.15
"""While the hum is being sought, a level under this counts as none."""
CHANGE_COST = 15.0
"""The log-likelihood that a change of level must gain."""
PRESENCE_COST = 0.02
"""The log-likelihood that each frame must gain, so that hum ends where nothing speaks for it."""


class Fit:
    """values ≈ gain · amplitudes · exp(i · order · phase), improved one factor at a time.

    `phase`, in radians ahead of the band's fundamental, and `gain` are (frames,). `amplitudes` and
    their `significance`, a power over its variance, are (channels, harmonics, frames).
    """

    def __init__(self, band: Baseband, phase: ndarray, gain: ndarray) -> None:
        self.band, self.gain = band, gain
        self.amplitudes = self._means = np.zeros_like(band.values)
        self.significance = np.zeros(band.values.shape, "f4")
        self._blind_weights = self._weights(band.values)
        self._turn_to(phase)

    def fit_amplitudes(self, seconds: float = TIMBRE_SECONDS) -> None:
        """Take weighted means over so many seconds, and shrink those that chance could explain.

        The fit's own weights flatter it, so `significance` is a score test, which assumes no hum.
        """
        _, self.significance = self._weighted_mean(self._blind_weights, seconds)
        weights = self._weights(self._aligned - self.gain * self._means, self._means)
        self._means, ratio = self._weighted_mean(weights, seconds)
        in_company = ndimage.maximum_filter1d(self.significance.max(0) > PLAIN, COMPANY, axis=0)
        self.amplitudes = self._means * (1 - (FAINT / ratio.clip(min=FAINT)) ** 2) * in_company

    def fit_phase(self) -> None:
        """Move the fundamental's phase to suit all harmonics, of which the high ones say most."""
        hum, orders = self.gain * self.amplitudes, self.band.orders
        weights = 2 * FRAME_SHARE * self._weights(self._aligned - hum, self.amplitudes)
        slope = (weights * orders * (self._aligned * hum.conj()).imag).mean(0).sum(0)
        information = (weights * orders**2 * np.abs(hum) ** 2).mean(0).sum(0)
        self._turn_to(smoothed_phase(self.phase, slope, information, self.band.hop))

    def fit_gain(self, allowed: ndarray, presence_cost: float = PRESENCE_COST) -> None:
        """Choose the levels that leave the least power, in dB, and 0 outside `allowed` frames."""
        band, used = self.band, self.amplitudes.any((0, 2))
        values, hum = self._aligned[:, used], self.amplitudes[:, used]
        own = np.abs(hum) ** 2
        power = self._local(np.abs(values) ** 2).clip(0) + MISMATCH * own + QUIETEST
        shared, own = self._local((values * hum.conj()).real) / power, own / power
        left = ((1 - 2 * gain * shared + gain**2 * own).clip(min=MISMATCH) for gain in GAINS)
        gained = np.stack([-(band.trust * np.log(x)).mean(0).sum(0) for x in left], axis=1)
        is_on, heard = GAINS > 0, band.trust.mean(0).T
        scores = FRAME_SHARE * gained - presence_cost * is_on * heard
        scores[~allowed, 1:] = -np.inf
        self.gain = GAINS[best_path(scores, CHANGE_COST * (GAINS[:, None] != GAINS))]

    def find_absence(self) -> None:
        """Carry the amplitudes from where they are plain, and turn off the frames that refute them.

        Stretches without hum are the quietest, so until then they would outweigh all the others.
        """
        band, say = self.band, (self.significance > PLAIN).sum((0, 1)).astype("f4") ** 2
        carried = band.average(say * self._means, TIMBRE_SECONDS)
        carried /= band.average(say, TIMBRE_SECONDS).clip(min=MISMATCH)
        is_near = ndimage.maximum_filter1d(self.amplitudes != 0, 2 * band.frames(TIMBRE_SECONDS))
        self.amplitudes = carried * is_near
        self.fit_gain(np.ones(len(say), bool), presence_cost=-PRESENCE_COST)
        self.gain = (self.gain > ABSENT).astype("f4")

    def prominence(self) -> ndarray:
        """(channels, harmonics, frames): each harmonic's power over that of its strongest rival."""
        band, weights = self.band, self._blind_weights
        means, _ = self._weighted_mean(weights, TIMBRE_SECONDS)
        neighbour, pair = self._rivals(weights, means)
        least_weight = band.average(weights, TIMBRE_SECONDS).min(1, keepdims=True)
        leak = LEAKAGE * band.average(band.trust, TIMBRE_SECONDS) / least_weight.clip(min=TINY)
        return np.abs(means) ** 2 / (
            np.maximum(neighbour, LOOP_MARGIN * pair) + leak.clip(min=TINY)
        )

    def spare_loops(self) -> None:
        """Shrink each harmonic by as much as a loop of the music may have added to it."""
        weights = self._weights(self._aligned - self.gain * self._means, self._means)
        _, pair = self._rivals(weights, self._means)
        self.amplitudes *= (
            1 - (LOOP_MARGIN * pair / (np.abs(self._means) ** 2 + TINY)).clip(max=1) ** 2
        )

    def _rivals(self, weights: ndarray, means: ndarray) -> ndarray:
        weights = weights * self.gain
        rest = self._aligned - self.gain * means
        return rivals(self.band, weights * rest, weights * self.gain, TIMBRE_SECONDS)

    def tone(self) -> Tone:
        frames = len(self.phase)
        steps = 2 + frames // self.band.frames(TIMBRE_STEP_SECONDS)
        kept = np.linspace(0, frames - 1, steps).round().astype(int)
        cycles = HOP_CYCLES * np.arange(frames) + self.phase / (2 * np.pi)
        return Tone(self.band.times, cycles, self.gain, self.amplitudes[..., kept])

    def _turn_to(self, phase: ndarray) -> None:
        turned = self.band.orders * (phase % (2 * np.pi)).astype("f4")
        self.phase, self._aligned = phase, self.band.values * (np.cos(turned) - 1j * np.sin(turned))

    def _weighted_mean(self, weights: ndarray, seconds: float) -> tuple[ndarray, ndarray]:
        """The amplitudes by weighted least squares, and the power of each over its variance.

        The variance is Newey and West's, which allows for errors that last as long as a note.
        """
        band, weights = self.band, weights * self.gain
        total = band.average(weights * self.gain, seconds)
        # Running sums leave rounding errors behind them, which must not pass for weight.
        total = total.clip(0) + 1e-6 * total.max(-1, keepdims=True) + TINY
        means = band.average(weights * self._aligned, seconds) / total
        errors = band.average(weights * (self._aligned - self.gain * means), NOTE_SECONDS)
        spread = band.average(np.abs(errors) ** 2, seconds).clip(0) / total
        variance = (NOTE_SECONDS / seconds * spread + FRAME_SHARE / band.frames(seconds)) / total
        return means, np.abs(means) ** 2 / variance

    def _weights(self, rest: ndarray, amplitudes: ndarray | float = 0.0) -> ndarray:
        """The inverse of the power of the `rest`, which is left beside hum of those amplitudes."""
        power = self._local(np.abs(rest) ** 2).clip(0)
        return self.band.trust / (power + MISMATCH * np.abs(amplitudes) ** 2 + QUIETEST).astype(
            "f4"
        )

    def _local(self, values: ndarray) -> ndarray:
        """The mean over a few frames, as far as they are trusted."""
        band = self.band
        trust = band.average(band.trust, LOUDNESS_SECONDS).clip(min=MISMATCH)
        return band.average(band.trust * values, LOUDNESS_SECONDS) / trust
