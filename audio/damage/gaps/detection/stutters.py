"""Finding buffers that were played again in place of the next one."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .breaks import FINEST_STEP, Indices, Samples, breaks, runs, step_of

SHORTEST_BUFFER, LONGEST_BUFFER_SECONDS = 32, 0.05
"""A longer piece that repeats exactly is a loop, or an effect that keeps time with the music."""
MOST_TURNS = 8
"""A piece that comes more often than this is the period of a note."""
KEY_SAMPLES = 12
"""Repeats are looked for where so many samples after a crest come again."""
LEAST_SWING_STEPS = 8
"""Those samples must span so many steps, since fainter ones come again by chance."""
CHANCE_SAMPLES = 4
"""A repeat may outlast its buffer by so many samples that are equal by chance."""
LEAST_BREAK = 3
"""A buffer does not lead into itself, nor into what follows, as a synthesiser's period does."""
SURROUNDING_SECONDS, MOST_PERIODIC_SHARE = 0.25, 0.25
"""If over this share of the crests so near it repeat as well, the sound is synthesised."""


class Recurrences(NamedTuple):
    """The crests of one channel, and how long before each its samples came, or 0 if not lately."""

    crests: Indices
    lags: Indices


def find_stutters(rows: Samples, recurrences: Sequence[Recurrences], rate: int) -> Indices:
    """Return (spans, 2): the repeats that lie in all of (channels, length) at once."""
    crests, lags = recurrences[int(np.ptp(rows, axis=1).argmax()) if len(rows) > 1 else 0]
    if not lags.any():
        return np.empty((0, 2), dtype=np.intp)
    length, reach = rows.shape[1], round(SURROUNDING_SECONDS * rate)
    repeated = np.concatenate([[0], np.cumsum(lags > 0)])
    found, done = [], 0
    for at, lag in zip(crests[lags > 0].tolist(), lags[lags > 0].tolist(), strict=True):
        if at < done:
            continue
        first, last = max(lag, at - lag), min(length, at + (MOST_TURNS + 1) * lag)
        same = runs((rows[:, first:last] == rows[:, first - lag : last - lag]).all(0)) + first
        if not len(own := same[(same[:, 0] <= at) & (at < same[:, 1])]):
            done = at + lag
            continue
        [[start, done]] = own
        turns, spare = divmod(done - start, lag)
        if not (1 <= turns <= MOST_TURNS and spare <= CHANCE_SAMPLES and done < length):
            continue
        a, b, c, d = np.searchsorted(crests, [start - reach, start, done, done + reach])
        periodic = repeated[b] - repeated[a] + repeated[d] - repeated[c]
        is_alone = periodic <= MOST_PERIODIC_SHARE * (b - a + d - c)
        if is_alone and _has_seams(rows, start, done):
            found.append((start, done))
    return np.array(found, dtype=np.intp).reshape(-1, 2)


def find_recurrences(row: Samples, rate: int) -> Recurrences:
    """Give each crest a key from the samples that follow it, and bring equal keys together."""
    is_rising = row[1 : 1 - KEY_SAMPLES] > row[:-KEY_SAMPLES]
    crests = np.flatnonzero(is_rising[:-1] & ~is_rising[1:]) + 1
    lowest, highest, keys = row[crests], row[crests], np.zeros(len(crests))
    for index in range(KEY_SAMPLES):
        samples = row[index:].take(crests)
        lowest, highest = np.minimum(lowest, samples), np.maximum(highest, samples)
        keys += np.sin(index + 1) * samples  # No sum of these weights equals another.
    is_telling = highest - lowest >= LEAST_SWING_STEPS * step_of(row)
    crests, bits = crests[is_telling], len(crests).bit_length()
    # With each crest's number in its key's last bits, a plain sort does a stable argsort's work.
    packed = np.sort(keys[is_telling].view(np.int64) >> bits << bits | np.arange(len(crests)))
    order, longest = packed & (1 << bits) - 1, round(LONGEST_BUFFER_SECONDS * rate)
    apart, lags = np.diff(crests[order]), np.zeros_like(crests)
    is_repeat = (np.diff(packed >> bits) == 0) & (apart >= SHORTEST_BUFFER) & (apart <= longest)
    lags[order[1:][is_repeat]] = apart[is_repeat]
    return Recurrences(crests, lags)


def _has_seams(rows: Samples, start: int, stop: int) -> bool:
    span = np.array([[start, stop]])
    return any(breaks(row, span, FINEST_STEP).size.max() > LEAST_BREAK for row in rows)
