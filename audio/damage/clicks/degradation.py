"""Clicks at known places: their forward map, and the ways to take them out."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import torch
from torch import Tensor

from ...degradation import Degradation, Region, Traits
from ...recording import Recording
from ...times import clock
from . import TASK
from .interpolation import bridge, interpolate
from .spans import Flags, Indices, lengths, overlapping, positions, widened


@dataclass(frozen=True, eq=False)
class Track:
    """One channel's clicks, and the damaged samples in them, end to end."""

    spans: Indices
    heard: Tensor

    @cached_property
    def at(self) -> Tensor:
        """The index of each of the damaged samples."""
        return torch.from_numpy(positions(self.spans))

    def where(self, chosen: Flags) -> "Track":
        samples = torch.from_numpy(chosen.repeat(lengths(self.spans)))
        return Track(self.spans[chosen], self.heard[samples])

    def excerpt(self, start: int, stop: int) -> "Track":
        first = np.searchsorted(self.spans[:, 1], start, "right")
        last = np.searchsorted(self.spans[:, 0], stop, "left")
        begin, end = np.searchsorted(self.at.numpy(), [start, stop])
        return Track(self.spans[first:last].clip(start, stop) - start, self.heard[begin:end])


@dataclass(frozen=True, eq=False)
class Clicks(Degradation):
    """y = x outside the clicks. Inside them it is what was heard, whatever x is.

    A click may have any shape, so no music under it is ruled out, and a guided model is free there.
    The estimate does better than that by assuming that a click is brief and fades at its ends.
    """

    task = TASK
    traits = Traits(linear=False, hides=True, phase="kept", noise=0, spaces=("output",))
    wants_model = False

    tracks: tuple[Track, ...]
    rate: int

    @classmethod
    def at(cls, spans: Iterable[Indices], damaged: Recording) -> Self:
        """With each channel's `spans` as they are in `damaged`."""
        pairs = zip(spans, damaged.samples, strict=True)
        tracks = (Track(own, row[torch.from_numpy(positions(own))].float()) for own, row in pairs)
        return cls(tuple(tracks), damaged.rate)

    def describe(self) -> str:
        spans = np.vstack([track.spans for track in self.tracks])
        if not len(spans):
            return "No clicks."
        moments = widened(spans[spans[:, 0].argsort()], 0, int(spans.max()))
        first, last = (clock(start / self.rate) for start in moments[[0, -1], 0])
        milliseconds = 1000 * np.median(lengths(spans)) / self.rate
        if len(moments) == 1:
            return f"1 click at {first}, {milliseconds:.1f} ms long."
        return (
            f"{len(moments)} clicks, typically {milliseconds:.1f} ms long. "
            f"The first is at {first}, and the last at {last}."
        )

    def regions(self, length: int) -> list[Region]:
        found = [region for channel in range(len(self.tracks)) for region in self._regions(channel)]
        return sorted(found, key=lambda region: region.start)

    def _regions(self, channel: int) -> list[Region]:
        channels = (channel,) if len(self.tracks) > 1 else None
        spans = self.tracks[channel].spans.tolist()
        return [Region(start, stop, channels=channels) for start, stop in spans]

    def only(self, kept: Collection[Region]) -> Self | None:
        wanted = set(kept)
        return self._with(
            track.where(np.array([region in wanted for region in self._regions(channel)], bool))
            for channel, track in enumerate(self.tracks)
        )

    def excerpt(self, start: int, stop: int) -> Self | None:
        return self._with(track.excerpt(start, stop) for track in self.tracks)

    def _with(self, tracks: Iterable[Track]) -> Self | None:
        clicks = type(self)(tuple(tracks), self.rate)
        return clicks if any(len(track.spans) for track in clicks.tracks) else None

    def prepare(self, whole: Recording, later: Sequence[Degradation] = ()) -> Self:
        """Without the clicks that touch a gap, since the gap's fill has replaced them."""
        hiding = (d for d in later if d.traits.hides and not isinstance(d, Clicks))
        lost = sorted(
            (r for d in hiding for r in d.regions(whole.length) if r.is_full_band),
            key=lambda region: region.start,
        )
        tracks = []
        for channel, track in enumerate(self.tracks):
            own = [r[:2] for r in lost if r.channels is None or channel in r.channels]
            gaps = widened(np.array(own, np.int64).reshape(-1, 2), 0, whole.length)
            tracks.append(track.where(~overlapping(track.spans, gaps)))
        return type(self)(tuple(tracks), self.rate)

    def apply(self, samples: Tensor, rate: int) -> Tensor:
        return self._filled(samples, (track.heard for track in self.tracks))

    def estimate(self, observed: Tensor, rate: int) -> Tensor:
        rows = zip(self.apply(observed, rate).double().numpy(), self.tracks, strict=True)
        repaired = np.stack([interpolate(row, track.spans, rate) for row, track in rows])
        return torch.from_numpy(repaired).to(observed)

    def put_back(self, observed: Tensor, restored: Tensor, rate: int) -> Tensor:
        rows = zip(restored, self.tracks, strict=True)
        return self._filled(observed, (row[track.at] for row, track in rows))

    def baseline(self, observed: Tensor, rate: int) -> Tensor:
        """A straight line across each click."""
        rows = zip(observed.double().numpy(), self.tracks, strict=True)
        return torch.from_numpy(np.stack([bridge(row, t.spans) for row, t in rows])).to(observed)

    def _filled(self, samples: Tensor, fills: Iterable[Tensor]) -> Tensor:
        """`samples`, with each channel's fill in its clicks."""
        filled = samples.clone()
        for channel, (track, fill) in enumerate(zip(self.tracks, fills, strict=True)):
            filled[channel, track.at.to(samples.device)] = fill.to(samples)
        return filled
