"""Finding buffers that were played again in place of the next one."""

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


def find_stutters(rows: Samples, rate: int) -> Indices:
    """Return (spans, 2): the repeats that lie in all of (channels, length) at once."""
    row = rows[np.ptp(rows, axis=1).argmax()]
    step, reach = step_of(row), round(SURROUNDING_SECONDS * rate)
    crests, lags = _recurrences(row, step, round(LONGEST_BUFFER_SECONDS * rate))
    repeated = np.concatenate([[0], np.cumsum(lags > 0)])
    found, done = [], 0
    for at, lag in zip(crests[lags > 0].tolist(), lags[lags > 0].tolist(), strict=True):
        if at < done:
            continue
        first, last = max(lag, at - lag), min(len(row), at + (MOST_TURNS + 1) * lag)
        same = runs((rows[:, first:last] == rows[:, first - lag : last - lag]).all(0)) + first
        if not len(own := same[(same[:, 0] <= at) & (at < same[:, 1])]):
            done = at + lag
            continue
        [[start, done]] = own
        turns, spare = divmod(done - start, lag)
        if not (1 <= turns <= MOST_TURNS and spare <= CHANCE_SAMPLES and done < len(row)):
            continue
        a, b, c, d = np.searchsorted(crests, [start - reach, start, done, done + reach])
        periodic = repeated[b] - repeated[a] + repeated[d] - repeated[c]
        is_alone = periodic <= MOST_PERIODIC_SHARE * (b - a + d - c)
        if is_alone and _has_seams(rows, start, done):
            found.append((start, done))
    return np.array(found, dtype=np.intp).reshape(-1, 2)


def _recurrences(row: Samples, step: float, longest: int) -> tuple[Indices, Indices]:
    """Return the crests, and how long before each its samples last came, or 0 if not lately."""
    is_rising = np.diff(row[: 1 - KEY_SAMPLES]) > 0
    crests = np.flatnonzero(is_rising[:-1] & ~is_rising[1:]) + 1
    following = row[crests + np.arange(KEY_SAMPLES)[:, None]]
    is_telling = np.ptp(following, axis=0) >= LEAST_SWING_STEPS * step
    crests, keys = crests[is_telling], np.zeros(is_telling.sum())
    for index, samples in enumerate(following[:, is_telling], start=1):
        keys += np.sin(index) * samples  # No sum of these weights equals another.
    order = np.argsort(keys, kind="stable")
    apart, lags = np.diff(crests[order]), np.zeros_like(crests)
    is_repeat = (np.diff(keys[order]) == 0) & (apart >= SHORTEST_BUFFER) & (apart <= longest)
    lags[order[1:][is_repeat]] = apart[is_repeat]
    return crests, lags


def _has_seams(rows: Samples, start: int, stop: int) -> bool:
    span = np.array([[start, stop]])
    return any(breaks(row, span, FINEST_STEP).size.max() > LEAST_BREAK for row in rows)
