"""The brief surprises in a stretch of one channel, and what tells clicks among them from music."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from ...dsp.autoregression import Array
from .interpolation import ROUGH, interpolate
from .prediction import QUIETEST_POWER, around, frame_size, in_samples
from .residuals import Predictor, unexpected, usual_error
from .spans import Flags, Indices, lengths, overlapping, reduced, runs, widened

EDGE = 4.0
"""A burst lasts while its error is so many times the usual power. Music passes that at random."""
MARGIN_SECONDS, LEAST_MARGIN = 0.00011, 2
"""A click begins and ends under the music, this far beyond where it shows."""
LONGEST_SECONDS = 0.005
"""What lasts longer is a sound of its own, such as a hi-hat."""
SIDE_SECONDS = 0.012
"""The music's level is compared over this time before and after a burst."""
PERIODS_SECONDS = (0.001, 0.034)
"""A sawtooth, a trumpet or a voice has a pulse in each period, from 1 kHz down to 30 Hz."""
PULSES, PULSE_SHARE = 4, 0.2
"""So many pulses, evenly spaced and with this share of the burst's strength, are a note. Fewer
would line up by chance in thick crackle."""
PULSE_GRID_SECONDS = 0.00009
"""Periods are tried in these steps."""
FLAT_SAMPLES, FLAT_STEPS = 4, 8
"""So many equal samples are a fault of their own, if the music moves by so many of its least
steps from one sample to the next."""
CEILING_QUANTILE, CEILING_SPREAD = 0.999, 0.1
"""Clipped peaks lie at this quantile, give or take the share that hiss or a codec adds."""
CROWDED = 0.005
"""Unclipped music seldom has this share of its samples there."""
CEILING_STRIDE = 7
"""One sample in so many is enough to find the ceiling."""


class Bursts(NamedTuple):
    """Each field has an entry for each burst."""

    spans: Indices
    strength: Array
    """Its greatest error over the usual error, in power."""
    loudness: Array
    """The peak of what a repair takes out, over the music's root mean square."""
    leftover: Array
    """The error that a repair leaves, over the usual error. A step in the waveform leaves some."""
    rise: Array
    """The music's power after it over that before, in the bass or the treble if that rises more."""
    fall: Array
    """The music's power before it over that after, in whichever of the two falls more."""
    is_pulse: Flags
    """Whether it is one of a note's evenly spaced pulses."""
    is_other_damage: Flags
    """Whether it is the corner of a clipped peak, or the edge of a dropout."""

    def where(self, chosen: Flags) -> "Bursts":
        return Bursts._make(np.asarray(field)[chosen] for field in self)


def find_bursts(row: Array, rate: int, least: float, known: Indices) -> Bursts:
    """Find the bursts of `least` strength or more. The music is modelled without those `known`."""
    music = interpolate(row, known, rate, ROUGH)
    predictor = Predictor.of(music, rate)
    forward, backward = predictor.errors(row)
    usual = usual_error(predictor.errors(music)[0] if len(known) else forward, rate)
    surprise = unexpected(forward, backward, rate) / usual

    margin = in_samples(MARGIN_SECONDS, rate, LEAST_MARGIN)
    spans = widened(runs(surprise > EDGE), margin, len(row))
    strength = reduced(np.maximum, surprise, spans)
    counts = (strength >= least) & (lengths(spans) <= LONGEST_SECONDS * rate)
    spans, strength = spans[counts], strength[counts]
    if not len(spans):
        return Bursts(spans, *np.zeros((5, 0)), *np.zeros((2, 0), bool))

    music = interpolate(row, spans, rate, ROUGH)
    level = around(music, spans[:, 0], frame_size(rate)).var(1) + QUIETEST_POWER
    changes = _level_changes(music, spans, rate)
    return Bursts(
        spans,
        strength,
        loudness=reduced(np.maximum, np.abs(row - music), spans) / np.sqrt(level),
        leftover=reduced(np.add, predictor.errors(music)[0] / usual, spans) / lengths(spans),
        rise=changes.max(0),
        fall=1 / changes.min(0),
        is_pulse=_is_pulse(surprise, spans, strength, rate),
        is_other_damage=_is_flat(row, music, spans, rate) | _is_at_ceiling(row, music, spans),
    )


def _level_changes(music: Array, spans: Indices, rate: int) -> Array:
    """(2, spans): the power after each over that before, of the music and of its slope."""
    half = in_samples(SIDE_SECONDS / 2, rate)
    before, after = (around(music, at, 2 * half) for at in (spans[:, 0] - half, spans[:, 1] + half))
    powers = [np.stack([x.var(1), np.diff(x).var(1)]) + QUIETEST_POWER for x in (before, after)]
    return np.asarray(powers[1] / powers[0])


def _peaks(row: Array, spans: Indices) -> Indices:
    return np.array([start + row[start:stop].argmax() for start, stop in spans])


def _is_pulse(surprise: Array, spans: Indices, strength: Array, rate: int) -> Flags:
    step = in_samples(PULSE_GRID_SECONDS, rate)
    shortest, longest = (in_samples(seconds, rate) for seconds in PERIODS_SECONDS)
    periods = np.arange(shortest, longest, step)
    reach = PULSES * periods[-1]
    # The grid's error adds up from pulse to pulse.
    nearby = np.pad(ndimage.maximum_filter1d(surprise, PULSES * step + 1), reach)
    peaks = reach + _peaks(surprise, spans)
    enough = np.maximum(PULSE_SHARE * strength, 1.5 * EDGE)[:, None]
    in_a_row = np.ones((len(spans), len(periods)), np.int8)
    for direction in (-1, 1):
        unbroken = np.ones_like(in_a_row, bool)
        for count in range(1, PULSES):
            unbroken &= nearby[peaks[:, None] + direction * count * periods] >= enough
            in_a_row += unbroken
    return np.asarray(in_a_row.max(1) >= PULSES)


def _is_flat(row: Array, music: Array, spans: Indices, rate: int) -> Flags:
    """Whether each touches equal samples. A click that itself is clipped does not count."""
    steps = np.abs(np.diff(row))
    flats = runs(steps == 0)
    flats = flats[lengths(flats) >= FLAT_SAMPLES - 1]
    beside = around(music, spans[:, 0], 2 * in_samples(SIDE_SECONDS, rate))
    moves = np.abs(np.diff(beside)).mean(1) > FLAT_STEPS * steps.min(where=steps > 0, initial=1)
    towers = reduced(np.maximum, np.abs(row), spans) > (1 + CEILING_SPREAD) * np.abs(beside).max(1)
    return np.asarray(overlapping(spans, flats) & moves & ~towers)


def _is_at_ceiling(row: Array, music: Array, spans: Indices) -> Flags:
    """Whether each reaches a level at which the music is clipped, and goes no further."""
    found = np.zeros(len(spans), bool)
    for sign in (1, -1):
        levels = sign * music[::CEILING_STRIDE]
        ceiling = np.quantile(levels, CEILING_QUANTILE)
        spread = CEILING_SPREAD * ceiling
        if np.mean(levels > ceiling - spread) < CROWDED:
            continue
        heard, repaired = (reduced(np.maximum, sign * x, spans) for x in (row, music))
        found |= (np.abs(heard - ceiling) < spread) & (repaired > heard - spread / 4)
    return found
