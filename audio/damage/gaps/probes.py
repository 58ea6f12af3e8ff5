"""Where to hide intact audio in the likeness of a recording's gaps."""

from collections.abc import Sequence

import numpy as np

from ....core.windows import Span, without
from ...degradation import Region

MOST_PROBES = 8
FEWEST_PROBES = 2
CONTEXT_SECONDS = (0.5, 1.0)
"""A probe has its own length of intact audio on each side, within these limits."""
SCALES = (1, 0.7, 0.5, 0.35, 0.25, 0.125)
"""Where too few fit, probes and their context shrink by each of these in turn."""
QUANTILES = (0.5, 0.25, 0.75)
"""Probes are like the gaps at these shares of all the lost time, sorted by length."""


def place_probes(lost: Sequence[Region], within: Span, rate: int) -> list[Region]:
    """Regions of the lengths, bands and channels of the `lost` ones, on intact audio `within`."""
    by_length = sorted(lost, key=lambda region: region.stop - region.start)
    lost_time = np.cumsum([region.stop - region.start for region in by_length])
    typical = [by_length[np.searchsorted(lost_time, q * lost_time[-1])] for q in QUANTILES]
    wanted = (typical * MOST_PROBES)[:MOST_PROBES]
    intact = without(within, [(region.start, region.stop) for region in lost])
    packings = (_pack(wanted, intact, rate, scale) for scale in SCALES)
    return next((probes for probes in packings if len(probes) >= FEWEST_PROBES), [])


def _pack(wanted: list[Region], intact: list[Span], rate: int, scale: float) -> list[Region]:
    """Put each region, scaled, at the first place that has room for it and its context."""
    probes, free = [], list(intact)
    shortest, longest = (seconds * rate for seconds in CONTEXT_SECONDS)
    for region in wanted:
        own = region.stop - region.start
        length, context = max(1, round(scale * own)), round(scale * np.clip(own, shortest, longest))
        for index, (start, stop) in enumerate(free):
            if start + length + 2 * context <= stop:
                probes.append(region._replace(start=start + context, stop=start + context + length))
                free[index] = probes[-1].stop, stop
                break
    return probes
