"""Short autoregressive models of one channel, fitted at many places at once."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

from ...dsp.autoregression import Array
from .spans import Indices

FRAME_SECONDS = 0.046
"""Music is about steady for this long."""
FLOOR = 1e-4
"""The models hear white noise too, 40 dB under the frame. Otherwise a band that a codec or a high
sample rate has left empty would outweigh all the others."""
FRAMES_AT_ONCE = 32
"""So many frames stay in the processor's cache while they are transformed."""
QUIETEST_POWER = 1e-14
"""This is −140 dBFS. Added to a power, it keeps digital silence from dividing by zero."""


def in_samples(seconds: float, rate: int, least: int = 1) -> int:
    return max(round(seconds * rate), least)


def frame_size(rate: int) -> int:
    """An even length near `FRAME_SECONDS` that transforms quickly."""
    return 2 * int(fft.next_fast_len(in_samples(FRAME_SECONDS / 2, rate), real=True))


def around(row: Array, centres: Indices, size: int) -> Array:
    """(centres, size): the samples around each centre. The row is mirrored at its ends."""
    if len(centres) and size <= centres.min() and centres.max() + size <= len(row):
        return sliding_window_view(row, size)[centres - size // 2]
    padded = np.pad(row, size, "reflect", reflect_type="odd")
    return sliding_window_view(padded, size)[centres + size - size // 2]


def autocorrelation(rows: Array, lags: int, size: int) -> Array:
    """Lags 0 to `lags` of each row, circular over `size` samples."""
    spectra = fft.rfft(rows, size)
    return np.asarray(fft.irfft(spectra.real**2 + spectra.imag**2, size)[:, : lags + 1])


def fit(frames: Array, order: int) -> tuple[Array, Array]:
    """Each frame's prediction-error filter, [1, a1, ...], and its error's variance, by Levinson."""
    window = np.hanning(frames.shape[1] + 1)[:-1]
    window = (window / np.linalg.norm(window)).astype(np.float32)
    batches = np.split(frames, range(FRAMES_AT_ONCE, len(frames), FRAMES_AT_ONCE))
    r = np.vstack([autocorrelation(x * window, order, len(window)) for x in batches], dtype=float).T
    error = r[0] * (1 + FLOOR) + QUIETEST_POWER
    filters = np.zeros_like(r, order="C")
    filters[0] = 1
    r = np.ascontiguousarray(r[::-1])
    for m in range(1, order + 1):
        reflection = -np.einsum("ij,ij->j", filters[:m], r[-m - 1 : -1]) / error
        filters[1 : m + 1] += reflection * filters[m - 1 :: -1]
        error = error * (1 - reflection**2)
    return filters.T, error
