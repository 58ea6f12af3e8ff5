"""Lost regions: where a label puts them, and what they leave when they overlap."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import pairwise

from ....core.errors import GeodesicError
from ....core.windows import Span, merge
from ...degradation import Region
from ...recording import Recording
from ...times import Label

POINT_SECONDS = 0.006
"""Lost around a point: enough for a click of 2 ms that was marked 2 ms off its middle."""
OVERRUN_SECONDS = 0.05
"""A gap may end this far past the end of the audio, as a rounded time does."""


def span_of(start: float, stop: float, audio: Recording) -> Span:
    """Turn a range in seconds into samples, or refuse it if it runs past the end."""
    if start >= audio.seconds or stop > audio.seconds + OVERRUN_SECONDS:
        raise GeodesicError(
            f"The gap from {start:g} s to {stop:g} s runs past the end of the audio, "
            f"which is {audio.seconds:.3f} s long. Times are seconds from the start."
        )
    return round(start * audio.rate), min(round(stop * audio.rate), audio.length)


def region_of(label: Label, audio: Recording) -> Region:
    """A range is lost as it stands. A point, or less than a sample, gets `POINT_SECONDS`."""
    start, stop, extent = label.start, label.stop, label.extent.within(audio)
    if round(start * audio.rate) == round(stop * audio.rate):
        if start - POINT_SECONDS / 2 >= audio.seconds:
            raise GeodesicError(
                f"The point at {start:g} s lies past the end of the audio, which is "
                f"{audio.seconds:.3f} s long. Times are seconds from the start."
            )
        start, stop = max(0, start - POINT_SECONDS / 2), start + POINT_SECONDS / 2
    return Region(*span_of(start, stop, audio), extent.low, extent.high, extent.channels)


def simplest(regions: Iterable[Region]) -> tuple[Region, ...]:
    """Sort the regions by time, and join those of the same band and channels that touch."""
    alike = defaultdict(list)
    for start, stop, low, high, channels in regions:
        if stop > start:
            alike[low, high, channels].append((start, stop))
    joined = (Region(a, b, *extent) for extent, spans in alike.items() for a, b in merge(spans))
    return tuple(sorted(joined, key=lambda region: (region[:4], region.channels or ())))


def channels_of(region: Region, count: int) -> list[int]:
    """List a region's channels, in audio that has `count` of them."""
    return list(region.channels or range(count))


def spans_of(regions: Iterable[Region]) -> list[Span]:
    """Return the stretches in which any of the regions lies, in order."""
    return merge([(region.start, region.stop) for region in regions])


def stretches(regions: Sequence[Region], count: int) -> list[tuple[Span, list[int]]]:
    """Cut time wherever the damaged channels change, and list those of each damaged piece."""
    changes: defaultdict[int, Counter[int]] = defaultdict(Counter)
    for channel in range(count):
        for start, stop in spans_of(r for r in regions if channel in channels_of(r, count)):
            changes[start][channel] += 1
            changes[stop][channel] -= 1
    pieces, touched = [], Counter[int]()
    for start, stop in pairwise(sorted(changes)):
        touched += changes[start]
        if touched:
            pieces.append(((start, stop), sorted(touched)))
    return pieces


def blanks(regions: Sequence[Region], count: int) -> list[Span]:
    """Return the stretches in which nothing is left of any channel or band."""
    pieces = stretches([region for region in regions if region.is_full_band], count)
    return [span for span, channels in pieces if len(channels) == count]
