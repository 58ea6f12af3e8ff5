"""A Gaussian blur."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from scipy import fft
from torch import Tensor

from ....core.words import counted
from ...degradation import Degradation
from ...picture import gaussian_blur, size_of
from . import TASK

LEAST_NOISE = 0.004
"""8-bit rounding and light compression leave noise of this deviation in any picture."""
PICTURE_DETAIL, RESIDUAL_DETAIL = 3e-4, 1e-4
"""The Wiener filter expects these powers, over f², of a picture and of a sample's error. More
sharpens further, and amplifies more noise."""
SPARED = 0.6
"""A sigma that is too large spares this share of the detail that the picture does have, so undoing
it oversharpens by a factor of at most 1/0.6."""


@dataclass(frozen=True)
class Blur(Degradation):
    """Convolution with a Gaussian, with the picture mirrored at its edges."""

    task = TASK
    discards = False

    sigma: float
    """The Gaussian's standard deviation, in pixels."""
    plausible: float | None = None
    """The widest blur that the picture can have suffered, if that is less than `sigma`. The kernel
    is then a mix of both Gaussians, since the inverse of `sigma` alone would leave only ripples."""

    def describe(self) -> str:
        return f"Gaussian blur with a deviation of {counted(self.sigma, 'pixel')}."

    def lost_width(self) -> float:
        return 2 * self.sigma

    def apply(self, pixels: Tensor) -> Tensor:
        return self._mixed(lambda sigma: gaussian_blur(pixels, sigma))

    def pseudo_inverse(self, residual: Tensor) -> Tensor:
        """Blur the residual again. Added as it is, step after step, its noise would pile up."""
        return self.apply(residual)

    def estimate(self, observed: Tensor, noise: float) -> Tensor:
        """Deconvolve by a Wiener filter, for a spectrum that falls as photographs' do."""
        return self._deconvolve(observed, noise, PICTURE_DETAIL)

    def put_back(self, observed: Tensor, restored: Tensor, noise: float) -> Tensor:
        return restored + self._deconvolve(observed - self.apply(restored), noise, RESIDUAL_DETAIL)

    def _mixed(self, gaussian: Callable[[float], Tensor]) -> Tensor:
        """Combine what `gaussian` gives for each deviation in the kernel."""
        if self.plausible is None:
            return gaussian(self.sigma)
        return torch.lerp(gaussian(self.sigma), gaussian(self.plausible), SPARED)

    def _deconvolve(self, blurred: Tensor, noise: float, detail: float) -> Tensor:
        """Apply the Wiener filter H/(H² + noise²·f²/detail), with f in cycles a pixel.

        The blur mirrors the picture at its edges, and so is diagonal in the first cosine transform.
        """
        rows, columns = (torch.linspace(0, 0.5, side) for side in size_of(blurred))
        squared = rows[:, None] ** 2 + columns**2
        transfer = self._mixed(lambda sigma: torch.exp(-2 * (torch.pi * sigma) ** 2 * squared))
        inverse = transfer / (transfer**2 + max(noise, LEAST_NOISE) ** 2 * squared / detail)
        spectrum = fft.dctn(blurred.numpy(), type=1, axes=(1, 2))
        spectrum *= inverse.numpy()
        return torch.from_numpy(fft.idctn(spectrum, type=1, axes=(1, 2), overwrite_x=True))
