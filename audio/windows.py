"""Windows of a prior's length over the damaged parts of a recording, and their seams."""

from dataclasses import dataclass

import torch
from torch import Tensor

from .degradation import Span
from .spectra import TINY, fade_in

MARGIN_SHARE = 1 / 8
"""Of a window, on each side: context that is seen but not kept."""
SEAM_SECONDS = 0.02


@dataclass(frozen=True)
class Window:
    start: int
    stop: int
    keep: Span
    """What this window restores. Everything before it is finished."""

    @property
    def settled(self) -> int:
        """How many of the window's samples are finished."""
        return self.keep[0] - self.start


def longest_span(size: int) -> int:
    """The most that a window in the middle of a recording restores."""
    return size - 2 * int(MARGIN_SHARE * size)


def plan(spans: list[Span], length: int, size: int) -> list[Window]:
    """Cover `spans` (sorted, apart), splitting only those too long for one window."""
    margin = int(MARGIN_SHARE * size)
    windows, pending = [], spans[::-1]
    while pending:
        first = pending[-1][0]
        reach = max(0, first - margin) + size
        limit = length if reach >= length else reach - margin
        last = None
        while pending and pending[-1][1] <= limit:
            last = pending.pop()[1]
        if last is None:
            pending[-1], last = (limit, pending[-1][1]), limit
        start = min((first + last - size) // 2, first - margin)
        start = max(0, min(start, length - size))
        windows.append(Window(start, min(length, start + size), (first, last)))
    return windows


def splice(old: Tensor, new: Tensor, seam: int, rate: int) -> Tensor:
    """`old` before `seam` and `new` from there on, crossfaded with no dip just ahead of it."""
    width = min(seam, round(SEAM_SECONDS * rate))
    leaving, coming = old[:, seam - width : seam], new[:, seam - width : seam]
    likeness = (leaving * coming).sum() / (leaving.norm() * coming.norm() + TINY)
    rise = fade_in(width)
    loudness = (1 - 2 * rise * (1 - rise) * (1 - likeness.clamp(0, 1))).sqrt()
    blend = torch.where(leaving == coming, leaving, torch.lerp(leaving, coming, rise) / loudness)
    return torch.cat([old[:, : seam - width], blend, new[:, seam:]], dim=-1)
