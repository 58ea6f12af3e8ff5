"""What a recording's spectrum shows of a filter, and of the kind of music that went through it."""

from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import ndimage

from ....dsp.spectra import TINY, Stft
from ....recording import Recording
from .filters import Array

WINDOW_SECONDS, MOST_EXCERPTS = 0.093, 200
"""An excerpt is two such windows. Longer ones resolve the bass better, and blur the attacks."""
EDGES = 45.5 * 2 ** (np.arange(26) / 3)
"""Third octaves, in Hz. They end under 15 kHz, above which many codecs cut."""
CENTRES = np.sqrt(EDGES[:-1] * EDGES[1:])
GROUPS = ((4, 9), (9, 13), (13, 16), (16, 18), (18, 20), (20, 22), (22, 25))
"""The music's character is averaged over these runs of bands."""
MIDDLE_BANDS = slice(6, 15)
"""From 180 to 1450 Hz, where all music has something."""
QUANTILES = (0.15, 0.5, 0.9, 0.99)
"""A band's quiet, usual, loud and peak levels over time. The loud one stands for the band."""
FINE_BINS = 21
"""The fine structure is what a log spectrum has beyond its mean over so many bins."""

# The end of the music's spectrum, which is looked for in semitones.
LOWEST_END_HERTZ = 1000
CLEAR_DB = 8
"""A level that is so far over the floor is raised by less than 1 dB by it."""
STEADY_SPREAD_DB = 20
"""From quiet to loud, n bins of Gaussian noise vary by 14 dB / √n. A floor stays under this."""
FLAT_BANDS, FLAT_DB, FAINT_DB = 5, 2, 30
"""A floor is also level within so much over so many bands, and so far under the loudest one.
Distorted guitars are as steady as noise, but neither flat nor faint."""
DEEPEST_DB = 85
"""Whatever lies further under the music's power is taken for noise, such as a codec's leakage."""
SHOULDER_BANDS, FALL_BANDS, CLIFF_DB = 4, 2, 22
"""A cliff falls so far from the median of the shoulder, in so many bands. Four poles cannot."""
CLIFF_SHARE = 0.8
"""Above this share of a cliff or of the Nyquist frequency, a steep filter's knee may lie."""
CODEC_HERTZ = 12_000
"""A cliff above this is a codec's, which has no knee."""


class Profile(NamedTuple):
    """A recording's long-term spectrum. Powers are scaled so that white noise has its variance."""

    features: Array
    """Each band's level in dB, which a filter shifts, and then the character, which it does not.
    What the floor or a cliff hides is NaN."""
    floor: float
    """The power of the noise that came after any filter."""
    end: float
    """The frequency, in Hz, at which the music sinks into that noise or meets a cliff."""
    has_cliff: bool

    @property
    def levels(self) -> Array:
        return self.features[: len(CENTRES)]

    @property
    def tonality(self) -> Array:
        """How far each of the `GROUPS` holds steady partials, from 0 for noise to 1."""
        return self.features[-len(GROUPS) :]


def profile(audio: Recording) -> Profile | None:
    """Measure a recording, unless it is too short to hold an excerpt."""
    size = Stft.at(audio.rate, WINDOW_SECONDS).size
    if audio.length < 2 * size:
        return None
    pairs = torch.stack(audio.excerpts(2 * size, MOST_EXCERPTS)).float().unflatten(-1, (2, size))
    window = torch.hann_window(size)
    spectra = torch.fft.rfft(pairs * window / window.norm())
    powers = (spectra.real.square() + spectra.imag.square()).numpy() + TINY
    mean, spacing = powers.mean(1), audio.rate / size
    floor, end, has_cliff = _end(mean, spacing)

    has_knee = has_cliff and end < CODEC_HERTZ
    top = min(CLIFF_SHARE * end if has_knee else end, CLIFF_SHARE * audio.rate / 2)
    bins = (EDGES[top >= EDGES] / spacing).round().astype(int)
    levels = np.full((len(QUANTILES), len(CENTRES)), np.nan)
    levels[:, : len(bins) - 1] = _levels(mean, bins)
    levels[levels < floor + CLEAR_DB] = np.nan
    quiet, usual, loud, peak = levels
    tonality = np.full(len(CENTRES), np.nan)
    tonality[: len(bins) - 1] = _tonality(powers[:, powers.sum((0, 2, 3)).argmax()], bins)
    tonality[np.isnan(usual)] = np.nan
    spreads = np.log1p([usual - quiet, loud - usual, peak - loud])
    character = [row[a:b].mean() for row in (*spreads, tonality) for a, b in GROUPS]
    return Profile(np.concatenate([loud, character]), 10 ** (floor / 10), end, has_cliff)


def _pooled(values: Array, bins: NDArray[np.int_]) -> Array:
    """The means of the last axis between each of `bins` and the next."""
    return np.asarray(np.add.reduceat(values[..., : bins[-1]], bins[:-1], axis=-1) / np.diff(bins))


def _levels(powers: Array, bins: NDArray[np.int_]) -> Array:
    """(quantiles, bands) in dB, from (excerpts, 2, bins)."""
    return np.quantile(10 * np.log10(_pooled(powers, bins)), QUANTILES, axis=(0, 1))


def _tonality(powers: Array, bins: NDArray[np.int_]) -> Array:
    """How each band's fine structure correlates from one window to the next. Noise gives 0."""
    fine = np.log(powers)
    fine -= ndimage.uniform_filter1d(fine, FINE_BINS, axis=-1)
    shared, own = (fine[:, 0] * fine[:, 1]).mean(0), (fine**2).mean((0, 1))
    return _pooled(shared, bins) / (_pooled(own, bins) + TINY)


def _end(powers: Array, spacing: float) -> tuple[float, float, bool]:
    """Return the floor in dB, the end in Hz, and whether that is a cliff.

    The floor is the loudest treble that is steady, flat and faint, or else the faintest treble.
    """
    first, last = LOWEST_END_HERTZ / spacing, powers.shape[-1] - 1
    bins = np.geomspace(first, last, round(12 * np.log2(last / first)) + 1).round().astype(int)
    quiet, usual, loud, _ = _levels(powers, bins)
    is_steady = loud - quiet < STEADY_SPREAD_DB / np.sqrt(np.diff(bins))
    is_flat = ndimage.morphological_gradient(usual, FLAT_BANDS) < FLAT_DB
    is_floor = is_steady & is_flat & (usual < loud.max() - FAINT_DB)
    deepest = 10 * np.log10(powers.mean()) - DEEPEST_DB
    floor = float(usual[is_floor].max(initial=max(usual.min(), deepest)))

    ceiling = np.maximum.accumulate(loud[::-1])[::-1]  # The highest level from each band up.
    audible = int((ceiling > floor + CLEAR_DB).sum())
    for band in range(SHOULDER_BANDS, min(audible + 1, len(loud) - FALL_BANDS)):
        shoulder = np.median(loud[band - SHOULDER_BANDS : band])
        if shoulder - ceiling[band + FALL_BANDS] > CLIFF_DB:
            return floor, float(bins[band] * spacing), True
    return floor, float(bins[audible] * spacing), False
