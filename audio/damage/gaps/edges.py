"""Bending the ends of a fill to meet neighbours that may not change."""

from torch import Tensor

from ....core.windows import Span
from ...dsp.spectra import fade_in

SPLICE_SECONDS = 0.002
"""A fill is bent to meet each neighbour over this time. Longer changes more of the fill."""


def splice_length(length: int, rate: int) -> int:
    """Count the samples that are bent at each end of a fill of that length."""
    return min(round(SPLICE_SECONDS * rate), (length + 1) // 2)


def meet(observed: Tensor, restored: Tensor, rate: int, span: Span, intact: Span) -> Tensor:
    """Return that `span` of `restored`, bent to continue `observed` on both sides.

    `intact` runs from the end of the gap before to the start of the next one.
    """
    (start, stop), length = span, splice_length(span[1] - span[0], rate)
    before = slice(max(intact[0], start - length - 1), start)
    after = slice(stop, min(intact[1], stop + length + 1))
    fill = _bend(restored[:, start:stop].clone(), observed[:, before] - restored[:, before])
    # The end of the fill is its start, in reversed time.
    return _bend(fill.flip(-1), (observed[:, after] - restored[:, after]).flip(-1)).flip(-1)


def _bend(fill: Tensor, before: Tensor) -> Tensor:
    """Add the mismatch `before` the fill, continued with its value and slope and then faded out."""
    mismatch = before.flip(-1)
    continued = 2 * mismatch[:, :1] - mismatch[:, 1:]
    length = continued.shape[-1]
    fill[:, :length] += continued * (1 - fade_in(length))
    return fill
