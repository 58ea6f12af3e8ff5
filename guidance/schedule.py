"""Noise levels, the DDIM step between two of them, and seeded noise."""

import math
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

Noise = Callable[[int], Tensor]
"""Unit Gaussian noise by draw number. The same number gives the same tensor."""


class Level(NamedTuple):
    """A noise level, at which x = a·x0 + s·ε, with clean data x0 and unit Gaussian noise ε.

    (a, s) is (√ᾱ, √(1−ᾱ)) in a variance-preserving model, (1, σ) in k-diffusion and (1−t, t) in
    flow matching. The two are often written α and σ.
    """

    a: float
    s: float

    @property
    def n(self) -> float:
        """√(a² + s²), so that x/n is the variance-preserving form of x."""
        return math.hypot(self.a, self.s)


@dataclass(frozen=True)
class Step:
    """The coefficients of one DDIM step, from the level `now`, (a, s), to `then`, (a', s').

        x' = a'·x̂ + b·ε + σ·z

    x̂ and ε are the denoiser's estimates of the data and the noise, and z is new noise. `eta` is
    DDIM's η: 0 is deterministic, and 1 is ancestral sampling.
    """

    now: Level
    then: Level
    eta: float

    @property
    def rho(self) -> float:
        """The correlation of the two levels' noise under the forward process."""
        return self.now.a * self.then.s / (self.then.a * self.now.s)

    @property
    def fresh(self) -> float:
        """The share of the noise, in amplitude, that is new at η = 1."""
        return math.sqrt(max(0.0, 1 - self.rho**2))

    @property
    def sigma(self) -> float:
        """σ, the deviation of the new noise."""
        return self.eta * self.then.s * self.fresh

    @property
    def b(self) -> float:
        """b = √(s'² − σ²), the weight of the old noise, which brings the total to s'."""
        return math.sqrt(max(0.0, self.then.s**2 - self.sigma**2))

    @property
    def m(self) -> float:
        """∂x'/∂x̂ = a' − b·a/s: how far x' follows x̂ when x is held and ε is recomputed."""
        return self.then.a - self.b * self.now.a / self.now.s


def descend(levels: Sequence[Level], steps: int, depth: float = 1.0) -> list[Level]:
    """Pick a run's `steps` + 1 levels, noisiest first, from a model's, given quietest first.

    The run starts `depth` of the way up. At full depth, and where `steps` divides their number,
    this is diffusers' "leading" spacing. Where the model has fewer levels, each is taken once: a
    step that stays in place does nothing.
    """
    stride = depth * len(levels) / steps
    indices = [min(round(i * stride) + 1, len(levels) - 1) for i in reversed(range(steps))]
    return [levels[i] for i in dict.fromkeys([*indices, 0])]


def seeded_noise(like: Tensor, seed: int, temperature: float = 1.0) -> Noise:
    """Return a source of Gaussian noise shaped as `like`, with the deviation `temperature`.

    Each draw is made on the CPU for one item and shared, so neither device nor batch changes it.
    """

    def draw(number: int) -> Tensor:
        mixed = random.Random(f"{seed}/{number}").getrandbits(63)
        item = torch.randn(like.shape[1:], generator=torch.Generator().manual_seed(mixed))
        item *= temperature
        # A copy from pageable memory would wait for all that a graphics card has queued.
        item = item.pin_memory() if like.is_cuda else item
        return item.to(like, non_blocking=like.is_cuda).expand_as(like)

    return draw
