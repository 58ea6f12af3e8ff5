"""What a linear degradation of a picture must say about itself, and the measurement it explains."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import reduce
from math import hypot, prod
from typing import Self

import torch
from torch import Tensor

from ..core.chain import in_order, put_back_through
from ..core.errors import GeodesicError
from ..core.tasks import Task
from ..core.windows import Span
from .picture import (
    Picture,
    Size,
    estimate_noise,
    pad_to_multiple,
    require_within_limits,
    resize,
    size_of,
)

SHAPE_TOLERANCE = 0.01
"""A guess's ratio of height to width may differ from the picture's by this share."""

Box = tuple[Span, Span]
"""A box is a span of rows and a span of columns."""


class Degradation(ABC):
    """The linear map A in y = A·x + noise, with the ways to undo it that need no model.

    Pixels are (..., 3, H, W), from 0 to 1. `noise` is the deviation of the measurement's white
    noise on that scale.
    """

    @property
    @abstractmethod
    def task(self) -> Task:
        """The declaration of the task that it belongs to."""

    @property
    @abstractmethod
    def discards(self) -> bool:
        """Whether it only throws part of the picture away, so that twice is the same as once."""

    @property
    def scale(self) -> int:
        """How many times smaller its output is."""
        return 1

    @abstractmethod
    def describe(self) -> str:
        """Return a sentence for the report."""

    @abstractmethod
    def lost_width(self) -> float:
        """Return the width of the widest feature that it can remove, in its input's pixels."""

    @abstractmethod
    def apply(self, pixels: Tensor) -> Tensor:
        """Apply the forward map A. It is linear and differentiable, and works on any device."""

    @abstractmethod
    def estimate(self, observed: Tensor, noise: float) -> Tensor:
        """Return the best repair of `observed` without a model."""

    @abstractmethod
    def put_back(self, observed: Tensor, restored: Tensor, noise: float) -> Tensor:
        """Change `restored` as little as it takes to agree with what was measured."""

    def baseline(self, observed: Tensor, noise: float) -> Tensor:
        """Return the textbook's repair, which studies compare with."""
        return self.estimate(observed, noise)

    def pseudo_inverse(self, residual: Tensor) -> Tensor:
        """Apply a smooth, rough pseudo-inverse A†, from the observed picture to the clean one."""
        return residual

    def lost(self, size: Size) -> Tensor | None:
        """Return a mask, (1, H, W), of the pixels that it damages, or None if it damages all."""
        return None

    def is_mask(self, size: Size) -> bool:
        """Whether it only hides some pixels, and leaves all others as they were."""
        return self.discards and self.lost(size) is not None

    def excerpt(self, box: Box, size: Size) -> Self:
        """Return the degradation as it acts on `box` alone, in an observed picture of `size`."""
        return self


