"""How much noise is added to the classical estimate before sampling starts from it.

A start is a ratio of noise to signal, s/a, which means the same in every model. A share of a
model's levels does not: a fifth of the way up is 0.79 in AudioLDM2 and 0.20 in Stable Audio.
"""

import math
from dataclasses import replace

from ..image.degradation import Measurement
from ..image.guide.image_guide import ImageCodec

PURE_NOISE = math.inf

AUDIO = 0.79
"""The start for audio was chosen on the starter, where it is a fifth of the levels. No published
model has tested it."""
FAIR_MATCH = 3
"""A borrowed fill of this expected score starts at `AUDIO`, and each point less doubles that."""

POSITIONS_PER_DEVIATION = 4
"""Noise as strong as the signal hides what is narrower than this. Measured on the CIFAR-10 DDPM."""
NARROWEST_POSITIONS = 2
"""A start for anything narrower would leave the model too few levels to work in."""
GUESS_POSITIONS = 1
"""Of a first guess, only the grain is made anew: what is narrower than this."""
PIXEL_DEVIATION, LATENT_DEVIATION = 0.5, 1.0
"""Pixels run from −1 to 1, and latents are scaled to unit variance. No published latent model has
tested the start that follows from this."""


def for_match(start: float, expected: float | None) -> float:
    """Return the `start` for a window whose fills have that `expected` score, from 1 to 5."""
    return start if expected is None else start * 2 ** (FAIR_MATCH - expected)


def hiding(width: float, codec: ImageCodec) -> float:
    """Return the start that hides features of up to `width` pixels, so the model makes them anew.

    A photograph's amplitude falls as 1/f, so the noise that hides a feature grows with its width
    in the positions that the model works on. The same share of a picture therefore needs eight
    times the noise in a model of 256 pixels as in one of 32.
    """
    return _hiding(max(width / codec.downscale, NARROWEST_POSITIONS), codec)


def for_picture(measurement: Measurement, codec: ImageCodec) -> float:
    """Return the start that hides the widest thing that was lost, or one that keeps a guess."""
    if measurement.guess is not None:
        return min(_hiding(GUESS_POSITIONS, codec), codec.highest_guess_start)
    start = hiding(measurement.lost_width(), codec)
    size = measurement.observed.size
    everywhere = tuple(d for d in measurement.degradations if not d.is_mask(size))
    if len(everywhere) == len(measurement.degradations):
        return start
    others = for_picture(replace(measurement, degradations=everywhere), codec) if everywhere else 0
    return max(min(start, codec.highest_fill_start), others)


def _hiding(positions: float, codec: ImageCodec) -> float:
    deviation = PIXEL_DEVIATION if codec.is_pixels else LATENT_DEVIATION
    return min(deviation * positions / POSITIONS_PER_DEVIATION, codec.highest_start)
