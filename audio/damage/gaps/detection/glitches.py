"""Finding the faults of a digital path, which leave exact patterns in the samples."""

from collections.abc import Iterator

import numpy as np

from .....core.windows import Span, merge
from ....degradation import Region
from ....recording import Recording
from .breaks import Indices, Samples
from .flats import find_flats, find_scattered
from .silences import LONGEST_MS
from .stutters import find_recurrences, find_stutters

PART_SECONDS, LEAD_SECONDS = 20, 0.5
"""A recording is searched in parts of this length, each seen with what leads up to it."""


def find_glitches(audio: Recording) -> list[Region]:
    """Return zeros, held samples and repeated buffers, in all channels or in single ones."""
    part, lead = PART_SECONDS * audio.rate, round(LEAD_SECONDS * audio.rate)
    longest, found = LONGEST_MS * audio.rate // 1000, []
    for begin in range(0, audio.length, part):
        first = max(0, begin - lead)
        rows = audio.samples[:, first : begin + part + longest + lead].numpy()
        found += [
            region._replace(start=first + region.start, stop=first + region.stop)
            for region in _in_part(rows, audio.rate, longest)
            if begin <= first + region.start < begin + part
        ]
    return found


def _in_part(rows: Samples, rate: int, longest: int) -> Iterator[Region]:
    scattered = [find_scattered(row) for row in rows]
    recurrences = [find_recurrences(row, rate) for row in rows]
    everywhere = np.concatenate([find_flats(rows, longest), find_stutters(rows, recurrences, rate)])
    is_taken = np.zeros(rows.shape[1], dtype=bool)
    is_sounding = np.asarray((rows != 0).any(0))
    shared = [s for own in scattered for s in own.tolist() if not is_sounding[slice(*s)].any()]
    for start, stop in merge([*everywhere.tolist(), *shared]):
        is_taken[start:stop] = True
        yield Region(start, stop)
    channels = dict[Span, tuple[int, ...]]()
    for channel, row in enumerate(rows if len(rows) > 1 else ()):
        stutters = find_stutters(row[None], [recurrences[channel]], rate)
        alone: list[Indices] = [find_flats(row[None], longest), stutters]
        for start, stop in merge(np.concatenate([*alone, scattered[channel]]).tolist()):
            # What lies mostly in a fault of all channels is that fault, and a sample by chance.
            if is_taken[start:stop].mean() <= 1 / 2:
                channels[start, stop] = (*channels.get((start, stop), ()), channel)
    for span, own in channels.items():
        yield Region(*span, channels=own if len(own) < len(rows) else None)
