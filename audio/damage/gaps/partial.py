"""Gaps that leave something: other channels, or other frequencies."""

from collections.abc import Sequence

import torch
from torch import Tensor

from ...degradation import Region
from .bands import in_band
from .edges import meet
from .regions import channels_of, spans_of, stretches
from .wiener import predict_channels


def keep_survivors(observed: Tensor, filled: Tensor, rate: int, lost: Sequence[Region]) -> Tensor:
    """Return `observed` with only the channels and bands that are `lost` made anew.

    `filled` is `observed` with all channels and bands replaced wherever anything is lost.
    """
    count, everywhere = len(observed), (0, observed.shape[-1])
    source = _best_source(observed, filled, rate, lost)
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


def _best_source(observed: Tensor, filled: Tensor, rate: int, lost: Sequence[Region]) -> Tensor:
    """Replace every band of each damaged channel, predicting it from any that are intact."""
    pieces = stretches(lost, len(observed))
    source, is_blind = observed.clone(), torch.zeros(observed.shape[-1], dtype=torch.bool)
    for (start, stop), channels in pieces:
        source[channels, start:stop] = filled[channels, start:stop]
        is_blind[start:stop] = True
    for span, channels in pieces:
        if len(channels) < len(observed):
            predicted = predict_channels(source, filled, is_blind, rate, span, channels)
            source[channels, slice(*span)] = predicted
    return source
