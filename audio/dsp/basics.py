"""The little of `scipy.signal` that every diagnosis needs.

That package imports `scipy.stats` and much else, which takes longer than a small repair. So it is
reached only as `scipy.signal.name`, which loads it on first use, and only on the rarer paths.
"""

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]


def tukey(size: int, tapered: float = 0.5) -> Array:
    """A symmetric window that is flat, but for raised cosines over that share of it."""
    inward = np.minimum(np.arange(size), np.arange(size)[::-1]) / max(size - 1, 1)
    return np.asarray(np.sin(np.pi * np.minimum(inward / tapered, 0.5)) ** 2)


def filtered(taps: Array, rows: Array) -> Array:
    """Run a finite impulse response along the last axis, from rest."""
    return np.apply_along_axis(lambda row: np.convolve(taps, row)[: len(row)], -1, rows)


def peak_edges(row: Array, height: float, distance: int, drop: float) -> Array:
    """(peaks, 2): where each peak has fallen by the share `drop` of its prominence, on both sides.

    Peaks under `height` are left out, and so are those nearer than `distance` to a higher one.
    """
    changes = np.flatnonzero(np.diff(row, prepend=np.nan, append=np.nan))
    levels = row[changes[:-1]]
    is_top = (levels[1:-1] > np.maximum(levels[:-2], levels[2:])) & (levels[1:-1] >= height)
    tops = (changes[1:-2] + changes[2:-1] - 1)[is_top] // 2
    if not len(tops):
        return np.zeros((0, 2))
    heights, valleys = row[tops].astype(float), np.minimum.reduceat(row, np.append(0, tops))
    bases = np.maximum(_bases(heights, valleys[:-1]), _bases(heights[::-1], valleys[:0:-1])[::-1])
    kept = _apart(tops, heights, distance)
    lines = (heights - drop * (heights - bases))[kept]
    edges = [
        (top - _descent(row[top::-1], line), top + _descent(row[top:], line))
        for top, line in zip(tops[kept], lines, strict=True)
    ]
    return np.array(edges)


def _bases(heights: Array, valleys: Array) -> Array:
    """The lowest level between each peak and the last higher one. A valley precedes each peak."""
    stack, bases = list[tuple[float, float]](), []
    for height, base in zip(heights.tolist(), valleys.tolist(), strict=True):
        while stack and stack[-1][0] <= height:
            base = min(base, stack.pop()[1])
        stack.append((height, base))
        bases.append(base)
    return np.array(bases)


def _apart(tops: NDArray[np.intp], heights: Array, distance: int) -> NDArray[np.bool_]:
    """Which peaks are left when each, from the highest down, removes those near it."""
    kept = np.ones(len(tops), bool)
    firsts, lasts = np.searchsorted(tops, [tops - distance + 1, tops + distance])
    for index in np.argsort(heights)[::-1].tolist():
        if kept[index]:
            kept[firsts[index] : lasts[index]] = False
            kept[index] = True
    return kept


def _descent(outward: Array, line: float) -> float:
    """How far from its start a slope crosses the `line`, between samples."""
    count = next(index for index, level in enumerate(outward) if level <= line)
    above, below = float(outward[count - 1]), float(outward[count])
    return count - (line - below) / (above - below)
