"""Lost regions, which may overlap in any way: their simplest form, and what they leave."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import pairwise

from ....core.windows import Span, merge
from ...degradation import Region


def simplest(regions: Iterable[Region]) -> tuple[Region, ...]:
    """Sort the regions by time, and join those of the same band and channels that touch."""
    alike = defaultdict(list)
    for start, stop, *extent in regions:
        alike[tuple(extent)].append((start, stop))
    joined = (Region(*span, *extent) for extent, spans in alike.items() for span in merge(spans))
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
