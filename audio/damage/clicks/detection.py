"""Which bursts are clicks. The more plain clicks a recording has, the less each must prove."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ....core.findings import confidence
from ....core.threads import in_parallel
from ...dsp.autoregression import Array
from ...recording import Recording
from .bursts import Bursts, find_bursts
from .spans import NO_SPANS, Flags, Indices, overlapping, widened

STRETCH_SECONDS, CONTEXT_SECONDS = 10.0, 0.15
"""A channel is examined in stretches, which bounds memory. The context holds a note's pulses."""
FAINT, NOTABLE, TICK = 8.0, 20.0, 50.0
"""Strengths. Thick crackle is taken from the first, the first look goes down to the second, and a
lone click is taken from the third."""
CRACKLE_STRENGTH = 30.0
"""Crackle is counted from here, which distorted guitars seldom reach."""
LOUD, LOUDER = 80.0, (300.0, 1000.0)
"""Lone clicks are counted from the first strength, and again from each of the others, at which
they show above a synthesiser's pulses."""


class Limits(NamedTuple):
    """The most that the music's level may change across a click, and that its repair may leave."""

    change: float
    leftover: float

    def admit(self, bursts: Bursts) -> Flags:
        is_steady = np.maximum(bursts.rise, bursts.fall) < self.change
        is_alone = ~(bursts.is_pulse | bursts.is_other_damage)
        return np.asarray(is_steady & is_alone & _vanishes(bursts, self.leftover))


PLAIN = Limits(2.5, 1.0)
"""Two thirds of a record's clicks pass, and one in twenty of the bursts in intact songs."""
LIKELY = Limits(8.0, 2.0)
"""The looser limits that apply once a recording is known to have clicks."""
LEFTOVER_SHARE = 0.002
"""A click may leave this share of its strength besides. A step in the waveform leaves over 0.01."""
CRACKLE, THICK_CRACKLE = 0.75, 10.0
"""Plain clicks a second. Intact songs have up to 0.2."""
EASING = 0.75
"""The strength that crackle must have falls with this power of its density."""
LEAST_CRACKLE, LEAST_LOUD = 6, 3
"""Fewer plain clicks, or fewer loud ones, could be chance."""
LEAST_SHARE, LOUDER_SHARE = 0.35, 0.75
"""Where fewer of the bursts are plain clicks, those few are the music's own, and passed by luck.
The second is for the `LOUDER` ones, which are so few that luck counts for more."""
TOWERING = 3.0
"""One loud click is damage if its peak is so many times the music's root mean square."""
ATTACK, SMOOTH = 8.0, 0.5
"""Amid crackle, a burst is music if it is a note's pulse, or if the power rises by the first of
these. Even then it is a click if its repair leaves no more than the second."""


@dataclass(frozen=True)
class Stretch:
    """Part of one channel, and its bursts. Their spans count from the start of its context."""

    channel: int
    own: slice
    context: slice
    bursts: Bursts

    def owns(self, spans: Indices) -> Flags:
        starts = spans[:, 0] + self.context.start
        return (starts >= self.own.start) & (starts < self.own.stop)


@dataclass(frozen=True)
class Detection:
    """The clicks that were found in a recording, and how sure that is."""

    spans: tuple[Indices, ...]
    """Each channel's clicks."""
    confidence: float
    is_plain: bool
    """Whether they are too many or too loud to be part of the music."""


