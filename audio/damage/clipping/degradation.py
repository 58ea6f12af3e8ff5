"""Hard clipping, with a level for each channel and sign."""

import math
from collections.abc import Collection
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Self

import numpy as np
import scipy
import torch
from torch import Tensor

from ....core.windows import Span
from ....core.words import counted
from ...degradation import Degradation, Region, Traits
from ...recording import Recording
from . import TASK
from .declipping import CONTEXT_WINDOWS, WINDOW_SECONDS, Bounds, declip
from .plateaus import BLOCK, Plateau, Plateaus

JOINED_SECONDS = 1.0
"""Clipped samples that are closer than this belong to one stretch, and so to one label."""


@dataclass(frozen=True)
class Clipping(Degradation):
    """y = min(max(x, −lower level), upper level), within the stretches that reach those levels."""

    task = TASK
    traits = Traits(linear=False, hides=False, phase="kept", noise=0, spaces=("output",))
    wants_model = False
    raises_peaks = True
    reach_seconds = CONTEXT_WINDOWS * max(WINDOW_SECONDS)

    plateaus: Plateaus
    spans: tuple[Span, ...]

    @classmethod
    def of(cls, audio: Recording, plateaus: Plateaus) -> Self:
        """Over all the stretches of `audio` that reach the plateaus."""
        everywhere, joined = cls(plateaus, ((0, audio.length),)), JOINED_SECONDS * audio.rate
        spans: list[Span] = []
        for offset in range(0, audio.length, BLOCK):
            clipped = everywhere.clipped(audio.samples[:, offset : offset + BLOCK].float())
            at = offset + np.flatnonzero(clipped.numpy().any(0))
            for part in filter(len, np.split(at, np.flatnonzero(np.diff(at) > joined) + 1)):
                is_continued = spans and part[0] - spans[-1][1] < joined
                spans.append((spans.pop()[0] if is_continued else int(part[0]), int(part[-1]) + 1))
        return cls(plateaus, tuple(spans))

    def describe(self) -> str:
        levels = [20 * math.log10(plateau.level) for plateau in self._reached]
        lowest, highest = (f"{round(level, 1) + 0:.1f}" for level in (min(levels), max(levels)))
        where = lowest if lowest == highest else f"levels between {lowest} and {highest}"
        stretches = counted(len(self.spans), "stretch", "stretches")
        return f"The peaks are clipped at {where} dBFS, in {stretches}."

    def regions(self, length: int) -> list[Region]:
        return [Region(*span) for span in self.spans]

    def only(self, kept: Collection[Region]) -> Self | None:
        spans = tuple(span for span in self.spans if Region(*span) in kept)
        return replace(self, spans=spans) if spans else None

    def excerpt(self, start: int, stop: int) -> Self | None:
        inside = ((a, b) for a, b in self.spans if a < stop and start < b)
        spans = tuple((max(a, start) - start, min(b, stop) - start) for a, b in inside)
        return replace(self, spans=spans) if spans else None

    def apply(self, samples: Tensor, rate: int) -> Tensor:
        top, bottom = self._columns("level", samples)
        return torch.where(self._inside(samples), samples.clamp(-bottom, top), samples)

    def clipped(self, observed: Tensor) -> Tensor:
        """(channels, length): the samples that lie on a plateau."""
        top, bottom = self._columns("onset", observed)
        return ((observed >= top) | (observed <= -bottom)) & self._inside(observed)

    def bounds(self, observed: Tensor) -> Bounds:
        """A clipped sample was at least as large as the lesser of itself and its plateau."""
        clipped, kept = self.clipped(observed), self.apply(observed, rate=0)
        kept = torch.where(clipped, kept, observed)
        return Bounds(
            lower=kept.masked_fill(clipped & (observed < 0), -math.inf),
            upper=kept.masked_fill(clipped & (observed > 0), math.inf),
            level=fmean(plateau.level for plateau in self._reached),
            noise=fmean(plateau.ripple for plateau in self._reached),
        )

    def estimate(self, observed: Tensor, rate: int) -> Tensor:
        return declip(self.bounds(observed), rate)

    def put_back(self, observed: Tensor, restored: Tensor, rate: int) -> Tensor:
        bounds = self.bounds(observed)
        return restored.clamp(bounds.lower, bounds.upper)

    def baseline(self, observed: Tensor, rate: int) -> Tensor:
        """A cubic spline through the samples that are not clipped."""
        rows, times = observed.numpy().copy(), np.arange(observed.shape[-1])
        for row, clipped in zip(rows, self.clipped(observed).numpy(), strict=True):
            if (~clipped).sum() > 1:
                spline = scipy.interpolate.CubicSpline(
                    times[~clipped], row[~clipped], extrapolate=False
                )
                row[clipped] = np.nan_to_num(spline(times[clipped]))
        return self.put_back(observed, torch.from_numpy(rows), rate)

    @property
    def _reached(self) -> list[Plateau]:
        return [plateau for pair in self.plateaus for plateau in pair if plateau.level < math.inf]

    def _columns(self, name: str, like: Tensor) -> tuple[Tensor, ...]:
        """One property of the upper and of the lower plateaus, each as (channels, 1)."""
        values = [[getattr(plateau, name) for plateau in pair] for pair in self.plateaus]
        return like.new_tensor(values[: like.shape[-2]]).split(1, dim=1)

    def _inside(self, like: Tensor) -> Tensor:
        inside = torch.zeros(like.shape[-1], dtype=torch.bool)
        for start, stop in self.spans:
            inside[start:stop] = True
        return inside.to(like.device)
