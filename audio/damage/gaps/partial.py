"""Gaps that leave something: other channels, or other frequencies."""

from collections.abc import Sequence

from torch import Tensor

from ...degradation import Region
from .bands import in_band
from .edges import meet
from .regions import channels_of, spans_of, stretches


def keep_survivors(observed: Tensor, filled: Tensor, rate: int, lost: Sequence[Region]) -> Tensor:
    """Return `observed` with only the channels and bands that are `lost` made anew.

    `filled` is `observed` with all channels and bands replaced wherever anything is lost.
    """
    count, everywhere = len(observed), (0, observed.shape[-1])
    source = observed.clone()
    for (start, stop), channels in stretches(lost, count):
        source[channels, start:stop] = filled[channels, start:stop]

    result = observed.clone()
    for channel, (own, new) in enumerate(zip(result.split(1), source.split(1), strict=True)):
        silent = (r for r in lost if r.is_full_band and channel in channels_of(r, count))
        for start, stop in spans_of(silent):
            own[:, start:stop] = meet(own, new, rate, (start, stop), everywhere)
    for region in lost:
        if not region.is_full_band:
            place = channels_of(region, count), slice(region.start, region.stop)
            result[place] += in_band(source[place] - result[place], rate, region.low, region.high)
    return result
