"""How far each sample of one channel is from what the music around it predicts."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy import fft, ndimage

from ...dsp.autoregression import Array
from .prediction import around, fit, frame_size, in_samples
from .spans import Indices

ORDER_SECONDS, LEAST_ORDER = 0.00036, 12
"""A short filter follows the spectrum's outline, and smears a click little."""
SMOOTHING_SECONDS, LEAST_SMOOTHING = 0.00016, 3
"""Errors are averaged over about one cycle of a click's ringing."""
CELL_SECONDS, LEAST_CELL = 0.0007, 12
CELLS = 12
"""The usual error on either side is the median of so many cells, which clicks seldom half fill."""
QUIETEST_ERROR = 1e-10
"""This is the power of rounding to 16 bits. No click stands out against less."""


@dataclass(frozen=True)
class Predictor:
    """A prediction-error filter for each block of a channel, as its frequency response."""

    responses: NDArray[np.complex64]
    hop: int
    size: int

    @classmethod
    def of(cls, music: Array, rate: int) -> Self:
        hop, order = frame_size(rate) // 2, in_samples(ORDER_SECONDS, rate, LEAST_ORDER)
        frames = around(music.astype(np.float32), _centres(len(music), hop), 2 * hop)
        filters, _ = fit(frames, order)
        size = 2 * fft.next_fast_len(hop // 2 + order + 1, real=True)
        return cls(fft.rfft(filters.astype(np.float32), size), hop, size)

    def errors(self, row: Array) -> tuple[Array, Array]:
        """The squared errors of predicting each sample from its past, and from its future."""
        blocks = around(row.astype(np.float32), _centres(len(row), self.hop), self.size)
        spectra, first = fft.rfft(blocks), self.size // 2 - self.hop // 2
        forward, backward = (
            np.square(fft.irfft(spectra * response)[:, first : first + self.hop]).ravel()
            for response in (self.responses, self.responses.conj())
        )
        return forward[: len(row)], backward[: len(row)]


def _centres(length: int, hop: int) -> Indices:
    return np.arange(0, length, hop) + hop // 2


def usual_error(errors: Array, rate: int) -> Array:
    """For each sample, the typical error before it or after it, whichever is greater.

    An attack is thereby measured against the sound that it begins, and does not stand out.
    """
    cell = in_samples(CELL_SECONDS, rate, LEAST_CELL)
    cells = np.pad(errors, (0, -len(errors) % cell), "edge").reshape(-1, cell).mean(1)
    beside = sliding_window_view(np.pad(cells, CELLS + 1, "reflect"), CELLS)
    medians = np.sort(beside)[:, CELLS // 2]
    usual = np.maximum(medians[: len(cells)], medians[-len(cells) :]) + QUIETEST_ERROR
    return np.asarray(usual.repeat(cell)[: len(errors)])


def unexpected(forward: Array, backward: Array, rate: int) -> Array:
    """The lesser of the two errors. One rings on after a click, and the other ahead of it."""
    width = in_samples(SMOOTHING_SECONDS, rate, LEAST_SMOOTHING) | 1
    smoothed = (ndimage.uniform_filter1d(errors, width) for errors in (forward, backward))
    return np.asarray(np.minimum(*smoothed))