def detect(audio: Recording, scale: float = 1.0) -> Detection:
    """Find each channel's clicks. `scale` multiplies the strength that one must have."""
    channels = [_survey(audio, channel, scale) for channel in range(len(audio.samples))]
    counted = [_own_bursts(stretches) for stretches in channels]
    densities = [_density(bursts, audio.seconds, scale) for bursts in counted]
    has_loud = any(_has_loud_clicks(bursts) for bursts in counted)
    is_plain = has_loud or max(densities) >= CRACKLE
    has_ticks = any(len(_plain(b, least * scale).spans) for b in counted for least in (TICK, LOUD))
    if not (is_plain or has_ticks):
        return Detection((NO_SPANS,) * len(channels), 0.0, is_plain=False)

    def second_look(stretch: Stretch) -> Indices:
        return _clicks(audio, stretch, densities[stretch.channel], scale)

    looks = (list(in_parallel(second_look, stretches)) for stretches in channels)
    spans = tuple(widened(np.vstack(found), 0, audio.length) for found in looks)
    evidence = THICK_CRACKLE if has_loud else max(densities)
    return Detection(spans, confidence(evidence, CRACKLE, THICK_CRACKLE), is_plain)


def _vanishes(bursts: Bursts, leftover: float) -> Flags:
    return bursts.leftover < leftover + LEFTOVER_SHARE * bursts.strength


def _row(audio: Recording, channel: int, part: slice) -> Array:
    return audio.samples[channel, part].double().numpy()


def _survey(audio: Recording, channel: int, scale: float) -> list[Stretch]:
    count, margin = math.ceil(audio.seconds / STRETCH_SECONDS), round(CONTEXT_SECONDS * audio.rate)

    def first_look(index: int) -> Stretch:
        start, stop = (audio.length * edge // count for edge in (index, index + 1))
        context = slice(max(start - margin, 0), stop + margin)
        bursts = find_bursts(_row(audio, channel, context), audio.rate, NOTABLE * scale, NO_SPANS)
        return Stretch(channel, slice(start, stop), context, bursts)

    return list(in_parallel(first_look, range(count)))


def _own_bursts(stretches: list[Stretch]) -> Bursts:
    parts = (s.bursts.where(s.owns(s.bursts.spans)) for s in stretches)
    return Bursts._make(np.concatenate(fields) for fields in zip(*parts, strict=True))


def _plain(bursts: Bursts, strength: float, share: float = LEAST_SHARE) -> Bursts:
    """The plain clicks of that strength or more, or none if most such bursts are the music's."""
    is_strong = bursts.strength >= strength
    is_plain = is_strong & PLAIN.admit(bursts)
    return bursts.where(is_plain & (is_plain.sum() >= share * is_strong.sum()))


def _has_loud_clicks(bursts: Bursts) -> bool:
    """Whether several plain clicks peak above the music's root mean square, or one towers."""
    loudness = _plain(bursts, LOUD).loudness
    classes = loudness, *(_plain(bursts, least, LOUDER_SHARE).loudness for least in LOUDER)
    return any((own >= 1).sum() >= LEAST_LOUD for own in classes) or any(loudness >= TOWERING)


def _density(bursts: Bursts, seconds: float, scale: float) -> float:
    """Plain clicks a second, or 0 if they could be chance."""
    count = len(_plain(bursts, CRACKLE_STRENGTH * scale).spans)
    return count / seconds if count >= LEAST_CRACKLE else 0.0


def _clicks(audio: Recording, stretch: Stretch, density: float, scale: float) -> Indices:
    """A second look, with a model that has not heard the first look's bursts, finds their ends."""
    first, seconds = stretch.bursts, (stretch.own.stop - stretch.own.start) / audio.rate
    density = max(density, _density(first, seconds, scale))
    is_crackle = density >= CRACKLE
    least = scale * (max(FAINT, TICK * (CRACKLE / density) ** EASING) if is_crackle else TICK)
    likely = first.spans[LIKELY.admit(first) & (first.strength >= least)]
    if not len(likely):
        return NO_SPANS
    row = _row(audio, stretch.channel, stretch.context)
    second = find_bursts(row, audio.rate, least, first.spans)
    is_click = overlapping(second.spans, likely)
    if is_crackle:
        is_music = (second.is_pulse | (second.rise > ATTACK)) & ~_vanishes(second, SMOOTH)
        is_click |= ~(is_music | second.is_other_damage)
    return np.asarray(second.spans[is_click & stretch.owns(second.spans)] + stretch.context.start)
