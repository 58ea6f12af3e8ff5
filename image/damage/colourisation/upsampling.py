"""Carrying colour from a small picture up to a large one, along the large one's edges."""

from torch import Tensor
from torch.nn.functional import interpolate

from ...picture import gaussian_blur, resize, size_of

WINDOW_SIGMA = 0.8
"""Colour is fitted to brightness in a Gaussian window of so many of the small picture's pixels."""
FAINTEST_EDGE = 0.04
"""Brightness that deviates by less than this in a window is shading, which colour ignores."""


def guided_resize(colour: Tensor, brightness: Tensor) -> Tensor:
    """Resize `colour`, (C, h, w), to the size of `brightness`, (1, H, W), and to its edges.

    This is the fast guided filter (He and Sun, 2015). In each small window, the colour is fitted as
    slope·brightness + offset. Those two maps are smooth, so enlarging them blurs nothing, and the
    edges come from the large picture.
    """
    size = size_of(brightness)
    if brightness.numel() <= colour[0].numel():
        return colour if size == size_of(colour) else resize(colour, size)

    def mean(values: Tensor) -> Tensor:
        return gaussian_blur(values, WINDOW_SIGMA)

    small = resize(brightness, size_of(colour))
    covariance = mean(small * colour) - mean(small) * mean(colour)
    variance = mean(small * small) - mean(small) ** 2
    slope = covariance / (variance + FAINTEST_EDGE**2)
    offset = mean(colour) - slope * mean(small)
    slope, offset = (interpolate(x[None], size, mode="bicubic")[0] for x in (slope, offset))
    return offset.addcmul_(slope, brightness)
