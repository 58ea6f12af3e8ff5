"""The textbook fills for a gap: Janssen's method for short ones, and a mirror for the rest."""

from collections.abc import Sequence

import numpy as np
import scipy
import torch
from numpy.typing import NDArray
from scipy import linalg
from torch import Tensor
from torch.nn.functional import pad

from ....core.windows import Span
from ...dsp.autoregression import burg
from ...dsp.spectra import fade_in

ORDER, CONTEXT, ITERATIONS = 1024, 4096, 20
"""Mokrý and Rajmic's settings: the model's order, the samples on each side, and the rounds."""
LONGEST_JANSSEN_SECONDS = 0.08
"""The longest gap of their study. The middle of a much longer one comes out silent."""


def textbook_fill(observed: Tensor, rate: int, spans: Sequence[Span]) -> Tensor:
    """Return (channels, length) with each of the ordered `spans` filled from its neighbours."""
    filled = observed.clone()
    limits = [start for start, _ in spans[1:]] + [observed.shape[-1]]
    for (start, stop), limit in zip(spans, limits, strict=False):
        method = janssen if stop - start <= round(LONGEST_JANSSEN_SECONDS * rate) else mirror
        filled[:, start:stop] = method(filled[:, :start], observed[:, stop:limit], stop - start)
    return filled


def mirror(before: Tensor, after: Tensor, length: int) -> Tensor:
    """Both neighbours reflected into the gap, crossfaded at equal power."""
    left, right = pad(before, (length, 0))[:, -length:], pad(after, (0, length))[:, :length]
    rise = fade_in(length)
    return left.flip(-1) * (1 - rise).sqrt() + right.flip(-1) * rise.sqrt()


def janssen(before: Tensor, after: Tensor, length: int, order: int = ORDER) -> Tensor:
    """Fill `length` samples between two (channels, _) stretches by gap-wise Janssen.

    This is the method of Mokrý and Rajmic, "On the Use of Autoregressive Methods for Audio
    Inpainting" (2024), for each channel alone. From a silent gap, it alternates between Burg's fit
    to the gap with its context, and the fill that leaves that model the least prediction error.
    """
    left, right = before[:, -CONTEXT:], after[:, :CONTEXT]
    gap = slice(left.shape[-1], left.shape[-1] + length)
    rows = torch.cat([pad(left, (0, length)), right], dim=-1).double().numpy()
    order = min(order, rows.shape[-1] // 2 - 1)
    return torch.from_numpy(np.stack([_iterate(row, gap, order) for row in rows])).to(before.dtype)


def _iterate(known: NDArray[np.float64], gap: slice, order: int) -> NDArray[np.float64]:
    """Return the fill of `known`, one channel that is silent in the `gap`."""
    solution, length = known.copy(), gap.stop - gap.start
    for _ in range(ITERATIONS if order > 0 and known.any() else 0):
        predictor = burg([solution], order)
        weights = np.correlate(predictor, predictor, "full")
        from_known = scipy.signal.fftconvolve(known, weights, "same")[gap]
        column = np.pad(weights[order:], (0, length))[:length]
        solution[gap] = linalg.solve_toeplitz(column, -from_known)
    return solution[gap]
