"""A picture in memory, and the filters that its degradations share."""

import math
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d, conv2d, interpolate, pad

from ..core.errors import GeodesicError

SMALLEST_SIDE = 8
MOST_PIXELS = 64_000_000
"""A job takes up to 130 bytes a pixel, so this fits in 16 GB with a model beside it."""
STRIP_PIXELS = 512
"""A CPU's convolution pads three channels to sixteen, so a large picture is blurred in strips."""
LUMA = (0.299, 0.587, 0.114)
"""These weights of red, green and blue give the Y of YCbCr."""
BLUR_RADIUS_SIGMAS = 4
"""A Gaussian is cut off at so many deviations, where it is 0.03% of its peak."""
FILL_SWEEPS = 4
"""A smooth fill is relaxed so often at each scale. More sweeps are smoother, and slower."""
NOISE_PIXELS = 1_000_000
"""Noise is measured on evenly spread rows with about so many pixels in all."""
GAUSSIAN_MAD = 0.6745
"""This is the median of |z| for a unit Gaussian z."""

Size = tuple[int, int]
"""A size is a height and a width, in pixels."""


def require_within_limits(size: Size) -> None:
    """Refuse a picture that is too small to filter, or too large to hold in memory."""
    if min(size) < SMALLEST_SIDE or size[0] * size[1] > MOST_PIXELS:
        raise GeodesicError(
            f"The picture would be {size[1]}×{size[0]} pixels. Keep it from {SMALLEST_SIDE} pixels "
            f"a side to {MOST_PIXELS // 10**6} megapixels."
        )


@dataclass(frozen=True, eq=False)
class Picture:
    """An RGB picture, with its transparency if it has any."""

    pixels: Tensor
    """(3, height, width) on the CPU, from 0 to 1. Never changed in place."""
    alpha: Tensor | None = None
    """(1, height, width). It is carried along, and no model sees it."""
    hidden: Tensor | None = None
    """The pixels as they were before `bled`. `channels` restores them where alpha is 0."""

    @classmethod
    def of(cls, channels: Tensor) -> Self:
        """Make a picture from (C, H, W): grey or RGB, each with or without alpha."""
        require_within_limits(size_of(channels))
        if not channels.sum().isfinite():
            raise GeodesicError("The picture has NaN or infinite pixels. Check the node before.")
        colour = channels[:3] if len(channels) >= 3 else channels[:1].expand(3, -1, -1)
        return cls(colour, channels[-1:] if len(channels) in (2, 4) else None)

    @property
    def size(self) -> Size:
        return size_of(self.pixels)

    @property
    def channels(self) -> Tensor:
        """The picture as RGB or RGBA, (3 or 4, H, W)."""
        if self.alpha is None:
            return self.pixels
        own = self.pixels if self.hidden is None else self.pixels.where(self.alpha > 0, self.hidden)
        return torch.cat([own, self.alpha])

    def bled(self) -> "Picture":
        """Continue the visible colours under the transparent pixels, for the time of a repair.

        What hides there is usually black, and any filter would draw it in as a dark fringe.
        """
        alpha = self.alpha
        if alpha is None or self.hidden is not None or alpha.all() or not alpha.any():
            return self
        return Picture(fill_smoothly(self.pixels, (alpha > 0).float()), alpha, self.pixels)

    def with_pixels(self, pixels: Tensor) -> "Picture":
        """Return a picture of other `pixels` under the same alpha, which is resized to fit."""
        if self.alpha is None or size_of(pixels) == self.size:
            return Picture(pixels, self.alpha, self.hidden)
        return Picture(pixels, resize(self.alpha, size_of(pixels)).clamp(0, 1))


def size_of(pixels: Tensor) -> Size:
    """Return the height and width of (..., H, W)."""
    return pixels.shape[-2], pixels.shape[-1]


def in_range(pixels: Tensor) -> Tensor:
    """Clamp to 0 to 1. Pixels that are within that already are not copied."""
    low, high = pixels.aminmax()
    return pixels if low >= 0 and high <= 1 else pixels.clamp(0, 1)


def _planes(pixels: Tensor) -> Tensor:
    return pixels.reshape(1, -1, *size_of(pixels))


def resize(pixels: Tensor, size: Size) -> Tensor:
    """Resize (..., H, W) by antialiased bicubic interpolation. It is differentiable."""
    resized = interpolate(_planes(pixels), size, mode="bicubic", antialias=True)
    return resized.view(*pixels.shape[:-2], *size)


def pad_to_multiple(pixels: Tensor, multiple: int) -> Tensor:
    """Repeat the last row and column until both sides are multiples of `multiple`."""
    height, width = size_of(pixels)
    return pad(pixels, (0, -width % multiple, 0, -height % multiple), mode="replicate")


def luma(pixels: Tensor) -> Tensor:
    """Return the brightness: (..., 3, H, W) → (..., 1, H, W)."""
    return (pixels * pixels.new_tensor(LUMA)[:, None, None]).sum(-3, keepdim=True)


def gaussian_blur(pixels: Tensor, sigma: float) -> Tensor:
    """Blur (..., H, W) by a Gaussian of `sigma` pixels, with the edges mirrored.

    This is not scipy's `gaussian_filter` because the losses differentiate through it.
    """
    radius = math.ceil(BLUR_RADIUS_SIGMAS * sigma)
    taps = torch.exp(-0.5 * (torch.arange(-radius, radius + 1).to(pixels) / sigma) ** 2)
    mode = "reflect" if radius < min(size_of(pixels)) else "replicate"
    planes = pad(_planes(pixels), (radius,) * 4, mode=mode)
    count = planes.shape[1]
    kernel = (taps / taps.sum()).expand(count, 1, 1, -1)
    for across, along in ((-2, kernel), (-1, kernel.mT)):
        strips = planes.split(STRIP_PIXELS, across)
        planes = torch.cat([conv2d(strip, along, groups=count) for strip in strips], across)
    return planes.view(pixels.shape)


def fill_smoothly(values: Tensor, known: Tensor) -> Tensor:
    """Continue (C, H, W) from where `known`, (1, H, W), is 1 into the rest, coarse to fine."""
    if known.all() or max(size_of(values)) == 1:
        return values * known
    total, count = (avg_pool2d(pad_to_multiple(x, 2), 2) for x in (values * known, known))
    # One known pixel of the four gives a count of 0.25, so the clamp only spares a division by 0.
    coarse = fill_smoothly(total / count.clamp(min=0.25), (count > 0).float())
    filled = interpolate(coarse[None], size_of(values), mode="bilinear")[0]
    for _ in range(FILL_SWEEPS):
        around = pad(torch.lerp(filled, values, known), (1, 1, 1, 1), mode="replicate")
        filled = avg_pool2d(around, 3, stride=1)
    return torch.lerp(filled, values, known)


def estimate_noise(pixels: Tensor) -> float:
    """Estimate white noise's deviation from the median of the finest diagonal detail (Donoho)."""
    blocks = pixels.unfold(1, 2, 2).unfold(2, 2, 2)
    rows = blocks[:, :: math.ceil(math.prod(size_of(pixels)) / NOISE_PIXELS)]
    detail = rows.diff(dim=3).diff(dim=4).abs() / 2
    return detail.median().item() / GAUSSIAN_MAD
