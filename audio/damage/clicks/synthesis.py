"""Clicks like a worn record's, made to order."""

import numpy as np

from ...dsp.autoregression import Array
from .prediction import in_samples
from .spans import Indices, widened

DECAY_SECONDS = (0.00004, 0.00016)
"""A stylus that has hit a flaw rings, and falls by 1/e in this time."""
DECAYS = 4
"""A click is cut off after so many of those times, 35 dB down."""
RINGING_HZ = (2_000.0, 16_000.0)
HIGHEST_SHARE = 0.4
"""At a low sample rate, the ringing stays under this share of it."""
SPREAD = 0.7
"""The deviation of the logarithm of the clicks' heights: most are crackle, and a few are pops."""
WALLS = (0.3, 1.0)
"""A flaw strikes the groove's walls unequally, so each channel gets a share in this range."""


def crackle(
    channels: int, length: int, rate: int, count: int, random: np.random.Generator
) -> tuple[Array, Indices]:
    """(channels, length) of `count` damped cosines at random times, and their spans."""
    clicks, spans = np.zeros((channels, length)), []
    for start in np.sort(random.integers(length, size=count)).tolist():
        decay = random.uniform(*DECAY_SECONDS)
        pitch = random.uniform(*np.minimum(RINGING_HZ, HIGHEST_SHARE * rate))
        time = np.arange(min(in_samples(DECAYS * decay, rate), length - start)) / rate
        height = random.choice([-1, 1]) * random.lognormal(sigma=SPREAD)
        shape = height * np.exp(-time / decay) * np.cos(2 * np.pi * pitch * time)
        clicks[:, start : start + len(time)] += random.uniform(*WALLS, (channels, 1)) * shape
        spans.append((start, start + len(time)))
    return clicks, widened(np.array(spans), 0, length)
