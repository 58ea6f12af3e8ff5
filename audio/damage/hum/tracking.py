"""Following the fundamental: roughly by its frequency, then exactly by its phase."""

import numpy as np
from numpy import ndarray
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft, linalg, ndimage

from ...dsp.basics import tukey
from ...dsp.spectra import TINY
from .baseband import HOP_CYCLES, Baseband

WIDEST_HERTZ, STEP_HERTZ = 0.4, 0.005
"""The search's reach to each side, and its step. A grid stays within 0.2 Hz, and the nearest
notes, G1 and B1, are 1 and 1.7 Hz away."""
SEGMENT_SECONDS, SEGMENT_HOP_SECONDS = 3.0, 0.5
"""The frequency is taken to be constant for a segment."""
SPECTRUM_SIZE = 512
"""A segment is padded to this many frames, so that a line hardly falls between bins."""
NEIGHBOURS_HERTZ = 3.0
"""A line is compared with the mean of a band this wide."""
GLIDE_HERTZ = 0.01
"""A change of this size between segments costs as much as one faint line gains."""
LOUDNESS_SECONDS = 0.12
"""The music's power beside a harmonic is averaged for this long."""
WANDERS = (0.001, 0.003, 0.01, 0.03, 0.1)
"""How far the frequency may walk in a second, in Hz: from a stiff grid to a tape's wow."""


def best_path(scores: ndarray, costs: ndarray) -> ndarray:
    """Viterbi: the states with the most of `scores`, (steps, states), less `costs`, (to, from)."""
    total, states = scores[0].astype(float), np.arange(len(costs))
    origins = np.zeros(scores.shape, np.int16)
    for step in range(1, len(scores)):
        options = total - costs
        origins[step] = options.argmax(1)
        total = options[states, origins[step]] + scores[step]
    path = np.full(len(scores), total.argmax())
    for step in range(len(scores) - 1, 0, -1):
        path[step - 1] = origins[step, path[step]]
    return path


def rough_phase(band: Baseband) -> ndarray:
    """The phase, in radians ahead of the band's own, along which its harmonics are strongest."""
    offsets = np.arange(-WIDEST_HERTZ, WIDEST_HERTZ + STEP_HERTZ / 2, STEP_HERTZ)
    size, hop = band.frames(SEGMENT_SECONDS), band.frames(SEGMENT_HOP_SECONDS)
    power = band.average(np.abs(band.values) ** 2, LOUDNESS_SECONDS).clip(0)
    weighted = band.trust * band.values / (power + TINY**0.5)
    scores = sum(
        _prominence(weighted[:, index], size, hop, band.hop, order * offsets)
        for index, order in enumerate(band.orders)
    )
    costs = ((offsets[:, None] - offsets) / GLIDE_HERTZ) ** 2
    path = offsets[best_path(np.asarray(scores), np.minimum(costs, 2 * np.sqrt(costs)))]
    hertz = np.interp(band.times, band.times[::hop], path)
    return 2 * np.pi * band.hop * np.cumsum(band.average(hertz, 1) / band.average(0 * hertz + 1, 1))


def _prominence(values: ndarray, size: int, hop: int, seconds: float, hertz: ndarray) -> ndarray:
    """(segments, frequencies): how far one harmonic's spectrum stands above its surroundings.

    It grows as a logarithm, so that one loud partial of the music cannot outvote a row of lines.
    """
    segments = sliding_window_view(np.pad(values, ((0, 0), (size // 2,) * 2)), size, axis=-1)
    window = tukey(size).astype("f4")
    power = np.abs(fft.fft(segments[:, ::hop] * window, SPECTRUM_SIZE)) ** 2
    bins = SPECTRUM_SIZE * seconds
    around = ndimage.uniform_filter1d(
        np.log(power + TINY), round(NEIGHBOURS_HERTZ * bins), mode="wrap"
    )
    wanted = np.round(hertz * bins).astype(int)
    return np.log1p(power[..., wanted] / (4 * np.exp(around[..., wanted]))).mean(0)


def smoothed_phase(phase: ndarray, slope: ndarray, information: ndarray, hop: float) -> ndarray:
    """One Gauss-Newton step from `phase`, given the log-likelihood's slope and curvature there.

    The prior is a random walk of the frequency. Of the `WANDERS`, the one with the highest marginal
    likelihood is taken, so a steady hum is averaged for long and a wavering one is still followed.
    """
    ones, bend = np.ones(len(phase) - 2), np.diff(phase, 2)
    roughness = np.zeros((3, len(phase)))
    for row, taps in enumerate(([1, 4, 1], [-2, -2, 0], [1, 0, 0])):
        roughness[row] = np.convolve(ones, taps)

    def solved(wander: float) -> tuple[float, ndarray]:
        stiffness = 1 / ((2 * np.pi * wander) ** 2 * hop**3)
        matrix = stiffness * roughness
        matrix[0] += information + 1e-12 * stiffness  # It stays definite where nothing is heard.
        factor = linalg.cholesky_banded(matrix, lower=True)
        pull = slope - stiffness * np.convolve(bend, [1, -2, 1])
        step = linalg.cho_solve_banded((factor, True), pull)
        fit = pull @ step - stiffness * bend @ bend + len(bend) * np.log(stiffness)
        return fit / 2 - np.log(factor[0]).sum(), phase + step

    return max(map(solved, WANDERS), key=lambda result: result[0])[1]


def frame_times(band: Baseband, phase: ndarray, seconds: float) -> ndarray:
    """The times of the frames that follow that phase, through a recording of so many seconds."""
    hops = np.arange(len(phase)) + (phase - phase[0]) / (2 * np.pi * HOP_CYCLES)
    hops, times = (
        np.append(hops, hops[-1] + 2),
        np.append(band.times, band.times[-1] + 2 * band.hop),
    )
    followed = np.interp(np.arange(hops[-1]), hops, times)
    return followed[: np.searchsorted(followed, seconds) + 1]
