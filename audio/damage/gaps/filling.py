"""Filling stretches of time from the audio around them, in every channel and band at once."""

from collections.abc import Sequence

from torch import Tensor

from ....core.windows import Span
from ...degradation import PREDICTABLE_SECONDS
from ...dsp.autoregression import interpolate
from ...dsp.spectra import fade_in, low_pass
from .borrowing import borrow
from .edges import meet, splice_length

PREDICTABLE_HERTZ, CROSSOVER_WIDTH = 4000, 0.5
"""In a short gap, prediction gives way to the fill around this frequency, over this share of it."""


def fill(silenced: Tensor, rate: int, spans: Sequence[Span]) -> Tensor:
    """Return (channels, length) with sound in each of the silent `spans`, which are ordered."""
    return borrow(silenced, rate, spans)


def join(observed: Tensor, restored: Tensor, rate: int, spans: Sequence[Span]) -> Tensor:
    """Take only `spans` from `restored`, bent to meet their neighbours, which do not change.

    In a gap short enough to predict, `restored` supplies only the treble.
    """
    result = observed.clone()
    edges = [0, *(edge for span in spans for edge in span), observed.shape[-1]]
    for i, (start, stop) in enumerate(spans):
        first, last = edges[2 * i], edges[2 * i + 3]
        before, after = observed[:, first:start], observed[:, stop:last]
        predicted = None
        if stop - start <= PREDICTABLE_SECONDS * rate:
            predicted = interpolate(before, after, stop - start, rate)
        if predicted is None:
            result[:, start:stop] = meet(observed, restored, rate, (start, stop), (first, last))
        else:
            # Prediction dies away in the treble, which would leave a dull spot.
            treble, length = restored[:, start:stop] - predicted, splice_length(stop - start, rate)
            treble -= low_pass(treble, rate, PREDICTABLE_HERTZ, CROSSOVER_WIDTH)
            treble[:, :length] *= fade_in(length)
            treble[:, -length:] *= 1 - fade_in(length)
            result[:, start:stop] = predicted + treble
    return result
