"""Measuring a recording's cutoff from the recording alone."""

import math
from functools import cached_property

import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy import fft

from ...dsp.spectra import TINY, Stft
from ...recording import Recording
from . import LOWEST_HERTZ
from .degradation import HIGHEST_HERTZ
from .filter_fit import CLIFF_DB, Array, Cutoff, fit_low_pass, fit_resampler

Spectra = NDArray[np.complexfloating]
"""(excerpts, channels, bins)."""

# The long-term spectrum.
WINDOW_SECONDS = 0.4
"""A longer window resolves lower cutoffs, and gives fewer spectra to compare."""
KAISER_BETA = 16
"""A bass-only recording has its treble 100 dB down, so the window must leak less than that."""
MOST_EXCERPTS = 200
"""More excerpts give a steadier spectrum, and take longer."""
LEVEL_QUANTILE = 0.7
"""A bin's level is this quantile over time, since clicks and clipping splash over an empty band."""
BAND_WIDTH = 0.01
"""The bands are 1% wide, so about 70 of them make an octave."""

# The cliff that a low-pass filter leaves.
SHOULDER_BANDS = 20
"""The level before a cliff is the median of so many bands. As many again give the music's slope."""
STEEP_BANDS, SOFT_BANDS, FLOOR_BANDS = 10, 35, 60
"""These many bands past its top, a steep fall, a soft fall and the full depth are measured."""
SOFT_WEIGHT = 0.7
"""Only this share of a soft fall counts. More finds softer filters, and more that are not there."""
FOOT_SHARE, DEEPEST_FOOT_DB = 0.9, 50
"""The foot is where the spectrum has fallen by this share of the depth, or by so many dB."""
FIT_BANDS = 180
"""A filter is fitted to so many bands below the foot, which is about two and a half octaves."""
HIGHEST_OF_NYQUIST, HIGHEST_OF_HEARING = 0.9, 0.95
"""A cliff above these shares of the Nyquist frequency or of `HIGHEST_HERTZ` is the recorder's."""

# The mirror image that a resampler leaves. Pairs and shares are multiples of its frequency.
LOWEST_NYQUIST = 400
"""The search for a mirror starts at this frequency, in Hz."""
MIRROR_EXCERPTS = 50
"""More excerpts bring out a fainter mirror, and take longer."""
SEARCH_STRIDE_BANDS, SEARCH_RANGE = 20, (0.7, 1.3)
"""The search moves up by so many bands at a time, and looks at this range around each stop."""
FALL_PROBES, PROBE_HALF_WIDTH = (0.75, 1.08), 0.05
"""The fall behind a mirror is the difference between the levels around these two points."""
MIRROR_ABOVE_FOOT = 1.05
"""A mirror further than this above a cliff's foot does not explain the cliff."""
RESAMPLER_FIT_RANGE = (0.25, 1.2)
"""A resampler's filter is fitted to the bands in this range."""
MIRROR_CONTRAST = 10
"""Music by itself seldom reaches 5, and a resampler's mirror image gives 20 to 300."""
MIRROR_FALL_DB = 9
"""One sampled instrument in a mix has a mirror too, but the mix does not fall behind it."""


def find_cutoff(audio: Recording) -> Cutoff | None:
    """Find the low-pass filter that took the top off the spectrum, or None if there is no sign."""
    return LongTermSpectrum(audio).cutoff()


