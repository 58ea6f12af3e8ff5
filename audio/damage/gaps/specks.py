"""Specks: gaps of a few samples, which may lie too close together to be filled one by one."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import linalg
from torch import Tensor

from ...degradation import Region
from ...dsp.autoregression import CONTEXT_PER_ORDER, Array, burg
from .regions import channels_of

LONGEST = 8
"""In samples. A longer gap gains from the far higher orders that a fill of its own can afford."""
ORDER, BLOCK, MARGIN = 48, 4096, 512
"""The specks of one block share a model of this order, which also sees so much to each side."""
ROUNDS = 3
"""The model is fitted so often: first to straight lines across the specks, then to their fills."""


def is_speck(region: Region) -> bool:
    return region.is_full_band and region.stop - region.start <= LONGEST


def mend_specks(observed: Tensor, lost: Sequence[Region], prior: Tensor | None = None) -> Tensor:
    """Return the audio with the specks among the `lost` regions interpolated, and nothing else new.

    Given a `prior` sample, they are that sample plus the interpolation of its errors.
    """
    mended = observed.clone()
    for channel, row in enumerate(mended.numpy()):
        is_missing, is_silenced = np.zeros((2, len(row)), dtype=bool)
        for region in lost:
            if region.is_full_band and channel in channels_of(region, len(mended)):
                (is_missing if is_speck(region) else is_silenced)[region.start : region.stop] = True
        for block in np.unique(np.flatnonzero(is_missing) // BLOCK).tolist():
            seen = slice(max(0, block * BLOCK - MARGIN), (block + 1) * BLOCK + MARGIN)
            guess = 0 if prior is None else prior[channel, seen].numpy()
            known = np.where(is_silenced[seen], 0, observed[channel, seen].double().numpy() - guess)
            filled = _janssen(known, is_missing[seen]) + guess
            own = np.flatnonzero(is_missing[block * BLOCK : (block + 1) * BLOCK]) + block * BLOCK
            row[own] = filled[own - seen.start]
    return mended


def _janssen(row: Array, is_missing: NDArray[np.bool_]) -> Array:
    """Choose all missing samples at once for the least prediction error (Janssen et al., 1986)."""
    at, known = np.flatnonzero(is_missing), np.where(is_missing, 0, row)
    order = min(ORDER, len(row) // CONTEXT_PER_ORDER)
    if not known.any():
        return known
    filled = known.copy()
    filled[at] = np.interp(at, np.flatnonzero(~is_missing), row[~is_missing])
    # Only samples within the order of each other are coupled, so the equations are banded.
    width = (np.searchsorted(at, at + order, "right") - np.arange(len(at))).max()
    later = np.append(at, np.full(width, len(row) + order))
    lags = (later[np.arange(width)[:, None] + np.arange(len(at))] - at).clip(max=order + 1)
    for _ in range(ROUNDS):
        predictor = burg([filled], order)
        weights = np.correlate(predictor, predictor, "full")
        from_known = np.convolve(np.pad(known, order, "edge"), weights, "valid")[at]
        factor = linalg.cholesky_banded(np.append(weights[order:], 0)[lags], lower=True)
        filled[at] = -linalg.cho_solve_banded((factor, True), from_known)
    return filled
