"""Hiss as the noise of a measurement that is otherwise perfect."""

import math
from dataclasses import dataclass

from torch import Tensor

from ...degradation import Degradation, Region, Traits
from . import DEFAULT_REDUCTION_DB, TASK
from .baseline import subtracted
from .floor import Floor
from .suppression import suppressed, within_floor


@dataclass(frozen=True, eq=False)
class Hiss(Degradation):
    """y = x + noise. The map is the identity, and guidance stops at the level of the noise."""

    task = TASK
    wants_model = False

    floor: Floor
    reduction: float = DEFAULT_REDUCTION_DB
    """How far the estimate lowers it, in dB."""
    noise_seed: int = 0

    @property
    def traits(self) -> Traits:
        noise = math.sqrt(self.floor.variance)
        return Traits(linear=True, hides=False, phase="kept", noise=noise, spaces=("mel", "output"))

    def describe(self) -> str:
        return f"Hiss with a level of {10 * math.log10(self.floor.variance):.0f} dBFS."

    def remarks(self) -> list[str]:
        return [f"The hiss is lowered by {self.reduction:g} dB, where the music does not cover it."]

    def regions(self, length: int) -> list[Region]:
        return [Region(0, length)]

    def apply(self, samples: Tensor, rate: int) -> Tensor:
        return samples

    def apply_mel(self, log_mel: Tensor) -> Tensor:
        return log_mel

    def estimate(self, observed: Tensor, rate: int) -> Tensor:
        return suppressed(observed, rate, self.floor, self.reduction)

    def put_back(self, observed: Tensor, restored: Tensor, rate: int) -> Tensor:
        """Only what lies under the floor is left to `restored`."""
        return observed - within_floor(observed - restored, rate, self.floor)

    def baseline(self, observed: Tensor, rate: int) -> Tensor:
        return subtracted(observed, rate, self.floor)
