"""How sharply a waveform breaks off at the edges of a stretch, by linear prediction."""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy import fft, linalg

Array = NDArray[np.float64]
Samples = NDArray[np.floating]
Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]

ORDER, FIT_SAMPLES = 16, 1024
"""An edge is judged by a predictor of this order, fitted to the block that holds it."""
DIAGONAL_LOADING = 1e-8
"""White noise of this share of the power is added, which keeps the fit of a pure tone stable."""
USUAL_SAMPLES, EDGE_SAMPLES = 48, 4
"""The errors in so many samples outside a stretch are compared with those in so many inside it."""
FINEST_STEP = 2.0**-15
"""All audio is judged as if it had at most 16 bits, so that its format changes no verdict."""
STEP_BLOCK = 1 << 15
"""The step is sought in so many samples at a time. The first of them nearly always settle it."""


class Breaks(NamedTuple):
    """For the start and then the end of each stretch: (2, stretches)."""

    size: Array
    """The largest prediction error just inside the edge, as a multiple of `usual`."""
    usual: Array
    """The deviation of the prediction error just outside the edge."""


def runs(mask: Mask) -> Indices:
    """Return (runs, 2): the start and stop of each run of true values."""
    return np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)


def step_of(row: Samples) -> float:
    """Estimate the step between the values that the samples can take."""
    step = 1.0
    for start in range(0, len(row), STEP_BLOCK):
        changes = np.abs(np.diff(row[start : start + STEP_BLOCK + 1]))
        if (step := float(np.where(changes > 0, changes, step).min(initial=step))) <= FINEST_STEP:
            return FINEST_STEP
    return step


def towards_edges(row: Samples, spans: Indices, outside: int, inside: int = 0) -> Array:
    """Return (2, spans, outside + inside): the samples that lead into each span from each side."""
    way = np.arange(-outside, inside)
    places = np.stack([spans[:, :1] + way, spans[:, 1:] - 1 - way])
    return row.take(places, mode="clip").astype(np.float64)


def predictors(frames: Samples, loading: float = DIAGONAL_LOADING) -> Array:
    """Fit a prediction-error filter, [1, a1, ...], to each of (frames, length)."""
    size = fft.next_fast_len(frames.shape[1] + ORDER, real=True)
    spectra = fft.rfft(frames * np.hanning(frames.shape[1]), size)
    lags = fft.irfft(spectra.real**2 + spectra.imag**2, size)[:, : ORDER + 1]
    lags[:, 0] = lags[:, 0] * (1 + loading) + np.finfo(np.float32).tiny
    matrices = lags[:, linalg.toeplitz(np.arange(ORDER))]
    weights = np.linalg.solve(matrices, lags[:, 1:, None])[..., 0]
    return np.hstack([np.ones((len(frames), 1)), -weights])


def breaks(row: Samples, spans: Indices, step: float, is_exact: bool = False) -> Breaks:
    """Predict into each of (spans, 2) from both sides. No error counts as less than half a step.

    Spans share their block's predictor, unless it `is_exact`: fitted to what leads to each edge.
    """
    frames: Samples
    if is_exact:
        frames = towards_edges(row, spans, FIT_SAMPLES // 2).reshape(-1, FIT_SAMPLES // 2)
        own = np.arange(len(frames))
    else:
        blocks, own = np.unique(spans.T // FIT_SAMPLES, return_inverse=True)
        frames = row.take(blocks[:, None] * FIT_SAMPLES + np.arange(FIT_SAMPLES), mode="clip")
    filters = predictors(frames)[own.reshape(2, len(spans)), ::-1]
    leading = towards_edges(row, spans, ORDER + USUAL_SAMPLES, EDGE_SAMPLES)
    errors = np.einsum("esnk,esk->esn", sliding_window_view(leading, ORDER + 1, axis=-1), filters)
    usual = np.sqrt(np.mean(errors[..., :USUAL_SAMPLES] ** 2, axis=-1)).clip(min=step / 2)
    is_inside = np.arange(EDGE_SAMPLES) < np.diff(spans)
    return Breaks((np.abs(errors[..., USUAL_SAMPLES:]) * is_inside).max(-1) / usual, usual)
