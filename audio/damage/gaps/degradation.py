"""Stretches of time that are lost: wholly, in some channels, or in a band of frequencies."""

import math
from bisect import bisect_left
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from operator import itemgetter
from typing import Self

from torch import Tensor

from ....core.guide import SPACES
from ....core.windows import Span
from ...degradation import PREDICTABLE_SECONDS, Degradation, Region, Traits
from ...dsp.autoregression import predict
from ...recording import Recording
from ...times import Label
from . import TASK
from .bands import in_band
from .baseline import textbook_fill
from .borrowing import NEAR_EXACT, SHORTEST_JUDGED_SECONDS, Fill, borrow, dropouts_in, is_searched
from .dips import Dip, with_dips
from .listing import dip_of, is_dip, listing
from .partial import keep_survivors
from .probes import place_probes
from .regions import blanks, region_of, simplest, span_of, spans_of, stretches
from .remarks import remark
from .specks import is_speck, mend_specks


@dataclass(frozen=True)
class Gaps(Degradation):
    """A mask over time, frequency and channels: whatever lies in a lost region is silenced.

    In a dip it is only turned down, and comes back by the inverse gain.
    """

    task = TASK
    traits = Traits(linear=True, hides=True, phase="kept", noise=0, spaces=SPACES)

    lost: tuple[Region, ...]
    """They may overlap. A bare (start, stop) is taken as lost in every channel and band."""
    rate: int
    """The rate at which `lost` counts samples."""
    reference: Recording | None = None
    """Another take or copy, of the same rate and channels, that is searched too."""
    fills: tuple[Fill, ...] = field(default=(), compare=False)
    """One for each stretch that is more than a speck, once `prepare` has made them."""
    dips: tuple[Dip, ...] = ()
    glitches: tuple[Region, ...] = field(default=(), compare=False)
    """All the glitches that were found, if all are lost. A report may then just count them."""
    avoided: tuple[Span, ...] | None = field(default=None, compare=False)
    """All the recording's dropouts, meant or not, once it has been surveyed. None is borrowed."""
    within: Span | None = field(default=None, compare=False)
    """A trial's window. Only the gaps that reach into it are filled."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "lost", simplest(Region(*region) for region in self.lost))
        object.__setattr__(self, "dips", tuple(sorted(self.dips, key=itemgetter(0))))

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
        """Make gaps and dips of what the labels name."""
        lost = tuple(region_of(label, audio) for label in labels if not is_dip(label))
        # A dip that is listed twice is undone once.
        dips = dict.fromkeys(dip_of(label, audio) for label in labels if is_dip(label))
        return cls(lost, audio.rate, dips=tuple(dips))

    def describe(self) -> str:
        return listing(self.lost, self.dips, self.glitches, self.rate)

    def apply(self, samples: Tensor, rate: int) -> Tensor:
        damaged = with_dips(samples, self.dips, 1, rate / self.rate).clone()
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
        return sorted([*self.lost, *(dip.region(length) for dip in self.dips)], key=itemgetter(0))

    def gaps(self) -> list[Span]:
        return spans_of([*self.lost, *(dip.region() for dip in self.dips)])

    def only(self, kept: Collection[Region]) -> Self | None:
        wanted = set(kept)
        lost = tuple(region for region in self.lost if region in wanted)
        dips = tuple(dip for dip in self.dips if dip.region() in wanted)
        glitches = self.glitches if wanted.issuperset(self.glitches) else ()
        rest = replace(self, lost=lost, dips=dips, glitches=glitches, fills=())
        return rest if lost or dips else None

    def merged(self, other: Degradation) -> Self | None:
        """Gaps are filled together, so that none is filled from another's silence."""
        if not isinstance(other, Gaps):
            return None
        # A dip that both know of is undone once.
        new = (d for d in other.dips if not any(d.overlaps(known) for known in self.dips))
        return type(self)(
            self.lost + other.lost,
            self.rate,
            other.reference or self.reference,
            dips=(*self.dips, *new),
            glitches=self.glitches or other.glitches,
            avoided=other.avoided if self.avoided is None else self.avoided,
        )

    def prepare(self, whole: Recording, later: Sequence[Degradation] = ()) -> Self:
        """Fill every gap from the whole recording.

        Passages would bring along any damage that struck `later`. Then each window is searched by
        itself, once that damage is undone.
        """
        if later or not self._wide.lost:
            return self
        mended, ready = self._mended(whole.samples), self
        if self.avoided is None and is_searched(self._wide.ranges, self.rate):
            ready = replace(self, avoided=dropouts_in(Recording(mended, self.rate)))
        return replace(ready, fills=ready._wide._fills(mended))

    def with_probes(self, within: Span, audio: Recording) -> Self:
        probes = place_probes(self.lost, within, audio) if self.lost else []
        return replace(self, lost=(*self.lost, *probes), fills=(), within=within)

    def excerpt(self, start: int, stop: int) -> Self | None:
        lost = tuple(
            r._replace(start=max(r.start, start) - start, stop=min(r.stop, stop) - start)
            for r in self.lost
            if r.start < stop and start < r.stop
        )
        fills = tuple(
            f.excerpt(start, stop) for f in self.fills if f.start < stop and start < f.stop
        )
        dips = tuple(
            d._replace(start=d.start - start, stop=d.stop - start)
            for d in self.dips
            if d.start < stop and start < d.stop
        )
        part = replace(
            self, lost=lost, fills=fills, dips=dips, glitches=(), avoided=None, within=None
        )
        return part if lost or dips else None

    def estimate(self, observed: Tensor, rate: int) -> Tensor:
        """Fill each range as if nothing were left of it, and then put back what is."""
        mended = self._mended(observed)
        filled = mended.clone()
        for fill in self._wide._fills(mended):
            filled[:, fill.start : fill.stop] = fill.samples
        return self._wide._with_survivors(mended, filled)

    def baseline(self, observed: Tensor, rate: int) -> Tensor:
        raised, mask = with_dips(observed, self.dips, -1), replace(self, dips=())
        filled = textbook_fill(raised, rate, self.ranges)
        return filled - mask.apply(filled, rate) + mask.apply(raised, rate)

    def put_back(self, observed: Tensor, restored: Tensor, rate: int) -> Tensor:
        """Take only what is lost from `restored`, corrected by what its errors nearby predict.

        This is Matheron's rule for conditioning a sample. It joins the neighbours with no seam,
        and leaves a sample that already agrees with them as it is.
        """
        observed = self._mended(observed, restored)
        filled, errors = observed.clone(), observed - restored
        edges = [0, *(edge for span in self._wide.ranges for edge in span), observed.shape[-1]]
        for index in range(0, len(edges) - 2, 2):
            first, start, stop, last = edges[index : index + 4]
            correction = predict(errors[:, first:start], errors[:, stop:last], stop - start, rate)
            filled[:, start:stop] = restored[:, start:stop] + correction
        return self._wide._with_survivors(observed, filled)

    def remarks(self) -> list[str]:
        lines = []
        for fill in self.fills:
            if fill.stop - fill.start >= SHORTEST_JUDGED_SECONDS * self.rate:
                lost = self._under(fill)
                has_channels = all(
                    len(own) < len(fill.samples) for _, own in stretches(lost, len(fill.samples))
                )
                has_bands = not any(region.is_full_band for region in lost)
                lines.append(
                    remark(fill, self.rate, has_channels=has_channels, has_bands=has_bands)
                )
        return lines

    def unsettled(self) -> Self | None:
        """Return only the gaps that are neither short nor filled from a near-exact repeat."""
        if not self.fills:
            return self if self._wide.lost else None
        shortest = SHORTEST_JUDGED_SECONDS * self.rate
        long = (fill for fill in self.fills if fill.stop - fill.start >= shortest)
        fills = tuple(fill for fill in long if (fill.expected or 0) < NEAR_EXACT)
        lost = tuple(region for fill in fills for region in self._under(fill))
        return replace(self, lost=lost, fills=fills, dips=(), glitches=()) if lost else None

    @cached_property
    def _wide(self) -> Self:
        """Only the gaps that are filled one by one: neither specks nor dips."""
        lost = tuple(region for region in self.lost if not is_speck(region))
        return replace(self, lost=lost, dips=(), glitches=())

    def _mended(self, observed: Tensor, prior: Tensor | None = None) -> Tensor:
        """Undo the dips, and interpolate the specks or their departure from a `prior` sample."""
        raised = with_dips(observed, self.dips, -1)
        return raised if self._wide.lost == self.lost else mend_specks(raised, self.lost, prior)

    def _under(self, fill: Fill) -> tuple[Region, ...]:
        lost = self._wide.lost
        first, last = (bisect_left(lost, at, key=itemgetter(0)) for at in (fill.start, fill.stop))
        return lost[first:last]

    def _fills(self, observed: Tensor) -> tuple[Fill, ...]:
        audio = Recording(observed, self.rate)
        return self.fills or borrow(audio, self.ranges, self.reference, self.avoided, self.within)

    def _with_survivors(self, observed: Tensor, filled: Tensor) -> Tensor:
        """Put back the channels and bands that a gap has left."""
        ranges, blank = self.ranges, blanks(self.lost, len(observed))
        if tuple(blank) == ranges:
            return filled
        result = keep_survivors(observed, filled, self.rate, self.lost)
        # A short blank inside a partial gap has nearer neighbours now.
        inner = [
            (a, b) for a, b in set(blank) - set(ranges) if b - a < PREDICTABLE_SECONDS * self.rate
        ]
        return Gaps(tuple(Region(*span) for span in inner), self.rate).estimate(result, self.rate)