class LongTermSpectrum:
    """The spectra of excerpts from all over a recording, which can be read at any quantile."""

    def __init__(self, audio: Recording) -> None:
        size = min(audio.length, Stft.at(audio.rate, WINDOW_SECONDS).size)
        window = torch.kaiser_window(size, periodic=False, beta=KAISER_BETA, dtype=torch.float64)
        excerpts = audio.excerpts(size, MOST_EXCERPTS)
        self.rate, self.spacing = audio.rate, audio.rate / size
        self._powers = np.empty((size // 2 + 1, len(excerpts)))
        self._phases, stride = [], math.ceil(len(excerpts) / MIRROR_EXCERPTS)
        for index, excerpt in enumerate(excerpts):
            spectrum = fft.rfft((excerpt * window).numpy())
            magnitudes = np.abs(spectrum)
            self._powers[:, index] = (magnitudes**2).sum(0)
            if index % stride == 0:
                self._phases.append((spectrum * (1 / (magnitudes + TINY))).astype(np.complex64))
        self._powers.sort()
        top = self.spacing * (size // 2)
        self._edges = np.exp(np.arange(np.log(LOWEST_HERTZ / 2), np.log(top), BAND_WIDTH))
        self.hertz = self._edges[:-1] * (1 + BAND_WIDTH / 2)

    def cutoff(self, quantile: float = LEVEL_QUANTILE) -> Cutoff | None:
        """Find the low-pass filter that shows in the levels at that quantile over time, if any.

        There are two signs of one: a cliff, and the mirror image that a resampler leaves about a
        former Nyquist frequency. Either one says where to fit a filter's response.
        """
        hertz, levels = self.hertz, self._levels(quantile)
        cutoff, foot = None, _foot_of_cliff(levels)
        nyquist = self._former_nyquist(levels)
        if nyquist and (foot is None or nyquist < MIRROR_ABOVE_FOOT * hertz[foot]):
            low, high = (share * nyquist for share in RESAMPLER_FIT_RANGE)
            near = (hertz > low) & (hertz < high)
            cutoff = fit_resampler(hertz[near], levels[near], nyquist)
        elif foot:
            bands = slice(max(0, foot + 1 - FIT_BANDS), foot + 1)
            cutoff = fit_low_pass(hertz[bands], levels[bands], self.rate)
        highest = min(HIGHEST_OF_NYQUIST * self.rate / 2, HIGHEST_OF_HEARING * HIGHEST_HERTZ)
        if cutoff is None or not LOWEST_HERTZ <= cutoff.corner < highest:
            return None
        octaves = np.log2(hertz / cutoff.corner)
        below, above = (levels[np.abs(octaves - middle) < 0.5] for middle in (-0.5, 0.5))
        return cutoff._replace(fall=float(np.median(below) - np.median(above)))

    def _levels(self, quantile: float) -> Array:
        """Each band's level in dB. A band that is narrower than a bin takes the nearest."""
        rank = quantile * (self._powers.shape[1] - 1)
        below, above = self._powers[:, [math.floor(rank), math.ceil(rank)]].T
        level = 10 * np.log10(below + rank % 1 * (above - below) + TINY)
        bins = (self._edges / self.spacing).round().astype(int)
        return np.asarray(np.add.reduceat(level, bins)[:-1] / np.diff(bins).clip(min=1))

    def _former_nyquist(self, levels: Array) -> float | None:
        """Half of a lower rate that the audio once had: the lowest mirror with a fall behind it."""
        for nyquist in self._mirrors:
            below, above = (
                levels[np.abs(self.hertz / nyquist - at) < PROBE_HALF_WIDTH] for at in FALL_PROBES
            )
            if len(above) and np.median(below) - np.median(above) > MIRROR_FALL_DB:
                return nyquist
        return None

    @cached_property
    def _mirrors(self) -> list[float]:
        """The frequencies about which the spectrum is its own reflection."""
        phases, found = np.stack(self._phases), []
        for centre in self.hertz[self.hertz > LOWEST_NYQUIST][::SEARCH_STRIDE_BANDS]:
            first, last = (round(centre * share / self.spacing) for share in SEARCH_RANGE)
            if middle := _mirror(phases[..., first:last]):
                found.append(float((first + middle) * self.spacing))
        return found


def _foot_of_cliff(levels: Array) -> int | None:
    """The band at the bottom of the deepest fall from which the spectrum does not come back."""
    ceiling = np.maximum.accumulate(levels[::-1])[::-1]  # The highest level from each band up.
    tops = np.arange(2 * SHOULDER_BANDS, len(levels) - 2)

    def level_before(bands: NDArray[np.int_]) -> Array:
        return np.median(sliding_window_view(levels, SHOULDER_BANDS)[bands - SHOULDER_BANDS], 1)

    shoulders = level_before(tops)

    def fall_across(bands: int) -> Array:
        return shoulders - ceiling[np.minimum(tops + bands, len(levels) - 1)]

    own_slope = (level_before(tops - SHOULDER_BANDS) - shoulders).clip(0)
    falls = np.maximum(fall_across(STEEP_BANDS), SOFT_WEIGHT * fall_across(SOFT_BANDS)) - own_slope
    best = int(falls.argmax())
    if falls[best] < CLIFF_DB:
        return None
    depth = min(FOOT_SHARE * fall_across(FLOOR_BANDS)[best], DEEPEST_FOOT_DB)
    return int(np.argmax(ceiling <= shoulders[best] - depth))


def _mirror(phases: Spectra) -> float | None:
    """The bin about which a band is its own reflection, as a resampler leaves it.

    A partial and its image have opposite phases, so their products add up there and nowhere else.
    """
    width = phases.shape[-1]
    sums = fft.ifft(fft.fft(phases, fft.next_fast_len(2 * width)) ** 2)[..., : 2 * width - 1]
    pairs = (width - np.abs(np.arange(1 - width, width))).clip(width / 2)
    coherence = (np.abs(sums) ** 2).mean((0, 1)) / pairs
    stands_out = coherence.max() > MIRROR_CONTRAST * np.median(coherence)
    return int(coherence.argmax()) / 2 if stands_out else None
