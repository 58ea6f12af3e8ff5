"""Too few pixels."""

from dataclasses import dataclass

from torch import Tensor

from ...degradation import Degradation
from ...picture import gaussian_blur, pad_to_multiple, resize, size_of
from . import TASK

BACK_PROJECTIONS = 3
"""More rounds agree more exactly with the small picture, and take longer."""
ENERGY_SIGMA = 2
"""The residual's energy is averaged over a Gaussian of so many pixels, to compare with noise."""
LEAST_ENERGY = 1e-12
"""This spares an exact fit a division by zero."""


@dataclass(frozen=True)
class Downscale(Degradation):
    """Bicubic, antialiased shrinking of both sides by a whole factor."""

    task = TASK
    discards = False

    factor: int

    @property
    def scale(self) -> int:
        return self.factor

    def describe(self) -> str:
        return f"The picture is too small by a factor of {self.factor}."

    def lost_width(self) -> float:
        return self.factor

    def apply(self, pixels: Tensor) -> Tensor:
        whole = pad_to_multiple(pixels, self.factor)
        return resize(whole, (whole.shape[-2] // self.factor, whole.shape[-1] // self.factor))

    def pseudo_inverse(self, residual: Tensor) -> Tensor:
        height, width = size_of(residual)
        return resize(residual, (height * self.factor, width * self.factor))

    def estimate(self, observed: Tensor, noise: float) -> Tensor:
        return self.pseudo_inverse(observed)

    def put_back(self, observed: Tensor, restored: Tensor, noise: float) -> Tensor:
        """Back-project the part of the residual that noise does not account for."""
        for _ in range(BACK_PROJECTIONS):
            residual = observed - self.apply(restored)
            energy = gaussian_blur(residual.square().mean(0, keepdim=True), ENERGY_SIGMA)
            wiener_gain = (1 - noise**2 / (energy + LEAST_ENERGY)).clamp(min=0)
            restored = restored + self.pseudo_inverse(residual * wiener_gain)
        return restored
