"""What an autoregressive model of a gap's neighbours predicts inside it."""

import numpy as np
import scipy
import torch
from numpy.typing import NDArray
from scipy import fft, linalg
from torch import Tensor

from .spectra import fade_in

Array = NDArray[np.float64]

MODELS = ((0.032, 0.128), (0.128, 0.7))
"""Two models are averaged, each given as its order and its context in seconds. The first follows
quick changes, and the second resolves chords."""
FULL_ORDER_SECONDS, LEAST_SCALE = 0.02, 1 / 16
"""For a gap shorter than this, both models shrink in proportion, down to that share."""
BRIEF_SECONDS = 0.012
"""A shorter gap is such a small part of its context that its models are fitted right across it."""
BRIEF_MODELS, LEAST_BRIEF_SCALE = ((0.032, 0.2), (0.05, 0.2), (0.08, 0.5)), 1 / 4
"""These are fitted in turn, each to the fill of the one before, and the last two are averaged."""
ROUGH_ORDER, ROUGH_CONTEXT = 32, 1024
"""In samples. A model this small gives the first of them a fill that is better than a line."""
SMALLEST_ORDER, LARGEST_ORDER = 16, 6144
"""These bound the order in samples. The fit's time grows with its square."""
CONTEXT_PER_ORDER = 3
"""Each side must hold so many samples for each coefficient."""
DIAGONAL_LOADING = 1e-9
"""White noise of this share of the power is added, which keeps the fit of a pure tone stable."""
LONGEST_JOINT_SECONDS = 0.15
"""Solving for both sides at once takes time in the square of the gap's length. Beyond this length,
each side's own prediction has faded before it meets the other's, and the result is the same."""
REACH_SECONDS = 0.25
"""A prediction from one side is faded out over this time."""


def _autocorrelation(rows: Array, lags: int) -> Array:
    """The first `lags` of one row, or of the sum over several."""
    size = fft.next_fast_len(rows.shape[-1] + lags, real=True)
    spectra = fft.rfft(np.atleast_2d(rows), size)
    return np.asarray(fft.irfft((spectra.real**2 + spectra.imag**2).sum(0), size)[:lags])


def burg(rows: list[Array], order: int) -> Array:
    """Fit one prediction-error filter, [1, a1, ...], to all rows by Vos's fast Burg method.

    Each row must be longer than `order` + 1.
    """
    c = 2 * np.sum([_autocorrelation(row, order + 2) for row in rows], axis=0)
    c[0] *= 1 + DIAGONAL_LOADING
    ends = np.stack([end[: order + 1] for row in rows for end in (row, row[::-1])])
    # Each step's a and g are the start of these, and its r is the end of `lags`.
    taps, gradient, lags = np.zeros(order + 1), np.zeros(order + 2), c[:0:-1].copy()
    taps[0], gradient[:2] = 1, (c[0] - ends[:, 0] @ ends[:, 0], c[1])
    for i in range(1, order + 1):
        a, g, edge = taps[: i + 1], gradient[: i + 1], ends[:, : i + 1]
        backwards = g[::-1].copy()
        reflection = min(max(float(-(a @ backwards) / (a @ g)), -1.0), 1.0)
        a += reflection * a[::-1]
        lags[-i:] -= ends[:, i] @ ends[:, :i]
        g += reflection * backwards - ((edge @ a[::-1].copy()) @ edge)[::-1]
        gradient[i + 1] = lags[-i - 1 :] @ a
    return taps


def predict(before: Tensor, after: Tensor, length: int, rate: int) -> Tensor:
    """Predict the `length` samples between two (channels, _) stretches, which may be empty.

    It is the expected waveform, and so dies away wherever the neighbours stop telling anything.
    """
    return predictions(before, after, length, rate).mean(0)


def predictions(before: Tensor, after: Tensor, length: int, rate: int) -> Tensor:
    """What `predict` averages, (models, channels, length). Only short gaps have several models."""
    is_short = length <= LONGEST_JOINT_SECONDS * rate
    if is_short and (both := _interpolations(before, after, length, rate)) is not None:
        return both
    forwards = extrapolate(before, length, rate)
    backwards = extrapolate(after.flip(-1), length, rate).flip(-1)
    if not (forwards.any() and backwards.any()):
        return (forwards + backwards)[None]
    return torch.lerp(forwards, backwards, fade_in(length))[None]


