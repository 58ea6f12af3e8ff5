"""Arithmetic on many spans at once. Each is a row, [start, stop), and they are in order."""

import numpy as np
from numpy.typing import NDArray

from ...dsp.autoregression import Array

Indices = NDArray[np.int64]
Flags = NDArray[np.bool_]

NO_SPANS: Indices = np.zeros((0, 2), np.int64)


def runs(flags: Flags) -> Indices:
    """The spans in which `flags` is true."""
    return np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2)


def widened(spans: Indices, margin: int, length: int) -> Indices:
    """With a margin on both sides, within `length`. Those that then touch are joined."""
    starts, stops = (spans + np.array([-margin, margin])).clip(0, length).T
    stops = np.maximum.accumulate(stops)
    is_first, is_last = np.ones((2, len(spans)), bool)
    is_first[1:] = is_last[:-1] = starts[1:] > stops[:-1]
    return np.stack([starts[is_first], stops[is_last]], axis=1)


def lengths(spans: Indices) -> Indices:
    return spans[:, 1] - spans[:, 0]


def offsets(spans: Indices) -> Indices:
    """Where each span begins among the `positions` of them all."""
    return np.cumsum(lengths(spans)) - lengths(spans)


def positions(spans: Indices) -> Indices:
    """The index of every sample in them."""
    sizes = lengths(spans)
    return np.repeat(spans[:, 0] - offsets(spans), sizes) + np.arange(sizes.sum())


def reduced(operation: np.ufunc, row: Array, spans: Indices) -> Array:
    """Each span's samples of `row`, reduced to one by an operation such as `np.maximum`."""
    return np.asarray(operation.reduceat(row[positions(spans)], offsets(spans)))


def overlapping(spans: Indices, others: Indices) -> Flags:
    """Which of `spans` share a sample with any of `others`, which do not overlap each other."""
    begun = np.searchsorted(others[:, 0], spans[:, 1], "left")
    return np.asarray(begun > np.searchsorted(others[:, 1], spans[:, 0], "right"))
