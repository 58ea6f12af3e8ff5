"""The channels and the band of a label, as people type them and as reports print them."""

import math
import re
from dataclasses import dataclass
from typing import Self

import numpy as np

from ..core.errors import GeodesicError
from .recording import MOST_CHANNELS, Recording

SIDES = ("left", "right")

_NUMBER, _UNIT = r"\d+(?:\.\d+)?", r" ?k?hz\b"
_CHANNELS = (
    r"(?:(?:left|right|both|all)(?: channels?)?(?: only)?|channels? \d+(?: ?(?:\+|and) ?\d+)*)"
)
BAND = (
    rf"(?:{_NUMBER}(?:{_UNIT})? ?(?:[-–—]|to) ?{_NUMBER}{_UNIT}|(?:above|below) {_NUMBER}{_UNIT})"
)
EXTENT = rf"(?:{_CHANNELS}(?:,? {BAND})?|{BAND}(?:,? {_CHANNELS})?)"
"""Matches, with case ignored, words such as `left`, `channels 1+3` and `right 500-4000 Hz`."""


@dataclass(frozen=True)
class Extent:
    """A band in Hz, and channels counted from 0. With None, no channel is named."""

    low: float = 0.0
    high: float = math.inf
    channels: tuple[int, ...] | None = None

    def __post_init__(self) -> None:
        if self.high <= self.low:
            raise GeodesicError(
                f"The band runs from {self.low:g} Hz to {self.high:g} Hz. "
                "Write its lower edge first, as in 500-4000 Hz."
            )

    @classmethod
    def parse(cls, words: str) -> Self:
        """Read words that match `EXTENT`."""
        band, channels = (re.search(part, words.lower()) for part in (BAND, _CHANNELS))
        low, high = _edges(band[0]) if band else (0.0, math.inf)
        return cls(low, high, _channels(channels[0]) if channels else None)

    def within(self, audio: Recording) -> Self:
        """As it applies to this audio, with None for all its channels, and no top past its own."""
        count, top = len(audio.samples), audio.rate / 2
        if self.low >= top:
            raise GeodesicError(
                f"The band starts at {self.low:g} Hz, and the audio stops at {top:g} Hz. "
                "Name a lower band."
            )
        channels = self.channels
        # Either side of mono audio is its one channel.
        if channels in (None, _EVERY, tuple(range(count))) or (count, channels) == (1, (1,)):
            channels = None
        if channels and channels[-1] >= count:
            raise GeodesicError(
                f"A gap is in channel {channels[-1] + 1}, and the audio has only {count}. "
                "Channels count from 1. If those words are a name, put # before them."
            )
        return type(self)(self.low, self.high if self.high < top else math.inf, channels)

    def __str__(self) -> str:
        """Words that `parse` reads back, or none for all of every channel."""
        words = []
        if self.channels in ((0,), (1,)):
            words.append(SIDES[self.channels[0]])
        elif self.channels:
            numbers = "+".join(str(channel + 1) for channel in self.channels)
            words.append(f"{'channels' if len(self.channels) > 1 else 'channel'} {numbers}")
        low, high = (np.format_float_positional(edge, trim="-") for edge in (self.low, self.high))
        if self.high < math.inf:
            words.append(f"{low}-{high} Hz")
        elif self.low:
            words.append(f"above {low} Hz")
        return " ".join(words)


WHOLE = Extent()
_EVERY = tuple(range(MOST_CHANNELS))


def _edges(band: str) -> tuple[float, float]:
    """In `1-4 kHz` the unit serves both ends."""
    parts = re.findall(rf"({_NUMBER})({_UNIT})?", band)
    edges = [
        float(number) * (1000 if "k" in (unit or parts[-1][1]) else 1) for number, unit in parts
    ]
    if band.startswith("above"):
        return edges[0], math.inf
    return 0.0 if band.startswith("below") else edges[0], edges[-1]


def _channels(words: str) -> tuple[int, ...]:
    first = words.split()[0]
    if first in SIDES:
        return (SIDES.index(first),)
    numbers = sorted({int(number) for number in re.findall(r"\d+", words)})
    if 0 in numbers:
        raise GeodesicError("There is no channel 0. Channels count from 1, which is the left.")
    return tuple(number - 1 for number in numbers) or _EVERY