def extrapolate(past: Tensor, length: int, rate: int) -> Tensor:
    """Continue (channels, _) for `length` samples, by running its predictor with no input."""
    (order_seconds, context_seconds), reach = MODELS[0], round(REACH_SECONDS * rate)
    rows = past[:, -round(context_seconds * rate) :].double().numpy()
    order = min(round(order_seconds * rate), LARGEST_ORDER, rows.shape[-1] // CONTEXT_PER_ORDER)
    future = torch.zeros(len(rows), length)
    if order >= SMALLEST_ORDER and rows.any():
        predictor, count = burg(list(rows), order), min(length, reach)
        states = [-np.correlate(predictor[1:], row[::-1][:order], "full")[-order:] for row in rows]
        ringing, _ = scipy.signal.lfilter([1], predictor, np.zeros((len(rows), count)), zi=states)
        future[:, :count] = torch.from_numpy(ringing) * (1 - fade_in(reach)[:count] ** 2)
    return future


def interpolate(before: Tensor, after: Tensor, length: int, rate: int) -> Tensor | None:
    """Predict the `length` samples between two (channels, _) stretches; None if one is too short.

    The fill minimises the energy of the prediction error, as in Janssen et al. (1986). The channels
    share one model and so stay linked.
    """
    fills = _interpolations(before, after, length, rate)
    return None if fills is None else fills.mean(0)


def _interpolations(before: Tensor, after: Tensor, length: int, rate: int) -> Tensor | None:
    shortest = min(before.shape[-1], after.shape[-1])
    if shortest < CONTEXT_PER_ORDER * SMALLEST_ORDER:
        return None
    is_brief = length < BRIEF_SECONDS * rate
    models, least = (BRIEF_MODELS, LEAST_BRIEF_SCALE) if is_brief else (MODELS, LEAST_SCALE)
    scale = min(max(length / rate / FULL_ORDER_SECONDS, least), 1)
    sizes = [(round(scale * order * rate), round(scale * span * rate)) for order, span in models]
    reach = sizes[-1][1]
    left, right = before[:, -reach:].double().numpy(), after[:, :reach].double().numpy()
    fills = [np.linspace(left[:, -1], right[:, 0], length + 2, axis=1)[:, 1:-1]]
    for order, context in [(ROUGH_ORDER, ROUGH_CONTEXT), *sizes] if is_brief else sizes:
        order = min(order, LARGEST_ORDER, shortest // CONTEXT_PER_ORDER)
        past, future = left[:, -context:], right[:, :context]
        if not (past.any() or future.any()):
            fills.append(np.zeros((len(left), length)))
            continue
        predictor = (
            _fit_across(past, fills[-1], future, order)
            if is_brief
            else burg([*past, *future], order)
        )
        fills.append(_least_squares(past, future, length, predictor))
    return torch.from_numpy(np.stack(fills[-len(MODELS) :])).float()


def _fit_across(left: Array, fill: Array, right: Array, order: int) -> Array:
    """Solve the Yule-Walker equations for a filled gap and its sides, which fade away from it."""
    rise, fall = (fade_in(side.shape[-1]).numpy() for side in (left, right))
    c = _autocorrelation(np.hstack([left * rise, fill, right * fall[::-1]]), order + 1)
    c[0] *= 1 + DIAGONAL_LOADING
    return np.append(1, linalg.solve_toeplitz(c[:-1], -c[1:], check_finite=False))


def _least_squares(left: Array, right: Array, length: int, predictor: Array) -> Array:
    """Solve the Toeplitz normal equations for the gap between `left` and `right`."""
    order = len(predictor) - 1
    weights = _autocorrelation(predictor, order + 1)
    around = np.hstack([left[:, -order:], np.zeros((len(left), length)), right[:, :order]])
    symmetric = np.concatenate([weights[:0:-1], weights])
    from_known = np.stack([np.correlate(row, symmetric, "valid") for row in around], axis=1)
    return np.asarray(linalg.solve_toeplitz(np.pad(weights, (0, length))[:length], -from_known).T)
