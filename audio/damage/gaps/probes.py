"""Where to hide intact audio in the likeness of a recording's gaps."""

from collections.abc import Sequence

import numpy as np

from ....core.windows import Span, without
from ...degradation import Region
from ...recording import Recording

MOST_PROBES = 8
FEWEST_PROBES = 2
CONTEXT_SECONDS = (0.5, 1.0)
"""A probe has its own length of intact audio on each side, within these limits."""
SCALES = (1, 0.7, 0.5, 0.35, 0.25, 0.125, 0.0625)
"""Where too few fit, probes and their context shrink by each of these in turn."""
HIDDEN_SHARE = 0.2
"""At most this much of the intact audio is hidden. In a short recording, more would leave the
estimate far less to borrow from than it has for the real gaps."""
QUANTILES = (0.5, 0.25, 0.75)
"""Probes are like the gaps at these shares of all the lost time, sorted by length."""


def place_probes(lost: Sequence[Region], within: Span, audio: Recording) -> list[Region]:
    """Regions of the lengths, bands and channels of the `lost` ones, on intact audio `within`."""
    by_length = sorted(lost, key=lambda region: region.stop - region.start)
    lost_time = np.cumsum([region.stop - region.start for region in by_length])
    typical = [by_length[np.searchsorted(lost_time, q * lost_time[-1])] for q in QUANTILES]
    wanted = (typical * MOST_PROBES)[:MOST_PROBES]
    spans = [(region.start, region.stop) for region in lost]
    budget = HIDDEN_SHARE * sum(stop - start for start, stop in without((0, audio.length), spans))
    intact = without(within, spans)
    packings = (_pack(wanted, intact, budget, audio.rate, scale) for scale in SCALES)
    return next((probes for probes in packings if len(probes) >= FEWEST_PROBES), [])


def _pack(
    wanted: list[Region], intact: list[Span], budget: float, rate: int, scale: float
) -> list[Region]:
    """Put each region, scaled, at the first place that has room for it and its context."""
    probes, free = [], list(intact)
    shortest, longest = (seconds * rate for seconds in CONTEXT_SECONDS)
    for region in wanted:
        own = region.stop - region.start
        length, context = max(1, round(scale * own)), round(scale * np.clip(own, shortest, longest))
        for index, (start, stop) in enumerate(free):
            if length <= budget and start + length + 2 * context <= stop:
                probes.append(region._replace(start=start + context, stop=start + context + length))
                free[index], budget = (probes[-1].stop, stop), budget - length
                break
    return probes
