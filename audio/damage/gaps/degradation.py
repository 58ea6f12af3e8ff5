"""Stretches of time that are lost: wholly, in some channels, or in a band of frequencies."""

import math
from dataclasses import dataclass, replace
from typing import Self

from torch import Tensor

from ....core.guide import SPACES
from ....core.windows import Span
from ...degradation import Degradation, Region, Traits
from ...extents import Extent
from ...recording import Recording
from ...times import Label, exact_clock
from . import TASK
from .bands import in_band
from .baseline import textbook_fill
from .filling import fill, join
from .partial import keep_survivors
from .probes import place_probes
from .regions import blanks, region_of, simplest, span_of, spans_of


@dataclass(frozen=True)
class Gaps(Degradation):
    """A mask over time, frequency and channels: whatever lies in a lost region is silenced."""

    task = TASK
    traits = Traits(linear=True, hides=True, phase="kept", noise=0, spaces=SPACES)

    lost: tuple[Region, ...]
    """They may overlap. A bare (start, stop) is taken as lost in every channel and band."""
    rate: int
    """The rate at which `lost` counts samples."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "lost", simplest(Region(*region) for region in self.lost))

    @property
    def ranges(self) -> tuple[Span, ...]:
        """The stretches in which anything is lost, in order and apart."""
        return tuple(spans_of(self.lost))

    @classmethod
    def at(cls, times: list[tuple[float, float]], audio: Recording) -> Self:
        """Make gaps in every channel and band from (start, stop) in seconds."""
        return cls(tuple(Region(*span_of(*time, audio)) for time in times), audio.rate)

    @classmethod
    def labelled(cls, labels: list[Label], audio: Recording) -> Self:
        """Make gaps of what the labels name."""
        return cls(tuple(region_of(label, audio) for label in labels), audio.rate)

    def describe(self) -> str:
        """List the gaps, in a form that `labels.parse_labels` reads back as the same regions."""
        lines = [
            f"{exact_clock(start, self.rate)} - {exact_clock(stop, self.rate)} "
            f"{Extent(low, high, channels)}"
            for start, stop, low, high, channels in self.lost
        ]
        seconds = sum(b - a for a, b in self.ranges) / self.rate
        count = "1 gap" if len(lines) == 1 else f"{len(lines)} gaps"
        return "\n  ".join([f"{count}, {seconds:.3f} s in all:", *map(str.rstrip, lines)])

    def apply(self, samples: Tensor, rate: int) -> Tensor:
        damaged = samples.clone()
        whole = [region for region in self.lost if region.is_full_band]
        bands = [region for region in self.lost if not region.is_full_band]
        # A band's filter must neither read what is silenced, nor leave anything there.
        for region in [*whole, *bands, *whole] if bands else whole:
            time = slice(
                region.start * rate // self.rate, math.ceil(region.stop * rate / self.rate)
            )
            place = (..., list(region.channels), time) if region.channels else (..., time)
            if region.is_full_band:
                damaged[place] = 0
            elif damaged[place].numel():
                damaged[place] -= in_band(damaged[place], rate, region.low, region.high)
        return damaged

    def regions(self, length: int) -> list[Region]:
        return list(self.lost)

    def gaps(self) -> list[Span]:
        return list(self.ranges)

    def merged(self, other: Degradation) -> Self | None:
        """Gaps are filled together, so that none is filled from another's silence."""
        return replace(self, lost=self.lost + other.lost) if isinstance(other, Gaps) else None

    def with_probes(self, within: Span, audio: Recording) -> Self:
        return replace(self, lost=(*self.lost, *place_probes(self.lost, within, audio)))

    def excerpt(self, start: int, stop: int) -> Self | None:
        lost = tuple(
            r._replace(start=max(r.start, start) - start, stop=min(r.stop, stop) - start)
            for r in self.lost
            if r.start < stop and start < r.stop
        )
        return replace(self, lost=lost) if lost else None

    def estimate(self, observed: Tensor, rate: int) -> Tensor:
        """Fill each range as if nothing were left of it, and then put back what is."""
        silenced = Gaps(tuple(Region(*span) for span in self.ranges), rate).apply(observed, rate)
        return self.put_back(observed, fill(silenced, rate, self.ranges), rate)

    def baseline(self, observed: Tensor, rate: int) -> Tensor:
        filled = textbook_fill(observed, rate, self.ranges)
        return filled - self.apply(filled, rate) + self.apply(observed, rate)

    def put_back(self, observed: Tensor, restored: Tensor, rate: int) -> Tensor:
        """Take only what is lost from `restored`, and join it to all that is not."""
        ranges, blank = self.ranges, blanks(self.lost, len(observed))
        filled = join(observed, restored, rate, ranges)
        if tuple(blank) == ranges:
            return filled
        result = keep_survivors(observed, filled, rate, self.lost)
        # A blank inside a partial gap has nearer neighbours now.
        return join(result, result, rate, sorted(set(blank) - set(ranges)))
