"""Windows of a prior's size over the damaged parts of one axis: time, rows or columns."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

Span = tuple[int, int]
"""The first position, and one past the last."""

MARGIN_SHARE = 1 / 8
"""This share of a window, on each side, is context that is seen but not kept."""


@dataclass(frozen=True)
class Window:
    """The positions from `start` to `stop` that are worked on at once."""

    start: int
    stop: int
    keep: Span
    """What this window restores. Everything before it is finished."""

    @property
    def settled(self) -> int:
        """How many of the window's positions are finished."""
        return self.keep[0] - self.start

    def trimmed(self, context: int) -> Self:
        """Return the window cut to at most `context` positions on each side of `keep`."""
        first, last = self.keep
        return replace(
            self, start=max(self.start, first - context), stop=min(self.stop, last + context)
        )


def longest_span(size: int) -> int:
    """The most that a window in the middle of the axis restores."""
    return size - 2 * int(MARGIN_SHARE * size)


def size_for(span: int) -> int:
    """A window that is large enough to restore so many positions in the middle of the axis."""
    return math.ceil(span / (1 - 2 * MARGIN_SHARE))


def plan(spans: list[Span], length: int, size: int, whole: Sequence[Span] = ()) -> list[Window]:
    """Cover `spans`, which are sorted and apart, splitting only those too long for one window.

    No split falls inside one of the spans `whole`, if that fits in a window.
    """
    margin = int(MARGIN_SHARE * size)
    windows, pending = [], spans[::-1]
    while pending:
        first = pending[-1][0]
        end = max(0, first - margin) + size
        limit = length if end >= length else end - margin
        last = None
        while pending and pending[-1][1] <= limit:
            last = pending.pop()[1]
        if last is None:
            last = next((start for start, stop in whole if first < start < limit < stop), limit)
            pending[-1] = last, pending[-1][1]
        start = min((first + last - size) // 2, first - margin)
        start = max(0, min(start, length - size))
        windows.append(Window(start, min(length, start + size), (first, last)))
    return windows


def merge(spans: list[Span]) -> list[Span]:
    """Sort the spans, and join those that overlap or touch."""
    merged: list[Span] = []
    for start, stop in sorted(spans):
        if merged and start <= merged[-1][1]:
            merged[-1] = (merged[-1][0], max(stop, merged[-1][1]))
        else:
            merged.append((start, stop))
    return merged


def without(span: Span, holes: list[Span]) -> list[Span]:
    """What is left of `span` outside the `holes`, in order."""
    edges = [span[0], *(edge for hole in merge(holes) for edge in hole), span[1]]
    between = zip(edges[::2], edges[1::2], strict=True)
    parts = ((max(start, span[0]), min(stop, span[1])) for start, stop in between)
    return [(start, stop) for start, stop in parts if start < stop]
