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
    """x = a·x0 + s·ε: (√ᾱ, √(1−ᾱ)) variance-preserving, (1, σ) in k-diffusion, (1−t, t) in flow."""

    a: float
    s: float

    @property
    def n(self) -> float:
        """x/n is the variance-preserving form of x."""
        return math.hypot(self.a, self.s)


@dataclass(frozen=True)
class Step:
    """DDIM from `now` to `then`: x' = a'·x̂ + b·ε + σ·z."""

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
        return self.eta * self.then.s * self.fresh

    @property
    def b(self) -> float:
        return math.sqrt(max(0.0, self.then.s**2 - self.sigma**2))

    @property
    def m(self) -> float:
        """How far x' follows x̂ when x is held and ε recomputed."""
        return self.then.a - self.b * self.now.a / self.now.s


def descend(levels: Sequence[Level], steps: int, depth: float = 1.0) -> list[Level]:
    """`steps` + 1 of a model's levels (given quietest first), from `depth` of the way up.

    At full depth, and where `steps` divides their number, this is diffusers' "leading" spacing.
    Where the model has fewer levels, each is taken once: a step that stays in place does nothing.
    """
    stride = depth * len(levels) / steps
    indices = [min(round(i * stride) + 1, len(levels) - 1) for i in reversed(range(steps))]
    return [levels[i] for i in dict.fromkeys([*indices, 0])]


def seeded_noise(like: Tensor, seed: int, temperature: float = 1.0) -> Noise:
    """Drawn on the CPU for one item and shared, so neither device nor batch changes a result."""

    def draw(number: int) -> Tensor:
        mixed = random.Random(f"{seed}/{number}").getrandbits(63)
        item = torch.randn(like.shape[1:], generator=torch.Generator().manual_seed(mixed))
        return (temperature * item).to(like).expand_as(like)

    return draw
