"""Measuring a room's decay time from music played in it."""

import torch

from ...dsp.spectra import Stft, power, smooth
from ...recording import Recording

DECAY_CALIBRATION = 1.4
"""The fastest falls are this much steeper than the room's own. It was fitted on music in
rooms of 1.3 and 1.8 s."""
WINDOW_SECONDS = 0.032
"""A longer window would blur the fastest falls."""
FALL_SECONDS, FALL_STRIDE = 0.2, 2
"""A line is fitted to the level over this time, every so many frames. Longer needs longer rests."""
EXCERPT_SECONDS, MOST_EXCERPTS = 5, 12
"""So much of the recording is examined. More finds more rests, and takes longer."""
LOWEST_HERTZ, HIGHEST_HERTZ = 300, 4000
"""The decay is measured between these frequencies."""
BAND_BINS, BAND_STRIDE = 17, 8
"""Bands are so many bins wide, and half overlap. Wider ones flutter less, and hold more notes."""
FASTEST_QUANTILE = 0.01
"""This quantile of the slopes counts as the fastest fall. A lower one follows outliers more."""
SLOWEST_DB_PER_SECOND = 1
"""Steady sound is taken to fall this fast, which keeps its decay time finite."""


def estimate_decay(audio: Recording) -> float:
    """Estimate RT60, the seconds in which the room's sound falls by 60 dB.

    Nothing dies away faster than the room, so the fastest falls in level are taken to be its own.
    """
    stft = Stft.at(audio.rate, WINDOW_SECONDS)
    in_range = (stft.hertz > LOWEST_HERTZ) & (stft.hertz < HIGHEST_HERTZ)
    span = round(FALL_SECONDS * audio.rate / stft.hop)
    times = stft.times(span) - stft.times(span).mean()
    slopes = [torch.zeros(1)]
    for excerpt in audio.excerpts(min(audio.length, EXCERPT_SECONDS * audio.rate), MOST_EXCERPTS):
        energy = smooth(power(stft(excerpt.float())), bins=BAND_BINS)
        levels = 10 * energy[in_range][::BAND_STRIDE].log10()
        if levels.shape[-1] >= span:
            stretches = levels.unfold(1, span, FALL_STRIDE)
            slopes.append((stretches @ times / times.square().sum()).flatten())
    fastest = -torch.cat(slopes).quantile(FASTEST_QUANTILE).item()
    return DECAY_CALIBRATION * 60 / max(fastest, SLOWEST_DB_PER_SECOND)
