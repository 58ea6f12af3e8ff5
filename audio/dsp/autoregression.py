"""What an autoregressive model of a gap's neighbours predicts inside it."""

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import fft, linalg, signal
from torch import Tensor

from .spectra import fade_in

Array = NDArray[np.float64]

MODELS = ((0.032, 0.128), (0.128, 0.7))
"""Two models are averaged, each given as its order and its context in seconds. The first follows
quick changes, and the second resolves chords."""
FULL_ORDER_SECONDS, LEAST_SCALE = 0.02, 1 / 16
"""For a gap shorter than this, both models shrink in proportion, down to that share."""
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


def _autocorrelation(row: Array, lags: int) -> Array:
    size = fft.next_fast_len(len(row) + lags, real=True)
    return np.asarray(fft.irfft(np.abs(fft.rfft(row, size)) ** 2, size)[:lags])


def burg(rows: list[Array], order: int) -> Array:
    """Fit one prediction-error filter, [1, a1, ...], to all rows by Vos's fast Burg method.

    Each row must be longer than `order` + 1.
    """
    c = 2 * np.sum([_autocorrelation(row, order + 2) for row in rows], axis=0)
    c[0] *= 1 + DIAGONAL_LOADING
    ends = np.stack([end[: order + 1] for row in rows for end in (row, row[::-1])])
    a = np.ones(1)
    g = np.array([c[0] - ends[:, 0] @ ends[:, 0], c[1]])
    r = c[1:2]
    for i in range(1, order + 1):
        a = np.append(a, 0.0)
        reflection = np.clip(-(a @ g[::-1]) / (a @ g), -1, 1)
        a = a + reflection * a[::-1]
        r = np.append(c[i + 1], r - ends[:, i] @ ends[:, :i])
        edge = ends[:, : i + 1]
        dropped = (edge @ a[::-1].copy()) @ edge
        g = np.append(g + reflection * g[::-1] - dropped[::-1], r @ a)
    return a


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
        ringing, _ = signal.lfilter([1], predictor, np.zeros((len(rows), count)), zi=states)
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
    fills, scale = [], min(max(length / rate / FULL_ORDER_SECONDS, LEAST_SCALE), 1)
    for order_seconds, context_seconds in MODELS:
        order = round(scale * order_seconds * rate)
        order = min(order, LARGEST_ORDER, shortest // CONTEXT_PER_ORDER)
        context = round(scale * context_seconds * rate)
        left, right = before[:, -context:].double().numpy(), after[:, :context].double().numpy()
        fills.append(_least_squares(left, right, length, order))
    return torch.from_numpy(np.stack(fills)).float()


def _least_squares(left: Array, right: Array, length: int, order: int) -> Array:
    """Solve the Toeplitz normal equations for the gap between `left` and `right`."""
    if not (left.any() or right.any()):
        return np.zeros((len(left), length))
    weights = _autocorrelation(burg([*left, *right], order), order + 1)
    around = np.hstack([left[:, -order:], np.zeros((len(left), length)), right[:, :order]])
    symmetric = np.concatenate([weights[:0:-1], weights])
    from_known = np.stack([np.correlate(row, symmetric, "valid") for row in around], axis=1)
    return np.asarray(linalg.solve_toeplitz(np.pad(weights, (0, length))[:length], -from_known).T)
