"""Finding dropouts that hiss has filled, and that therefore lie only a little under the music."""

import numpy as np
import scipy
from scipy import ndimage

from .....core.windows import Span, merge
from ....recording import Recording
from .breaks import Samples, runs
from .silences import LONGEST_MS, SHORTEST_SMEARED_MS, block_size

CEILINGS_DB = range(-84, -38, 3)
"""The hiss's own level is unknown, so the stretches below each of these levels are tried."""
SMOOTHING_MS, EDGE_MS = 3, 5
"""Levels are averaged over the first time to find a stretch, and over the second at its edges."""
DEPTH_DB = 9
"""The music stands at least so far above the hiss, just outside both edges."""
UNSTEADY_DB = 4
"""Just inside both edges, the hiss is no further than this above its mean: nothing dies away."""
BANDS_HZ, MOST_TILT_DB = (350, 700, 1400, 2800, 5600, 11_200), 10
"""Hiss has about the same density in the octaves between these frequencies, and music has not."""
SPECTRUM_SAMPLES = 256
"""The spectrum is averaged over windows this long, which resolve the lowest octave."""


def find_hissing(audio: Recording, powers: Samples) -> list[Span]:
    """Return the stretches where all channels drop to steady hiss. `powers` are `low_powers`."""
    power, block, found = powers.mean(0, dtype=np.float64), block_size(audio), []
    smooth, energy = ndimage.uniform_filter1d(power, SMOOTHING_MS), np.append(0, power.cumsum())

    def mean(start: np.ndarray, length: np.ndarray | int) -> np.ndarray:
        return np.asarray((energy[start + length] - energy[start]) / length)

    for ceiling in CEILINGS_DB:
        starts, stops = runs(smooth < 10 ** (ceiling / 10)).T
        fits = (stops - starts >= SHORTEST_SMEARED_MS) & (stops - starts <= LONGEST_MS)
        fits &= (starts > EDGE_MS) & (stops + EDGE_MS < len(power))
        starts, stops = starts[fits], stops[fits]
        floor = mean(starts, stops - starts)
        outside = np.minimum(mean(starts - EDGE_MS - 1, EDGE_MS), mean(stops + 1, EDGE_MS))
        inside = np.maximum(mean(starts, EDGE_MS), mean(stops - EDGE_MS, EDGE_MS))
        fits = (outside > floor * 10 ** (DEPTH_DB / 10)) & (
            inside < floor * 10 ** (UNSTEADY_DB / 10)
        )
        found += [
            ((start - SMOOTHING_MS + 1) * block, (stop + SMOOTHING_MS - 1) * block)
            for start, stop in zip(starts[fits].tolist(), stops[fits].tolist(), strict=True)
            if is_hiss(audio.samples[:, start * block : stop * block].numpy(), audio.rate)
        ]
    return merge(found)


def is_hiss(rows: Samples, rate: int) -> bool:
    """Whether (channels, length) holds noise whose spectrum is about level."""
    size = min(SPECTRUM_SAMPLES, rows.shape[1])
    hertz, density = scipy.signal.welch(rows, rate, nperseg=size)
    bands = np.digitize(hertz, BANDS_HZ)
    levels = [density[:, bands == b].mean() for b in range(1, len(BANDS_HZ)) if b in bands]
    return bool(0 < max(levels) < min(levels) * 10 ** (MOST_TILT_DB / 10))