@dataclass(frozen=True, eq=False)
class Measurement:
    """An observed picture, and the degradations that explain it in the order they struck."""

    observed: Picture
    degradations: tuple[Degradation, ...] = ()
    noise: float = 0.0
    clean_size: Size | None = None
    """The clean picture's size, if known. Its sides need not be multiples of the scale."""
    guess: Picture | None = None
    """Another tool's repair, of the same shape and any size. It replaces the estimate."""

    def __post_init__(self) -> None:
        require_within_limits(self.size)
        if self.guess is not None:
            _require_same_shape(self.guess.size, self.observed.size)

    @property
    def scale(self) -> int:
        """How many times smaller each side of the observed picture is than the clean one's."""
        return prod(d.scale for d in self.degradations)

    @property
    def size(self) -> Size:
        """The height and width of the restored picture."""
        height, width = self.observed.size
        return self.clean_size or (height * self.scale, width * self.scale)

    def explained_by(self, degradation: Degradation) -> "Measurement":
        """Add a cause of damage that the picture already shows, and measure its noise."""
        observed = self.observed
        noise = self.noise
        if degradation.scale == 1:  # A small picture's finest detail would pass for noise.
            noise = noise or estimate_noise(observed.pixels)
        if degradation.discards:  # A scratch is not black, nor a faded print grey.
            observed = observed.with_pixels(degradation.apply(observed.pixels))
        chain = in_order(self.degradations, degradation)
        return Measurement(observed, chain, noise, guess=self.guess)

    def degraded_by(self, degradation: Degradation) -> "Measurement":
        """Damage the observed picture further, and add that cause to the end of the chain."""
        observed = self.observed.with_pixels(degradation.apply(self.observed.pixels))
        chain = (*self.degradations, degradation)
        return replace(self, observed=observed, degradations=chain, clean_size=self.size)

    def unit_noise(self, seed: int) -> Tensor:
        """Draw unit noise like this measurement's: grey in a grey picture, and none in a hole."""
        pixels = self.observed.pixels
        noise = torch.randn(pixels.shape, generator=torch.Generator().manual_seed(seed))
        if (pixels[0] == pixels[1:]).all():
            noise = noise[:1].expand_as(pixels)
        lost = self.degradations[-1].lost(self.observed.size) if self.degradations else None
        return noise if lost is None else noise * ~lost

    def with_noise(self, deviation: float, seed: int) -> "Measurement":
        """Add white Gaussian noise to the observed picture, and record the new total."""
        observed = self.observed.with_pixels(
            self.observed.pixels + deviation * self.unit_noise(seed)
        )
        return replace(self, observed=observed, noise=hypot(self.noise, deviation))

    def apply(self, pixels: Tensor) -> Tensor:
        """Apply the whole forward map A: every degradation, in order."""
        return reduce(lambda x, d: d.apply(x), self.degradations, pixels)

    def project(self, pixels: Tensor) -> Tensor:
        """Return x + A†(y − A·x), which moves the pixels x towards the observed y."""
        residual = self.observed.pixels.to(pixels) - self.apply(pixels)
        lifted = reduce(lambda x, d: d.pseudo_inverse(x), reversed(self.degradations), residual)
        return pixels + crop(lifted, size_of(pixels))

    def lost(self) -> Tensor:
        """Return a mask, (1, H, W), of the observed pixels that need repair."""
        lost = torch.zeros(1, *self.observed.size, dtype=torch.bool)
        for degradation in self.degradations:
            mask = degradation.lost(self.observed.size)
            if mask is None:
                return torch.ones_like(lost)
            lost |= mask
        return lost

    def lost_width(self) -> float:
        """Return the width of the widest feature that was lost, in restored pixels."""
        widest, scale = 0.0, 1
        for degradation in self.degradations:
            widest = max(widest, scale * degradation.lost_width())
            scale *= degradation.scale
        return widest

    @property
    def is_masked(self) -> bool:
        """Whether the damage only hides some pixels, and leaves all others as they were."""
        return all(d.is_mask(self.observed.size) for d in self.degradations)

    def excerpt(self, box: Box) -> "Measurement":
        """Return the measurement of `box` alone, which counts observed pixels."""
        parts = tuple(d.excerpt(box, self.observed.size) for d in self.degradations)
        return Measurement(Picture(cut(self.observed.pixels, box)), parts, self.noise)

    def estimate(self) -> Tensor:
        """Undo each degradation without a model, the last to strike first.

        A guess takes the place of all that, once it is made to agree with the observed picture.
        The result's sides are whole multiples of the observed picture's, so it may need cropping.
        """
        if self.guess is not None:
            fits = self.guess.size == self.size
            guess = self.guess.pixels if fits else resize(self.guess.pixels, self.size)
            return self.put_back(pad_to_multiple(guess.clamp(0, 1), self.scale))
        pixels = self.observed.pixels
        for degradation in reversed(self.degradations):
            pixels = degradation.estimate(pixels, self.noise)
        return pixels

    def baseline(self) -> Tensor:
        """Undo each degradation by the textbook's method, the last to strike first."""
        undone = reversed(self.degradations)
        return reduce(lambda x, d: d.baseline(x, self.noise), undone, self.observed.pixels)

    def put_back(self, restored: Tensor) -> Tensor:
        """Change `restored` as little as it takes to agree with the observed picture."""
        return put_back_through(
            self.degradations,
            self.observed.pixels,
            restored,
            apply=lambda d, pixels: d.apply(pixels),
            put_back=lambda d, observed, own: d.put_back(observed, own, self.noise),
        )


def _require_same_shape(guess: Size, observed: Size) -> None:
    """Refuse a guess whose shape differs by more than the rounding of either picture's sides."""
    rounding = 1 / min(*guess, *observed)
    if abs(guess[0] * observed[1] / (guess[1] * observed[0]) - 1) > SHAPE_TOLERANCE + rounding:
        raise GeodesicError(
            f"The first guess is {guess[1]}×{guess[0]} and the picture "
            f"{observed[1]}×{observed[0]}, which is another shape. Make the guess from this "
            "picture, with no cropping or padding."
        )


def crop(pixels: Tensor, size: Size) -> Tensor:
    """Return a view of the top left corner, of `size`."""
    return pixels[..., : size[0], : size[1]]


def cut(pixels: Tensor, box: Box) -> Tensor:
    """Return a view of the pixels in `box`."""
    return pixels[..., slice(*box[0]), slice(*box[1])]


def scaled(box: Box, scale: int) -> Box:
    """Return the same box in a picture that is `scale` times as large."""
    (top, bottom), (left, right) = box
    return (scale * top, scale * bottom), (scale * left, scale * right)
