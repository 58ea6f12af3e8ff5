"""Telling the user where each long gap's fill came from, and which to listen to."""

from ...times import clock
from .borrowing import NEAR_EXACT, Fill, Source

GRADES = (
    (NEAR_EXACT, "a near-exact repeat"),
    (4, "good"),
    (3, "fair, so listen to it"),
    (0, "poor, so listen to it"),
)
MOST_NAMED, LEAST_NAMED_SHARE = 3, 0.1
"""The main source is always named, and so many in all if they have such a share."""


def remark(fill: Fill, rate: int, *, has_channels: bool, has_bands: bool) -> str:
    """One line on a fill. The flags say that its gap left other channels, or other frequencies."""
    gap = f"The gap at {clock(fill.start / rate)}"
    if has_channels:
        return f"{gap} is predicted from the channels that play on."
    if not fill.sources:
        return f"{gap} has no passage to borrow, and mirrors its neighbours. Listen to it."
    borrowed = f"{gap} is borrowed from {_sources(fill.sources)}."
    if fill.expected is None or has_bands:
        return borrowed
    grade = next(grade for least, grade in GRADES if fill.expected >= least)
    return f"{borrowed} Expect {fill.expected:.1f} of 5: {grade}."


def _sources(sources: tuple[Source, ...]) -> str:
    main, *others = sources[:MOST_NAMED]
    named = [main, *(source for source in others if source.share >= LEAST_NAMED_SHARE)]
    parts = [
        f"{clock(s.seconds, 1)}{' in the reference' * s.is_reference} ({s.share:.0%})"
        for s in named
    ]
    if sum(source.share for source in named) < 1 - LEAST_NAMED_SHARE:
        parts.append("other passages")
    return " and ".join(filter(None, (", ".join(parts[:-1]), parts[-1])))
